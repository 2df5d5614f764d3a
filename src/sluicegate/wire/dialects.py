"""The guarded APIs, by the name that metrics and reports give their route."""

from sluicegate.wire.chat import CHAT

DIALECTS = {"chat": CHAT}
