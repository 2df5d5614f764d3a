"""Fixtures that run a test against both stores."""

import pytest

from sluicegate.store import open_store


@pytest.fixture(params=["sqlite", "redis"])
def redis_url(request):
    """None for SQLite."""
    return request.getfixturevalue("redis_server").url if request.param == "redis" else None


@pytest.fixture
async def open_another(redis_url, tmp_path):
    """Opens the test's store once more, as another process would."""
    opened = []

    def open_one():
        opened.append(open_store(redis_url, tmp_path / "data"))
        return opened[-1]

    yield open_one
    for one in opened:
        await one.aclose()


@pytest.fixture
def store(open_another):
    return open_another()
