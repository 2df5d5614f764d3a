"""Finds people, places and organizations with a Hugging Face token classifier."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sluicegate.core import ConfigError
from sluicegate.core.offload import offload
from sluicegate.models.pretrained import Logits, Pretrained, Window, softmax

DEFAULT_MODEL = "dslim/bert-base-NER"

# The tags of CoNLL-2003 and OntoNotes, and common ones of models trained on personal data.
_TAGS = {
    "person": "PER PERSON NAME FIRSTNAME GIVENNAME MIDDLENAME LASTNAME SURNAME",
    "address": "LOC LOCATION GPE FAC ADDRESS STREET STREETADDRESS BUILDINGNUM CITY ZIPCODE",
    "organization": "ORG ORGANIZATION COMPANY COMPANYNAME",
}


class Entity(NamedTuple):
    """A span of characters. `kind` is `person`, `address` or `organization`."""

    start: int
    end: int
    kind: str
    score: float


class _Token(NamedTuple):
    context: int  # tokens between it and the nearer edge of its window
    label: int
    score: float


class NerModel:
    """Named entities in a text of any length.

    The default model reads cased English. Its `address` is any place name: it finds the street
    and the town, but not the house number or the postcode.

    Raises:
        ConfigError: The `local` extra is missing, or the model cannot be used.
    """

    def __init__(
        self, name: str = DEFAULT_MODEL, *, device: str = "auto", window: int | None = None
    ) -> None:
        self._model = Pretrained(name, "TokenClassification", device=device, window=window)
        self._kinds = [_kind(label) for label in self._model.labels]
        if not any(self._kinds):
            labels = ", ".join(self._model.labels)
            raise ConfigError(f"{name} tags no people, places or organizations, only {labels}")

    async def entities(self, text: str) -> list[Entity]:
        """Whole words, in order and without overlaps."""
        if not text.strip():
            return []
        return await offload(self._assemble, text, await self._model.read(text))

    def _assemble(self, text: str, windows: list[tuple[Window, Logits]]) -> list[Entity]:
        found: list[Entity] = []
        for (start, end), token in _tokens(windows):
            kind = self._kinds[token.label]
            if kind is None:
                continue
            floor = found[-1].end if found else 0
            start, end = _whole_word(text, max(start, floor), max(end, floor), floor)
            begins = self._model.labels[token.label].startswith("B-")
            if found and _continues(found[-1], text[floor:start], kind, begins):
                found[-1] = found[-1]._replace(end=end, score=max(found[-1].score, token.score))
            elif start < end:
                found.append(Entity(start, end, kind, token.score))
        return found


def _kind(label: str) -> str | None:
    tag = (label[2:] if label[1:2] == "-" else label).upper().replace("_", "")
    return next((kind for kind, tags in _TAGS.items() if tag in tags.split()), None)


def _tokens(windows: Iterable[tuple[Window, Logits]]) -> Iterator[tuple[tuple[int, int], _Token]]:
    """Each token once, in order, as tagged by the window that saw the most around it."""
    best: dict[tuple[int, int], _Token] = {}
    for window, logits in windows:
        chances = softmax(logits)
        for index, span in enumerate(window.offsets):
            context = min(index, len(window.offsets) - 1 - index)
            if span[0] < span[1] and (span not in best or context > best[span].context):
                label = int(chances[index].argmax())
                best[span] = _Token(context, label, float(chances[index, label]))
    return iter(sorted(best.items()))


def _whole_word(text: str, start: int, end: int, floor: int) -> tuple[int, int]:
    """Widen a span over the letters beside it: half of a name must not be left standing.

    Only letters with case count, because scripts without it may have no spaces either.
    """
    while start < end and text[start].isspace():
        start += 1
    if start == end:
        return start, end
    while start > floor and _is_cased(text[start - 1]) and _is_cased(text[start]):
        start -= 1
    while end < len(text) and _is_cased(text[end]) and _is_cased(text[end - 1]):
        end += 1
    return start, end


def _is_cased(character: str) -> bool:
    return character.islower() or character.isupper()


def _continues(entity: Entity, gap: str, kind: str, begins: bool) -> bool:
    return kind == entity.kind and (gap == "" or (gap == " " and not begins))
