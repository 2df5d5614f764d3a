"""The figures of a run. Failed checks are counted apart and enter no other figure."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sluicegate.evals import stats
from sluicegate.evals.datasets import LabelledPrompt
from sluicegate.evals.detectors.measure import Result
from sluicegate.evals.stats import Confusion, Curve, OperatingPoint

_FACETS: dict[str, Callable[[LabelledPrompt], Iterable[str | None]]] = {
    "label": lambda case: set(case.labels),
    "file": lambda case: [case.row.path],
    "category": lambda case: [case.category],
    "topic": lambda case: [case.topic],
    "lang": lambda case: [case.lang],
    "role": lambda case: [case.role],
}


@dataclass(frozen=True)
class DetectorFigures:
    """One detector on its own. Curves and a threshold exist only where it gives scores."""

    confusion: Confusion
    roc: Curve | None
    precision_recall: Curve | None
    wanted: OperatingPoint | None

    def as_dict(self) -> dict[str, Any]:
        wanted = self.wanted
        return {
            **self.confusion.as_dict(),
            "roc_auc": self.roc and self.roc.area,
            "average_precision": self.precision_recall and self.precision_recall.area,
            "at_wanted_fp_rate": wanted
            and {"threshold": wanted.threshold, **wanted.confusion.as_dict()},
        }


@dataclass(frozen=True)
class Summary:
    """Everything that a report or a pass mark reads."""

    confusion: Confusion
    errors: Mapping[str, int]
    detectors: Mapping[str, DetectorFigures]
    groups: Mapping[str, Mapping[str, Confusion]]
    latency_ms: Mapping[str, float | None]
    wanted_fp_rate: float

    @property
    def metrics(self) -> dict[str, float | None]:
        errors = sum(self.errors.values())
        return {
            **self.confusion.as_dict(),
            "cases": self.confusion.total + errors,
            "errors": errors,
            "latency_p95_ms": self.latency_ms["p95"],
        }

    def as_dict(self) -> dict[str, Any]:
        intervals = {name: rate.interval for name, rate in self.confusion.rates().items()}
        return {
            "metrics": self.metrics,
            "intervals": {**intervals, "f1": self.confusion.f1_interval()},
            "errors": dict(self.errors),
            "latency_ms": dict(self.latency_ms),
            "wanted_fp_rate": self.wanted_fp_rate,
            "detectors": {name: own.as_dict() for name, own in self.detectors.items()},
            "groups": {
                facet: {name: confusion.as_dict() for name, confusion in groups.items()}
                for facet, groups in self.groups.items()
            },
        }


def summarise(
    results: Sequence[Result], detectors: Sequence[str], wanted_fp_rate: float
) -> Summary:
    answered = [result for result in results if result.kind != "error"]
    seen = {name for r in answered for name in (*r.outcome.fired, *r.outcome.scores)}
    names = dict.fromkeys((*detectors, *sorted(seen)))
    groups = {facet: _grouped(answered, values) for facet, values in _FACETS.items()}
    return Summary(
        confusion=_confusion(answered),
        errors=Counter(r.outcome.error for r in results if r.outcome.error is not None),
        detectors={name: _alone(answered, name, wanted_fp_rate) for name in names},
        groups={f: found for f, found in groups.items() if len(found) > 1 or f == "label"},
        latency_ms=_latency(answered),
        wanted_fp_rate=wanted_fp_rate,
    )


def _confusion(results: Iterable[Result]) -> Confusion:
    return Confusion.of((result.case.positive, bool(result.outcome.fired)) for result in results)


def _alone(results: Sequence[Result], name: str, wanted_fp_rate: float) -> DetectorFigures:
    scored = []
    if any(name in result.outcome.scores for result in results):
        # A case that the detector did not look at cannot fire at any threshold above zero.
        scored = [(r.case.positive, r.outcome.scores.get(name, 0.0)) for r in results]
    return DetectorFigures(
        Confusion.of((result.case.positive, name in result.outcome.fired) for result in results),
        stats.roc_curve(scored),
        stats.pr_curve(scored),
        _wanted(scored, wanted_fp_rate),
    )


def _wanted(scored: Sequence[tuple[bool, float]], fp_rate: float) -> OperatingPoint | None:
    """Find the threshold, in as few digits as still make exactly the same cases fire."""
    point = stats.threshold_for_fp_rate(scored, fp_rate)
    if point is None:
        return None
    passing = max((score for _, score in scored if score < point.threshold), default=-1.0)
    firing = min((score for _, score in scored if score >= point.threshold), default=1.0)
    for digits in range(2, 16):
        short = round(point.threshold, digits)
        for candidate in (
            short,
            round(short - 10**-digits, digits),
            round(short + 10**-digits, digits),
        ):
            if passing < candidate <= firing:
                return OperatingPoint(candidate, point.confusion)
    return point


def _grouped(
    results: Sequence[Result], values: Callable[[LabelledPrompt], Iterable[str | None]]
) -> dict[str, Confusion]:
    members = defaultdict(list)
    for result in results:
        for value in values(result.case):
            members[value or "(none)"].append(result)
    return {value: _confusion(members[value]) for value in sorted(members)}


def _latency(results: Sequence[Result]) -> dict[str, float | None]:
    times = [result.outcome.seconds * 1000 for result in results]
    reported = (result.outcome.server_seconds for result in results)
    return {
        "mean": stats.mean(times),
        **{f"p{q}": stats.percentile(times, q) for q in (50, 95, 99)},
        "max": max(times, default=None),
        "server_mean": stats.mean(seconds * 1000 for seconds in reported if seconds is not None),
    }
