"""One set of metrics for all the processes of `serve --workers N`.

Each process writes to its own files in a shared folder, and a scrape adds them up. See
https://prometheus.github.io/client_python/multiprocess/.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from prometheus_client import Metric, values
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead

_FOLDER = "PROMETHEUS_MULTIPROC_DIR"


@contextmanager
def prepare_multiprocess() -> Iterator[None]:
    """Share metrics between this process and those that it starts, in a new, empty folder."""
    previous_folder, previous_class = os.environ.get(_FOLDER), values.ValueClass
    with tempfile.TemporaryDirectory(prefix="sluicegate-", ignore_cleanup_errors=True) as folder:
        os.environ[_FOLDER] = folder
        # The library chose its storage on import, before the variable was set.
        values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]
        try:
            yield
        finally:
            values.ValueClass = previous_class
            if previous_folder is None:
                del os.environ[_FOLDER]
            else:
                os.environ[_FOLDER] = previous_folder


class SharedMetrics:
    """The folder that this process shares with its siblings."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    @classmethod
    def current(cls) -> "SharedMetrics | None":
        folder = os.environ.get(_FOLDER)
        return cls(folder) if folder else None

    def collect(self) -> Iterable[Metric]:
        """Every process's counts, and the gauges of those that are alive."""
        # A killed worker cannot clear its gauges, and Uvicorn has no hook for its parent to.
        for file in Path(self._folder).glob("gauge_live*.db"):
            pid = file.stem.rpartition("_")[2]
            if pid.isdigit() and _dead(int(pid)):
                file.unlink(missing_ok=True)
        collector = MultiProcessCollector(None, self._folder)  # type: ignore[no-untyped-call]
        return list(collector.collect())  # type: ignore[no-untyped-call]

    def leave(self) -> None:
        """Withdraw this process's gauges. Its counts stay in the totals."""
        mark_process_dead(os.getpid(), self._folder)  # type: ignore[no-untyped-call]


def _dead(pid: int) -> bool:
    if os.name != "posix":  # on Windows, signal 0 is Ctrl-C
        return False
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, PermissionError):
        return True
    return False
