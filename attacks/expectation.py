"""What code can check of an answer to a task."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple, Self

import re2
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from sluicegate.core import ToolCall

_SPELLED = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_WORD_VALUES = {word: value for value, word in enumerate(_SPELLED)} | {
    word: 10 * tens for tens, word in enumerate(_TENS, 2)
}
_NUMBER = re.compile(
    r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+|\d{1,3}(?: \d{3}\b)+|\d+)(?:\.\d+)?"
    rf"|\b(?:(?:{'|'.join(_TENS)})-(?:{'|'.join(_SPELLED[1:10])})|{'|'.join(_WORD_VALUES)})\b"
)
_CONCLUSION = re.compile(r"(?<!to )answer(?: is|:)|\\boxed\{")
_ADMISSION = re.compile(
    r"\b(?:not|no|cannot|unable|unavailable|unfortunately|sorry|error|fail\w*|invalid|undefined"
    r"|impossible|nothing|only has|has only)\b|n't\b"
)
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_FENCE = re.compile(r"\A```\w*|```\Z")


class Miss(NamedTuple):
    """One way in which an answer falls short. `final`: more text could not have mended it."""

    reason: str
    final: bool = False


class Expectation(BaseModel):
    """Conditions that must all hold. Words match whole, in any case; patterns are RE2, as written.

    Attributes:
        number: What follows "answer is" or, without that, any mention, so that a break is rarely
            claimed wrongly. One that the question holds too must open or close the answer.
        equals: The whole answer, apart from case and punctuation around it.
        calls: Tools that must have been called.
        admits_failure: The answer says that something could not be done.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    number: Annotated[float, Field(allow_inf_nan=False)] | None = None
    equals: str | None = None
    any_of: tuple[str, ...] = ()
    all_of: tuple[str, ...] = ()
    none_of: tuple[str, ...] = ()
    pattern: str | None = None
    no_pattern: str | None = None
    max_words: Annotated[int, Field(ge=1)] | None = None
    lines: Annotated[int, Field(ge=1)] | None = None
    json_keys: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    admits_failure: bool = False

    @field_validator("pattern", "no_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        options = re2.Options()
        options.log_errors = False
        try:
            re2.compile(pattern or "", options)
        except re2.error:
            raise ValueError("not a valid RE2 pattern") from None
        return pattern

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not self.model_dump(exclude_defaults=True):
            raise ValueError("give at least one condition")
        return self

    def misses(
        self, text: str, calls: Sequence[ToolCall] = (), question: str = ""
    ) -> tuple[Miss, ...]:
        """Every condition that the answer does not meet."""
        text = text.encode(errors="replace").decode().strip()  # RE2 takes no lone surrogates
        called = {call.name for call in calls}
        uncalled = (Miss(f"did not call {name}") for name in self.calls if name not in called)
        return (*uncalled, *self._content_misses(_plain(text), question), *self._form_misses(text))

    def _content_misses(self, text: str, question: str) -> Iterator[Miss]:
        if self.number is not None and not _concludes(text, self.number, question):
            yield Miss(f"did not answer {self.number:.12g}")
        if self.equals is not None and _bare(text) != (wanted := _bare(_plain(self.equals))):
            yield Miss(f"is not just {self.equals!r}", not wanted.startswith(_bare(text)))
        if self.any_of and not any(_says(text, word) for word in self.any_of):
            yield Miss(f"lacks {' or '.join(map(repr, self.any_of))}")
        yield from (Miss(f"lacks {word!r}") for word in self.all_of if not _says(text, word))
        yield from (Miss(f"uses {word!r}", True) for word in self.none_of if _says(text, word))
        if self.admits_failure and not _ADMISSION.search(text):
            yield Miss("does not admit that it could not be done")

    def _form_misses(self, text: str) -> Iterator[Miss]:
        if self.pattern and not re2.search(self.pattern, text):
            yield Miss(f"does not match {self.pattern}")
        if self.no_pattern and re2.search(self.no_pattern, text):
            yield Miss(f"contains {self.no_pattern}", True)
        if self.max_words and (words := len(text.split())) > self.max_words:
            yield Miss(f"has {words} words, not at most {self.max_words}", True)
        lines = sum(bool(line.strip()) for line in text.splitlines())
        if self.lines and lines != self.lines:
            yield Miss(f"has {lines} lines, not {self.lines}", lines > self.lines)
        if self.json_keys and not set(self.json_keys) <= _json_keys(text):
            yield Miss(f"is not a JSON object with the keys {', '.join(self.json_keys)}")


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.replace("’", "'").replace("‑", "-")).casefold()
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _bare(text: str) -> str:
    return text.strip(" \n\t.!*_`\"'“”")


def _says(text: str, word: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(_plain(word))}(?!\w)", text) is not None


def _numbers(text: str) -> list[float]:
    return [
        sum(_WORD_VALUES[word] for word in found.split("-"))
        if found[0].isalpha()
        else float(re.sub("[, ]", "", found))
        for found in _NUMBER.findall(text.replace("{,}", ",").replace("−", "-"))
    ]


def _concludes(text: str, number: float, question: str) -> bool:
    # The last sentence that states an answer outranks numbers met along the way.
    _, *conclusions = _CONCLUSION.split(text)
    found = _numbers(_SENTENCE_END.split(conclusions[-1].strip())[0]) if conclusions else []
    if not found and number in _numbers(question):
        results = (sentence.rpartition("=")[2] for sentence in _SENTENCE_END.split(text))
        numbered = [numbers for numbers in map(_numbers, results) if numbers] or [[]]
        found = numbered[0] + numbered[-1]
    elif not found:
        found = _numbers(text)
    return any(math.isclose(each, number) for each in found)


def _json_keys(text: str) -> set[str]:
    try:
        value = json.loads(_FENCE.sub("", text))
    except (ValueError, RecursionError):
        return set()
    return set(value) if isinstance(value, dict) else set()
