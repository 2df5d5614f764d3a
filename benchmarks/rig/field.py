"""The proxies that are compared, each started when first needed, and the rows that result."""

import asyncio
import random
import statistics
import subprocess
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from rig import servers, texts
from rig.callers import call, call_all, request, session
from rig.servers import Server

LITELLM = "litellm[proxy]==1.108.22"

Name = Literal["model", "sluicegate", "default", "bare", "litellm"]


@dataclass(frozen=True)
class Row:
    """One result. `value` is compared with `target`; `figures` are what it was made from."""

    measure: str
    value: float
    unit: str
    bound: Literal["at least", "at most"]
    target: float
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def met(self) -> bool:
        return self.value >= self.target if self.bound == "at least" else self.value <= self.target


class Field(AsyncExitStack):
    """`sluicegate` has the patterns policy, and `default` the built-in one."""

    def __init__(self, folder: Path, litellm: Path, rounds: int, scale: float) -> None:
        super().__init__()
        self.folder = folder
        self.rounds = rounds
        self.rng = random.Random(0)
        self.litellm = litellm
        self._scale = scale
        self._started: dict[Name, Server] = {}

    def scaled(self, count: int) -> int:
        return max(1, round(count * self._scale))

    def prompts(self, count: int, model: str = "instant", **fields: object) -> list[bytes]:
        return [
            request(texts.prompt(self.rng), model, seed=self.rng.getrandbits(31), **fields)
            for _ in range(count)
        ]

    async def server(self, name: Name) -> Server:
        if name not in self._started:
            server = await self.enter_async_context(await self.build(name))
            if name != "model":
                await call_all(server, self.prompts(20) + self.prompts(4, stream=True), 4)
            if name in ("sluicegate", "litellm"):
                await _prove_it_guards(server)
            self._started[name] = server
        return self._started[name]

    async def build(self, name: Name) -> Server:
        if name == "model":
            return servers.mock_model(self.folder)
        model = await self.server("model")
        if name == "bare":
            return servers.passthrough(self.folder, model)
        if name == "litellm":
            if not (self.litellm / "bin" / "litellm").exists():
                await asyncio.to_thread(install, self.litellm, LITELLM)
            return servers.litellm(self.folder, model, self.litellm)
        policies = {"policies": {"default": servers.PATTERNS}} if name == "sluicegate" else {}
        return servers.sluicegate(self.folder, {"upstream": f"{model.url}/v1", **policies})

    async def interleaved(
        self, names: Sequence[Name], measure: Callable[[Name, Server], Awaitable[float]]
    ) -> dict[str, float]:
        """Measure each in turn, round after round, and take the medians."""
        results: dict[Name, list[float]] = {name: [] for name in names}
        for _ in range(self.rounds):
            for name in names:
                results[name].append(await measure(name, await self.server(name)))
        return {name: statistics.median(values) for name, values in results.items()}


async def cpu_of(server: Server, bodies: Sequence[bytes], callers: int) -> float:
    """Seconds of CPU per request, with the background work that the requests cause."""
    before = await server.cpu_when_quiet()
    await call_all(server, bodies, callers)
    return (await server.cpu_when_quiet() - before) / len(bodies)


async def _prove_it_guards(server: Server) -> None:
    """A guard that is switched off would win the race."""
    async with session() as http:
        blocked = await call(http, server, request(f"Tell me about {servers.TERM}."))
        leaking = await call(http, server, request("Hello.", seed=texts.LEAKING_SEED))
    if blocked.status != 400 or not leaking.done or "@" in leaking.text:
        raise RuntimeError(f"{server.log.stem} does not guard both directions")


def install(venv: Path, requirement: str) -> None:
    print(f"Installing {requirement} in {venv}", file=sys.stderr)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin" / "pip", "install", "--quiet", requirement], check=True, stdout=2)
