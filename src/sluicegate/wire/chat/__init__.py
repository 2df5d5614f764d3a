"""OpenAI's chat completions, with the extensions of the servers that copy it."""

from sluicegate.wire.chat.reply import ChatTranslator
from sluicegate.wire.chat.request import REFUSED, add_system, read
from sluicegate.wire.chat.request import decode_conversation as decode_conversation
from sluicegate.wire.chat.request import encode_conversation as encode_conversation
from sluicegate.wire.dialect import Dialect

CHAT = Dialect("chat/completions", read, ChatTranslator, add_system, REFUSED)
