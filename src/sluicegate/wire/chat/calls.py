"""Joins the fragments of a choice's tool calls."""

from dataclasses import dataclass, field
from typing import Any

from sluicegate.core import ToolCall
from sluicegate.wire.codec import Json, dumps, loads
from sluicegate.wire.dialect import malformed, text_in
from sluicegate.wire.fields import Strays

_TEXT_KEYS = {"function": "arguments", "custom": "input"}
_KNOWN = frozenset({"index", "id", "type", *_TEXT_KEYS})


@dataclass(slots=True)
class PartialCall:
    """One call. `legacy` is the older `function_call`, which has no id or index."""

    legacy: bool = False
    id: str = ""
    name: str = ""
    kind: str = "function"
    as_object: bool = False
    pieces: list[str] = field(default_factory=list)
    fragments: list[Json] = field(default_factory=list)

    def add(self, fragment: Json, strays: Strays) -> int:
        """Take one fragment, and say how many characters it added."""
        self.fragments.append(fragment)
        strays.add_deep(fragment, _KNOWN)
        self.id = self.id or text_in(fragment, "id")
        size = 0
        for kind, key in _TEXT_KEYS.items():
            if (inner := fragment.get(kind)) is None:
                continue
            if not isinstance(inner, dict):
                raise malformed("a tool call is not an object")
            strays.add(inner, {"name", key})
            self.kind = kind
            if (name := text_in(inner, "name")) != self.name:  # some servers repeat it
                self.name += name
            self.as_object = isinstance(inner.get(key), dict | list)
            piece = dumps(inner[key]).decode() if self.as_object else text_in(inner, key)
            self.pieces.append(piece)
            size += len(name) + len(piece)
        return size

    def whole(self) -> ToolCall:
        return ToolCall(self.name, "".join(self.pieces), self.id)

    def render(self, call: ToolCall) -> Json:
        """The provider's own fields, around the call as the guard released it."""
        merged: Json = {}
        inner: Json = {}
        for fragment in self.fragments:
            inner |= fragment.get(self.kind) or {}
            merged |= {
                key: value
                for key, value in fragment.items()
                if key not in _TEXT_KEYS and (value or key not in merged)
            }
        whole_object = self.as_object and not any(self.pieces[:-1])
        text = loads(call.arguments) if whole_object else call.arguments
        inner |= {"name": call.name, _TEXT_KEYS[self.kind]: text}
        if self.legacy:
            return inner
        return merged | ({"id": call.id} if call.id else {}) | {self.kind: inner}


class CallAssembler:
    """Fragments interleave and can split an escape, so a call is whole only when its choice is."""

    def __init__(self) -> None:
        self.calls: list[PartialCall] = []
        self.size = 0
        self._by_index: dict[Any, PartialCall] = {}

    def take(self, message: Json, strays: Strays, *, streamed: bool) -> None:
        """Move the calls out of a message or delta."""
        if legacy := message.get("function_call"):
            del message["function_call"]
            if "legacy" not in self._by_index:
                self._open("legacy").legacy = True
            self.size += self._by_index["legacy"].add({"function": legacy}, strays)
        if fragments := message.get("tool_calls"):
            del message["tool_calls"]
            if not isinstance(fragments, list) or not all(type(f) is dict for f in fragments):
                raise malformed("`tool_calls` is not a list of objects")
            for fragment in fragments:
                call = self._continued(fragment) if streamed else None
                self.size += 1 + (call or self._open(_index(fragment))).add(fragment, strays)

    def _continued(self, fragment: Json) -> PartialCall | None:
        # Gemini leaves `index` out or repeats it, so a name can also start a new call.
        call = self._by_index.get(_index(fragment))
        inner = fragment.get("function")
        if call and isinstance(inner, dict) and inner.get("name"):
            new_id = call.id and fragment.get("id") not in (None, "", call.id)
            if new_id or (not call.id and "index" not in fragment and any(call.pieces)):
                return None
        return call

    def _open(self, index: Any) -> PartialCall:
        call = self._by_index[index] = PartialCall()
        self.calls.append(call)
        return call


def _index(fragment: Json) -> int | None:
    index = fragment.get("index")
    if not isinstance(index, int | None):
        raise malformed("a tool call's `index` is not a number")
    return index
