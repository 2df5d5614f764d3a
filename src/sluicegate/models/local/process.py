"""One run of a model server: its processes, and what they print."""

import asyncio
import codecs
import contextlib
import logging
import os
import re
import signal
import sys
import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

_LINE_END = re.compile(r"[\r\n]")
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# tqdm:           task:  50%|██  | 1/2 [00:01<00:01]
# vLLM:           task:  50% Completed | 1/2 [00:01<00:01]
# Hugging Face:   task: ██  | 12MB, 6MB/s
_PROGRESS_BAR = re.compile(
    r"(?P<task>[^%|]*): +(?:(?P<percent>\d+% ?)(?:\|[^|]*|Completed )|[█-▏ ]*)\| *"
    r"(?P<detail>\d\S*(?: / \S+)?(?: \[[^]]*])?)(?: +\S+B/s)? *"
)
_REQUEST_LINE = re.compile(r'"[A-Z]+ /\S* HTTP/1\.1"')

_KEPT_LINES = 20
_LONGEST_LINE = 2000
_SECONDS_BETWEEN_BARS = 2.0
_STOP_SECONDS = 10.0

_log = logging.getLogger("sluicegate.local")


class ServerProcess(asyncio.SubprocessProtocol):
    """A model server and its children, in a process group of their own under `warden.py`.

    Progress bars are logged at INFO and all else at DEBUG: the server announces its private
    address, which a newcomer would take for the proxy's.

    Attributes:
        exited: Set once the server has ended.
        progressed: When it started or last drew a progress bar, on the monotonic clock.
    """

    _transport: asyncio.SubprocessTransport

    def __init__(self) -> None:
        self.exited = asyncio.Event()
        self.progressed = time.monotonic()
        self._silent = asyncio.Event()
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unfinished = ""
        self._lines: deque[str] = deque(maxlen=_KEPT_LINES)
        self._shown = 0.0

    @classmethod
    async def start(cls, command: Sequence[str], environment: Mapping[str, str]) -> Self:
        warden = [sys.executable, "-I", "-S", str(Path(__file__).with_name("warden.py"))]
        transport, process = await asyncio.get_running_loop().subprocess_exec(
            cls,
            *warden,
            *command,
            env=dict(environment),
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C must let the proxy drain its streams first
        )
        process._transport = transport
        return process

    @property
    def status(self) -> int | None:
        """The exit status, or None while it runs."""
        return self._transport.get_returncode()

    @property
    def last_output(self) -> str:
        return "\n".join([*self._lines, self._unfinished]).strip()

    async def stop(self) -> None:
        """End the whole group: gently first, if the server still runs."""
        if self._transport.is_closing():  # its id may be another process's by now
            return
        try:
            if lifeline := self._transport.get_pipe_transport(0):
                lifeline.close()
            await wait_for(self.exited, _STOP_SECONDS)
        finally:
            # A server that crashed leaves its engine processes, and the GPU memory they hold.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._transport.get_pid(), signal.SIGKILL)
            await wait_for(self._silent, 1.0)
            self._transport.close()

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._silent.set()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        *lines, rest = _LINE_END.split(self._unfinished + self._decoder.decode(data))
        self._unfinished = rest[:_LONGEST_LINE]
        for line in lines:
            self._take(_TERMINAL_CODE.sub("", line[:_LONGEST_LINE]).rstrip())

    def _take(self, line: str) -> None:
        if bar := _PROGRESS_BAR.match(line):
            self.progressed = time.monotonic()
            percent = (bar["percent"] or "").strip()
            due = self.progressed - self._shown >= _SECONDS_BETWEEN_BARS
            if due or percent == "100%":
                self._shown = self.progressed
                # Without the path of a download, or the id of a vLLM process.
                task = re.split(r"/|\) ", bar["task"])[-1]
                _log.info("%s: %s", task, f"{percent} {bar['detail']}".strip(" ,"))
            line = line[bar.end() :]  # a bar does not end its line
        if line and not _REQUEST_LINE.search(line):
            self._lines.append(line)
            _log.debug("%s", line)


async def wait_for(event: asyncio.Event, seconds: float) -> bool:
    """Wait for `event`, but no longer than `seconds`. Returns whether it is set."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
