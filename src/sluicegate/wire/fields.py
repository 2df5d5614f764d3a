"""Reads the texts of a provider's JSON so that edits can be written back where they came from.

A dialect has one function from a body to a `Conversation`, and takes every text through
`Fields`. To write edits back, the same function runs again over `_Slots`, which answers with
slot numbers in place of texts. Reading and writing therefore cannot disagree.
"""

from collections.abc import Callable, Iterator, Set
from functools import partial
from typing import Any

from sluicegate.core import Conversation, InputError
from sluicegate.wire.codec import Json, dumps, loads

_SEALED = frozenset(
    {"encrypted_content", "encrypted_index", "signature", "thought_signature", "partial_image_b64"}
)
OPAQUE = _SEALED | {"type"}
"""Keys whose values only the provider can read, and that an edit would break."""

_SETTINGS = frozenset({
    "frequency_penalty", "logprobs", "max_completion_tokens", "max_output_tokens", "max_tokens",
    "parallel_tool_calls", "presence_penalty", "seed", "store", "temperature", "top_k",
    "top_logprobs", "top_p",
})  # fmt: skip


class Fields:
    """Takes texts out of a body, refusing shapes that could hide one.

    Attributes:
        allowed: Top-level fields that the policy lets through unscanned.
        attachments: How many images, sounds and files were met. They cannot be scanned.
    """

    def __init__(self, allowed: Set[str] = frozenset()) -> None:
        self.allowed = allowed
        self.attachments = 0

    def text(self, node: Any, key: str | int) -> str:
        """A string field, or empty when it is absent."""
        value = node.get(key) if type(node) is dict else node[key]
        if type(value) is str:
            return value
        if value is None:
            return ""
        raise InputError(f"`{key}` must be a string.")

    def document(self, node: Any, key: str | int) -> str:
        """A field of any type as JSON text, or empty when it is absent."""
        value = node.get(key) if type(node) is dict else node[key]
        return "" if value is None else dumps(value).decode()

    def rest(self, node: Json, known: Set[str]) -> tuple[str, ...]:
        """The fields outside `known` as one JSON document, if any could hold text."""
        keys = _other_keys(node, known)
        return (dumps({key: node[key] for key in keys}).decode(),) if keys else ()

    def rest_around_signatures(self, node: Json, known: Set[str]) -> list[str]:
        """Like `rest`, for what a model wrote: its signatures must go back as they came."""
        if node.keys() <= known:
            return []
        return [text for found in _around_opaque(node, known) for text in self.rest(*found)]


def _other_keys(node: Json, known: Set[str]) -> list[str]:
    if node.keys() <= known:
        return []
    keys = [key for key in node if key not in known]
    for key in keys:
        # Go servers match keys in any case, so they might read `Content` where we read `content`.
        if key.casefold() in known:
            raise InputError(f"Write `{key.casefold()}` in lower case.")
    return [key for key in keys if node[key] is not None]


def objects(node: Json, key: str) -> list[Json]:
    """A field that must be a list of objects, or empty when it is absent."""
    value = node.get(key)
    if value is None:
        return []
    if type(value) is not list or not all(type(item) is dict for item in value):
        raise InputError(f"`{key}` must be a list of objects.")
    return value


def member(node: Json, key: str) -> Json:
    """A field that must be an object."""
    value = node.get(key)
    if not isinstance(value, dict):
        raise InputError(f"`{key}` must be an object.")
    return value


def settings(body: Json) -> set[str]:
    """The well-known top-level numbers and switches. A seed is not a card number."""
    return {key for key in _SETTINGS & body.keys() if isinstance(body[key], int | float)}


def is_inline_data(url: Any) -> bool:
    """Whether a URL is a base64 file, which is forwarded without being scanned."""
    return isinstance(url, str) and url.startswith("data:") and ";base64," in url[:128]


class _Slots(Fields):
    def __init__(self, allowed: Set[str]) -> None:
        super().__init__(allowed)
        self.writers: list[Callable[[str], None]] = []

    def _slot(self, write: Callable[[str], None]) -> str:
        self.writers.append(write)
        return str(len(self.writers) - 1)

    def text(self, node: Any, key: str | int) -> str:
        return self._slot(partial(node.__setitem__, key))

    def document(self, node: Any, key: str | int) -> str:
        return self._slot(lambda text: node.__setitem__(key, loads(text)))

    def rest(self, node: Json, known: Set[str]) -> tuple[str, ...]:
        keys = _other_keys(node, known)
        return (self._slot(lambda text: _swap(node, keys, loads(text))),) if keys else ()


def _swap(node: Json, keys: list[str], replacement: Json) -> None:
    for key in keys:
        del node[key]
    node.update(replacement)


def write_back(
    body: Json,
    read: Callable[[Json, Fields], Conversation],
    allowed: Set[str],
    original: Conversation,
    edited: Conversation,
) -> None:
    """Patch `body`, which `read` turned into `original`, to say what `edited` says."""
    slots = _Slots(allowed)
    numbered = read(body, slots)
    for slot, old, new in zip(_texts(numbered), _texts(original), _texts(edited), strict=True):
        if new != old:
            slots.writers[int(slot)](new)


def _texts(conversation: Conversation) -> Iterator[str]:
    for message in conversation.messages:
        yield from (*message.parts, message.call_id, *message.reasoning, *message.extras)
        for call in message.calls:
            yield from (call.name, call.arguments, call.id)
    for tool in conversation.tools:
        yield from (tool.name, tool.description, tool.parameters)
    yield from conversation.extras


class Strays:
    """Collects the unknown fields of one reply payload, to be scanned as one document."""

    def __init__(self) -> None:
        self._places: list[tuple[Json, list[str]]] = []
        self._document = ""

    def add(self, node: Json, known: Set[str]) -> None:
        if not node.keys() <= known:
            keys = [key for key in node if key not in known and _has_text(node[key])]
            if keys:
                self._places.append((node, keys))

    def add_deep(self, node: Json, known: Set[str] = frozenset()) -> None:
        """Like `add`, passing over labels and opaque data at every depth."""
        for inner, skipped in _around_opaque(node, known):
            self.add(inner, skipped)

    def document(self) -> str:
        if self._places:
            groups = [{key: node[key] for key in keys} for node, keys in self._places]
            self._document = dumps(groups).decode()
        return self._document

    def write_back(self, document: str) -> None:
        if document != self._document:
            for (node, keys), group in zip(self._places, loads(document), strict=True):
                _swap(node, keys, group)


def _around_opaque(node: Json, known: Set[str]) -> Iterator[tuple[Json, Set[str]]]:
    """The node and those inside it that hold opaque data, each with the keys not to read."""
    nested = [key for key in node if key not in known and _holds_opaque(node[key])]
    yield node, {*known, *nested, *OPAQUE, *(["data"] if _is_encrypted(node) else [])}
    for key in nested:
        for child in node[key] if isinstance(node[key], list) else [node[key]]:
            yield from _around_opaque(child, frozenset())


def _is_encrypted(node: Json) -> bool:
    return node.get("type") in ("reasoning.encrypted", "redacted_thinking")


def _holds_opaque(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return all(type(item) is dict for item in items) and any(
        item.keys() & _SEALED or _is_encrypted(item) or any(map(_holds_opaque, item.values()))
        for item in items
    )


def _has_text(value: Any) -> bool:
    return bool(value) and isinstance(value, str | list | dict)
