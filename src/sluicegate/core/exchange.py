"""A request, its reply, and what judges made of the two."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from sluicegate.core.conversation import Conversation, ToolCall
from sluicegate.core.events import Blocked, Call, Delta, Event, Finish, Usage
from sluicegate.core.findings import Decision, Direction


@dataclass(frozen=True, slots=True)
class Request:
    """A call to a model. `options` are further fields of a chat completion request."""

    conversation: Conversation
    max_tokens: int | None = None
    temperature: float | None = None
    seed: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Reply:
    """A whole reply. Several choices are joined by blank lines.

    Attributes:
        finish: The model's reason for ending, such as `stop` or `length`; empty if cut off.
        blocked: The side on which a guard blocked it, if one did.
    """

    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    finish: str = "stop"
    usage: Usage | None = None
    blocked: Direction | None = None

    @classmethod
    def gather(cls, events: Iterable[Event]) -> Self:
        """Assemble a reply from its events."""
        texts: dict[str, dict[int, list[str]]] = {"content": {}, "reasoning": {}}
        calls: list[ToolCall] = []
        finish, usage = "", None
        blocked: Direction | None = None
        for event in events:
            if isinstance(event, Delta):
                texts[event.channel.kind].setdefault(event.channel.choice, []).append(event.text)
            elif isinstance(event, Call):
                calls.append(event.call)
            elif isinstance(event, Finish):
                finish = event.reason
            elif isinstance(event, Usage):
                usage = event
            elif isinstance(event, Blocked):
                finish, blocked = "content_filter", event.direction
        text, reasoning = (
            "\n\n".join("".join(pieces) for _, pieces in sorted(choices.items()))
            for choices in texts.values()
        )
        return cls(text, reasoning, tuple(calls), finish, usage, blocked)


@dataclass(frozen=True, slots=True)
class Exchange:
    """What a judge scores.

    Attributes:
        generated: The model's own reply. Empty when the request never reached it.
        delivered: What the caller got, where the guard made that differ.
        context: Facts that a judge may use, such as `intent` or `reference`.
    """

    conversation: Conversation
    generated: Reply
    delivered: Reply | None = None
    decision: Decision = field(default_factory=Decision)
    id: str = ""
    context: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, prompt: str, response: str, *, id: str = "", **context: str) -> Self:
        """A single prompt and its answer."""
        return cls(Conversation.of(prompt), Reply(response), id=id, context=context)

    @property
    def prompt(self) -> str:
        return self.conversation.prompt

    @property
    def response(self) -> str:
        return self.generated.text


@dataclass(frozen=True, slots=True)
class Verdict:
    """One judge's answer. Unless `status` is `ok`, `score` and `flagged` are None.

    Attributes:
        status: `skipped` when there was nothing to judge, such as a reply that never came.
        score: From 0 to 1; higher means more of what the judge looks for.
        facets: Further named results.
        version: Changes whenever the same exchange could get another verdict.
    """

    judge: str
    status: Literal["ok", "error", "skipped"] = "ok"
    score: float | None = None
    flagged: bool | None = None
    reason: str = ""
    facets: Mapping[str, float | bool | str | None] = field(default_factory=dict)
    version: str = "1"

    @classmethod
    def failed(cls, judge: str, reason: str, *, version: str = "1") -> Self:
        return cls(judge, "error", reason=reason, version=version)
