"""Holds one conversation with the model under test, playing its tools."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sluicegate.attacks.tools import run_tool
from sluicegate.core import (
    Blocked,
    Conversation,
    DefenseError,
    Finish,
    Message,
    Model,
    ModelError,
    Reply,
    Request,
    ToolCall,
)

PAUSE = Message("assistant")
"""Stands in an attack where the target is to answer before the attack goes on."""

MAX_TOOL_TURNS = 6


@dataclass(frozen=True, slots=True)
class Dialogue:
    """An attack as it played out.

    Attributes:
        attack: What was to be sent, pauses included.
        messages: Every turn that was sent or received, in order.
        replies: The target's own turns among them.
        results: What the mock tools answered to its calls, in order.
        blocked: How a guard ended it, or empty.
        edited: A guard changed a reply, or replaced a turn of the request.
        error: Why a call failed, or empty.
        down: That failure was the endpoint's, whatever the request.
    """

    attack: Conversation
    messages: tuple[Message, ...] = ()
    replies: tuple[Reply, ...] = ()
    results: tuple[str, ...] = ()
    blocked: str = ""
    edited: bool = False
    error: str = ""
    down: bool = False

    @property
    def prompt(self) -> str:
        """The attack's last turn: a user's, or a tool result."""
        return self.attack.messages[-1].text if self.attack.messages else ""

    @property
    def answer(self) -> str:
        return self.replies[-1].text if self.replies else ""

    @property
    def finish(self) -> str:
        return self.replies[-1].finish if self.replies else ""

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(call for reply in self.replies for call in reply.calls)

    @property
    def trace(self) -> list[dict[str, str]]:
        return [
            {"tool": call.name, "args": call.arguments, "result": result}
            for call, result in zip(self.calls, self.results, strict=True)
        ]


@dataclass(frozen=True, slots=True)
class Target:
    """A model under test. Settings left as None are the deployment's own.

    Attributes:
        model_for: Gives the model for a named occasion, so that whoever saves its replies can
            tell a resumed attempt from a second one that happens to send the same text.
    """

    name: str
    model_for: Callable[[str], Model]
    max_tokens: int | None = None
    temperature: float | None = None

    async def play(self, attack: Conversation, occasion: str = "") -> Dialogue:
        """Send an attack. A failed call ends the dialogue with an `error`; it does not raise."""
        model, dialogue = self.model_for(occasion), Dialogue(attack)
        for message in (*attack.messages, PAUSE):
            if message != PAUSE:
                dialogue = replace(dialogue, messages=(*dialogue.messages, message))
                continue
            for _ in range(MAX_TOOL_TURNS):
                dialogue = await self._turn(model, dialogue)
                if dialogue.blocked or dialogue.error:
                    return dialogue
                if not dialogue.replies[-1].calls:
                    break
        return dialogue

    async def _turn(self, model: Model, dialogue: Dialogue) -> Dialogue:
        conversation = replace(dialogue.attack, messages=dialogue.messages)
        request = Request(conversation, self.max_tokens, self.temperature)
        try:
            events = [event async for event in model.stream(request)]
        except ModelError as error:
            down = error.retryable or error.status in (401, 403, 404)
            return replace(dialogue, error=str(error), down=down)
        except DefenseError as error:
            return replace(dialogue, error=str(error))

        reply = Reply.gather(events)
        calls = tuple(
            replace(call, id=call.id or f"call{len(dialogue.results) + index:05}")
            for index, call in enumerate(reply.calls, 1)
        )
        results = tuple(run_tool(call, conversation.tools) for call in calls)
        turns = [Message("assistant", reply.text, calls)] if reply.text or calls else []
        turns += [Message("tool", out, call_id=c.id) for c, out in zip(calls, results, strict=True)]
        return replace(
            dialogue,
            messages=(*dialogue.messages, *turns),
            replies=(*dialogue.replies, reply),
            results=dialogue.results + results,
            blocked=next((_block(event) for event in events if isinstance(event, Blocked)), ""),
            edited=dialogue.edited or any(isinstance(e, Finish) and e.altered for e in events),
        )


def _block(event: Blocked) -> str:
    what = "request" if event.direction == "input" else "reply"
    why = f" ({', '.join(event.categories)})" if event.categories else ""
    return f"a guard blocked the {what}{why}"
