"""Fixtures that run a test against both stores."""

import os
from pathlib import Path

import pytest

from sluicegate.store import open_store


@pytest.fixture(params=["sqlite", "redis"])
def redis_url(request, monkeypatch):
    """None for SQLite. Commands find the same store through the environment."""
    if request.param == "sqlite":
        return None
    monkeypatch.setenv("SLUICEGATE_REDIS", request.getfixturevalue("redis_server").url)
    return os.environ["SLUICEGATE_REDIS"]


@pytest.fixture
async def open_another(redis_url):
    """Opens the test's store once more, as another process would."""
    opened = []

    def open_one():
        opened.append(open_store(redis_url, Path(os.environ["SLUICEGATE_DATA_DIR"])))
        return opened[-1]

    yield open_one
    for one in opened:
        await one.aclose()


@pytest.fixture
def store(open_another):
    return open_another()
