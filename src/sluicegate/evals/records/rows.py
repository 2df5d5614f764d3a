"""Records as the rows of a file."""

from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

from sluicegate.core import Conversation, Decision, Exchange
from sluicegate.core.findings import SEVERITY, Direction
from sluicegate.evals.records.columns import label_columns
from sluicegate.store import Record
from sluicegate.wire.chat import encode_conversation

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
