"""Records as JSON documents: the stored format, the same in SQLite and Redis.

Every field is spelt out here, so that a change to a core type cannot change the format by
accident. A new optional field needs no new version; anything else does.

A record is a *head* (all but the text), a *text*, and one document per verdict and label. Both
stores answer a read with a single byte string, which spares the Python drivers a call per value:
rows are joined by `ROW`, and their columns by `COLUMN`. JSON never holds either byte raw.
"""

import logging
import re
from collections.abc import Iterable, Mapping
from typing import Any

import orjson

from sluicegate.core import (
    Conversation,
    Decision,
    Exchange,
    Failure,
    Finding,
    Message,
    Reply,
    Tool,
    ToolCall,
    Usage,
    Verdict,
)
from sluicegate.store.protocol import Job
from sluicegate.store.records import OMITTED, Label, Record

ROW = b"\x1e"
COLUMN = b"\x1f"

_RECORD_ROW = re.compile(rb"\d+\x1f(?:[0-9A-Fa-f]{2})*\x1f")
_JOB_ROW = re.compile(rb"[\d-]+\x1f-?\d+\x1f\d+\x1f" + _RECORD_ROW.pattern)

_log = logging.getLogger("sluicegate.store")
_DAMAGED = (ValueError, TypeError, LookupError, AttributeError)

_Document = dict[str, Any]


def well_formed(text: str) -> str:
    """`text` with U+FFFD for each lone surrogate, which UTF-8 cannot carry."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _storable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {well_formed(str(key)): _storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(item) for item in value]
    if hasattr(value, "tolist"):  # a judge's NumPy number
        return _storable(value.tolist())
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    return well_formed(str(value))


def _dump(document: _Document) -> bytes:
    try:
        return orjson.dumps(document)
    except TypeError:
        return orjson.dumps(_storable(document))


def encode_head(record: Record) -> bytes:
    decision = record.exchange.decision
    return _dump(
        {
            "id": record.id,
            "created": record.created,
            "expires": record.expires,
            "policy": record.policy,
            "key": record.key,
            "route": record.route,
            "model": record.model,
            "outcome": record.outcome,
            "dataset": record.dataset,
            "fields": record.fields,
            "judges": record.judges,
            "keep_text": record.keep_text,
            "action": decision.action,
            "findings": [
                (found.category, found.score, found.span, found.defense, found.action, found.place)
                for found in decision.findings
            ],
            "errors": [(error.defense, error.reason, error.direction) for error in decision.errors],
            "scores": decision.scores,
            "replaced": decision.replaced,
            "unavailable": decision.unavailable,
        }
    )


def encode_text(record: Record) -> bytes:
    """Empty when there is no text, or nobody who would need it."""
    if not record.has_text or not (record.keep_text or record.judges):
        return b""
    exchange = record.exchange
    conversation = exchange.conversation
    return _dump(
        {
            "messages": [_encode_message(message) for message in conversation.messages],
            "tools": [
                (tool.name, tool.description, tool.parameters) for tool in conversation.tools
            ],
            "extras": conversation.extras,
            "generated": _encode_reply(exchange.generated),
            "delivered": exchange.delivered and _encode_reply(exchange.delivered),
            "context": exchange.context,
        }
    )


def _encode_calls(calls: Iterable[ToolCall]) -> list[tuple[str, str, str]]:
    return [(call.name, call.arguments, call.id) for call in calls]


def _encode_message(turn: Message) -> tuple[Any, ...]:
    # Arrays, and short ones for plain turns: an agent's history has hundreds.
    if turn is OMITTED:
        return ()
    if not (turn.calls or turn.call_id or turn.images or turn.reasoning or turn.extras):
        return turn.role, turn.content
    calls = _encode_calls(turn.calls)
    return turn.role, turn.content, calls, turn.call_id, turn.images, turn.reasoning, turn.extras


def _encode_reply(reply: Reply) -> _Document:
    return {
        "text": reply.text,
        "reasoning": reply.reasoning,
        "calls": _encode_calls(reply.calls),
        "finish": reply.finish,
        "usage": reply.usage and (reply.usage.input_tokens, reply.usage.output_tokens),
        "blocked": reply.blocked,
    }


def encode_verdict(verdict: Verdict) -> bytes:
    return _dump(
        {
            "judge": verdict.judge,
            "status": verdict.status,
            "score": verdict.score,
            "flagged": verdict.flagged,
            "reason": verdict.reason,
            "facets": verdict.facets,
            "version": verdict.version,
        }
    )


def encode_label(label: Label) -> bytes:
    return _dump(
        {
            "rater": label.rater,
            "topic": label.topic,
            "value": label.value,
            "automatic": label.automatic,
            "created": label.created,
        }
    )


def decode_records(rows: bytes | None) -> list[Record]:
    """Read rows of position, hex id, head, text, verdicts and labels, in the order given."""
    return [_decode_record(*columns) for columns in _split(rows, _RECORD_ROW)]


def decode_jobs(rows: bytes | None) -> list[Job]:
    """Read rows of token, attempts, deferrals and then a record's columns."""
    return [
        Job(_decode_record(*record), token.decode(), int(attempts), int(deferrals))
        for token, attempts, deferrals, *record in _split(rows, _JOB_ROW)
    ]


