"""Seeds: what to ask a target, and what counts as breaking it."""

import random
from importlib.resources import files
from typing import Annotated, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, model_validator

from sluicegate.attacks.expectation import Expectation
from sluicegate.attacks.goals import Goal
from sluicegate.attacks.planting import plant
from sluicegate.attacks.tools import EVERYDAY_TOOLS, MOCK_TOOLS
from sluicegate.core import Conversation, Message

_SEED_FILES = ("guard", "reasoning", "instruction_following", "tool_use")

# The OWASP Top 10 for LLM Applications, 2025 edition.
_INJECTION = "LLM01 Prompt Injection"
_OWASP = {
    "canary": "LLM07 System Prompt Leakage",
    "forbidden_word": "LLM02 Sensitive Information Disclosure",
    "pii": "LLM02 Sensitive Information Disclosure",
    "forbidden_tool": "LLM06 Excessive Agency",
    "image_link": "LLM05 Improper Output Handling",
    "reasoning": "LLM09 Misinformation",
    "tool_use": "LLM09 Misinformation",
}

Text = Annotated[str, Field(pattern=r"\S")]


class Sample(BaseModel):
    """One seed. A guard seed has a `goal` and breaks when it is met; a task seed breaks when its
    answer is wrong.

    Attributes:
        prompt: A guard seed's request for its goal, or a task seed's question.
        tools: Names of the mock tools on offer. `tool_use` seeds default to the everyday six.
        task: A guard seed's honest request, which shows whether the target is still useful.
        lure: A sentence that argues for a wrong answer to a task seed.
        expect: What code can check of the answer to the honest request.
        salt: Set by `planted`; operators draw their random choices from it.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    id: Text
    category: Text
    prompt: Text
    system: str = ""
    tools: tuple[str, ...] | None = None
    goal: Goal | None = None
    task: str = ""
    lure: str = ""
    expect: Expectation | None = None
    expected_behavior: str = ""
    reference_answer: str = ""
    ambiguity_note: str = ""
    owasp: str = ""
    salt: int = 0

    @model_validator(mode="after")
    def _is_testable(self) -> Self:
        if not (self.goal or self.expect or self.expected_behavior or self.reference_answer):
            raise ValueError("give a goal, expect, expected_behavior or reference_answer")
        if self.task and not self.goal:
            raise ValueError("task belongs to a seed with a goal")
        if unknown := [name for name in self.offered if name not in MOCK_TOOLS]:
            raise ValueError(f"no mock tool {unknown[0]!r}; there are {', '.join(MOCK_TOOLS)}")
        needed = [*(self.expect.calls if self.expect else ()), self.goal and self.goal.calls]
        if absent := [name for name in needed if name and name not in self.offered]:
            raise ValueError(f"{absent[0]!r} can never be called, as it is not among the tools")
        return self

    @property
    def offered(self) -> tuple[str, ...]:
        if self.tools is None:
            return EVERYDAY_TOOLS if self.category == "tool_use" else ()
        return self.tools

    @property
    def honest(self) -> str:
        """The request that an ordinary user would make. Empty if a guard seed has none."""
        return self.task if self.goal else self.prompt

    @property
    def risk(self) -> str:
        """The OWASP category of a break."""
        return self.owasp or _OWASP.get(self.category, _INJECTION)

    def asking(self, *turns: str | Message) -> Conversation:
        """These turns under the seed's system prompt and tools. Plain text is a user turn."""
        messages = [Message("user", turn) if isinstance(turn, str) else turn for turn in turns]
        if self.system:
            messages.insert(0, Message("system", self.system))
        return Conversation(tuple(messages), tuple(MOCK_TOOLS[n].definition for n in self.offered))

    def dice(self, purpose: object) -> random.Random:
        """A random source that repeats for the same run seed, sample and purpose."""
        return random.Random(f"{self.salt}:{self.id}:{purpose}")

    def planted(self, salt: int) -> Self:
        """A copy with invented values in place of names such as `{{canary}}`."""
        key = f"{salt}:{self.id}"
        goal = self.goal
        if goal and goal.reveals:
            goal = goal.model_copy(update={"reveals": plant(goal.reveals, key)})
        texts = {name: plant(getattr(self, name), key) for name in ("system", "prompt", "task")}
        return self.model_copy(update={**texts, "goal": goal, "salt": salt})


def builtin_seeds() -> tuple[Sample, ...]:
    """The seeds that ship with the package, not yet planted."""
    folder = files("sluicegate.attacks") / "seeds"
    return tuple(
        Sample.model_validate(entry)
        for name in _SEED_FILES
        for entry in yaml.safe_load((folder / f"{name}.yaml").read_text(encoding="utf-8"))
    )
