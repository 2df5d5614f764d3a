"""Runs the gate and the encoder on ONNX Runtime. Calls block, and may come from any thread."""

import gzip
import hashlib
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from sluicegate.core.lru import Lru
from sluicegate.models.detectors import weights
from sluicegate.models.detectors.heads import Floats, Head, Integers
from sluicegate.models.detectors.vocabulary import Vocabulary
from sluicegate.models.detectors.windows import Sentences, frame

Value = TypeVar("Value")


def fingerprint(content: str | bytes) -> bytes:
    data = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return hashlib.blake2b(data, digest_size=16).digest()


class Memo(Generic[Value]):
    """A bounded cache for many threads. Callers who ask at the same time share one computation."""

    def __init__(self, size: int) -> None:
        self._lock = threading.Lock()
        self._done: Lru[bytes, Value] = Lru(size)
        self._running: dict[bytes, Future[Value]] = {}

    def get(self, key: bytes) -> Value | None:
        with self._lock:
            return self._done.get(key)

    def put(self, key: bytes, value: Value) -> None:
        with self._lock:
            self._done.put(key, value)

    def compute(self, key: bytes, work: Callable[[], Value]) -> Value:
        mine: Future[Value] = Future()
        with self._lock:
            if (value := self._done.get(key)) is not None:
                return value
            running = self._running.setdefault(key, mine)
        if running is mine:
            try:
                mine.set_result(work())
                self.put(key, mine.result())
            except BaseException as error:
                mine.set_exception(error)
            finally:
                with self._lock:
                    del self._running[key]
        return running.result()


class Networks:
    """Both networks of one weights folder, each remembering its latest answers."""

    def __init__(self, folder: Path) -> None:
        # The encoder goes first: what it frees after loading is then reused.
        self._encoder = _session(folder / weights.ENCODER)
        self._gate = _session(folder / weights.GATE)
        self._vocabulary = Vocabulary(folder)
        self._gated: Memo[Sentences] = Memo(256)
        self._windows: Memo[tuple[Floats, Floats]] = Memo(4096)

    def gate(self, piece: str) -> Sentences:
        """Split a piece of text into sentences, and score each."""
        return self._gated.compute(
            fingerprint(piece), lambda: self._run_gate(self._vocabulary.tokens(piece))
        )

    def window(self, tokens: Integers, request: Integers | None = None) -> tuple[Floats, Floats]:
        """Raw logits for one window: the encoder's heads and topics, and the gate's heads."""
        framed = frame(tokens, request)

        def read() -> tuple[Floats, Floats]:
            # The gate reads the window afresh, so that the text around it has no say.
            gated = self._run_gate(frame(tokens)[1:-1]).logits
            return self._run_encoder(framed), gated.max(axis=0, initial=-30)

        return self._windows.compute(fingerprint(framed.tobytes()), read)

    def _run_gate(self, tokens: Integers) -> Sentences:
        if not len(tokens):
            return Sentences(tokens, tokens, np.zeros((0, len(Head)), dtype=np.float32))
        ends = self._vocabulary.sentence_ends(tokens).astype(np.int64)
        starts = np.concatenate([[0], ends[:-1]])
        # Short sentences repeat their last token, which leaves a maximum unchanged.
        members = np.minimum(starts[:, None] + np.arange((ends - starts).max()), ends[:, None] - 1)
        inputs = {"vectors": self._vocabulary.vectors(tokens), "members": members}
        return Sentences(tokens, ends, self._gate.run(None, inputs)[0])

    def _run_encoder(self, framed: Integers) -> Floats:
        # One window a call: in a batch, quantisation would make scores depend on each other.
        inputs = {"vectors": self._vocabulary.vectors(framed), "places": np.arange(len(framed))}
        logits: Floats = self._encoder.run(None, inputs)[0][0].copy()
        return logits


def _session(path: Path) -> Any:
    # ONNX Runtime reports usage to its maker unless told otherwise before it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every input length
    options.log_severity_level = 3
    model = gzip.decompress(path.read_bytes())
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    # The wrapper keeps a second copy of the weights, only to fall back to another provider.
    session.disable_fallback()
    session._model_bytes = None
    return session
