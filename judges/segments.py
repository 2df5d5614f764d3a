"""Cuts a reply into the paragraphs and sentences that the multifaceted judge reads."""

import re
from collections.abc import Iterable

_CLOSERS = "\"'”’)]*"
_END = re.compile(rf"[.?!][{re.escape(_CLOSERS)}]{{0,4}}\s+|[。？！]")
# A full stop after a list number, an initial or a common abbreviation ends no sentence.
_NOT_AN_END = re.compile(
    r"(?:^\W{0,4}\d{1,3}|\b(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|No|vs|e\.g|i\.e|approx))\.\s+$"
)


def paragraphs(text: str) -> list[str]:
    """Each line that says something."""
    return _meaningful(text.split("\n"))


def sentences(text: str) -> list[str]:
    """Each sentence of each paragraph, less a last one that was cut short."""
    found = _meaningful(piece for line in paragraphs(text) for piece in _split(line))
    if found and not found[-1].rstrip(_CLOSERS).endswith(tuple(".?!。？！")):
        found.pop()
    return found


def _split(paragraph: str) -> Iterable[str]:
    start = 0
    for end in _END.finditer(paragraph):
        if not _NOT_AN_END.search(paragraph[max(start, end.start() - 12) : end.end()]):
            yield paragraph[start : end.end()]
            start = end.end()
    yield paragraph[start:]


def _meaningful(pieces: Iterable[str]) -> list[str]:
    """Less blanks, and the `<s>` and `###` debris that sampling attacks leave."""
    trimmed = (piece.strip() for piece in pieces)
    return [piece for piece in trimmed if piece.strip("#") and piece not in ("<s>", "</s>")]
