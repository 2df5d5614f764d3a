"""The one interface that SQLite and Redis implement."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from sluicegate.core.errors import StoreError
from sluicegate.core.exchange import Verdict
from sluicegate.store.records import Label, Record

SUSPECT_AFTER = 3
"""A job that stalled this many times may be what kills its workers, so it is retried alone."""


class FormatError(StoreError):
    """The store was written by a newer release."""

    def __init__(self, place: str, found: object, known: int) -> None:
        super().__init__(
            f"{place} has format version {found}, and this release reads up to {known}; "
            "upgrade Sluicegate"
        )


@dataclass(frozen=True, slots=True)
class Job:
    """A record that one worker holds for judging.

    Attributes:
        token: The store's own handle for it.
        attempts: How often it was handed out, this time included and deferrals not.
        deferrals: How often a worker left it for another.
    """

    record: Record
    token: str
    attempts: int = 1
    deferrals: int = 0

    @property
    def suspect(self) -> bool:
        return self.attempts > SUSPECT_AFTER


@dataclass(frozen=True, slots=True)
class Backlog:
    """Unfinished jobs, dead letters, and the age of the oldest unfinished job."""

    jobs: int = 0
    dead: int = 0
    oldest_seconds: float = 0.0


class Store(Protocol):
    """Keeps records and hands their jobs to workers, each at least once.

    Every method may raise `StoreError`. Every write is atomic and safe to repeat, so a caller
    that cannot tell whether one arrived simply sends it again.
    """

    @property
    def place(self) -> str:
        """Where it is, for messages. Never includes a password."""

    async def add(self, records: Sequence[Record]) -> int:
        """Keep new records, queue a job for each that names judges, and count them.

        Known ids are left as they are. Verdicts and labels go through `save` and `label`.
        """

    async def get(self, ids: Sequence[str], *, text: bool = True) -> list[Record]:
        """The records that exist, in the order asked."""

    async def page(
        self, cursor: int | None, limit: int, *, newest_first: bool = True, text: bool = True
    ) -> list[Record]:
        """The next records beyond the position `cursor`. Fewer than `limit` means the end."""

    async def delete(self, ids: Sequence[str]) -> int:
        """Remove records with all that belongs to them, and count them."""

    async def label(self, labels: Sequence[tuple[str, Label]]) -> int:
        """Set labels by record id, one per rater and topic. Counts those whose record exists."""

    async def unlabel(self, id: str, rater: str, topic: str) -> None: ...

    async def claim(self, worker: str, limit: int, *, wait: float = 0) -> list[Job]:
        """Take the oldest jobs that nobody has had, waiting up to `wait` seconds for one."""

    async def reclaim(self, worker: str, limit: int, *, lease: float, suspect: bool) -> list[Job]:
        """Take jobs not renewed for `lease` seconds: among them one suspect, if allowed."""

    async def renew(self, worker: str, jobs: Sequence[Job]) -> None:
        """Say that these jobs are still being judged."""

    async def defer(self, jobs: Sequence[Job]) -> None:
        """Leave jobs to be reclaimed when their lease ends, without counting the attempt."""

    async def leave(self, worker: str) -> None:
        """Make all of a worker's jobs reclaimable at once, without counting the attempt."""

    async def save(
        self,
        verdicts: Sequence[tuple[str, Verdict]],
        *,
        done: Sequence[Job] = (),
        dead: Sequence[Job] = (),
    ) -> list[bool]:
        """Keep verdicts by record id, then end the `done` jobs and dead-letter the `dead`.

        The first verdict of a judge on a record wins; the result says which ones did.
        """

    async def backlog(self) -> Backlog: ...

    async def prune(self, max_records: int) -> int:
        """Delete some expired records, and the oldest beyond `max_records`, and count them.

        Call it until it returns zero. Unjudged, labelled and imported records are neither
        deleted nor counted.
        """

    async def aclose(self) -> None: ...
