"""One proxy process: uvicorn around the application, from start to drained shutdown."""

import asyncio
import contextlib
import socket
from collections.abc import Callable, Iterator
from functools import partial

import uvicorn
from sse_starlette.sse import AppStatus

from sluicegate.app.metrics import Metrics
from sluicegate.app.proxy.connection import Connection
from sluicegate.app.proxy.front import Front
from sluicegate.app.proxy.reload import Reloader
from sluicegate.app.proxy.services import Services
from sluicegate.app.proxy.upstreams import LocalModel
from sluicegate.config import Config
from sluicegate.core import ConfigError

_BACKLOG = 2048
# Longer than the minute for which load balancers and SDKs keep idle connections.
_KEEP_ALIVE = 75
_LAST_WORDS = 2


def bind(host: str, port: int) -> socket.socket:
    """Claim the address at once, so that a clash shows before a model has been downloaded."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise ConfigError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    return listener


class _Uvicorn(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # whoever runs the server decides what signals mean


class Server:
    """Building one checks the configuration; `load` reads it again for a reload."""

    def __init__(
        self,
        config: Config,
        load: Callable[[], Config],
        local: LocalModel | None = None,
        metrics: Metrics | None = None,
    ) -> None:
        self.services = Services(config, local, metrics or Metrics())
        self.reloader = Reloader(self.services, load)
        self._drain_timeout = config.drain_timeout
        self._uvicorn = _Uvicorn(
            uvicorn.Config(
                Front(self.services),
                http=partial(Connection, patience=config.limits.client_timeout),  # type: ignore[arg-type]
                interface="asgi3",
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                backlog=_BACKLOG,
                timeout_keep_alive=_KEEP_ALIVE,
                timeout_graceful_shutdown=int(config.drain_timeout) + 1 + _LAST_WORDS,
            )
        )

    async def serve(
        self, listener: socket.socket, stop: asyncio.Event, on_ready: Callable[[], object]
    ) -> None:
        """Serve until `stop` is set; then let open streams finish, up to `drain_timeout`."""
        # sse-starlette would end open streams at the first signal, without an error event.
        AppStatus.disable_automatic_graceful_drain()  # type: ignore[no-untyped-call]
        async with self.services.running():
            await self.reloader.catch_up()
            self.services.start(self.reloader.watch())
            self.services.start(self._drain_on(stop))
            listener.listen(_BACKLOG)
            on_ready()
            await self._uvicorn.serve([listener])

    async def _drain_on(self, stop: asyncio.Event) -> None:
        await stop.wait()
        self._uvicorn.should_exit = True
        await asyncio.sleep(self._drain_timeout)
        await self.services.upstreams.aclose()  # streams still open now end with an error event
