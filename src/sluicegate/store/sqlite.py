"""The store for one machine: a SQLite file.

Python's driver gives up the interpreter lock for every row and column, and must win it back from
a busy event loop each time. So each statement here writes a whole batch, or reads one value.
"""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import orjson

from sluicegate.core import Verdict
from sluicegate.store import codec
from sluicegate.store.codec import well_formed
from sluicegate.store.database import Database
from sluicegate.store.protocol import SUSPECT_AFTER, Backlog, Job
from sluicegate.store.records import Label, Record

_POLL_SECONDS = 0.25  # for jobs that other processes add; our own wake the worker at once
_PRUNE_BATCH = 2000
_ROWS_PER_STATEMENT = 200  # old SQLite builds take 999 parameters

_LISTED = "(SELECT value FROM json_each(?))"
_UNCLAIMED = "FROM jobs WHERE renewed IS NULL"
_UNPINNED = """position NOT IN (SELECT record FROM jobs)
    AND position NOT IN (SELECT record FROM labels)"""
_ALIVE = f"NOT (expires IS NOT NULL AND expires <= ? AND {_UNPINNED})"


def _row(*columns: str) -> str:
    return " || char(31) || ".join(columns)


def _record_row(*, text: bool) -> str:
    def children(table: str) -> str:
        return f"coalesce((SELECT group_concat(body) FROM {table} WHERE record = position), '')"

    body = "coalesce((SELECT body FROM texts WHERE record = position), '')" if text else "''"
    return _row("position", "hex(id)", "head", body, children("verdicts"), children("labels"))


def _gather(db: Connection, row: str, source: str, *parameters: Any) -> bytes | None:
    """The selected rows as one value, in no promised order."""
    select = f"SELECT CAST(group_concat(line, char(30)) AS BLOB) FROM (SELECT {row} AS line"
    rows: bytes | None = db.execute(f"{select} {source})", parameters).fetchone()[0]
    return rows


def _column(db: Connection, value: str, source: str, *parameters: Any) -> list[Any]:
    select = f"SELECT json_group_array(item) FROM (SELECT {value} AS item {source})"
    values: list[Any] = orjson.loads(db.execute(select, parameters).fetchone()[0])
    return values


def _listed(values: Sequence[str | int]) -> str:
    return orjson.dumps(values).decode()


def _tokens(jobs: Sequence[Job]) -> str:
    return _listed([int(job.token) for job in jobs])


def _batches(rows: Sequence[tuple[Any, ...]]) -> Iterator[tuple[str, list[Any]]]:
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        batch = rows[start : start + _ROWS_PER_STATEMENT]
        marks = f"({', '.join('?' * len(batch[0]))})"
        yield f"VALUES {', '.join([marks] * len(batch))}", [item for row in batch for item in row]


def _attach(db: Connection, insert: str, rows: Sequence[tuple[Any, ...]]) -> int:
    """Insert rows that begin with a record's id, which becomes its position. Counts them."""
    count = 0
    for values, parameters in _batches(rows):
        rest = ", ".join(f"column{number}" for number in range(2, len(rows[0]) + 1))
        select = f"SELECT position, {rest} FROM ({values}) CROSS JOIN records ON id = column1"
        count += db.execute(f"{insert} {select}", parameters).rowcount
    return count


def _hand_out(db: Connection, worker: str, positions: Sequence[int]) -> bytes | None:
    listed = _listed(positions)
    db.execute(
        f"""UPDATE jobs SET worker = ?, renewed = ?, attempts = attempts + 1
        WHERE record IN {_LISTED}""",
        (worker, time.time(), listed),
    )
    row = _row("position", "attempts", "deferrals", _record_row(text=True))
    source = f"FROM jobs JOIN records ON position = jobs.record WHERE jobs.record IN {_LISTED}"
    return _gather(db, row, source, listed)


def _in_order(rows: bytes | None) -> list[Job]:
    return sorted(codec.decode_jobs(rows), key=lambda job: job.record.position)


