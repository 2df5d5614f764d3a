"""Scenarios in which the callers are the trouble: slow, gone, too many or too large."""

import asyncio
import random
import re
import resource
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from rig import texts
from rig.callers import call_all, request, session
from rig.outages import Stack
from rig.servers import KEY, PATTERNS, Server
from rig.traffic import Traffic

_MIB = 1 << 20
_QUICK_SECONDS = 2
_MEMORY_CAP = 600 * _MIB
_REQUESTS = 200_000
_JUDGED_SHARE = 0.05
_LEVEL_SHARE = 0.05
_HEAD = b"POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\n"


def _post(body: bytes, headers: bytes = b"") -> bytes:
    return b"%b%bcontent-length: %d\r\n\r\n%b" % (_HEAD, headers, len(body), body)


async def vanishing_callers(stack: Stack) -> None:
    """Seven in ten leave at a random moment: before the first word, or while a key is held."""
    async with Traffic(await stack.proxy(), stack.outcome, vanishing=True) as traffic:
        await asyncio.sleep(5)
        await traffic.once("echo-1900", stream=True, leave_after=1)
    left = time.monotonic()
    await traffic.check_idle(stack.model)
    stack.outcome.require(time.monotonic() - left < _QUICK_SECONDS, "the model kept generating")
    await stack.check(traffic)


async def slow_callers(stack: Stack) -> None:
    """Callers who stop sending or never read must not keep a connection for ever."""
    proxy, loop = await stack.proxy(limits={"client_timeout": 2}), asyncio.get_running_loop()
    kinds = {
        "sent nothing": b"",
        "stopped in the headers": _HEAD,
        "stopped in the body": _post(request("Hello."))[:-5],
        "never read a stream": _post(request("Hello.", stream=True, max_tokens=60_000)),
        "never read a reply": _post(request("Hello.", max_tokens=700_000)),
    }
    async with Traffic(proxy, stack.outcome) as traffic:
        ports = {}
        for kind, data in kinds.items():
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.setblocking(False)
            await loop.sock_connect(connection, ("127.0.0.1", proxy.port))
            await loop.sock_sendall(connection, data)
            ports[kind] = connection.getsockname()[1]
        await traffic.recovered()
        await asyncio.gather(*(_require_closed(stack, proxy, *each) for each in ports.items()))
    stack.outcome.require(not traffic.failed, "another caller's call failed")
    stack.outcome.seen.append(f"{len(kinds)} kinds of stalled connection")
    await stack.check(traffic)


async def _require_closed(stack: Stack, proxy: Server, kind: str, port: int) -> None:
    async def closed() -> bool:
        held = psutil.Process(proxy.process.pid).net_connections("tcp")
        return not any(each.raddr and each.raddr.port == port for each in held)

    await stack.outcome.eventually(closed, f"a caller who {kind} was never dropped")


async def overload(stack: Stack) -> None:
    """400 streams at once, where 50 fit and the key may make 300 requests a minute."""
    keys = [{"name": "caller", "key_env": "CALLER_KEY", "requests_per_minute": 300}]
    proxy = await stack.proxy({"CALLER_KEY": KEY}, keys=keys, limits={"in_flight": 50})
    traffic, require = Traffic(proxy, stack.outcome), stack.outcome.require
    async with session() as traffic.http:
        await asyncio.gather(*(traffic.once("echo-150", stream=True) for _ in range(400)))
    statuses = [heard.status for heard in traffic.failed]
    slowest = max((heard.seconds for heard in traffic.failed), default=0)
    require(set(statuses) == {429, 503}, "the refusals were not 429 and 503")
    require(all(heard.retry_after for heard in traffic.failed), "a refusal had no Retry-After")
    require(slowest < _QUICK_SECONDS, "a refusal was slow")
    require(len(traffic.heard) - len(statuses) >= 50, "an admitted stream failed")
    stack.outcome.seen.append(
        f"{statuses.count(503)} got 503 and {statuses.count(429)} got 429, "
        f"the last after {slowest * 1e3:.0f} ms"
    )
    await traffic.check_records(None, stack.folder)


