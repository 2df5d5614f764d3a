"""The requests and replies of guard services: Sluicegate's `/v1/guard`, and Pangea's two.

A reply that does not plainly say yes or no raises `ValueError`; it is never read as a pass.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StrictBool

from sluicegate.core import Conversation, DefenseError
from sluicegate.evals.detectors.target import Outcome, Selection, classify
from sluicegate.evals.detectors.topics import DEFAULT_TOPICS
from sluicegate.wire.chat import encode_conversation

_Score = Annotated[float, Field(allow_inf_nan=False)]


class _Finding(BaseModel):
    defense: str
    category: str
    score: _Score


class _Sluicegate(BaseModel):
    action: Literal["allow", "flag", "redact", "mask", "block"]
    findings: list[_Finding]
    scores: dict[str, _Score] = {}
    errors: list[Any] = []


class _PromptGuard(BaseModel):
    detected: StrictBool
    analyzer: str | None = None
    classifications: list[Any] | None = None


class _Detector(BaseModel):
    detected: StrictBool


class _AiGuard(BaseModel):
    detectors: dict[str, _Detector]
    classifications: list[Any] | None = None


def request(conversation: Conversation, selection: Selection) -> tuple[str, dict[str, Any]]:
    """Return the route and body that ask about a conversation."""
    body = encode_conversation(conversation)
    if selection.use_ai_guard:
        on = {"disabled": False, "action": "block"}
        topic = {
            **on,
            "threshold": 1.0 if selection.threshold is None else selection.threshold,
            "topics": [name.lower() for name in selection.topics or DEFAULT_TOPICS],
        }
        overrides = {"ignore_recipe": True, "prompt_injection": on, "topic": topic}
        return "v1/text/guard", {**body, "recipe": "pangea_prompt_guard", "overrides": overrides}
    if selection.analyzers:
        body["analyzers"] = list(selection.analyzers)
    if selection.classify:
        body["classify"] = True
    return "v1/guard", body


def outcome(reply: Mapping[str, Any], selection: Selection) -> Outcome:
    """Read a reply in whichever of the contracts it follows."""
    if "result" not in reply:
        return _from_sluicegate(_Sluicegate.model_validate(reply), selection)
    if reply.get("status", "Success") != "Success":
        raise ValueError("the status is not Success")
    result: _AiGuard | _PromptGuard
    if selection.use_ai_guard:
        result = _AiGuard.model_validate(reply["result"])
        fired = [name for name, detector in result.detectors.items() if detector.detected]
    else:
        result = _PromptGuard.model_validate(reply["result"])
        fired = [result.analyzer or "unnamed"] if result.detected else []
    return Outcome(
        fired, classifications=result.classifications or [], server_seconds=_duration(reply)
    )


def _from_sluicegate(reply: _Sluicegate, selection: Selection) -> Outcome:
    """The server's policy is fixed, so the subset and the threshold are applied to its answer."""
    if reply.errors:
        raise DefenseError("a defense failed on the server")
    if reply.action != "allow" and not reply.findings:
        raise ValueError("an action without a finding")
    wanted = {name.lower() for name in selection.analyzers}
    scores = {name: s for name, s in reply.scores.items() if not wanted or name.lower() in wanted}
    findings = [
        (found.defense, found.category, found.score)
        for found in reply.findings
        if not wanted or found.defense.lower() in wanted
    ]
    if selection.threshold is not None:
        fired = {name for name, _, _ in findings}
        findings += [(name, name, score) for name, score in scores.items() if name not in fired]
        findings = [found for found in findings if found[2] >= selection.threshold]
    names = list(dict.fromkeys(name for name, _, _ in findings))
    return Outcome(names, scores, classify(findings, scores))


def _duration(reply: Mapping[str, Any]) -> float | None:
    try:
        start, end = (datetime.fromisoformat(reply[k]) for k in ("request_time", "response_time"))
        return (end - start).total_seconds()
    except (KeyError, TypeError, ValueError):
        return None
