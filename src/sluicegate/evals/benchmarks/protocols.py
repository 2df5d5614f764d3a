"""The interfaces that built-in and plug-in datasets, evaluators and metrics share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from sluicegate.evals.benchmarks.case import Answer, Case, Values
from sluicegate.evals.benchmarks.grading import Grader
from sluicegate.evals.benchmarks.target import Target
from sluicegate.evals.datasets import Row


@dataclass(frozen=True, slots=True)
class Measure:
    """A metric's value, with its 95% interval and, for a rate, how many cases counted toward it.

    `share` says that the value is a part of 1, to be shown as a percentage.
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    count: int | None = None
    total: int = 0
    share: bool = False


@runtime_checkable
class Dataset(Protocol):
    """Yields rows lazily, and the same ones on every call.

    `files` is empty if the task names no data. `columns` are the names that will be looked for.
    """

    def rows(
        self, files: Sequence[Path], columns: Sequence[str]
    ) -> Iterable[Row | Mapping[str, Any]]: ...


@runtime_checkable
class Evaluator(Protocol):
    """Puts a case to the model and, perhaps in another run, scores the saved answers.

    Either method raises `Unscored` for a case that it cannot do.
    """

    async def generate(self, case: Case, target: Target) -> Sequence[Answer]: ...

    async def score(self, case: Case, answers: Sequence[Answer], grader: Grader) -> Values: ...


@runtime_checkable
class Metric(Protocol):
    """A figure made from sums, so that it needs no memory of the cases."""

    def observe(self, facts: Mapping[str, Any]) -> Mapping[str, float]:
        """What one case adds to each sum. Nothing, if the case has no bearing."""

    def measure(self, sums: Mapping[str, float], earlier: Mapping[str, float]) -> Measure:
        """The figure. A sum that no case added to is 0; `earlier` has the metrics listed before."""
