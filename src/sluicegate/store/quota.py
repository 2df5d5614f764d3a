"""Requests per minute for each key: a token bucket, shared through Redis when there is one."""

import asyncio
import logging
from time import monotonic

log = logging.getLogger("sluicegate.quota")

_PATIENCE = 0.25
_REST = 5.0

# One number per key: the time at which its bucket will be full again. Redis's clock is used, so
# that the proxies' clocks need not agree.
_TAKE = """
local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000
local full = math.max(tonumber(redis.call('GET', KEYS[1]) or 0), now) + 60000 / ARGV[1]
if full - now > 60000.5 then return math.ceil(full - now - 60000) end
redis.call('SET', KEYS[1], string.format('%.3f', full), 'PX', 60000)
return 0
"""


class Quota:
    """While Redis is slow or down, each process counts for itself; a chat never waits on it."""

    def __init__(self, redis_url: str | None) -> None:
        self._full_at: dict[str, float] = {}
        self._resting_until = 0.0
        self._redis = None
        if redis_url:
            from redis.asyncio import Redis
            from redis.asyncio.retry import Retry
            from redis.backoff import NoBackoff

            # Its own timeouts too, because the client can swallow a cancellation.
            self._redis = Redis.from_url(
                redis_url,
                max_connections=4096,
                socket_timeout=_PATIENCE,
                socket_connect_timeout=_PATIENCE,
                retry=Retry(NoBackoff(), 0),
            )

    async def take(self, key: str, per_minute: int) -> float:
        """Count one request. Returns 0, or the seconds until there is room for it."""
        wait = self._take_here(key, per_minute)
        if wait or self._redis is None or monotonic() < self._resting_until:
            return wait
        from redis import RedisError

        try:
            async with asyncio.timeout(_PATIENCE):
                name = f"sluicegate:quota:1:{key}"
                wait = await self._redis.execute_command("EVAL", _TAKE, 1, name, per_minute) / 1000  # type: ignore[no-untyped-call]
        except (RedisError, OSError):
            self._resting_until = monotonic() + _REST
            log.warning("Redis is not answering; rate limits are per process for now")
        if wait:
            self._full_at[key] -= 60 / per_minute  # a refused request costs nothing
        return wait

    def _take_here(self, key: str, per_minute: int) -> float:
        now = monotonic()
        full_at = max(self._full_at.get(key, now), now) + 60 / per_minute
        if full_at - now > 60.0005:
            return full_at - now - 60
        self._full_at[key] = full_at
        return 0

    async def aclose(self) -> None:
        if self._redis:
            await self._redis.aclose()