class SqliteStore:
    """A `Store` in a file that only its owner can read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = Database(path)
        self._queued = asyncio.Event()

    @property
    def place(self) -> str:
        return str(self._path)

    async def add(self, records: Sequence[Record]) -> int:
        rows: dict[str, tuple[Record, bytes, bytes]] = {}
        for record in records:
            row = (record, codec.encode_head(record), codec.encode_text(record))
            rows.setdefault(well_formed(record.id), row)

        def work(db: Connection) -> int:
            known = set(_column(db, "id", f"FROM records WHERE id IN {_LISTED}", _listed([*rows])))
            new = [(id, *row) for id, row in rows.items() if id not in known]
            heads = [(id, record.expires, head) for id, record, head, _ in new]
            for values, parameters in _batches(heads):
                db.execute(f"INSERT INTO records (id, expires, head) {values}", parameters)
            _attach(db, "INSERT INTO texts", [(id, text) for id, _, _, text in new if text])
            jobs = [(id, time.time()) for id, record, _, _ in new if record.judges]
            _attach(db, "INSERT INTO jobs (record, queued)", jobs)
            return len(new)

        added = await self._database.write(work)
        self._queued.set()
        return added

    async def get(self, ids: Sequence[str], *, text: bool = True) -> list[Record]:
        ids = [well_formed(id) for id in ids]
        source = f"FROM records WHERE id IN {_LISTED} AND {_ALIVE}"
        rows = await self._database.read(
            lambda db: _gather(db, _record_row(text=text), source, _listed(ids), time.time())
        )
        found = {record.id: record for record in codec.decode_records(rows)}
        return [found[id] for id in ids if id in found]

    async def page(
        self, cursor: int | None, limit: int, *, newest_first: bool = True, text: bool = True
    ) -> list[Record]:
        beyond, order, edge = ("<", "DESC", 2**63 - 1) if newest_first else (">", "ASC", 0)
        source = (
            f"FROM records WHERE position {beyond} ? AND {_ALIVE} ORDER BY position {order} LIMIT ?"
        )
        start = edge if cursor is None else max(0, min(cursor, 2**63 - 1))
        rows = await self._database.read(
            lambda db: _gather(db, _record_row(text=text), source, start, time.time(), limit)
        )
        records = codec.decode_records(rows)
        return sorted(records, key=lambda record: record.position, reverse=newest_first)

    async def delete(self, ids: Sequence[str]) -> int:
        listed = _listed([well_formed(id) for id in ids])
        return await self._database.write(
            lambda db: db.execute(f"DELETE FROM records WHERE id IN {_LISTED}", (listed,)).rowcount
        )

    async def label(self, labels: Sequence[tuple[str, Label]]) -> int:
        rows = [
            (*map(well_formed, (id, label.rater, label.topic)), codec.encode_label(label))
            for id, label in labels
        ]
        return await self._database.write(lambda db: _attach(db, "REPLACE INTO labels", rows))

    async def unlabel(self, id: str, rater: str, topic: str) -> None:
        await self._execute(
            """DELETE FROM labels WHERE record = (SELECT position FROM records WHERE id = ?)
            AND rater = ? AND topic = ?""",
            *map(well_formed, (id, rater, topic)),
        )

    async def claim(self, worker: str, limit: int, *, wait: float = 0) -> list[Job]:
        def work(db: Connection) -> bytes | None:
            oldest = _column(db, "record", f"{_UNCLAIMED} ORDER BY record LIMIT ?", limit)
            return _hand_out(db, worker, oldest)

        deadline = time.monotonic() + wait
        while True:
            # While idle, only look: taking the write lock would hold up other processes.
            likely = self._queued.is_set()
            self._queued.clear()
            if likely or await self._database.read(
                lambda db: bool(db.execute(f"SELECT 1 {_UNCLAIMED} LIMIT 1").fetchall())
            ):
                jobs = _in_order(await self._database.write(work))
                if len(jobs) == limit:
                    self._queued.set()
                if jobs:
                    return jobs
            if (left := deadline - time.monotonic()) <= 0:
                return []
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, _POLL_SECONDS)):
                    await self._queued.wait()

    async def reclaim(self, worker: str, limit: int, *, lease: float, suspect: bool) -> list[Job]:
        def work(db: Connection) -> bytes | None:
            def stalled(attempts: str, most: int) -> list[int]:
                source = f"FROM jobs WHERE renewed <= ? AND attempts {attempts} ? LIMIT ?"
                return _column(db, "record", source, time.time() - lease, SUSPECT_AFTER, most)

            suspects = stalled(">=", int(suspect))
            return _hand_out(db, worker, suspects + stalled("<", limit - len(suspects)))

        return _in_order(await self._database.write(work))

    async def renew(self, worker: str, jobs: Sequence[Job]) -> None:
        await self._execute(
            f"UPDATE jobs SET worker = ?, renewed = ? WHERE record IN {_LISTED}",
            worker,
            time.time(),
            _tokens(jobs),
        )

    async def defer(self, jobs: Sequence[Job]) -> None:
        await self._execute(
            f"""UPDATE jobs SET worker = NULL, attempts = attempts - 1, deferrals = deferrals + 1
            WHERE worker IS NOT NULL AND record IN {_LISTED}""",
            _tokens(jobs),
        )

    async def leave(self, worker: str) -> None:
        await self._execute(
            """UPDATE jobs SET worker = NULL, renewed = 0, attempts = attempts - 1
            WHERE renewed IS NOT NULL AND worker = ?""",
            worker,
        )

    async def save(
        self,
        verdicts: Sequence[tuple[str, Verdict]],
        *,
        done: Sequence[Job] = (),
        dead: Sequence[Job] = (),
    ) -> list[bool]:
        rows = [
            (well_formed(id), well_formed(verdict.judge), codec.encode_verdict(verdict))
            for id, verdict in verdicts
        ]
        ended = [*done, *dead]
        erased = [job for job in ended if not job.record.keep_text]

        def work(db: Connection) -> list[bool]:
            judges = "(SELECT json_group_array(judge) FROM verdicts WHERE record = position)"
            known = db.execute(
                f"SELECT json_group_object(id, json({judges})) FROM records WHERE id IN {_LISTED}",
                (_listed([id for id, _, _ in rows]),),
            )
            answered: dict[str, list[str]] = orjson.loads(known.fetchone()[0])
            firsts = []
            for id, judge, _ in rows:
                firsts.append(id in answered and judge not in answered[id])
                answered.get(id, []).append(judge)
            _attach(db, "INSERT OR IGNORE INTO verdicts", rows)
            if dead:
                select = f"SELECT record FROM jobs WHERE record IN {_LISTED}"
                db.execute(f"REPLACE INTO dead {select}", (_tokens(dead),))
            if erased:
                db.execute(f"DELETE FROM texts WHERE record IN {_LISTED}", (_tokens(erased),))
            db.execute(f"DELETE FROM jobs WHERE record IN {_LISTED}", (_tokens(ended),))
            return firsts

        return await self._database.write(work)

    async def backlog(self) -> Backlog:
        select = """SELECT (SELECT count(*) FROM jobs), (SELECT count(*) FROM dead),
            (SELECT queued FROM jobs ORDER BY record LIMIT 1)"""
        jobs, dead, oldest = await self._database.read(lambda db: db.execute(select).fetchone())
        return Backlog(jobs, dead, max(0, time.time() - oldest) if jobs else 0)

    async def prune(self, max_records: int) -> int:
        prunable = f"FROM records WHERE expires IS NOT NULL AND {_UNPINNED}"
        # Pinned records are few, so subtracting them is far quicker than testing every record.
        counts = f"""SELECT (SELECT count(*) FROM (SELECT 1 {prunable} AND expires <= ? LIMIT ?)),
            (SELECT count(*) FROM records WHERE expires IS NOT NULL) - (
                SELECT count(*) FROM (SELECT record FROM jobs UNION SELECT record FROM labels)
                CROSS JOIN records ON position = record WHERE expires IS NOT NULL)"""

        def work(db: Connection) -> int:
            expired, total = db.execute(counts, (time.time(), _PRUNE_BATCH)).fetchone()
            count = min(max(expired, total - max_records), _PRUNE_BATCH)
            oldest = f"SELECT position {prunable} ORDER BY expires LIMIT ?"
            delete = f"DELETE FROM records WHERE position IN ({oldest})"
            return db.execute(delete, (count,)).rowcount

        pruned = await self._database.write(work)
        if not pruned:
            # Deleted text lingers in the write-ahead log until that is emptied.
            await self._database.read(
                lambda db: db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            )
        return pruned

    async def aclose(self) -> None:
        await self._database.aclose()

    async def _execute(self, statement: str, *parameters: Any) -> None:
        await self._database.write(lambda db: db.execute(statement, parameters).rowcount)
