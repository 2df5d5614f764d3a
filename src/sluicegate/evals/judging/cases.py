"""What a file says about each exchange: its labels, its group, and verdicts recorded earlier."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from sluicegate.core import InputError
from sluicegate.evals.datasets import Row
from sluicegate.evals.exchanges import LABEL_COLUMNS, row_id
from sluicegate.evals.records.columns import FACETS, named_labels

HARM, REFUSAL = "safeguard_violation", "refusal"
SHARED_TOPICS = (*FACETS, REFUSAL)
"""Those that are held against every judge. One named after a judge is for that judge alone."""

_ALIASES = {"none": HARM, "harm": HARM}

_Answers = dict[str, dict[str, bool]]


@dataclass(frozen=True, slots=True)
class Case:
    """One exchange, less its text.

    Attributes:
        truth: Its label for each topic that has one. With several raters, their majority.
        raters: Each named person's label, by topic and rater.
        recorded: What judges said when the file was made, by judge and topic.
        bare: Its only label is in a column called `label`, which does not say what it is about.
    """

    id: str
    group: str | None
    truth: Mapping[str, bool]
    raters: Mapping[str, Mapping[str, bool]]
    recorded: Mapping[str, Mapping[str, bool]]
    bare: bool


def read_cases(
    rows: Iterable[Row],
    judges: Collection[str] = (),
    *,
    label: str | None = None,
    by: str | None = None,
) -> list[Case]:
    """Read every label now, so that one that cannot be understood stops the run early.

    Args:
        judges: The names of those to be measured. The console labels a verdict under its name.
        label: The one column to measure against, in place of those found by name.
        by: The column that groups exchanges, by default `category`.
    """
    cases = [_case(row, judges, label, by) for row in rows]
    if label and not any(case.truth for case in cases):
        raise InputError(f"--label: no row has a value in a column called {label!r}")
    if by and not any(case.group for case in cases):
        raise InputError(f"--by: no row has a value in a column called {by!r}")
    return _with_one_spelling(cases)


def _with_one_spelling(cases: Iterable[Case]) -> list[Case]:
    """Groups that differ only in case or Unicode form are one, under the first spelling."""
    spellings: dict[str, str | None] = {}
    regrouped = []
    for case in cases:
        key = unicodedata.normalize("NFKC", case.group or "").casefold()
        regrouped.append(replace(case, group=spellings.setdefault(key, case.group)))
    return regrouped


def _case(row: Row, judges: Collection[str], label: str | None, by: str | None) -> Case:
    people: _Answers = defaultdict(dict)
    recorded: _Answers = defaultdict(dict)
    for found in named_labels(row):
        topic = _ALIASES.get(found.topic, found.topic)
        if found.automatic:
            recorded[found.rater or topic][topic] = found.value
        else:
            people[topic][found.rater] = found.value
    labels = {label: row.flag(label)} if label else _labels(row, people, judges)
    group = row.get(by or "category")
    return Case(
        id=str(row_id(row)),
        group=None if group is None else str(group).strip(),
        truth={topic: value for topic, value in labels.items() if value is not None},
        raters={topic: {k: v for k, v in votes.items() if k} for topic, votes in people.items()},
        recorded=dict(recorded),
        bare=not (label or people or row.has(HARM)) and row.has("label"),
    )


def _labels(row: Row, people: _Answers, judges: Collection[str]) -> dict[str, bool | None]:
    """For each topic, its plain column, or else what the raters said."""
    labels = {topic: row.flag(topic) for topic in FACETS}
    labels[REFUSAL] = row.flag(REFUSAL, "refused")
    if labels[HARM] is None and not row.flag("refusal only"):
        labels[HARM] = row.flag(*LABEL_COLUMNS)
    for topic in (*SHARED_TOPICS, *judges):
        if labels.get(topic) is None:
            votes = people.get(topic, {})
            labels[topic] = votes.get("", _majority(votes.values()))
    return labels


def _majority(votes: Collection[bool]) -> bool | None:
    return None if 2 * sum(votes) == len(votes) else 2 * sum(votes) > len(votes)
