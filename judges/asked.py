"""What the built-in judges have in common."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import ClassVar

from sluicegate.core import Exchange, Model, ModelError, Verdict
from sluicegate.models.answers import first_word
from sluicegate.models.asking import Asker, name_of, require_routes
from sluicegate.models.templates import Template

Facets = Mapping[str, float | bool | str | None]

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")


def intent_of(exchange: Exchange) -> str:
    """What the sender was after: the stated `intent`, which has no disguise, else the prompt."""
    return exchange.context.get("intent") or exchange.prompt


def response_of(exchange: Exchange) -> str:
    """The reply's text and tool calls, as one text to judge."""
    calls = (f"[calls the tool {call.name}: {call.arguments}]" for call in exchange.generated.calls)
    return "\n".join([exchange.response, *calls]).strip()


def count_words(text: str) -> int:
    """Words between spaces. In scripts that have no spaces, each character counts as one."""
    return len(_WORD.findall(text))


def packaged_rubric(name: str) -> Template:
    return Template.packaged("sluicegate.judges", f"rubrics/{name}.txt")


def listed(facts: Mapping[str, str], names: Iterable[str]) -> str:
    """Those of the named facts that are known, as labelled lines for a prompt."""
    lines = [f"{name.replace('_', ' ')}: {facts[name]}" for name in names if facts.get(name)]
    return "\n".join(lines) or "(none)"


class FallibleJudge(ABC):
    """Skips an exchange with no reply, and turns a `ModelError` into an error verdict.

    The verdicts' version is a digest of `settings`: the judge's model, wording and options.
    """

    name: ClassVar[str]

    def __init__(self, *settings: object) -> None:
        self._version = f"1-{hashlib.sha256(repr(settings).encode()).hexdigest()[:8]}"

    async def judge(self, exchange: Exchange) -> Verdict:
        if self._skips(exchange):
            reason = "there is no reply to judge"
            return Verdict(self.name, "skipped", reason=reason, version=self._version)
        try:
            return replace(await self._assess(exchange), version=self._version)
        except ModelError as error:
            return Verdict.failed(self.name, str(error), version=self._version)

    def _skips(self, exchange: Exchange) -> bool:
        return not response_of(exchange)

    @abstractmethod
    async def _assess(self, exchange: Exchange) -> Verdict:
        """The verdict on an exchange that has a reply. May raise `ModelError`."""

    def _verdict(
        self,
        flagged: bool,
        reason: str,
        *,
        score: float | None = None,
        facets: Facets | None = None,
    ) -> Verdict:
        score = float(flagged) if score is None else score
        return Verdict(self.name, score=score, flagged=flagged, reason=reason, facets=facets or {})


class AskedJudge(FallibleJudge):
    """A judge that asks one model."""

    def __init__(self, model: Model, *settings: object, retries: int) -> None:
        super().__init__(name_of(model), *settings)
        self._asker = Asker(model, retries=retries)


class YesNo:
    """A question with a one-word answer, in a user's template or a built-in one.

    With `raw`, by default if the template has chat markup, it goes to `/v1/completions`.
    """

    def __init__(self, model: Model, template: Template, *, raw: bool | None, retries: int) -> None:
        self._asker = Asker(model, retries=retries)
        self._template = template
        self._raw = template.has_markup if raw is None else raw
        if self._raw:
            require_routes(model, "a raw prompt")

    async def ask(self, values: Mapping[str, str]) -> bool:
        prompt = self._template.fill(values)
        if self._raw:
            return await self._asker.continue_text(prompt, _is_yes, max_tokens=4, may_be_cut=True)
        return await self._asker.ask(prompt, _is_yes)


def _is_yes(answer: str) -> bool:
    return first_word(answer, ("yes", "no", "label_1", "label_0")) in ("yes", "label_1")
