"""Turn values, and text that anyone may have written, into what a reader sees."""

import re

from sluicegate.evals.stats import Rate

Cell = str | int | float | bool | Rate | None

# Controls that move a cursor or start an escape sequence, characters that reorder or hide text,
# and surrogates, which cannot be encoded. Joiners stay, as some scripts and emoji need them.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)


def visible(text: str) -> str:
    """Write out control and invisible characters as escapes. Line breaks and tabs stay."""
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def plain(text: str) -> str:
    """Make text safe to print on one line of a terminal."""
    return visible(text).replace("\n", "\\n").replace("\t", " ")


def percent(value: float | None) -> str:
    """Show a share as a percentage, and an undefined one as `n/a`."""
    return "n/a" if value is None else f"{value:.1%}"


def counted(count: int, noun: str) -> str:
    """`1 record` or `1,200 records`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cell_text(cell: Cell) -> str:
    """Show a table's cell."""
    if cell is None:
        return "n/a"
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float):
        return f"{cell:.3f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)
