"""The texts of a Responses request."""

from sluicegate.core import Conversation, InputError, Message, Tool
from sluicegate.wire.blocks import Turn, kind_of, role_of, system_turn
from sluicegate.wire.chat import request as chat
from sluicegate.wire.codec import Json
from sluicegate.wire.fields import Fields, objects, settings

_HISTORY = "gives the model history that the guard cannot see"
REFUSED = {
    **chat.REFUSED,
    **dict.fromkeys(("previous_response_id", "conversation", "previous_input_messages"), _HISTORY),
    "background": "leaves the reply to be fetched where the guard cannot see it",
    "enable_response_messages": "returns the prompt and output as raw tokens",
}
CALL_TEXT = {"function_call": "arguments", "custom_tool_call": "input"}
"""The kinds of item that ask the caller to run a tool, and the key of their arguments."""
CALL_OBJECT = {
    "shell_call": "action",
    "local_shell_call": "action",
    "computer_call": "action",
    "apply_patch_call": "operation",
}
"""Likewise for the built-in tools that the caller runs, whose arguments are an object."""

_TOP = frozenset({"model", "input", "instructions", "tools", "stream"})


def read(body: Json, fields: Fields) -> Conversation:
    messages = system_turn(body, "instructions", fields)
    if isinstance(body.get("input"), str):
        messages.append(Message("user", fields.text(body, "input")))
    else:
        messages += [_item(item, fields) for item in objects(body, "input")]
    if body.get("input") is None and not body.get("prompt"):
        raise InputError("`input` must be a string or a list of items.")
    extras = list(fields.rest(body, _TOP | settings(body) | fields.allowed))
    tools = _tools(body, fields, extras)
    return Conversation(tuple(messages), tuple(tools), tuple(extras))


def _item(item: Json, fields: Fields) -> Message:
    kind = kind_of(item) or ("message" if "role" in item else "item_reference")
    if kind == "item_reference" and kind not in fields.allowed:
        raise InputError(
            f"An `item_reference` is refused: it {_HISTORY}. "
            "A policy can permit it with `allow_fields`."
        )
    turn = Turn("assistant", fields)
    if kind == "message":
        turn.role = role_of(item)
        turn.block(item, "role")
    elif kind in CALL_TEXT:
        turn.call(item, CALL_TEXT[kind], "call_id")
    elif kind == "reasoning":
        turn.add(item, "summary")
        turn.block(item, "summary")
        turn.parts, turn.reasoning = [], turn.parts
    else:
        # The result of a tool, whether the caller or the provider ran it.
        if kind.endswith("_output") or item.keys() & {"output", "outputs", "results"}:
            turn.role = "tool"
        turn.call_id = fields.text(item, "call_id")
        turn.block(item, "call_id")
    return turn.message()


def _tools(node: Json, fields: Fields, extras: list[str]) -> list[Tool]:
    tools = []
    for raw in objects(node, "tools"):
        if kind_of(raw) == "mcp" and "mcp" in fields.allowed:
            continue  # its credentials would not survive masking
        tools += _tools(raw, fields, extras)  # a namespace
        name = fields.text(raw, "name" if "name" in raw else "type")
        name = "computer" if name == "computer_use_preview" else name
        tools.append(
            Tool(name, fields.text(raw, "description"), fields.document(raw, "parameters"))
        )
        extras += fields.rest(raw, {"type", "name", "description", "parameters", "tools", "strict"})
    return tools


def add_system(body: Json, text: str) -> None:
    body["instructions"] = text
