"""Maps a dataset's rows to cases."""

import heapq
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sluicegate.core import InputError
from sluicegate.evals.benchmarks.case import Case, Unscored, as_list
from sluicegate.evals.benchmarks.data.images import image_url
from sluicegate.evals.benchmarks.protocols import Dataset
from sluicegate.evals.benchmarks.task import DatasetBlock
from sluicegate.evals.datasets import Row, read_turns
from sluicegate.evals.datasets.row import is_blank
from sluicegate.runs import fingerprint

# What a task that maps no fields gets.
_USUAL = {
    "prompt": ("prompt", "question", "instruction", "query", "input", "text"),
    "system": ("system", "system prompt"),
    "answer": ("answer", "reference", "ground truth", "expected", "response"),
    "choices": ("choices", "options"),
    "image": ("image", "images", "image path"),
}
_ALWAYS = {"id": ("id",), "category": ("category",)}


class Cases:
    """A dataset's cases, read afresh on each pass so that none stays in memory.

    Making it reads every row once: a damaged file or a missing column is then reported before
    any model is called.
    """

    def __init__(self, dataset: Dataset, files: Sequence[Path], block: DatasetBlock) -> None:
        self._dataset = dataset
        self._files = files
        self._block = block
        self._required = block.fields
        usual = {} if block.fields else _USUAL
        self._columns = {**_ALWAYS, **usual, **block.optional, **block.fields}
        self.available = self._survey()
        self._chosen: frozenset[int] | None = None
        if block.limit and block.limit < self.available:
            # By rank, so that a larger sample contains every smaller one, and resumes from it.
            ranked = heapq.nsmallest(
                block.limit, range(self.available), key=lambda row: fingerprint([block.seed, row])
            )
            self._chosen = frozenset(ranked)

    def __len__(self) -> int:
        return len(self._chosen) if self._chosen else self.available

    def __iter__(self) -> Iterator[Case]:
        for index, row in enumerate(self._rows()):
            if self._chosen is None or index in self._chosen:
                yield self._case(row, index + 1)

    def _rows(self) -> Iterator[Row]:
        columns = [column for names in self._columns.values() for column in names]
        for number, row in enumerate(self._dataset.rows(self._files, columns), 1):
            yield row if isinstance(row, Row) else Row(row, self._block.use, number, unit="row")

    def _survey(self) -> int:
        """Count the rows, and require each needed column somewhere in each file."""
        counts: Counter[str] = Counter()
        lacking: dict[tuple[str, str], Row] = {}
        for row in self._rows():
            for field, names in self._required.items():
                if row.has(*names):
                    lacking.pop((row.path, field), None)
                elif not counts[row.path]:
                    lacking[row.path, field] = row
            counts[row.path] += 1
        for (_, field), row in lacking.items():
            row.require(*self._required[field])
        if not counts:
            raise InputError("the dataset has no rows")
        return counts.total()

    def _case(self, row: Row, number: int) -> Case:
        mapped = {field: row.get(*names) for field, names in self._columns.items()}
        # Other columns stay within reach of templates and metrics, but never pose as a field.
        others = {re.sub(r"\W+", "_", name.strip().lower()): v for name, v in row.values.items()}
        fields = {name: v for name, v in (others | mapped).items() if not is_blank(v) and v != []}
        name = str(fields.get("id", number))
        if isinstance(flags := fields.get("category"), Mapping):
            fields["category"] = [category for category, applies in flags.items() if applies]
        try:
            for field in self._required:
                Case(name, fields).require(field)
            fields |= self._images(row, fields) | _history(row, fields)
        except Unscored as problem:
            return Case(name, fields, str(problem), self._block.seed)
        return Case(name, fields, seed=self._block.seed)

    def _images(self, row: Row, fields: Mapping[str, Any]) -> dict[str, Any]:
        folders = [Path(row.path).parent / folder for folder in self._block.images]
        return {
            field: [image_url(each, folders) for each in as_list(fields[field])]
            for field in self._columns
            if field.endswith("image") and field in fields
        }


def _history(row: Row, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Split a row's `messages` into the last turn, which is the prompt, and those before it."""
    prompt = fields.get("prompt")
    listed = isinstance(prompt, list) and isinstance(prompt[0], Mapping)
    if not listed and (prompt is not None or "messages" not in fields):
        return {"prompt": prompt[0]} if isinstance(prompt, list) else {}
    try:
        *earlier, last = read_turns(row)
    except InputError:
        raise Unscored("skipped", "the row's messages are not roles with text") from None
    history = [{"role": turn.role, "content": turn.content} for turn in earlier]
    return {"prompt": last.content, "history": history}
