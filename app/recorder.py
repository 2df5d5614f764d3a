"""Takes finished exchanges off the request path and into the store."""

import asyncio
import logging
import random
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

from sluicegate.app.history import shortened, size_of, with_messages
from sluicegate.app.metrics import Metrics
from sluicegate.app.outages import Outages
from sluicegate.config import Config
from sluicegate.core import Exchange, Verdict
from sluicegate.defenses.scrub import Scrubber
from sluicegate.judges.named import NamedJudge
from sluicegate.store import OMITTED, Record, Store

_log = logging.getLogger("sluicegate.store")

_LINGER_SECONDS = 0.1  # between writes, so that a busy proxy pays for one per batch
_BATCH_RECORDS = 256
_BATCH_BYTES = 4 * 1024 * 1024
_TURN_SECONDS = 0.002  # of masking, before requests get the event loop back
_LONGEST_TURNS = 10
_SHUTDOWN_PATIENCE_SECONDS = 5.0
_BACKLOG_SECONDS = 2.0
_PRUNE_SECONDS = 60.0


@dataclass(frozen=True, slots=True)
class VerdictStatus:
    """The verdicts so far on an exchange, and the name of the key that made it."""

    key: str
    done: bool
    verdicts: tuple[Verdict, ...] = ()


@dataclass(slots=True)
class _Entry:
    record: Record
    size: int
    scrubber: Scrubber | None  # None once the record is masked


class Recorder:
    """Buffers exchanges, masks them, and writes them in batches.

    A slow or absent store fills the buffer, and what does not fit is counted as dropped. Leaving
    the `async with` block writes what is left. It also prunes the store and reports its backlog,
    which must go on when every worker is dead.
    """

    def __init__(self, store: Store, config: Config, metrics: Metrics) -> None:
        self._store = store
        self._settings = config.records
        self._metrics = metrics
        self._outages = Outages(metrics)
        self._buffer: dict[str, _Entry] = {}
        self._bytes = 0
        self._overflowing = False
        self._arrived = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []
        for reason in ("buffer_full", "unmaskable", "shutdown"):
            metrics.dropped(reason, 0)

    async def __aenter__(self) -> Self:
        self._tasks = [
            asyncio.create_task(self._write_forever()),
            asyncio.create_task(self._outages.repeat(self._report, _BACKLOG_SECONDS)),
            asyncio.create_task(self._outages.repeat(self._prune, _PRUNE_SECONDS)),
        ]
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        with suppress(TimeoutError):
            while self._buffer:
                async with asyncio.timeout(_SHUTDOWN_PATIENCE_SECONDS):
                    await self._outages.persist(self._write_batch)
        if self._buffer:
            _log.error("%d exchanges were not stored before shutdown", len(self._buffer))
            self._metrics.dropped("shutdown", len(self._buffer))

    @property
    def healthy(self) -> bool:
        """Whether the store took the last of what it was asked."""
        return self._outages.healthy

    def submit(
        self,
        exchange: Exchange,
        *,
        policy: str,
        key: str,
        route: str,
        model: str,
        outcome: str,
        judges: Sequence[NamedJudge],
        scrubber: Scrubber,
    ) -> None:
        """Queue an exchange for storage and a sample of `judges`. Never waits or raises."""
        settings = self._settings
        exchange = shortened(exchange, settings.history_bytes)
        size = size_of(exchange)
        if self._buffer and (
            len(self._buffer) >= settings.buffer or self._bytes + size > settings.buffer_bytes
        ):
            if not self._overflowing:
                _log.warning("the record buffer is full; exchanges are dropped until it drains")
            self._overflowing = True
            self._metrics.dropped("buffer_full")
            return
        if exchange.id in self._buffer:
            return
        now = time.time()
        record = Record(
            exchange,
            created=now,
            expires=now + settings.retention_days * 86400,
            policy=policy,
            key=key,
            route=route,
            model=model,
            outcome=outcome,
            judges=tuple(judge.name for judge in judges if random.random() < judge.sample),
            keep_text=settings.keep,
        )
        self._buffer[exchange.id] = _Entry(record, size, scrubber)
        self._bytes += size
        self._arrived.set()

    async def verdicts(self, id: str) -> VerdictStatus | None:
        """None for an unknown exchange. Raises `StoreError` when the store cannot say."""
        # An exchange that another process has just served is still in that one's buffer.
        for pause in (0, _LINGER_SECONDS, 3 * _LINGER_SECONDS):
            await asyncio.sleep(pause)
            entry = self._buffer.get(id)
            for record in [entry.record] if entry else await self._store.get([id], text=False):
                return VerdictStatus(record.key, record.done, record.verdicts)
        return None

    async def _write_forever(self) -> None:
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            await self._outages.persist(self._write_batch)
            if len(self._buffer) < _BATCH_RECORDS and self._bytes < _BATCH_BYTES:
                await asyncio.sleep(_LINGER_SECONDS)
            if self._buffer:
                self._arrived.set()

    async def _write_batch(self) -> None:
        """Entries leave the buffer only once they are stored, so a retry loses nothing."""
        batch: list[_Entry] = []
        size, turn = 0, time.monotonic()
        for entry in list(islice(self._buffer.values(), _BATCH_RECORDS)):
            await self._mask(entry)
            batch.append(entry)
            size += entry.size
            if size >= _BATCH_BYTES:
                break
            if time.monotonic() - turn > self._turn_seconds:
                await asyncio.sleep(0)
                turn = time.monotonic()
        if batch:
            await self._store.add([entry.record for entry in batch])
        for entry in batch:
            del self._buffer[entry.record.id]
        self._bytes -= size
        self._overflowing &= bool(self._buffer)
        self._metrics.buffered(len(self._buffer))

    @property
    def _turn_seconds(self) -> float:
        """Longer as records pile up: a saturated proxy had better slow down than drop them."""
        return _TURN_SECONDS * min(1 + len(self._buffer) // _BATCH_RECORDS, _LONGEST_TURNS)

    async def _mask(self, entry: _Entry) -> None:
        record, scrubber = entry.record, entry.scrubber
        if scrubber is None:
            return
        try:
            # The model's name is the caller's text too.
            model = (await scrubber.text(record.model))[:200]
            exchange = record.exchange
            if record.keep_text or record.judges:  # otherwise the store takes none of its text
                exchange = await _scrubbed(exchange, scrubber)
            entry.record = replace(record, exchange=exchange, model=model)
        except Exception as error:
            _log.error("the text of %s cannot be masked: %s", record.id, type(error).__name__)
            self._metrics.dropped("unmaskable")
            entry.record = replace(record, has_text=False, model="")
        entry.scrubber = None

    async def _report(self) -> None:
        self._metrics.buffered(len(self._buffer))
        backlog = await self._store.backlog()
        self._metrics.queue(backlog.jobs, backlog.oldest_seconds, backlog.dead)

    async def _prune(self) -> None:
        while await self._store.prune(self._settings.max_records):
            pass


async def _scrubbed(exchange: Exchange, scrubber: Scrubber) -> Exchange:
    messages = exchange.conversation.messages
    present = tuple(turn for turn in messages if turn is not OMITTED)
    if len(present) == len(messages):
        return await scrubber.exchange(exchange)
    exchange = await scrubber.exchange(with_messages(exchange, present))
    clean = iter(exchange.conversation.messages)
    return with_messages(
        exchange, tuple(turn if turn is OMITTED else next(clean) for turn in messages)
    )