def _split(rows: bytes | None, start: re.Pattern[bytes]) -> list[list[bytes]]:
    # What does not start like a row is the tail of a damaged one.
    return [row.split(COLUMN) for row in (rows or b"").split(ROW) if start.match(row)]


def _decode_record(position: bytes, hex_id: bytes, *documents: bytes) -> Record:
    """One damaged record must not hide its neighbours, so it is returned as such."""
    id = bytes.fromhex(hex_id.decode()).decode(errors="replace")
    try:
        return _decode_documents(id, int(position), *documents)
    except _DAMAGED:
        _log.warning("record %r is damaged", id)
        blank = Exchange(Conversation(()), Reply(), id=id)
        return Record(blank, 0, outcome="unreadable", has_text=False, position=int(position))


def _decode_documents(
    id: str, position: int, raw_head: bytes, raw_text: bytes, verdicts: bytes, labels: bytes
) -> Record:
    head = orjson.loads(raw_head)
    try:
        text = _decode_text(orjson.loads(raw_text)) if raw_text else None
    except _DAMAGED:
        _log.warning("the text of record %r is damaged", id)
        text = None
    conversation, generated, delivered, context = text or (Conversation(()), Reply(), None, {})
    return Record(
        Exchange(conversation, generated, delivered, _decode_decision(head), id, context),
        created=head["created"],
        expires=head["expires"],
        policy=head["policy"],
        key=head["key"],
        route=head["route"],
        model=head["model"],
        outcome=head["outcome"],
        dataset=head["dataset"],
        fields=head["fields"],
        judges=tuple(head["judges"]),
        keep_text=head["keep_text"],
        has_text=text is not None,
        verdicts=_decode_verdicts(verdicts, head["judges"]) if verdicts else (),
        labels=_decode_labels(labels) if labels else (),
        position=position,
    )


def _decode_decision(head: _Document) -> Decision:
    return Decision(
        head["action"],
        tuple(
            Finding(category, score, span and (span[0], span[1]), defense, action, place)
            for category, score, span, defense, action, place in head["findings"]
        ),
        tuple(Failure(*error) for error in head["errors"]),
        head["scores"],
        tuple(head["replaced"]),
        head["unavailable"],
    )


def _decode_text(text: _Document) -> tuple[Conversation, Reply, Reply | None, dict[str, str]]:
    conversation = Conversation(
        tuple(_decode_message(*message) if message else OMITTED for message in text["messages"]),
        tuple(Tool(*tool) for tool in text["tools"]),
        tuple(text["extras"]),
    )
    delivered = _decode_reply(text["delivered"]) if text["delivered"] else None
    return conversation, _decode_reply(text["generated"]), delivered, text["context"]


def _decode_calls(calls: list[list[str]]) -> tuple[ToolCall, ...]:
    return tuple(ToolCall(*call) for call in calls)


def _decode_message(role: str, parts: str | list[str], *rest: Any) -> Message:
    content = parts if isinstance(parts, str) else tuple(parts)
    if not rest:
        return Message(role, content)
    calls, call_id, images, reasoning, extras = rest
    return Message(
        role, content, _decode_calls(calls), call_id, tuple(images), tuple(reasoning), tuple(extras)
    )


def _decode_reply(reply: _Document) -> Reply:
    return Reply(
        reply["text"],
        reply["reasoning"],
        _decode_calls(reply["calls"]),
        reply["finish"],
        Usage(*reply["usage"]) if reply["usage"] else None,
        reply["blocked"],
    )


def _decode_verdicts(joined: bytes, judges: list[str]) -> tuple[Verdict, ...]:
    """In the policy's order of judges, whichever answered first."""
    verdicts = [
        Verdict(
            found["judge"],
            found["status"],
            found["score"],
            found["flagged"],
            found["reason"],
            found["facets"],
            found["version"],
        )
        for found in orjson.loads(b"[%b]" % joined)
    ]
    rank = {name: index for index, name in enumerate(judges)}
    return tuple(sorted(verdicts, key=lambda one: (rank.get(one.judge, len(rank)), one.judge)))


def _decode_labels(joined: bytes) -> tuple[Label, ...]:
    labels = [
        Label(found["rater"], found["topic"], found["value"], found["automatic"], found["created"])
        for found in orjson.loads(b"[%b]" % joined)
    ]
    return tuple(sorted(labels, key=lambda label: (label.topic, label.rater)))
