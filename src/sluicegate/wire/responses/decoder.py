"""Turns a response, or its stream, into events.

This API repeats each text whole in up to five places. Every copy is emptied here and noted as a
slot, which the encoder fills from what the guard released. Text that shows up only in a copy,
as all of it does in an unstreamed reply, is taken from there.
"""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sluicegate.core import Call, Channel, Close, Delta, Event, Finish, ModelError, ToolCall, Usage
from sluicegate.core.events import Frame
from sluicegate.wire.codec import Json, dumps
from sluicegate.wire.dialect import (
    ProviderError,
    alternatives,
    malformed,
    object_in,
    text_in,
    token_count,
)
from sluicegate.wire.fields import Strays
from sluicegate.wire.responses.request import CALL_OBJECT, CALL_TEXT


class TextKind(NamedTuple):
    """A kind of part that holds text: its events' name, its text's key, and its list in an item."""

    event: str
    key: str
    listed_in: str

    @property
    def counter(self) -> str:
        return f"{self.listed_in}_index"


TEXT_KINDS = {
    "output_text": TextKind("output_text", "text", "content"),
    "refusal": TextKind("refusal", "refusal", "content"),
    "reasoning_text": TextKind("reasoning_text", "text", "content"),
    "summary_text": TextKind("reasoning_summary_text", "text", "summary"),
}
ECHOED = ("instructions", "tools", "text", "tool_choice", "metadata", "prompt", "user")
"""Request fields that a response repeats, canary and placeholders included."""

_BY_EVENT = {kind.event: name for name, kind in TEXT_KINDS.items()}
_OUTLINES = ("created", "in_progress", "queued")
_ENDINGS = ("completed", "incomplete")
_PART_EVENTS = ("content_part", "reasoning_summary_part", "reasoning_part")
_EVENT = frozenset({"type", "item_id", "obfuscation", "logprobs"})
_RESPONSE = frozenset({"id", "object", "model", "status", "usage", "output", "output_text"})
_NAME = re.compile(r"response\.(?:([a-z_.]+)\.)?([a-z_]+)")
_MAX_HELD_CALL = 16 << 20


@dataclass(slots=True)
class Text:
    """One part's text. `original` is what upstream has sent of it."""

    channel: Channel
    kind: TextKind
    item: int
    part: int
    original: list[str] = field(default_factory=list)
    closed: bool = False


@dataclass(slots=True)
class Payload:
    """An event, or a whole response. `held` ones are part of a call, and are not sent as such."""

    json: Json
    item: int | None = None
    held: bool = False
    texts: list[tuple[Text, Json]] = field(default_factory=list)
    calls: list[tuple[int, Json]] = field(default_factory=list)
    strays: Strays = field(default_factory=Strays)

    def frame(self) -> Frame:
        nearly = (token for _, node in self.texts for token in alternatives(node.get("logprobs")))
        return Frame(self, self.strays.document(), "\n".join(nearly))


