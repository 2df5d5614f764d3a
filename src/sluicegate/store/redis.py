"""The store for many machines: Redis 6.2 or later, with jobs in a stream and a consumer group.

The layout and every operation on it are in `redis.lua`.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlsplit

from redis import exceptions
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from sluicegate.core import Verdict
from sluicegate.core.errors import ConfigError, StoreError
from sluicegate.store import codec
from sluicegate.store.codec import well_formed
from sluicegate.store.protocol import SUSPECT_AFTER, Backlog, FormatError, Job
from sluicegate.store.records import Label, Record

VERSION = 1

_FORMAT = "{sluicegate}:format"
_JOBS = "{sluicegate}:jobs"
_GROUP = "judges"
_CONNECT_SECONDS = 2.0
_REPLY_SECONDS = 5.0
_LONGEST_BLOCK_SECONDS = 3.0  # below the reply timeout
_CONNECTIONS = 16
_PRUNE_BATCH = 500

_Argument = bytes | str | int


def _label_field(rater: str, topic: str) -> str:
    return f"l:{quote(well_formed(rater))}:{quote(well_formed(topic))}"


class RedisStore:
    """A `Store` in Redis. It survives a restart of Redis as far as Redis persists its data."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            self._place = f"Redis at {parts.netloc.rpartition('@')[2] or parts.path}"
            self._client = Redis.from_url(
                url,
                protocol=2,
                socket_connect_timeout=_CONNECT_SECONDS,
                socket_timeout=_REPLY_SECONDS,
                # Once, for a connection that a restart left stale. Callers retry the rest.
                retry=Retry(NoBackoff(), 1, (exceptions.ConnectionError,)),
            )
        except (ValueError, TypeError):
            # The library's message may quote the password.
            raise ConfigError("the Redis URL should look like redis://127.0.0.1:6379/0") from None
        self._turns = asyncio.Semaphore(_CONNECTIONS)
        self._script = self._client.register_script(
            files("sluicegate.store").joinpath("redis.lua").read_bytes()
        )
        self._prepared = False

    @property
    def place(self) -> str:
        return self._place

    async def add(self, records: Sequence[Record]) -> int:
        arguments: list[_Argument] = []
        for record in records:
            arguments += (
                well_formed(record.id),
                "" if record.expires is None else int(min(record.expires * 1000, 2**53)),
                codec.encode_head(record),
                codec.encode_text(record),
                int(bool(record.judges)),
            )
        return int(await self._run("add", *arguments))

    async def get(self, ids: Sequence[str], *, text: bool = True) -> list[Record]:
        return codec.decode_records(await self._run("get", int(text), *map(well_formed, ids)))

    async def page(
        self, cursor: int | None, limit: int, *, newest_first: bool = True, text: bool = True
    ) -> list[Record]:
        edge = "+inf" if newest_first else "-inf"
        start = edge if cursor is None else max(0, min(cursor, 2**53))
        rows = await self._run("page", int(text), int(newest_first), start, limit)
        return codec.decode_records(rows)

    async def delete(self, ids: Sequence[str]) -> int:
        return int(await self._run("delete", *map(well_formed, ids)))

    async def label(self, labels: Sequence[tuple[str, Label]]) -> int:
        arguments: list[_Argument] = []
        for id, label in labels:
            field = _label_field(label.rater, label.topic)
            arguments += (well_formed(id), field, codec.encode_label(label))
        return int(await self._run("label", *arguments))

    async def unlabel(self, id: str, rater: str, topic: str) -> None:
        await self._run("unlabel", well_formed(id), _label_field(rater, topic))

    async def claim(self, worker: str, limit: int, *, wait: float = 0) -> list[Job]:
        if not self._prepared:
            await self._run("prepare")
            self._prepared = True
        block = int(min(wait, _LONGEST_BLOCK_SECONDS) * 1000) or None
        with self._translated():
            try:
                streams: Any = await self._client.xreadgroup(
                    _GROUP, worker, {_JOBS: ">"}, count=limit, block=block
                )
            except exceptions.ResponseError as error:
                if not str(error).startswith(("NOGROUP", "UNBLOCKED")):
                    raise
                await self._run("prepare")  # Redis came back empty, or was flushed
                return []
        if not streams:
            return []
        entries = [(token, fields.get(b"id", b"")) for token, fields in streams[0][1]]
        rows = await self._run("load", *(part for entry in entries for part in entry))
        return codec.decode_jobs(rows)

    async def reclaim(self, worker: str, limit: int, *, lease: float, suspect: bool) -> list[Job]:
        idle = int(lease * 1000)
        rows = await self._run("reclaim", worker, limit, idle, int(suspect), SUSPECT_AFTER)
        return codec.decode_jobs(rows)

    async def renew(self, worker: str, jobs: Sequence[Job]) -> None:
        await self._run("renew", worker, *(job.token for job in jobs))

    async def defer(self, jobs: Sequence[Job]) -> None:
        await self._run("defer", *(part for job in jobs for part in (job.token, job.record.id)))

    async def leave(self, worker: str) -> None:
        await self._run("leave", worker)

    async def save(
        self,
        verdicts: Sequence[tuple[str, Verdict]],
        *,
        done: Sequence[Job] = (),
        dead: Sequence[Job] = (),
    ) -> list[bool]:
        arguments: list[_Argument] = [len(verdicts)]
        for id, verdict in verdicts:
            body = codec.encode_verdict(verdict)
            arguments += (well_formed(id), well_formed(verdict.judge), body)
        for given_up, jobs in enumerate((done, dead)):
            for job in jobs:
                arguments += (job.token, job.record.id, int(job.record.keep_text), given_up)
        return [digit == "1" for digit in (await self._run("save", *arguments)).decode()]

    async def backlog(self) -> Backlog:
        jobs, dead, age = await self._run("backlog")
        return Backlog(jobs, dead, max(0, age) / 1000)

    async def prune(self, max_records: int) -> int:
        return int(await self._run("prune", max_records, _PRUNE_BATCH))

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _run(self, operation: str, *arguments: _Argument) -> Any:
        with self._translated():
            # A burst of reads waits its turn, where the pool would open a connection for each.
            async with asyncio.timeout(_REPLY_SECONDS):
                await self._turns.acquire()
            try:
                return await self._script([_FORMAT], [VERSION, operation, *arguments])
            finally:
                self._turns.release()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        task = asyncio.current_task()
        cancellations = task.cancelling() if task else 0
        try:
            yield
        except (exceptions.RedisError, OSError) as error:
            reason = str(error) or "no reply in time"
            if reason.startswith("FORMAT "):
                raise FormatError(self._place, reason.split()[1], VERSION) from None
            raise StoreError(f"cannot use {self._place}: {reason}") from error
        finally:
            # The client uses `asyncio.wait_for`, which on Python 3.11 drops a cancellation that
            # arrives just as its wait ends. A worker would then never stop.
            if task and task.cancelling() > cancellations:
                raise asyncio.CancelledError
