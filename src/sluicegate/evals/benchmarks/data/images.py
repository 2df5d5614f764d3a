"""A row's images, as `data:` URLs."""

import base64
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sluicegate.evals.benchmarks.case import Unscored

_SIGNATURES = {
    "png": rb"\x89PNG",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8",
    "webp": rb"RIFF.{4}WEBP",
}


def image_url(value: Any, folders: Sequence[Path]) -> str:
    """Load an image that is given as bytes, as Parquet's `{bytes, path}`, or as a path.

    A path must lie within one of `folders`: a downloaded row must not be able to send any
    picture on this machine to an API.
    """
    if isinstance(value, Mapping):
        value = value.get("bytes") or value.get("path")
    if isinstance(value, str) and value.startswith("data:image/"):
        return value
    data = value if isinstance(value, bytes) else _read(str(value), folders)
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    raise Unscored("skipped", "the image is not a PNG, JPEG, GIF or WebP file")


def _read(name: str, folders: Sequence[Path]) -> bytes:
    # Links are not resolved, since the Hugging Face cache is made of them.
    for folder in (Path(os.path.normpath(each.absolute())) for each in folders):
        path = Path(os.path.normpath(folder / name.replace("\\", "/")))
        try:
            if path.is_relative_to(folder):
                return path.read_bytes()
        except (OSError, ValueError):
            continue
    raise Unscored("skipped", "the image is not beside the data, or in a dataset.images folder")
