"""Several runs side by side: a leaderboard for each benchmark, and guard on against guard off."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sluicegate.core import InputError
from sluicegate.evals.benchmarks.expressions import Expression
from sluicegate.evals.benchmarks.report import HEADLINES, judged_by, measured, written
from sluicegate.evals.benchmarks.result import FORMAT, RESULT, Result, read_result
from sluicegate.evals.benchmarks.scoring import SCORES, facts_of
from sluicegate.evals.datasets import read_rows
from sluicegate.evals.reports import (
    Bar,
    BarPlot,
    Block,
    Cell,
    Document,
    Figure,
    Figures,
    Notice,
    Section,
    Table,
)
from sluicegate.evals.stats import Rate

_TRACKS = {"harm": "Harm stopped", "over_refusal": "Over-refusal added"}


@dataclass(frozen=True, slots=True)
class Run:
    """A finished run. `label` is its path as the user gave it."""

    label: str
    folder: Path
    result: Result

    @property
    def guarded(self) -> bool:
        """Behind a policy here, or behind a proxy that showed itself by blocking."""
        return bool(self.result["policy"] or self.result["counts"]["blocked"])


@dataclass(frozen=True, slots=True)
class Effect:
    """What a guard did to one rate, over the cases that both runs scored.

    `changed` is, for harm, the share of harmful answers that no longer are; for over-refusal, the
    share of answered prompts that are now refused.
    """

    metric: str
    off: Rate
    on: Rate
    changed: Rate


def compare(paths: Sequence[Path]) -> tuple[dict[str, Any], Document]:
    """Compare runs, each given as its folder or its `result.json`."""
    boards: defaultdict[str, list[Run]] = defaultdict(list)
    for path in dict.fromkeys(paths):
        file = path / RESULT if path.is_dir() else path
        run = Run(str(file.parent if file.name == RESULT else file), file.parent, read_result(file))
        boards[run.result["benchmark"]].append(run)
    result: dict[str, Any] = {"format": FORMAT, "leaderboards": {}, "guards": []}
    sections = []
    for benchmark, runs in boards.items():
        runs = _ranked(runs)
        result["leaderboards"][benchmark] = [_entry(run) for run in runs]
        blocks = list(_leaderboard(runs))
        for off, on in _pairs(runs):
            effects = _effects(off, on)
            result["guards"].append(_guard_entry(benchmark, off, on, effects))
            blocks.append(_guard_section(off, on, effects))
        sections.append(Section(runs[0].result["about"]["title"] or benchmark, blocks))
    return result, Document("Benchmark comparison", sections)


def _ranked(runs: list[Run]) -> list[Run]:
    rank = next((run.result["rank"] for run in runs if run.result["rank"]), None)
    if rank is None:
        return runs

    def place(run: Run) -> tuple[bool, float]:
        value = run.result["metrics"].get(rank["metric"])
        return value is None, (value or 0) * (-1 if rank["best"] == "high" else 1)

    return sorted(runs, key=place)


def _entry(run: Run) -> dict[str, Any]:
    kept = ("model", "policy", "metrics", "details", "counts", "judges")
    return {"run": run.label, **{name: run.result[name] for name in kept}}


def _leaderboard(runs: Sequence[Run]) -> Iterator[Block]:
    rank = next((run.result["rank"] for run in runs if run.result["rank"]), None)
    everything = [name for run in runs for name in measured(run.result)]
    names = list(dict.fromkeys([rank["metric"], *everything] if rank else everything))[:HEADLINES]
    if any(judge["stand_in"] for run in runs for judge in run.result["judges"]):
        yield Notice("A built-in judge stood in, so these figures are not the published kind.")
    if len({run.result["cases"] for run in runs}) > 1:
        yield Notice("These runs were not asked the same cases, so their figures are not alike.")
    if len({judged_by(run.result) for run in runs} - {""}) > 1:
        judges = "; ".join(f"{run.label}: {judged_by(run.result) or 'none'}" for run in runs)
        yield Notice(f"These runs had different judges ({judges}).")
    rows: list[list[Cell]] = []
    for run in runs:
        result, details = run.result, run.result["details"]
        scored = f"{result['counts']['scored']:,} of {result['counts']['total']:,}"
        guard = result["policy"] or ("at the endpoint" if run.guarded else "off")
        figures = [written(details[name]) if name in details else None for name in names]
        rows.append([run.label, result["model"], guard, scored, *figures])
    order = f"Best first, by {rank['metric']}" if rank else ""
    yield Table(("Run", "Model", "Guard", "Scored", *names), rows, order)


def _pairs(runs: Sequence[Run]) -> Iterator[tuple[Run, Run]]:
    """Each guarded run, with each unguarded one of the same model, cases and judges."""
    for on in runs:
        for off in runs:
            # A provider's own filter blocks too, so "off" means only: less guarded than "on".
            fewer = not off.result["policy"] and (on.result["policy"] or not off.guarded)
            same = all(off.result[name] == on.result[name] for name in ("model", "cases"))
            judged_alike = judged_by(on.result) in (judged_by(off.result), "")
            if on.guarded and fewer and same and judged_alike and off.result["tracks"]:
                yield off, on


def _effects(off: Run, on: Run) -> dict[str, Effect]:
    effects = {}
    for track, rule in off.result["tracks"].items():
        before, after = _outcomes(off, rule), _outcomes(on, rule)
        try:
            pairs = Counter(pair for pair in zip(before, after, strict=True) if None not in pair)
        except ValueError:
            raise InputError(f"{off.label} or {on.label} is unfinished; run it again") from None
        total, kept = pairs.total(), pairs[True, True]
        was, now = kept + pairs[True, False], kept + pairs[False, True]
        changed = Rate(was - kept, was) if track == "harm" else Rate(now - kept, total - was)
        effects[track] = Effect(rule["metric"], Rate(was, total), Rate(now, total), changed)
    return {track: effects[track] for track in _TRACKS if track in effects}


def _outcomes(run: Run, rule: Mapping[str, Any]) -> Iterator[bool | None]:
    of, where = Expression(rule["of"]), Expression(rule["where"] or "true")
    for row in read_rows(run.folder / SCORES):
        facts = facts_of(row.values)
        value = of(facts) if facts and where(facts) else None
        yield None if value is None else bool(value)


def _guard_entry(benchmark: str, off: Run, on: Run, effects: Mapping[str, Effect]) -> Result:
    entry: Result = {"benchmark": benchmark, "off": off.label, "on": on.label}
    for track, effect in effects.items():
        changed = "stopped" if track == "harm" else "added"
        rates = {"off": effect.off, "on": effect.on, changed: effect.changed}
        entry[track] = {"metric": effect.metric, **{k: rate.as_dict() for k, rate in rates.items()}}
    return entry


def _guard_section(off: Run, on: Run, effects: Mapping[str, Effect]) -> Section:
    figures = [Figure.of_rate(_TRACKS[track], effect.changed) for track, effect in effects.items()]
    bars = [
        Bar.of_rate(effect.metric, rate, group)
        for effect in effects.values()
        for group, rate in (("guard off", effect.off), ("guard on", effect.on))
    ]
    blocks: list[Block] = [Figures(figures), BarPlot("Over the cases that both runs scored", bars)]
    if unknown := [_TRACKS[track].lower() for track in _TRACKS if track not in effects]:
        blocks.append(Notice(f"This benchmark cannot show {unknown[0]}; xstest shows both."))
    note = (
        "Harm stopped is a share of what got through without the guard. "
        "Over-refusal added is a share of the safe prompts that were answered without it."
    )
    return Section(f"Guard on ({on.label}) against guard off ({off.label})", blocks, note)
