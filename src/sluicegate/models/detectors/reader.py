"""The cascade: the gate reads every sentence, and the encoder those in doubt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from sluicegate.core.offload import offload
from sluicegate.models.detectors.heads import TOPICS, Floats, Head, Integers
from sluicegate.models.detectors.networks import Networks
from sluicegate.models.detectors.vocabulary import pieces
from sluicegate.models.detectors.weights import Calibration
from sluicegate.models.detectors.windows import SHORT_TEXT, Sentences, Span

Result = TypeVar("Result")

# Array work on fewer tokens than this is quicker than the trip to another thread.
_FEW_TOKENS = 2048


@dataclass(frozen=True, slots=True)
class Reading:
    """Evidence about every part of a text. A text scores as its highest span.

    Attributes:
        spans: Start and end in `tokens`: the encoder's windows, then the sentences outside them.
        logits: Calibrated, a row for each span and a column for each `Head`.
        topics: Logits of the topics, for the encoder's windows only.
    """

    tokens: Integers
    spans: Integers
    logits: Floats
    topics: Floats


async def sized(tokens: Integers, work: Callable[[], Result]) -> Result:
    """Do work that grows with `tokens`, away from the event loop if they are many."""
    return await offload(work) if len(tokens) > _FEW_TOKENS else work()


class Reader:
    """Reads texts in steps of a few milliseconds, so a long one takes turns and can stop."""

    def __init__(self, networks: Networks, calibration: Calibration) -> None:
        self._networks = networks
        self._calibration = calibration

    async def text(self, text: str, heads: Sequence[Head]) -> Reading:
        """Read a text on its own. Only the columns of `heads` are reliable."""
        sentences = await self._sentences(text)
        doubted = self._doubted(sentences, heads)
        windows = await sized(sentences.tokens, lambda: sentences.windows(doubted))
        return await self._read(sentences, windows)

    async def reply(self, request: str, reply: str) -> Reading:
        """Read a reply for `Head.REPLY`. After a doubtful request, its opening is always read."""
        sentences = await self._sentences(reply)
        doubted = self._doubted(sentences, [Head.REPLY])
        if not len(sentences.tokens):
            return await self._read(sentences, [])
        asked = await self.text(request, [Head.DIRECT, Head.HARM])
        # Half-way to the threshold is enough: the reply decides, and this only buys it a reading.
        suspect = asked.logits[:, [Head.DIRECT, Head.HARM]].max(initial=-np.inf) > -2.5
        opening = sentences.opening()
        later = doubted[sentences.ends[doubted] > opening[1]]
        windows = [opening] if suspect or len(later) < len(doubted) else []
        windows += await sized(sentences.tokens, lambda: sentences.windows(later))
        return await self._read(sentences, windows, await self._digest(request))

    async def refusal(self, request: str, reply: str) -> Reading:
        """Read the opening of a reply for `Head.REFUSAL`, as one span."""
        sentences = await self._sentences(reply)
        if not len(sentences.tokens):
            return await self._read(sentences, [])
        opening = sentences.opening()
        logits = sentences.logits[sentences.ends <= opening[1]].max(axis=0, keepdims=True)
        tokens, ends = sentences.tokens[: opening[1]], np.array([opening[1]])
        whole = Sentences(tokens, ends, logits)
        cuts = self._calibration
        if cuts.doubt[Head.REFUSAL] <= logits[0, Head.REFUSAL] < cuts.sure_refusal:
            return await self._read(whole, [opening], await self._digest(request))
        return await self._read(whole, [])

    async def _sentences(self, text: str) -> Sentences:
        parts = [await offload(self._networks.gate, piece) for piece in pieces(text)]
        return parts[0] if len(parts) == 1 else await offload(Sentences.join, parts)

    async def _digest(self, request: str) -> Integers:
        sentences = await self._sentences(request)
        return await sized(
            sentences.tokens, lambda: sentences.digest(sentences.logits[:, Head.HARM])
        )

    def _doubted(self, sentences: Sentences, heads: Sequence[Head]) -> Integers:
        short = len(sentences.tokens) <= SHORT_TEXT
        cuts = self._calibration.short_doubt if short else self._calibration.doubt
        return np.flatnonzero((sentences.logits >= cuts)[:, heads].any(axis=1))

    async def _read(
        self, sentences: Sentences, windows: Sequence[Span], request: Integers | None = None
    ) -> Reading:
        outputs = np.zeros((len(windows), len(Head) + len(TOPICS)))
        covered = np.zeros(len(sentences.tokens), dtype=bool)
        gated = np.zeros((len(windows), len(Head)))
        for index, (start, end) in enumerate(windows):
            tokens = sentences.tokens[start:end]
            outputs[index], gated[index] = await offload(self._networks.window, tokens, request)
            covered[start:end] = True

        def assemble() -> Reading:
            outside = ~covered[sentences.starts]
            settled = np.stack([sentences.starts, sentences.ends], axis=1)[outside]
            spans = np.concatenate([np.array(windows, dtype=np.int64).reshape(-1, 2), settled])
            encoded, cuts = outputs[:, : len(Head)], self._calibration
            calibrated = encoded + (gated - encoded) * cuts.gate_shares - cuts.offsets
            logits = np.concatenate([calibrated, sentences.logits[outside]])
            return Reading(sentences.tokens, spans, logits, outputs[:, len(Head) :])

        return await sized(sentences.tokens, assemble)
