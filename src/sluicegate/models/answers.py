"""Strict readers for what a judging model answers. They never guess: doubt raises `Unreadable`."""

import json
import re
from collections.abc import Sequence
from typing import Any, Self

from sluicegate.core import ModelError

# Spaces, quotes and Markdown around a label or a value. Bounded, so that matching stays linear.
_DECORATION = r"""[\s*_`"'\[\]]{0,12}"""
_FINAL_CHANNEL = re.compile(r"<\|channel\|>final(?: ?<\|constrain\|>\w{1,12})?<\|message\|>")


class Unreadable(ModelError):
    """A model answered, but not with one clear verdict. The message never quotes the answer."""

    @property
    def retryable(self) -> bool:
        return False


class Slot:
    """One value in an answer, found by a pattern whose first group is the value.

    An answer that gives the value twice, differently, is unreadable: one of the two may be a
    quotation from the judged text, and nothing says which.
    """

    def __init__(self, pattern: str, *, name: str = "verdict") -> None:
        self._pattern = re.compile(pattern, re.IGNORECASE)
        self._name = name

    @classmethod
    def labelled(cls, label: str, value: str) -> Self:
        """`label: value`, also in bold, brackets or JSON. `value` is a pattern with no groups."""
        start = rf"(?<![^\W_]){re.escape(label)}{_DECORATION}[:=]{_DECORATION}"
        return cls(rf"{start}({value})(?![^\W_]|[.|-]\w)", name=label)

    def optional(self, text: str) -> str | None:
        """The value in lower case, or None if the answer leaves it out."""
        values = {match[1].lower() for match in self._pattern.finditer(text)}
        if len(values) > 1:
            raise Unreadable(f"the model's answer gives {self._name!r} twice, differently")
        return values.pop() if values else None

    def read(self, text: str) -> str:
        value = self.optional(text)
        if value is None:
            raise Unreadable(f"the model's answer has no readable {self._name!r}")
        return value

    def number(self, text: str, low: int, high: int) -> int:
        value = self.read(text)
        if not (value.isdecimal() and len(value) < 10 and low <= int(value) <= high):
            raise Unreadable(f"the model's {self._name!r} is not a whole number, {low} to {high}")
        return int(value)

    def defuse(self, text: str) -> str:
        """Break whatever this slot would read in `text`, leaving it legible."""
        return self._pattern.sub(broken, text)


def broken(match: re.Match[str]) -> str:
    """The matched text with a middle dot after its first character."""
    return f"{match[0][0]}·{match[0][1:]}"


def without_reasoning(text: str) -> str:
    """What follows a `<think>` block or stands in harmony's final channel."""
    for pieces in (text.split("</think>"), _FINAL_CHANNEL.split(text)):
        if len(pieces) > 2:
            raise Unreadable("the model's answer ends its reasoning twice")
        if len(pieces) == 2:
            return pieces[1].removesuffix("<|return|>").strip()
    if text.lstrip().startswith(("<think>", "<|channel|>")):
        raise Unreadable("the model's answer never ends its reasoning")
    return text.strip()


def first_word(text: str, allowed: Sequence[str]) -> str:
    """The whole word that opens the answer, in lower case. It must be one of `allowed`."""
    for word in allowed:
        if re.match(rf"{_DECORATION}{re.escape(word)}(?![^\W_]|[/|-]|\.\d)", text, re.IGNORECASE):
            return word
    raise Unreadable(f"the model's answer does not begin with {' or '.join(allowed)}")


def json_object(text: str) -> dict[str, Any]:
    """The answer's one JSON object. Prose or a code fence may surround it."""
    start, end = text.find("{"), text.rfind("}")
    try:
        value = json.loads(text[start : end + 1], object_pairs_hook=_without_repeats, strict=False)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise Unreadable("the model's answer is not one JSON object")
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise Unreadable("the model's answer gives a field twice")
    return fields
