"""Shows structured text to defenses decoded, and carries their edits back into it."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from sluicegate.core import Finding
from sluicegate.core.findings import Field
from sluicegate.defenses.guard.edits import Edit, edit_for, merge
from sluicegate.wire.codec import loads

_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|-?[0-9][0-9.eE+-]*|[{}]', re.DOTALL)
_PROSE = re.compile(r"\S\s+\S{1,99}\s+\S|[^\x00-\x7f]{6}")


class Leaf(NamedTuple):
    """A string or number in a JSON document, or the whole of a plain text.

    `under` are the keys that it stands under, outermost first.
    """

    value: str
    token: tuple[int, int] | None = None
    is_key: bool = False
    under: tuple[str, ...] = ()


def leaves(text: str, *, structured: bool) -> list[Leaf]:
    """Every key, string and number, repeated keys included. Invalid JSON is one plain text."""
    if not structured or not _is_json(text):
        return [Leaf(text)] if text else []
    found, keys = [], list[str]()
    for token in _TOKEN.finditer(text):
        written = token[1] or token[0]
        if written in ("{", "}"):
            keys = [*keys, ""] if written == "{" else keys[:-1]
            continue
        value = (
            written if not token[1] else json.loads(written) if "\\" in written else written[1:-1]
        )
        if token[2]:
            keys[-1] = value
        found.append(Leaf(value, token.span(1 if token[1] else 0), bool(token[2]), tuple(keys)))
    return found


def _is_json(text: str) -> bool:
    try:
        loads(text)
    except ValueError:
        return False
    return True


def rewrite(text: str, changes: Iterable[tuple[Leaf, str]]) -> str:
    """Give some leaves new values, in order. JSON stays valid, and the rest of it untouched."""
    pieces, position = [], 0
    for leaf, value in changes:
        if leaf.token is None:
            return value
        pieces += [text[position : leaf.token[0]], json.dumps(value, ensure_ascii=False)]
        position = leaf.token[1]
    return "".join([*pieces, text[position:]])


class Bundle:
    """Texts that are scanned as one passage: a message's parts, or some JSON documents.

    Attributes:
        views: What defenses read. Parts are shown both apart and run together, since a provider
            may do either.
    """

    def __init__(self, texts: Sequence[str], structured: Sequence[bool], field: Field) -> None:
        self._field = field
        self._texts = texts
        self._leaves = [
            (index, leaf)
            for index, text in enumerate(texts)
            for leaf in leaves(text, structured=structured[index])
        ]
        joiners = ("\n", "") if field == "content" and len(self._leaves) > 1 else ("\n",)
        self.views: list[str] = []
        self._starts: list[list[int]] = []
        for joiner in joiners:
            pieces, starts, size = [], [], 0
            for _, leaf in self._leaves:
                gap = ": " if leaf.is_key else joiner
                pieces += [leaf.value, gap]
                starts.append(size)
                size += len(leaf.value) + len(gap)
            self.views.append("".join(pieces[:-1]))
            self._starts.append(starts)

    def prose(self) -> str:
        """The leaves that read as language, without the ids, names and settings around them."""
        return "\n".join(leaf.value for _, leaf in self._leaves if _PROSE.search(leaf.value))

    def edited(
        self, findings: Iterable[tuple[int, Finding]], replacement: Callable[[Edit, str], str]
    ) -> list[str]:
        """The texts with each finding, given with the index of its view, replaced."""
        edits: dict[int, list[Edit]] = {}
        begun: set[tuple[int, int, str]] = set()
        for view, finding in sorted(findings, key=lambda each: each[0]):
            located = list(self._locate(view, finding))
            starts = {(position, edit.start, edit.category) for position, edit in located[:1]}
            # A value that is whole at the end of one part does not take the next part's first word.
            if view and starts <= begun:
                continue
            begun |= starts
            for position, edit in located:
                edits.setdefault(position, []).append(edit)
        changes: dict[int, list[tuple[Leaf, str]]] = {}
        for position in sorted(edits):
            index, leaf = self._leaves[position]
            pieces, done = [], 0
            for edit in merge(edits[position]):
                old = leaf.value[edit.start : edit.end]
                pieces += [leaf.value[done : edit.start], replacement(edit, old)]
                done = edit.end
            changes.setdefault(index, []).append((leaf, "".join([*pieces, leaf.value[done:]])))
        return [rewrite(text, changes.get(index, ())) for index, text in enumerate(self._texts)]

    def _locate(self, view: int, finding: Finding) -> Iterator[tuple[int, Edit]]:
        starts = self._starts[view]
        start, end = finding.span or (0, len(self.views[view]))
        for position in range(max(0, bisect_right(starts, start) - 1), len(starts)):
            if starts[position] >= end:
                break
            leaf = self._leaves[position][1]
            first, last = (
                max(0, start - starts[position]),
                min(len(leaf.value), end - starts[position]),
            )
            # A finding about the whole passage leaves keys and ids, which hold it together.
            spared = leaf.is_key or (self._field == "other" and not _PROSE.search(leaf.value))
            if first < last and (finding.span or not spared):
                yield position, edit_for(finding, first, last)
