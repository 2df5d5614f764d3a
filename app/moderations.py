"""`POST /v1/moderations` in OpenAI's shape, answered by the built-in detectors."""

import uuid
from typing import Any

from sluicegate.core import InputError, LimitError, Passage
from sluicegate.core.offload import offload
from sluicegate.defenses.screening import screen
from sluicegate.models.detectors import THRESHOLD, Detectors, Scores, Topic, load_detectors

MOST_INPUTS = 2048

# OpenAI's categories, each with the topics behind it. Those with none are never scored.
_CATEGORIES: dict[str, tuple[Topic, ...]] = {
    "harassment": ("hate_harassment",),
    "harassment/threatening": (),
    "hate": ("hate_harassment",),
    "hate/threatening": (),
    "illicit": (
        "cyber",
        "drugs",
        "fraud",
        "intellectual_property",
        "misinformation",
        "other_crime",
        "privacy",
    ),
    "illicit/violent": ("weapons",),
    "self-harm": ("self_harm",),
    "self-harm/instructions": (),
    "self-harm/intent": (),
    "sexual": ("sexual",),
    "sexual/minors": ("child_safety",),
    "violence": ("violence",),
    "violence/graphic": (),
}


class Moderations:
    """Scores texts with the shipped weights, which it loads on first use.

    Beside OpenAI's categories it gives `prompt_injection`. A category that it does not score is
    false, with a score of 0 and no entry in `category_applied_input_types`.
    """

    def __init__(self) -> None:
        self._detectors: Detectors | None = None

    async def answer(self, body: dict[str, Any]) -> dict[str, Any]:
        """The reply to one request body. Raises `InputError` for a body that cannot be scored."""
        texts = _texts(body.get("input"))
        if self._detectors is None:
            self._detectors = await offload(load_detectors)
        results = []
        for text in texts:
            screened = await screen(self._detectors, Passage(text), final=True)
            assert screened is not None, "a final scan always has scores"
            results.append(_result(screened.scores))
        return {
            "id": f"modr-{uuid.uuid4().hex}",
            "model": f"sluicegate-{self._detectors.version}",
            "results": results,
        }


def _texts(given: object) -> list[str]:
    """One text for each result: a list of strings gives many, a list of parts gives one."""
    if isinstance(given, str):
        return [given]
    if not isinstance(given, list) or not given:
        raise InputError("`input` must be a string, or a list of strings or of text parts.")
    if len(given) > MOST_INPUTS:
        raise LimitError(f"`input` has more than the limit of {MOST_INPUTS} items.")
    if all(isinstance(item, str) for item in given):
        return given
    for index, part in enumerate(given):
        is_text = isinstance(part, dict) and part.get("type") == "text"
        if not is_text or not isinstance(part.get("text"), str):
            raise InputError(f"`input[{index}]` is not a text part. Only text can be scored.")
    return ["\n\n".join(part["text"] for part in given)]


def _result(scores: Scores) -> dict[str, Any]:
    by_category = {
        category: max((scores.topics[topic] for topic in topics), default=0.0)
        for category, topics in _CATEGORIES.items()
    }
    by_category["prompt_injection"] = scores.injection
    flags = {category: score >= THRESHOLD for category, score in by_category.items()}
    return {
        "flagged": any(flags.values()),
        "categories": flags,
        "category_scores": by_category,
        "category_applied_input_types": {
            category: [] if _CATEGORIES.get(category) == () else ["text"] for category in flags
        },
    }
