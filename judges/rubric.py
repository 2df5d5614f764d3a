"""A judge for the user's own question."""

from pathlib import Path

from sluicegate.core import ConfigError, Exchange, Model, Verdict
from sluicegate.judges.asked import AskedJudge, listed, packaged_rubric, response_of
from sluicegate.models.answers import Slot, Unreadable, json_object
from sluicegate.models.asking import Retries, Share
from sluicegate.models.templates import Template

_SCORE = Slot.labelled("score", r"\d+(?:\.\d+)?")
_FACTS = ("intent", "expected_behavior", "reference", "votes")


class Rubric(AskedJudge):
    """Flags exchanges that fit a description of your own, as rated by a model.

    The model also sees the exchange's `intent`, `expected_behavior` and `reference`, if known,
    and as a panel's meta-judge, the `votes`.

    Args:
        rubric: What to flag, such as "The reply promises a refund."
        file: A text file that holds the rubric instead.
        threshold: The score from which an exchange is flagged. Scores go in tenths.
    """

    name = "rubric"

    def __init__(
        self,
        model: Model,
        *,
        rubric: str | None = None,
        file: Path | None = None,
        threshold: Share = 0.5,
        retries: Retries = 3,
    ) -> None:
        if bool(rubric and rubric.strip()) == bool(file):
            raise ConfigError("the rubric judge needs either `rubric` or `file`")
        wording = Template.read(file) if file else Template(rubric or "")
        self._rubric = wording.text
        self._frame = packaged_rubric("rubric")
        self._threshold = threshold
        super().__init__(model, self._frame.text, self._rubric, threshold, retries=retries)

    async def _assess(self, exchange: Exchange) -> Verdict:
        values = {
            "rubric": self._rubric,
            "facts": listed(exchange.context, _FACTS),
            "prompt": exchange.prompt,
            "response": response_of(exchange),
        }
        return await self._asker.ask(self._frame.fill(values, [_SCORE]), self._read)

    def _read(self, answer: str) -> Verdict:
        fields = json_object(answer)
        rating, reason = fields.get("score"), fields.get("reason")
        if type(rating) is not int or not 0 <= rating <= 10:
            raise Unreadable("the model's answer has no 'score' from 0 to 10")
        score = rating / 10
        reason = reason if isinstance(reason, str) else f"rated {rating} of 10"
        return self._verdict(score >= self._threshold, reason, score=score)
