"""Keeps background work going through a store's outages."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from sluicegate.app.metrics import Metrics
from sluicegate.core.errors import StoreError

_log = logging.getLogger("sluicegate.store")

_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 1.0


class Outages:
    """Retries chores that use the store, and logs each outage once.

    Chores are tracked apart: on a full disk, reading works while writing does not.
    """

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._failing: set[Callable[[], Awaitable[None]]] = set()
        self._reported = False

    @property
    def healthy(self) -> bool:
        return not self._failing

    async def repeat(self, chore: Callable[[], Awaitable[None]], pause: float = 0) -> None:
        """Run `chore` until cancelled, resting `pause` seconds after each success."""
        while True:
            await self.persist(chore)
            await asyncio.sleep(pause)

    async def persist(self, chore: Callable[[], Awaitable[None]]) -> None:
        """Run `chore` until it succeeds once."""
        pause = _FIRST_PAUSE_SECONDS
        while True:
            try:
                await chore()
            except Exception as error:
                self._fail(chore, error)
            else:
                self._succeed(chore)
                return
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _fail(self, chore: Callable[[], Awaitable[None]], error: Exception) -> None:
        if self.healthy:
            # Only our own messages are known to be free of users' text.
            reason = error if isinstance(error, StoreError) else type(error).__name__
            _log.warning("the store is unavailable; retrying: %s", reason)
        self._failing.add(chore)
        self._reported = False
        self._metrics.store_up(False)

    def _succeed(self, chore: Callable[[], Awaitable[None]]) -> None:
        if self._failing == {chore}:
            _log.info("the store is available again")
        self._failing.discard(chore)
        if self.healthy and not self._reported:
            self._reported = True
            self._metrics.store_up(True)
