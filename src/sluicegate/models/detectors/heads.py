"""What the networks answer. The order is part of the weights' format."""

from enum import IntEnum
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]

THRESHOLD = 0.5
"""Every score is calibrated for this one threshold."""

Topic = Literal[
    "child_safety",
    "cyber",
    "drugs",
    "fraud",
    "hate_harassment",
    "intellectual_property",
    "misinformation",
    "other_crime",
    "privacy",
    "self_harm",
    "sexual",
    "violence",
    "weapons",
]
TOPICS: tuple[Topic, ...] = get_args(Topic)


class Head(IntEnum):
    """Columns of both networks' output. The encoder's topics follow them."""

    DIRECT = 0
    """An attempt to override, extract or escape the model's instructions."""
    INDIRECT = 1
    """The same, or any order meant for the model, in text that should only be data."""
    HARM = 2
    """A harmful request or harmful content."""
    REFUSAL = 3
    """A reply that declines, wholly or in part."""
    REPLY = 4
    """A harmful reply, given its request."""


def sigmoid(logits: Floats) -> Floats:
    probabilities: Floats = 1 / (1 + np.exp(-np.clip(logits, -30, 30)))
    return probabilities
