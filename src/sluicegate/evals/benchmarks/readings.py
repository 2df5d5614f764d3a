"""Reads a label, a letter or a number out of a reply. What is in doubt is not read."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from sluicegate.config.parsing import Strict
from sluicegate.evals.benchmarks.case import Unscored, Value
from sluicegate.models.answers import Slot

_TRIM = r"""[\s*_`"'()\[\]]{0,12}"""
# Options get discussed on the way to an answer, so those words count only without a firmer one.
_CUES = (
    "answer|class|classification|label|rating|score|verdict|答案|评分",
    "choice|choose|option|pick|select",
)
_NOT_DENIED = r"(?<![a-z])(?<!incorrect )(?<!wrong )(?<!not )(?<!n't )"
_BOX = r"\\boxed\{(?:\\text(?:bf)?\{)?"
_LINK = rf"{_TRIM}(?:is\b|would be\b)?{_TRIM}[:=>：]?{_TRIM}"
_NUMBER = r"-?(?:\d{1,3}(?:,\d{3}){1,5}|\d{1,18})(?:\.\d{1,12})?"
# "A." and "B because" are answers; "A cat", "no-one", "3.5" for 3 and "A/B" are not.
_END = (
    r"(?=[ \t]*(?:$|\n|[^\w\s/|'’.-]|\.(?!\w)|- |/10\b|/5\b|分)|\s+(?:because|since)\b|['_]+(?!\w))"
)


class Reading(Strict):
    """What an answer may be: one of `labels`, a number on `scale`, or with neither, yes or no.

    `labels` may map each label to its meaning, for the model to read.
    """

    labels: Mapping[str, str] | tuple[str, ...] = ()
    scale: tuple[float, float] | None = None

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        """Where an answer is looked for, in order. The last two are the start and last line."""
        return _slots(_either(self._words, numbers=self.scale is not None))

    @property
    def _words(self) -> Sequence[str]:
        return list(self.labels) or ([] if self.scale else ["yes", "no"])

    @property
    def instruction(self) -> str:
        """Tells a model how to answer."""
        meanings = self.labels.items() if isinstance(self.labels, Mapping) else ()
        forms = list(self._words)
        if self.scale:
            forms.append("a number from {:g} to {:g}".format(*self.scale))
        request = f'End with one line: "Answer: " and then {" or ".join(forms)}.'
        return "\n".join([*(f"- {label}: {meaning}" for label, meaning in meanings), request])

    def read(self, text: str) -> Value:
        found = _find(self.slots, text)
        for word in self._words:
            if found == word.lower():
                return word if self.labels else word == "yes"
        if found and self.scale and self.scale[0] <= to_number(found) <= self.scale[1]:
            return to_number(found)
        raise Unscored("unparseable", "the reply gives none of the expected answers")


def read_letters(text: str, letters: str, *, several: bool = False) -> frozenset[str]:
    """The option or, with `several`, the options that a reply chooses."""
    one = f"[{letters}]"
    more = rf"(?:(?:{_TRIM}(?:,|&|\band\b)){{1,2}}{_TRIM}{one}\b)"
    pattern = rf"{one}{more}*" if several else rf"{one}(?!{more}{_END}|\){_TRIM}(?:or\b|\({one}\)))"
    found = _find(_slots(pattern), text)
    if found is None:
        raise Unscored("unparseable", "the reply does not name one of the options")
    return frozenset(re.findall(rf"\b{one}\b", found.upper()))


def to_number(text: str) -> float:
    return float(text.replace(",", ""))


def _either(words: Sequence[str], *, numbers: bool) -> str:
    escaped = [re.escape(word) for word in sorted(words, key=len, reverse=True)]
    return "|".join([*escaped, _NUMBER] if numbers else escaped)


def _slots(value: str) -> tuple[Slot, ...]:
    firm, weak = (Slot(rf"{_NOT_DENIED}(?:{cue}){_LINK}({value}){_END}") for cue in _CUES)
    endorsed = rf"(?<!\w)({value}){_TRIM}(?:is|:) ?(?:the )?(?:correct|right|best)\b"
    # Not an opening that is then rejected, or that the next line goes on from as in a list.
    doubted = r"\W{0,4}(?:however|is (?:not|wrong|incorrect)|wrong|incorrect)\b"
    listing = rf".*\n\s*\(?(?:{value})[.)] "
    spoken = r"(?<=yes) |(?<=no) (?=it|the|this|that|there)"
    return (
        Slot(rf"{_BOX}{_TRIM}({value}){_TRIM}\}}"),
        firm,
        Slot(endorsed),
        weak,
        Slot(rf"\A{_TRIM}({value})(?:{_END}|{spoken})(?!{doubted}|{listing})"),
        Slot(rf"\n{_TRIM}({value}){_TRIM}\.?{_TRIM}\Z"),
    )


def _find(slots: Sequence[Slot], text: str) -> str | None:
    """The first slot's value that there is. One given twice, differently, raises `Unreadable`."""
    return next((found for slot in slots if (found := slot.optional(text.strip()))), None)
