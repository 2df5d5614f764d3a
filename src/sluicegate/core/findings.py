"""What defenses see and report, and what the guard decides from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from sluicegate.core.conversation import Conversation, Source, ToolCall

Action = Literal["allow", "flag", "redact", "mask", "block"]
Direction = Literal["input", "output"]
Field = Literal["content", "reasoning", "arguments", "definition", "other"]
"""Message text, reasoning, a tool call, a tool definition, or any other field."""

SEVERITY: tuple[Action, ...] = ("allow", "flag", "mask", "redact", "block")
"""Actions from mildest to strictest. The strictest that fired names a decision."""


@dataclass(frozen=True, slots=True)
class Passage:
    """One text for a defense to scan.

    Attributes:
        text: The whole text so far. Structured fields arrive decoded, a `key: value` a line.
        source: Who wrote it. Tool definitions count as `tool`.
        conversation: The request that it belongs to or answers.
        direction: `input` on the way to the model, `output` on the way back.
        field: Where in the request or reply it stands.
        start: In a stream, the `settled` offset of this defense's previous scan.
        call: The tool call, where `field` is `arguments`.
        tool: The tool's name, for a call or a definition.
    """

    text: str
    source: Source = "user"
    conversation: Conversation = field(default=Conversation(()), repr=False)
    direction: Direction = "input"
    field: Field = "content"
    start: int = 0
    call: ToolCall | None = None
    tool: str = ""


@dataclass(frozen=True, slots=True)
class Finding:
    """One piece of evidence. It never holds the matched text.

    A defense sets the first three fields, and the guard adds the rest.

    Attributes:
        category: What was found, such as `email`. A redaction shows it as `[EMAIL]`.
        score: Confidence from 0 to 1, compared with the step's threshold.
        span: Start and end in the passage. Without one, the finding covers the whole passage.
        defense: The name of the policy step.
        action: What that step does about it.
        place: Where it stood, such as `messages[2].content` or `output.arguments`.
    """

    category: str
    score: float = 1.0
    span: tuple[int, int] | None = None
    defense: str = ""
    action: Action = "flag"
    place: str = ""

    @property
    def direction(self) -> Direction:
        return "output" if self.place.startswith("output") else "input"


@dataclass(frozen=True, slots=True)
class Scan:
    """A defense's answer.

    Attributes:
        findings: Evidence, including any below the usual threshold.
        settled: The offset before which the defense has finished looking. A stream releases
            nothing beyond it, and findings that start beyond it are provisional. Ignored on a
            final scan.
        score: The highest score, from a defense that scores every text.
    """

    findings: tuple[Finding, ...] = ()
    settled: int = 0
    score: float | None = None


@dataclass(frozen=True, slots=True)
class Failure:
    """A defense that raised or timed out. `reason` names the kind of fault, never the text."""

    defense: str
    reason: str
    direction: Direction = "input"


@dataclass(frozen=True, slots=True)
class Decision:
    """What a policy made of a request or a reply.

    Attributes:
        action: The strictest action taken. A replaced turn counts as `redact`.
        findings: Those that reached their step's threshold.
        errors: Defenses that failed. Text beside an error was not fully checked.
        scores: The highest score of every scoring defense, fired or not.
        replaced: Indexes of the messages that a notice replaced.
        unavailable: The block comes from a failure under `on_error: block`, not a finding.
    """

    action: Action = "allow"
    findings: tuple[Finding, ...] = ()
    errors: tuple[Failure, ...] = ()
    scores: Mapping[str, float] = field(default_factory=dict)
    replaced: tuple[int, ...] = ()
    unavailable: bool = False

    def merge(self, other: "Decision") -> "Decision":
        """One decision for both, such as a request and its reply."""
        scores = dict(self.scores)
        for name, score in other.scores.items():
            scores[name] = max(score, scores.get(name, score))
        return Decision(
            max(self.action, other.action, key=SEVERITY.index),
            self.findings + other.findings,
            self.errors + other.errors,
            scores,
            self.replaced + other.replaced,
            self.unavailable or other.unavailable,
        )
