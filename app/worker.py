"""Takes jobs from the store, runs their judges, and saves the verdicts."""

import asyncio
import logging
import os
import socket
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from sluicegate.app.metrics import Metrics
from sluicegate.app.outages import Outages
from sluicegate.core import ConfigError, Verdict
from sluicegate.core.errors import StoreError
from sluicegate.core.lru import Lru
from sluicegate.judges.named import NamedJudge
from sluicegate.store import Job, Store

MAX_ATTEMPTS = 5
MAX_DEFERRALS = 10

_log = logging.getLogger("sluicegate.worker")

_LINGER_SECONDS = 0.05  # between saves, so that a busy worker pays for one per batch
_REFILL_SECONDS = 0.02  # for more places to free up before the next claim
_WAIT_SECONDS = 2.0
_UNSAVED_JOBS = 512
_SHUTDOWN_GRACE_SECONDS = 2.0
_SHUTDOWN_PATIENCE_SECONDS = 3.0


@dataclass(slots=True)
class _Case:
    """A job in hand. `calls` counts its judges that are still at work."""

    job: Job
    verdicts: list[Verdict] = field(default_factory=list)
    ending: Literal["done", "dead", "deferred"] = "done"
    calls: int = 0


class _Result(NamedTuple):
    id: str
    verdict: Verdict
    seconds: float = 0
    waited: float | None = None


