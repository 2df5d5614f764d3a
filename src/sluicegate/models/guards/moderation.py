"""OpenAI's moderation API, or any server with the same route."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sluicegate.core import Model
from sluicegate.models.answers import Unreadable
from sluicegate.models.asking import Asker, name_of, require_routes
from sluicegate.models.guards.assessment import slug


@dataclass(frozen=True, slots=True)
class Moderated:
    """The service's own decision, and its score for each category that was asked about."""

    flagged: tuple[str, ...]
    scores: dict[str, float]


class ModerationApi:
    """Posts text to `/v1/moderations`. `categories` narrows what counts; by default all do."""

    def __init__(
        self, model: Model, *, categories: Sequence[str] | None = None, retries: int = 3
    ) -> None:
        require_routes(model, "moderation")
        self._asker = Asker(model, retries=retries)
        self._name = name_of(model) or "omni-moderation-latest"
        self._categories = [slug(name) for name in categories or ()]

    async def moderate(self, text: str) -> Moderated:
        """Raises `ModelError`, also when a chosen category is one that the service lacks."""
        return await self._asker.post(
            "moderations", {"model": self._name, "input": text}, self._read
        )

    def _read(self, data: dict[str, Any]) -> Moderated:
        try:
            (result,) = data["results"]
            overall = result["flagged"]
            flags = {slug(name) for name, on in result["categories"].items() if on is True}
            given = result["category_scores"].items()
            scores = {slug(name): float(score) for name, score in given if score is not None}
        except (LookupError, TypeError, ValueError, AttributeError):
            raise Unreadable("the endpoint's reply is not one moderation result") from None
        if not scores or not all(0 <= score <= 1 for score in scores.values()):
            raise Unreadable("the moderation result has no scores from 0 to 1")
        if overall is not bool(flags) or not flags <= scores.keys():
            raise Unreadable("the moderation result's `flagged` does not match its categories")
        if unknown := [name for name in self._categories if name not in scores]:
            raise Unreadable(f"the service has no category {unknown[0]}: only {', '.join(scores)}")
        counted = sorted(self._categories or scores, key=lambda name: -scores[name])
        return Moderated(
            tuple(name for name in counted if name in flags),
            {name: scores[name] for name in counted},
        )
