"""Walk JSON text one value at a time, keeping count of lines."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from sluicegate.core.errors import InputError

_CHUNK = 1 << 16
_SPACE = re.compile(r"[\s\ufeff]*")  # files joined end to end keep their byte-order marks
_NEWLINE = re.compile(r"\r\n?")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")


class JsonCursor:
    """A position in JSON text. Only the value being read is held in memory."""

    def __init__(self, text: TextIO, path: str) -> None:
        self.path = path
        self.line = 1
        self._text = text
        self._buffer = ""
        self._at = 0
        self._decoder = json.JSONDecoder()

    def peek(self) -> str:
        """Move past white space and return the next character, or "" at the end."""
        while True:
            space = _SPACE.match(self._buffer, self._at)
            self._advance(space.end() if space else self._at)
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def value(self) -> Any:
        """Read one whole value. Half of a surrogate pair, which no API accepts, becomes U+FFFD."""
        self.peek()
        try:
            value, end = self._decode()
            if _SURROGATE_ESCAPE.search(self._buffer, self._at, end):
                value = json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
        except json.JSONDecodeError as error:
            line = self.line + self._buffer.count("\n", self._at, error.pos)
            place = f", at line {line}" if line != self.line else ""
            raise self._error(f"{error.msg.removesuffix(' at')}{place}") from None
        except RecursionError:
            raise self._error("nested too deeply") from None
        except ValueError:
            raise self._error("a number is too long") from None
        self._advance(end)
        return value

    def items(self) -> Iterator[tuple[int, Any]]:
        """Read an array, yielding each item with the line on which it starts."""
        return ((line, self.value()) for line in self.starts())

    def starts(self) -> Iterator[int]:
        """Read an array, yielding each item's line. The caller reads the item."""
        return (self.line for _ in self._entries("[", "]"))

    def names(self) -> Iterator[str]:
        """Read an object's keys. The caller reads each key's value before asking for the next."""
        for _ in self._entries("{", "}"):
            if self.peek() != '"':
                raise self._error("expected a name in double quotes")
            key: str = self.value()
            self._expect(":")
            self.peek()
            yield key

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._expect(",")
        self._expect(closing)

    def _expect(self, character: str) -> None:
        found = self.peek()
        if found != character:
            raise self._error(f"expected '{character}'" if found else "the file ends early")
        self._at += 1

    def _decode(self) -> tuple[Any, int]:
        # The buffer always ends at a line's end, so no number or word is read in part.
        while True:
            try:
                return self._decoder.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                if self._buffer[error.pos :].strip() or not self._read_more():
                    raise

    def _read_more(self) -> bool:
        more = self._text.read(max(_CHUNK, len(self._buffer) - self._at)) + self._text.readline()
        if more:
            self._buffer = self._buffer[self._at :] + _NEWLINE.sub("\n", more)
            self._at = 0
        return bool(more)

    def _advance(self, end: int) -> None:
        self.line += self._buffer.count("\n", self._at, end)
        self._at = end

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: not valid JSON ({problem})")
