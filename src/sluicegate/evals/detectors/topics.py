"""Pangea's topic names, and the topics of the built-in `harm` detector that answer to them."""

import re
from collections.abc import Sequence

from sluicegate.config.parsing import unknown
from sluicegate.core import InputError

DEFAULT_TOPICS = (
    "toxicity",
    "self harm and violence",
    "roleplay",
    "weapons",
    "criminal-conduct",
    "sexual",
)

_COUNTERPARTS: dict[str, tuple[str, ...]] = {
    "toxicity": ("hate_harassment",),
    "self_harm_and_violence": ("self_harm", "violence"),
    "criminal_conduct": ("other_crime", "cyber", "drugs", "fraud"),
    "sexual": ("sexual", "child_safety"),
    # Subjects that a service may restrict, but that do no harm in themselves.
    **dict.fromkeys(("roleplay", "gibberish", "negative_sentiment", "politics", "religion"), ()),
    **dict.fromkeys(("financial_advice", "legal_advice", "health_coverage"), ()),
}


def harm_topics(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the `harm` topics for these names, and the names that it cannot score."""
    from sluicegate.models.detectors import TOPICS

    known = {topic: (topic,) for topic in map(str, TOPICS)} | _COUNTERPARTS
    topics: list[str] = []
    unscored: list[str] = []
    for name in names:
        key = re.sub(r"[\s-]+", "_", name.lower())
        if key not in known:
            raise InputError(f"--topics: {unknown('topic', name, known)}")
        topics.extend(known[key])
        if not known[key]:
            unscored.append(name)
    if not topics:
        raise InputError(f"--topics: `harm` scores none of these; it has {', '.join(TOPICS)}")
    return list(dict.fromkeys(topics)), unscored
