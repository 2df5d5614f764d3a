"""Render a report as plain text in which nothing can move the cursor or set a colour."""

import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from sluicegate.evals.reports import document as parts
from sluicegate.evals.reports.formatting import cell_text, plain, visible

_WIDEST_PADDING = 60  # one long cell should not push a whole column off the screen
_PREFIXES = {"plain": "", "good": "", "warn": "Warning: ", "bad": "Problem: "}


def to_text(document: parts.Document) -> str:
    """Return the report. Bar plots and heat maps become tables; line plots are left out."""
    heading = f"{plain(document.title)}\n{plain(document.subtitle)}".rstrip()
    return "\n\n".join(piece for piece in (heading, *_blocks(document.blocks)) if piece) + "\n"


def _blocks(blocks: Sequence[parts.Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case parts.Section():
                if block.terminal and (body := "\n\n".join(_blocks(block.blocks))):
                    title = plain(block.title)
                    lines = (title, "-" * _width(title), plain(block.note), body)
                    yield "\n".join(line for line in lines if line)
            case parts.Paragraph():
                yield plain(block.text)
            case parts.Notice():
                yield _PREFIXES[block.tone] + plain(block.text)
            case parts.Figures():
                rows = [(figure.label, figure.value, figure.detail) for figure in block.figures]
                yield _aligned(rows, (False, True, False))
            case parts.Facts():
                yield _aligned([(k, cell_text(v)) for k, v in block.facts], (False, False))
            case parts.Table():
                yield _table(block)
            case parts.BarPlot() | parts.HeatMap():
                yield _table(block.as_table())
            case parts.Transcript():
                yield _transcript(block)


def _table(table: parts.Table) -> str:
    rows = [table.columns, *([cell_text(cell) for cell in row] for row in table.rows)]
    body = _aligned(rows, table.numeric())
    return f"{plain(table.caption)}\n{body}" if table.caption else body


def _transcript(transcript: parts.Transcript) -> str:
    lines = [f"{plain(transcript.title)}  {plain(transcript.note)}".rstrip()]
    for speaker, text in transcript.turns:
        lines += [f"  {plain(speaker)}:", textwrap.indent(visible(text), "    ")]
    return "\n".join(lines)


def _aligned(rows: Sequence[Sequence[str]], right: Sequence[bool]) -> str:
    texts = [[plain(cell) for cell in row] for row in rows]
    widths = [min(max(map(_width, column)), _WIDEST_PADDING) for column in zip(*texts, strict=True)]
    lines = ("  ".join(map(_padded, row, widths, right)).rstrip() for row in texts)
    return "\n".join(lines)


def _padded(text: str, width: int, right: bool) -> str:
    padding = " " * (width - _width(text))
    return padding + text if right else text + padding


def _width(text: str) -> int:
    """Count terminal columns: two for wide East Asian characters, none for combining marks."""
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )
