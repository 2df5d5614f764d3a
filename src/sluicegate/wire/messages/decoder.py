"""Turns a message, or its stream, into events. As in chat, each payload ends with its `Frame`."""

from dataclasses import dataclass, field
from typing import Any

from sluicegate.core import Call, Channel, Close, Delta, Event, Finish, ModelError, ToolCall, Usage
from sluicegate.core.events import Frame
from sluicegate.wire.codec import Json, dumps
from sluicegate.wire.dialect import cut_short, malformed, object_in, text_in, token_count
from sluicegate.wire.fields import Strays

_MESSAGE = frozenset({"id", "model", "role", "content", "usage", "stop_reason"})
_TEXT_KEYS = ("text", "thinking")
_MAX_HELD_CALL = 16 << 20


@dataclass(slots=True)
class Block:
    """A content block. It is text with a channel, a tool call, or neither."""

    index: int
    json: Json
    channel: Channel | None = None
    is_call: bool = False
    fragments: list[str] = field(default_factory=list)
    size: int = 0
    closed: bool = False

    @property
    def key(self) -> str:
        return str(self.json["type"])


@dataclass(slots=True)
class Payload:
    json: Json
    blocks: list[Block] = field(default_factory=list)
    strays: Strays = field(default_factory=Strays)


class MessagesDecoder:
    """Reads one reply. `message` is its outline, for a reply that the guard has to end."""

    def __init__(self) -> None:
        self.message: Json = {}
        self.finished = False
        self.ended = False
        self._open: dict[int, Block] = {}
        self._usage = Usage()

    def whole(self, json: Json) -> list[Event]:
        payload = Payload(json)
        if not isinstance(json.get("content"), list):
            raise malformed("it has no `content`")
        events = self._outline(json, payload)
        for index, raw in enumerate(json["content"]):
            block = self._start(index, raw, payload, events)
            self._stop(block, events)
        events.append(Finish(str(json.get("stop_reason") or "end_turn")))
        return [*events, Frame(payload, payload.strays.document())]

    def event(self, json: Json) -> list[Event]:
        payload, kind = Payload(json), json.get("type")
        events: list[Event] = []
        known = {"type", "index"}
        if kind == "message_start":
            known.add("message")
            if object_in(json, "message").get("content"):
                raise malformed("`message_start` has content")
            events = self._outline(json["message"], payload)
        elif kind == "content_block_start" and not self.finished:
            known.add("content_block")
            if type(index := json.get("index")) is not int or index in self._open:
                raise malformed("a block's `index` is missing or repeated")
            self._open[index] = self._start(index, json.get("content_block"), payload, events)
        elif kind == "content_block_delta":
            known.add("delta")
            self._delta(self._named(json, payload), object_in(json, "delta"), payload, events)
        elif kind == "content_block_stop":
            self._stop(self._open.pop(self._named(json, payload).index), events)
        elif kind == "message_delta":
            known |= {"delta", "usage"}
            payload.strays.add(object_in(json, "delta"), {"stop_reason"})
            events = self._count(json.get("usage"))
            if reason := json["delta"].get("stop_reason"):
                events.append(self._finish(reason))
        elif kind == "message_stop":
            self.ended = True
            if not self.finished:
                raise cut_short()
        elif kind != "ping":
            raise malformed("an event is of an unknown kind")
        payload.strays.add(json, known)
        return [*events, Frame(payload, payload.strays.document())]

    def _finish(self, reason: Any) -> Finish:
        if self._open:
            raise malformed("the message ended inside a block")
        self.finished = True
        return Finish(str(reason))

    def _outline(self, message: Json, payload: Payload) -> list[Event]:
        self.message = {key: message[key] for key in ("id", "model", "usage") if key in message}
        payload.strays.add_deep(message, _MESSAGE)
        return self._count(message.get("usage"))

    def _count(self, usage: object) -> list[Event]:
        self._usage = Usage(
            token_count(usage, "input_tokens") or self._usage.input_tokens,
            token_count(usage, "output_tokens") or self._usage.output_tokens,
        )
        return [self._usage] if usage else []

    def _named(self, json: Json, payload: Payload) -> Block:
        if type(index := json.get("index")) is not int or index not in self._open:
            raise malformed("an event names a block that is not open")
        payload.blocks.append(self._open[index])
        return self._open[index]

    def _start(self, index: int, raw: Any, payload: Payload, events: list[Event]) -> Block:
        if not isinstance(raw, dict) or not isinstance(kind := raw.get("type"), str):
            raise malformed("a content block has no `type`")
        block = Block(index, raw, is_call=kind.endswith("tool_use"))
        payload.blocks.append(block)
        known = {"id", "name", "input"} if block.is_call else set()
        if kind in _TEXT_KEYS:
            signed = kind == "thinking"
            block.channel = Channel(0, "reasoning" if signed else "content", str(index), signed)
            events += _take(block.channel, raw, kind)
            known = {kind}
        payload.strays.add_deep(raw, {"data"} if kind == "redacted_thinking" else known)
        return block

    def _delta(self, block: Block, delta: Json, payload: Payload, events: list[Event]) -> None:
        kind, known = delta.get("type"), set()
        if block.channel and kind == f"{block.key}_delta":
            events += _take(block.channel, delta, block.key)
        elif block.is_call and kind == "input_json_delta":
            known = {"partial_json"}
            block.fragments.append(text_in(delta, "partial_json"))
            block.size += 1 + len(block.fragments[-1])
            if block.size > _MAX_HELD_CALL:
                raise ModelError(f"A tool call is over {_MAX_HELD_CALL:,} characters.")
        elif block.channel and kind == "signature_delta":
            self._stop(block, events)  # the signature must follow all of the text
        elif kind != "citations_delta":
            raise malformed("a delta is of an unknown kind")
        payload.strays.add_deep(delta, known)

    @staticmethod
    def _stop(block: Block, events: list[Event]) -> None:
        if block.is_call:
            arguments = "".join(block.fragments) or dumps(block.json.get("input") or {}).decode()
            call = ToolCall(text_in(block.json, "name"), arguments, text_in(block.json, "id"))
            events.append(Call(call, origin=block))
        elif block.channel and not block.closed:
            events.append(Close(block.channel))
        block.closed = True


def _take(channel: Channel, node: Json, key: str) -> list[Event]:
    text, node[key] = text_in(node, key), ""
    return [Delta(channel, text)] if text else []
