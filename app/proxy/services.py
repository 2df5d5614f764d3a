"""The parts of a proxy process that last from its start to its end."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from sluicegate.app.metrics import Metrics
from sluicegate.app.proxy.load import Load
from sluicegate.app.proxy.runtime import Runtime
from sluicegate.app.proxy.upstreams import LocalModel, Upstreams
from sluicegate.app.recorder import Recorder
from sluicegate.app.worker import Worker
from sluicegate.config import Config
from sluicegate.judges.named import NamedJudge
from sluicegate.store import open_store
from sluicegate.store.quota import Quota


class Services:
    """`runtime` is replaced on a reload; the store, the pools and the metrics stay."""

    def __init__(self, config: Config, local: LocalModel | None, metrics: Metrics) -> None:
        self.local = local
        self.metrics = metrics
        self.runtime = Runtime(config, local)
        self.store = open_store(config.redis, config.data_dir)
        self.recorder = Recorder(self.store, config, metrics)
        self.quota = Quota(config.redis)
        self.upstreams = Upstreams()
        self.load = Load(metrics)
        self.under_way: dict[str, str] = {}  # by id, the keys of exchanges not yet recorded
        self._tasks: set[asyncio.Task[None]] = set()
        self.adopt(self.runtime)

    def adopt(self, runtime: Runtime) -> None:
        self.runtime = runtime
        for name, policy in runtime.policies.items():
            steps = [(step.name, "input", step.action) for step in policy.guard.input]
            steps += [(step.name, "output", step.action) for step in policy.guard.output]
            self.metrics.expect(name, steps, [judge.name for judge in policy.judges])

    def _judges(self, policy: str) -> Sequence[NamedJudge]:
        return self.runtime.policies[policy].judges

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        """Run something in the background until it ends, or until shutdown."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _stop_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On leaving, the recorder flushes first, then judging stops, then the store closes."""
        judging = self.runtime.config.judging
        async with AsyncExitStack() as stack:
            stack.push_async_callback(lambda: self.runtime.aclose())
            for part in (self.store, self.quota, self.upstreams):
                stack.push_async_callback(part.aclose)
            stack.push_async_callback(self._stop_tasks)
            if judging.in_proxy:
                worker = Worker(
                    self.store,
                    self._judges,
                    self.metrics,
                    concurrency=judging.concurrency,
                    lease=judging.lease,
                )
                self.start(worker.run())
            await stack.enter_async_context(self.recorder)
            yield
