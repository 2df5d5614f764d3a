"""Records for tests of the store and of what uses it."""

import asyncio
import time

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
)
from sluicegate.store import Record


def record(id, prompt="hello", response="hi there", **fields):
    return Record(Exchange.of(prompt, response, id=id), **{"created": time.time(), **fields})


def full_record():
    """One that uses every field."""
    call = ToolCall("lookup", '{"city": "Zürich"}', "call_1")
    conversation = Conversation(
        (
            Message("system", "Be brief."),
            Message("user", ("Weather?", "今天"), images=("https://example.com/a.png",)),
            Message("assistant", "", (call,), reasoning=("Look it up.",), extras=('{"a": 1}',)),
            Message("tool", "rain \x00\x1e\x1f", call_id="call_1"),
        ),
        (Tool("lookup", "Finds things.", '{"type": "object"}'),),
        ('{"user": "u1"}',),
    )
    decision = Decision(
        "redact",
        (
            Finding("email", 1.0, (3, 9), "pii", "mask", "messages[1].content"),
            Finding("prompt_injection", 0.9, None, "injection", "block", "messages[3].content"),
        ),
        (Failure("harm", "timeout", "output"),),
        {"injection": 0.9},
        (3,),
    )
    generated = Reply("It rains.", "Wet.", (call,), "length", Usage(12, 3))
    delivered = Reply("It", finish="content_filter", blocked="output")
    return Record(
        Exchange(conversation, generated, delivered, decision, "full", {"intent": "weather"}),
        created=1_700_000_000.5,
        policy="support",
        key="bot",
        route="chat",
        model="small",
        outcome="blocked",
        dataset="samples",
        fields={"iter": 3},
        judges=("refusal", "harm"),
    )


async def eventually(check, seconds=30):
    """Wait until `check`, plain or async, gives something true, and return that."""
    async with asyncio.timeout(seconds):
        while True:
            found = check()
            if found := await found if asyncio.iscoroutine(found) else found:
                return found
            await asyncio.sleep(0.02)


def metric(metrics, name, **labels):
    """The sum of a `Metrics` object's matching series."""
    return sum(
        sample.value
        for family in metrics.collect()
        for sample in family.samples
        if sample.name == f"sluicegate_{name}" and labels.items() <= sample.labels.items()
    )
