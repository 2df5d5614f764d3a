"""Configuration. Only `load_guard` is public; the rest serves the commands."""

from pathlib import Path

from sluicegate.config.builder import Builder as Builder
from sluicegate.config.loading import load_config as load_config
from sluicegate.config.schema import Config as Config
from sluicegate.defenses import Guard


def load_guard(path: Path | str | None = None, policy: str = "default") -> Guard:
    """Build a policy's guard from a configuration file, or without one, the default policy's."""
    return Builder(load_config(path)).guard(policy)
