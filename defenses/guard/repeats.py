"""Replaces further copies of values that were found only by the words around them.

`password=X` marks X as a secret, but a reply that gets X restored, and the history that replays
that reply, hold it with no such word beside it.
"""

import re
from collections.abc import Iterator

from sluicegate.defenses.guard.leaves import leaves, rewrite
from sluicegate.defenses.guard.pieces import Subject, pieces, rebuild

_BY_CONTEXT = frozenset(
    {"secret/assigned", "secret/url_password", "ssn", "phone", "person", "address", "organization"}
)
_WORD = re.compile(r"[A-Za-z0-9]+")
_SHORTEST = 6
_FEW = 32


class Repeats:
    """The values that one request has shown to be sensitive, and what stands in for each."""

    def __init__(self) -> None:
        self._replacements: dict[str, str] = {}
        # By a value's first word: how far in that word starts, and how long the value is.
        self._shapes: dict[str, set[tuple[int, int]]] = {}

    def __bool__(self) -> bool:
        return bool(self._replacements)

    def note(self, value: str, category: str, replacement: str) -> None:
        if category in _BY_CONTEXT and len(value) >= _SHORTEST and (word := _WORD.search(value)):
            self._replacements.setdefault(value, replacement)
            self._shapes.setdefault(word[0], set()).add((word.start(), len(value)))

    def replaced_in(self, subject: Subject) -> Subject:
        found = pieces(subject)
        texts = [list(map(self._text, piece.texts, piece.structured)) for piece in found]
        same = all(new == list(piece.texts) for new, piece in zip(texts, found, strict=True))
        return subject if same else rebuild(subject, texts)

    def _text(self, text: str, structured: bool) -> str:
        few = len(self._replacements) <= _FEW and not (structured and "\\" in text)
        if few and not any(value in text for value in self._replacements):
            return text
        changes = (
            (leaf, "".join(self._parts(leaf.value))) for leaf in leaves(text, structured=structured)
        )
        return rewrite(text, [(leaf, value) for leaf, value in changes if value != leaf.value])

    def _parts(self, text: str) -> Iterator[str]:
        done = 0
        for word in _WORD.finditer(text):
            for offset, length in sorted(self._shapes.get(word[0], ()), reverse=True):
                start = word.start() - offset
                end = start + length
                if start >= done and text[start:end] in self._replacements:
                    if _WORD.fullmatch(text, end - 1, end + 1) and end < len(text):
                        continue  # the start of a longer word
                    yield from (text[done:start], self._replacements[text[start:end]])
                    done = end
        yield text[done:]
