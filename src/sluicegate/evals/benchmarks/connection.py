"""The model that a task's `model`, `judge` or `partner` block names."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any, Self
from urllib.parse import urlsplit

from sluicegate.config import Builder, Config
from sluicegate.core import Channel, ConfigError, Delta, Event, Finish, Model, ModelError, Request
from sluicegate.core.backoff import Backoff
from sluicegate.core.offload import offload
from sluicegate.evals.benchmarks.task import ModelBlock
from sluicegate.models.asking import reply_in
from sluicegate.models.http import HttpModel
from sluicegate.models.likelihood import CausalScorer, echo_request, echoed_logprob
from sluicegate.models.local import DEFAULT_MODEL, LocalWorker
from sluicegate.runs import RateLimit

_OPENAI = ("https", "api.openai.com")


class Connection:
    """A `Model` with its block's sampling settings, rate limit and retries. Enter it before use.

    A local model starts at the first call, so a run that has nothing left to ask starts none.

    Attributes:
        name: The model's name. One that the block leaves out is known after `identify`.
        key: Its API key, to be kept out of all output.
    """

    def __init__(self, block: ModelBlock, config: Config) -> None:
        self._block = block
        self._config = config
        self._held = AsyncExitStack()
        self._limit = RateLimit(block.rate) if block.rate else None
        self._backoff = Backoff(retries=block.retries)
        self._opening = asyncio.Lock()
        self._opened: Model | None = None
        self._scorer: CausalScorer | None = None
        self.name = (block.local.model or DEFAULT_MODEL) if block.local else block.name or block.use
        self.key = _key(block, config)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._held.aclose()

    async def identify(self) -> str:
        if self.name is None:
            try:
                self.name = await self._backoff.call((await self._http()).model_name)
            except ModelError as error:
                raise ConfigError(f"cannot learn the model's name, so give it: {error}") from None
        return self.name

    async def stream(self, request: Request) -> AsyncIterator[Event]:
        block = self._block
        request = replace(
            request,
            max_tokens=request.max_tokens or block.max_tokens,
            temperature=block.temperature if request.temperature is None else request.temperature,
        )

        async def attempt() -> list[Event]:
            model = await self._model()
            await self._pace()
            return [event async for event in model.stream(request)]

        raw = block.mode == "completion"
        for event in await (self._continue(request) if raw else self._backoff.call(attempt)):
            yield event

    async def post(self, route: str, body: Mapping[str, Any]) -> dict[str, Any]:
        """Call a route other than chat, such as `completions`."""
        http = await self._http()

        async def attempt() -> dict[str, Any]:
            await self._pace()
            return await http.post(route, {"model": await http.model_name(), **body})

        return await self._backoff.call(attempt)

    async def logprob(self, context: str, continuation: str) -> float:
        """transformers' server gives no log-probabilities, so its models are loaded here."""
        local = self._block.local
        if local is None or local.engine == "vllm":
            completion = await self.post("completions", echo_request(context, continuation))
            return echoed_logprob(completion, continuation)
        async with self._opening:
            self._scorer = self._scorer or await offload(CausalScorer, await self.identify())
        return await self._scorer.logprob(context, continuation)

    async def _continue(self, request: Request) -> list[Event]:
        """Ask a base model, which has no chat template."""
        messages = request.conversation.messages
        if any(message.images for message in messages):
            raise ModelError("`mode: completion` cannot carry an image", status=400)
        body = {name: getattr(request, name) for name in ("max_tokens", "temperature", "seed")}
        body |= {"prompt": "\n\n".join(message.text for message in messages), **self._block.options}
        sent = {name: value for name, value in body.items() if value is not None}
        reply = reply_in(await self.post("completions", sent))
        return [Delta(Channel(), reply.text), Finish(reply.finish)]

    async def _pace(self) -> None:
        if self._limit:
            await self._limit.wait()

    async def _http(self) -> HttpModel:
        model = await self._model()
        if not isinstance(model, HttpModel):
            raise ConfigError(f"the model plug-in {self._block.use!r} can only hold a chat")
        return model

    async def _model(self) -> Model:
        async with self._opening:
            self._opened = self._opened or await self._open()
        return self._opened

    async def _open(self) -> Model:
        block = self._block
        if block.use:
            build = await self._held.enter_async_context(Builder(self._config))
            return build.model({"use": block.use, **block.options})
        url, name, key = block.url or "", block.name, self.key
        if block.local:
            settings = block.local.model_dump(exclude={"model"})
            try:
                worker = LocalWorker(await self.identify(), **settings)
                await self._held.enter_async_context(worker)
            except ModelError as error:  # As such it would be one case's error, and tried again.
                raise ConfigError(str(error)) from None
            url, name, key = worker.url, worker.model, worker.api_key
        model = HttpModel(
            url,
            name,
            api_key=key,
            key_header=block.key_header,
            timeout=block.timeout,
            options=block.options,
        )
        self._held.push_async_callback(model.aclose)
        return model


def _key(block: ModelBlock, config: Config) -> str | None:
    """The key that the block names. OpenAI's own key goes unasked only to OpenAI."""
    if block.api_key_env:
        return config.secret(block.api_key_env)
    if block.api_key:
        return block.api_key.get_secret_value()
    at_openai = block.url and urlsplit(block.url)[:2] == _OPENAI
    return config.variable("OPENAI_API_KEY") or None if at_openai else None
