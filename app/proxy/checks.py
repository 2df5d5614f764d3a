"""The guarded routes that have no reply to filter: embeddings, and checking alone."""

from sluicegate.app.proxy.errors import refuse_unless_allowed, relay_error
from sluicegate.app.proxy.trip import Trip
from sluicegate.defenses.guard.tally import summary
from sluicegate.wire import embeddings
from sluicegate.wire.chat import CHAT
from sluicegate.wire.codec import Json, dumps
from sluicegate.wire.fields import write_back


async def embed(trip: Trip, body: Json) -> None:
    call, guard = trip.call, trip.policy.data_guard
    if not guard.input:
        trip.allowed |= {embeddings.TOKEN_INPUT}  # nothing would have scanned the text either
    CHAT.refuse_bypasses(body, trip.allowed)
    async with trip.accounted(record=False), call.while_connected():
        texts = await trip.read(body, embeddings.read)
        checked = await trip.check(guard, texts)
        refuse_unless_allowed(checked.decision, call.id)
        if checked.conversation is not texts:
            await trip.heavy(
                lambda: write_back(body, embeddings.read, trip.allowed, texts, checked.conversation)
            )
        answer = await trip.forward("embeddings", body)
        if not 200 <= answer.status < 300:
            trip.outcome = "error"
            return await relay_error(call, answer, trip.policy)
        vectors = await answer.read()
        trip.outcome = "done"
        await call.answer(answer.status, vectors)


async def check_only(trip: Trip, body: Json) -> None:
    async with trip.accounted(record=False), trip.call.while_connected():
        checked = await trip.check(trip.policy.guard, await trip.read(body, CHAT.read))
        if checked.decision.unavailable:
            refuse_unless_allowed(checked.decision, trip.call.id)
        trip.outcome = "blocked" if checked.blocked else "done"
        await trip.call.answer(200, dumps(summary(checked.decision, trip.policy.guard.input)))
