"""Reads YAML and validates it, with errors that name the place and never repeat a value."""

import codecs
import difflib
import re
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from sluicegate.core.errors import ConfigError

Parsed = TypeVar("Parsed", bound=BaseModel)

_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, and leaves `NO`, `on` and dates as the text they look like."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [rule for rule in rules if rule[0] not in (f"{_TAG}bool", f"{_TAG}timestamp")]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != f"{_TAG}merge":
                if key.value in seen:
                    problem = f"the key {key.value!r} appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    f"{_TAG}bool", re.compile(r"^(?:true|True|TRUE|false|False|FALSE)$"), list("tTfF")
)


def read_text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes(), str(path))
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None


def decode_text(data: bytes, name: str) -> str:
    """A small text, in any encoding that editors save."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if wide else ("utf-8-sig", "cp1252"):
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    raise ConfigError(f"{name} is not text; save it as UTF-8")


def read_yaml(path: Path | str) -> Any:
    try:
        return yaml.load(read_text(Path(path)), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{path}{line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise ConfigError(f"{path} is not valid YAML") from None


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """Say that a name is unknown, and which valid one is nearest."""
    nearest = difflib.get_close_matches(str(name).lower(), list(valid), n=1, cutoff=0)
    return f"unknown {kind} {name!r}" + (f"; did you mean {nearest[0]!r}?" if nearest else "")


class Strict(BaseModel):
    """A frozen model that refuses unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=(), defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict) and cls.model_config.get("extra") == "forbid":
            valid = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in valid and key not in cls.model_fields:
                    raise ValueError(unknown("key", key, valid))
        return data


def validate(model: type[Parsed], data: Any, place: str = "") -> Parsed:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise ConfigError("\n".join(_explain(each, place) for each in error.errors())) from None


def _explain(error: ErrorDetails, place: str) -> str:
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "missing":
        message = "this key is required"
    elif error["type"] == "string_type" and isinstance(error["input"], int | float):
        message = "should be text; put it in quotes"
    elif error["type"] in ("model_type", "dict_type"):
        message = "should be a mapping of keys to values"
    elif error["type"] in ("tuple_type", "list_type", "sequence_str"):
        message = "should be a list"
    where = _path(place, error["loc"])
    return f"{where}: {message}" if where else message


def _path(place: str, steps: Sequence[int | str]) -> str:
    written = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    return (place + written).lstrip(".")
