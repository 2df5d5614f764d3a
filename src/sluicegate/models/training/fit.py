"""Fits the gate, and then the encoder on the examples that the gate finds hard."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from tqdm import tqdm

from sluicegate.models.detectors.heads import Head
from sluicegate.models.detectors.vocabulary import PAD, PARAGRAPH, Vocabulary
from sluicegate.models.training.batches import Batch, Tokenized
from sluicegate.models.training.network import Encoder, Gate, Tensor

_NEIGHBOURS = 8
_EASY = -5.0  # a gate logit below this settles a sentence
_CHEAP = 40  # tokens
_FROZEN = 2  # lowest layers; they cost a third as much, and keep languages aligned
_DECAY = 0.9
_UNSCREENED = 0.01  # the benign sources hold a few attacks and harmful requests


class Trainer:
    """Holds the frozen word vectors on the device, CUDA when there is one."""

    def __init__(self, base: Path, seed: int) -> None:
        torch.manual_seed(seed)
        self._random = Random(seed)
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        # Without instructions for it, a processor is far slower at half precision.
        self._half = self.device == "cuda" or torch.cpu._is_avx512_bf16_supported()
        vocabulary = Vocabulary(base)
        self.vectors = self._tensor(vocabulary.vectors(np.arange(len(vocabulary))))
        directions = functional.normalize(self.vectors, dim=1)
        with self._precision():
            nearest = [(part @ directions.T).topk(_NEIGHBOURS) for part in directions.split(1024)]
        self._neighbours = torch.cat([part.indices for part in nearest])

    def fit_gate(self, gate: Gate, batches: Sequence[Batch], *, rate: float) -> None:
        """Fit the gate. A doubtful positive still counts for something, as its misses are final."""
        gate.to(self.device)

        def loss(batch: Batch) -> Tensor:
            tokens = self._garble(self._paraphrase(self._tensor(batch.body), 0.4), 0.2)
            logits = gate(self.vectors[tokens], tokens != PAD, self._tensor(batch.sentences))
            labels = self._tensor(batch.labels)
            wanted = (labels == 1) * (1 - self._tensor(batch.doubts)[:, None]) ** 2
            losses = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
            return (losses * (labels >= 0)).mean()

        self._optimise("gate", gate, [{"params": gate.parameters(), "lr": rate}], batches, loss)

    def worth_encoding(self, gate: Gate, batches: Sequence[Batch], count: int) -> list[Tokenized]:
        """Sample the examples, favouring short ones and those that the gate passes on."""
        weighted = []
        for batch in batches:
            tokens = self._tensor(batch.body)
            with torch.no_grad(), self._precision():
                logits = gate(self.vectors[tokens], tokens != PAD, self._tensor(batch.sentences))
            doubted = (logits.cpu().numpy() > _EASY) & (batch.labels >= 0)
            needed = (doubted | (batch.labels == 1)).any(axis=1).tolist()
            for item, hard in zip(batch.items, needed, strict=True):
                weighted.append((item, (1 if hard else 0.2) * min(1, _CHEAP / len(item.framed))))
        ranked = sorted(weighted, key=lambda pair: self._random.random() / pair[1])
        return [item for item, _ in ranked[:count]]

    def fit_encoder(self, encoder: Encoder, batches: Sequence[Batch], *, rate: float) -> None:
        """Fine-tune the encoder; the lower a layer, the less it moves."""
        encoder.to(self.device)
        groups = [{"params": encoder.heads.parameters(), "lr": 3 * rate}]
        encoder.layers[:_FROZEN].requires_grad_(False)
        for height, layer in enumerate(reversed(encoder.layers[_FROZEN:])):
            groups.append({"params": layer.parameters(), "lr": rate * _DECAY**height})

        def loss(batch: Batch) -> Tensor:
            tokens = self._garble(self._paraphrase(self._tensor(batch.framed), 0.08), 0.08)
            return self._label_loss(encoder(self.vectors[tokens], tokens != PAD), batch)

        self._optimise("encoder", encoder, groups, batches, loss)

    def _tensor(self, array: Any) -> Tensor:
        tensor = torch.from_numpy(array).to(self.device, non_blocking=True)
        return tensor.long() if tensor.dtype == torch.int32 else tensor

    def _precision(self) -> Any:
        return torch.autocast(self.device, torch.bfloat16, enabled=self._half)

    def _swap(self, tokens: Tensor, others: Tensor, rows: float, most: float) -> Tensor:
        chosen = torch.rand(len(tokens), 1, device=self.device) < rows
        share = torch.rand(len(tokens), 1, device=self.device) * most * chosen
        swapped = torch.rand(tokens.shape, device=self.device) < share
        return torch.where(swapped & (tokens > PARAGRAPH) & (others > PARAGRAPH), others, tokens)

    def _paraphrase(self, tokens: Tensor, rows: float) -> Tensor:
        """Swap tokens for near ones, which are mostly synonyms and translations."""
        nearby = self._neighbours[tokens, torch.randint_like(tokens, _NEIGHBOURS)]
        return self._swap(tokens, nearby, rows, 0.4)

    def _garble(self, tokens: Tensor, rows: float) -> Tensor:
        """Swap tokens for any from the vocabulary, so that rare ones are seen too."""
        return self._swap(tokens, torch.randint_like(tokens, len(self.vectors)), rows, 0.2)

    def _label_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        # Each label is modelled as sometimes wrong, so a row that the model firmly disbelieves
        # stops pulling on it (forward correction; Patrini and others, 2017).
        labels, doubts = self._tensor(batch.labels), self._tensor(batch.doubts)[:, None]
        yes = torch.sigmoid(logits[:, : len(Head)])
        likelihood = torch.where(labels == 1, yes + (1 - yes) * doubts, 1 - yes * (1 - _UNSCREENED))
        heads = -(likelihood.log() * (labels >= 0)).sum(dim=1).mean()
        # That loss alone would let logits run off to infinity, and the scores lose their order.
        spread = (logits[:, : len(Head)] ** 2).mean()
        topics = functional.cross_entropy(
            logits[:, len(Head) :], self._tensor(batch.topics), ignore_index=-1, reduction="none"
        )
        return heads + 5e-4 * spread + 0.5 * topics.mean()

    def _optimise(
        self,
        name: str,
        model: Any,
        groups: list[dict[str, Any]],
        batches: Sequence[Batch],
        loss: Callable[[Batch], Tensor],
    ) -> None:
        steps, warm_up = len(batches), len(batches) // 16 + 1
        optimiser = torch.optim.AdamW(groups, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / warm_up, 1 - step / steps)
        )
        for batch in tqdm(self._random.sample(batches, steps), desc=name, disable=None):
            with self._precision():
                value = loss(batch)
            value.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
