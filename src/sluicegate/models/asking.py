"""Asks a model for a verdict: with retries, a bounded cache and no guessing."""

import hashlib
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any, Protocol, TypeVar, runtime_checkable

from pydantic import Field

from sluicegate.core import ConfigError, Conversation, Model, Reply, Request, complete
from sluicegate.core.backoff import Backoff
from sluicegate.core.lru import Lru
from sluicegate.models.answers import Unreadable, without_reasoning

Answer = TypeVar("Answer")
Retries = Annotated[int, Field(ge=0, le=10)]
Share = Annotated[float, Field(ge=0, le=1)]


@runtime_checkable
class Routed(Protocol):
    """A model whose server has routes besides chat, as `HttpModel` does."""

    async def model_name(self) -> str: ...

    async def post(self, route: str, body: Mapping[str, Any], /) -> dict[str, Any]: ...


def name_of(model: Model | None) -> str | None:
    """The model's name, if it was given one."""
    return getattr(model, "name", None)


def require_routes(model: Model, purpose: str) -> Routed:
    if not isinstance(model, Routed):
        raise ConfigError(f"{purpose} needs a model with a url")
    return model


class Asker:
    """One model, asked questions that have one right answer.

    A failed call is repeated after a doubling wait. An unreadable answer is not, since at
    temperature 0 it would come again. Only answers that could be read are cached.

    Args:
        retries: How often a call is repeated after a fault that may pass.
        backoff: Seconds before the first repeat, unless the endpoint asks for longer.
        cache_size: How many answers are kept, under a digest of their question.
    """

    def __init__(
        self, model: Model, *, retries: int = 3, backoff: float = 0.5, cache_size: int = 4096
    ) -> None:
        self._model = model
        self._backoff = Backoff(retries=retries, base=backoff)
        self._cache: Lru[bytes, Any] = Lru(cache_size)

    async def ask(
        self, request: Request | str, parse: Callable[[str], Answer], *, may_be_cut: bool = False
    ) -> Answer:
        """Ask by chat completion, and parse the answer less its reasoning.

        Args:
            request: A text stands for one user turn at temperature 0.
            may_be_cut: The verdict comes first, so the token limit may end the answer.

        Raises:
            ModelError: The call failed or, as `Unreadable`, gave no clear answer.
        """
        if isinstance(request, str):
            request = Request(Conversation.of(request), temperature=0)
        return await self._settle(
            request,
            lambda: complete(self._model, request),
            lambda reply: parse(answer_in(reply, may_be_cut=may_be_cut)),
        )

    async def post(
        self, route: str, body: Mapping[str, Any], parse: Callable[[dict[str, Any]], Answer]
    ) -> Answer:
        """Ask on any route of a `Routed` model, and parse its JSON."""
        endpoint = require_routes(self._model, f"/{route}")

        async def call() -> dict[str, Any]:
            name = body.get("model") or await endpoint.model_name()
            return await endpoint.post(route, {**body, "model": name})

        return await self._settle((route, body), call, parse)

    async def continue_text(
        self,
        prompt: str,
        parse: Callable[[str], Answer],
        *,
        max_tokens: int,
        may_be_cut: bool = False,
    ) -> Answer:
        """Ask by plain completion, for a prompt that already has its model's chat markup."""
        body = {"prompt": prompt, "temperature": 0, "max_tokens": max_tokens}
        return await self.post(
            "completions",
            body,
            lambda data: parse(answer_in(reply_in(data), may_be_cut=may_be_cut)),
        )

    async def _settle(
        self, question: object, call: Callable[[], Awaitable[Any]], parse: Callable[[Any], Answer]
    ) -> Answer:
        key = hashlib.sha256(repr(question).encode()).digest()
        result = self._cache.get(key)
        if result is None:
            result = await self._backoff.call(call)
        answer = parse(result)
        self._cache.put(key, result)
        return answer


def reply_in(data: Mapping[str, Any]) -> Reply:
    """The first choice of a chat or plain completion."""
    try:
        choice = data["choices"][0]
        text = choice["message"]["content"] if "message" in choice else choice["text"]
        finish = choice.get("finish_reason")
    except (LookupError, TypeError, AttributeError):
        raise Unreadable("the endpoint's reply is not a completion") from None
    return Reply(text if isinstance(text, str) else "", finish=finish or "stop")


def answer_in(reply: Reply, *, may_be_cut: bool = False) -> str:
    """A finished reply's text, less its reasoning."""
    if reply.blocked or reply.finish == "content_filter":
        raise Unreadable("the judging model's own content filter blocked the call")
    if reply.finish in ("length", "") and not may_be_cut:
        raise Unreadable("the model's answer was cut off")
    if answer := without_reasoning(reply.text):
        return answer
    raise Unreadable("the model's answer is empty")
