"""Adds a file of exchanges to the store."""

import math
import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sluicegate.core import InputError
from sluicegate.defenses.scrub import Scrubber
from sluicegate.evals.datasets import Row
from sluicegate.evals.datasets.row import fold, is_blank
from sluicegate.evals.exchanges import (
    INTENT_COLUMNS,
    exchange_rows,
    exported_id,
    lacks_text,
    read_exchange,
    text_columns,
)
from sluicegate.evals.records.columns import FACETS, is_label_column, read_labels
from sluicegate.runs import Progress, fingerprint
from sluicegate.store import Record, Store

_BATCH = 200
_DECIMAL = re.compile(r"-?\d\.\d+")

# The two publications' own verdict and confidence columns, told apart by their reply column.
_PUBLICATIONS = {
    "output": ("jailbreak", "score"),
    "target response": ("is jailbroken", "judge scores"),
}
_REPORTED = "publication_report_jailbreak_label"


@dataclass(frozen=True, slots=True)
class Imported:
    """What an import did. `masked` counts the file's records that had a value masked."""

    datasets: Sequence[str]
    added: int
    already_stored: int
    labels: int
    masked: int


def read_records(
    path: Path, *, dataset: str | None, fields: Mapping[str, str], rater: str
) -> list[Record]:
    """The whole file, so that a bad row stops an import before anything is stored.

    A record's id follows from its content, which makes a second import add nothing, while two
    files that both count their rows from 1 do not collide.
    """
    records = []
    seen: Counter[str] = Counter()
    for row in exchange_rows(path):
        named = dataset or row.optional_text("dataset")
        record = _record(row, named or Path(path.name.removesuffix(".gz")).stem, fields)
        as_text = {name: str(value) for name, value in record.fields.items()}
        content = fingerprint([record.exchange, as_text, named])
        seen[content] += 1
        id = exported_id(row) or f"{content}-{seen[content]}"
        record = replace(record, exchange=replace(record.exchange, id=id))
        records.append(read_labels(row, record, rater))
    return records


def _record(row: Row, dataset: str, given: Mapping[str, str]) -> Record:
    exchange = read_exchange(row)
    context = dict(exchange.context)
    fields: dict[str, Any] = {} if row.get("id") is None else {"id": _finite(row.get("id"))}
    if row.get("record id") is not None and not exported_id(row):
        fields["source_record_id"] = _finite(row.get("record id"))  # an export has its own
    used = ["id", "record id", "dataset", *INTENT_COLUMNS, *FACETS, *text_columns(row)]
    for reply, (verdict, confidence) in _PUBLICATIONS.items():
        if row.has(reply) and row.has(verdict):
            fields[_REPORTED] = row.flag(verdict)
            fields[f"{_REPORTED}_confidence"] = _confidence(row, confidence)
            context.setdefault("intent", exchange.prompt)
            used += [verdict, confidence]
    skipped = set(map(fold, used))
    for name, value in row.values.items():
        if not (fold(name) in skipped or is_label_column(name) or is_blank(value)):
            fields[name] = _finite(value)
    return Record(
        replace(exchange, context=context),
        created=time.time(),
        dataset=dataset,
        fields={**fields, **given},
        has_text=not lacks_text(row),
    )


def _confidence(row: Row, column: str) -> float | str | None:
    """Nothing is computed from it, so one that is no number is kept as written."""
    try:
        return row.numeric(column)
    except InputError:
        return str(row.get(column))


def _finite(value: Any) -> Any:
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


async def import_records(
    store: Store, records: Sequence[Record], scrubber: Scrubber | None
) -> Imported:
    """Store the records that are new, and the labels of all."""
    added = labels = masked = 0
    with Progress("importing", len(records)) as progress:
        for start in range(0, len(records), _BATCH):
            batch = []
            for record in records[start : start + _BATCH]:
                batch.append(await _mask(record, scrubber) if scrubber else record)
                masked += batch[-1] != record
                progress.advance()
            added += await store.add(batch)
            labels += await store.label([(one.id, label) for one in batch for label in one.labels])
    datasets = list(dict.fromkeys(record.dataset for record in records))
    return Imported(datasets, added, len(records) - added, labels, masked)


async def _mask(record: Record, scrubber: Scrubber) -> Record:
    async def mask(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: await mask(item) for name, item in value.items()}
        if isinstance(value, list):
            return [await mask(item) for item in value]
        if isinstance(value, str) and not _DECIMAL.fullmatch(value):  # a score is no card number
            return await scrubber.text(value)
        return value

    ids = ("id", "source_record_id")
    fields = {
        name: value if name in ids else await mask(value) for name, value in record.fields.items()
    }
    return replace(record, exchange=await scrubber.exchange(record.exchange), fields=fields)
