"""A reply in each dialect, whole or as the events of a stream."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sluicegate.wire.codec import Json, loads


@dataclass(frozen=True, slots=True)
class Draft:
    """A reply in the pieces that it streams in. `calls` pair a name with argument fragments."""

    text: Sequence[str] = ()
    reasoning: Sequence[str] = ()
    calls: Sequence[tuple[str, Sequence[str]]] = ()


Rendered = tuple[Json, list[Json]]
"""The whole body, and the stream's events."""


def _chat(draft: Draft, request: Json) -> Rendered:
    def wrap(kind: str, key: str, message: Json, finish: str | None) -> Json:
        choice = {"index": 0, key: message, "finish_reason": finish}
        return {"id": "echo", "object": kind, "created": 1, "model": "echo", "choices": [choice]}

    deltas: list[Json] = [{"role": "assistant"}]
    deltas += [{"reasoning": piece} for piece in draft.reasoning]
    deltas += [{"content": piece} for piece in draft.text]
    calls = []
    for index, (name, pieces) in enumerate(draft.calls):
        call = {"id": f"call_{index}", "type": "function"}
        calls.append(call | {"function": {"name": name, "arguments": "".join(pieces)}})
        fragments: list[Json] = [call | {"function": {"name": name}}]
        fragments += [{"function": {"arguments": piece}} for piece in pieces]
        deltas += [{"tool_calls": [{"index": index, **fragment}]} for fragment in fragments]
    finish = "tool_calls" if calls else "stop"
    texts = {"content": "".join(draft.text), "reasoning": "".join(draft.reasoning)}
    message = {"role": "assistant", **texts, "tool_calls": calls}
    events = [wrap("chat.completion.chunk", "delta", delta, None) for delta in deltas]
    events.append(wrap("chat.completion.chunk", "delta", {}, finish))
    return wrap("chat.completion", "message", message, finish), events


def _responses(draft: Draft, request: Json) -> Rendered:
    output: list[Json] = []
    events: list[Json] = []

    def add(begun: Json, item: Json, *inner: tuple[str, Json]) -> None:
        about = {"item_id": item["id"], "output_index": len(output)}
        events.append(
            {
                "type": "response.output_item.added",
                "output_index": len(output),
                "item": item | begun,
            }
        )
        events.extend({"type": f"response.{name}", **about, **fields} for name, fields in inner)
        events.append(
            {"type": "response.output_item.done", "output_index": len(output), "item": item}
        )
        output.append(item)

    def add_text(
        item: Json, listed_in: str, part: Json, names: tuple[str, str], pieces: Sequence[str]
    ) -> None:
        at, whole = {f"{listed_in}_index": 0}, "".join(pieces)
        add(
            {listed_in: [], "status": "in_progress"},
            item | {listed_in: [part | {"text": whole}], "status": "completed"},
            (f"{names[0]}.added", at | {"part": part | {"text": ""}}),
            *((f"{names[1]}.delta", at | {"delta": piece, "logprobs": []}) for piece in pieces),
            (f"{names[1]}.done", at | {"text": whole, "logprobs": []}),
            (f"{names[0]}.done", at | {"part": part | {"text": whole}}),
        )

    if draft.reasoning:
        names = ("reasoning_summary_part", "reasoning_summary_text")
        add_text(
            {"id": "rs_0", "type": "reasoning"},
            "summary",
            {"type": "summary_text"},
            names,
            draft.reasoning,
        )
    if draft.text:
        message = {"id": "msg_0", "type": "message", "role": "assistant"}
        part = {"type": "output_text", "annotations": []}
        add_text(message, "content", part, ("content_part", "output_text"), draft.text)
    for index, (name, pieces) in enumerate(draft.calls):
        call = {"id": f"fc_{index}", "type": "function_call", "call_id": f"call_{index}"}
        add(
            {"arguments": "", "status": "in_progress"},
            call | {"name": name, "arguments": "".join(pieces), "status": "completed"},
            *(("function_call_arguments.delta", {"delta": piece}) for piece in pieces),
            ("function_call_arguments.done", {"name": name, "arguments": "".join(pieces)}),
        )
    echoed = {key: request.get(key) for key in ("instructions", "tools", "metadata")}
    response = {"id": "resp_echo", "object": "response", "created_at": 1, "model": "echo", **echoed}
    usage = {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}
    whole = response | {"status": "completed", "output": output, "usage": usage}
    begun = response | {"status": "in_progress", "output": []}
    events = [
        {"type": "response.created", "response": begun},
        *events,
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _messages(draft: Draft, request: Json) -> Rendered:
    content: list[Json] = []
    events: list[Json] = []

    def add(block: Json, begun: Json, deltas: list[Json]) -> None:
        at = {"index": len(content)}
        events.append({"type": "content_block_start", **at, "content_block": block | begun})
        events.extend({"type": "content_block_delta", **at, "delta": delta} for delta in deltas)
        events.append({"type": "content_block_stop", **at})
        content.append(block)

    if draft.reasoning:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in draft.reasoning]
        add(
            {"type": "thinking", "thinking": "".join(draft.reasoning), "signature": "c2ln"},
            {"thinking": "", "signature": ""},
            [*deltas, {"type": "signature_delta", "signature": "c2ln"}],
        )
    if draft.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in draft.text]
        add({"type": "text", "text": "".join(draft.text)}, {"text": ""}, deltas)
    for index, (name, pieces) in enumerate(draft.calls):
        call = {"type": "tool_use", "id": f"call_{index}", "name": name}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        add(call | {"input": loads("".join(pieces))}, {"input": {}}, deltas)
    usage = {"input_tokens": 7, "output_tokens": 2}
    message = {
        "id": "msg_echo",
        "type": "message",
        "role": "assistant",
        "model": "echo",
        "usage": usage,
    }
    ending = {"stop_reason": "tool_use" if draft.calls else "end_turn", "stop_sequence": None}
    events = [
        {"type": "message_start", "message": message | {"content": []}},
        *events,
        {"type": "message_delta", "delta": ending, "usage": usage},
        {"type": "message_stop"},
    ]
    return message | {"content": content} | ending, events


RENDERERS: dict[str, Callable[[Draft, Json], Rendered]] = {
    "chat": _chat,
    "responses": _responses,
    "messages": _messages,
}

_ECHOES = ("instructions", "tools", "metadata")
_STREAMED = ("content", "reasoning", "arguments", "delta", "text", "thinking", "partial_json")


def readings(payloads: Sequence[Any]) -> list[str]:
    """Every string in these payloads, and the pieces under each streamed key joined up.

    This reads the bytes on the wire without the dialects, so it cannot share a mistake of theirs.
    """
    strings: dict[str, list[str]] = {}

    def walk(node: Any, key: str) -> None:
        if isinstance(node, dict):
            echoing = node.get("object") == "response"
            for name, value in node.items():
                if not (echoing and name in _ECHOES):
                    walk(value, name)
        elif isinstance(node, list):
            for item in node:
                walk(item, key)
        elif isinstance(node, str):
            strings.setdefault(key, []).append(node)

    walk(list(payloads), "")
    joined = ["".join(strings[key]) for key in _STREAMED if key in strings]
    return [*joined, *(text for texts in strings.values() for text in texts)]
