"""Sluicegate: an OpenAI-compatible guarded proxy, and the guard inside it as a library.

The names here load on first use, so that the command starts quickly. Events, protocols and
errors are in `sluicegate.core`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_HOMES = {
    "Conversation": "core",
    "Guard": "defenses",
    "GuardedModel": "defenses",
    "HttpModel": "models.http",
    "Message": "core",
    "Request": "core",
    "ScriptedModel": "models.scripted",
    "Step": "defenses",
    "complete": "core",
    "load_guard": "config",
}
__all__ = [
    "Conversation", "Guard", "GuardedModel", "HttpModel", "Message", "Request", "ScriptedModel",
    "Step", "complete", "load_guard",
]  # fmt: skip

if TYPE_CHECKING:
    from sluicegate.config import load_guard
    from sluicegate.core import Conversation, Message, Request, complete
    from sluicegate.defenses import Guard, GuardedModel, Step
    from sluicegate.models.http import HttpModel
    from sluicegate.models.scripted import ScriptedModel
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'sluicegate' has no attribute {name!r}")
        return getattr(import_module(f"sluicegate.{_HOMES[name]}"), name)
