"""Wrappers that pace, retry and count a model's calls. Each is itself a `Model`."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from sluicegate.core import Event, Model, Request, SluicegateError
from sluicegate.core.backoff import Backoff


class RateLimit:
    """Spaces its callers evenly, in the order they came."""

    def __init__(self, per_second: float) -> None:
        if per_second <= 0:
            raise ValueError("a rate must be above 0")
        self._interval = 1 / per_second
        self._next = 0.0

    async def wait(self) -> None:
        now = time.monotonic()
        turn = max(now, self._next)
        self._next = turn + self._interval
        await asyncio.sleep(turn - now)


class RateLimited:
    """Waits for its turn before each call."""

    def __init__(self, model: Model, limit: RateLimit) -> None:
        self._model = model
        self._limit = limit

    async def stream(self, request: Request) -> AsyncIterator[Event]:
        await self._limit.wait()
        async for event in self._model.stream(request):
            yield event


class Retrying(Backoff):
    """Repeats a model's failed calls, by the rules of `Backoff`.

    A reply is gathered whole before any of it is passed on, so a retry never repeats text.
    """

    def __init__(
        self, model: Model, *, retries: int = 3, base: float = 0.5, longest: float = 60.0
    ) -> None:
        super().__init__(retries=retries, base=base, longest=longest)
        self._model = model

    async def stream(self, request: Request) -> AsyncIterator[Event]:
        async def gather() -> list[Event]:
            return [event async for event in self._model.stream(request)]

        for event in await self.call(gather):
            yield event


class BudgetSpent(SluicegateError):
    """Every allowed call has been made. Not a `ModelError`: it ends a run, not one sample."""


@dataclass(slots=True)
class _Budget:
    calls: int
    used: int = 0


class Budgeted:
    """Allows so many calls, failed ones included, and then raises `BudgetSpent`."""

    def __init__(self, model: Model, calls: int) -> None:
        self._model = model
        self._budget = _Budget(calls)

    @property
    def used(self) -> int:
        return self._budget.used

    @property
    def left(self) -> int:
        return self._budget.calls - self._budget.used

    def sharing(self, model: Model) -> "Budgeted":
        """Another model that draws on this budget."""
        other = Budgeted(model, 0)
        other._budget = self._budget
        return other

    async def stream(self, request: Request) -> AsyncIterator[Event]:
        if self.left <= 0:
            raise BudgetSpent(f"the budget of {self._budget.calls:,} model calls is spent")
        self._budget.used += 1
        async for event in self._model.stream(request):
            yield event
