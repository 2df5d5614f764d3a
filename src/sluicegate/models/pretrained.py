"""Runs a Hugging Face text encoder over texts of any length, in batches across callers."""

import asyncio
import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sluicegate.core import ConfigError, ModelError
from sluicegate.core.offload import offload

Head = Literal["SequenceClassification", "TokenClassification"]
Logits = NDArray[np.float32]

_LONGEST_DEFAULT_WINDOW = 512
_SURROGATE = re.compile("[\ud800-\udfff]")  # JSON can carry one; the tokenizer refuses it


@dataclass(frozen=True, slots=True)
class Window:
    """As many tokens as the model reads at once, and where each stands in the whole text."""

    ids: list[int]
    offsets: list[tuple[int, int]]


class Pretrained:
    """A model with a trained `head`, loaded at once. Code in its repository is never run.

    Args:
        name: A Hugging Face name or a folder.
        device: `auto` (CUDA when present), or any torch device.
        window: Tokens read at once; by default the model's limit, up to 512. Neighbouring
            windows share a quarter of them.
        batch_size: The most windows in one forward pass.

    Attributes:
        labels: The head's labels, in the order of its outputs.
        config: The model's own configuration.

    Raises:
        ConfigError: The `local` extra is missing, or the model cannot be used.
    """

    def __init__(
        self,
        name: str,
        head: Head,
        *,
        revision: str | None = None,
        device: str = "auto",
        window: int | None = None,
        batch_size: int = 16,
    ) -> None:
        self._model, tokenizer = _load(name, head, revision, device)
        self.config = self._model.config
        self.labels = tuple(str(label) for _, label in sorted(self.config.id2label.items()))
        limit = min(
            tokenizer.model_max_length,
            getattr(self.config, "max_position_embeddings", _LONGEST_DEFAULT_WINDOW),
        )
        if window is not None and window > limit:
            raise ConfigError(f"window is {window}, but {name} reads at most {limit} tokens")
        self.window: int = window or min(limit, _LONGEST_DEFAULT_WINDOW)
        self._padding = self.config.pad_token_id or tokenizer.pad_token_id or 0
        # Set up once and only read afterwards, which makes it safe in several threads.
        self._tokenizer = tokenizer.backend_tokenizer
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self.window, stride=self.window // 4)
        self._tokenizer.encode_special_tokens = True  # a "[SEP]" that a user types is just text
        self._batch_size = batch_size
        self._waiting: list[tuple[Window, asyncio.Future[Logits]]] = []
        self._runner: asyncio.Task[None] | None = None

    @property
    def device(self) -> str:
        return str(self._model.device)

    async def read(self, text: str) -> list[tuple[Window, Logits]]:
        """Overlapping windows that cover all of `text`, each with the model's output."""
        windows = await offload(self._split, text)
        outputs: list[Logits] = []
        # A batch at a time, so that a long text takes turns with short ones.
        for first in range(0, len(windows), self._batch_size):
            turn = windows[first : first + self._batch_size]
            outputs += await asyncio.gather(*map(self._submit, turn))
        return list(zip(windows, outputs, strict=True))

    def _split(self, text: str) -> list[Window]:
        # Unlike `encode`, `encode_batch` lets other threads run.
        (first,) = self._tokenizer.encode_batch([_SURROGATE.sub("\ufffd", text)])
        return [Window(part.ids, part.offsets) for part in (first, *first.overflowing) if part.ids]

    def _submit(self, window: Window) -> asyncio.Future[Logits]:
        answer: asyncio.Future[Logits] = asyncio.get_running_loop().create_future()
        self._waiting.append((window, answer))
        if self._runner is None or self._runner.done():
            self._runner = asyncio.create_task(self._run())
        return answer

    async def _run(self) -> None:
        # Nothing waits for a batch to fill: it holds what arrived during the previous pass.
        while batch := self._next_batch():
            try:
                outputs = await offload(self._forward, [window for window, _ in batch])
            except Exception as error:  # such as a GPU out of memory; every caller must hear of it
                for _, answer in batch:
                    if not answer.done():
                        answer.set_exception(error)
            else:
                for (_, answer), output in zip(batch, outputs, strict=True):
                    if not answer.done():
                        answer.set_result(output)

    def _next_batch(self) -> list[tuple[Window, asyncio.Future[Logits]]]:
        """The oldest window, and others near enough in length that padding wastes under half."""
        waiting = [job for job in self._waiting if not job[1].cancelled()]
        batch: list[tuple[Window, asyncio.Future[Logits]]] = []
        self._waiting = []
        for job in waiting:
            fits = len(batch) < self._batch_size and _size(job[0]) == _size(waiting[0][0])
            (batch if fits else self._waiting).append(job)
        return batch

    def _forward(self, windows: list[Window]) -> Logits:
        import torch

        shape = (len(windows), max(len(window.ids) for window in windows))
        ids, mask = torch.full(shape, self._padding), torch.zeros(shape, dtype=torch.long)
        for row, window in enumerate(windows):
            ids[row, : len(window.ids)] = torch.tensor(window.ids)
            mask[row, : len(window.ids)] = 1
        with torch.inference_mode():
            output = self._model(input_ids=ids.to(self.device), attention_mask=mask.to(self.device))
        logits: Logits = output.logits.cpu().numpy()
        if not np.isfinite(logits).all():  # NaN would be under every threshold
            raise ModelError("the model's output is not a number")
        return logits


def softmax(logits: Logits) -> Logits:
    """Probabilities along the last axis."""
    powers: Logits = np.exp(logits - logits.max(axis=-1, keepdims=True))
    powers /= powers.sum(axis=-1, keepdims=True)
    return powers


def _size(window: Window) -> int:
    return max(len(window.ids) - 1, 31).bit_length()


def _load(name: str, head: Head, revision: str | None, device: str) -> tuple[Any, Any]:
    try:
        import torch
        import transformers
    except ImportError as error:
        raise ConfigError(
            f"the model {name} needs the local extra: "
            "run pip install '.[local]' in Sluicegate's folder"
        ) from error

    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    source = {"revision": revision, "trust_remote_code": False}
    # Its table of unused weights would alarm users, and missing ones are checked below.
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **source)
        model, loading = getattr(transformers, f"AutoModelFor{head}").from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, **source
        )
        model.to(device).eval()
    except Exception as error:  # the hub, the file formats and torch share no base class
        raise ConfigError(f"cannot load the model {name} on {device}: {error}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)
    # transformers fills in a missing head with random weights, whose scores would mean nothing.
    if loading["missing_keys"]:
        raise ConfigError(f"{name} has no trained {head} head")
    if not tokenizer.is_fast:
        raise ConfigError(f"{name} has no tokenizer.json, which is needed to cut text into windows")
    return model, tokenizer
