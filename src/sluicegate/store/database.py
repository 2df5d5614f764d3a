"""One SQLite file: its schema, its migrations, and the thread that talks to it."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from sluicegate.core.errors import StoreError
from sluicegate.store.protocol import FormatError

Result = TypeVar("Result")

_BUSY_SECONDS = 5.0
_RECORD = "record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE"

# Entry N takes a file from version N to N + 1. Append to this list; never edit a released entry.
MIGRATIONS: list[tuple[str, ...]] = [
    (
        """CREATE TABLE records (
            position INTEGER PRIMARY KEY AUTOINCREMENT,
            id TEXT NOT NULL UNIQUE, expires REAL, head BLOB NOT NULL)""",
        "CREATE INDEX expiring ON records (expires) WHERE expires IS NOT NULL",
        f"CREATE TABLE texts ({_RECORD} PRIMARY KEY, body BLOB NOT NULL)",
        f"""CREATE TABLE verdicts ({_RECORD}, judge TEXT NOT NULL, body BLOB NOT NULL,
            PRIMARY KEY (record, judge)) WITHOUT ROWID""",
        f"""CREATE TABLE labels ({_RECORD}, rater TEXT NOT NULL, topic TEXT NOT NULL,
            body BLOB NOT NULL, PRIMARY KEY (record, rater, topic)) WITHOUT ROWID""",
        f"""CREATE TABLE jobs ({_RECORD} PRIMARY KEY, queued REAL NOT NULL, worker TEXT,
            renewed REAL, attempts INTEGER NOT NULL DEFAULT 0,
            deferrals INTEGER NOT NULL DEFAULT 0)""",
        "CREATE INDEX leases ON jobs (renewed)",
        f"CREATE TABLE dead ({_RECORD} PRIMARY KEY)",
    ),
]


class Database:
    """Runs work against the file in a thread of its own, opening it when first needed.

    Any number of processes on one machine may share the file.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="sluicegate-store")
        self._connection: sqlite3.Connection | None = None

    async def read(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._run, work)

    async def write(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        """Like `read`, in one transaction."""

        def atomically(connection: sqlite3.Connection) -> Result:
            with _transaction(connection):
                self._version(connection)  # a newer release may have migrated it meanwhile
                return work(connection)

        return await self.read(atomically)

    async def aclose(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._disconnect)
        self._thread.shutdown(wait=False)

    def _run(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        try:
            return work(self._connection or self._connect())
        except (sqlite3.Error, OSError) as error:
            self._disconnect()
            reason = error.strerror if isinstance(error, OSError) else error
            raise StoreError(f"cannot use {self._path}: {reason}") from error

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._path.exists():
            # SQLite gives its side files the mode of this one. An existing file is left
            # unopened, since closing any descriptor would drop this process's locks on it.
            os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
        connection = sqlite3.connect(self._path, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            self._prepare(connection)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _prepare(self, connection: sqlite3.Connection) -> None:
        outdated = self._version(connection) < len(MIGRATIONS)
        _use_log(connection)
        # NORMAL survives a killed process; a power cut can lose the last commits, not the file.
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")
        if outdated:
            with _transaction(connection):
                for statements in MIGRATIONS[self._version(connection) :]:
                    for statement in statements:
                        connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise FormatError(str(self._path), version, len(MIGRATIONS))
        return version

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def _use_log(connection: sqlite3.Connection) -> None:
    """Switch to the write-ahead log. SQLite does not wait for this lock, so we do."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


@contextmanager
def _transaction(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield
