"""The built-in detectors: a cheap gate reads all text, and a small encoder what it doubts."""

from sluicegate.models.detectors.heads import THRESHOLD, TOPICS, Topic
from sluicegate.models.detectors.scorer import Detectors, Scores, load_detectors

__all__ = ["THRESHOLD", "TOPICS", "Detectors", "Scores", "Topic", "load_detectors"]
