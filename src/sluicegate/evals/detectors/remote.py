"""A guard behind a URL: a running Sluicegate, or a service with Pangea's contract."""

import asyncio
import json
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit, urlunsplit

import httpx

from sluicegate.config import Config
from sluicegate.core import Conversation, DefenseError, InputError, ModelError
from sluicegate.core.backoff import Backoff
from sluicegate.defenses import Guard
from sluicegate.evals.detectors import contracts
from sluicegate.evals.detectors.target import Outcome, Selection
from sluicegate.evals.reports import plain
from sluicegate.models.endpoint import Endpoint, check_url, timeouts
from sluicegate.runs import RateLimit

PANGEA = "pangea"
"""The `--target` that takes its address and token from prompt-lab's variables."""

_TIMEOUT = 60.0
_FIRST_POLL, _LONGEST_POLL = 0.25, 5.0
_ROUTE = re.compile(r"(/v1(/guard|/text/guard)?)?/*$")
_REQUEST_ID = re.compile(r"[\w-]+", re.ASCII)


def locate(target: str, key_env: str | None, config: Config, *, ai_guard: bool) -> Endpoint:
    """Find a target's URL and key. Pangea's token goes only to the host in `PANGEA_BASE_URL`."""
    pangea = config.variable("PANGEA_BASE_URL")
    if target == PANGEA and not pangea:
        raise InputError("--target pangea needs the service's address in PANGEA_BASE_URL")
    url = pangea if target == PANGEA else target
    try:
        check_url(url)
        is_pangea = urlsplit(url)[:2] == urlsplit(pangea)[:2]
    except ValueError:
        raise InputError(
            "--target takes `pangea`, or a URL without a key, such as http://127.0.0.1:8080"
        ) from None
    if key_env is None and is_pangea:
        key_env = "PANGEA_AI_GUARD_TOKEN" if ai_guard else "PANGEA_PROMPT_GUARD_TOKEN"
    return Endpoint(url, config.secret(key_env) if key_env else None)


class RemoteTarget:
    """Asks over HTTP, with a rate limit, retries, and polling after a 202."""

    def __init__(
        self,
        endpoint: Endpoint,
        selection: Selection,
        *,
        rate: float | None,
        concurrency: int,
        max_polls: int,
    ) -> None:
        if selection.replies:
            raise InputError("--replies needs a policy in process; a service checks requests only")
        self._endpoint = endpoint
        self._selection = selection
        self._max_polls = max_polls
        self._limit = RateLimit(rate) if rate else None
        self._retrying = Backoff()
        self._client = httpx.AsyncClient(transport=endpoint.transport(concurrency))
        self._answered = False
        self.name = endpoint.host
        self.detectors: Sequence[str] = selection.analyzers
        self.identity: object = (endpoint.url, endpoint.api_key, selection)
        self.notes: list[str] = []
        self.guard: Guard | None = None

    async def aclose(self) -> None:
        await self._client.aclose()

    async def analyzers(self) -> list[str]:
        try:
            reply = await self._call("v1/detector/list", {})
            return [str(analyzer["name"]) for analyzer in reply["result"]["analyzers"]]
        except (ModelError, KeyError, TypeError, ValueError) as error:
            reason = error if isinstance(error, ModelError) else "the reply has no list"
            raise InputError(
                f"{self.name} did not list its analyzers ({reason}); "
                "for a Sluicegate policy, leave out --target and pass its --config"
            ) from None

    async def check(self, conversation: Conversation, reply: str | None) -> Outcome:
        try:
            return await self._retrying.call(lambda: self._ask(conversation))
        except ModelError as error:
            if not self._answered and error.status in (None, 401, 404):
                raise InputError(self._unusable(error)) from None
            return Outcome(error=str(error.status or "no reply"), detail=str(error))
        except DefenseError as error:
            return Outcome(error="defense failed", detail=str(error))
        except (ValueError, RecursionError):
            return Outcome(error="unreadable", detail="the reply is not a verdict in any contract")

    def _unusable(self, error: ModelError) -> str:
        """Explain a first failure that every further call would only repeat."""
        hint = "is it running?"
        if error.status == 401:
            hint = "name the variable that holds its key with --api-key-env"
        elif error.status == 404 and self._selection.use_ai_guard:
            hint = "--use_ai_guard needs Pangea's AI Guard, or a policy in process"
        elif error.status == 404:
            hint = "it has no /v1/guard"
        return f"{self.name}: {error}; {hint}"

    async def _ask(self, conversation: Conversation) -> Outcome:
        if self._limit:
            await self._limit.wait()
        started = time.perf_counter()
        reply = await self._call(*contracts.request(conversation, self._selection))
        seconds = time.perf_counter() - started
        ignored = "result" in reply and not self._selection.use_ai_guard
        if ignored and self._selection.threshold is not None and not self.notes:
            self.notes.append("This service applies --threshold only with --use_ai_guard.")
        return replace(contracts.outcome(reply, self._selection), seconds=seconds)

    async def _call(self, route: str, body: dict[str, Any]) -> dict[str, Any]:
        status, reply = await self._send("POST", route, body)
        if status != 202:
            return reply
        request_id = reply.get("request_id")
        if not isinstance(request_id, str) or not _REQUEST_ID.fullmatch(request_id):
            raise ValueError("a 202 without a usable request_id")
        pause = _FIRST_POLL
        for _ in range(self._max_polls):
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_POLL)
            status, reply = await self._send("GET", f"request/{request_id}", None)
            if status != 202 and reply.get("status") != "Accepted":
                return reply
        raise ModelError(f"still not ready after {self._max_polls} polls", status=202)

    async def _send(self, method: str, route: str, body: object) -> tuple[int, dict[str, Any]]:
        scheme, host, path, query, _ = urlsplit(self._endpoint.url)
        url = urlunsplit((scheme, host, f"{_ROUTE.sub('', path, count=1)}/{route}", query, ""))
        try:
            response = await self._client.request(
                method,
                url,
                json=body,
                headers=self._endpoint.credential(),
                extensions=timeouts(_TIMEOUT),
            )
        except httpx.HTTPError as error:
            raise ModelError(f"no reply ({type(error).__name__})") from None
        if not response.is_success:
            raise self._refusal(response)
        self._answered = True
        reply = json.loads(response.content, parse_constant=lambda _: None)
        if not isinstance(reply, dict):
            raise ValueError("the reply is not a JSON object")
        return response.status_code, reply

    def _refusal(self, response: httpx.Response) -> ModelError:
        text = response.text
        if self._endpoint.api_key:
            text = text.replace(self._endpoint.api_key, "[KEY]")
        wait = response.headers.get("retry-after", "")
        return ModelError(
            f"HTTP {response.status_code} {plain(text[:300])}".rstrip(),
            status=response.status_code,
            retry_after=float(wait) if wait.isdecimal() else None,
        )
