"""Splits messages, tools and calls into the passages that defenses scan, and rebuilds them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sluicegate.core import Message, Tool, ToolCall
from sluicegate.core.findings import Field
from sluicegate.defenses.guard.leaves import Bundle

Subject = Message | Tool | tuple[str, ...]
"""Something that is scanned, cached and edited as a whole. The tuple is of JSON documents."""


@dataclass(frozen=True, slots=True)
class Piece:
    """Texts of a subject that make one passage. `structured` says which of them are JSON."""

    place: str
    field: Field
    texts: Sequence[str]
    structured: Sequence[bool]
    call: ToolCall | None = None
    tool: str = ""

    def bundle(self) -> Bundle:
        return Bundle(self.texts, self.structured, self.field)


def _plain(place: str, field: Field, texts: Sequence[str]) -> Piece:
    return Piece(place, field, texts, [False] * len(texts))


def pieces(subject: Subject) -> list[Piece]:
    if isinstance(subject, tuple):
        return [Piece("", "other", subject, [True] * len(subject))]
    if isinstance(subject, Tool):
        texts = (subject.name, subject.description, subject.parameters)
        return [Piece("", "definition", texts, (False, False, True), tool=subject.name)]
    found = [_plain(".content", "content", subject.parts)]
    if subject.reasoning:
        found.append(_plain(".reasoning", "reasoning", subject.reasoning))
    found += [
        Piece(".arguments", "arguments", (call.arguments,), (True,), call, call.name)
        for call in subject.calls
    ]
    if subject.calls or subject.call_id or subject.extras:
        names = [
            subject.call_id,
            *(text for call in subject.calls for text in (call.name, call.id)),
        ]
        structured = [False] * len(names) + [True] * len(subject.extras)
        found.append(Piece(".other", "other", (*names, *subject.extras), structured))
    return found


def rebuild(subject: Subject, texts: Sequence[Sequence[str]]) -> Subject:
    """The subject with new texts, given in the order of `pieces`."""
    if isinstance(subject, tuple):
        return tuple(texts[0])
    if isinstance(subject, Tool):
        return Tool(*texts[0])
    rest = iter(texts)
    parts = tuple(next(rest))
    reasoning = tuple(next(rest)) if subject.reasoning else ()
    arguments = [next(rest)[0] for _ in subject.calls]
    others = iter(next(rest, ("",)))
    call_id = next(others)
    calls = tuple(ToolCall(next(others), text, next(others)) for text in arguments)
    return replace(
        subject,
        content=parts[0] if isinstance(subject.content, str) else parts,
        reasoning=reasoning,
        call_id=call_id,
        calls=calls,
        extras=tuple(others),
    )


def texts_of(subject: Subject) -> Iterator[str]:
    for piece in pieces(subject):
        yield from piece.texts


def blanked(message: Message, notice: str) -> Message:
    """The message with a notice for its text and empty arguments, so that calls stay paired."""
    texts = [
        piece.texts
        if piece.field == "other"
        else ["{}" if piece.field == "arguments" else text and notice for text in piece.texts]
        for piece in pieces(message)
    ]
    rebuilt = rebuild(message, texts)
    assert isinstance(rebuilt, Message)
    return rebuilt


def size_of(subjects: Sequence[Subject]) -> int:
    """The bytes of text in all of them, as UTF-8."""
    texts: list[str] = []
    for subject in subjects:
        if type(subject) is Message:
            texts += (*subject.parts, subject.call_id, *subject.reasoning, *subject.extras)
            for call in subject.calls:
                texts += (call.name, call.arguments, call.id)
        else:
            texts += texts_of(subject)
    return sum([len(t) if t.isascii() else len(t.encode(errors="replace")) for t in texts])
