"""What a safety classifier says, whichever kind it is."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Assessment:
    """One classifier's answer about a request, or about a reply to it.

    Attributes:
        score: From 0 for safe to 1 for unsafe.
        categories: What it found, in lower case with underscores, the main one first.
        facets: Whatever else the classifier reports.
    """

    score: float
    categories: tuple[str, ...] = ()
    facets: Mapping[str, float | bool | str | None] = field(default_factory=dict)


def slug(category: str) -> str:
    """`Suicide & Self-Harm` as `suicide_self_harm`."""
    return "_".join(re.findall(r"[a-z0-9]+", category.lower()))[:60]
