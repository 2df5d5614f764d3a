"""The gate and the encoder in PyTorch. `export` writes the same arithmetic as ONNX."""

import gzip
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load
from torch import nn
from torch.nn import functional

from sluicegate.models.detectors.heads import TOPICS, Head
from sluicegate.models.detectors.windows import WINDOW
from sluicegate.models.training.base import LAYERS

Tensor = Any

WIDTH = 384
ATTENTION_HEADS = 12
EPSILON = 1e-12


class Layer(nn.Module):  # type: ignore[misc]
    """One BERT layer."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.mix = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.widen, self.narrow = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.first_norm, self.second_norm = (nn.LayerNorm(WIDTH, EPSILON) for _ in range(2))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        query, key, value = (
            project(states).unflatten(-1, (ATTENTION_HEADS, -1)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        attended = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
        mixed = self.mix(attended.transpose(1, 2).flatten(2))
        states = self.first_norm(states + mixed)
        changed = self.narrow(functional.gelu(self.widen(states)))
        return self.second_norm(states + changed)


class Encoder(nn.Module):  # type: ignore[misc]
    """Reads one window. Its heads see the mean and the maximum of the tokens' states."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.places = nn.Parameter(torch.zeros(256, WIDTH))
        self.norm = nn.LayerNorm(WIDTH, EPSILON)
        self.layers = nn.ModuleList(Layer() for _ in range(depth))
        self.places.requires_grad_(False)
        self.norm.requires_grad_(False)
        self.heads = nn.Linear(2 * WIDTH, len(Head) + len(TOPICS))

    @classmethod
    def pretrained(cls, base: Path, depth: int) -> "Encoder":
        """The first `depth` layers of the reduced encoder in `base`, under new heads."""
        encoder = cls(depth)
        tensors = load(gzip.decompress((base / LAYERS).read_bytes()))
        for name in [name for name in tensors if name.endswith(".scales")]:
            matrix = name.removesuffix(".scales")
            tensors[matrix] = tensors[matrix] * tensors.pop(name)[:, None]
        tensors |= encoder.heads.state_dict(prefix="heads.")
        encoder.load_state_dict({name: tensors[name] for name in encoder.state_dict()})
        return encoder

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        states = self.norm(vectors + self.places[: vectors.shape[1]])
        for layer in self.layers:
            states = layer(states, mask)
        highest = states.masked_fill(~mask[..., None], -1e4).amax(dim=1)
        mean = (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
        return self.heads(torch.cat([mean, highest], dim=-1)).float()


class Gate(nn.Module):  # type: ignore[misc]
    """Scores each sentence from the strongest runs of up to seven tokens in it."""

    def __init__(self, narrow: int = 64, wide: int = 128) -> None:
        super().__init__()
        self.project = nn.Linear(WIDTH, narrow)
        self.near = nn.Conv1d(narrow, wide, 3, padding=1)
        self.squeeze = nn.Conv1d(wide, narrow, 1)
        self.far = nn.Conv1d(narrow, wide, 3, padding=2, dilation=2)
        self.hidden = nn.Linear(wide, wide)
        self.heads = nn.Linear(wide, len(Head))

    def forward(self, vectors: Tensor, mask: Tensor, sentences: Tensor) -> Tensor:
        """The highest logit among each row's sentences. `sentences` numbers every token's own."""
        present = mask[:, None]
        words = functional.layer_norm(vectors, (WIDTH,))
        projected = self.project(words).transpose(1, 2) * present
        near = functional.relu(self.near(projected))
        features = near + functional.relu(self.far(self.squeeze(near) * present))
        features = (features * present).transpose(1, 2)
        slots = sentences.clamp(max=WINDOW // 4 - 1)
        empty = features.new_zeros(len(features), WINDOW // 4, features.shape[-1])
        pooled = empty.scatter_reduce(1, slots[..., None].expand_as(features), features, "amax")
        logits = self.heads(functional.relu(self.hidden(pooled))).float()
        unused = torch.arange(WINDOW // 4, device=slots.device) > slots.amax(dim=1, keepdim=True)
        return logits.masked_fill(unused[..., None], -1e4).amax(dim=1)
