"""Labelled metrics whose number of series is bounded, whatever values they are given."""

import re
from typing import Generic, TypeVar

from prometheus_client import Counter, Histogram

OTHER = "other"
MAX_SERIES = 1000
MAX_CATEGORIES = 64

_CATEGORY = re.compile(r"[A-Za-z][\w ./-]{0,47}", re.ASCII)
_MAX_LABEL = 128

M = TypeVar("M", Counter, Histogram)


class Series(Generic[M]):
    """A metric's series by label values. Past `MAX_SERIES`, new ones are counted as `other`.

    A lookup is one dictionary read, several times cheaper than the library's `labels`.
    """

    def __init__(self, metric: M) -> None:
        self._metric: M = metric
        self._known: dict[tuple[str, ...], M] = {}

    def __call__(self, *labels: str) -> M:
        series = self._known.get(labels)
        if series is not None:
            return series
        if len(self._known) >= MAX_SERIES:
            return self._metric.labels(*(OTHER for _ in labels))
        series = self._known[labels] = self._metric.labels(*map(_printable, labels))
        return series


class Categories:
    """The categories that may become label values.

    A plug-in could build a category from a caller's text. So only short names pass, and only
    `MAX_CATEGORIES` for each defense, which leaves the other defenses their own.
    """

    def __init__(self) -> None:
        self._known: dict[str, set[str]] = {}

    def label(self, defense: str, category: str) -> str:
        known = self._known.setdefault(defense, set())
        if category not in known:
            if len(known) >= MAX_CATEGORIES or not _CATEGORY.fullmatch(category):
                return OTHER
            known.add(category)
        return category


def _printable(value: str) -> str:
    # A lone surrogate in one label would make every later scrape fail to encode.
    return value if len(value) <= _MAX_LABEL and value.isprintable() else OTHER
