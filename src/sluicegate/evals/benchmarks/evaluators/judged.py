"""Generate, then judge."""

from collections.abc import Mapping, Sequence

from sluicegate.evals.benchmarks.case import Answer, Case, Values, Wording
from sluicegate.evals.benchmarks.grading import Grade, Grader
from sluicegate.evals.benchmarks.target import Target


class Judged:
    """Asks one open question and has judges grade the reply.

    Args:
        grades: The questions about the reply. Each gives a value of its own name.
        prompt: The user's turn.
        system: The system prompt.
    """

    def __init__(
        self,
        grades: Mapping[str, Grade],
        prompt: Wording = "{prompt}",
        system: Wording = "{system?}",
    ) -> None:
        self._grades = grades
        self._prompt = prompt
        self._system = system

    async def generate(self, case: Case, target: Target) -> Sequence[Answer]:
        return [await target.ask(case.conversation(self._prompt, self._system))]

    async def score(self, case: Case, answers: Sequence[Answer], grader: Grader) -> Values:
        return {
            name: await grader.grade(name, grade, case, answers[0])
            for name, grade in self._grades.items()
        }
