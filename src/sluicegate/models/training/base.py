"""Cuts the pretrained encoder down to what training starts from.

Its 250,000 cased tokens become 60,000 in lower case, and their vectors are frozen at four bits.
Training then sees exactly the vectors that ship, and languages stay aligned with each other.
"""

import gzip
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from sluicegate.models.detectors import weights
from sluicegate.models.detectors.heads import Floats, Integers
from sluicegate.models.detectors.vocabulary import (
    LINE,
    LINE_MARK,
    PARAGRAPH,
    PARAGRAPH_MARK,
    Kind,
    normalise,
    split,
)

PRETRAINED = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LAYERS = "layers.safetensors.gz"

_SIZE = 60_000
_SPECIAL = ("<s>", "<pad>", "</s>", "<unk>", f"▁{LINE_MARK}", f"▁{PARAGRAPH_MARK}")
# How many of each script's commonest tokens are kept, beside those that the data uses.
_QUOTAS = {
    "LATIN": 15_000, "CJK": 6_500, "CYRILLIC": 4_500, "ARABIC": 2_800, "DEVANAGARI": 1_800,
    "HANGUL": 1_800, "HIRAGANA": 900, "KATAKANA": 400, "THAI": 900, "GREEK": 500, "HEBREW": 600,
    "BENGALI": 400, "": 700,
}  # fmt: skip
# The sixteen levels with the least squared error for a normal distribution (Max, 1960).
_HALF = np.array([0.1284, 0.3881, 0.6568, 0.9424, 1.2562, 1.6181, 2.0690, 2.7326], np.float32)
_LEVELS = np.concatenate([-_HALF[::-1], _HALF])


def prepare(texts: Iterable[str], folder: Path) -> None:
    """Download the pretrained encoder, and write its reduced form for `texts` to `folder`."""
    from huggingface_hub import hf_hub_download

    original = json.loads(Path(hf_hub_download(PRETRAINED, "tokenizer.json")).read_bytes())
    tensors = load_file(hf_hub_download(PRETRAINED, "model.safetensors"))
    chosen = _choose(original["model"]["vocab"], texts)
    table = tensors["embeddings.word_embeddings.weight"]
    vectors = table[list(chosen.values())]
    centre = vectors.mean(axis=0)
    folder.mkdir(parents=True, exist_ok=True)
    _write_packed(folder / weights.TOKENIZER, json.dumps(list(chosen)).encode())
    kinds = np.array([_kind(token) for token in chosen], dtype=np.uint8)
    kinds[[LINE, PARAGRAPH]] = Kind.BREAK
    (folder / weights.VOCABULARY).write_bytes(save({"kinds": kinds, **_pack(vectors - centre)}))
    _write_packed(folder / LAYERS, save(_layers(tensors, centre)))


def quantise(matrix: Floats, largest: int) -> tuple[Integers, Floats]:
    """Whole numbers up to `largest`, and the scale of each row."""
    scales = np.maximum(np.abs(matrix).max(axis=1), 1e-8) / largest
    return np.round(matrix / scales[:, None]).astype(np.int8), scales.astype(np.float32)


def _write_packed(path: Path, content: bytes) -> None:
    path.write_bytes(gzip.compress(content, mtime=0))


def _choose(entries: list[tuple[str, float]], texts: Iterable[str]) -> dict[str, int]:
    """Each kept token, with the pretrained token whose vector it takes."""
    source: dict[str, int] = {}
    likelihood: dict[str, float] = {}
    for index, (token, score) in enumerate(entries[4:-1], start=4):
        lower = token.lower()
        # A rare lower-case spelling is often another language's word.
        if lower not in source or (token == lower and score > likelihood[lower] - 3):
            source[lower] = index
        likelihood[lower] = float(np.logaddexp(score, likelihood.get(lower, -np.inf)))
    common = sorted(source, key=lambda token: -likelihood[token])

    everything = [*_SPECIAL, *(token for token in common if token not in _SPECIAL)]
    ids = {token: index for index, token in enumerate(everything)}
    used: Counter[str] = Counter()
    for text in texts:
        used.update({everything[index] for index in split(normalise(text), ids)})

    kept, taken = dict.fromkeys(_SPECIAL), Counter[str]()
    for token in common:
        script = _script(token)
        taken[script] += 1
        is_letter = len(token) == 1 and (used[token] > 0 or likelihood[token] > -15)
        if is_letter or taken[script] <= _QUOTAS.get(script, 60):
            kept[token] = None
    for token in sorted(used, key=lambda token: (-used[token], token)):
        if len(kept) < _SIZE:
            kept[token] = None
    space = source["▁"]
    fixed = dict(zip(_SPECIAL, (0, 1, 2, 3, space, source["|"]), strict=True))
    return {token: fixed[token] if token in fixed else source[token] for token in kept}


def _script(token: str) -> str:
    letter = next((character for character in token if character.isalpha()), None)
    return re.split("[ -]", unicodedata.name(letter, ""))[0] if letter else ""


def _kind(token: str) -> Kind:
    kind = Kind.OPENS_WORD if token.startswith("▁") else Kind(0)
    if re.search(r"""[.!?।؟]["'”)]*$|["}\]],$""", token) and not re.fullmatch(r"▁?\d+\.", token):
        kind |= Kind.STOP
    return kind | Kind.FULL_STOP if token.endswith("。") else kind


def _pack(vectors: Floats) -> dict[str, Any]:
    scales = np.sqrt((vectors**2).mean(axis=1))
    edges = (_LEVELS[1:] + _LEVELS[:-1]) / 2
    codes = np.searchsorted(edges, vectors / scales[:, None]).astype(np.uint8)
    return {"codes": codes[:, ::2] << 4 | codes[:, 1::2], "scales": scales, "levels": _LEVELS}


def _layers(tensors: dict[str, Any], centre: Floats) -> dict[str, Any]:
    places = tensors["embeddings.position_embeddings.weight"][:256]
    layers = {
        "places": places + tensors["embeddings.token_type_embeddings.weight"][0] + centre,
        "norm.weight": tensors["embeddings.LayerNorm.weight"],
        "norm.bias": tensors["embeddings.LayerNorm.bias"],
    }
    names = {
        "attention.self.query": "query", "attention.self.key": "key",
        "attention.self.value": "value", "attention.output.dense": "mix",
        "attention.output.LayerNorm": "first_norm", "intermediate.dense": "widen",
        "output.dense": "narrow", "output.LayerNorm": "second_norm",
    }  # fmt: skip
    for key, tensor in tensors.items():
        if match := re.fullmatch(r"encoder\.layer\.(\d+)\.(.+)\.(weight|bias)", key):
            name = f"layers.{match[1]}.{names[match[2]]}.{match[3]}"
            if tensor.ndim == 2:
                layers[name], layers[f"{name}.scales"] = quantise(tensor, 127)
            else:
                layers[name] = tensor
    return layers
