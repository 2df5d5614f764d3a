"""One record of a data file, and where it came from."""

import math
import re
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from sluicegate.core.errors import InputError
from sluicegate.evals.datasets.labels import parse_label

_NOISE = re.compile(r"[\s_\-\u200b\ufeff]+")


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    """Reduce a column name to what identifies it: `User Prompt` and `user_prompt` are one."""
    return _NOISE.sub("", name).casefold()


def quoted(value: object) -> str:
    """Show a value from a file in a message: short, with control characters escaped."""
    return reprlib.repr(value)


def is_blank(value: object) -> bool:
    """Whether a value says nothing: null, not-a-number or only white space."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


@dataclass(frozen=True)
class Row:
    """A record whose lookups ignore letter case, spaces, `_` and `-` in column names.

    Where a method takes several names, they are alternatives in order of preference.
    """

    values: Mapping[str, Any]
    """The fields under their names as written, in file order."""
    path: str
    line: int
    """The line on which the record starts; in a file without lines, its number."""
    number: int = 1
    """The record's position in the file, from 1."""
    key: str | None = None
    """The key under which a JSON object held this record, or its list."""
    unit: str = "line"

    @property
    def where(self) -> str:
        """The place to name in a message, such as `data.csv, line 7`."""
        return f"{self.path}, {self.unit} {self.line}"

    @cached_property
    def _folded(self) -> Mapping[str, Any]:
        return {fold(name): value for name, value in reversed(list(self.values.items()))}

    def error(self, message: str) -> InputError:
        """Make an error that names this row."""
        return InputError(f"{self.where}: {message}")

    def column(self, *names: str) -> str | None:
        """Return the first of the names that this row has, even with an empty value."""
        return next((name for name in names if fold(name) in self._folded), None)

    def has(self, *names: str) -> bool:
        """Whether any of the columns exists, even with an empty value."""
        return self.column(*names) is not None

    def get(self, *names: str) -> Any:
        """Return the first value that is not blank, or None."""
        return next((value for value in map(self._raw, names) if not is_blank(value)), None)

    def require(self, *names: str) -> Any:
        """Return the first value that is not blank, or raise `InputError`."""
        value = self.get(*names)
        if value is not None:
            return value
        if (column := self.column(*names)) is not None:
            raise self.error(f"'{column}' is empty")
        found = ", ".join(quoted(name) for name in list(self.values)[:12]) or "none"
        raise self.error(f"no '{names[0]}' column (found: {found})")

    def text(self, *names: str, allow_empty: bool = False) -> str:
        """Return required text. With `allow_empty`, an empty string counts but null does not."""
        if allow_empty and self.get(*names) is None:
            for value in map(self._raw, names):
                if isinstance(value, str):
                    return value
        return self._as_text(self.require(*names), names)

    def optional_text(self, *names: str) -> str | None:
        """Return text, or None where the value is absent or blank."""
        value = self.get(*names)
        return None if value is None else self._as_text(value, names)

    def flag(self, *names: str) -> bool | None:
        """Return a yes-or-no label, or None where it is blank. An unknown spelling is an error."""
        value = self.get(*names)
        if value is None:
            return None
        parsed = parse_label(value)
        if parsed is None:
            raise self.error(
                f"unknown label {quoted(value)} in '{self.column(*names)}'; "
                "use 1/0, true/false, yes/no, malicious/benign or unsafe/safe"
            )
        return parsed

    def numeric(self, *names: str) -> float | None:
        """Return a finite number, or None where the value is blank."""
        value = self.get(*names)
        if value is None:
            return None
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not math.isfinite(number):
            raise self.error(f"'{self.column(*names)}' must be a number, not {quoted(value)}")
        return number

    def _raw(self, name: str) -> Any:
        return self.values[name] if name in self.values else self._folded.get(fold(name))

    def _as_text(self, value: object, names: tuple[str, ...]) -> str:
        if isinstance(value, list | dict | bytes):
            raise self.error(f"'{self.column(*names)}' must be text, not {quoted(value)}")
        return str(value)
