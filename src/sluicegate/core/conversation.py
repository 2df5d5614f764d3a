"""What a caller sends to a model, apart from any provider's protocol."""

from dataclasses import dataclass, replace
from typing import Literal, Self

Source = Literal["system", "user", "tool", "assistant"]
"""Who wrote a text, which decides how far it is trusted."""

_SOURCES: dict[str, Source] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's request to run a tool. `arguments` is text, normally JSON."""

    name: str
    arguments: str = "{}"
    id: str = ""


@dataclass(frozen=True, slots=True)
class Tool:
    """A tool offered to the model. `parameters` is its JSON Schema as text, or empty."""

    name: str
    description: str = ""
    parameters: str = ""


@dataclass(frozen=True, slots=True)
class Message:
    """One turn.

    Attributes:
        role: `system`, `developer`, `user`, `assistant` or `tool`. Any other counts as `user`.
        content: The text, whole or in parts.
        calls: The tool calls that an assistant turn made.
        call_id: The call that a tool result answers.
        images: Image URLs, `data:` ones included. Pictures are not scanned.
        reasoning: Reasoning replayed from an earlier reply.
        extras: The turn's other fields that can carry text, each as a JSON document.
    """

    role: str
    content: str | tuple[str, ...] = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    images: tuple[str, ...] = ()
    reasoning: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()

    @property
    def parts(self) -> tuple[str, ...]:
        return (self.content,) if isinstance(self.content, str) else self.content

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else "\n".join(self.content)

    @property
    def source(self) -> Source:
        return _SOURCES.get(self.role, "user")


@dataclass(frozen=True, slots=True)
class Conversation:
    """Messages, tool definitions, and the request's other fields as JSON documents."""

    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    extras: tuple[str, ...] = ()

    @classmethod
    def of(cls, prompt: str, *, system: str | None = None) -> Self:
        """A single user turn, under a system prompt if one is given."""
        turn = Message("user", prompt)
        return cls((Message("system", system), turn) if system else (turn,))

    @property
    def prompt(self) -> str:
        """The newest user turn, or empty."""
        return next((turn.text for turn in reversed(self.messages) if turn.source == "user"), "")

    @property
    def system(self) -> str:
        """Every system and developer message, joined."""
        return "\n".join(turn.text for turn in self.messages if turn.source == "system")

    def instructed(self, instruction: str) -> Self:
        """Add to the leading system message, or start with one: many templates allow only one."""
        if self.messages and self.messages[0].source == "system" and self.messages[0].parts:
            first, *rest = self.messages
            *before, last = first.parts
            longer = f"{last}\n\n{instruction}"
            content = longer if isinstance(first.content, str) else (*before, longer)
            return replace(self, messages=(replace(first, content=content), *rest))
        return replace(self, messages=(Message("system", instruction), *self.messages))
