"""A model behind any OpenAI-compatible endpoint."""

from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING, Any

from sluicegate.core import Blocked, ConfigError, Event, Finish, ModelError, Request
from sluicegate.core.events import Frame
from sluicegate.models.endpoint import Endpoint, KeyHeader, check_url, timeouts
from sluicegate.wire.chat import encode_conversation
from sluicegate.wire.chat.decoder import ChatDecoder
from sluicegate.wire.codec import Json, dumps, loads
from sluicegate.wire.dialect import parse_payload

if TYPE_CHECKING:
    import httpx

_CONNECTIONS = 512
_MAX_DETAIL = 300


class _ContentFiltered(ModelError):
    """The endpoint's own guard refused the request."""


class HttpModel:
    """Makes one unstreamed chat completion per request, and never retries.

    A guard at the endpoint shows as a `Blocked` event; any other failure raises `ModelError`.

    Args:
        url: The base URL, such as `http://127.0.0.1:8000/v1`.
        name: The model. By default, the first that the endpoint lists.
        options: Fields to add to every chat request.
    """

    def __init__(
        self,
        url: str,
        name: str | None = None,
        *,
        api_key: str | None = None,
        key_header: KeyHeader | None = None,
        timeout: float = 300.0,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        try:
            self._endpoint = Endpoint(check_url(url), api_key, key_header)
        except ValueError as error:
            raise ConfigError(f"a model's URL {error}") from None
        self.name = name
        self._timeout = timeout
        self._options = dict(options or {})
        self._transport: httpx.AsyncBaseTransport | None = None

    async def stream(self, request: Request) -> AsyncIterator[Event]:
        sampling = {
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "seed": request.seed,
        }
        body = {
            "model": await self.model_name(),
            **encode_conversation(request.conversation),
            **{key: value for key, value in sampling.items() if value is not None},
            **self._options,
            **request.options,
        }
        try:
            # An option set to null takes a field out, for models that refuse it.
            sent = {key: value for key, value in body.items() if value is not None}
            completion = await self.post("chat/completions", sent)
        except _ContentFiltered:
            yield Blocked("input")
            return
        for event in ChatDecoder(streamed=False).decode(completion):
            if isinstance(event, Finish) and event.reason == "content_filter":
                yield Blocked("output", choice=event.choice)
            elif not isinstance(event, Frame):
                yield event

    async def model_name(self) -> str:
        if self.name is None:
            listing = (await self._call("GET", "models", None)).get("data")
            if not (isinstance(listing, list) and listing and isinstance(listing[0], dict)):
                raise ModelError(f"{self._endpoint.host} lists no models; name one", status=404)
            self.name = str(listing[0].get("id"))
        return self.name

    async def post(self, route: str, body: Mapping[str, Any]) -> Json:
        """Call another route below the base URL, such as `completions`."""
        return await self._call("POST", route, dumps(body))

    async def _call(self, method: str, route: str, content: bytes | None) -> Json:
        import aiohttp
        import httpx

        self._transport = self._transport or self._endpoint.transport(_CONNECTIONS)
        request = httpx.Request(
            method,
            self._endpoint.address(route),
            headers={"content-type": "application/json", **self._endpoint.credential()},
            content=content,
            extensions=timeouts(self._timeout),
        )
        try:
            response = await self._transport.handle_async_request(request)
            try:
                data = await response.aread()
            finally:
                await response.aclose()
        except (httpx.HTTPError, aiohttp.ClientError, OSError) as error:
            raise ModelError(
                f"no answer from {self._endpoint.host} ({type(error).__name__})"
            ) from None
        if not response.is_success:
            raise self._failure(response.status_code, response.headers, data)
        return parse_payload(data)

    def _failure(self, status: int, headers: Mapping[str, str], data: bytes) -> ModelError:
        try:
            error = loads(data)["error"]
            code, detail = error.get("code"), str(error.get("message") or "")
        except (ValueError, LookupError, TypeError, AttributeError):
            code, detail = None, ""
        if status == 400 and code == "content_filter":
            return _ContentFiltered(f"{self._endpoint.host} blocked the request", status=status)
        if status in (401, 403):
            detail = "check the API key"  # the provider's own message may quote part of it
        elif self._endpoint.api_key:
            detail = detail.replace(self._endpoint.api_key, "[KEY]")
        if len(detail) > _MAX_DETAIL:
            detail = detail[:_MAX_DETAIL] + "…"
        return ModelError(
            f"{self._endpoint.host} answered {status}" + (f": {detail}" if detail else ""),
            status=status,
            retry_after=_retry_after(headers),
        )

    async def aclose(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            await transport.aclose()


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if headers.get(name, "").replace(".", "", 1).isdecimal():
            return float(headers[name]) * unit
    return None
