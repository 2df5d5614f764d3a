"""Chooses the upstream for a model, and calls it."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from urllib.parse import parse_qsl, urlencode
from weakref import WeakSet

import aiohttp
import httpx

from sluicegate.app.proxy.access import Access
from sluicegate.app.proxy.call import Call, Header, Refusal
from sluicegate.config import Config
from sluicegate.core import ConfigError, ModelError
from sluicegate.models.endpoint import Endpoint, timeouts

_CONNECTIONS = 16_384  # `limits.in_flight` is the bound that callers meet
_MAX_BODY = 256 << 20
_LINGER = 0.1
_TRACING = frozenset({"traceparent", "tracestate", "idempotency-key"})
_ACCOUNT = frozenset({"openai-organization", "openai-project"})
_QUERY = ("api-version", "beta")
_RETURNED = (
    b"retry-after", b"x-should-retry", b"x-ratelimit-", b"ratelimit", b"anthropic-ratelimit-",
    b"openai-processing-ms", b"openai-version", b"x-generation-id",
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class LocalModel:
    """The model server that `serve --local` runs."""

    url: str
    api_key: str = field(repr=False)
    name: str


@dataclass(frozen=True, slots=True)
class Target:
    """An upstream. `only_model` is the one name that a local server answers to."""

    name: str
    endpoint: Endpoint
    models: tuple[str, ...] = ("*",)
    pass_credentials: bool = False
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    timeout: float = 600
    only_model: str | None = None

    def serves(self, model: str) -> bool:
        return any(fnmatchcase(model, pattern) for pattern in self.models)


def targets(config: Config, local: LocalModel | None) -> tuple[Target, ...]:
    alone = len(config.upstreams) == 1 and config.local is None
    found = [
        Target(
            upstream.name or Endpoint(upstream.url).host,
            Endpoint(
                upstream.url,
                config.secret(upstream.api_key_env) if upstream.api_key_env else None,
                upstream.key_header,
            ),
            upstream.models,
            not upstream.api_key_env
            and (alone if upstream.pass_credentials is None else upstream.pass_credentials),
            {name.lower(): value for name, value in upstream.headers.items()},
            upstream.timeout,
        )
        for upstream in config.upstreams
    ]
    if local:
        found.append(Target("local", Endpoint(local.url, local.api_key), only_model=local.name))
    if not found and config.local is None:
        raise ConfigError("no upstream is configured")
    return tuple(found)


def choose(targets: tuple[Target, ...], model: str) -> Target:
    """The first upstream whose patterns match. The local model takes its own name, and the rest."""
    if targets[-1].only_model == model:
        return targets[-1]
    for target in targets:
        if target.serves(model):
            return target
    raise Refusal(
        404, "model_not_found", "No upstream is configured for this model.", param="model"
    )


class Answer:
    """An upstream's response. Every fault in reading it is a `ModelError`."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self.status = response.status_code
        self.headers: list[Header] = []
        self.request_id = ""
        self.is_stream = self._encoded = False
        for name, value in response.headers.raw:
            name = name.lower()
            if name.startswith(_RETURNED):
                self.headers.append((name, value))
            elif name in (b"x-request-id", b"request-id"):
                self.headers.append((b"x-upstream-request-id", value))
                self.request_id = value.decode("latin-1")
            self.is_stream |= name == b"content-type" and b"json" not in value.lower()
            self._encoded |= name == b"content-encoding"

    async def reads(self) -> AsyncIterator[bytes]:
        with _faults("The upstream connection broke before the reply was complete."):
            # The transport's own stream skips two layers that only compressed bodies need.
            stream = self._response.aiter_bytes() if self._encoded else self._response.stream
            async for data in stream:  # type: ignore[union-attr]
                yield data

    async def read(self) -> bytes:
        pieces, size = [], 0
        async for data in self.reads():
            pieces.append(data)
            if (size := size + len(data)) > _MAX_BODY:
                raise ModelError(f"The upstream reply is over {_MAX_BODY:,} bytes.")
        return b"".join(pieces)

    async def drain(self) -> None:
        """Wait a moment for the end of the body, so that the connection can be used again."""
        with suppress(ModelError, TimeoutError, httpx.StreamError):
            async with asyncio.timeout(_LINGER):
                await self.read()

    async def close(self) -> None:
        """Before the end of the body, this drops the connection, which stops the model."""
        await self._response.aclose()


@contextmanager
def _faults(message: str) -> Iterator[None]:
    try:
        yield
    except (httpx.TimeoutException, TimeoutError):
        raise ModelError("The upstream did not answer in time.", status=504) from None
    except (httpx.HTTPError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
        raise ModelError(message) from None


class Upstreams:
    """Connection pools, which outlive a reload."""

    def __init__(self) -> None:
        self._transports: dict[str, httpx.AsyncBaseTransport] = {}
        self._urls: dict[tuple[str, str], httpx.URL] = {}
        self._answers: WeakSet[Answer] = WeakSet()

    async def send(
        self,
        target: Target,
        route: str,
        body: bytes | None,
        call: Call,
        access: Access,
        forwarded: Set[str] = frozenset(),
    ) -> Answer:
        endpoint = target.endpoint
        if endpoint.url not in self._transports:
            self._transports[endpoint.url] = endpoint.transport(_CONNECTIONS)
        if (endpoint.url, route) not in self._urls:
            self._urls[endpoint.url, route] = httpx.URL(endpoint.address(route))
        request = httpx.Request(
            "GET" if body is None else "POST",
            _with_query(self._urls[endpoint.url, route], call.scope["query_string"]),
            headers=_headers(target, call, access, forwarded),
            content=body,
            extensions=timeouts(target.timeout),
        )
        with _faults("The upstream cannot be reached."):
            answer = Answer(await self._transports[endpoint.url].handle_async_request(request))
        self._answers.add(answer)
        return answer

    async def aclose(self) -> None:
        """Also ends every call in progress, each with a `ModelError`."""
        for answer in list(self._answers):
            await answer.close()
        transports, self._transports = self._transports, {}
        await asyncio.gather(*(transport.aclose() for transport in transports.values()))


def _headers(target: Target, call: Call, access: Access, forwarded: Set[str]) -> dict[str, str]:
    names = forwarded | _TRACING | _ACCOUNT if target.pass_credentials else forwarded | _TRACING
    headers = {name: call.headers[name] for name in call.headers.keys() & names}
    if target.pass_credentials:
        theirs = access.foreign_credentials(call.headers)
        if target.endpoint.key_header and len(theirs) == 1:
            (value,) = theirs.values()
            key = value.removeprefix("Bearer ").removeprefix("bearer ")
            theirs = Endpoint(target.endpoint.url, key, target.endpoint.key_header).credential()
        headers |= theirs
    if not all(value.isascii() and value.isprintable() for value in headers.values()):
        raise Refusal(400, "invalid_request", "A header holds characters that are not ASCII.")
    own = {"content-type": "application/json", "user-agent": "sluicegate"}
    return {**own, **headers, **target.headers, **target.endpoint.credential()}


def _with_query(url: httpx.URL, query: bytes) -> httpx.URL:
    """Pass on the version switches that SDKs put in the query. The configured URL's own win."""
    if not query or url.query:
        return url
    kept = [pair for pair in parse_qsl(query.decode("latin-1")) if pair[0] in _QUERY]
    return url.copy_with(query=urlencode(kept).encode()) if kept else url
