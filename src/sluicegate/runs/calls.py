"""Wrappers that pace, retry and count a model's calls. Each is itself a `Model`."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from sluicegate.core import Event, Model, ModelError, Request, SluicegateError

Result = TypeVar("Result")

_FAILURES_BEFORE_DOWN = 5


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


class Retrying:
    """Repeats a call that may succeed later, after `Retry-After` or a jittered, doubling wait.

    A reply is gathered whole before any of it is passed on, so a retry never repeats text. An
    endpoint that has failed several calls through all their tries is taken to be down, and gets
    one try a call until it answers: a mistyped URL then costs seconds, not hours.

    Args:
        model: The model to call.
        retries: Further tries after the first.
        base: Seconds before the first retry.
        longest: The longest wait. A call told to wait longer fails instead.
    """

    def __init__(
        self, model: Model, *, retries: int = 3, base: float = 0.5, longest: float = 60.0
    ) -> None:
        self._model = model
        self._retries = retries
        self._base = base
        self._longest = longest
        self._failures = 0

    async def stream(self, request: Request) -> AsyncIterator[Event]:
        async def gather() -> list[Event]:
            return [event async for event in self._model.stream(request)]

        for event in await self.call(gather):
            yield event

    async def call(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        """Await `attempt()` under the same policy, for calls that are not chat completions."""
        tried = 0
        while True:
            try:
                result = await attempt()
            except ModelError as error:
                delay = self._delay(error, tried)
                if delay is None:
                    self._failures += error.retryable
                    raise
                tried += 1
                await asyncio.sleep(delay)
            else:
                self._failures = 0
                return result

    def _delay(self, error: ModelError, tried: int) -> float | None:
        """Seconds until the next try, or None to give up."""
        if not error.retryable or tried >= self._retries:
            return None
        if error.retry_after is not None:
            return error.retry_after if error.retry_after <= self._longest else None
        # An endpoint that says "too many requests" is up, and needs the pause most of all.
        if self._failures >= _FAILURES_BEFORE_DOWN and error.status != 429:
            return None
        return min(self._longest, self._base * 2.0**tried) * random.uniform(0.5, 1)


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
