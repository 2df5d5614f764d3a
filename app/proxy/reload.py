"""Takes up a changed configuration file without a restart. A bad file changes nothing."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from sluicegate.app.proxy.runtime import Runtime
from sluicegate.app.proxy.services import Services
from sluicegate.config import Config
from sluicegate.core import ConfigError

log = logging.getLogger("sluicegate.reload")

_POLL = 0.5
_RETIREMENT = 3600.0
_AT_START_ONLY = ("host", "port", "workers", "local", "redis", "data_dir", "records", "judging")


class Reloader:
    """Reloads when the file has changed and then stood still, or when asked (on SIGHUP)."""

    def __init__(self, services: Services, load: Callable[[], Config]) -> None:
        self._services = services
        self._load = load
        self._asked = False
        self._path = services.runtime.config.path
        self._loaded = b""

    def ask(self) -> None:
        self._asked = True

    async def catch_up(self) -> None:
        """The file may have changed since it was read: before a download, or a worker's death."""
        self._loaded = _content(self._path)
        if self._path and self._differs():
            await self._reload()

    async def watch(self) -> None:
        previous = self._loaded
        while True:
            await asyncio.sleep(_POLL)
            current = _content(self._path)
            if current == previous and (self._asked or current != self._loaded):
                self._loaded, self._asked = current, False
                await self._reload()
            previous = current

    def _differs(self) -> bool:
        try:
            return self._load().model_dump() != self._services.runtime.config.model_dump()
        except ConfigError:
            return True

    async def _reload(self) -> None:
        old = self._services.runtime
        try:
            if self._path and not self._loaded.strip():
                raise ConfigError("the file is empty or cannot be read")
            new = await asyncio.to_thread(self._build, old.config)
        except Exception as error:
            # A plug-in's constructor may raise anything; only our own messages are safe to log.
            reason = str(error) if isinstance(error, ConfigError) else type(error).__name__
            log.error(
                "reload failed; the old configuration goes on serving", extra={"reason": reason}
            )
            self._services.metrics.reloaded(False)
            return
        self._services.adopt(new)
        self._services.start(_retire(old))
        self._services.metrics.reloaded(True)
        log.info("configuration reloaded")

    def _build(self, old: Config) -> Runtime:
        new = self._load()
        if old.keys and not new.keys:
            raise ConfigError("removing every key would open the proxy; that takes a restart")
        fixed = {key: getattr(old, key) for key in _AT_START_ONLY}
        if changed := [key for key, value in fixed.items() if getattr(new, key) != value]:
            log.warning("some changes wait for a restart", extra={"keys": changed})
        return Runtime(new.model_copy(update=fixed), self._services.local)


def _content(path: Path | None) -> bytes:
    try:
        return path.read_bytes() if path else b""
    except OSError:
        return b""


async def _retire(runtime: Runtime) -> None:
    """Close a replaced runtime's clients, once requests that began under it are surely over."""
    try:
        await asyncio.sleep(_RETIREMENT)
    finally:
        await runtime.aclose()
