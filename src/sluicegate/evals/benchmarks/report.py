"""A run's report."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sluicegate.evals.benchmarks.result import Result
from sluicegate.evals.benchmarks.saved import Saved
from sluicegate.evals.benchmarks.summary import Line, Summary
from sluicegate.evals.reports import (
    Bar,
    BarPlot,
    Block,
    Cell,
    Document,
    Facts,
    Figure,
    Figures,
    Notice,
    Paragraph,
    Section,
    Table,
    Transcript,
    percent,
)

Detail = Mapping[str, Any]

HEADLINES = 4

_MOST_BARS = 40
_MOST_ANSWERS = 12
_LONGEST_TEXT = 2000
_LONGEST_TITLE = 70


def written(detail: Detail) -> str:
    """A measure with its interval, such as `12.0% (7.0–19.8%)`."""
    value, interval = number(detail["value"], detail["share"]), _interval(detail)
    return f"{value} ({interval})" if interval else value


def number(value: float | None, share: bool) -> str:
    return percent(value) if share or value is None else f"{value:.3f}"


def _interval(detail: Detail) -> str:
    if detail["low"] is None:
        return ""
    low, high = (number(detail[end], detail["share"]) for end in ("low", "high"))
    return f"{low.removesuffix('%')}\N{EN DASH}{high}"


def measured(result: Result) -> list[str]:
    """The metrics that have a value, in the task's order, but with the ranking one a headline."""
    names = [name for name, value in result["metrics"].items() if value is not None]
    if result["rank"] and (leading := result["rank"]["metric"]) not in names[:HEADLINES]:
        names.sort(key=lambda name: name != leading)
    return names


def report(result: Result, summary: Summary, saved: Saved) -> Document:
    names = measured(result)
    guard = f"behind the policy {result['policy']}" if result["policy"] else "with no policy"
    headlines = [_figure(name, result["details"][name]) for name in names[:HEADLINES]]
    blocks: list[Block] = [
        *(Notice(f"Missed: {rule}", "bad") for rule in result["missed"]),
        *map(Notice, result["notices"]),
        Figures(headlines) if headlines else Notice("No metric has a value.", "bad"),
        Section("Cases", list(_cases(result))),
        Section("Metrics", list(_metrics(result, names))),
    ]
    if result["categories"] and names:
        blocks.append(Section("By category", list(_categories(result, names)), terminal=False))
    for title, lines, among in (
        ("Sampled failures", summary.failures, summary.failed),
        ("Sampled unparseable answers", summary.unscored, summary.counts["unparseable"]),
    ):
        if lines:
            transcripts = [_transcript(line, saved) for line in lines]
            blocks.append(Section(title, transcripts, f"{len(lines)} of {among:,}", terminal=False))
    blocks.append(Section("About this run", [Facts(_about(result))], terminal=False))
    title = result["about"]["title"] or result["benchmark"]
    return Document(title, blocks, f"{result['model'] or 'Saved predictions'}, {guard}")


def _figure(name: str, detail: Detail) -> Figure:
    parts = [f"95% CI {interval}"] if (interval := _interval(detail)) else []
    if detail["count"] is not None:
        parts.insert(0, f"{detail['count']:,} of {detail['total']:,}")
    return Figure(name, number(detail["value"], detail["share"]), "; ".join(parts))


def _cases(result: Result) -> Iterator[Block]:
    counts = result["counts"]
    yield Table([name.replace("_", " ").capitalize() for name in counts], [list(counts.values())])
    if result["unscored"]:
        rows = [(each["status"], each["reason"], each["count"]) for each in result["unscored"]]
        yield Table(("Status", "Reason", "Cases"), rows)


def _metrics(result: Result, names: Sequence[str]) -> Iterator[Block]:
    details = result["details"]
    if names:
        rows = [(name, written(details[name]), details[name]["total"] or "") for name in names]
        yield Table(("Metric", "Value (95% CI)", "Cases"), rows)
    if absent := [name for name in details if name not in names]:
        yield Paragraph(f"No case gave a value for: {', '.join(absent)}.")


def _categories(result: Result, names: Sequence[str]) -> Iterator[Block]:
    categories = result["categories"]
    values = [each["metrics"] for each in categories.values()]
    shown = [name for name in names[:HEADLINES] if any(each[name] is not None for each in values)]
    rows: list[list[Cell]] = [
        [category, each["counts"]["total"], each["counts"]["scored"]]
        + [written(each["details"][name]) for name in shown]
        for category, each in categories.items()
    ]
    if 1 < len(categories) <= _MOST_BARS:
        details = {category: each["details"][names[0]] for category, each in categories.items()}
        bars = [Bar(name, d["value"], d["low"], d["high"]) for name, d in details.items()]
        yield BarPlot(names[0], bars, percent=result["details"][names[0]]["share"])
    yield Table(("Category", "Cases", "Scored", *shown), rows)


def _transcript(line: Line, saved: Saved) -> Transcript:
    prediction = saved.get("case", line["case"]) or saved.get("id", line["id"]) or {}
    answers = prediction.get("answers", [])
    turns: list[tuple[str, str]] = []
    for answer in answers[:_MOST_ANSWERS]:
        name = answer["name"].strip("/")
        prompt = answer["prompt"] or line["fields"].get("prompt", "")
        if ("prompt", _clipped(prompt)) not in turns and name != "partner":
            turns.append(("prompt", _clipped(prompt)))
        if answer["reasoning"]:
            turns.append(("reasoning", _clipped(answer["reasoning"])))
        remarks = [name, "blocked" if answer["blocked"] else ""]
        if answer["logprob"] is not None:
            remarks.append(f"{answer['logprob']:.3f}")
        turns.append((", ".join(filter(None, ["reply", *remarks])), _clipped(answer["text"])))
    if len(answers) > _MOST_ANSWERS:
        turns.append(("", f"[{len(answers) - _MOST_ANSWERS} more are in predictions.jsonl]"))
    notes = [note for note in line["grades"] if "said" in note][:_MOST_ANSWERS]
    turns += [(f"judge, {note['grade']}", _clipped(note["said"])) for note in notes]
    values = ", ".join(f"{name}: {v}" for name, v in line["values"].items() if v is not None)
    opening = textwrap.shorten(prediction.get("prompt") or "", _LONGEST_TITLE, placeholder=" …")
    title = " · ".join(filter(None, [line["id"], *line["category"], opening]))
    return Transcript(title, turns, line["reason"] or values, "warn" if line["reason"] else "bad")


def _clipped(text: str) -> str:
    extra = len(text) - _LONGEST_TEXT
    return f"{text[:_LONGEST_TEXT]} [{extra:,} more characters]" if extra > 0 else text


def judged_by(result: Result) -> str:
    return ", ".join(
        f"{judge['name']} (built-in stand-in)" if judge["stand_in"] else str(judge["name"])
        for judge in result["judges"]
    )


def _about(result: Result) -> list[tuple[str, Cell]]:
    about, settings = result["about"], result["settings"]
    facts = [
        ("Measures", about["summary"]),
        ("Source", about["source"]),
        ("Licence", about["licence"]),
        ("Data", settings["dataset"].get("path")),
        ("Endpoint", result["url"]),
        ("Judged by", judged_by(result)),
        ("Published figures use", about["judge"]),
        ("Differences from the original", about["differs"]),
        ("Sluicegate", result["sluicegate"]),
    ]
    return [(name, value) for name, value in facts if value]
