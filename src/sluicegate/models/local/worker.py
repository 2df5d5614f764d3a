"""Starts a model server, and starts it again whenever it dies or hangs."""

import asyncio
import logging
import os
import secrets
import socket
import textwrap
import time
from collections.abc import Callable, Sequence
from typing import Self

import httpx

from sluicegate.core import ConfigError, ModelError
from sluicegate.models.local import engines
from sluicegate.models.local.process import ServerProcess, wait_for

_START_POLL_SECONDS = 0.2
_PROBE_SECONDS = 5.0
_SECONDS_BETWEEN_NOTICES = 15.0
_LONGEST_PAUSE_SECONDS = 60.0

_log = logging.getLogger("sluicegate.local")


class LocalWorker:
    """A supervised `vllm serve` or `transformers serve` on a private loopback port.

    `async with` returns once the server is healthy, and stops it on leaving. The port stays the
    same across restarts. Progress is logged to `sluicegate.local`.

    Args:
        model: A Hugging Face name or a folder.
        engine: `auto` takes vLLM where there is a GPU, and transformers elsewhere.
        args: Further flags for the engine, passed on as they are.
        start_timeout: Seconds that a start may last without download or load progress.
        hang_timeout: Seconds without an answer to health checks before a restart.
        on_restart: Called each time the server is found dead or hung.

    Attributes:
        url: The API's base, with `/v1`.
        api_key: The key that vLLM demands. transformers' server checks none.
        model: The one model name that the server accepts.

    Raises:
        ConfigError: The engine is not installed or cannot take these settings.
        ModelError: On entering, if the server exits or does not become healthy.
    """

    def __init__(
        self,
        model: str = engines.DEFAULT_MODEL,
        *,
        engine: engines.Engine = "auto",
        tensor_parallel_size: int | None = None,
        gpu_memory_utilization: float | None = None,
        args: Sequence[str] = (),
        start_timeout: float = 1800.0,
        hang_timeout: float = 30.0,
        on_restart: Callable[[], object] | None = None,
    ) -> None:
        if os.name != "posix":
            raise ConfigError("a local model needs Linux, macOS or WSL; use --upstream URL here")
        model = os.path.expanduser(model)  # noqa: PTH111 (a Path would rewrite './name')
        port = _free_port()
        self.url = f"http://{engines.HOST}:{port}/v1"
        self.api_key = secrets.token_urlsafe(32)
        self.model = engines.flag_value(args, "--served-model-name") or model
        self._engine = engines.choose_engine(engine)
        self._command = engines.server_command(
            self._engine,
            model,
            port,
            tensor_parallel_size=tensor_parallel_size,
            gpu_memory_utilization=gpu_memory_utilization,
            args=args,
        )
        self._health_url = f"http://{engines.HOST}:{port}/health"
        self._start_timeout = start_timeout
        self._hang_timeout = hang_timeout
        self._on_restart = on_restart
        self._healthy = False

    @property
    def healthy(self) -> bool:
        """False before the start, during a restart and after the end."""
        return self._healthy

    async def __aenter__(self) -> Self:
        # No proxy from the environment may stand between us and our own child.
        self._http = httpx.AsyncClient(
            trust_env=False, timeout=min(_PROBE_SECONDS, self._hang_timeout)
        )
        try:
            await self._start()
        except BaseException:
            await self._http.aclose()
            raise
        self._supervisor = asyncio.create_task(self._supervise())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._supervisor.cancel()
        try:
            await asyncio.wait([self._supervisor])
        finally:
            await self._stop()
            await self._http.aclose()

    async def _start(self) -> None:
        _log.info("Starting %s with %s; its first start downloads it", self.model, self._engine)
        began = time.monotonic()
        environment = engines.server_environment(self.api_key)
        self._process = await ServerProcess.start(self._command, environment)
        try:
            fault = await self._wait_until_healthy()
        except BaseException:
            await self._stop()
            raise
        if fault:
            await self._stop()
            raise ModelError(self._explain(fault))
        self._healthy = True
        _log.info("%s is loaded, after %.0f s", self.model, time.monotonic() - began)

    async def _stop(self) -> None:
        self._healthy = False
        await self._process.stop()

    async def _wait_until_healthy(self) -> str | None:
        """Returns what went wrong, or None."""
        began = noticed = time.monotonic()
        while await self._probe() != httpx.codes.OK:
            if await wait_for(self._process.exited, _START_POLL_SECONDS):
                return f"exited with status {self._process.status} while starting"
            now = time.monotonic()
            if now - self._process.progressed > self._start_timeout:
                return f"made no progress for {self._start_timeout:g} s (local.start_timeout)"
            if now - max(noticed, self._process.progressed) > _SECONDS_BETWEEN_NOTICES:
                noticed = now
                _log.info("Still loading %s, after %.0f s", self.model, now - began)
        return None

    async def _wait_for_fault(self) -> str:
        answered = time.monotonic()
        while not await wait_for(self._process.exited, min(1.0, self._hang_timeout / 4)):
            status = await self._probe()
            if status == httpx.codes.OK:
                answered = time.monotonic()
            elif status == httpx.codes.SERVICE_UNAVAILABLE:
                return "reports that its engine died"
            elif time.monotonic() - answered > self._hang_timeout:
                return f"failed its health checks for {self._hang_timeout:g} s"
        return f"exited with status {self._process.status}"

    async def _supervise(self) -> None:
        while True:
            fault = await self._wait_for_fault()
            if self._on_restart:
                self._on_restart()
            await self._stop()
            _log.warning("%s", self._explain(f"{fault}, and is being restarted"))
            await self._restart()

    async def _restart(self) -> None:
        # It ran before, so the cause may pass, such as GPU memory that is not yet free.
        pause = 1.0
        while True:
            try:
                return await self._start()
            except (ModelError, OSError) as error:
                _log.error("Trying again in %g s: %s", pause, error)
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    async def _probe(self) -> int | None:
        try:
            return (await self._http.get(self._health_url)).status_code
        except httpx.HTTPError:
            return None

    def _explain(self, fault: str) -> str:
        summary = f"the {self._engine} server for {self.model} {fault}"
        output = textwrap.indent(self._process.last_output, "  ")
        return f"{summary}. Its last output:\n{output}" if output else summary


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((engines.HOST, 0))
        return int(probe.getsockname()[1])
