"""Reads the content blocks of the Responses and Messages APIs, whose kinds keep growing."""

from dataclasses import dataclass, field
from typing import Any

from sluicegate.core import InputError, Message, ToolCall
from sluicegate.wire.codec import Json
from sluicegate.wire.fields import OPAQUE, Fields, is_inline_data

_TEXT = ("text", "refusal", "stdout", "stderr", "logs")
_NESTED = ("source", "content", "output", "outputs", "results", "citations")
_PROVIDERS = ("_result", "_call", "encrypted_content")  # how the types of their blocks end
_ATTACHMENTS = frozenset(
    {"image", "base64", "url", "file", "input_image", "input_file", "input_audio",
     "computer_screenshot", "image_generation_call"}
)  # fmt: skip
_BINARY = {
    "base64": "data",
    "redacted_thinking": "data",
    "input_file": "file_data",
    "input_audio": "input_audio",
    "image_generation_call": "result",
}


@dataclass(slots=True)
class Turn:
    """A message being gathered from blocks. What is not known to be prose is scanned as JSON."""

    role: str
    fields: Fields
    call_id: str = ""
    parts: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)

    def add(self, node: Any, key: str | int) -> None:
        """Take `node[key]`: a string, a block, or a list of either."""
        value = node.get(key) if isinstance(node, dict) else node[key]
        if isinstance(value, str):
            self.parts.append(self.fields.text(node, key))
        elif isinstance(value, list):
            for index in range(len(value)):
                self.add(value, index)
        elif isinstance(value, dict):
            self.block(value)
        elif value is not None:
            self.extras.append(self.fields.document(node, key))

    def block(self, block: Json, *taken: str) -> None:
        """Take a block, less the keys that the caller has dealt with."""
        kind = kind_of(block)
        if kind.endswith("_embeds"):
            raise InputError("A part with embeddings is refused: the guard cannot read it.")
        self.fields.attachments += kind in _ATTACHMENTS
        # Only a provider seals anything. From a user or a tool, `signature` is an ordinary key.
        sealed = self.role == "assistant" or (self.role == "tool" and kind.endswith(_PROVIDERS))
        known = {*taken, "type", *(OPAQUE if sealed else ())}
        if kind in _BINARY:
            known.add(_BINARY[kind])
        if is_inline_data(block.get("image_url")):
            known.add("image_url")
        # A plain-text document keeps its text in `source.data`.
        for key in (*_TEXT, *_NESTED, *(["data"] if kind == "text" else [])):
            is_address = key == "source" and isinstance(block.get(key), str)
            if key in block and key not in taken and not is_address:
                known.add(key)
                if key == "citations":
                    self._citations(block)
                else:
                    self.add(block, key)
        self.extras += self.fields.rest(block, known)

    def _citations(self, block: Json) -> None:
        cited = block["citations"]
        if isinstance(cited, list) and all(isinstance(each, dict) for each in cited):
            for citation in cited:
                self.extras += self.fields.rest(citation, OPAQUE)
        else:
            self.extras.append(self.fields.document(block, "citations"))

    def call(self, block: Json, arguments: str, id: str) -> None:
        take = self.fields.text if isinstance(block.get(arguments), str) else self.fields.document
        name, id_text = self.fields.text(block, "name"), self.fields.text(block, id)
        self.calls.append(ToolCall(name, take(block, arguments), id_text))
        self.extras += self.fields.rest(block, {"type", "name", arguments, id})

    def message(self) -> Message:
        return Message(
            self.role,
            tuple(self.parts),
            tuple(self.calls),
            self.call_id,
            reasoning=tuple(self.reasoning),
            extras=tuple(self.extras),
        )


def kind_of(block: Json) -> str:
    kind = block.get("type") or ""
    if not isinstance(kind, str):
        raise InputError("A block's `type` must be a string.")
    return kind


def role_of(message: Json) -> str:
    role = message.get("role")
    if role not in ("system", "developer", "user", "assistant"):
        raise InputError("A message's `role` must be system, developer, user or assistant.")
    return str(role)


def system_turn(body: Json, key: str, fields: Fields) -> list[Message]:
    """The system prompt that stands outside the messages, if there is one."""
    if not body.get(key):
        return []
    turn = Turn("system", fields)
    turn.add(body, key)
    return [turn.message()]
