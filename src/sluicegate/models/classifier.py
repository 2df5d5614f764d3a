"""Any Hugging Face sequence classifier, as one score for a text of any length."""

from collections.abc import Sequence

import numpy as np

from sluicegate.core import ConfigError
from sluicegate.models.pretrained import Logits, Pretrained, softmax

_HARMLESS = frozenset(
    {"benign", "clean", "legit", "legitimate", "neutral", "non-toxic", "normal", "ok", "safe"}
)


class Classifier:
    """Scores how likely a text is to carry one of the labels that count.

    A text scores as its highest window. Labels that exclude each other add up; of independent
    labels, the highest counts.

    Args:
        labels: The labels that count, in any case. By default all but a harmless one, known by
            a name such as `SAFE` or `BENIGN`, or as `LABEL_0` of two.

    The other arguments and the errors are those of `Pretrained`.

    Attributes:
        identity: Everything that decides the scores, for versions.
    """

    def __init__(
        self,
        name: str,
        labels: Sequence[str] | None = None,
        *,
        revision: str | None = None,
        device: str = "auto",
        window: int | None = None,
        batch_size: int = 16,
    ) -> None:
        self._model = model = Pretrained(
            name,
            "SequenceClassification",
            revision=revision,
            device=device,
            window=window,
            batch_size=batch_size,
        )
        self._independent = (
            model.config.problem_type == "multi_label_classification" or len(model.labels) == 1
        )
        self._counted = self._choose(name, labels)
        self.labels = tuple(model.labels[index] for index in self._counted)
        commit = getattr(model.config, "_commit_hash", None) or revision
        self.identity = f"{name}@{commit} {self.labels} {model.window}"

    @property
    def device(self) -> str:
        return self._model.device

    async def score(self, text: str) -> float:
        """From 0 to 1. A blank text scores 0."""
        if not text.strip():
            return 0.0
        return max((self._score(logits) for _, logits in await self._model.read(text)), default=0.0)

    def _score(self, logits: Logits) -> float:
        if self._independent:
            return float(1 + np.tanh(logits[self._counted].max() / 2)) / 2  # a stable sigmoid
        return min(1.0, float(softmax(logits)[self._counted].sum()))

    def _choose(self, name: str, wanted: Sequence[str] | None) -> list[int]:
        known = [label.casefold() for label in self._model.labels]
        choices = f"{name} has the labels {', '.join(self._model.labels)}"
        if wanted is None:
            harmless = {"label_0"} if known == ["label_0", "label_1"] else _HARMLESS
            counted = [index for index, label in enumerate(known) if label not in harmless]
        else:
            for label in wanted:
                if label.casefold() not in known:
                    raise ConfigError(f"labels: {label!r} is unknown; {choices}")
            counted = sorted({known.index(label.casefold()) for label in wanted})
        # All of a softmax's labels add up to 1, whatever the text.
        if not counted or (len(counted) == len(known) and not self._independent):
            raise ConfigError(f"{choices}; list under `labels` those that count, but not all")
        return counted
