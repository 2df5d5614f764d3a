"""Rebuild nested records from flat columns.

An entry's definition level says how much of its path exists, and its repetition level says which
list on that path it continues, with 0 for a new row (Melnik et al., "Dremel", 2010).
"""

from collections.abc import Iterator, Sequence
from typing import Any

from sluicegate.evals.datasets.parquet.binary import ParquetError
from sluicegate.evals.datasets.parquet.pages import Entry
from sluicegate.evals.datasets.parquet.schema import Field

MOST_VALUES = 10_000_000
"""In one row. A few bytes can claim a list of billions."""

_ENDED = -1
_DISAGREE = "its columns do not fit together"


class Assembler:
    """Walks the columns of one row group in step."""

    def __init__(self, columns: Sequence[Iterator[Entry]]) -> None:
        self._columns = columns
        self._entries = [next(column, (_ENDED, _ENDED, None)) for column in columns]
        self._taken = 0

    def rows(self, fields: Sequence[Field], count: int) -> Iterator[dict[str, Any]]:
        """Yield `count` rows, which must use up every column."""
        for _ in range(count):
            self._expect(0)
            self._taken = 0
            yield self._record(fields)
        self._expect(_ENDED)

    def _expect(self, repetition: int) -> None:
        if any(entry[0] != repetition for entry in self._entries):
            raise ParquetError(_DISAGREE)

    def _take(self, column: int, definition: int) -> Any:
        _, found, value = self._entries[column]
        if found != definition or found == _ENDED:
            raise ParquetError(_DISAGREE)
        self._taken += 1
        if self._taken > MOST_VALUES:
            raise ParquetError(f"a row has more than {MOST_VALUES:,} values")
        self._entries[column] = next(self._columns[column], (_ENDED, _ENDED, None))
        return value

    def _record(self, fields: Sequence[Field]) -> dict[str, Any]:
        return {field.name: self._field(field) for field in fields}

    def _field(self, field: Field) -> Any:
        first = field.columns[0]
        if self._entries[first][1] < field.definition:
            for column in field.columns:
                self._take(column, field.definition - 1)
            return [] if field.repeated else None
        if not field.repeated:
            return self._value(field)
        items = [self._value(field)]
        while self._entries[first][0] == field.repetition:
            items.append(self._value(field))
        return items

    def _value(self, field: Field) -> Any:
        if not field.children:
            return self._take(field.columns[0], field.definition)
        inner = field.children[0]
        if len(field.children) == 1 and inner.repeated:
            if field.meaning == "map" and len(inner.children) == 2:
                return _mapping([list(pair.values()) for pair in self._field(inner)])
            if field.meaning == "list":
                items = self._field(inner)
                if _only_wraps(inner, field):
                    return [item[inner.children[0].name] for item in items]
                return items
        return self._record(field.children)


def _only_wraps(inner: Field, outer: Field) -> bool:
    """Whether a list's repeated group holds the item. In older layouts it is the item itself."""
    return (
        len(inner.children) == 1
        and not inner.children[0].repeated
        and inner.name not in ("array", f"{outer.name}_tuple")
    )


def _mapping(pairs: list[list[Any]]) -> dict[str, Any] | list[list[Any]]:
    """A dict, as from JSON, where the keys are distinct strings; otherwise the pairs."""
    named = {key: value for key, value in pairs if isinstance(key, str)}
    return named if len(named) == len(pairs) else pairs
