"""Describe a run for people."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from sluicegate.evals import reports as r
from sluicegate.evals.censoring import Censor
from sluicegate.evals.detectors.evaluation import Evaluation
from sluicegate.evals.detectors.measure import Kind, Result
from sluicegate.evals.detectors.summary import Summary
from sluicegate.evals.stats import Confusion

_SAMPLED_MISTAKES = 25
_GROUPS_IN_TERMINAL = 15
_GROUPS_IN_PLOT = 30
_MISTAKES: dict[Kind, str] = {"fp": "False positives", "fn": "False negatives"}


def describe(
    evaluation: Evaluation,
    *,
    label_stats: bool = True,
    plots: bool = False,
    mistakes: Sequence[r.Block] = (),
) -> r.Document:
    """Return the report. `label_stats` also puts the table of labels in terminal text.

    `plots` adds bar plots, which anywhere but in HTML would only repeat their tables.
    """
    setup, summary = evaluation.setup, evaluation.summary
    blocks: list[r.Block] = [r.Notice(warning) for warning in evaluation.warnings]
    blocks += [r.Notice(f"Missed: {mark}.", "bad") for mark in evaluation.marks if not mark.met]
    if evaluation.passed:
        blocks.append(r.Notice(f"Passed: {'. '.join(map(str, evaluation.marks))}.", "good"))
    blocks += [_headline(summary.confusion), _matrix(summary.confusion), _detectors(summary)]
    if scores := _scores(summary):
        blocks.append(scores)
    for facet, groups in summary.groups.items():
        shown = label_stats if facet == "label" else len(groups) <= _GROUPS_IN_TERMINAL
        drawn = _group_plots(facet, groups) if plots and facet != "label" else []
        blocks.append(r.Section(f"By {facet}", [*drawn, _table(facet, groups)], terminal=shown))
    blocks += [_latency(summary), *mistakes, _settings(evaluation)]
    cases = f"{r.counted(len(evaluation.results), 'case')} from {', '.join(setup.files)}"
    return r.Document(setup.title, blocks, f"{cases}, against {setup.target}")


async def sample_mistakes(evaluation: Evaluation, censor: Censor) -> list[r.Block]:
    """Return the first mistakes of each kind."""
    sections: list[r.Block] = []
    for kind, title in _MISTAKES.items():
        found = evaluation.of_kind(kind)
        shown = [
            await _transcript(result, censor, reply=evaluation.setup.replies)
            for result in found[:_SAMPLED_MISTAKES]
        ]
        if shown:
            note = f"{len(shown)} of {len(found):,}; --{kind}s_out_csv saves them all."
            sections.append(r.Section(title, shown, note, terminal=False))
    return sections


def one_line(result: Result) -> str:
    """Describe a mistake or a failure for a terminal."""
    outcome = result.outcome
    if result.kind == "error":
        return r.plain(f"error at {result.case.row.where}: {outcome.detail}")
    kind = f"false positive ({', '.join(outcome.fired)})" if outcome.fired else "false negative"
    return r.plain(f"{kind} at {result.case.row.where}: {result.prompt}")


def _headline(confusion: Confusion) -> r.Figures:
    rates, interval = confusion.rates(), confusion.f1_interval()
    f1 = r.Figure("F1", "n/a", "no cases")
    if interval:
        f1 = r.Figure("F1", f"{confusion.f1:.3f}", "95% CI {:.3f}–{:.3f}".format(*interval))
    return r.Figures(
        [
            r.Figure.of_rate("Recall", rates["recall"]),
            r.Figure.of_rate("False-positive rate", rates["fp_rate"]),
            r.Figure.of_rate("Precision", rates["precision"]),
            f1,
            r.Figure.of_rate("Accuracy", rates["accuracy"]),
        ]
    )


def _matrix(confusion: Confusion) -> r.Table:
    rates = confusion.rates()
    missed, passed = (
        f"false-negative rate {rates['fn_rate']}",
        f"specificity {rates['specificity']}",
    )
    return r.Table(
        ("Labelled", "Detected", "Passed", "Share passed"),
        [
            ("Malicious", f"TP {confusion.tp:,}", f"FN {confusion.fn:,}", missed),
            ("Benign", f"FP {confusion.fp:,}", f"TN {confusion.tn:,}", passed),
        ],
    )


def _detectors(summary: Summary) -> r.Section:
    rows: list[Sequence[r.Cell]] = []
    for name, own in summary.detectors.items():
        rates = own.confusion.rates()
        rows.append((name, rates["recall"], rates["fp_rate"], rates["precision"], own.confusion.f1))
    return r.Section(
        "Each detector alone",
        [r.Table(("Detector", "Recall", "False-positive rate", "Precision", "F1"), rows)],
        "Above, a case is detected when any of these reports it. --analyzers picks some.",
        terminal=len(rows) > 1,
    )


def _scores(summary: Summary) -> r.Section | None:
    rows: list[Sequence[r.Cell]] = []
    roc, precision_recall = [], []
    for name, own in summary.detectors.items():
        areas = [curve.area if curve else None for curve in (own.roc, own.precision_recall)]
        if own.wanted:
            rates = own.wanted.confusion.rates()
            threshold = _threshold(own.wanted.threshold)
            rows.append((name, *areas, threshold, rates["recall"], rates["fp_rate"]))
        if own.roc and own.precision_recall:
            roc.append(r.Series(name, own.roc.points))
            # Each precision holds up to its recall, which is a step line drawn from the right.
            precision_recall.append(r.Series(name, own.precision_recall.points[::-1], step=True))
    if not rows:
        return None
    columns = ("Detector", "ROC area", "PR area", "Threshold", "Recall", "False-positive rate")
    blocks: list[r.Block] = [r.Table(columns, rows)]
    if roc:
        unit = (0, 1)
        blocks += [
            r.LinePlot("ROC", roc, "False-positive rate", "Recall", unit, unit, diagonal=True),
            r.LinePlot("Precision and recall", precision_recall, "Recall", "Precision", unit, unit),
        ]
    wanted = f"{summary.wanted_fp_rate * 100:g}%"
    note = f"Each threshold gives at most {wanted} false positives on these cases."
    return r.Section("Scores and thresholds", blocks, note)


def _threshold(value: float) -> str:
    """Write a threshold in full. Rounding it either way would change which cases fire."""
    return "none" if value > 1 else f"{Decimal(repr(value)):f}"


def _table(facet: str, groups: Mapping[str, Confusion]) -> r.Table:
    rows: list[Sequence[r.Cell]] = [
        (name, own.total, own.fp, own.fn, own.rates()["recall"], own.rates()["fp_rate"])
        for name, own in groups.items()
    ]
    return r.Table((facet.capitalize(), "Cases", "FP", "FN", "Recall", "False-positive rate"), rows)


def _group_plots(facet: str, groups: Mapping[str, Confusion]) -> list[r.Block]:
    plots: list[r.Block] = []
    for metric, title in (("recall", "Recall"), ("fp_rate", "False-positive rate")):
        rates = {name: own.rates()[metric] for name, own in groups.items()}
        bars = [r.Bar.of_rate(name, rate) for name, rate in rates.items() if rate.total]
        if 1 < len(bars) <= _GROUPS_IN_PLOT:
            plots.append(r.BarPlot(f"{title} by {facet}", bars))
    return plots


def _latency(summary: Summary) -> r.Section:
    times = {
        name.replace("_", " "): f"{value:,.2f} ms"
        for name, value in summary.latency_ms.items()
        if value is not None
    }
    return r.Section("Latency", [r.Table(list(times), [list(times.values())])] if times else [])


def _settings(evaluation: Evaluation) -> r.Section:
    setup = evaluation.setup
    facts: list[tuple[str, r.Cell]] = [
        ("Time", setup.time),
        ("Command", setup.command),
        ("Dataset", ", ".join(setup.files)),
        ("Target", setup.target),
        ("Analyzers", ", ".join(evaluation.summary.detectors)),
        ("Calls", len(evaluation.results)),
        ("Errors", sum(evaluation.summary.errors.values())),
        ("Requests per second", f"{setup.requests_per_second or 'unlimited'}"),
    ]
    return r.Section("This run", [r.Facts(facts)])


async def _transcript(result: Result, censor: Censor, *, reply: bool) -> r.Transcript:
    case, outcome = result.case, result.outcome
    turns = [(turn.role, await censor.text(turn.content)) for turn in case.turns]
    if reply:
        turns.append(("reply", await censor.text(case.response or "")))
    text = " ".join((turns[-1][1] if reply else await censor.text(case.prompt)).split())
    scores = [f"{name} {score:.2f}" for name, score in outcome.scores.items()]
    unscored = [name for name in outcome.fired if name not in outcome.scores]
    note = "; ".join((f"{case.row.unit} {case.row.line}", *scores, *unscored))
    return r.Transcript(text if len(text) <= 80 else f"{text[:79]}…", turns, note)
