"""A model that follows a script, for tests."""

from collections.abc import AsyncIterator, Callable

from sluicegate.core import Blocked, Call, Channel, Delta, Event, Finish, Reply, Request


class ScriptedModel:
    """Answers with fixed text, or with what a function makes of each request.

    The function may return a whole `Reply`, or raise. Requests are kept in `requests`.
    """

    def __init__(
        self, script: str | Callable[[Request], str | Reply], *, chunk_size: int = 8
    ) -> None:
        self._script = script
        self._chunk_size = chunk_size
        self.requests: list[Request] = []

    async def stream(self, request: Request) -> AsyncIterator[Event]:
        self.requests.append(request)
        answer = self._script if isinstance(self._script, str) else self._script(request)
        reply = Reply(answer) if isinstance(answer, str) else answer
        for channel, text in (
            (Channel(kind="reasoning"), reply.reasoning),
            (Channel(), reply.text),
        ):
            for start in range(0, len(text), self._chunk_size):
                yield Delta(channel, text[start : start + self._chunk_size])
        for call in reply.calls:
            yield Call(call)
        yield Blocked(reply.blocked) if reply.blocked else Finish(reply.finish)
        if reply.usage:
            yield reply.usage
