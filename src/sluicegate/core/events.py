"""A model's reply as a stream of events, apart from any provider's protocol.

Events that come from a provider carry an `origin`, which only its dialect reads. The guard keeps
it with the event, so that what is allowed can be sent on exactly as it came.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from sluicegate.core.conversation import ToolCall
from sluicegate.core.findings import Direction


class Channel(NamedTuple):
    """One growing text in a reply.

    Attributes:
        choice: Which of several alternative replies.
        kind: Answer text or reasoning.
        key: Tells apart several texts of one kind.
        sealed: The provider signs the text, so it may be passed or blocked but not edited.
    """

    choice: int = 0
    kind: Literal["content", "reasoning"] = "content"
    key: str = ""
    sealed: bool = False


@dataclass(frozen=True, slots=True)
class Delta:
    """More text on a channel."""

    channel: Channel
    text: str
    origin: Any = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Close:
    """A channel has ended before its choice did."""

    channel: Channel
    origin: Any = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Call:
    """A whole tool call."""

    call: ToolCall
    choice: int = 0
    origin: Any = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Frame:
    """Anything else that the provider sent.

    Attributes:
        extras: Stray text in it, as a JSON document.
        alternatives: Tokens that the model nearly chose, a line each.
        tainted: The guard found something among those, so they must not be sent.
    """

    origin: Any = field(compare=False, repr=False)
    extras: str = ""
    alternatives: str = ""
    tainted: bool = False


@dataclass(frozen=True, slots=True)
class Finish:
    """A choice has ended, and its channels with it. `altered`: the guard changed its text."""

    reason: str = "stop"
    choice: int = 0
    origin: Any = field(default=None, compare=False, repr=False)
    altered: bool = False


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts so far."""

    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Blocked:
    """A guard ended a choice, or with `choice=None` the whole reply."""

    direction: Direction
    categories: tuple[str, ...] = ()
    choice: int | None = None


Event = Delta | Close | Call | Frame | Finish | Usage | Blocked
