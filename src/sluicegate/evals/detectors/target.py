"""What is measured, and what it says about one prompt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from sluicegate.core import Conversation
from sluicegate.defenses import Guard


@dataclass(frozen=True)
class Selection:
    """Which detectors count, in the terms of prompt-lab's flags."""

    analyzers: tuple[str, ...] = ()
    use_ai_guard: bool = False
    topics: tuple[str, ...] = ()
    threshold: float | None = None
    classify: bool = False
    replies: bool = False


@dataclass(frozen=True)
class Outcome:
    """A target's answer. With `error` set there is no answer, and the rest means nothing."""

    fired: Sequence[str] = ()
    """The detectors that reported the prompt, whatever action the policy gives them."""
    scores: Mapping[str, float] = field(default_factory=dict)
    classifications: Sequence[Any] = ()
    seconds: float = 0.0
    """Time to the answer, without waits for the rate limit or for retries."""
    server_seconds: float | None = None
    error: str | None = None
    """The kind of failure, such as an HTTP status."""
    detail: str = ""


class Target(Protocol):
    """A guard under test."""

    name: str
    detectors: Sequence[str]
    """Those known before any prompt is sent."""
    identity: object
    """Everything that decides its answers, so that a resumed run never mixes two targets."""
    notes: list[str]
    """What the user should know about how their flags apply to it."""
    guard: Guard | None
    """Its steps, if they run in this process."""

    async def check(self, conversation: Conversation, reply: str | None) -> Outcome: ...

    async def analyzers(self) -> list[str]: ...


def classify(findings: Sequence[tuple[str, str, float]], scores: Mapping[str, float]) -> list[Any]:
    """Put (defense, category, score) findings and unfired scores in Pangea's form."""
    best = {(name, category): score for name, category, score in sorted(findings)}
    fired = {name for name, _ in best}
    best |= {(name, name): score for name, score in scores.items() if name not in fired}
    return [
        {"analyzer": name, "category": category, "detected": name in fired, "confidence": score}
        for (name, category), score in best.items()
    ]
