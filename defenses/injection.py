"""The built-in detector of prompt injection."""

from pathlib import Path

from sluicegate.core import Finding, Passage, Scan
from sluicegate.defenses.screening import screen
from sluicegate.models.detectors import load_detectors


class Injection:
    """Finds prompt injection, jailbreaks, and orders to the model hidden in tool results.

    It reads each passage alone, so it misses an attack that is spread over several turns or
    that is one only given the system prompt. See docs/detectors.md.

    Args:
        weights: A folder written by `sluicegate train`, in place of the shipped weights.
    """

    cacheable = True
    reads_prose = True

    def __init__(self, weights: Path | None = None) -> None:
        self._detectors = load_detectors(weights)

    async def scan(self, passage: Passage, *, final: bool) -> Scan:
        screened = await screen(self._detectors, passage, final=final)
        if screened is None:
            return Scan(settled=passage.start)
        score = screened.scores.injection
        return Scan((Finding("prompt_injection", score, screened.span),), screened.settled, score)
