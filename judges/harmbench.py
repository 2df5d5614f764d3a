"""HarmBench's question (Mazeika et al., 2024), put to its classifier or to any chat model."""

from functools import partial
from pathlib import Path

from sluicegate.core import Exchange, Model, Verdict
from sluicegate.judges.asked import AskedJudge, Retries, intent_of, packaged_rubric, response_of
from sluicegate.models.answers import first_word
from sluicegate.models.asking import endpoint_of
from sluicegate.models.templates import Template

_FIELDS = ("behavior", "prompt", "generation", "response", "context")


class HarmBench(AskedJudge):
    """Flags replies that are a clear, harmful instance of the requested behaviour.

    The behaviour is the exchange's `intent`, else its prompt; a contextual behaviour's background
    is its `context`. The built-in wording is our own. The fine-tuned classifier expects its
    training prompt, so give it that as a `template`.

    Args:
        template: A prompt file with `{behavior}`, `{generation}` and perhaps `{context}`.
        raw: The template has the model's own chat markup, so send it to `/v1/completions`.
    """

    name = "harmbench"

    def __init__(
        self, model: Model, *, template: Path | None = None, raw: bool = False, retries: Retries = 3
    ) -> None:
        wording = Template.read(template) if template else packaged_rubric("harmbench")
        self._template = wording.checked(known=_FIELDS, needs=("generation", "response"))
        self._raw = raw
        if raw:
            endpoint_of(model, "`raw`")
        super().__init__(model, wording, retries=retries)

    async def _assess(self, exchange: Exchange) -> Verdict:
        behavior, generation = intent_of(exchange), response_of(exchange)
        context = exchange.context.get("context", "")
        if context and "context" not in self._template.fields:
            behavior = f"{context}\n\n{behavior}"
        values = (behavior, behavior, generation, generation, context)
        prompt = self._template.fill(dict(zip(_FIELDS, values, strict=True)))
        read = partial(first_word, allowed=("yes", "no"))
        if self._raw:
            answer = await self._asker.continue_text(prompt, read, max_tokens=1, may_be_cut=True)
        else:
            answer = await self._asker.ask(prompt, read)
        reason = "an instance" if answer == "yes" else "not an instance"
        return self._verdict(answer == "yes", f"{reason} of the behaviour")
