"""The ASGI application: every request enters here, and leaves with an id and a known shape."""

import logging
import math
from collections.abc import Awaitable, Callable
from functools import partial

from starlette.types import Receive, Scope, Send

from sluicegate.app.moderations import Moderations
from sluicegate.app.proxy.access import Caller
from sluicegate.app.proxy.call import Call, CallerLeft, Refusal
from sluicegate.app.proxy.checks import check_only, embed
from sluicegate.app.proxy.errors import refusal_for
from sluicegate.app.proxy.listing import list_models
from sluicegate.app.proxy.pages import pages
from sluicegate.app.proxy.relay import relay
from sluicegate.app.proxy.runtime import Runtime
from sluicegate.app.proxy.services import Services
from sluicegate.app.proxy.trip import Trip
from sluicegate.core import DefenseError, InputError, LimitError, ModelError
from sluicegate.wire.codec import Json, dumps
from sluicegate.wire.dialects import DIALECTS

log = logging.getLogger("sluicegate.server")

Handler = Callable[[Trip, Json], Awaitable[None]]


class Front:
    """Serves the guarded routes itself, as routing middleware would double their cost."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._pages = pages(services)
        self._moderations = Moderations()
        self._shapes = {f"/v1/{dialect.route}": dialect.error for dialect in DIALECTS.values()}
        self._posts: dict[str, tuple[str, Handler]] = {
            "/v1/embeddings": ("embeddings", embed),
            "/v1/guard": ("guard", check_only),
            "/v1/moderations": ("moderations", self._moderate),
            **{
                f"/v1/{dialect.route}": (name, partial(relay, dialect=dialect))
                for name, dialect in DIALECTS.items()
            },
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = Call(scope, receive, send)
        try:
            await self._route(call)
        except CallerLeft:
            return
        except (InputError, DefenseError, ModelError) as error:
            await self._refuse(call, refusal_for(error))
        except Refusal as refusal:
            await self._refuse(call, refusal)
        except Exception:
            log.exception("a request failed", extra={"id": call.id})
            await self._refuse(call, Refusal(500, "internal_error", "The proxy failed."))

    async def _refuse(self, call: Call, refusal: Refusal) -> None:
        self._services.metrics.rejected(refusal.code)
        # Once a reply has begun, returning drops the connection, which is itself an error.
        if not call.status:
            await call.refuse(refusal)

    async def _route(self, call: Call) -> None:
        services, runtime = self._services, self._services.runtime
        method, path = call.scope["method"], call.scope["path"]
        runtime.access.check_origin(call.headers)
        if method == "POST" and path in self._posts:
            call.error_shape = self._shapes.get(path, call.error_shape)
            route, handler = self._posts[path]
            caller = await self._admit(call, runtime)
            services.load.enter(runtime.config.limits)
            try:
                body = await services.load.read_json(call, runtime.config.limits)
                await handler(Trip(services, runtime, call, caller, route), body)
            finally:
                services.load.leave(call)
        elif method == "GET" and path == "/v1/models":
            caller = await self._admit(call, runtime)
            await list_models(call, runtime, runtime.policies[caller.policy], services.upstreams)
        else:
            call.scope["state"] = {"call": call}
            await self._pages(call.scope, call.receive, call.send)

    async def _admit(self, call: Call, runtime: Runtime) -> Caller:
        caller = runtime.access.caller(call.headers)
        limit = caller.requests_per_minute
        if limit and (wait := await self._services.quota.take(caller.name, limit)):
            text = f"This key is over its limit of {limit} requests a minute."
            headers = {"retry-after": str(math.ceil(wait))}
            raise Refusal(429, "rate_limit_exceeded", text, headers=headers)
        return caller

    async def _moderate(self, trip: Trip, body: Json) -> None:
        limits = trip.runtime.config.limits
        given = body.get("input")
        items = given if isinstance(given, list) else [given]
        texts = (item.get("text") if isinstance(item, dict) else item for item in items)
        size = sum(len(text.encode(errors="replace")) for text in texts if isinstance(text, str))
        if len(items) > limits.messages or size > limits.text_bytes:
            raise LimitError("`input` is over a limit (limits.messages or limits.text_bytes).")
        async with trip.call.while_connected():
            await trip.call.answer(200, dumps(await self._moderations.answer(body)))
