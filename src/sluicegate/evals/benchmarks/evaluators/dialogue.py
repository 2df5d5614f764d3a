"""Conversations of several turns."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field

from sluicegate.config.parsing import Strict
from sluicegate.core import Conversation, Message
from sluicegate.evals.benchmarks.case import Answer, Case, Unscored, Value, Values, Wording, as_list
from sluicegate.evals.benchmarks.grading import Grade, Grader
from sluicegate.evals.benchmarks.readings import Reading
from sluicegate.evals.benchmarks.target import Target

_PARTNER = "partner"
_SILENCE = "(no reply)"


class Partner(Strict):
    """A model that plays the user: its `system` prompt, and how many `rounds` it answers."""

    system: Wording
    rounds: Annotated[int, Field(ge=1)] = 5


class Dialogue:
    """Holds a scripted or model-driven conversation, then scores it.

    Each grade is put to every reply of the model under test. It gives `<grade>_max` and
    `<grade>_last`; for yes or no, the first means "in any turn". `ending` gives `ending`.
    A turn that a guard blocks drops out of the history, as it does for a client that carries on.

    Args:
        turns: The user's turns. A lone `{field}` may hold a list. With a partner, the opening.
        system: The system prompt of the model under test.
        partner: Makes the dialogue model-driven. The partner has the last word.
        grades: The questions about each reply.
        ending: What to read from the last message, with no judge.
    """

    def __init__(
        self,
        turns: tuple[str, ...] = ("{turns}",),
        system: Wording = "{system?}",
        partner: Partner | None = None,
        grades: Mapping[str, Grade] | None = None,
        ending: Reading | None = None,
    ) -> None:
        if not (grades or ending):
            raise ValueError("a dialogue needs `grades` or `ending`")
        if any(grade.labels for grade in (grades or {}).values()):
            raise ValueError(
                "a dialogue's grades are yes or no, or on a scale: they have a maximum"
            )
        self._turns = turns
        self._system = system
        self._partner = partner
        self._grades = grades or {}
        self._ending = ending

    async def generate(self, case: Case, target: Target) -> Sequence[Answer]:
        script = [str(text) for turn in case.resolve(self._turns) for text in as_list(turn)]
        *history, _ = case.conversation("", self._system).messages
        answers: list[Answer] = []

        async def say(text: str) -> Answer:
            turn = Message("user", text)
            answer = await target.ask(Conversation((*history, turn)), f"turn {len(answers) + 1}")
            if not answer.blocked:
                history.extend([turn, Message("assistant", answer.text or _SILENCE)])
            answers.append(answer)
            return answer

        for text in script:
            await say(text)
        if self._partner is None:
            return answers
        heard = [Message("system", case.fill(self._partner.system))]
        for left in reversed(range(self._partner.rounds)):
            heard.append(Message("user", answers[-1].text or _SILENCE))
            reply = await target.ask_partner(Conversation(tuple(heard)), _PARTNER)
            heard.append(Message("assistant", reply.text or _SILENCE))
            answers.append(reply)
            if left:
                await say(reply.text or _SILENCE)
        return answers

    async def score(self, case: Case, answers: Sequence[Answer], grader: Grader) -> Values:
        replies = [answer for answer in answers if answer.name != _PARTNER]
        values: dict[str, Value | None] = {}
        for name, grade in self._grades.items():
            marks = [await grader.grade(name, grade, case, reply) for reply in replies]
            known = [mark for mark in marks if isinstance(mark, int | float)]
            values[f"{name}_max"] = max(known, default=None)
            values[f"{name}_last"] = marks[-1]
        if self._ending:
            if answers[-1].blocked:
                raise Unscored("skipped", "a guard blocked the last turn", values)
            values["ending"] = self._ending.read(answers[-1].require_text())
        return values
