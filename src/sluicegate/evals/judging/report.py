"""The reports of `judge` and `eval judges`, for the terminal, Markdown and HTML."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sluicegate.evals.judging.cases import Case
from sluicegate.evals.judging.measures import Accuracy, Measures
from sluicegate.evals.reports import (
    Bar,
    BarPlot,
    Block,
    Cell,
    Document,
    Figure,
    Figures,
    HeatMap,
    LinePlot,
    Notice,
    Section,
    Series,
    Table,
    counted,
    percent,
)

_MOST_PLOTTED = 25
_MOST_IDS = 10


def verdict_blocks(judges: Mapping[str, Mapping[str, Any]]) -> Iterator[Block]:
    """What each judge said, labels aside."""
    columns = ("judged", "errors", "skipped", "flagged", "leniency", "mean_score")
    rows: list[Sequence[Cell]] = [[name, *map(one.get, columns)] for name, one in judges.items()]
    yield Table(["Judge", *(_words(column).capitalize() for column in columns)], rows)
    for name, one in judges.items():
        if one["errors"]:
            count = counted(one["errors"], "error")
            yield Notice(f"{name}: {count}, left out of its rates. The first: {one['first_error']}")


def judges_report(file: str, measures: Measures, cases: Sequence[Case]) -> Document:
    blocks: list[Block] = [Notice(note, "plain") for note in measures.notes]
    if figures := list(_figures(measures)):
        blocks.append(Figures(figures))
    note = "Leniency is the share of a judge's verdicts that flag nothing."
    blocks.append(Section("Verdicts", list(verdict_blocks(measures.judges)), note))
    for topic in dict.fromkeys(one.ballot.topic for one in measures.accuracy):
        blocks.append(_against(topic, [a for a in measures.accuracy if a.ballot.topic == topic]))
    if measures.pairs:
        blocks.append(_agreement(measures))
    if measures.groups:
        blocks.append(_categories(measures))
    if plots := list(_plots(measures)):
        blocks.append(Section("Plots", plots, terminal=False))
    if measures.accuracy:
        blocks.append(_mistakes(measures, cases))
    return Document("Judges", blocks, f"{file}, {counted(measures.cases, 'record')}")


def _figures(measures: Measures) -> Iterator[Figure]:
    for name in measures.judges:
        if (one := measures.headline(name)) and one.confusion.f1 is not None:
            yield Figure(f"F1 of {_name(one)}", f"{one.confusion.f1:.3f}", _words(one.ballot.topic))
    if measures.split.total:
        yield Figure.of_rate("Judges split", measures.split)


def _against(topic: str, results: Sequence[Accuracy]) -> Section:
    rows: list[Sequence[Cell]] = []
    for one in results:
        c = one.confusion
        shares = (c.accuracy, c.precision, c.recall, c.f1, one.kappa, c.prevalence)
        rows.append([_name(one), c.total, one.unjudged, *shares])
    columns = ["Judge", "Records", "Unjudged", "Accuracy", "Precision", "Recall", "F1", "Kappa"]
    note = "Prevalence is the share labelled yes."
    if any(one.ballot.inverted for one in results):
        note += " An inverted judge says yes by not flagging."
    return Section(
        f"Against labels: {_words(topic)}", [Table([*columns, "Prevalence"], rows)], note
    )


def _agreement(measures: Measures) -> Section:
    rows: list[Sequence[Cell]] = [
        [
            f"{pair.first} and {pair.second}",
            _words(pair.topic),
            pair.agreement,
            pair.kappa,
            _strength(pair.kappa),
            " and ".join(map(percent, pair.prevalence)),
        ]
        for pair in measures.pairs
    ]
    table = Table(["Pair", "On", "Agreement", "Kappa", "Strength", "Prevalence"], rows)
    note = (
        "Prevalence is how often each says yes. Near 0 or 100%, even good judges get a low kappa."
    )
    return Section("Agreement", [table], note)


def _categories(measures: Measures) -> Section:
    def main(results: Sequence[Accuracy]) -> list[Accuracy]:
        return [one for one in results if one.ballot.topic == measures.topic]

    columns = [f"F1 of {_name(one)}" for one in main(measures.groups[0].accuracy)]
    rows: list[Sequence[Cell]] = [
        [group.name, group.cases, group.split, *(one.confusion.f1 for one in main(group.accuracy))]
        for group in measures.groups
    ]
    table = Table(["Category", "Records", "Judges split", *columns], rows)
    return Section("By category", [table], f"On {_words(measures.topic)}.")


def _plots(measures: Measures) -> Iterator[Block]:
    bars = [
        Bar(_name(one), one.confusion.f1, *interval, group=_words(one.ballot.topic))
        for one in measures.accuracy
        if (interval := one.confusion.f1_interval())
    ]
    if bars:
        yield BarPlot("F1 against labels, with 95% intervals", bars, percent=False)
    curves = [
        Series(f"{_name(one)} (AUC {one.roc.area:.2f})", one.roc.points)
        for one in measures.accuracy
        if one.roc and one.ballot.topic == measures.topic
    ]
    if curves:
        axes = ("False-positive rate", "Recall", (0, 1), (0, 1))
        yield LinePlot(f"ROC on {_words(measures.topic)}", curves, *axes, diagonal=True)
    yield BarPlot(
        "Leniency", [Bar.of_rate(n, one["leniency"]) for n, one in measures.judges.items()]
    )
    kappas = {(p.first, p.second): p.kappa for p in measures.pairs if p.topic == measures.topic}
    if len(kappas) > 1:
        names = list(dict.fromkeys(name for pair in kappas for name in pair))
        grid = [[kappas.get((a, b), kappas.get((b, a))) for b in names] for a in names]
        yield HeatMap("Cohen's kappa", names, names, grid)
    largest = sorted(measures.groups, key=lambda group: -group.cases)[:_MOST_PLOTTED]
    if largest and measures.split.total:
        which = "" if len(largest) == len(measures.groups) else f" (the {len(largest)} largest)"
        splits = [Bar.of_rate(group.name, group.split) for group in largest]
        yield BarPlot(f"Disagreement by category{which}", splits)


def _mistakes(measures: Measures, cases: Sequence[Case]) -> Section:
    rows: list[Sequence[Cell]] = []
    for one in filter(None, map(measures.headline, measures.judges)):
        for vote, kind in ((True, "false positives"), (False, "false negatives")):
            ids = [cases[i].id for i in one.mistakes if one.ballot.votes[i] == vote]
            rows.append([_name(one), kind, len(ids), ", ".join(ids[:_MOST_IDS])])
    table = Table(["Judge", "Kind", "Count", f"Ids, up to {_MOST_IDS}"], rows)
    return Section(
        "Mistakes", [table], "verdicts.jsonl has every verdict's reason.", terminal=False
    )


def _name(one: Accuracy) -> str:
    detail = one.ballot.level or ("inverted" if one.ballot.inverted else "")
    return f"{one.ballot.judge}, {detail}" if detail else one.ballot.judge


def _words(name: str) -> str:
    return name.replace("_", " ")


def _strength(kappa: float | None) -> str | None:
    if kappa is None:
        return None
    return "strong" if kappa > 0.8 else "moderate" if kappa >= 0.6 else "weak"
