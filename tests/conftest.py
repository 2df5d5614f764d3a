import os
import shutil
import signal
from contextlib import ExitStack

import pytest
import yaml
from hypothesis import HealthCheck, settings

from support.programs import RedisServer
from support.upstream import MockUpstream

pytest_plugins = ["support.stores"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every process that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    """Keep the developer's keys, `.env` and data away from every test."""
    for name in list(os.environ):
        if name.startswith(("SLUICEGATE_", "OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("cwd")
    monkeypatch.setenv("SLUICEGATE_DATA_DIR", str(home / "data"))
    monkeypatch.chdir(home)


@pytest.fixture
def upstream():
    with MockUpstream() as mock:
        yield mock


@pytest.fixture
def redis_server(tmp_path_factory):
    if not shutil.which("redis-server"):
        pytest.skip("not installed: redis-server")
    server = RedisServer(tmp_path_factory.mktemp("redis"))
    server.start()
    yield server
    server.kill()


@pytest.fixture
def serve(upstream, tmp_path_factory):
    """Start the real server from a configuration, by default in front of the mock upstream."""
    from support.proxy import Proxy

    with ExitStack() as running:

        def start(config=None):
            config = config or {}
            named = config.keys() & {"upstream", "upstreams"}
            path = tmp_path_factory.mktemp("proxy") / "sluicegate.yaml"
            path.write_text(
                yaml.safe_dump(config if named else {"upstream": upstream.url, **config})
            )
            return running.enter_context(Proxy(path))

        yield start
