"""What is on disk: versions, damage, permissions and outages.

The files in `fixtures` were written by format version 1. They must load for ever: never edit them.
"""

import asyncio
import json
import sqlite3
import stat
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
import redis

from sluicegate.core import ConfigError, Verdict
from sluicegate.core.errors import StoreError
from sluicegate.store import FormatError, Label, database, open_store
from support.records import full_record, record

FIXTURES = Path(__file__).parent / "fixtures"
VERDICT = Verdict("refusal", score=0.25, flagged=False, reason="Answers.", facets={"words": 2})
LABEL = Label("rater-1", "harm", False, created=1_700_000_100.0)


def run_sql(store, script):
    with closing(sqlite3.connect(store.place)) as connection:
        connection.executescript(script)


@pytest.fixture
async def sqlite_store(tmp_path):
    store = open_store(None, tmp_path)
    yield store
    await store.aclose()


@pytest.fixture
async def redis_store(redis_server, tmp_path):
    store = open_store(redis_server.url, tmp_path)
    yield store
    await store.aclose()


@pytest.fixture
def client(redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        yield client


async def assert_holds_the_fixture(store):
    expected = replace(full_record(), position=1, verdicts=(VERDICT,), labels=(LABEL,))
    [job] = await store.claim("w", 5)
    assert (job.record, job.record.owed) == (expected, ("harm",))
    await store.add([record("next")])
    assert [found.id for found in await store.page(None, 5)] == ["next", "full"]


async def test_a_version_1_file_loads(sqlite_store):
    run_sql(sqlite_store, (FIXTURES / "version-1.sql").read_text(encoding="utf-8"))
    await assert_holds_the_fixture(sqlite_store)


async def test_version_1_keys_load(redis_store, client):
    for command in json.loads((FIXTURES / "version-1.redis.json").read_bytes()):
        client.execute_command(*command)
    await assert_holds_the_fixture(redis_store)


async def test_a_migration_applies_whole_or_not_at_all(sqlite_store, monkeypatch):
    run_sql(sqlite_store, (FIXTURES / "version-1.sql").read_text(encoding="utf-8"))
    step, released = "ALTER TABLE records ADD COLUMN note TEXT", database.MIGRATIONS
    monkeypatch.setattr(database, "MIGRATIONS", [*released, (step, "not SQL")])
    with pytest.raises(StoreError):
        await sqlite_store.backlog()
    monkeypatch.setattr(database, "MIGRATIONS", [*released, (step,)])
    await assert_holds_the_fixture(sqlite_store)
    run_sql(sqlite_store, "SELECT note FROM records")


async def test_a_newer_file_is_refused_even_while_open(sqlite_store):
    await sqlite_store.add([record("a")])
    run_sql(sqlite_store, "PRAGMA user_version = 99")
    with pytest.raises(FormatError, match=r"version 99.*upgrade"):
        await sqlite_store.add([record("b")])


async def test_newer_keys_are_refused(redis_store, client):
    client.set("{sluicegate}:format", 99)
    for call in (redis_store.add([record("a")]), redis_store.claim("w", 1)):
        with pytest.raises(FormatError, match=r"version 99.*upgrade"):
            await call
    assert client.dbsize() == 1


async def assert_damage_is_contained(store):
    head, text, sound = (job.record for job in await store.claim("w", 3))
    assert (head.id, head.outcome, head.has_text) == ("head", "unreadable", False)
    assert (text.owed, text.has_text) == (("refusal",), False)
    assert sound.exchange.prompt == "hello"


async def test_a_damaged_row_hides_no_other(sqlite_store):
    await sqlite_store.add([record(id, judges=("refusal",)) for id in ("head", "text", "sound")])
    run_sql(sqlite_store, "UPDATE records SET head = '{' || char(31) || char(30) WHERE id = 'head'")
    run_sql(sqlite_store, "UPDATE texts SET body = '[]' WHERE record = 2")
    await assert_damage_is_contained(sqlite_store)


async def test_a_damaged_hash_hides_no_other(redis_store, client):
    await redis_store.add([record(id, judges=("refusal",)) for id in ("head", "text", "sound")])
    client.hset("{sluicegate}:record:head", "head", "{\x1f\x1e")
    client.hset("{sluicegate}:record:text", "text", "[]")
    await assert_damage_is_contained(redis_store)


async def test_only_the_owner_can_read_the_files(tmp_path):
    store = open_store(None, tmp_path / "data")
    await store.add([record("a")])
    modes = [stat.S_IMODE(path.stat().st_mode) for path in sorted(tmp_path.rglob("*"))]
    await store.aclose()
    assert modes == [0o700, 0o600, 0o600, 0o600]


async def test_erased_text_leaves_the_disk(sqlite_store, tmp_path):
    await sqlite_store.add([record("a", "BLUEHERON " * 2000, judges=("x",), keep_text=False)])
    assert any(b"BLUEHERON" in path.read_bytes() for path in tmp_path.glob("*-wal"))
    await sqlite_store.save([], done=await sqlite_store.claim("w", 1))
    await sqlite_store.prune(100)
    assert not any(b"BLUEHERON" in path.read_bytes() for path in tmp_path.iterdir())


async def test_many_can_create_the_file_at_once(tmp_path):
    stores = [open_store(None, tmp_path) for _ in range(6)]
    added = await asyncio.gather(*(store.add([record("a")]) for store in stores))
    await asyncio.gather(*(store.aclose() for store in stores))
    assert sum(added) == 1


async def test_a_file_that_is_no_database_is_left_alone(sqlite_store, tmp_path):
    (tmp_path / "sluicegate.db").write_text("my notes " * 100)
    with pytest.raises(StoreError, match="not a database"):
        await sqlite_store.add([record("a")])
    assert (tmp_path / "sluicegate.db").read_text() == "my notes " * 100


async def test_a_full_redis_refuses_records_but_can_be_drained(redis_store, client):
    await redis_store.add([record("a", judges=("refusal",))])
    client.config_set("maxmemory", 1)
    with pytest.raises(StoreError, match="memory"):
        await redis_store.add([record("b")])
    assert await redis_store.save([("a", VERDICT)], done=await redis_store.claim("w", 1)) == [True]
    assert (await redis_store.backlog()).jobs == 0


async def test_a_flushed_redis_is_set_up_again(redis_store, client):
    await redis_store.claim("w", 1)
    client.flushall()
    client.script_flush()
    assert await redis_store.claim("w", 1) == []
    await redis_store.add([record("a", judges=("refusal",))])
    assert len(await redis_store.claim("w", 1)) == 1


async def test_errors_hold_no_password(redis_server, tmp_path):
    store = open_store(redis_server.url.replace("//", "//:hunter2@"), tmp_path)
    with pytest.raises(StoreError, match=r"Redis at 127\.0\.0\.1") as caught:
        await store.backlog()
    await store.aclose()
    assert "hunter2" not in str(caught.value)
    with pytest.raises(ConfigError) as caught:
        open_store("redis://user:hunter2", tmp_path)
    assert "hunter2" not in str(caught.value)
