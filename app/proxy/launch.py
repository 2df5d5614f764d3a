"""What `sluicegate serve` runs: the local model if there is one, and the proxy processes."""

import asyncio
import contextlib
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Callable, Coroutine
from multiprocessing.process import BaseProcess
from typing import Any

from sluicegate.app.logs import configure_logging
from sluicegate.app.metrics import Metrics, prepare_multiprocess
from sluicegate.app.proxy.runtime import Runtime
from sluicegate.app.proxy.server import Server, bind
from sluicegate.app.proxy.upstreams import LocalModel
from sluicegate.config import Config
from sluicegate.core import ConfigError

log = logging.getLogger("sluicegate.server")

Load = Callable[[], Config]
Announce = Callable[[Config, int, LocalModel | None], None]

_POLL = 0.25
# A scan in a thread hands the interpreter back this often. At Python's 5 ms, a request that needs
# it a dozen times would wait out a dozen turns.
_SWITCH_INTERVAL = 0.0005
# Nearly all that a request builds is freed when it ends. At Python's 700 new objects, the
# collector would sweep requests that are still under way.
_YOUNG_OBJECTS = 20_000


def launch(load: Load, announce: Announce) -> None:
    """Serve until SIGINT or SIGTERM. `load` must survive pickling, to reach other processes."""
    config = load()
    configure_logging(config.log_level)
    _raise_file_limit()
    shared = prepare_multiprocess() if config.workers > 1 else contextlib.nullcontext()
    with bind(config.host, config.port) as listener, shared:
        _run(_main(config, load, listener, announce))


async def _main(config: Config, load: Load, listener: socket.socket, announce: Announce) -> None:
    metrics = Metrics()
    if config.local or config.workers > 1:
        await Runtime(config).aclose()  # find a mistake now, not after a download or in a child
    async with contextlib.AsyncExitStack() as stack:
        local = None
        if config.local:
            from sluicegate.models.local import DEFAULT_MODEL, LocalWorker

            options = config.local.model_dump()
            options["model"] = config.local.model or DEFAULT_MODEL
            starting = asyncio.ensure_future(
                stack.enter_async_context(
                    LocalWorker(**options, on_restart=metrics.local_restarted)
                )
            )
            _on_signals(starting.cancel, "SIGINT", "SIGTERM")
            await asyncio.wait([starting])
            if starting.cancelled():
                return
            worker = starting.result()
            local = LocalModel(worker.url, worker.api_key, worker.model)

        def on_ready() -> None:
            announce(config, listener.getsockname()[1], local)

        if config.workers == 1:
            await _serve(Server(config, load, local, metrics), listener, on_ready)
        else:
            await _supervise(config, load, local, listener, on_ready)


async def _serve(server: Server, listener: socket.socket, on_ready: Callable[[], object]) -> None:
    stop = asyncio.Event()
    _on_signals(stop.set, "SIGINT", "SIGTERM")
    _on_signals(server.reloader.ask, "SIGHUP")
    if parent := multiprocessing.parent_process():
        server.services.start(_stop_when_orphaned(parent, stop))
    sys.setswitchinterval(_SWITCH_INTERVAL)
    gc.set_threshold(_YOUNG_OBJECTS)
    gc.freeze()  # what start-up built lives for ever; sweeping it would only cause pauses
    try:
        await server.serve(listener, stop, on_ready)
    finally:
        server.services.metrics.close()


async def _stop_when_orphaned(parent: BaseProcess, stop: asyncio.Event) -> None:
    while parent.is_alive():  # noqa: ASYNC110
        await asyncio.sleep(1)
    stop.set()


async def _supervise(
    config: Config,
    load: Load,
    local: LocalModel | None,
    listener: socket.socket,
    on_ready: Callable[[], object],
) -> None:
    """Keep `config.workers` processes on the one socket, and pass signals on to them."""
    context = multiprocessing.get_context("spawn")
    stop = asyncio.Event()
    up, ready = context.Pipe(duplex=False)

    def spawn() -> BaseProcess:
        process = context.Process(target=_child, args=(config, load, local, listener, ready))
        process.start()
        return process

    def pass_on_reload() -> None:
        for process in processes:
            if process.pid:
                os.kill(process.pid, signal.SIGHUP)

    _on_signals(stop.set, "SIGINT", "SIGTERM")
    _on_signals(pass_on_reload, "SIGHUP")
    processes = [spawn() for _ in range(config.workers)]
    started = 0
    try:
        while not stop.is_set():
            await asyncio.sleep(_POLL)
            while up.poll():
                up.recv()
                if (started := started + 1) == config.workers:
                    on_ready()
            for index, process in enumerate(processes):
                if not process.is_alive() and not stop.is_set():
                    if started < config.workers:
                        raise ConfigError("a worker process failed to start")
                    log.error("a worker process died", extra={"status": process.exitcode})
                    processes[index] = spawn()
    finally:
        listener.close()
        for process in processes:
            process.terminate()
        for process in processes:
            await asyncio.to_thread(process.join)


def _child(
    config: Config, load: Load, local: LocalModel | None, listener: socket.socket, ready: Any
) -> None:
    configure_logging(config.log_level)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until the loop is there to take it
    _run(_serve(Server(config, load, local), listener, lambda: ready.send(True)))


def _on_signals(act: Callable[[], object], *names: str) -> None:
    loop = asyncio.get_running_loop()
    for number in (getattr(signal, name) for name in names if hasattr(signal, name)):
        try:
            loop.add_signal_handler(number, act)
        except NotImplementedError:  # Windows
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(act))


def _run(main: Coroutine[Any, Any, None]) -> None:
    try:
        import uvloop
    except ImportError:  # Windows
        asyncio.run(main)
    else:
        uvloop.run(main)


def _raise_file_limit() -> None:
    """Each stream takes two sockets, and the usual soft limit is 1,024."""
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
