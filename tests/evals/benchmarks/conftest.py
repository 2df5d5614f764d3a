import pytest

from support.benchmarks import Bench


@pytest.fixture
def bench(upstream, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLUICEGATE_CACHE_DIR", str(tmp_path / "cache"))
    return Bench(upstream, tmp_path, capsys)
