"""Bounds the history that is stored with an exchange.

An agent sends its whole history on every turn, so storing all of it would cost the square of a
conversation's length. The turns left out were stored when they were new.
"""

from collections.abc import Sequence
from dataclasses import replace

from sluicegate.core import Exchange, Message
from sluicegate.store import OMITTED, turn_of

_MESSAGE_OVERHEAD_BYTES = 200


def shortened(exchange: Exchange, history_bytes: int) -> Exchange:
    """Replace the oldest turns by `OMITTED`, leaving about `history_bytes` of the earlier ones.

    Always kept, whole: system messages, the newest user turn, all that follows the last
    assistant turn, and turns with a finding.
    """
    messages = exchange.conversation.messages
    answered = _last(messages, "assistant")
    oldest = answered + 1
    while oldest > 0 and (history_bytes := history_bytes - _size(messages[oldest - 1])) >= 0:
        oldest -= 1
    if oldest == 0:
        return exchange
    kept = {_last(messages, "user"), *map(turn_of, exchange.decision.findings)}
    older = (
        turn if index in kept or turn.source == "system" else OMITTED
        for index, turn in enumerate(messages[:oldest])
    )
    return with_messages(exchange, (*older, *messages[oldest:]))


def with_messages(exchange: Exchange, messages: tuple[Message, ...]) -> Exchange:
    return replace(exchange, conversation=replace(exchange.conversation, messages=messages))


def size_of(exchange: Exchange) -> int:
    """Roughly the memory that an exchange holds, counting a character as a byte."""
    conversation = exchange.conversation
    size = sum(_size(turn) for turn in conversation.messages if turn is not OMITTED)
    size += sum(len(tool.description) + len(tool.parameters) for tool in conversation.tools)
    size += sum(map(len, conversation.extras))
    for reply in (exchange.generated, exchange.delivered):
        if reply:
            size += len(reply.text) + len(reply.reasoning)
            size += sum(len(call.arguments) for call in reply.calls)
    return size


def _size(turn: Message) -> int:
    texts = turn.parts + turn.images + turn.reasoning + turn.extras
    calls = sum(len(call.arguments) for call in turn.calls) if turn.calls else 0
    return _MESSAGE_OVERHEAD_BYTES + sum(map(len, texts)) + calls


def _last(messages: Sequence[Message], source: str) -> int:
    return next((at for at in reversed(range(len(messages))) if messages[at].source == source), -1)
