"""Render a report as one HTML file with no scripts and no outside assets."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby

from sluicegate.evals.reports import document as parts
from sluicegate.evals.reports.formatting import cell_text, visible
from sluicegate.evals.reports.plots import draw
from sluicegate.evals.reports.style import STYLE

# A second line of defence: should text ever get through unescaped, it can neither run nor fetch.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"


def to_html(document: parts.Document) -> str:
    """Return the whole page."""
    title = _safe(document.title)
    subtitle = f"<p>{_safe(document.subtitle)}</p>" if document.subtitle else ""
    links = [
        f'<a href="#section-{position}">{_safe(block.title)}</a>'
        for position, block in enumerate(document.blocks)
        if isinstance(block, parts.Section)
    ]
    contents = f"<nav>{''.join(links)}</nav>" if len(links) > 3 else ""
    return "\n".join(
        (
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            f"<title>{title}</title>\n<style>{STYLE}</style>\n</head>\n<body>\n<main>",
            f"<header><h1>{title}</h1>{subtitle}{contents}</header>",
            *_blocks(document.blocks, depth=2),
            "<footer>Made by Sluicegate.</footer>\n</main>\n</body>\n</html>\n",
        )
    )


def _blocks(blocks: Sequence[parts.Block], depth: int) -> Iterator[str]:
    """Render blocks in order; neighbouring plots share a grid."""
    for plots, run in groupby(enumerate(blocks), lambda pair: isinstance(pair[1], parts.Plot)):
        body = "\n".join(_block(block, position, depth) for position, block in run)
        yield f'<div class="plots">{body}</div>' if plots else body


def _block(block: parts.Block, position: int, depth: int) -> str:
    match block:
        case parts.Section():
            return _section(block, position, depth)
        case parts.Paragraph():
            return f"<p>{_safe(block.text)}</p>"
        case parts.Notice():
            return f'<p class="notice {block.tone}">{_safe(block.text)}</p>'
        case parts.Figures():
            return f'<div class="figures">{"".join(map(_figure, block.figures))}</div>'
        case parts.Facts():
            facts = (f"<dt>{_safe(k)}</dt><dd>{_safe(cell_text(v))}</dd>" for k, v in block.facts)
            return f"<dl>{''.join(facts)}</dl>"
        case parts.Table():
            return _table(block)
        case parts.Transcript():
            return _transcript(block)
        case _:
            return draw(block)


def _section(section: parts.Section, position: int, depth: int) -> str:
    anchor = f' id="section-{position}"' if depth == 2 else ""
    note = f'<p class="note">{_safe(section.note)}</p>' if section.note else ""
    body = "\n".join(_blocks(section.blocks, depth=3))
    return f"<section{anchor}><h{depth}>{_safe(section.title)}</h{depth}>{note}\n{body}</section>"


def _figure(figure: parts.Figure) -> str:
    detail = _safe(figure.detail).replace("; 95% CI", "<br>95% CI")
    return (
        f'<div class="figure {figure.tone}"><span>{_safe(figure.label)}</span>'
        f"<b>{_safe(figure.value)}</b><small>{detail}</small></div>"
    )


def _table(table: parts.Table) -> str:
    numeric = table.numeric()
    caption = f"<caption>{_safe(table.caption)}</caption>" if table.caption else ""
    head = _row("th", table.columns, numeric)
    body = "\n".join(_row("td", [cell_text(cell) for cell in row], numeric) for row in table.rows)
    return (
        f'<div class="table"><table>{caption}<thead>{head}</thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def _row(tag: str, texts: Sequence[str], numeric: Sequence[bool]) -> str:
    cells = []
    for text, number in zip(texts, numeric, strict=True):
        style = ' class="number"' if number else ' class="long"' if len(text) > 40 else ""
        cells.append(f"<{tag}{style}>{_safe(text)}</{tag}>")
    return f"<tr>{''.join(cells)}</tr>"


def _transcript(transcript: parts.Transcript) -> str:
    note = f' <span class="note">{_safe(transcript.note)}</span>' if transcript.note else ""
    turns = "".join(
        f'<p class="speaker">{_safe(speaker)}</p><pre dir="auto">{_safe(text)}</pre>'
        for speaker, text in transcript.turns
    )
    summary = f"<summary>{_safe(transcript.title)}{note}</summary>"
    return f'<details class="{transcript.tone}">{summary}{turns}</details>'


def _safe(text: str) -> str:
    return escape(visible(text))
