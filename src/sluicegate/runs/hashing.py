"""Short, stable names for samples and configurations."""

import dataclasses
import datetime
import decimal
import hashlib
import json
from collections.abc import Mapping, Set
from pathlib import PurePath


def fingerprint(value: object) -> str:
    """Sixteen hex digits that depend on a value's content, not on the order of its keys.

    Takes JSON values, dataclasses, Pydantic models, paths, sets, dates and bytes. Anything else is
    a `TypeError`, because its `repr` might differ between two runs.
    """
    return hashlib.sha256(json.dumps(_plain(value), sort_keys=True).encode()).hexdigest()[:16]


def _plain(value: object) -> object:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Set):
        return sorted(fingerprint(item) for item in value)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, PurePath | datetime.date | datetime.time | decimal.Decimal):
        return str(value)
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        return {field.name: _plain(getattr(value, field.name)) for field in fields if field.compare}
    if hasattr(value, "model_dump"):
        return _plain(value.model_dump())
    raise TypeError(f"cannot fingerprint a {type(value).__name__}")
