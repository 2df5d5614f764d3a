"""Describe a report once, and render it as HTML, Markdown or terminal text."""

from sluicegate.evals.reports.document import (
    Bar,
    BarPlot,
    Block,
    Document,
    Facts,
    Figure,
    Figures,
    HeatMap,
    LinePlot,
    Notice,
    Paragraph,
    Section,
    Series,
    Table,
    Tone,
    Transcript,
)
from sluicegate.evals.reports.formatting import Cell, counted, percent, plain
from sluicegate.evals.reports.html import to_html
from sluicegate.evals.reports.markdown import to_markdown
from sluicegate.evals.reports.terminal import to_text

__all__ = [
    "Bar",
    "BarPlot",
    "Block",
    "Cell",
    "Document",
    "Facts",
    "Figure",
    "Figures",
    "HeatMap",
    "LinePlot",
    "Notice",
    "Paragraph",
    "Section",
    "Series",
    "Table",
    "Tone",
    "Transcript",
    "counted",
    "percent",
    "plain",
    "to_html",
    "to_markdown",
    "to_text",
]
