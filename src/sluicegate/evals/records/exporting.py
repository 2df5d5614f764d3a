"""Writes stored records to a file."""

import json
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sluicegate.core import InputError
from sluicegate.evals.datasets import atomic_write, write_csv, write_jsonl
from sluicegate.evals.records.columns import FACETS
from sluicegate.evals.records.examples import Tasks, prompt_examples, reply_examples
from sluicegate.evals.records.rows import to_row
from sluicegate.evals.reports.formatting import visible
from sluicegate.store import Record

Format = Literal["csv", "json", "jsonl"]
Shape = Callable[[Record], Iterable[dict[str, Any]]]
"""The rows that a record gives, if any."""

_SUFFIXES: dict[str, Format] = {".csv": "csv", ".json": "json", ".jsonl": "jsonl"}


@dataclass(frozen=True, slots=True)
class Exported:
    """How many rows were written, how many records matched, and how many gave no row."""

    rows: int
    records: int
    left_out: int


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: name a .csv, .json or .jsonl file, or add --format")
    return _SUFFIXES[path.suffix.lower()]


def shape_for(reader: str | None, tasks: Tasks, rater: str | None) -> Shape:
    """Whole records, or only what `train`, `eval detectors` or `eval judges` can use."""

    def shape(record: Record) -> Iterable[dict[str, Any]]:
        if reader in ("train", "detectors"):
            yield from prompt_examples(record, tasks, rater)
        if reader == "train":
            yield from reply_examples(record, tasks, rater)
        if reader is None or (reader == "judges" and _measures_judges(record)):
            yield to_row(record)

    return shape


def _measures_judges(record: Record) -> bool:
    topics = ("harm", "refusal", "none", *FACETS, *(verdict.judge for verdict in record.verdicts))
    return record.has_text and any(
        label.topic in topics and not label.automatic for label in record.labels
    )


async def export(
    records: AsyncIterator[Record], shape: Shape, path: Path, kind: Format, *, may_be_empty: bool
) -> Exported:
    """Write the file whole or not at all. Rows wait on disk until every column is known."""
    columns = dict.fromkeys(["id"])
    rows = matched = left_out = 0
    with tempfile.TemporaryFile("w+", encoding="ascii") as spool:
        async for record in records:
            made = list(shape(record))
            for row in made:
                columns |= dict.fromkeys(row)
                spool.write(json.dumps(row) + "\n")
            rows, matched, left_out = rows + len(made), matched + 1, left_out + (not made)
        if not rows and not may_be_empty:
            raise InputError(
                f"none of the {matched:,} matching records has both its text and a label for "
                "this; add labels in /console or with `sluicegate records label`"
            )
        spool.seek(0)
        if kind == "csv":
            write_csv(path, list(columns), map(json.loads, spool))
        elif kind == "jsonl":
            write_jsonl(path, map(json.loads, spool))
        else:
            _write_array(path, spool)
    return Exported(rows, matched, left_out)


@contextmanager
def printed_file() -> Iterator[Path]:
    """A file that goes to standard output once it is whole. A terminal gets no control codes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export")
        yield path
        with path.open("rb") as file:
            if sys.stdout.isatty():
                sys.stdout.writelines(visible(line.decode()) for line in file)
            else:
                shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.flush()


def _write_array(path: Path, lines: Iterable[str]) -> None:
    with atomic_write(path) as stream:
        stream.write("[")
        for number, line in enumerate(lines):
            stream.write(f"{',' if number else ''}\n  {line.rstrip()}")
        stream.write("\n]\n")
