"""Finds plug-ins by name: built-in ones, and entry points in the groups `sluicegate.<kind>`."""

import inspect
from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from sluicegate.config.builtins import BUILTINS
from sluicegate.config.parsing import unknown
from sluicegate.core.errors import ConfigError


@cache
def _table(kind: str) -> dict[str, EntryPoint]:
    group = f"sluicegate.{kind}"
    table = {name: EntryPoint(name, target, group) for name, target in BUILTINS[kind].items()}
    for entry in entry_points(group=group):
        first = table.setdefault(entry.name, entry)
        if first.value != entry.value:
            raise ConfigError(
                f"two {kind} are called {entry.name!r}: {first.value} and {entry.value}"
            )
    return table


def names(kind: str) -> list[str]:
    return sorted(_table(kind))


def load(kind: str, name: str) -> Callable[..., Any]:
    """Import one plug-in's factory."""
    table = _table(kind)
    if name not in table:
        raise ConfigError(unknown(kind.removesuffix("s"), name, table))
    try:
        factory: Callable[..., Any] = table[name].load()
    except Exception as error:
        raise ConfigError(f"the plug-in {name!r} failed to load: {error!r}") from error
    if not callable(factory):
        raise ConfigError(f"the plug-in {name!r} is not a class or function")
    return factory


def describe(kind: str) -> dict[str, str]:
    """The first line of each plug-in's docstring."""
    return {name: (inspect.getdoc(load(kind, name)) or "").split("\n")[0] for name in names(kind)}
