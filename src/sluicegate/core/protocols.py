"""The interfaces that built-in parts and plug-ins share."""

from collections.abc import AsyncIterator
from typing import Protocol, runtime_checkable

from sluicegate.core.conversation import Conversation
from sluicegate.core.events import Event
from sluicegate.core.exchange import Exchange, Reply, Request, Verdict
from sluicegate.core.findings import Passage, Scan


@runtime_checkable
class Model(Protocol):
    """Anything that answers a conversation. A failure raises `ModelError`."""

    def stream(self, request: Request) -> AsyncIterator[Event]: ...


@runtime_checkable
class Defense(Protocol):
    """Reports evidence about a text; the policy decides what follows.

    `final` is false while a streamed text is still growing. One instance serves every request
    at once, so it keeps no state about any of them. It may have these attributes:

    - `cacheable = True`: the answer never depends on `passage.conversation`, so it may be reused.
    - `buffered = True`: nothing settles before the end, so only final scans are wanted.
    - `guards_data = True`: it is about what may be disclosed, so it also applies to embeddings.
    - `inline_chars = N`: with up to N characters to read, `scan` never waits, so it gets no timer.
    - `reads_prose = True`: of ids, settings and extensions, it wants only what reads as language.
    - `directions` and `actions`: the only sides that it works on, and actions that it supports.
    """

    async def scan(self, passage: Passage, *, final: bool) -> Scan: ...


@runtime_checkable
class Transform(Protocol):
    """Rewrites a conversation after it was scanned.

    It may change texts and use `Conversation.instructed`, but not add, drop or reorder parts.
    """

    def transform(self, conversation: Conversation) -> Conversation: ...


@runtime_checkable
class Judge(Protocol):
    """Scores a finished exchange."""

    async def judge(self, exchange: Exchange) -> Verdict: ...


async def complete(model: Model, request: Request) -> Reply:
    """Wait for a model's whole reply."""
    return Reply.gather([event async for event in model.stream(request)])
