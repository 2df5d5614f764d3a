"""A model behind a guard."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import replace

from sluicegate.core import Blocked, Decision, DefenseError, Event, Model, Request
from sluicegate.defenses.guard.guard import Guard, filtered, reply_filter
from sluicegate.defenses.guard.tally import refusing


class GuardedModel:
    """Is itself a `Model`, so whatever runs against a bare model runs against a guarded one.

    A block is a `Blocked` event. A defense that fails under `on_error: block` raises
    `DefenseError`.

    Args:
        on_decision: Called once per request with the decision on it and its reply.
    """

    def __init__(
        self, model: Model, guard: Guard, *, on_decision: Callable[[Decision], None] | None = None
    ) -> None:
        self._model = model
        self._guard = guard
        self._on_decision = on_decision

    async def stream(self, request: Request) -> AsyncIterator[Event]:
        checked = await self._guard.check(request.conversation)
        at_work = reply_filter(self._guard, checked, request.options.get("n") or 1)
        try:
            if checked.decision.unavailable:
                raise DefenseError("A defense failed, so the request cannot be checked.")
            if checked.blocked:
                yield Blocked("input", refusing(checked.decision))
                return
            events = self._model.stream(replace(request, conversation=checked.conversation))
            async with aclosing(filtered(at_work, events)) as released:
                async for event in released:
                    yield event
        finally:
            if self._on_decision:
                self._on_decision(checked.decision.merge(at_work.decision))
