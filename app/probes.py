"""`/metrics`, `/healthz` and `/readyz` for a process that serves nothing else."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from sluicegate.app.metrics import Metrics
from sluicegate.core import ConfigError


class _Embedded(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the process's real work."""
        yield


@asynccontextmanager
async def serve_probes(
    metrics: Metrics, host: str, port: int, *, ready: Callable[[], bool] = lambda: True
) -> AsyncIterator[int]:
    """Serve the three routes and yield the port, which is a free one if `port` is 0.

    They run on the caller's event loop, so a stuck process fails its health check.

    Raises:
        ConfigError: The address cannot be bound.
    """

    async def scrape(request: Request) -> Response:
        body, content_type = metrics.render()
        return Response(body, media_type=content_type)

    async def health(request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def readiness(request: Request) -> Response:
        return await health(request) if ready() else JSONResponse({"status": "unavailable"}, 503)

    routes = [Route("/metrics", scrape), Route("/healthz", health), Route("/readyz", readiness)]
    config = uvicorn.Config(
        Starlette(routes=routes),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=1,
    )
    server = _Embedded(config)
    with _listen(host, port) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            await serving


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        number = getattr(error, "errno", None)
        reason = os.strerror(number) if number and number > 0 else error
        raise ConfigError(f"cannot serve metrics on {host}:{port}: {reason}") from error
