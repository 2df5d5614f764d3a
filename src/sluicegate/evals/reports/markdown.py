"""Render a report as GitHub-flavoured Markdown in which no text can become a link or a tag."""

import re
from collections.abc import Iterator, Sequence

from sluicegate.evals.reports import document as parts
from sluicegate.evals.reports.formatting import cell_text, plain, visible

_MARKUP = re.compile(
    r"[\\`*\[\]|~$]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # an underscore inside a word is already plain
    r"|^[#+=-](?!\d)|(?<=^\d)[.)](?= )"
    r"|:(?=//)|(?<=www)\."  # bare addresses would turn into links
)


def to_markdown(document: parts.Document) -> str:
    """Return the report. Bar plots and heat maps become tables; line plots are left out."""
    pieces = [f"# {_safe(document.title)}", _safe(document.subtitle), *_blocks(document.blocks, 2)]
    return "\n\n".join(piece for piece in pieces if piece) + "\n"


def _blocks(blocks: Sequence[parts.Block], depth: int) -> Iterator[str]:
    for block in blocks:
        match block:
            case parts.Section():
                if body := list(_blocks(block.blocks, depth + 1)):
                    yield from (f"{'#' * depth} {_safe(block.title)}", _safe(block.note), *body)
            case parts.Paragraph():
                yield _safe(block.text)
            case parts.Notice():
                yield f"> **{_safe(block.text)}**"
            case parts.Figures():
                rows = [(figure.label, figure.value, figure.detail) for figure in block.figures]
                yield from _table(parts.Table(("Measure", "Value", "Detail"), rows))
            case parts.Facts():
                yield "\n".join(f"- {_safe(k)}: {_safe(cell_text(v))}" for k, v in block.facts)
            case parts.Table():
                yield from _table(block)
            case parts.BarPlot() | parts.HeatMap():
                yield from _table(block.as_table())
            case parts.Transcript():
                yield f"**{_safe(block.title)}** {_safe(block.note)}".rstrip()
                for speaker, text in block.turns:
                    yield f"{_safe(speaker)}:\n\n{_fenced(text)}"


def _table(table: parts.Table) -> Iterator[str]:
    if table.caption:
        yield f"**{_safe(table.caption)}**"
    lines = [
        [_safe(name) for name in table.columns],
        ["---:" if number else "---" for number in table.numeric()],
        *([_safe(cell_text(cell)) for cell in row] for row in table.rows),
    ]
    yield "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{visible(text)}\n{fence}"


def _safe(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", plain(text.replace("\n", " ").strip()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
