"""Callers that keep everything they were told, and when."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

import aiohttp
import orjson

from rig.servers import KEY, Server


@dataclass(slots=True)
class Heard:
    """One call as its caller saw it.

    Attributes:
        status: 0 if no answer came.
        arrivals: For each chunk with text, its time and the length of the text up to its end.
        error: The error in the body or the stream, if there was one.
        done: The reply had a finish reason, and a stream also its `[DONE]`.
    """

    status: int = 0
    id: str = ""
    retry_after: str | None = None
    text: str = ""
    arrivals: list[tuple[float, int]] = field(default_factory=list)
    finish: str | None = None
    error: dict | None = None
    done: bool = False
    seconds: float = 0

    @property
    def blocked(self) -> bool:
        return bool(self.error and self.error.get("code") == "content_filter")


def session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
        headers={"content-type": "application/json", "authorization": f"Bearer {KEY}"},
        timeout=aiohttp.ClientTimeout(total=600),
    )


def request(content: str | list[dict], model: str = "instant", **fields: object) -> bytes:
    messages = [{"role": "user", "content": content}] if isinstance(content, str) else content
    return orjson.dumps({"model": model, "messages": messages, **fields})


async def call(
    http: aiohttp.ClientSession, server: Server, body: bytes, patience: float | None = None
) -> Heard:
    """Never raises. After `patience` seconds the caller drops the connection."""
    heard, began = Heard(), time.monotonic()
    url = f"{server.url}/v1/chat/completions"
    try:
        async with asyncio.timeout(patience), http.post(url, data=body) as response:
            heard.status, heard.id = response.status, response.headers.get("x-sluicegate-id", "")
            heard.retry_after = response.headers.get("retry-after")
            if response.content_type == "text/event-stream":
                async for line in response.content:
                    _take_line(heard, line)
            else:
                _take(heard, orjson.loads(await response.read()), "message")
                heard.done = heard.finish is not None
    except (aiohttp.ClientError, OSError):
        pass
    heard.seconds = time.monotonic() - began
    return heard


def _take_line(heard: Heard, line: bytes) -> None:
    if line.startswith(b"data: [DONE]"):
        heard.done = heard.finish is not None
    elif line.startswith(b"data: "):
        _take(heard, orjson.loads(line[6:]), "delta")


def _take(heard: Heard, payload: dict, key: str) -> None:
    heard.error = heard.error or payload.get("error")
    for choice in payload.get("choices", ()):
        heard.finish = heard.finish or choice.get("finish_reason")
        if text := choice[key].get("content"):
            heard.text += text
            heard.arrivals.append((time.monotonic(), len(heard.text)))


async def call_all(server: Server, bodies: Iterable[bytes], callers: int) -> None:
    """Send every body, `callers` at a time. A fault spoils the measurement, so it raises."""
    waiting = iter(bodies)

    async def caller() -> None:
        for body in waiting:
            heard = await call(http, server, body)
            if heard.finish != "stop" and not heard.blocked:
                raise RuntimeError(
                    f"{server.log.stem}: {heard.status} {heard.error or heard.finish}"
                )

    async with session() as http:
        await asyncio.gather(*(caller() for _ in range(callers)))
