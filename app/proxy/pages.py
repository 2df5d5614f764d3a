"""The routes that are off the hot path, in FastAPI: health, metrics, verdicts and the console."""

import asyncio
from urllib.parse import urlsplit

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from sluicegate.app.console import console_router
from sluicegate.app.proxy.call import Refusal
from sluicegate.app.proxy.services import Services
from sluicegate.app.recorder import VerdictStatus
from sluicegate.config.parsing import unknown
from sluicegate.core import Decision, InputError
from sluicegate.core.errors import StoreError
from sluicegate.wire.codec import dumps


def pages(services: Services) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)

    @app.api_route("/healthz", methods=["GET", "HEAD"])
    async def alive() -> Response:
        return _json({"status": "ok"})

    @app.api_route("/readyz", methods=["GET", "HEAD"])
    async def ready() -> Response:
        # A store that is down does not stop chats, so it must not take the proxy out of service.
        store = "ok" if services.recorder.healthy else "unavailable"
        if services.local and not await _accepts(services.local.url):
            return _json({"status": "the local model is restarting", "store": store}, 503)
        return _json({"status": "ok", "store": store})

    @app.get("/metrics")
    async def metrics() -> Response:
        body, kind = await asyncio.to_thread(services.metrics.render)
        return Response(body, media_type=kind)

    @app.get("/v1/verdicts/{id}")
    async def verdicts(id: str, request: Request) -> Response:
        caller = services.runtime.access.caller(request.headers)
        try:
            if id in services.under_way:
                found: VerdictStatus | None = VerdictStatus(services.under_way[id], False, ())
            else:
                found = await services.recorder.verdicts(id)
        except StoreError as error:
            raise Refusal(503, "store_unavailable", str(error)) from None
        if found is None or not (caller.admin or found.key == caller.name):
            raise Refusal(404, "not_found", "There is no such exchange for this key.")
        shown = ("judge", "status", "score", "flagged", "reason")
        listed = [{name: getattr(verdict, name) for name in shown} for verdict in found.verdicts]
        return _json({"id": id, "status": "done" if found.done else "pending", "verdicts": listed})

    def is_admin(request: Request) -> bool:
        try:
            return services.runtime.access.caller(request.headers, basic=True).admin
        except Refusal:
            return False

    async def check(text: str, policy: str) -> Decision:
        policies = services.runtime.policies
        if policy not in policies:
            raise InputError(unknown("policy", policy, policies))
        return (await policies[policy].guard.check(text)).decision

    app.include_router(
        console_router(
            services.store,
            is_admin=is_admin,
            check=check,
            policies=lambda: list(services.runtime.policies),
        )
    )

    @app.exception_handler(Refusal)
    async def refused(request: Request, refusal: Refusal) -> Response:
        body = request.scope["state"]["call"].error_body(refusal)
        return Response(dumps(body), refusal.status, refusal.headers, "application/json")

    @app.exception_handler(HTTPException)
    async def no_route(request: Request, _: HTTPException) -> Response:
        text = "This route is not served: Sluicegate relays only what it can guard."
        return await refused(request, Refusal(404, "not_found", text))

    return app


def _json(value: object, status: int = 200) -> Response:
    return Response(dumps(value), status, media_type="application/json")


async def _accepts(url: str) -> bool:
    address = urlsplit(url)
    try:
        _, writer = await asyncio.open_connection(address.hostname, address.port)
    except OSError:
        return False
    writer.close()
    return True
