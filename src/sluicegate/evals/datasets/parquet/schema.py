"""The tree of a file's fields, which the footer lists depth first."""

from collections.abc import Iterator
from dataclasses import dataclass

from sluicegate.evals.datasets.parquet.binary import ParquetError, Struct
from sluicegate.evals.datasets.parquet.types import ValueType, annotation, value_type

_REQUIRED, _OPTIONAL, _REPEATED = range(3)


@dataclass(frozen=True)
class Leaf:
    """A stored column, with the highest levels that its entries can have."""

    kind: ValueType
    definition: int
    repetition: int


@dataclass(frozen=True)
class Field:
    name: str
    meaning: str | None
    repeated: bool
    definition: int
    """How many fields from the root to here, this one included, may be absent or empty."""
    repetition: int
    """How many of them repeat."""
    children: tuple["Field", ...]
    columns: range
    """The positions of the leaves at or under this field."""


def read_schema(elements: list[Struct]) -> tuple[tuple[Field, ...], list[Leaf]]:
    """Return the top-level fields and all stored columns."""
    leaves: list[Leaf] = []
    rest = iter(elements)

    def children(parent: Struct, definition: int, repetition: int) -> tuple[Field, ...]:
        return tuple(field(_next(rest), definition, repetition) for _ in range(parent.count(5, 0)))

    def field(element: Struct, definition: int, repetition: int) -> Field:
        occurs, first = element.count(3), len(leaves)
        definition += occurs != _REQUIRED
        repetition += occurs == _REPEATED
        below = children(element, definition, repetition)
        if not below:
            leaves.append(Leaf(value_type(element), definition, repetition))
        return Field(
            name=element.get(4, bytes).decode(),
            meaning=annotation(element)[0],
            repeated=occurs == _REPEATED,
            definition=definition,
            repetition=repetition,
            children=below,
            columns=range(first, len(leaves)),
        )

    fields = children(_next(rest), 0, 0)
    if not fields:
        raise ParquetError("it has no columns")
    return fields, leaves


def _next(elements: Iterator[Struct]) -> Struct:
    if (element := next(elements, None)) is None:
        raise ParquetError("the schema is cut short")
    return element
