"""Progress on stderr: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from dataclasses import dataclass
from typing import Self

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 10.0


@dataclass(frozen=True, slots=True)
class Tally:
    """How many samples are finished. `reused` and `failed` are among `done`."""

    done: int = 0
    reused: int = 0
    failed: int = 0


class Progress:
    """Counts finished samples, and shows the count while it is entered."""

    def __init__(self, label: str, total: int | None = None) -> None:
        self._label = label
        self._total = total
        self.tally = Tally()

    def __enter__(self) -> Self:
        self._bar = tqdm(desc=self._label, total=self._total, unit="", leave=False, disable=None)
        self._logged = time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
        self._log()

    def advance(self, *, failed: bool = False, reused: bool = False) -> None:
        before = self.tally
        self.tally = Tally(before.done + 1, before.reused + reused, before.failed + failed)
        if not self._bar.disable:
            self._bar.set_postfix_str(self._remarks(), refresh=False)
            self._bar.update()
        elif time.monotonic() - self._logged >= _SECONDS_BETWEEN_LINES:
            self._log()

    def _remarks(self) -> str:
        counts = {"reused": self.tally.reused, "failed": self.tally.failed}
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)

    def _log(self) -> None:
        self._logged = time.monotonic()
        whole = "" if self._total is None else f"/{self._total:,}"
        remarks = self._remarks()
        line = f"{self._label}: {self.tally.done:,}{whole}"
        print(f"{line} ({remarks})" if remarks else line, file=sys.stderr)
