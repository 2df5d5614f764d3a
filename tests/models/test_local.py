"""The local worker's command line and supervision, against a fake `vllm` program."""

import asyncio
import json
import logging
import os
import signal
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from sluicegate.core import ConfigError, ModelError
from sluicegate.models.local import DEFAULT_MODEL, LocalWorker, engines
from support import fake_vllm


class Machine:
    """A machine with a GPU and vLLM, as far as the programs on its PATH can tell."""

    def __init__(self, folder):
        self.folder = folder
        self.program("nvidia-smi", "echo 'GPU 0: Test'")
        self.program("vllm", f'exec "{sys.executable}" -I -S "{fake_vllm.__file__}" "$@"')

    def program(self, name, script):
        (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / name).chmod(0o755)

    @property
    def starts(self):
        record = self.folder / "starts.jsonl"
        return list(map(json.loads, record.read_text().splitlines())) if record.exists() else []


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.defpath}")
    monkeypatch.setenv("FAKE_VLLM", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return Machine(tmp_path)


def running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110 (another process has no event to wait on)
            await asyncio.sleep(0.02)


async def gone(start):
    await until(lambda: not any(map(running, start["pids"])))


async def test_a_gpu_gets_vllm_with_its_flags_on_a_private_port(machine):
    worker = LocalWorker(
        "org/big model",
        tensor_parallel_size=2,
        gpu_memory_utilization=0.85,
        args=["--max-model-len", "8192", "--chat-template", "a b; $c"],
    )
    async with worker:
        assert worker.healthy
    (start,) = machine.starts
    assert start["argv"] == [
        *("serve", "org/big model"),
        *("--tensor-parallel-size", "2", "--gpu-memory-utilization", "0.85"),
        *("--max-model-len", "8192", "--chat-template", "a b; $c"),
        *("--host", "127.0.0.1", "--port", str(httpx.URL(worker.url).port)),
    ]
    assert start["key"] == worker.api_key != LocalWorker().api_key
    assert not worker.healthy
    await gone(start)


async def test_progress_is_shown_but_not_the_private_address(machine, caplog):
    caplog.set_level(logging.INFO, "sluicegate.local")
    async with LocalWorker() as worker:
        pass
    assert "model.safetensors: 100% 100M/100M [00:01]" in caplog.messages
    assert "Downloading bytes: 12.0MB" in caplog.messages
    assert "Loading shards: 100% 2/2 [00:01]" in caplog.messages
    assert f"{DEFAULT_MODEL} is loaded" in caplog.text
    assert str(httpx.URL(worker.url).port) not in "".join(caplog.messages)
    assert worker.api_key not in caplog.text


@pytest.mark.parametrize("fault", ["killed", "warden killed", "engine died", "hung"])
async def test_a_failed_server_is_replaced_on_the_same_port(machine, fault):
    restarts = []
    patience = 1.0 if fault == "hung" else 300.0
    async with LocalWorker(hang_timeout=patience, on_restart=lambda: restarts.append(1)) as worker:
        (first,) = machine.starts
        server, _, warden = first["pids"]
        if fault == "engine died":
            (machine.folder / f"sick-{server}").touch()
        elif fault == "hung":
            os.kill(server, signal.SIGSTOP)
        else:
            os.kill(server if fault == "killed" else warden, signal.SIGKILL)
        await until(lambda: len(machine.starts) == 2 and worker.healthy)
        assert restarts == [1]
        assert machine.starts[1]["argv"] == first["argv"]
        assert machine.starts[1]["key"] == first["key"]
        await gone(first)
    await gone(machine.starts[1])


async def test_a_restart_that_fails_is_tried_again(machine, caplog):
    async with LocalWorker() as worker:
        (machine.folder / "broken").touch()
        os.kill(machine.starts[0]["pids"][0], signal.SIGKILL)
        await until(lambda: "no room on the GPU" in caplog.text)
        assert not worker.healthy
        (machine.folder / "broken").unlink()
        await until(lambda: worker.healthy)


@pytest.mark.parametrize(
    ("state", "timeout", "message"),
    [
        ("broken", 60, r"(?s)exited with status 1 while starting.*no room on the GPU"),
        ("stuck", 1, r"no progress for 1 s \(local.start_timeout\)"),
    ],
)
async def test_a_failed_start_says_why_and_leaves_nothing(machine, state, timeout, message):
    (machine.folder / state).touch()
    with pytest.raises(ModelError, match=message):
        await LocalWorker(start_timeout=timeout).__aenter__()
    for start in machine.starts:
        await gone(start)


async def test_an_interrupted_start_leaves_nothing(machine):
    (machine.folder / "stuck").touch()
    starting = asyncio.create_task(LocalWorker().__aenter__())
    await until(lambda: machine.starts)
    starting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await starting
    await gone(machine.starts[0])


async def test_killing_the_owner_outright_ends_even_a_server_that_ignores_sigterm(machine):
    (machine.folder / "stubborn").touch()
    script = (
        "import asyncio, uvloop\n"
        "from sluicegate.models.local import LocalWorker\n"
        "async def main():\n"
        "    async with LocalWorker():\n"
        "        print('up', flush=True)\n"
        "        await asyncio.sleep(120)\n"
        "uvloop.run(main())"
    )
    owner = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, stdout=asyncio.subprocess.PIPE
    )
    assert await owner.stdout.readline() == b"up\n"
    assert all(map(running, machine.starts[0]["pids"]))
    owner.kill()
    await owner.wait()
    await gone(machine.starts[0])


def test_the_engine_follows_the_machine(machine, monkeypatch, caplog):
    assert engines.choose_engine("auto") == "vllm"
    assert engines.choose_engine("transformers") == "transformers"
    with monkeypatch.context() as hidden:
        hidden.setenv("CUDA_VISIBLE_DEVICES", "")
        assert engines.choose_engine("auto") == "transformers"
    (machine.folder / "vllm").unlink()
    assert engines.choose_engine("auto") == "transformers"
    assert "vllm extra" in caplog.text
    machine.program("nvidia-smi", "echo 'GPU driver is not loaded'; exit 9")
    assert not engines.has_gpu()


@pytest.mark.parametrize(("engine", "extra"), [("auto", "vllm"), ("transformers", "local")])
def test_a_missing_engine_names_its_extra(machine, monkeypatch, engine, extra):
    (machine.folder / "vllm").unlink()
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ConfigError, match=rf"pip install '\.\[{extra}\]'"):
        LocalWorker(engine=engine)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"args": ["--host", "0.0.0.0"]}, "--host is not allowed"),
        ({"args": ["--port=8000"]}, "--port is not allowed"),
        ({"args": ["--api_key"]}, "--api-key is not allowed"),
        ({"model": "--trust-remote-code"}, "is not a model"),
        ({"model": "./no/such/folder"}, "does not exist"),
        ({"engine": "transformers", "tensor_parallel_size": 2}, "tensor_parallel_size is a set"),
    ],
)
def test_bad_settings_are_refused_before_anything_starts(machine, settings, message):
    with pytest.raises(ConfigError, match=message):
        LocalWorker(**settings)


def test_the_model_is_known_by_the_name_that_the_server_takes(machine):
    assert LocalWorker("org/model", args=["--served-model-name", "mine"]).model == "mine"
    assert LocalWorker("~").model == str(Path.home())
