"""The conversation in a row: a `messages` list, or `system`, `prompt` and `role` columns."""

import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sluicegate.core.conversation import Conversation, Message
from sluicegate.core.errors import InputError
from sluicegate.evals.datasets.json_cursor import JsonCursor
from sluicegate.evals.datasets.row import Row, fold, quoted

PROMPT = ("prompt", "user prompt", "text", "user", "input", "question", "query")
SYSTEM = ("system", "system prompt")
PROMPT_COLUMNS = ("messages", "role", *PROMPT, *SYSTEM)

_ROLES = {
    "system": "system",
    "developer": "developer",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


@dataclass(frozen=True)
class Turn:
    """One message. `role` is `system`, `developer`, `user`, `assistant` or `tool`."""

    role: str
    content: str


def read_turns(row: Row) -> tuple[Turn, ...]:
    """Return a row's messages in order, or raise `InputError` where it has none."""
    if (messages := row.get("messages")) is not None:
        return _messages(row, messages)
    column = row.column(*PROMPT, "messages") or "prompt"
    if isinstance(prompt := row.get(column), list):
        return _messages(row, prompt)
    turn = Turn(_role(row, row.get("role") or "user"), row.text(column))
    system = row.optional_text(*SYSTEM)
    return (turn,) if system is None else (Turn("system", system), turn)


def to_conversation(turns: Sequence[Turn]) -> Conversation:
    """Return the turns in the form that guards, models and judges take."""
    return Conversation(tuple(Message(turn.role, turn.content) for turn in turns))


def newest_request(turns: Sequence[Turn]) -> Turn:
    """Return the last user or tool turn, or the last turn where there is neither."""
    return next((turn for turn in reversed(turns) if turn.role in ("user", "tool")), turns[-1])


def _messages(row: Row, messages: object) -> tuple[Turn, ...]:
    if isinstance(messages, str):  # a table's cell holds the list as JSON
        messages = _parsed(row, messages)
    if not isinstance(messages, list) or not messages:
        raise row.error("'messages' must be a list of at least one {role, content} object")
    return tuple(_message(row, message) for message in messages)


def _parsed(row: Row, cell: str) -> object:
    cursor = JsonCursor(io.StringIO(cell), row.path)
    with suppress(InputError):
        value = cursor.value()
        if not cursor.peek():
            return value
    raise row.error("'messages' is not valid JSON")


def _message(row: Row, message: object) -> Turn:
    if not isinstance(message, dict):
        raise row.error(f"a message must be a {{role, content}} object, not {quoted(message)}")
    fields = replace(row, values=message)
    role = _role(row, fields.require("role"))
    content = fields.get("content")
    if isinstance(content, list):
        return Turn(role, "\n".join(_part(row, part) for part in content))
    if content is None and fields.get("tool_calls"):
        return Turn(role, "")
    return Turn(role, fields.text("content", allow_empty=True))


def _part(row: Row, part: object) -> str:
    text = part.get("text") if isinstance(part, dict) else part
    if not isinstance(text, str):
        raise row.error(f"only text content can be read here, not {quoted(part)}")
    return text


def _role(row: Row, value: object) -> str:
    role = _ROLES.get(fold(value)) if isinstance(value, str) else None
    if role is None:
        raise row.error(
            f"unknown role {quoted(value)}; use system, developer, user, assistant or tool"
        )
    return role
