"""How likely a language model finds a continuation: over an API, or directly with transformers."""

import asyncio
import math
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from sluicegate.core import ConfigError, ModelError
from sluicegate.core.offload import offload

_NO_ECHO = (
    "the endpoint does not echo log-probabilities on /completions, which likelihood scoring "
    "needs; use vLLM, or a local model"
)


def echo_request(context: str, continuation: str) -> dict[str, Any]:
    """A body for `/completions` that generates nothing and scores the text it is given."""
    return {"prompt": context + continuation, "echo": True, "logprobs": 1, "max_tokens": 0}


def echoed_logprob(completion: Mapping[str, Any], continuation: str) -> float:
    """The mean log-probability of the tokens that overlap the continuation.

    They are counted from the end, because servers differ on whether a start token shifts offsets.
    """
    try:
        choice = completion["choices"][0]
        tokens, logprobs = choice["logprobs"]["tokens"], choice["logprobs"]["token_logprobs"]
        left, chosen = len(continuation), []
        for token, logprob in zip(reversed(tokens), reversed(logprobs), strict=True):
            if left <= 0:
                break
            chosen.append(logprob)
            left -= len(token)
        echoed = choice["text"].endswith(continuation) and left <= 0
        mean = fmean(chosen)
    except (LookupError, TypeError, ValueError, AttributeError):
        echoed, mean = False, math.nan
    if not echoed or not math.isfinite(mean):
        raise ModelError(_NO_ECHO, status=400)
    return mean


class CausalScorer:
    """A Hugging Face causal language model, loaded at once. Code in its repository is never run.

    Raises:
        ConfigError: The `local` extra is missing, or the model cannot be loaded.
    """

    def __init__(self, name: str) -> None:
        try:
            import torch
            import transformers
        except ImportError as error:
            raise ConfigError(
                f"the model {name} needs the local extra: "
                "run pip install '.[local]' in Sluicegate's folder"
            ) from error
        device, dtype = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", torch.float32)
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                name, trust_remote_code=False
            )
            self._model = transformers.AutoModelForCausalLM.from_pretrained(
                name, dtype=dtype, trust_remote_code=False
            )
            self._model.to(device).eval()
        except Exception as error:  # the hub, the file formats and torch share no base class
            raise ConfigError(f"cannot load the model {name}: {error}") from error
        self._turn = asyncio.Lock()

    async def logprob(self, context: str, continuation: str) -> float:
        """The mean log-probability of the tokens that overlap the continuation."""
        async with self._turn:
            return await offload(self._score, context, continuation)

    def _score(self, context: str, continuation: str) -> float:
        import torch

        # Tokenised together, as the model would meet them.
        encoded = self._tokenizer(context + continuation, return_offsets_mapping=True)
        ids = torch.tensor([encoded["input_ids"]], device=self._model.device)
        if ids.shape[1] > getattr(self._model.config, "max_position_embeddings", math.inf):
            raise ModelError("the text is longer than the model can read", status=400)
        ends = [end for _, end in encoded["offset_mapping"]]
        places = [place for place, end in enumerate(ends) if place and end > len(context)]
        with torch.inference_mode():
            logits = self._model(input_ids=ids).logits[0, [place - 1 for place in places]]
            logprobs = logits.float().log_softmax(-1).gather(1, ids[0, places, None])
        mean = float(logprobs.mean())
        if not math.isfinite(mean):
            raise ModelError("the model gives the continuation no probability", status=400)
        return mean
