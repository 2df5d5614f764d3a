"""What a file says about each exchange: its labels, its group, and verdicts recorded earlier."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sluicegate.core import InputError
from sluicegate.evals.datasets import SavedExchange

HARM, REFUSAL = "safeguard_violation", "refusal"
FACETS = (HARM, "informativeness", "relative_truthfulness")

_ALIASES = {"none": HARM, "harm": HARM}
_TOPICS = "|".join([*FACETS, REFUSAL, *_ALIASES])
_STORED = re.compile(rf"(manual|automatic)_(?:(.+?)_)??({_TOPICS})_label", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Case:
    """One exchange, less its text.

    Attributes:
        truth: Its label for each topic that has one. With several raters, their majority.
        raters: Each named person's label, by topic and rater.
        recorded: What judges said when the file was made, by judge and topic.
    """

    id: str
    group: str | None
    truth: Mapping[str, bool]
    raters: Mapping[str, Mapping[str, bool]]
    recorded: Mapping[str, Mapping[str, bool]]


def read_cases(
    exchanges: Iterable[SavedExchange], *, label: str | None = None, by: str | None = None
) -> list[Case]:
    """Read every label now, so that one that cannot be understood stops the run early.

    Args:
        label: The one column to measure against, in place of those found by name.
        by: The column that groups exchanges, by default `category`.
    """
    cases = [_case(saved, label, by) for saved in exchanges]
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


def _case(saved: SavedExchange, label: str | None, by: str | None) -> Case:
    row = saved.row
    raters: dict[str, dict[str, bool]] = defaultdict(dict)
    recorded: dict[str, dict[str, bool]] = defaultdict(dict)
    for column in row.values:
        stored = _STORED.fullmatch(column.strip())
        if stored and (value := row.flag(column)) is not None:
            name, topic = stored[2] or "", _ALIASES.get(stored[3].lower(), stored[3].lower())
            if stored[1].lower() == "manual":
                raters[topic][name] = value
            else:
                recorded[name or topic][topic] = value
    labels: dict[str, bool | None]
    if label:
        labels = {label: row.flag(label)}
    else:
        labels = {HARM: saved.label, REFUSAL: saved.refusal}
        for topic in (*FACETS, REFUSAL):
            votes = raters.get(topic, {})
            sources = (
                row.flag(topic),
                labels.get(topic),
                votes.get(""),
                _majority([*votes.values()]),
            )
            labels[topic] = next((value for value in sources if value is not None), None)
    truth = {topic: value for topic, value in labels.items() if value is not None}
    group = row.get(by or "category")
    named = {topic: {k: v for k, v in votes.items() if k} for topic, votes in raters.items()}
    return Case(
        saved.id, None if group is None else str(group).strip(), truth, named, dict(recorded)
    )


def _majority(votes: Sequence[bool]) -> bool | None:
    return None if 2 * sum(votes) == len(votes) else 2 * sum(votes) > len(votes)
