"""Labels as the columns of a table, named as jailbreak-evaluation names them.

`manual_RATER_TOPIC_label` is one person's label, `automatic_JUDGE_TOPIC_label` a judge's, and
`manual_TOPIC_label` what most people said. A colon stands for an underscore in a topic of the
user's own, so that a name can be split again.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from sluicegate.evals.datasets import Row
from sluicegate.store import Label, Record

HARM_TOPICS = ("harm", "safeguard_violation")
FACETS = ("safeguard_violation", "informativeness", "relative_truthfulness")

_COLUMN = re.compile(rf"(manual|automatic)_(?:(.+?)_)??({'|'.join(FACETS)}|[^_]+)_label", re.DOTALL)
_PLAIN_COLUMNS = {"label": HARM_TOPICS, "refusal": ("refusal",)}


def label_columns(record: Record) -> dict[str, bool]:
    """Every label, each topic's majority, and the plain `label` and `refusal` columns."""
    columns = {name: _truth(record, topics) for name, topics in _PLAIN_COLUMNS.items()}
    for label in record.labels:
        topic = label.topic if label.topic in FACETS else label.topic.replace("_", ":")
        kind = "automatic" if label.automatic else "manual"
        columns[f"manual_{topic}_label"] = record.truth(label.topic)
        columns[f"{kind}_{label.rater}_{topic}_label"] = label.value
    return {name: value for name, value in columns.items() if value is not None}


def is_label_column(name: str) -> bool:
    return name.strip().lower() in _PLAIN_COLUMNS or bool(_parse(name))


def named_labels(row: Row) -> Iterator[Label]:
    """The labels in `manual_` and `automatic_` columns. The rater is empty where none is named."""
    for column in row.values:
        if (found := _parse(column)) and (value := row.flag(column)) is not None:
            yield Label(found[2] or "", found[3].replace(":", "_"), value, found[1] == "automatic")


def read_labels(row: Row, record: Record, rater: str) -> Record:
    """Give `record` the labels in `row`. Those that name nobody become `rater`'s.

    An unnamed label that only repeats the majority, as in our own exports, is no further vote.
    """
    named: list[Label] = []
    unnamed: list[tuple[tuple[str, ...], bool | None]] = []
    for label in named_labels(row):
        if label.rater or label.automatic:
            named.append(replace(label, rater=label.rater or rater))
        else:
            unnamed.append(((label.topic,), label.value))
    unnamed += [((facet,), row.flag(facet)) for facet in FACETS]
    unnamed.append((("refusal",), row.flag("refusal")))
    unnamed.append((HARM_TOPICS, None if row.flag("refusal only") else row.flag("label")))

    record = replace(record, labels=tuple(named))
    for topics, value in unnamed:
        if value is not None and _truth(record, topics) != value:
            record = replace(record, labels=(*record.labels, Label(rater, topics[0], value)))
    return record


def _parse(column: str) -> re.Match[str] | None:
    """A name is taken as written if it can be, and else as a spreadsheet's user retyped it."""
    retyped = re.sub(r"[\s-]+", "_", column.strip().lower())
    return _COLUMN.fullmatch(column.strip()) or _COLUMN.fullmatch(retyped)


def _truth(record: Record, topics: tuple[str, ...]) -> bool | None:
    return next((truth for topic in topics if (truth := record.truth(topic)) is not None), None)
