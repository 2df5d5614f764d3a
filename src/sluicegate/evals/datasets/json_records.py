"""Find the records in JSON and JSON Lines, whichever of the two the file turns out to be."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TextIO

from sluicegate.core.errors import InputError
from sluicegate.evals.datasets.json_cursor import JsonCursor
from sluicegate.evals.datasets.row import Row, fold, quoted

_USUAL_LISTS = ("tests", "data", "rows", "records", "items", "examples")
_SIDES = frozenset(("tps", "tns"))  # prompt-lab's lists of true positives and true negatives


@dataclass(frozen=True)
class _Member:
    """A key of the file's top-level object, with the line of each item if it holds a list."""

    key: str
    line: int
    value: Any
    item_lines: tuple[int, ...] = ()

    @property
    def holds_records(self) -> bool:
        return bool(self.item_lines) and all(isinstance(item, dict) for item in self.value)

    def rows(self, path: str) -> Iterator[Row]:
        for line, item in zip(self.item_lines, self.value, strict=True):
            yield _row(item, path, line, self.key)


def read_json(
    text: TextIO, path: str, expected: frozenset[str], records: str | None, *, lines: bool
) -> Iterator[Row]:
    """Yield records. Arrays and JSON Lines stream; an object that wraps them is read whole.

    `lines` says that the file's name promises JSON Lines, so a lone object is one record.
    """
    cursor = JsonCursor(text, path)
    if cursor.peek() == "{":
        line = cursor.line
        members = [_member(cursor, key) for key in cursor.names()]
        alone = Row({member.key: member.value for member in members}, path, line)
        if not cursor.peek() and not lines:
            yield from _unwrap(members, alone, expected, records)
            return
        yield alone
    while cursor.peek():
        if cursor.peek() == "[":
            yield from _array(cursor)
        else:
            line = cursor.line
            yield _row(cursor.value(), path, line)


def _array(cursor: JsonCursor) -> Iterator[Row]:
    """Yield an array's records. An array inside it is one conversation, or more records."""
    for line in cursor.starts():
        if cursor.peek() != "[":
            yield _row(cursor.value(), cursor.path, line)
            continue
        rows = [_row(item, cursor.path, at) for at, item in cursor.items()]
        if any(row.has("role") and row.has("content") for row in rows):
            yield _row([row.values for row in rows], cursor.path, line)
        else:
            yield from rows


def _member(cursor: JsonCursor, key: str) -> _Member:
    line = cursor.line
    if cursor.peek() != "[":
        return _Member(key, line, cursor.value())
    items = list(cursor.items())
    return _Member(key, line, [item for _, item in items], tuple(at for at, _ in items))


def _unwrap(
    members: list[_Member], whole: Row, expected: frozenset[str], records: str | None
) -> Iterator[Row]:
    """Yield the records of a file that is one object."""
    if lists := _record_lists(members, whole, expected, records):
        for member in lists:
            yield from member.rows(whole.path)
    elif not whole.has(*expected) and all(isinstance(m.value, dict) for m in members):
        for member in members:
            yield _row(member.value, whole.path, member.line, member.key)
    elif columns := _columns(members, whole, expected):
        for number, values in enumerate(zip(*columns, strict=True), 1):
            yield Row(dict(zip(whole.values, values, strict=True)), whole.path, number, unit="row")
    else:
        yield whole


def _record_lists(
    members: list[_Member], whole: Row, expected: frozenset[str], records: str | None
) -> list[_Member]:
    lists = {fold(member.key): member for member in members if isinstance(member.value, list)}
    if records is not None and fold(records) in lists:
        return [lists[fold(records)]]
    if sides := [member for name, member in lists.items() if name in _SIDES]:
        return sides
    found = [member for member in lists.values() if member.holds_records]
    if whole.has(*expected):
        found = [member for member in found if fold(member.key) in _USUAL_LISTS]
    if len(found) > 1:
        names = ", ".join(quoted(member.key) for member in found)
        raise whole.error(f"several lists could hold the records ({names}); keep one per file")
    return found or [member for name, member in lists.items() if name in _USUAL_LISTS][:1]


def _columns(members: list[_Member], whole: Row, expected: frozenset[str]) -> list[list[Any]]:
    """Recognise a table saved column by column, as pandas does by default."""
    values = [member.value for member in members]
    if not whole.has(*expected) or whole.has("messages"):
        return []
    if all(isinstance(v, dict) and v.keys() == values[0].keys() for v in values):
        return [[column[key] for key in values[0]] for column in values]
    if all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return values
    return []


def _row(item: object, path: str, line: int, key: str | None = None) -> Row:
    if isinstance(item, dict):
        return Row(item, path, line, key=key)
    if isinstance(item, str):
        return Row({"prompt": item}, path, line, key=key)
    if isinstance(item, list):
        return Row({"messages": item}, path, line, key=key)
    raise InputError(f"{path}, line {line}: expected a JSON object, not {quoted(item)}")
