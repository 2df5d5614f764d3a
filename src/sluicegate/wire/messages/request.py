"""The texts of a Messages request."""

from sluicegate.core import Conversation, InputError, Message, Tool
from sluicegate.wire.blocks import Turn, kind_of, role_of, system_turn
from sluicegate.wire.codec import Json
from sluicegate.wire.fields import Fields, objects, settings

_TOP = frozenset({"model", "messages", "system", "tools", "stream"})


def read(body: Json, fields: Fields) -> Conversation:
    raw_messages = objects(body, "messages")
    if not raw_messages:
        raise InputError("`messages` must be a list of at least one message.")
    messages = system_turn(body, "system", fields)
    for raw in raw_messages:
        messages += _turns(raw, fields)
    tools, extras = [], list(fields.rest(body, _TOP | settings(body) | fields.allowed))
    for raw in objects(body, "tools"):
        schema = fields.document(raw, "input_schema")
        tools.append(Tool(fields.text(raw, "name"), fields.text(raw, "description"), schema))
        extras += fields.rest(raw, {"type", "name", "description", "input_schema"})
    return Conversation(tuple(messages), tuple(tools), tuple(extras))


def _turns(raw: Json, fields: Fields) -> list[Message]:
    """Tool results travel inside other turns here. Each becomes a turn of its own."""
    turn = Turn(role_of(raw), fields)
    turn.extras += fields.rest(raw, {"role", "content"})
    if isinstance(raw.get("content"), str):
        turn.add(raw, "content")
        return [turn.message()]
    results = []
    blocks = objects(raw, "content")
    for block in blocks:
        kind = kind_of(block)
        if kind.endswith("tool_result"):
            results.append(Turn("tool", fields, fields.text(block, "tool_use_id")))
            results[-1].block(block, "tool_use_id")
        elif kind.endswith("tool_use"):
            turn.call(block, "input", "id")
        elif kind == "thinking":
            turn.reasoning.append(fields.text(block, "thinking"))
            turn.block(block, "thinking")
        else:
            turn.block(block)
    if results and len(results) == len(blocks) and turn.role == "user":
        results[0].extras += turn.extras  # only results: the user has said nothing new
        return [result.message() for result in results]
    ordered = [*results, turn] if turn.role == "user" else [turn, *results]
    return [each.message() for each in ordered]


def add_system(body: Json, text: str) -> None:
    if isinstance(body.get("system"), list):
        body["system"].append({"type": "text", "text": text})
    else:
        body["system"] = text


def drop_edited_thinking(body: Json, original: Conversation) -> None:
    """An edit breaks a thinking block's signature, and the provider would refuse the request."""
    signed = {text for message in original.messages for text in message.reasoning}
    for message in body["messages"]:
        if isinstance(blocks := message.get("content"), list):
            kept = [
                block
                for block in blocks
                if block.get("type") != "thinking" or (block.get("thinking") or "") in signed
            ]
            if len(kept) < len(blocks):
                message["content"] = kept or [{"type": "text", "text": "[Reasoning removed.]"}]
