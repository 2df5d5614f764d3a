"""The guarded APIs, by the name that metrics and reports give their route."""

from sluicegate.wire.chat import CHAT
from sluicegate.wire.messages import MESSAGES
from sluicegate.wire.responses import RESPONSES

DIALECTS = {"chat": CHAT, "responses": RESPONSES, "messages": MESSAGES}
