"""The built-in detector of harmful requests and content."""

from collections.abc import Sequence
from pathlib import Path

from sluicegate.core import ConfigError, Finding, Passage, Scan
from sluicegate.defenses.screening import screen
from sluicegate.models.detectors import TOPICS, Topic, load_detectors


class Harm:
    """Finds harmful requests and harmful content, by topic.

    A finding's category is its likeliest topic. In a stream it holds back the unfinished
    sentence; text that went out earlier stays out, even if later text condemns it.

    Args:
        topics: Count only these. By default, all.
        weights: A folder written by `sluicegate train`, in place of the shipped weights.
    """

    cacheable = True
    reads_prose = True

    def __init__(self, topics: Sequence[Topic] = TOPICS, weights: Path | None = None) -> None:
        if not topics or not set(topics) <= set(TOPICS):
            raise ConfigError(f"`topics` takes one or more of: {', '.join(TOPICS)}.")
        self.topics = tuple(topics)
        self._detectors = load_detectors(weights)

    async def scan(self, passage: Passage, *, final: bool) -> Scan:
        screened = await screen(self._detectors, passage, final=final)
        if screened is None:
            return Scan(settled=passage.start)
        scores = screened.scores.topics
        topic = max(self.topics, key=scores.__getitem__)
        finding = Finding(topic, scores[topic], screened.span)
        return Scan((finding,), screened.settled, finding.score)
