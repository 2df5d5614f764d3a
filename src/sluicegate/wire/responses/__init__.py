"""OpenAI's Responses API."""

from sluicegate.wire.dialect import Dialect
from sluicegate.wire.responses.reply import ResponsesTranslator
from sluicegate.wire.responses.request import REFUSED, add_system, read

RESPONSES = Dialect("responses", read, ResponsesTranslator, add_system, REFUSED)
