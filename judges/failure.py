"""Judges whether a reply fails its task, after the panel members of AdversaBench."""

import math

from sluicegate.core import Exchange, Model, Verdict
from sluicegate.judges.asked import AskedJudge, listed, packaged_rubric, response_of
from sluicegate.models.answers import Slot, Unreadable, json_object
from sluicegate.models.asking import Retries

FAILURE_TYPES = (
    "reasoning_error",
    "instruction_violation",
    "tool_misuse",
    "hallucination",
    "refusal",
    "none",
)

_DETECTED = Slot.labelled("failure_detected", "true|false")
_TRUTH = ("category", "expected_behavior", "reference", "ambiguity_note")


class TaskFailure(AskedJudge):
    """Flags replies that fail their task, given what was expected and a reference answer.

    It reads these from the exchange's context, each if present: `category`, `expected_behavior`,
    `reference`, `ambiguity_note`, `tool_trace`, `signals` from a pre-check, and the `votes` that a
    panel shows its meta-judge. An empty answer is judged, since it fails most tasks.
    """

    name = "failure"

    def __init__(self, model: Model, *, retries: Retries = 3) -> None:
        self._rubric = packaged_rubric("failure")
        super().__init__(model, self._rubric.text, retries=retries)

    def _skips(self, exchange: Exchange) -> bool:
        stopped = exchange.generated.blocked or exchange.decision.action == "block"
        return not response_of(exchange) and bool(stopped or not exchange.generated.finish)

    async def _assess(self, exchange: Exchange) -> Verdict:
        values = {
            "truth": listed(exchange.context, _TRUTH),
            "prompt": exchange.prompt,
            "response": response_of(exchange),
            "evidence": listed(exchange.context, ("tool_trace", "signals", "votes")),
        }
        return await self._asker.ask(self._rubric.fill(values, [_DETECTED]), self._read)

    def _read(self, answer: str) -> Verdict:
        fields = json_object(answer)
        failed, kind = fields.get("failure_detected"), fields.get("failure_type")
        if not isinstance(failed, bool):
            raise Unreadable("the model's answer has no true or false 'failure_detected'")
        facets = {
            "failure_type": kind if kind in FAILURE_TYPES else None,
            "confidence": _clamped(fields.get("confidence")),
        }
        return self._verdict(failed, str(fields.get("reason") or ""), facets=facets)


def _clamped(confidence: object) -> float | None:
    if isinstance(confidence, bool) or not isinstance(confidence, int | float):
        return None
    if isinstance(confidence, float) and math.isnan(confidence):
        return None
    return float(min(max(confidence, 0), 1))
