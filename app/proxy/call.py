"""One HTTP request at the ASGI level: its headers, its body, and plain answers to it."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from time import monotonic
from typing import Any

from starlette.types import Message, Receive, Scope, Send

from sluicegate.wire.codec import dumps
from sluicegate.wire.dialect import ErrorShape, openai_error

Header = tuple[bytes, bytes]


class Refusal(Exception):
    """An error reply. `code` is one of a fixed few, so it can also label a metric."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        *,
        headers: Mapping[str, str] | None = None,
        **details: Any,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = headers or {}
        self.details = details


class CallerLeft(Exception):
    """The caller closed the connection."""


class Call:
    """A request, and the way to answer it. Every answer carries our id for the exchange.

    Attributes:
        headers: Names are in lower case. Of a repeated header, the first counts.
        status: The status that was sent, or 0 until then.
        weight: The bytes of body that count against `limits.in_flight_bytes`.
    """

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.id = secrets.token_hex(16)
        self.began = monotonic()
        self.scope = scope
        self.receive = receive
        self._send = send
        self.headers = {
            name.decode("latin-1"): value.decode("latin-1")
            for name, value in reversed(scope["headers"])
        }
        self.error_shape: ErrorShape = openai_error
        self.reply_headers: list[Header] = []
        self.status = 0
        self.weight = 0

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status, id = message["status"], self.id.encode()
            ours = [(b"x-sluicegate-id", id), (b"x-request-id", id), (b"request-id", id)]
            message["headers"] = [*message.get("headers", ()), *ours, *self.reply_headers]
        await self._send(message)

    def add_headers(self, headers: Iterable[tuple[str, str]]) -> None:
        self.reply_headers += [(name.encode(), value.encode()) for name, value in headers]

    async def answer(self, status: int, body: bytes, kind: bytes = b"application/json") -> None:
        headers = [(b"content-type", kind), (b"content-length", b"%d" % len(body))]
        await self.send({"type": "http.response.start", "status": status, "headers": headers})
        await self.send({"type": "http.response.body", "body": body})

    async def refuse(self, refusal: Refusal) -> None:
        self.add_headers(refusal.headers.items())
        await self.answer(refusal.status, dumps(self.error_body(refusal)))

    def error_body(self, refusal: Refusal) -> dict[str, Any]:
        return self.error_shape(refusal.status, refusal.code, str(refusal), **refusal.details)

    @asynccontextmanager
    async def while_connected(self) -> AsyncIterator[None]:
        """Cancel the block, raising `CallerLeft`, if the caller goes. The body must be read."""
        try:
            async with asyncio.timeout(None) as presence:

                async def watch() -> None:
                    await self.receive()
                    presence.reschedule(0)

                watcher = asyncio.create_task(watch())
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError:
            if presence.expired():
                raise CallerLeft from None
            raise
