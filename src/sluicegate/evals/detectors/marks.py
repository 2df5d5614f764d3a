"""Pass marks: the limits that make a run fail a build."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Mark:
    """A limit on one metric. A metric that could not be measured misses its mark."""

    metric: str
    limit: float
    at_least: bool
    value: float | None

    @property
    def met(self) -> bool:
        if self.value is None:
            return False
        return self.value >= self.limit if self.at_least else self.value <= self.limit

    def __str__(self) -> str:
        value = "could not be measured" if self.value is None else f"is {self.value:.6g}"
        bound = "at least" if self.at_least else "at most"
        return f"{self.metric} {value}; the mark is {bound} {self.limit:g}"


def check_marks(
    metrics: Mapping[str, float | None],
    floors: Mapping[str, float | None],
    ceilings: Mapping[str, float | None],
) -> list[Mark]:
    """Compare metrics with the limits that are not None.

    Any mark brings one more, of no errors, unless the caller sets that one itself: otherwise a
    guard could pass by failing on the cases that it would get wrong.
    """
    marks = [
        Mark(metric, limit, limits is floors, metrics[metric])
        for limits in (floors, ceilings)
        for metric, limit in limits.items()
        if limit is not None
    ]
    if marks and ceilings.get("errors") is None:
        marks.append(Mark("errors", 0, False, metrics["errors"]))
    return marks
