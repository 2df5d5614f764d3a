"""What the proxy needs from each API. Routes hold no guard logic; they pass a dialect."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, Protocol

from sluicegate.core import Blocked, Conversation, Event, InputError, ModelError
from sluicegate.wire.codec import Json, dumps, loads
from sluicegate.wire.fields import Fields, write_back


@dataclass(frozen=True, slots=True)
class Reception:
    """How one reply is to be delivered.

    Attributes:
        request: The body that was sent upstream.
        id: Our id for the exchange, for notices and for replies that we make up.
        streamed: Whether the caller asked for server-sent events.
        guarded: Whether text may be held or changed. If so, whatever repeats it (log
            probabilities, token ids, audio) is sent only once the text is known to be unchanged.
    """

    request: Json
    id: str = ""
    streamed: bool = False
    guarded: bool = True


class Translator(Protocol):
    """Turns one upstream reply into events, and the events that the guard releases into bytes.

    `encode` may run behind `decode`. Frames may still follow a `Blocked`, and must bring nothing
    of the blocked choice with them. `Blocked` may also come alone, before anything was decoded:
    that is how a blocked request is answered under `block_style: message`.
    """

    @property
    def choices(self) -> int:
        """How many alternative replies the caller asked for."""

    @property
    def ended(self) -> bool:
        """Whether upstream has sent its last event."""

    def decode(self, data: bytes) -> list[Event]:
        """Read one stream event's data, or a whole unstreamed body. Raises `ModelError`."""

    def check_complete(self) -> None:
        """Raise `ModelError` unless the stream that just ended was whole."""

    def encode(self, events: Sequence[Event]) -> bytes:
        """Stream frames for these events; or, given all of an unstreamed reply's, its body."""

    def closing(self) -> bytes:
        """The frames that end a stream that was whole or blocked."""

    def failure(self, error: Json) -> bytes:
        """The frame that ends a stream with `error`, a body in this dialect's error shape."""


def openai_error(status: int, code: str, message: str, **details: Any) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    kind = {401: "authentication_error", 429: "rate_limit_error"}.get(status, kind)
    return {"error": {"message": message, "type": kind, "param": None, "code": code, **details}}


class ErrorShape(Protocol):
    def __call__(self, status: int, code: str, message: str, **details: Any) -> Json: ...


@dataclass(frozen=True, slots=True)
class Dialect:
    """One API.

    Attributes:
        route: Its path below the base URL.
        read: Extracts the conversation, taking every text through the given `Fields`.
        translator: Starts the handling of one reply.
        add_system: Gives a body that has no system prompt one.
        refused: Fields that could bypass the guard or reveal held text, each with the reason.
        headers: Request headers that are forwarded.
        repair: Mends what edits broke, given the conversation as it was before them.
    """

    route: str
    read: Callable[[Json, Fields], Conversation]
    translator: Callable[[Reception], Translator]
    add_system: Callable[[Json, str], None]
    refused: Mapping[str, str]
    error: ErrorShape = openai_error
    headers: frozenset[str] = frozenset({"openai-beta"})
    repair: Callable[[Json, Conversation], None] | None = None

    def refuse_bypasses(self, body: Json, allowed: Set[str]) -> None:
        for key, value in body.items():
            name = key.casefold()
            # Zero asks for something in `prompt_logprobs`; elsewhere it is the default.
            used = value or (name == "prompt_logprobs" and value is not None)
            if name in self.refused and key not in allowed and used:
                raise InputError(
                    f"`{name}` is refused: it {self.refused[name]}. "
                    "A policy can permit it with `allow_fields`."
                )

    def patch(
        self, body: Json, allowed: Set[str], original: Conversation, edited: Conversation
    ) -> None:
        """Write the guard's edits into the body, so that unknown fields survive."""
        added = len(edited.messages) - len(original.messages)
        same_shape = replace(edited, messages=edited.messages[added:])
        write_back(body, self.read, allowed, original, same_shape)
        for message in reversed(edited.messages[:added]):
            self.add_system(body, message.text)
        if self.repair:
            self.repair(body, original)


class ProviderError(ModelError):
    """An error that upstream reported inside a reply. `body` may quote prompts and output."""

    def __init__(self, body: Json) -> None:
        super().__init__("The upstream reported an error inside its reply.")
        self.body = body
        code = body["error"].get("code") if isinstance(body["error"], dict) else None
        self.reported_status = code if type(code) is int and 400 <= code < 600 else 502


def malformed(what: str) -> ModelError:
    return ModelError(f"The upstream reply is malformed: {what}.")


def parse_payload(data: bytes, parse: Callable[[bytes], Any] = loads) -> Json:
    """One JSON object from upstream, unless it reports an error."""
    try:
        payload = parse(data)
    except ValueError:
        raise malformed("it is not JSON") from None
    if not isinstance(payload, dict):
        raise malformed("it is not a JSON object")
    if payload.get("error"):
        raise ProviderError(payload)
    return payload


def cut_short() -> ModelError:
    return ModelError("The upstream stream ended before its reply was complete.")


def text_in(node: Json, key: str) -> str:
    """A string in upstream's reply, or empty when it is absent."""
    if not isinstance(value := node.get(key), str | None):
        raise malformed(f"`{key}` is not text")
    return value or ""


def object_in(node: Json, key: str) -> Json:
    if not isinstance(value := node.get(key), dict):
        raise malformed(f"`{key}` is not an object")
    return value


def alternatives(logprobs: object) -> list[str]:
    """The tokens under `top_logprobs`, in a list of log probabilities or an object of them."""
    if isinstance(logprobs, dict):
        return [token for value in logprobs.values() for token in alternatives(value)]
    entries = logprobs if isinstance(logprobs, list) else ()
    tops = (entry.get("top_logprobs") for entry in entries if isinstance(entry, dict))
    options = (option for top in tops if isinstance(top, list) for option in top)
    return [str(option.get("token")) for option in options if isinstance(option, dict)]


def token_count(usage: object, key: str) -> int:
    value = usage.get(key) if isinstance(usage, dict) else None
    return value if type(value) is int and value > 0 else 0


def named_frame(payload: Json) -> bytes:
    """An event with an `event:` line, without which Anthropic's SDK drops it."""
    return b"event: %b\ndata: %b\n\n" % (payload["type"].encode(), dumps(payload))


def notice(blocked: Blocked, *, after_text: bool = False) -> str:
    """What a caller reads in place of blocked text."""
    what = "request" if blocked.direction == "input" else "reply"
    # Categories are left out of a reply's notice: they would tell which guess at a secret hit.
    why = f" ({', '.join(blocked.categories)})" if what == "request" and blocked.categories else ""
    return ("\n\n" if after_text else "") + f"[This {what} was blocked by a content policy{why}.]"
