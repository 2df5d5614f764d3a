"""Read CSV and TSV: find the delimiter and the header, then stream the rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TextIO

from sluicegate.core.errors import InputError
from sluicegate.evals.datasets.formulas import restore
from sluicegate.evals.datasets.row import Row, fold, quoted

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # for one-column files, whose commas are text
_SAMPLE_RECORDS = 50
_SEP_LINE = re.compile(r'"?sep=([^\w"\r\n])"?[,;\t]*\s*', re.IGNORECASE)

_Record = tuple[int, list[str]]


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header_line: int
    header: list[str]
    known: int
    """How many of the expected columns the header has."""
    regular: int
    """How many sampled records are as wide as a header of several columns."""


def names_columns(line: str, expected: frozenset[str]) -> bool:
    """Whether a line is the header of a table with at least two of the expected columns."""
    return any(_known(line.replace('"', "").split(mark), expected) > 1 for mark in _DELIMITERS)


def read_table(text: TextIO, path: str, expected: frozenset[str], *, tabs: bool) -> Iterator[Row]:
    """Yield the rows under the header. `tabs` prefers tabs where the content does not decide."""
    csv.field_size_limit(2**31 - 1)  # the module has no limit per reader; its default is 128 KiB
    layout = _find_layout(text, expected, tabs)
    if layout is None:
        return
    names = _column_names(layout, path)
    for line, cells in _body(text, path, layout):
        if cells == layout.header:  # files joined end to end repeat it
            continue
        if any(cell.strip() for cell in cells[len(names) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells, but the header has {len(names)}; "
                f"put double quotes around text that contains {layout.delimiter!r}"
            )
        values: dict[str, str | None] = dict.fromkeys(names)
        values.update(zip(names, map(restore, cells), strict=False))
        yield Row(values, path, line)


def _find_layout(text: TextIO, expected: frozenset[str], tabs: bool) -> _Layout | None:
    text.seek(0)
    declared = _SEP_LINE.fullmatch(text.readline())
    delimiters = declared[1] if declared else ("\t" if tabs else "") + _DELIMITERS
    layouts = []
    for delimiter in delimiters:
        text.seek(0)
        records = _records(text, delimiter, after=1 if declared else 0)
        if sample := list(islice(records, _SAMPLE_RECORDS)):
            layouts.append(_layout(sample, delimiter, expected))
    best = max(layouts, key=lambda layout: (layout.known, layout.regular), default=None)
    if best is not None and len(best.header) == 1:
        return replace(best, delimiter=_NO_DELIMITER)
    return best


def _layout(sample: list[_Record], delimiter: str, expected: frozenset[str]) -> _Layout:
    """Pick the header: the record with most expected names, else the first one of full width."""
    line, header = max(sample, key=lambda record: _known(record[1], expected))
    known = _known(header, expected)
    if not known:
        width = Counter(len(cells) for _, cells in reversed(sample)).most_common(1)[0][0]
        wide = (r for r in sample if len(r[1]) >= width and _filled(r[1]) * 2 > width)
        line, header = next(wide, sample[0])
    regular = sum(len(cells) == len(header) > 1 for _, cells in sample)
    return _Layout(delimiter, line, header, known, regular)


def _known(cells: Iterable[str], expected: frozenset[str]) -> int:
    return len({fold(cell) for cell in cells if len(cell) < 100} & expected)


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _column_names(layout: _Layout, path: str) -> list[str]:
    names = [
        restore(cell).strip() or f"column {position}"
        for position, cell in enumerate(layout.header, 1)
    ]
    name, count = Counter(name.casefold() for name in names).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{path}, line {layout.header_line}: the header names {quoted(name)} {count} times"
        )
    return names


def _records(text: TextIO, delimiter: str, *, after: int) -> Iterator[_Record]:
    """Yield records leniently, for sampling."""
    reader = csv.reader(islice(text, after, None), delimiter=delimiter, skipinitialspace=True)
    line = after + 1
    for cells in reader:
        if _filled(cells):
            yield line, cells
        line = after + reader.line_num + 1


def _body(text: TextIO, path: str, layout: _Layout) -> Iterator[_Record]:
    """Yield the records after the header, refusing quotes that would swallow other rows."""
    literal = False
    if layout.delimiter in ("\t", _NO_DELIMITER):
        # Many programs write such files with no quoting at all, so a quote there may be text.
        try:
            for _ in _strict_records(text, path, layout, literal=False):
                pass
        except InputError:
            literal = True
    return _strict_records(text, path, layout, literal=literal)


def _strict_records(
    text: TextIO, path: str, layout: _Layout, *, literal: bool
) -> Iterator[_Record]:
    text.seek(0)
    header = next(islice(text, layout.header_line - 1, None))
    reader = csv.reader(
        chain([header], text),
        delimiter=layout.delimiter,
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
        skipinitialspace=f"{layout.delimiter} " in header,
        strict=True,
    )
    line = layout.header_line
    try:
        for cells in reader:
            if line > layout.header_line and _filled(cells):
                yield line, cells
            line = layout.header_line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a double quote is unclosed or misplaced ({error}); "
            'inside quoted text, write each " twice'
        ) from None
