"""The processes of a run. All listen on loopback, and all end with the run. Linux only."""

import asyncio
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import aiohttp
import psutil
import uvloop
import yaml
from prometheus_client.parser import text_string_to_metric_families

BENCHMARKS = Path(__file__).resolve().parent.parent
SLUICEGATE = (sys.executable, "-m", "sluicegate")
TERM = "Project Nightjar"
KEY = "sk-benchmark-on-loopback"
MODELS = ("instant", "paced-25", "paced-200")

_TERMS = {"use": "terms", "terms": [TERM]}
PATTERNS = {
    "input": [{"use": "pii", "action": "mask"}, {"use": "secrets", "action": "mask"}, _TERMS],
    "output": [{"use": "pii", "action": "redact"}, {"use": "secrets", "action": "redact"}, _TERMS],
}
"""The policy that is compared with LiteLLM's content filter."""

_LITELLM_TABLES = (
    "MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS",
    "POLICY_TEMPLATES",
)  # fmt: skip
_START_SECONDS = 180
_QUIET_SECONDS = 0.25
_QUIET_SHARE = 0.02


def run(main: Coroutine[object, object, int]) -> int:
    """Run a benchmark so that SIGTERM, like Ctrl-C, first ends the processes that it started."""
    # 500 streams take more sockets than the usual soft limit.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))

    async def stoppable() -> int:
        task = asyncio.create_task(main)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await task

    return uvloop.run(stoppable())


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """A process in a group of its own, which can be killed, stalled and started again."""

    def __init__(
        self, command: Sequence[object], port: int, log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.command = [str(word) for word in command]
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.log = log
        self.start_seconds = 0.0
        own = ("SLUICEGATE_", "OPENAI_", "ANTHROPIC_", "LITELLM_", "DATABASE_URL")
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        self._env |= {"PYTHONPATH": str(BENCHMARKS), **(env or {})}

    async def start(self) -> Self:
        """Returns once the port takes connections."""
        began = time.monotonic()
        self._spawn()
        while not _listening(self.port):
            if self.process.poll() is not None or time.monotonic() - began > _START_SECONDS:
                self.kill()
                raise RuntimeError(f"{self.command} did not start:\n{self.log.read_text()[-2000:]}")
            await asyncio.sleep(0.02)
        self.start_seconds = time.monotonic() - began
        return self

    def _spawn(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self._env,
                cwd=self.log.parent,
                stdout=log,
                stderr=log,
                process_group=0,
            )

    def signal(self, number: signal.Signals) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.process.wait()

    async def __aenter__(self) -> Self:
        return await self.start()

    async def __aexit__(self, *_: object) -> None:
        self.signal(signal.SIGCONT)
        self.signal(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(self.process.wait, 5)
        self.kill()

    def cpu(self) -> float:
        """Seconds of CPU so far, in all its threads, user and system."""
        return time.clock_gettime(~self.process.pid << 3 | 2)  # clock_getcpuclockid(3)

    async def cpu_when_quiet(self) -> float:
        """The same, once the work that follows a reply, such as storing and judging, is done."""
        while True:
            before = self.cpu()
            await asyncio.sleep(_QUIET_SECONDS)
            if self.cpu() - before < _QUIET_SECONDS * _QUIET_SHARE:
                return self.cpu()

    def megabytes(self) -> float:
        return psutil.Process(self.process.pid).memory_info().rss / 1e6

    async def metric(self, name: str, **labels: str) -> float:
        """The sum of the series of one of Sluicegate's metrics that have these labels."""
        async with aiohttp.request("GET", f"{self.url}/metrics") as response:
            families = text_string_to_metric_families(await response.text())
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"sluicegate_{name}" and labels.items() <= sample.labels.items()
        )


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def mock_model(folder: Path) -> Server:
    port = free_port()
    return Server([sys.executable, "-m", "rig.model", "--port", port], port, folder / "model.log")


def passthrough(folder: Path, model: Server) -> Server:
    port = free_port()
    command = [sys.executable, "-m", "rig.passthrough", f"{model.url}/v1", port]
    return Server(command, port, folder / "passthrough.log")


def sluicegate(folder: Path, config: dict, env: Mapping[str, str] | None = None) -> Server:
    """`sluicegate serve`, with records, metrics and logs on, as they are by default."""
    port = free_port()
    path = folder / f"sluicegate-{port}.yaml"
    path.write_text(yaml.safe_dump({"data_dir": str(folder / f"data-{port}"), **config}))
    command = [*SLUICEGATE, "serve", "--config", path, "--port", port]
    return Server(command, port, path.with_suffix(".log"), env)


def litellm(folder: Path, model: Server, venv: Path) -> Server:
    """LiteLLM's proxy, with five of its filter's patterns and one word, in both directions."""
    names = ("email", "us_ssn", "us_phone", "credit_card", "aws_access_key")
    content_filter = {
        "guardrail": "litellm_content_filter",
        "mode": ["pre_call", "post_call"],
        "default_on": True,
        "patterns": [
            {"pattern_type": "prebuilt", "pattern_name": name, "action": "MASK"} for name in names
        ],
        "blocked_words": [{"keyword": TERM, "action": "BLOCK"}],
    }
    access = {"api_base": f"{model.url}/v1", "api_key": "none"}
    config = {
        "model_list": [
            {"model_name": name, "litellm_params": {"model": f"openai/{name}", **access}}
            for name in MODELS
        ],
        "guardrails": [{"guardrail_name": "filter", "litellm_params": content_filter}],
        "general_settings": {"master_key": KEY},
    }
    path, port = folder / "litellm.yaml", free_port()
    path.write_text(yaml.safe_dump(config))
    command = [venv / "bin" / "litellm", "--config", path, "--host", "127.0.0.1", "--port", port]
    # Without these, it would download its tables at start-up.
    offline = {f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_TABLES}
    return Server(command, port, folder / "litellm.log", offline | {"PYTHONPATH": ""})