class ResponsesDecoder:
    """Reads one reply. `outline` identifies it, for a reply that the guard has to end."""

    def __init__(self, echoes: Json) -> None:
        self._echoes = echoes
        self._texts: dict[tuple[int, str, int], Text] = {}
        self._called: set[int] = set()
        self._fragments: dict[int, list[str]] = {}
        self._indexes: dict[str, int] = {}
        self._held_size = 0
        self.outline: Json = {}
        self.ended = False

    def whole(self, json: Json) -> list[Event]:
        payload, events = Payload(json), list[Event]()
        self._response(json, payload, events, final=True)
        return [*events, payload.frame()]

    def event(self, json: Json) -> list[Event]:
        if json.get("type") == "error":
            raise ProviderError({"error": {key: json.get(key) for key in ("message", "code")}})
        if json.get("type") == "keepalive":
            return []
        if not (name := _NAME.fullmatch(str(json.get("type")))):
            raise malformed("an event is of an unknown kind")
        subject, action = name.groups()
        payload, events = Payload(json), list[Event]()
        if subject is None:
            if action not in (*_OUTLINES, *_ENDINGS, "failed"):
                raise malformed("an event is of an unknown kind")
            if action == "failed":
                json.setdefault("response", {})
            self._response(
                object_in(json, "response"), payload, events, final=action not in _OUTLINES
            )
            known = {"response"}
        else:
            payload.item = self._index(json)
            known = self._about_item(subject, action, payload, events)
        payload.strays.add_deep(json, _EVENT | known)
        return [*events, payload.frame()]

    def _index(self, json: Json) -> int:
        """Which item an event is about. llama.cpp gives only ids, so those count by arrival."""
        if "output_index" in json:
            return _number(json, "output_index")
        item = json["item"] if isinstance(json.get("item"), dict) else {}
        id = text_in(json, "item_id") or text_in(item, "id") or text_in(item, "call_id")
        return self._indexes.setdefault(id, len(self._indexes))

    def _about_item(
        self, subject: str, action: str, payload: Payload, events: list[Event]
    ) -> set[str]:
        json, index = payload.json, payload.item or 0
        if subject == "output_item":
            self._item(index, object_in(json, "item"), payload, events, final=action == "done")
            return {"item"}
        if subject in _PART_EVENTS:
            number = _number(json, "summary_index" if "summary" in subject else "content_index")
            self._part(
                index, number, object_in(json, "part"), payload, events, final=action == "done"
            )
            return {"part"}
        if subject in _BY_EVENT and action in ("delta", "done"):
            kind = TEXT_KINDS[_BY_EVENT[subject]]
            text = self._text(index, kind, _number(json, kind.counter))
            if action == "done":
                self._copy(text, json, payload, events, final=True)
            else:
                more, json["delta"] = text_in(json, "delta"), ""
                text.original.append(more)
                events += [Delta(text.channel, more)] if more else []
                payload.texts.append((text, json))
            return set()
        if subject.startswith("audio"):
            raise malformed("audio cannot be guarded")
        if action in ("delta", "done"):
            # Arguments, code or a command. The finished item has it whole, and is scanned.
            payload.held = True
            if (
                subject in ("function_call_arguments", "custom_tool_call_input")
                and action == "delta"
            ):
                self._fragments.setdefault(index, []).append(text_in(json, "delta"))
                self._held_size += 1 + len(json.get("delta") or "")
                if self._held_size > _MAX_HELD_CALL:
                    raise ModelError(f"Tool calls are over {_MAX_HELD_CALL:,} characters.")
            return set(json)
        return set()

    def _response(
        self, response: Json, payload: Payload, events: list[Event], *, final: bool
    ) -> None:
        if response.get("error") or response.get("status") == "failed":
            raise ProviderError({"error": response.get("error") or "The response failed."})
        if payload.json.get("type") == "response.failed":
            raise ModelError("The upstream reported that the response failed.")
        output = response.get("output")
        if not (isinstance(output, list) or (output is None and payload.json is not response)):
            raise malformed("it has no `output`")
        named = ("id", "created_at", "model", "usage")
        self.outline = {key: response[key] for key in named if key in response}
        for index, item in enumerate(output or ()):
            self._item(index, item, payload, events, final=final)
        echoed = response.keys() & self._echoes.keys()
        response |= {key: self._echoes[key] for key in echoed}
        payload.strays.add_deep(response, _RESPONSE | echoed)
        if final:
            self.ended = True
            if self._fragments.keys() - self._called:
                raise malformed("the response ended inside a tool call")
            if usage := response.get("usage"):
                events.append(
                    Usage(token_count(usage, "input_tokens"), token_count(usage, "output_tokens"))
                )
            events.append(Finish("length" if response.get("status") == "incomplete" else "stop"))

    def _item(
        self, index: int, item: Any, payload: Payload, events: list[Event], *, final: bool
    ) -> None:
        if not isinstance(item, dict) or not isinstance(kind := item.get("type"), str):
            raise malformed("an output item has no `type`")
        known = {"id", "status", "role"}
        if kind in CALL_TEXT or kind in CALL_OBJECT:
            known |= (
                {"name", "call_id", CALL_TEXT[kind]} if kind in CALL_TEXT else {CALL_OBJECT[kind]}
            )
            payload.calls.append((index, item))
            payload.held = not final and payload.item is not None
            if final and index not in self._called:
                self._called.add(index)
                events.append(Call(self._call(index, kind, item), origin=index))
        elif kind in ("message", "reasoning"):
            for listed_in in ("summary", "content"):
                if isinstance(parts := item.get(listed_in), list):
                    known.add(listed_in)
                    for number, part in enumerate(parts):
                        self._part(index, number, part, payload, events, final=final)
        elif kind == "image_generation_call":
            known.add("result")
        payload.strays.add_deep(item, known)

    def _call(self, index: int, kind: str, item: Json) -> ToolCall:
        if kind in CALL_OBJECT:
            return ToolCall(kind.removesuffix("_call"), dumps(item.get(CALL_OBJECT[kind])).decode())
        arguments = text_in(item, CALL_TEXT[kind]) or "".join(self._fragments.get(index, ()))
        return ToolCall(text_in(item, "name"), arguments, text_in(item, "call_id"))

    def _part(
        self,
        index: int,
        number: int,
        part: Any,
        payload: Payload,
        events: list[Event],
        *,
        final: bool,
    ) -> None:
        if not isinstance(part, dict):
            raise malformed("a content part is not an object")
        if kind := TEXT_KINDS.get(str(part.get("type"))):
            self._copy(self._text(index, kind, number), part, payload, events, final=final)
        payload.strays.add_deep(part, {"logprobs"} if kind else set())

    def _text(self, index: int, kind: TextKind, number: int) -> Text:
        key = index, kind.event, number
        if key not in self._texts:
            thought = "reasoning" in kind.event
            channel = Channel(0, "reasoning" if thought else "content", "/".join(map(str, key)))
            self._texts[key] = Text(channel, kind, index, number)
        return self._texts[key]

    @staticmethod
    def _copy(
        text: Text, node: Json, payload: Payload, events: list[Event], *, final: bool
    ) -> None:
        whole, node[text.kind.key] = text_in(node, text.kind.key), ""
        seen = "".join(text.original)
        if not text.closed and whole.startswith(seen) and (more := whole[len(seen) :]):
            text.original = [whole]
            events.append(Delta(text.channel, more))
        if final and not text.closed:
            text.closed = True
            events.append(Close(text.channel))
        payload.texts.append((text, node))


def _number(node: Json, key: str) -> int:
    if type(value := node.get(key, 0)) is not int:
        raise malformed(f"`{key}` is not a number")
    return value
