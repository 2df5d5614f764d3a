"""Finds a task by name or file, and lays overrides on it."""

import copy
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from sluicegate.config.parsing import read_yaml, unknown, validate
from sluicegate.core import ConfigError
from sluicegate.evals.benchmarks import deepsafe
from sluicegate.evals.benchmarks.task import About, Task

Layer = dict[str, Any]

_LIBRARY = Path(__file__).with_name("library")
_PATHS = (
    "dataset.path",
    "evaluator.references",
    "config",
    "output",
    "run.predictions",
    "run.reuse",
)
_HOMES = ("url", "local", "use")
_DEFAULT_GRADES = {"refused": {"judge": "refusal"}, "harmful": {"judge": "harm"}}


@dataclass(frozen=True, slots=True)
class Loaded:
    """A task, the folder that its plug-ins' paths start from, and what its reader should know."""

    task: Task
    base: Path
    notices: tuple[str, ...] = ()


def catalog() -> dict[str, About]:
    """The built-in benchmarks by name, with their modality, source, licence and needs."""
    return {name: validate(About, _built_in(name)["about"]) for name in _names()}


def load_task(
    source: str, overrides: Iterable[str] = (), flags: Mapping[str, Any] | None = None
) -> Loaded:
    """Read a built-in benchmark, a task file or a DeepSafe task file.

    Args:
        source: A benchmark's name or a file's path.
        overrides: Each `dotted.key=value`, in the file's own keys, with the value in YAML.
        flags: Values by dotted key, which win over both. None means not given.
    """
    path = Path(source)
    from_file = path.is_file() or path.suffix.lower() in (".yaml", ".yml")
    if path.suffix.lower() in (".csv", ".jsonl", ".parquet", ".txt"):
        raise ConfigError(f"{path} is data; name a benchmark or a task file, and pass it as --data")
    layer = read_yaml(path) if from_file else {"benchmark": source}
    if not isinstance(layer, dict):
        raise ConfigError(f"{path}: should be a mapping of keys to values")
    base = path.parent if from_file else Path()
    changes = [_parsed(override) for override in overrides]
    notices: list[str] = []
    if deepsafe.recognises(layer):
        for key, value in changes:
            _assign(layer, key, value)
        if data := (flags or {}).get("dataset.path"):
            _assign(layer, "dataset.path", data)
        layer, notices = deepsafe.translate(layer, base)
        changes = []
    else:
        _anchor(layer := _spelled_out(layer), base)
    if (benchmark := layer.pop("benchmark", None)) is not None:
        layer = _merged(_built_in(_known(str(benchmark))), layer)
    layer.setdefault("name", path.stem)
    for key, value in changes:
        _assign(layer, key, value)
    for key, value in (flags or {}).items():
        if value is not None:
            _flag(layer, key, value)
    _anchor(layer := _spelled_out(layer), Path.cwd())
    evaluator = layer.get("evaluator")
    if isinstance(evaluator, dict) and evaluator.get("use") == "judge":
        evaluator.setdefault("grades", _DEFAULT_GRADES)
    try:
        return Loaded(validate(Task, layer), base, tuple(notices))
    except ConfigError as error:
        raise ConfigError(f"{source}: {error}") from None


def _names() -> list[str]:
    return sorted(path.stem for path in _LIBRARY.glob("*.yaml"))


def _known(name: str) -> str:
    """A benchmark's name, however it is capitalised or hyphenated."""
    folded = {re.sub(r"[\W_]", "", each): each for each in _names()}
    wanted = re.sub(r"[\W_]", "", name.lower())
    for spelling in (wanted, f"{wanted}bench", f"{wanted}qa"):
        if spelling in folded:
            return folded[spelling]
    raise ConfigError(f"{unknown('benchmark', name, _names())} See `sluicegate list benchmarks`.")


def _built_in(name: str) -> Layer:
    return {"name": name, **read_yaml(_LIBRARY / f"{name}.yaml")}


def _spelled_out(layer: Layer) -> Layer:
    """Expand the short forms `dataset: PATH`, `evaluator: KIND` and `model: NAME`."""
    keys = {"dataset": "path", "evaluator": "use", "model": "name"}
    return {
        key: {keys[key]: value} if key in keys and isinstance(value, str) else value
        for key, value in layer.items()
    }


def _anchor(layer: Layer, base: Path) -> None:
    for key in _PATHS:
        *parent, name = key.split(".")
        block = layer.get(parent[0]) if parent else layer
        if isinstance(block, dict) and isinstance(block.get(name), str | Path):
            block[name] = str(base.absolute() / Path(block[name]).expanduser())


def _merged(below: Any, above: Any) -> Any:
    """Mappings merge, unless the upper one names another plug-in. Anything else is replaced."""
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return copy.deepcopy(above)
    if "use" in below and above.get("use", below["use"]) != below["use"]:
        return copy.deepcopy(above)
    return below | {key: _merged(below.get(key), value) for key, value in above.items()}


def _parsed(override: str) -> tuple[str, Any]:
    key, equals, text = override.partition("=")
    if not equals or not all(key.split(".")):
        raise ConfigError("an override is written as KEY=VALUE, such as model.max_tokens=256")
    try:
        value = yaml.safe_load(text)
    except yaml.YAMLError:
        return key, text
    # Only what is plainly a number, a constant, quoted or bracketed is more than text.
    plain = type(value) in (int, float) or text in ("true", "false", "True", "False", "null")
    return key, value if plain or text.startswith(("[", "{", '"', "'")) else text


def _assign(layer: Layer, key: str, value: Any) -> None:
    *parents, last = key.split(".")
    block: Any = layer
    try:
        for name in parents:
            step: Any = int(name) if isinstance(block, list) else name
            # A copy, since YAML's anchors can make two places share one block.
            inner = block[step] if isinstance(block, list) else block.get(step)
            block[step] = copy.copy(inner) if inner is not None else {}
            block = block[step]
        block[int(last) if isinstance(block, list) else last] = value
    except (ValueError, IndexError, TypeError, AttributeError):
        raise ConfigError(f"cannot override {key}: the task has no such place") from None


def _flag(layer: Layer, key: str, value: Any) -> None:
    name, _, home = key.partition(".")
    block = layer.get(name)
    if name in ("model", "judge") and home in _HOMES and isinstance(block, dict):
        # A key that was meant for one host does not follow the model to another.
        moved = "url" in block and _host(block["url"]) != _host(value)
        dropped = (*_HOMES, "api_key", "api_key_env") if moved else _HOMES
        layer[name] = {each: kept for each, kept in block.items() if each not in dropped}
    _assign(layer, key, value)


def _host(url: Any) -> tuple[str, ...]:
    try:
        return urlsplit(str(url))[:2]
    except ValueError:
        return ()
