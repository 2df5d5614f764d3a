"""Reads a stream ahead of its consumer."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable
from typing import TypeVar

Item = TypeVar("Item")

_READ_AHEAD = 1024


async def batches(source: AsyncIterable[Item]) -> AsyncGenerator[list[Item], None]:
    """Yield, each time, all that arrived while the consumer was busy. Closing stops the source."""
    waiting: list[Item] = []
    arrived, taken = asyncio.Event(), asyncio.Event()

    async def read() -> None:
        iterator = aiter(source)
        try:
            async for item in iterator:
                waiting.append(item)
                arrived.set()
                if len(waiting) >= _READ_AHEAD:
                    taken.clear()
                    await taken.wait()
        finally:
            if close := getattr(iterator, "aclose", None):
                await close()

    reader = asyncio.create_task(read())
    reader.add_done_callback(lambda _: arrived.set())
    try:
        while waiting or not reader.done():
            if not waiting:
                arrived.clear()
                await arrived.wait()
                continue
            batch, waiting[:] = waiting[:], []
            taken.set()
            yield batch
        reader.result()
    finally:
        reader.cancel()
        await asyncio.gather(reader, return_exceptions=True)
