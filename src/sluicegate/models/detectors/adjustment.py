"""What a user's own labels add to the scores: a weight for each token and pair of tokens."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save

from sluicegate.models.detectors.heads import Floats, Head, Integers

BUCKETS = 1 << 19
_SINGLES = 1 << 16


def buckets(tokens: Integers) -> Integers:
    """Two rows: the bucket of each token, and of the pair that it ends."""
    current = tokens.astype(np.int64)
    previous = np.concatenate([[0], current])[:-1]
    pairs = (previous * 2_654_435_761 + current * 40_503) % (BUCKETS - _SINGLES - 1)
    return np.stack([current, pairs + _SINGLES])


def scale(spans: Integers) -> Floats:
    """How much one token counts in each span, so that long spans do not outweigh short ones."""
    factors: Floats = 1 / np.sqrt(np.maximum(spans[:, 1] - spans[:, 0], 1))
    return factors


@dataclass(frozen=True, slots=True)
class Adjustment:
    """A table of `BUCKETS` weights for each head that was adapted."""

    tables: dict[Head, Floats]

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls({Head[name]: table for name, table in load_file(path).items()})

    def write(self, path: Path) -> None:
        tables = {head.name: table.astype(np.float32) for head, table in self.tables.items()}
        path.write_bytes(save(tables))

    def shifts(self, head: Head, tokens: Integers, spans: Integers) -> Floats:
        """What to add to the logit of each span."""
        if head not in self.tables:
            return np.zeros(len(spans))
        weights = self.tables[head][buckets(tokens)].sum(axis=0)
        running = np.concatenate([[0], np.cumsum(weights, dtype=np.float64)])
        shifts: Floats = (running[spans[:, 1]] - running[spans[:, 0]]) * scale(spans)
        return shifts
