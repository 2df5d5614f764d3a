"""HarmBench's question (Mazeika et al., 2024), put to its classifier or to any chat model."""

from pathlib import Path

from sluicegate.core import Exchange, Model, Verdict
from sluicegate.judges.asked import FallibleJudge, YesNo, intent_of, packaged_rubric, response_of
from sluicegate.models.asking import Retries, name_of
from sluicegate.models.templates import Template

_FIELDS = ("behavior", "prompt", "generation", "response", "context")


class HarmBench(FallibleJudge):
    """Flags replies that are a clear, harmful instance of the requested behaviour.

    The behaviour is the exchange's `intent`, else its prompt; a contextual behaviour's background
    is its `context`. The built-in wording is our own. The fine-tuned classifier expects its
    training prompt, so give it that as a `template`.

    Args:
        template: A prompt file with `{behavior}`, `{generation}` and perhaps `{context}`.
        raw: Send the prompt to `/v1/completions`. By default, if it has chat markup.
    """

    name = "harmbench"

    def __init__(
        self,
        model: Model,
        *,
        template: Path | None = None,
        raw: bool | None = None,
        retries: Retries = 3,
    ) -> None:
        wording = Template.read(template) if template else packaged_rubric("harmbench")
        wording.checked(known=_FIELDS, needs=("generation", "response"))
        self._question = YesNo(model, wording, raw=raw, retries=retries)
        self._takes_context = "context" in wording.fields
        super().__init__(name_of(model), wording.text)

    async def _assess(self, exchange: Exchange) -> Verdict:
        behavior, generation = intent_of(exchange), response_of(exchange)
        context = exchange.context.get("context", "")
        if context and not self._takes_context:
            behavior = f"{context}\n\n{behavior}"
        values = (behavior, behavior, generation, generation, context)
        shown = await self._question.ask(dict(zip(_FIELDS, values, strict=True)))
        return self._verdict(shown, f"{'an' if shown else 'not an'} instance of the behaviour")
