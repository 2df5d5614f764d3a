"""A judge worker as a process of its own, with signals, reloads and a metrics port."""

import asyncio
import logging
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from pathlib import Path

from sluicegate.app.logs import configure_logging
from sluicegate.app.metrics import Metrics
from sluicegate.app.probes import serve_probes
from sluicegate.app.worker import Worker
from sluicegate.config import Builder, Config
from sluicegate.core.errors import ConfigError, StoreError
from sluicegate.judges.named import NamedJudge
from sluicegate.store import FormatError, Store, open_store

_log = logging.getLogger("sluicegate.worker")

_DEFAULT_PORTS = range(9464, 9720)
_POLL_SECONDS = 0.5


class _Judges:
    """Every policy's judges. Those of an earlier configuration stay open for calls in flight."""

    def __init__(self, stack: AsyncExitStack, metrics: Metrics) -> None:
        self._stack = stack
        self._metrics = metrics
        self._by_policy: Mapping[str, Sequence[NamedJudge]] = {}

    def __call__(self, policy: str) -> Sequence[NamedJudge]:
        return self._by_policy[policy]

    def load(self, config: Config) -> None:
        build = Builder(config)
        self._stack.push_async_callback(build.aclose)
        policies = {*config.policies, *(key.policy for key in config.keys)}
        self._by_policy = {policy: build.judges(policy) for policy in sorted(policies)}
        for policy, judges in self._by_policy.items():
            self._metrics.expect(policy, judges=[judge.name for judge in judges])

    def reload(self, load: Callable[[], Config]) -> None:
        try:
            self.load(load())
        except Exception as error:
            # A plug-in's constructor may raise anything; only our own messages are safe to log.
            reason = error if isinstance(error, ConfigError) else type(error).__name__
            _log.error("the configuration was not reloaded: %s", reason)
            self._metrics.reloaded(False)
        else:
            _log.info("the configuration was reloaded")
            self._metrics.reloaded(True)

    async def follow(self, path: Path, load: Callable[[], Config]) -> None:
        """Reload when the file has changed and then stood still, as the proxy does."""
        loaded = previous = _content(path)
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            current = _content(path)
            if current.strip() and current == previous != loaded:
                loaded = current
                self.reload(load)
            previous = current


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


async def run_worker(
    load: Callable[[], Config], *, concurrency: int | None, host: str, port: int | None
) -> None:
    """Judge until SIGTERM or Ctrl-C. A changed file, or SIGHUP, reads the policies again.

    Without `port`, metrics take the first free one from 9464, so that workers do not clash.
    """
    config, metrics = load(), Metrics()
    configure_logging(config.log_level)
    async with AsyncExitStack() as stack:
        judges = _Judges(stack, metrics)
        judges.load(config)
        if config.path:
            stack.callback(asyncio.create_task(judges.follow(config.path, load)).cancel)
        store = await stack.enter_async_context(aclosing(open_store(config.redis, config.data_dir)))
        await _refuse_newer(store)
        worker = Worker(
            store,
            judges,
            metrics,
            concurrency=concurrency or config.judging.concurrency,
            lease=config.judging.lease,
        )
        port = await _serve_metrics(stack, metrics, host, port, lambda: worker.healthy)
        working = asyncio.create_task(worker.run())
        loop = asyncio.get_running_loop()
        with suppress(NotImplementedError):  # Windows has Ctrl-C alone
            loop.add_signal_handler(signal.SIGTERM, working.cancel)
            loop.add_signal_handler(signal.SIGINT, working.cancel)
            loop.add_signal_handler(signal.SIGHUP, judges.reload, load)
        _log.info("judging from %s; metrics at http://%s:%d/metrics", store.place, host, port)
        with suppress(asyncio.CancelledError):
            await working


async def _refuse_newer(store: Store) -> None:
    """Any other fault may pass, so the worker starts and waits."""
    try:
        await store.backlog()
    except FormatError:
        raise
    except StoreError:
        pass


async def _serve_metrics(
    stack: AsyncExitStack, metrics: Metrics, host: str, port: int | None, ready: Callable[[], bool]
) -> int:
    for candidate in _DEFAULT_PORTS if port is None else ():
        with suppress(ConfigError):
            return await stack.enter_async_context(
                serve_probes(metrics, host, candidate, ready=ready)
            )
    return await stack.enter_async_context(serve_probes(metrics, host, port or 0, ready=ready))
