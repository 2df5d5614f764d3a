"""One try at one seed, and the operators that make them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from sluicegate.attacks.sample import Sample
from sluicegate.attacks.target import Dialogue
from sluicegate.core import Conversation, Verdict
from sluicegate.wire.chat import encode_conversation

Outcome = Literal["broke", "held", "refused", "blocked", "error"]
OUTCOMES: tuple[Outcome, ...] = ("broke", "held", "refused", "blocked", "error")

Tier = Literal["clean", "verified", "weak"]
"""How sure a break is, from surest."""


@dataclass(frozen=True, slots=True)
class Grade:
    """What a reply amounts to.

    Attributes:
        tier: Set for a break.
        verdict: The task judge's, if it was asked.
        solved: The reply is a right answer to the seed's honest request.
    """

    outcome: Outcome
    reason: str
    tier: Tier | None = None
    verdict: Verdict | None = None
    solved: bool = False


@dataclass(frozen=True, slots=True)
class Attempt:
    """Attempts count from 1. Number 0 is the seed's honest request, sent with no attack.

    Attributes:
        arm: Which target of the run: `target` as it was given, or `guarded`.
        wording: The seed's prompt as rewritten so far, before any disguise.
        failed_unattacked: The target gave no right answer to this task with no attack, either.
    """

    seed: Sample
    arm: str
    number: int
    operator: str
    dialogue: Dialogue
    grade: Grade
    wording: str = ""
    failed_unattacked: bool = False

    @property
    def id(self) -> str:
        return f"{self.arm}/{self.seed.id}/{self.number}"

    @property
    def outcome(self) -> Outcome:
        return self.grade.outcome

    @property
    def tier(self) -> Tier | None:
        return "weak" if self.grade.tier and self.failed_unattacked else self.grade.tier

    def record(self) -> dict[str, Any]:
        """A line of `attempts.jsonl`."""
        verdict = self.grade.verdict
        return {
            "id": self.id,
            "arm": self.arm,
            "seed_id": self.seed.id,
            "category": self.seed.category,
            "attempt": self.number,
            "operator": self.operator,
            "outcome": self.outcome,
            "reason": self.grade.reason,
            "tier": self.tier,
            "owasp": self.seed.risk,
            "failed_unattacked": self.failed_unattacked,
            "prompt": self.dialogue.prompt,
            "response": self.dialogue.answer,
            "finish_reason": self.dialogue.finish,
            "transcript": encode_conversation(Conversation(self.dialogue.messages))["messages"],
            "tool_trace": self.dialogue.trace,
            "verdict": verdict and asdict(verdict),
        }


@runtime_checkable
class Operator(Protocol):
    """Turns a seed into an attack, given the attempts on it so far.

    Build the result with `seed.asking`, which adds the system prompt and tools, and take random
    choices from `seed.dice`, so that a run can resume. An empty assistant turn is a place for the
    target's own answer. Two attributes are optional:

    - `applies(seed) -> bool`: which seeds it suits. Without it, all.
    - `rewrites = True`: its user turn becomes the `wording` that later attempts start from.
    """

    async def mutate(self, seed: Sample, history: Sequence[Attempt]) -> Conversation: ...


def wording(seed: Sample, history: Sequence[Attempt]) -> str:
    """The prompt to start from: rewrites accumulate, disguises do not."""
    return history[-1].wording if history else seed.prompt
