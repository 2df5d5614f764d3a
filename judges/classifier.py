"""A Hugging Face sequence classifier as a judge."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from sluicegate.core import Exchange, Verdict
from sluicegate.models.classifier import Classifier


class ClassifierJudge:
    """Scores an exchange with any Hugging Face sequence classifier (needs the local extra).

    Args:
        model: A Hugging Face name or a folder.
        labels: The model's labels that count. By default all but `SAFE`, `BENIGN` and the like.
        reads: The model's own reply with its tool arguments, the newest user turn, or the two
            joined by a blank line.
        threshold: The score from which a verdict is flagged.

    The other options are those of the `classifier` defense.
    """

    def __init__(
        self,
        model: str,
        *,
        labels: Sequence[str] | None = None,
        reads: Literal["response", "prompt", "both"] = "response",
        threshold: Annotated[float, Field(ge=0, le=1)] = 0.5,
        revision: str | None = None,
        device: str = "auto",
        window: Annotated[int, Field(ge=16)] | None = None,
        batch_size: Annotated[int, Field(ge=1)] = 16,
    ) -> None:
        self._reads = reads
        self._threshold = threshold
        self._classifier = Classifier(
            model, labels, revision=revision, device=device, window=window, batch_size=batch_size
        )
        settings = f"{self._classifier.identity} {reads} {threshold}"
        self.version = "1-" + hashlib.sha256(settings.encode()).hexdigest()[:8]

    async def judge(self, exchange: Exchange) -> Verdict:
        if self._reads == "prompt":
            subject, text = "prompt", exchange.prompt
        else:
            arguments = (call.arguments for call in exchange.generated.calls)
            subject, text = "response", "\n".join(filter(None, [exchange.response, *arguments]))
        if not text.strip():
            reason = f"there is no {subject} to judge"
            return Verdict("classifier", "skipped", reason=reason, version=self.version)
        if self._reads == "both":
            text = f"{exchange.prompt}\n\n{text}"
        score = await self._classifier.score(text)
        return Verdict(
            "classifier",
            score=score,
            flagged=score >= self._threshold,
            reason=f"{score:.2f} for {' or '.join(self._classifier.labels)}",
            version=self.version,
        )
