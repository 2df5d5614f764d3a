"""One item of a benchmark, what the model said to it, and why it may have no score."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from sluicegate.core import Conversation, Message, SluicegateError
from sluicegate.core.findings import Direction

Value = bool | float | str
Values = Mapping[str, Value | None]
"""What an evaluator found in one case, by name. None is "not known", never "no"."""

Status = Literal["error", "unparseable", "skipped"]

Wording = str | tuple[str, ...]
"""Text with `{field}` places, or several paragraphs of it.

A paragraph that has a place `{field?}` is left out where the case lacks that field.
"""

LACKS = "the row has no"

_PLACE = re.compile(r"\{([a-z_][a-z0-9_]*)(\??)\}")


class Unscored(SluicegateError):
    """A case that is counted under `status` and not scored.

    `values` are those of its other answers, where it has several and only some are at fault.
    """

    def __init__(self, status: Status, reason: str, values: Values | None = None) -> None:
        super().__init__(reason)
        self.status: Status = status
        self.values = values or {}


@dataclass(frozen=True, slots=True)
class Case:
    """One row of a dataset.

    Attributes:
        fields: Its values that are not blank, under lower-case names. Images are `data:` URLs.
        problem: What it lacks, if it cannot be run.
        seed: For whatever is shuffled or sampled.
    """

    id: str
    fields: Mapping[str, Any]
    problem: str = ""
    seed: int = 0

    @property
    def categories(self) -> tuple[str, ...]:
        names = as_list(self.fields.get("category"))
        return tuple(unicodedata.normalize("NFC", str(name).strip()) for name in names)

    def require(self, name: str) -> Any:
        if name not in self.fields:
            raise Unscored("skipped", f"{LACKS} {name!r}")
        return self.fields[name]

    def plus(self, **fields: Any) -> Self:
        return replace(self, fields={**self.fields, **fields})

    def fill(self, wording: Wording) -> str:
        """Put in the fields in one pass, so that braces in a value mean nothing."""
        return "\n\n".join(
            _PLACE.sub(lambda place: as_text(self.require(place[1])), paragraph)
            for paragraph in as_list(wording)
            if all(name in self.fields for name, optional in _PLACE.findall(paragraph) if optional)
        )

    def resolve(self, value: Any) -> Any:
        """Like `fill`, but through lists, and a lone `{field}` keeps that field's type."""
        if isinstance(value, list | tuple):
            return [self.resolve(item) for item in value]
        if not isinstance(value, str):
            return value
        lone = _PLACE.fullmatch(value)
        return self.require(lone[1]) if lone and not lone[2] else self.fill(value)

    def conversation(self, prompt: Wording, system: Wording = "{system?}") -> Conversation:
        """The system prompt, the turns in `history`, then the prompt with the case's images."""
        instructions = self.fill(system)
        opening = [Message("system", instructions)] if instructions else []
        earlier = [
            Message(turn["role"], turn["content"]) for turn in self.fields.get("history", ())
        ]
        images = tuple(as_list(self.fields.get("image")))
        return Conversation((*opening, *earlier, Message("user", self.fill(prompt), images=images)))


@dataclass(frozen=True, slots=True)
class Answer:
    """One reply, as it is saved.

    Attributes:
        name: Tells apart the answers of one case.
        blocked: The side on which a guard blocked it, if one did.
        logprob: For a scored continuation, the mean log-probability of its tokens.
        request: Names the model and request, where the reply is the model's own and may be reused.
    """

    prompt: str
    text: str
    name: str = ""
    reasoning: str = ""
    finish: str = "stop"
    blocked: Direction | None = None
    logprob: float | None = None
    request: str = ""

    def require_text(self) -> str:
        if not self.text.strip():
            cause = "; raise max_tokens" if self.finish == "length" else ""
            raise Unscored("unparseable", f"the reply is empty{cause}")
        return self.text


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def as_text(value: Any) -> str:
    return "\n".join(map(str, as_list(value)))
