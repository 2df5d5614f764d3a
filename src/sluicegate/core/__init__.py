"""Values, protocols and errors. Nothing here does I/O."""

from sluicegate.core.conversation import Conversation, Message, Tool, ToolCall
from sluicegate.core.errors import (
    ConfigError,
    DefenseError,
    InputError,
    LimitError,
    ModelError,
    SluicegateError,
)
from sluicegate.core.events import Blocked, Call, Channel, Close, Delta, Event, Finish, Usage
from sluicegate.core.exchange import Exchange, Reply, Request, Verdict
from sluicegate.core.findings import Decision, Failure, Finding, Passage, Scan
from sluicegate.core.protocols import Defense, Judge, Model, Transform, complete

__all__ = [
    "Blocked",
    "Call",
    "Channel",
    "Close",
    "ConfigError",
    "Conversation",
    "Decision",
    "Defense",
    "DefenseError",
    "Delta",
    "Event",
    "Exchange",
    "Failure",
    "Finding",
    "Finish",
    "InputError",
    "Judge",
    "LimitError",
    "Message",
    "Model",
    "ModelError",
    "Passage",
    "Reply",
    "Request",
    "Scan",
    "SluicegateError",
    "Tool",
    "ToolCall",
    "Transform",
    "Usage",
    "Verdict",
    "complete",
]
