"""The `sluicegate` command as users run it: a process of its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from support.programs import free_port, listening, wait_for

COMMAND = (sys.executable, "-m", "sluicegate")


def sluicegate(*arguments, env=None, **options):
    """Run a command to its end."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        **options,
    )


class Served:
    """A long-running command. `serve` gets a free port, and is waited for."""

    def __init__(self, *arguments, env=None, command=COMMAND, seconds=120, **options):
        self._arguments = [*command, *map(str, arguments)]
        self._env = os.environ | (env or {})
        self._options = options
        self._seconds = seconds
        self.port = None
        if arguments[0] == "serve":
            if "--port" not in arguments:
                self._arguments += ["--port", str(free_port())]
            self.port = int(self._arguments[self._arguments.index("--port") + 1])
            self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        descriptor, name = tempfile.mkstemp(suffix=".log")
        self._log = Path(name)
        self.process = subprocess.Popen(
            self._arguments, env=self._env, stdout=descriptor, stderr=descriptor, **self._options
        )
        os.close(descriptor)
        self.pid = self.process.pid
        if self.port:
            try:
                wait_for(self._up, self._seconds, "the server")
            except AssertionError:
                self.__exit__()
                raise
        return self

    def _up(self):
        assert self.process.poll() is None, self.log()
        return listening(self.port)

    def log(self):
        return self._log.read_text() if self._log.exists() else self._last_log

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(45)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._last_log = self.log()
        self._log.unlink()
