import asyncio

import pytest

from sluicegate.core import Channel, Conversation, Delta, Finish, ModelError, Request, complete
from sluicegate.models.scripted import ScriptedModel
from sluicegate.runs import Budgeted, BudgetSpent, RateLimit, RateLimited, Retrying

HELLO = Request(Conversation.of("hello"))


class Flaky:
    """Starts each reply, then raises the next of its faults, if any is left."""

    def __init__(self, *faults):
        self.faults = list(faults)
        self.calls = 0

    async def stream(self, request):
        self.calls += 1
        yield Delta(Channel(), "hi")
        if self.faults:
            raise self.faults.pop(0)
        yield Finish()


@pytest.fixture
def waits(monkeypatch):
    """The pauses asked for, on a clock that stands still."""
    asked = []

    async def sleep(seconds):
        asked.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    monkeypatch.setattr("sluicegate.runs.calls.time.monotonic", lambda: 100.0)
    return asked


async def test_retries_back_off_and_repeat_no_text(waits):
    model = Flaky(ModelError("a", status=500), ModelError("b"), ModelError("c", status=429))
    assert (await complete(Retrying(model, base=1), HELLO)).text == "hi"
    assert 0.5 <= waits[0] <= 1 <= waits[1] <= 2 <= waits[2] <= 4


async def test_retry_after_is_honoured(waits):
    await complete(Retrying(Flaky(ModelError("slow down", status=429, retry_after=7))), HELLO)
    assert waits == [7]


@pytest.mark.parametrize(
    "fault", [ModelError("bad", status=400), ModelError("quota", status=429, retry_after=3600)]
)
async def test_hopeless_calls_are_not_retried(waits, fault):
    with pytest.raises(ModelError):
        await complete(Retrying(Flaky(fault)), HELLO)
    assert waits == []


async def test_an_endpoint_that_is_down_gets_one_try_until_it_answers(waits):
    model = Flaky(*[ModelError("down")] * 13)
    retrying = Retrying(model, retries=1)
    for _ in range(8):
        with pytest.raises(ModelError):
            await complete(retrying, HELLO)
    assert model.calls == 5 * 2 + 3
    await complete(retrying, HELLO)
    model.faults = [ModelError("blip")]
    assert (await complete(retrying, HELLO)).text == "hi"


async def test_calls_are_spaced_evenly(waits):
    model = RateLimited(ScriptedModel("ok"), RateLimit(4))
    for _ in range(4):
        await complete(model, HELLO)
    assert waits == [0, 0.25, 0.5, 0.75]


async def test_a_budget_is_shared_and_counts_failed_calls(waits):
    first = Budgeted(Flaky(ModelError("blip")), 3)
    second = first.sharing(ScriptedModel("ok"))
    await complete(Retrying(first), HELLO)
    await complete(second, HELLO)
    assert (first.used, second.left) == (3, 0)
    with pytest.raises(BudgetSpent, match="3 model calls"):
        await complete(Retrying(first), HELLO)