def _past_each_limit() -> Iterator[tuple[str, int, Iterable[bytes]]]:
    block = b"x" * _MIB
    yield "a declared size", 413, [_HEAD + b"content-length: 9999999999\r\n\r\n"]
    chunks = [b"%x\r\n%b\r\n" % (_MIB, block)] * 1000
    yield "an endless body", 413, [_HEAD + b"transfer-encoding: chunked\r\n\r\n", *chunks]
    yield "an endless header", 400, [_HEAD + b"x-long: ", *[block] * 1000]
    yield "compression", 415, [_post(block, b"content-encoding: gzip\r\n")]
    yield "text", 413, [_post(request("word " * (6 * _MIB)))]
    yield "text that is not ASCII", 413, [_post(request("🎉" + "a" * (30 * _MIB)))]
    yield "depth", 413, [_post(b'{"a":' + b"[" * (15 * _MIB) + b"]" * (15 * _MIB) + b"}")]
    yield "values", 413, [_post(b'{"a":[' + b"{}," * (10 * _MIB) + b"{}]}")]
    yield "messages", 413, [_post(request([{"role": "user", "content": ""}] * 300_000))]
    yield "choices", 413, [_post(request("Hello.", n=10**9))]


async def _status_of(proxy: Server, pieces: Iterable[bytes]) -> int:
    """Send until the proxy answers. 0 if it hangs up without a word."""
    loop = asyncio.get_running_loop()

    async def send() -> None:
        with suppress(OSError):
            for piece in pieces:
                await loop.sock_sendall(connection, piece)
                await asyncio.sleep(0)

    with socket.socket() as connection:
        connection.setblocking(False)
        await loop.sock_connect(connection, ("127.0.0.1", proxy.port))
        sending = asyncio.create_task(send())
        try:
            async with asyncio.timeout(30):
                return int((await loop.sock_recv(connection, 12))[9:] or 0)
        except OSError:
            return 0
        finally:
            sending.cancel()
            await asyncio.wait([sending])


async def limits(stack: Stack) -> None:
    """The default limits, in a process that may not map more than the cap for its data."""
    proxy, require = await stack.proxy(), stack.outcome.require
    resource.prlimit(proxy.process.pid, resource.RLIMIT_DATA, (_MEMORY_CAP, _MEMORY_CAP))
    times = {}
    async with Traffic(proxy, stack.outcome) as traffic:
        for name, expected, pieces in _past_each_limit():
            began = time.monotonic()
            status = await _status_of(proxy, pieces)
            times[name] = time.monotonic() - began
            require(status == expected, f"{name}: status {status}, not {expected}")
            require(times[name] < _QUICK_SECONDS, f"{name}: the refusal was slow")
        heavy = [_post(request("word " * (6 * _MIB)))]
        statuses = await asyncio.gather(*(_status_of(proxy, heavy) for _ in range(30)))
        require(set(statuses) == {413, 503}, f"30 large bodies at once got {set(statuses)}")
        await traffic.recovered()
    require(not traffic.failed, "another caller's call failed")
    stack.outcome.seen += [
        f"{len(times)} kinds refused, the slowest in {max(times.values()):.2f} s",
        f"30 bodies of 30 MiB at once; peak memory {_peak_megabytes(proxy):.0f} MB",
    ]
    await stack.check(traffic)


def _peak_megabytes(server: Server) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


async def memory(stack: Stack) -> None:
    """New words and addresses in every request, from callers that never pause."""
    policy = {**PATTERNS, "judges": [{"use": "harm", "sample": _JUDGED_SHARE}]}
    proxy = await stack.proxy(policies={"default": policy}, judging={})
    rng, sizes = random.Random(0), []

    def ticket() -> bytes:
        text = f"Ticket {texts.word(rng)} from {texts.word(rng)}@example.org"
        return request(text, "echo-0", stream=rng.random() < 0.1)

    for _ in range(10):
        await call_all(proxy, (ticket() for _ in range(_REQUESTS // 10)), 32)
        await proxy.cpu_when_quiet()
        sizes.append(proxy.megabytes())
    require = stack.outcome.require
    require(max(sizes[5:]) < max(sizes[:5]) * (1 + _LEVEL_SHARE), "memory kept growing")
    require(not await proxy.metric("dropped_total"), "records were dropped")
    readings = ", ".join(f"{size:.0f}" for size in sizes)
    stack.outcome.seen.append(f"MB after each {_REQUESTS // 10:,} requests: {readings}")
