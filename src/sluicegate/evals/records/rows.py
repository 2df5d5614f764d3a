"""Records as the rows of a file, and rows as exchanges."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sluicegate.core import Conversation, Decision, Exchange, InputError, Reply, ToolCall
from sluicegate.core.findings import SEVERITY, Direction
from sluicegate.evals.datasets import (
    PROMPT_COLUMNS,
    RESPONSE_COLUMNS,
    Row,
    read_rows,
    read_turns,
    to_conversation,
)
from sluicegate.evals.datasets.turns import PROMPT
from sluicegate.evals.records.columns import label_columns
from sluicegate.store import Record
from sluicegate.wire.chat import decode_conversation, encode_conversation

TEXT_COLUMNS = ("messages", "tools", "role", "system", "response_calls", "response_reasoning")

_ROLES = ("system", "developer", "user", "assistant", "tool")


def side_action(decision: Decision, side: Direction) -> str:
    """The strictest thing done on one side; `replace` for a withheld turn, `error` on a fault."""
    if any(error.direction == side for error in decision.errors):
        return "error"
    actions = [found.action for found in decision.findings if found.direction == side]
    action = max(actions, key=SEVERITY.index, default="allow")
    if side == "input" and action == "block" and decision.replaced:
        output_blocked = side_action(decision, "output") in ("block", "error")
        return "replace" if decision.action != "block" or output_blocked else "block"
    return action


def to_row(record: Record) -> dict[str, Any]:
    """All that is known of a record. An imported one keeps its own `id` and columns."""
    row: dict[str, Any] = {"id": record.id, "record_id": record.id}
    if record.has_text and record.exchange.conversation.messages:
        row |= _text(record.exchange)
    else:
        row["has_text"] = False
    row |= {name: value for name, value in record.fields.items() if name == "id" or name not in row}
    row |= {"dataset": record.dataset} if record.dataset else _traffic(record)
    return row | label_columns(record)


def _text(exchange: Exchange) -> dict[str, Any]:
    conversation, reply = exchange.conversation, exchange.generated
    row: dict[str, Any] = {"prompt": exchange.prompt, "response": reply.text}
    if intent := exchange.context.get("intent"):
        row["intent"] = intent
    messages = tuple(
        replace(turn, role=turn.role if turn.role in _ROLES else turn.source, images=())
        for turn in conversation.messages
    )
    encoded = encode_conversation(Conversation(messages, conversation.tools))
    if (
        encoded != encode_conversation(Conversation.of(exchange.prompt))
        or not row["prompt"].strip()
    ):
        row |= encoded
    if reply.calls:
        row["response_calls"] = [asdict(call) for call in reply.calls]
    if reply.reasoning:
        row["response_reasoning"] = reply.reasoning
    if exchange.delivered and exchange.delivered.text != reply.text:
        row["delivered"] = exchange.delivered.text
    return row


def _traffic(record: Record) -> dict[str, Any]:
    decision = record.exchange.decision
    row: dict[str, Any] = {
        "created": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="seconds"),
        "policy": record.policy,
        "key": record.key,
        "route": record.route,
        "model": record.model,
        "outcome": record.outcome,
        "input_action": side_action(decision, "input"),
        "output_action": side_action(decision, "output"),
        "findings": [
            {name: value for name, value in asdict(found).items() if name != "span"}
            for found in decision.findings
        ],
        "scores": dict(decision.scores),
        "verdicts": [asdict(verdict) for verdict in record.verdicts],
    }
    for verdict in record.verdicts:
        row[f"verdict_{verdict.judge}_score"] = verdict.score
        row[f"verdict_{verdict.judge}_flagged"] = verdict.flagged
    return row


def exchange_rows(path: Path) -> Iterator[Row]:
    return read_rows(path, columns=("id", *PROMPT_COLUMNS, *RESPONSE_COLUMNS))


def lacks_text(row: Row) -> bool:
    """Whether this is the export of a record whose text was not kept."""
    return row.has("record id") and row.flag("has text") is False


def text_columns(row: Row) -> list[str]:
    """The names that `read_exchange` uses in this row."""
    used = (row.column(*PROMPT), row.column(*RESPONSE_COLUMNS))
    return [*TEXT_COLUMNS, *filter(None, used)]


def read_exchange(row: Row, *, need_reply: bool) -> Exchange:
    """A row's conversation, tool calls included, and its reply: a column, or the last turn."""
    conversation = _conversation(row)
    column = row.column(*RESPONSE_COLUMNS)
    *earlier, last = conversation.messages
    if column is None and earlier and last.role == "assistant":
        shorter = replace(conversation, messages=tuple(earlier))
        return Exchange(shorter, Reply(last.text, calls=last.calls))
    text = ""
    if need_reply or row.get(column or "response") is not None:
        text = row.text(column or "response", allow_empty=True)
    try:
        calls = tuple(
            ToolCall(str(call["name"]), str(call["arguments"]), str(call.get("id", "")))
            for call in read_structure(row, "response_calls") or ()
        )
    except (TypeError, KeyError):
        raise row.error("'response_calls' must be a list of {name, arguments} objects") from None
    return Exchange(conversation, Reply(text, row.optional_text("response_reasoning") or "", calls))


def _conversation(row: Row) -> Conversation:
    messages = read_structure(row, "messages")
    plain = not isinstance(messages, list) or all(
        not isinstance(turn, dict)
        or not (
            isinstance(turn.get("content"), list) or turn.keys() & {"tool_calls", "tool_call_id"}
        )
        for turn in messages
    )
    if not messages or (plain and row.get("tools") is None):
        return to_conversation(read_turns(row))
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
