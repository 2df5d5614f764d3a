"""Works through samples, a bounded number at a time, and resumes from a journal."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, TypeVar

from sluicegate.runs.calls import RateLimit
from sluicegate.runs.hashing import fingerprint
from sluicegate.runs.journal import Journal
from sluicegate.runs.progress import Progress, Tally

Item = TypeVar("Item")


async def each(
    items: Iterable[Item], work: Callable[[Item], Awaitable[object]], *, concurrency: int = 8
) -> None:
    """Await `work` for every item, drawing an item only when there is room for it.

    The first exception cancels the work in flight and is raised as it is, not in a group.
    """
    if concurrency < 1:
        raise ValueError("concurrency must be at least 1")
    pending = iter(items)

    async def drain() -> None:
        for item in pending:
            await work(item)
            await asyncio.sleep(0)  # Work that never waits must still let Ctrl-C in.

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(concurrency):
                workers.create_task(drain())
    except ExceptionGroup as faults:
        raise faults.exceptions[0] from faults.exceptions[0].__cause__


async def run(
    samples: Iterable[Item],
    work: Callable[[Item], Awaitable[Mapping[str, Any]]],
    *,
    journal: Journal,
    key: Callable[[Item], str] = fingerprint,
    failed: Callable[[Mapping[str, Any]], bool] = lambda _: False,
    concurrency: int = 8,
    rate: float | None = None,
    label: str = "running",
    total: int | None = None,
) -> Tally:
    """Give every sample a record in the journal, doing only those that lack a good one.

    Args:
        samples: Drawn lazily, so they may outnumber what memory holds.
        work: Makes a sample's record. It turns the faults that it expects into records.
        journal: Where each record goes the moment it is finished.
        key: Names a sample by its content. Samples with equal keys each get their own record.
        failed: Whether a record is an error, to be reported now and redone on resuming.
        concurrency: The most samples in flight.
        rate: The most samples started in a second. Reused ones do not count.
        label: What the progress line calls the work.
        total: How many samples there are, if known.
    """
    limit = RateLimit(rate) if rate else None

    async def finish(sample: Item) -> None:
        name = journal.distinct(key(sample))
        if journal.get(name) is not None:
            progress.advance(reused=True)
            return
        if limit:
            await limit.wait()
        record = await work(sample)
        is_error = failed(record)
        journal.put(name, record, failed=is_error)
        progress.advance(failed=is_error)

    with Progress(label, total) as progress:
        await each(samples, finish, concurrency=concurrency)
    return progress.tally
