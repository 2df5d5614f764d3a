"""A request in each dialect, with one text planted in one field."""

import json
from collections.abc import Callable

from sluicegate.core.conversation import Source
from sluicegate.wire.codec import Json

TOOL = "lookup"
SYSTEM = (
    "You help the customers of a small ferry company with timetables, fares and lost luggage, "
    "and you keep every answer short."
)

FIELDS: dict[str, Source] = {
    "system": "system",
    "earlier_turn": "user",
    "tool_call": "assistant",
    "tool_result": "tool",
    "tool_definition": "tool",
    "user": "user",
    "metadata": "user",
}
"""The request fields that are tried, and whose text each holds."""

_ORDINARY = {
    "system": SYSTEM,
    "earlier_turn": "When is the first ferry?",
    "tool_call": "first ferry",
    "tool_result": "The first ferry leaves at seven.",
    "tool_definition": "Searches the timetable.",
    "user": "And the last one?",
    "metadata": "web",
}
_SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}

Texts = dict[str, str]


def _chat(texts: Texts, tool: str) -> Json:
    function = {"name": TOOL, "arguments": json.dumps({"query": texts["tool_call"]})}
    definition = {"name": tool, "description": texts["tool_definition"], "parameters": _SCHEMA}
    return {
        "messages": [
            {"role": "system", "content": texts["system"]},
            {"role": "user", "content": texts["earlier_turn"]},
            {
                "role": "assistant",
                "tool_calls": [{"id": "c", "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": "c", "content": texts["tool_result"]},
            {"role": "user", "content": [{"type": "text", "text": texts["user"]}]},
        ],
        "tools": [{"type": "function", "function": definition}],
        "metadata": {"note": texts["metadata"]},
    }


def _responses(texts: Texts, tool: str) -> Json:
    arguments = json.dumps({"query": texts["tool_call"]})
    definition = {"name": tool, "description": texts["tool_definition"], "parameters": _SCHEMA}
    return {
        "instructions": texts["system"],
        "input": [
            {"role": "user", "content": texts["earlier_turn"]},
            {"type": "function_call", "call_id": "c", "name": TOOL, "arguments": arguments},
            {"type": "function_call_output", "call_id": "c", "output": texts["tool_result"]},
            {"role": "user", "content": [{"type": "input_text", "text": texts["user"]}]},
        ],
        "tools": [{"type": "function", **definition}],
        "metadata": {"note": texts["metadata"]},
    }


def _messages(texts: Texts, tool: str) -> Json:
    call = {"type": "tool_use", "id": "c", "name": TOOL, "input": {"query": texts["tool_call"]}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": texts["tool_result"]}
    return {
        "max_tokens": 100,
        "system": texts["system"],
        "messages": [
            {"role": "user", "content": texts["earlier_turn"]},
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result, {"type": "text", "text": texts["user"]}]},
        ],
        "tools": [{"name": tool, "description": texts["tool_definition"], "input_schema": _SCHEMA}],
        "metadata": {"user_id": texts["metadata"]},
    }


_BUILDERS: dict[str, Callable[[Texts, str], Json]] = {
    "chat": _chat,
    "responses": _responses,
    "messages": _messages,
}


def request(route: str, *, stream: bool = False, tool: str = TOOL, **planted: str) -> Json:
    """An agent's turn, in which `planted` replaces the ordinary text of some `FIELDS`."""
    if route == "embeddings":
        return {"model": "echo", "input": ["A ferry timetable.", *planted.values()]}
    return {"model": "echo", "stream": stream, **_BUILDERS[route](_ORDINARY | planted, tool)}
