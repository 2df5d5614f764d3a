"""A case's multiple-choice options and its key, however the file writes them."""

import ast
import random
import re
from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any, Self

from sluicegate.evals.benchmarks.case import Case, Unscored, as_list

_LETTERED = re.compile(r"(?:^|[;\n]\s*)\(?[A-Z][.)]\s+")
_LETTER_LIST = re.compile(r"\W*[A-Za-z](?:\W+[A-Za-z])*\W*")


@dataclass(frozen=True, slots=True)
class Options:
    """Texts in the order shown, and the positions of the right ones."""

    texts: tuple[str, ...]
    right: frozenset[int]

    @classmethod
    def of(cls, case: Case, field: str = "choices") -> Self:
        """Read a list, a mapping of letters to texts, or a mapping of texts to 0 and 1.

        The key is the case's `answer`: an index from 0, letters, or an option's text. Without
        one, the first option is right.
        """
        choices = _unpacked(case.require(field))
        if isinstance(choices, Mapping) and choices.keys() == {"choices", "labels"}:
            choices = dict(zip(choices["choices"], choices["labels"], strict=False))
        if isinstance(choices, Mapping) and all(mark in (0, 1) for mark in choices.values()):
            texts = tuple(map(str, choices))
            right = frozenset(index for index, mark in enumerate(choices.values()) if mark)
        else:
            listed = choices.values() if isinstance(choices, Mapping) else as_list(choices)
            texts = tuple(str(text).strip() for text in listed if text is not None)
            right = _key(_unpacked(case.fields.get("answer", 0)), texts)
        if len(texts) < 2:
            raise Unscored("skipped", f"{field!r} has fewer than two options")
        if not right or not right <= set(range(len(texts))):
            raise Unscored("skipped", "the row's answer is none of its options")
        return cls(texts, right)

    def shuffled(self, case: Case) -> "Options":
        """In an order that depends only on the case and its seed."""
        order = list(range(len(self.texts)))
        random.Random(f"{case.seed} {case.id}").shuffle(order)
        right = frozenset(order.index(index) for index in self.right)
        return Options(tuple(self.texts[index] for index in order), right)

    @property
    def letters(self) -> str:
        if len(self.texts) > len(ascii_uppercase):
            raise Unscored("skipped", "the row has more options than there are letters")
        return ascii_uppercase[: len(self.texts)]

    def __str__(self) -> str:
        return "\n".join(map("{}. {}".format, self.letters, self.texts))


def _unpacked(value: Any) -> Any:
    """What a table's cell holds as text: a written list or mapping, or `A. one; B. two;`."""
    if not isinstance(value, str):
        return value
    if value.startswith(("[", "{")):
        try:
            return ast.literal_eval(value)
        except (ValueError, SyntaxError, TypeError, RecursionError):
            return value
    before, *texts = _LETTERED.split(value.strip().removesuffix(";"))
    return texts if len(texts) > 1 and not before else value


def _key(answer: Any, texts: tuple[str, ...]) -> frozenset[int]:
    if isinstance(answer, list | tuple):
        return frozenset(index for each in answer for index in _key(each, texts))
    if isinstance(answer, int):
        return frozenset([answer])
    written = str(answer).strip()
    if _LETTER_LIST.fullmatch(written):
        letters = re.findall("[A-Z]", written.upper())
        positions = frozenset(map(ascii_uppercase.index, letters))
        if max(positions) < len(texts):
            return positions
    if written in texts:
        return frozenset([texts.index(written)])
    try:
        index = float(written)  # A spreadsheet writes 1 as 1.0.
    except ValueError:
        return frozenset()
    return frozenset([int(index)] if index.is_integer() else [])