class Worker:
    """Judges up to `concurrency` exchanges at once. Any number may share a store.

    It renews the lease on its jobs while their judges run, however long they take, and takes
    over jobs that nobody has renewed for `lease` seconds. A job that it has no judge for is left
    for other workers. One that cannot be finished ends with error verdicts, as a dead letter.

    Args:
        judges_for: The judges of a policy. May raise `ConfigError` or `KeyError`.
    """

    def __init__(
        self,
        store: Store,
        judges_for: Callable[[str], Sequence[NamedJudge]],
        metrics: Metrics,
        *,
        concurrency: int = 16,
        lease: float = 30,
    ) -> None:
        self._store = store
        self._judges_for = judges_for
        self._metrics = metrics
        self._concurrency = concurrency
        self._lease = lease
        self._name = f"{socket.gethostname()}-{os.getpid()}-{uuid.uuid4().hex[:6]}"
        self._outages = Outages(metrics)
        self._held: dict[str, _Case] = {}  # by token, until the store has ended them
        self._results: list[_Result] = []  # not saved yet
        self._ended: list[_Case] = []  # not saved yet
        self._calls: set[asyncio.Task[None]] = set()
        self._unsaved = asyncio.Event()
        self._freed = asyncio.Event()
        self._next_sweep = 0.0
        self._warned: Lru[tuple[str, str], bool] = Lru(256)
        metrics.dropped("dead_letter", 0)

    @property
    def healthy(self) -> bool:
        return self._outages.healthy

    async def run(self) -> None:
        """Work until cancelled; then save what is judged and hand the rest back."""
        try:
            async with asyncio.TaskGroup() as chores:
                chores.create_task(self._take_forever())
                chores.create_task(self._save_forever())
                chores.create_task(self._outages.repeat(self._tend, min(self._lease / 4, 5)))
        finally:
            await self._stop()

    @property
    def _room(self) -> int:
        if len(self._ended) >= _UNSAVED_JOBS:
            return 0
        return self._concurrency - len(self._held) + len(self._ended)

    async def _take_forever(self) -> None:
        while True:
            await self._outages.persist(self._take)
            if self._calls:
                await asyncio.wait(self._calls, timeout=_REFILL_SECONDS)
            while self._room <= 0:
                self._freed.clear()
                await self._freed.wait()

    async def _take(self) -> None:
        store, room, jobs = self._store, self._room, []
        if time.monotonic() >= self._next_sweep:
            # One suspect at a time, so that a job which kills workers takes no other with it.
            suspect = not any(case.job.suspect for case in self._held.values())
            jobs = await store.reclaim(self._name, room, lease=self._lease, suspect=suspect)
            if not jobs:
                self._next_sweep = time.monotonic() + min(self._lease / 4, 5)
        if not jobs:
            wait = min(_WAIT_SECONDS, self._lease / 4)
            jobs = await store.claim(self._name, room, wait=wait)
        for job in jobs:
            if job.token not in self._held:  # after an outage we may reclaim our own
                self._start(job)

    def _start(self, job: Job) -> None:
        record = job.record
        case = self._held[job.token] = _Case(job, list(record.verdicts))
        if job.attempts > MAX_ATTEMPTS:
            self._give_up(case, record.owed, f"judging was cut short {MAX_ATTEMPTS} times")
        elif not record.has_text:
            self._give_up(case, record.owed, "the exchange's text could not be stored or read")
        else:
            self._assign(case)
        if not case.calls:
            self._end(case)

    def _assign(self, case: _Case) -> None:
        record = case.job.record
        try:
            judges = {judge.name: judge for judge in self._judges_for(record.policy)}
        except (ConfigError, KeyError):
            judges = {}
        missing = []
        for name in record.owed:
            if name not in judges:
                missing.append(name)
                continue
            case.calls += 1
            call = asyncio.create_task(self._call(case, judges[name]))
            self._calls.add(call)
            call.add_done_callback(self._calls.discard)
        if missing and case.job.deferrals >= MAX_DEFERRALS:
            self._give_up(case, missing, f"no worker has this judge in policy {record.policy!r}")
        elif missing:
            case.ending = "deferred"
            self._warn_of(record.policy, missing)

    def _warn_of(self, policy: str, missing: Sequence[str]) -> None:
        for name in missing:
            if not self._warned.get((policy, name)):
                self._warned.put((policy, name), True)
                _log.warning(
                    "this worker has no judge %r in policy %r, so it leaves those jobs for "
                    "others; give it the proxy's configuration",
                    name,
                    policy,
                )

    def _give_up(self, case: _Case, judges: Sequence[str], reason: str) -> None:
        id = case.job.record.id
        _log.error("giving up on judging %r: %s", id, reason)
        case.ending = "dead"
        self._results += [_Result(id, Verdict.failed(name, reason)) for name in judges]

    async def _call(self, case: _Case, judge: NamedJudge) -> None:
        record = case.job.record
        waited, start = time.time() - record.created, time.monotonic()
        try:
            verdict = await judge.judge(record.exchange)
        except (asyncio.CancelledError, SystemExit) as error:
            # Raised by a plug-in of its own accord, either would leave the job held for ever.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            verdict = Verdict.failed(judge.name, type(error).__name__)
        if not record.keep_text:
            verdict = _without_text(verdict)
        case.verdicts.append(verdict)
        self._results.append(_Result(record.id, verdict, time.monotonic() - start, waited))
        self._unsaved.set()
        case.calls -= 1
        if not case.calls:
            self._end(case)

    def _end(self, case: _Case) -> None:
        self._ended.append(case)
        self._unsaved.set()
        self._freed.set()
        if case.job.suspect:
            self._next_sweep = 0

    async def _save_forever(self) -> None:
        while True:
            await self._unsaved.wait()
            await asyncio.sleep(_LINGER_SECONDS)
            self._unsaved.clear()
            await self._outages.persist(self._save)

    async def _save(self) -> None:
        results, ended = self._results[:], self._ended[:]
        done, dead, deferred = (
            [case.job for case in ended if case.ending == ending]
            for ending in ("done", "dead", "deferred")
        )
        verdicts = [(result.id, result.verdict) for result in results]
        if deferred:
            await self._store.defer(deferred)
        firsts = await self._store.save(verdicts, done=done, dead=dead)
        del self._results[: len(results)], self._ended[: len(ended)]
        for case in ended:
            del self._held[case.job.token]
        self._freed.set()

        # A job may be judged twice, but only the verdicts that were kept are counted.
        kept = [result for result, first in zip(results, firsts, strict=True) if first]
        for result in kept:
            self._metrics.verdict(result.verdict, result.seconds, result.waited)
        ids = {result.id for result in kept}
        for case in ended:
            if case.ending == "done" and case.job.record.id in ids:
                self._metrics.disagreement(case.verdicts)
        self._metrics.dropped("dead_letter", len(dead))

    async def _tend(self) -> None:
        if self._held:
            await self._store.renew(self._name, [case.job for case in self._held.values()])
        backlog = await self._store.backlog()
        self._metrics.queue(backlog.jobs, backlog.oldest_seconds, backlog.dead)

    async def _stop(self) -> None:
        if self._calls:
            await asyncio.wait(self._calls, timeout=_SHUTDOWN_GRACE_SECONDS)
        for call in self._calls:
            call.cancel()
        # If this fails too, the jobs are taken over when their leases end.
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(_SHUTDOWN_PATIENCE_SECONDS):
                await self._save()
                await self._store.leave(self._name)


def _without_text(verdict: Verdict) -> Verdict:
    """A judge's explanation may quote the exchange. Our own error messages never do."""
    if verdict.status == "error":
        return verdict
    facets = {name: value for name, value in verdict.facets.items() if not isinstance(value, str)}
    return replace(verdict, reason="", facets=facets)
