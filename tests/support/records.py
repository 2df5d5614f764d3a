"""Records for tests of the store and of what uses it."""

import asyncio
import os
import time
from contextlib import aclosing
from pathlib import Path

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
from sluicegate.store import Record, open_store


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


def _in_store(work):
    async def call():
        folder = Path(os.environ["SLUICEGATE_DATA_DIR"])
        async with aclosing(open_store(os.environ.get("SLUICEGATE_REDIS"), folder)) as store:
            return await work(store)

    return asyncio.run(call())


def seed(records):
    """Put records, with their verdicts and labels, where the commands will look."""

    async def work(store):
        await store.add(records)
        await store.save([(one.id, verdict) for one in records for verdict in one.verdicts])
        await store.label([(one.id, label) for one in records for label in one.labels])

    _in_store(work)


def stored():
    """Every record there, oldest first."""
    return _in_store(lambda store: store.page(None, 10_000, newest_first=False))
