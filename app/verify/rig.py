"""The real server with the user's policies, in front of an upstream that says what it is told."""

import asyncio
import secrets
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
from aiohttp import web

from sluicegate.app.metrics import Metrics
from sluicegate.app.proxy.server import Server, bind
from sluicegate.app.verify.replies import RENDERERS, Draft
from sluicegate.config import Config
from sluicegate.config.schema import Judging, Key, Records, Upstream
from sluicegate.core import Decision
from sluicegate.defenses import Guard
from sluicegate.wire.codec import Json, dumps, loads
from sluicegate.wire.dialect import named_frame
from sluicegate.wire.dialects import DIALECTS
from sluicegate.wire.sse import EventReader

PATHS = {name: f"/v1/{dialect.route}" for name, dialect in DIALECTS.items()}
PATHS |= {"embeddings": "/v1/embeddings"}

_LOOPBACK = "127.0.0.1"
_TURNS = 16


@dataclass(frozen=True, slots=True)
class Observed:
    """One exchange from all sides: what upstream got, what the caller got, and the decision."""

    forwarded: list[Json]
    status: int
    delivered: list[Any]
    decision: Decision | None


class _Witness(Metrics):
    decision: Decision | None = None

    def exchange(
        self, route: str, policy: str, outcome: str, status: int, *rest: Any, **more: Any
    ) -> None:
        self.decision = rest[0]


class Rig:
    """Runs one exchange at a time. It reaches nothing but its own two loopback ports, and
    whatever a configured defense itself calls."""

    def __init__(self) -> None:
        self._draft = Draft()
        self._forwarded: list[Json] = []
        self._witness = _Witness()
        self._keys: dict[str, str] = {}
        self.guards: dict[str, Guard] = {}
        self._client: httpx.AsyncClient

    async def exchange(self, policy: str, route: str, body: Json, draft: Draft) -> Observed:
        self._draft, self._forwarded, self._witness.decision = draft, [], None
        headers = {"authorization": f"Bearer {self._keys[policy]}"}
        response = await self._client.post(PATHS[route], content=dumps(body), headers=headers)
        payloads = [response.content]
        if "event-stream" in response.headers["content-type"]:
            payloads = EventReader(len(response.content)).feed(response.content)
        delivered = [loads(payload) for payload in payloads if payload != b"[DONE]"]
        return Observed(self._forwarded, response.status_code, delivered, self._witness.decision)

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        body = loads(await request.read())
        self._forwarded.append(body)
        route = next(name for name, path in PATHS.items() if path == request.path)
        if route == "embeddings":
            return web.json_response({"object": "list", "data": []})
        whole, events = RENDERERS[route](self._draft, body)
        if not body.get("stream"):
            return web.json_response(body=dumps(whole))
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        try:
            await response.prepare(request)
            for event in events:
                for _ in range(_TURNS):  # let the proxy take each piece by itself
                    await asyncio.sleep(0)
                await response.write(
                    named_frame(event) if "type" in event else b"data: %b\n\n" % dumps(event)
                )
        except ConnectionError:
            pass  # the proxy has blocked the reply
        return response

    @asynccontextmanager
    async def running(self, config: Config, policies: list[str]) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            echo, front = (stack.enter_context(bind(_LOOPBACK, 0)) for _ in range(2))
            application = web.Application(client_max_size=config.limits.body_bytes)
            application.router.add_post("/{path:.*}", self._answer)
            runner = web.AppRunner(application, access_log=None)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.SockSite(runner, echo).start()

            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            own = self._configuration(config, policies, echo.getsockname()[1], folder)
            server = Server(own, lambda: own, metrics=self._witness)
            self.guards = {name: server.services.runtime.policies[name].guard for name in policies}
            stop, ready = asyncio.Event(), asyncio.Event()
            serving = asyncio.create_task(server.serve(front, stop, ready.set))
            serving.add_done_callback(lambda _: ready.set())
            stack.push_async_callback(lambda: serving)
            stack.callback(stop.set)
            await ready.wait()

            url = f"http://{_LOOPBACK}:{front.getsockname()[1]}"
            client = httpx.AsyncClient(base_url=url, trust_env=False, timeout=None)
            self._client = await stack.enter_async_context(client)
            yield

    def _configuration(
        self, config: Config, policies: list[str], port: int, folder: Path
    ) -> Config:
        """The user's policies and limits, with our upstream, keys and store, and no judges."""
        self._keys = {name: secrets.token_hex(16) for name in policies}
        own = config.model_copy(
            update={
                "host": _LOOPBACK,
                "upstreams": (Upstream(url=f"http://{_LOOPBACK}:{port}"),),
                "local": None,
                "policies": {
                    n: config.policy(n).model_copy(update={"judges": ()}) for n in policies
                },
                "keys": tuple(Key(name=n, key_env=f"verify {n}", policy=n) for n in policies),
                "redis": None,
                "data_dir": folder,
                "records": Records(keep=False),
                "judging": Judging(in_proxy=False),
            }
        )
        return own.with_variables({f"verify {name}": key for name, key in self._keys.items()})
