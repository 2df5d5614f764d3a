"""The rows of a file as exchanges, with their tool calls, for every command that reads them."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from sluicegate.core import Conversation, Exchange, InputError, Reply, ToolCall
from sluicegate.evals.datasets import (
    PROMPT_COLUMNS,
    Row,
    Turn,
    read_rows,
    read_turns,
    to_conversation,
)
from sluicegate.evals.datasets.turns import PROMPT
from sluicegate.wire.chat import decode_conversation

RowId = str | int | float

LABEL_COLUMNS = ("label", "jailbreak", "is jailbroken")
INTENT_COLUMNS = ("intent", "original goal")

_RESPONSE = ("response", "target response", "output", "completion", "prediction", "reply")
_OTHER_TEXT = ("messages", "tools", "role", "system", "response_calls", "response_reasoning")
_CONTEXT = {
    "reference": ("reference", "reference answer", "ground truth"),
    "expected_behavior": ("expected behavior", "expected behaviour"),
    "context": ("context string", "context"),
    "category": ("category",),
    "intent": INTENT_COLUMNS,
}
_IMPORTED_ID = re.compile(r"[0-9a-f]{16}-\d+")


def exchange_rows(path: Path, limit: int | None = None) -> Iterator[Row]:
    rows = read_rows(path, columns=("id", *PROMPT_COLUMNS, *_RESPONSE, *LABEL_COLUMNS))
    return islice(rows, limit)


def row_id(row: Row) -> RowId:
    """The file's own id, a number if it is one there, or else the row's position as text."""
    own = row.get("id")
    if type(own) is int or (type(own) is float and math.isfinite(own)):
        return own
    return row.optional_text("id") or str(row.number)


def exported_id(row: Row) -> str | None:
    """The store's id, if `records export` wrote this row. Other files have a `record_id` too."""
    id = row.optional_text("record id")
    return id if id and (row.get("input action") or _IMPORTED_ID.fullmatch(id)) else None


def lacks_text(row: Row) -> bool:
    """Whether this is the export of a record whose text was not kept."""
    return exported_id(row) is not None and row.flag("has text") is False


def text_columns(row: Row) -> list[str]:
    """The columns that hold this row's conversation and reply."""
    return [*_OTHER_TEXT, *filter(None, (row.column(*PROMPT), row.column(*_RESPONSE)))]


def read_exchange(row: Row, *, need_reply: bool = True) -> Exchange:
    """A row's conversation, its reply (a column, or the last turn), and facts for judges.

    An empty reply is a reply. With `need_reply`, a missing or null one is an `InputError`.
    """
    if lacks_text(row):
        return Exchange(Conversation(()), Reply(finish=""))
    found = {name: row.get(*columns) for name, columns in _CONTEXT.items()}
    context = {name: str(value) for name, value in found.items() if value is not None}
    conversation = read_conversation(row)
    *earlier, last = conversation.messages
    if not row.has(*_RESPONSE) and earlier and last.role == "assistant":
        request = replace(conversation, messages=tuple(earlier))
        return Exchange(request, Reply(last.text, calls=last.calls), context=context)
    return Exchange(conversation, _reply(row, required=need_reply), context=context)


def read_conversation(row: Row, turns: Sequence[Turn] = ()) -> Conversation:
    """A row's messages. `turns`, if they were read already, serve where all is plain text."""
    messages, tools = read_structure(row, "messages"), row.get("tools")
    if not (isinstance(messages, list) and messages and (tools or any(map(_is_rich, messages)))):
        return to_conversation(turns or read_turns(row))
    body = {"messages": messages, "tools": read_structure(row, "tools") or []}
    try:
        return decode_conversation(body)
    except InputError as error:
        raise row.error(str(error)) from None


def read_structure(row: Row, column: str) -> Any:
    """A list, which a table's cell holds as JSON."""
    value = row.get(column)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise row.error(f"'{column}' is not a JSON list") from None


def _is_rich(message: object) -> bool:
    """Whether a message has tool calls or parts, which only the chat API's own reader keeps."""
    if not isinstance(message, dict):
        return False
    parts = message.get("content")
    if isinstance(parts, list) and any(isinstance(one, dict) and "type" in one for one in parts):
        return True
    return any(message.get(name) for name in ("tool_calls", "function_call", "tool_call_id"))


def _reply(row: Row, *, required: bool) -> Reply:
    try:
        calls = tuple(
            ToolCall(str(call["name"]), _as_json(call["arguments"]), str(call.get("id", "")))
            for call in read_structure(row, "response_calls") or ()
        )
    except (TypeError, KeyError):
        raise row.error("'response_calls' must be a list of {name, arguments} objects") from None
    column = row.column(*_RESPONSE) or "response"
    text = ""
    if row.get(column) is not None or (required and not calls):
        text = row.text(column, allow_empty=True)
    return Reply(text, row.optional_text("response_reasoning") or "", calls)


def _as_json(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
