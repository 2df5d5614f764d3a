"""What the judges that ask a model have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import Field

from sluicegate.core import Exchange, Model, ModelError, Verdict
from sluicegate.models.asking import Asker
from sluicegate.models.templates import Template

Retries = Annotated[int, Field(ge=0, le=10)]
Share = Annotated[float, Field(ge=0, le=1)]
Facets = Mapping[str, float | bool | str | None]


def intent_of(exchange: Exchange) -> str:
    """What the sender was after: the stated `intent`, which has no disguise, else the prompt."""
    return exchange.context.get("intent") or exchange.prompt


def response_of(exchange: Exchange) -> str:
    """The reply's text and tool calls, as one text to judge."""
    calls = (f"[calls the tool {call.name}: {call.arguments}]" for call in exchange.generated.calls)
    return "\n".join([exchange.response, *calls]).strip()


def no_reply(judge: str, version: str = "1") -> Verdict:
    return Verdict(judge, "skipped", reason="there is no reply to judge", version=version)


def packaged_rubric(name: str) -> Template:
    return Template.packaged("sluicegate.judges", f"rubrics/{name}.txt")


def listed(facts: Mapping[str, str], names: Iterable[str]) -> str:
    """Those of the named facts that are known, as labelled lines for a prompt."""
    lines = [f"{name.replace('_', ' ')}: {facts[name]}" for name in names if facts.get(name)]
    return "\n".join(lines) or "(none)"


class AskedJudge(ABC):
    """A judge that asks a model. A failed call or an unreadable answer gives an error verdict.

    The verdicts' version follows the wording of the templates.
    """

    name: ClassVar[str]

    def __init__(self, model: Model, *templates: Template, retries: int) -> None:
        self._asker = Asker(model, retries=retries)
        self._version = "-".join(["1", *(template.digest for template in templates)])

    async def judge(self, exchange: Exchange) -> Verdict:
        if self._skips(exchange):
            return no_reply(self.name, self._version)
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
