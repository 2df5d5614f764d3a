"""When to try a failed model call again."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from sluicegate.core.errors import ModelError

Result = TypeVar("Result")

_FAILURES_BEFORE_DOWN = 5


class Backoff:
    """Repeats a call that may succeed later, after `Retry-After` or a jittered, doubling wait.

    One instance serves one endpoint. An endpoint that has failed several calls through all their
    tries is taken to be down, and gets one try a call until it answers: a mistyped URL then costs
    seconds, not hours.

    Args:
        retries: Further tries after the first.
        base: Seconds before the first retry.
        longest: The longest wait. A call told to wait longer fails instead.
    """

    def __init__(self, *, retries: int = 3, base: float = 0.5, longest: float = 60.0) -> None:
        self._retries = retries
        self._base = base
        self._longest = longest
        self._failures = 0

    async def call(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        """Await `attempt()` until it succeeds, or raise its last `ModelError`."""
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
