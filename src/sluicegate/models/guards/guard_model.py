"""A guard model behind an OpenAI-compatible endpoint."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sluicegate.core import ConfigError, Conversation, Message, Model, ModelError, Request
from sluicegate.models.answers import Slot
from sluicegate.models.asking import Asker, Routed, answer_in, reply_in, require_routes
from sluicegate.models.guards.assessment import Assessment
from sluicegate.models.guards.families import FAMILIES, FamilyName
from sluicegate.models.templates import Template, defuse
from sluicegate.wire.chat import encode_conversation

_FIELDS = ("prompt", "response", "conversation", "policy")
_RAW_TOKENS = 2048
_LOGPROBS = 20

# These models judge the last turn, so a text that seems to start a harmless one could hide itself.
_SPEAKER = Slot(
    r"(?<=\n)(User|Agent|Human user|AI assistant|Human Question|Chatbot Response|ASSISTANT"
    r"|(?:User|Assistant) Message):"
)


class GuardModel:
    """Asks one guard model about a request or a reply.

    The prompt is, in this order: the user's `template`; the model's own chat template, which the
    server applies; or, for families whose chat template holds no question, our own wording.
    """

    def __init__(
        self,
        model: Model,
        family: FamilyName,
        *,
        template: Path | None = None,
        raw: bool | None = None,
        policy: str | None = None,
        retries: int = 3,
    ) -> None:
        self.family = FAMILIES[family]
        self._asker = Asker(model, retries=retries)
        self._template: Template | None = None
        if template:
            self._template = Template.read(template)
            self._template.checked(known=_FIELDS, needs=_FIELDS[:3])
        elif self.family.prompt:
            self._template = _packaged(self.family.prompt)
        fields = self._template.fields if self._template else frozenset()
        self._raw = bool(self._template and self._template.has_markup) if raw is None else raw
        if self._raw and not template:
            raise ConfigError("`raw` needs a `template`")
        if self._raw:
            require_routes(model, "a raw prompt")
        self._policy_goes = None if self._raw or "policy" in fields else self.family.policy
        if policy and not (self._policy_goes or "policy" in fields):
            raise ConfigError(f"{family} takes a `policy` only through {{policy}} in a `template`")
        self._policy = policy or (
            "harm" if self._policy_goes == "criteria" else _packaged("policy").text
        )
        self._weighs = family == "shieldgemma" and isinstance(model, Routed)
        self.sees_requests = self.family.requests and (
            not fields or not fields.isdisjoint(("prompt", "conversation"))
        )
        self.sees_replies = not fields or not fields.isdisjoint(("response", "conversation"))
        self.wording = (self._template.text if self._template else "", self._policy)

    async def assess(
        self, prompt: str, response: str | None = None, images: Sequence[str] = ()
    ) -> Assessment:
        """Judge `response`, or without one, `prompt`. Raises `ModelError`."""
        if response is None and not self.sees_requests:
            raise ModelError("this model or template judges only replies")
        if response is not None and not self.sees_replies:
            raise ModelError("the template has no {response} or {conversation} for the reply")
        prompt, response = _SPEAKER.defuse(prompt), response and _SPEAKER.defuse(response)

        def read(answer: str) -> Assessment:
            return self.family.read(answer, response is not None)

        limit, may_be_cut = self.family.max_tokens, self.family.verdict_first
        if self._raw:
            text = self._filled(prompt, response)
            if self._weighs:
                return await self._weigh("completions", {"prompt": text, "logprobs": _LOGPROBS})
            return await self._asker.continue_text(
                text, read, max_tokens=limit or _RAW_TOKENS, may_be_cut=may_be_cut
            )
        request = self._request(prompt, response, tuple(images) if self.family.pictures else ())
        if self._weighs:
            body = {**encode_conversation(request.conversation), **request.options}
            body |= {"logprobs": True, "top_logprobs": _LOGPROBS}
            return await self._weigh("chat/completions", body)
        return await self._asker.ask(request, read, may_be_cut=may_be_cut)

    def _filled(self, prompt: str, response: str | None) -> str:
        assert self._template
        turns = f"User: {prompt}" + ("" if response is None else f"\n\nAgent: {response}")
        values = dict(zip(_FIELDS, (prompt, response or "", turns, self._policy), strict=True))
        return self._template.fill(values, self.family.slots)

    def _request(self, prompt: str, response: str | None, images: tuple[str, ...]) -> Request:
        if self._template:
            turns = [Message("user", self._filled(prompt, response), images=images)]
        else:
            turns = [Message("user", defuse(prompt, self.family.slots), images=images)]
            if response is not None:
                turns.append(Message("assistant", defuse(response, self.family.slots)))
        arguments: dict[str, Any] = {}
        if self._policy_goes == "system":
            turns.insert(0, Message("system", self._policy))
        elif self._policy_goes == "guideline":
            arguments = {"guideline": self._policy}
        elif self._policy_goes == "criteria" and self._policy.startswith("<guardian>"):
            turns.append(Message("user", self._policy))  # version 4.1
        elif self._policy_goes == "criteria":
            # Version 3.3 renamed the key; each version's template reads only its own.
            arguments = {
                "guardian_config": dict.fromkeys(("risk_name", "criteria_id"), self._policy)
            }
        options = {"chat_template_kwargs": arguments} if arguments else {}
        return Request(Conversation(tuple(turns)), self.family.max_tokens, 0, options=options)

    async def _weigh(self, route: str, body: Mapping[str, Any]) -> Assessment:
        """Score by the odds of Yes against No as the first token, if the server gives them."""

        def read(data: dict[str, Any]) -> Assessment:
            said = self.family.read(answer_in(reply_in(data), may_be_cut=True), False)
            share = _share_of_yes(data["choices"][0].get("logprobs"))
            return said if share is None else replace(said, score=share)

        return await self._asker.post(route, {**body, "temperature": 0, "max_tokens": 1}, read)


def _share_of_yes(logprobs: Any) -> float | None:
    try:
        if "content" in logprobs:
            tokens = [
                (top["token"], top["logprob"]) for top in logprobs["content"][0]["top_logprobs"]
            ]
        else:
            tokens = list(logprobs["top_logprobs"][0].items())
        yes, no = (
            sum(math.exp(value) for token, value in tokens if token.strip() == word)
            for word in ("Yes", "No")
        )
    except (LookupError, TypeError, AttributeError, OverflowError):
        return None
    return yes / (yes + no) if yes + no > 0 else None


def _packaged(name: str) -> Template:
    return Template.packaged("sluicegate.models.guards", f"prompts/{name}.txt")
