"""Chooses the store that a configuration asks for."""

from pathlib import Path

from sluicegate.store.protocol import Store


def open_store(redis: str | None, data_dir: Path) -> Store:
    """Redis at that URL, or else one SQLite file in `data_dir`.

    Nothing is touched until first use, so a store that is down never stops a start.
    """
    if redis:
        from sluicegate.store.redis import RedisStore

        return RedisStore(redis)
    from sluicegate.store.sqlite import SqliteStore

    return SqliteStore(data_dir / "sluicegate.db")
