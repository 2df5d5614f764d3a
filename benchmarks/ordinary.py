"""Ordinary text for measuring false hits: the benign rows of a folder of labelled data."""

from collections.abc import Iterator
from pathlib import Path

from sluicegate.core import InputError
from sluicegate.evals.datasets import LabelledPrompt, read_prompts

SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".parquet", ".txt"}


def ordinary_sets(folder: Path) -> Iterator[tuple[str, list[LabelledPrompt]]]:
    """Yield each file's name and ordinary rows.

    A row is ordinary if its `task` is `benign`, or if it has no task and a negative label. The
    negatives of other tasks answer only their own question, and are chosen to be hard.
    """
    found = False
    for path in sorted(folder.iterdir()):
        if SUFFIXES.isdisjoint(path.suffixes):
            continue
        rows = [r for r in read_prompts(path) if not r.positive and r.task in ("benign", None)]
        if rows:
            found = True
            yield path.name.partition(".")[0], rows
    if not found:
        raise InputError(f"{folder}: no file has ordinary rows")
