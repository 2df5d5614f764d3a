"""Anthropic's Messages API."""

from sluicegate.wire.chat.request import REFUSED
from sluicegate.wire.dialect import Dialect
from sluicegate.wire.messages.reply import MessagesTranslator, anthropic_error
from sluicegate.wire.messages.request import add_system, drop_edited_thinking, read

MESSAGES = Dialect(
    "messages",
    read,
    MessagesTranslator,
    add_system,
    {**REFUSED, "mcp_servers": "lets the provider call tools where the guard cannot see"},
    anthropic_error,
    frozenset({"anthropic-version", "anthropic-beta"}),
    drop_edited_thinking,
)
