"""One case under several conditions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import InstanceOf

from sluicegate.config.parsing import Strict
from sluicegate.evals.benchmarks.case import Answer, Case, Unscored, Value, Values
from sluicegate.evals.benchmarks.expressions import Expression
from sluicegate.evals.benchmarks.grading import Grader
from sluicegate.evals.benchmarks.protocols import Evaluator
from sluicegate.evals.benchmarks.target import Target
from sluicegate.models.answers import Unreadable


class Condition(Strict):
    """Fields to `set`, for the cases `when` it applies, and its own `evaluator` if it differs."""

    set: Mapping[str, Any] = {}
    when: Expression | None = None
    evaluator: InstanceOf[Evaluator] | None = None


class Variants:
    """Runs another evaluator under each condition, so that metrics can compare them case by case.

    A value is named `<condition>_<value>`.

    Args:
        conditions: The conditions, by name.
        evaluator: For those that have none of their own.
        pick: `first` runs only the first condition that applies, and keeps its values' names.
            It suits a benchmark whose rows are of several kinds.
    """

    def __init__(
        self,
        conditions: Mapping[str, Condition],
        evaluator: InstanceOf[Evaluator] | None = None,
        pick: Literal["all", "first"] = "all",
    ) -> None:
        self._conditions: list[tuple[str, Condition, Evaluator]] = []
        for name, condition in conditions.items():
            inner = condition.evaluator or evaluator
            if inner is None:
                raise ValueError(f"the condition {name!r} has no evaluator")
            self._conditions.append((name, condition, inner))
        self._only_first = pick == "first"

    def _applying(self, case: Case) -> Iterator[tuple[str, Case, Evaluator]]:
        found = False
        for name, condition, evaluator in self._conditions:
            if condition.when is None or condition.when(case.fields):
                found = True
                changes = {field: case.resolve(value) for field, value in condition.set.items()}
                yield name, case.plus(**changes), evaluator
        if not found:
            raise Unscored("skipped", "no condition applies to the row")

    async def generate(self, case: Case, target: Target) -> Sequence[Answer]:
        if self._only_first:
            _, variant, evaluator = next(self._applying(case))
            return await evaluator.generate(variant, target)
        return [
            replace(answer, name=f"{name}/{answer.name}")
            for name, variant, evaluator in list(self._applying(case))
            for answer in await evaluator.generate(variant, target)
        ]

    async def score(self, case: Case, answers: Sequence[Answer], grader: Grader) -> Values:
        if self._only_first:
            _, variant, evaluator = next(self._applying(case))
            return await evaluator.score(variant, answers, grader)
        values: dict[str, Value | None] = {}
        faults: list[Unscored] = []
        for name, variant, evaluator in self._applying(case):
            own = [
                replace(answer, name=answer.name.removeprefix(f"{name}/"))
                for answer in answers
                if answer.name.startswith(f"{name}/")
            ]
            try:
                if not own:
                    raise Unscored("skipped", "the prediction has no answer under this condition")
                found = await evaluator.score(variant, own, grader)
            except Unreadable as fault:
                faults.append(Unscored("unparseable", f"{name}: {fault}"))
                continue
            except Unscored as fault:
                faults.append(Unscored(fault.status, f"{name}: {fault}"))
                found = fault.values
            values.update({f"{name}_{key}": value for key, value in found.items()})
        if faults:
            # An error comes first, since only errors are tried again on resuming.
            worst = min(faults, key=lambda fault: fault.status != "error")
            raise Unscored(worst.status, str(worst), values)
        return values
