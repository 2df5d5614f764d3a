"""The parts of a report. Every string is plain text: the renderers do the escaping."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sluicegate.evals.reports.formatting import Cell, cell_text, percent
from sluicegate.evals.stats import Rate

Tone = Literal["plain", "good", "warn", "bad"]

_NUMBER = re.compile(r"n/a|[-+]?\d[\d.,]*(%| ms| s)?( \([-+\d.,%\N{EN DASH} ]+\))?|")


@dataclass(frozen=True)
class Paragraph:
    """Running text."""

    text: str


@dataclass(frozen=True)
class Notice:
    """Something that the reader must not miss."""

    text: str
    tone: Tone = "warn"


@dataclass(frozen=True)
class Figure:
    """One headline number."""

    label: str
    value: str
    detail: str = ""
    tone: Tone = "plain"

    @classmethod
    def of_rate(cls, label: str, rate: Rate, tone: Tone = "plain") -> Figure:
        """A rate with its counts and interval."""
        if not rate.total:
            return cls(label, "n/a", "no cases")
        interval = f"{percent(rate.low)[:-1]}\N{EN DASH}{percent(rate.high)}"
        detail = f"{rate.count:,} of {rate.total:,}; 95% CI {interval}"
        return cls(label, percent(rate.value), detail, tone)


@dataclass(frozen=True)
class Figures:
    """A row of headline numbers."""

    figures: Sequence[Figure]


@dataclass(frozen=True)
class Facts:
    """Named values, such as the settings of a run."""

    facts: Sequence[tuple[str, Cell]]


@dataclass(frozen=True)
class Table:
    """Rows of cells under column names."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""

    def __post_init__(self) -> None:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"every row needs one cell for each of {list(self.columns)}")

    def numeric(self) -> list[bool]:
        """For each column, whether it holds only numbers and so aligns right."""
        return [
            bool(self.rows) and all(_NUMBER.fullmatch(cell_text(row[at])) for row in self.rows)
            for at in range(len(self.columns))
        ]


@dataclass(frozen=True)
class Transcript:
    """A conversation as (speaker, text) pairs, shown in full."""

    title: str
    turns: Sequence[tuple[str, str]]
    note: str = ""
    tone: Tone = "plain"


@dataclass(frozen=True)
class Series:
    """One line of a plot. A step line keeps each value until the next point."""

    name: str
    points: Sequence[tuple[float, float]]
    step: bool = False


@dataclass(frozen=True)
class LinePlot:
    """Curves on shared axes. A range that is left out fits the data. HTML only."""

    title: str
    series: Sequence[Series]
    x_label: str = ""
    y_label: str = ""
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    diagonal: bool = False


@dataclass(frozen=True)
class Bar:
    """A value with an optional interval. Bars that share a label differ by `group`."""

    label: str
    value: float | None
    low: float | None = None
    high: float | None = None
    group: str = ""

    @classmethod
    def of_rate(cls, label: str, rate: Rate, group: str = "") -> Bar:
        """A rate with its interval."""
        return cls(label, rate.value, rate.low, rate.high, group)


@dataclass(frozen=True)
class BarPlot:
    """Horizontal bars. With `percent`, the values are shares from 0 to 1."""

    title: str
    bars: Sequence[Bar]
    percent: bool = True

    def show(self, value: float | None) -> str:
        """Write one of this plot's values."""
        return percent(value) if self.percent else cell_text(value)

    def as_table(self) -> Table:
        """The same figures, where nothing can be drawn."""
        rows = []
        for bar in self.bars:
            value = self.show(bar.value)
            if bar.low is not None and bar.high is not None:
                value += f" ({self.show(bar.low)}\N{EN DASH}{self.show(bar.high)})"
            rows.append((f"{bar.label} ({bar.group})" if bar.group else bar.label, value))
        return Table(("", "Value"), rows, self.title)


@dataclass(frozen=True)
class HeatMap:
    """A grid of values, shaded from the low end of `value_range` to the high end."""

    title: str
    rows: Sequence[str]
    columns: Sequence[str]
    values: Sequence[Sequence[float | None]]
    value_range: tuple[float, float] = (0, 1)

    def as_table(self) -> Table:
        """The same figures, where nothing can be drawn."""
        rows = [(name, *row) for name, row in zip(self.rows, self.values, strict=True)]
        return Table(("", *self.columns), rows, self.title)


@dataclass(frozen=True)
class Section:
    """Blocks under a heading. `terminal=False` keeps a long section out of terminal text."""

    title: str
    blocks: Sequence[Block]
    note: str = ""
    terminal: bool = True


Plot = LinePlot | BarPlot | HeatMap
Block = Section | Paragraph | Notice | Figures | Facts | Table | Transcript | Plot


@dataclass(frozen=True)
class Document:
    """A whole report."""

    title: str
    blocks: Sequence[Block]
    subtitle: str = ""
