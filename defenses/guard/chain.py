"""Runs steps over whole messages, tools and documents, and remembers what they found."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import orjson

from sluicegate.core import Conversation, Failure, Finding, Message, Passage, Scan, Tool
from sluicegate.core.conversation import Source
from sluicegate.core.findings import Direction
from sluicegate.core.lru import Lru
from sluicegate.core.offload import offload
from sluicegate.defenses.guard.edits import Edit
from sluicegate.defenses.guard.pieces import Piece, Subject, pieces, rebuild
from sluicegate.defenses.guard.step import MANY_FINDINGS, Step, declares, run

_CACHE_ENTRIES = 20_000
_MOST_CACHED_HITS = 32
_INLINE = 16 << 10
_CONCURRENCY = 8


class Hit(NamedTuple):
    """A finding, with the piece and the view of it that its span refers to."""

    piece: int
    view: int
    finding: Finding


@dataclass(slots=True)
class Report:
    """What steps found in one subject. Reports are shared through the cache: never change one."""

    hits: list[Hit] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    failures: list[tuple[Step, Failure]] = field(default_factory=list)

    def joined(self, other: "Report") -> "Report":
        if other is CLEAN:
            return self
        scores = {
            **self.scores,
            **{n: max(s, self.scores.get(n, s)) for n, s in other.scores.items()},
        }
        return Report(self.hits + other.hits, scores, self.failures + other.failures)


CLEAN = Report()


class Chain:
    """The scanning steps of one direction.

    The cache holds digests and offsets, never text, and lives as long as the steps do. An
    agent's turn therefore costs only its new messages, and a reloaded policy starts afresh.
    """

    def __init__(self, steps: Sequence[Step], direction: Direction) -> None:
        self.steps = [step for step in steps if hasattr(step.defense, "scan")]
        self._direction = direction
        self._cacheable = [step for step in self.steps if declares(step, "cacheable")]
        self._contextual = [step for step in self.steps if not declares(step, "cacheable")]
        self._cache: Lru[bytes, Report] = Lru(_CACHE_ENTRIES)

    async def scan(self, subjects: Sequence[Subject], conversation: Conversation) -> list[Report]:
        reports = [CLEAN] * len(subjects)
        todo: list[tuple[int, bytes | None, list[Step]]] = []
        for index, subject in enumerate(subjects):
            if self._cacheable:
                key = _digest(subject)
                if (cached := self._cache.get(key)) is None:
                    todo.append((index, key, self._cacheable))
                else:
                    reports[index] = cached
            if self._contextual:
                todo.append((index, None, self._contextual))
        waiting = iter(todo)

        async def work(*, polite: bool) -> None:
            for index, key, steps in waiting:
                report = await self._scan(subjects[index], steps, conversation)
                if key and not report.failures and len(report.hits) <= _MOST_CACHED_HITS:
                    self._cache.put(key, report)
                reports[index] = reports[index].joined(report)
                if any(step.on_error == "block" for step, _ in report.failures):
                    for _ in waiting:  # the outcome is settled, so spare the rest their timeouts
                        pass
                if polite:
                    await asyncio.sleep(0)

        if len(todo) <= 4:
            await work(polite=False)
        else:
            await asyncio.gather(*(work(polite=True) for _ in range(min(_CONCURRENCY, len(todo)))))
        return reports

    async def _scan(
        self, subject: Subject, steps: list[Step], conversation: Conversation
    ) -> Report:
        report = Report()
        source = self._source(subject)
        steps = [step for step in steps if not step.sources or source in step.sources]
        for number, piece in enumerate(pieces(subject)):
            bundle = await offload(piece.bundle) if _is_long(piece) else piece.bundle()
            for view, text in enumerate(bundle.views):
                if not text and not piece.call:
                    continue
                passage = Passage(
                    text,
                    source,
                    conversation,
                    self._direction,
                    piece.field,
                    0,
                    piece.call,
                    piece.tool,
                )
                for step in steps:
                    if piece.field == "other" and declares(step, "reads_prose"):
                        scan = await _run_on_prose(step, passage, bundle.prose())
                    else:
                        scan = await run(step, passage, final=True)
                    if isinstance(scan, Failure):
                        report.failures.append((step, scan))
                        continue
                    hits = (Hit(number, view, finding) for finding in scan.findings)
                    if len(scan.findings) > MANY_FINDINGS:
                        await offload(report.hits.extend, hits)
                    else:
                        report.hits += hits
                    if scan.score is not None:
                        report.scores[step.name] = max(scan.score, report.scores.get(step.name, 0))
        return report if report.hits or report.scores or report.failures else CLEAN

    def _source(self, subject: Subject) -> Source:
        if self._direction == "output":
            return "assistant"
        if isinstance(subject, Message):
            return subject.source
        return "tool" if isinstance(subject, Tool) else "user"


async def _run_on_prose(step: Step, passage: Passage, prose: str) -> Scan | Failure:
    """To a classifier, settings such as `BLOCK_NONE` look like an attack, and cost a call."""
    scan = await run(step, replace(passage, text=prose), final=True) if prose else Scan()
    if isinstance(scan, Failure):
        return scan
    return replace(scan, findings=tuple(replace(each, span=None) for each in scan.findings))


def _is_long(piece: Piece) -> bool:
    return sum(map(len, piece.texts)) > _INLINE and any(piece.structured)


def _digest(subject: Subject) -> bytes:
    if isinstance(subject, Message):
        fields: object = (
            subject.role, subject.content, subject.calls, subject.call_id, subject.reasoning,
            subject.extras,
        )  # fmt: skip
    else:
        fields = {"other": subject}
    try:
        return hashlib.sha256(orjson.dumps(fields)).digest()
    except orjson.JSONEncodeError:  # a lone surrogate
        return hashlib.sha256(ascii(fields).encode()).digest()


def located(subject: Subject, report: Report, place: str) -> list[Finding]:
    """The report's findings with their places, each once though a piece has two views."""
    places = [piece.place for piece in pieces(subject)]
    seen = {
        (hit.piece, hit.finding.defense, hit.finding.category)
        for hit in report.hits
        if not hit.view
    }
    return [
        Finding(
            each.category, each.score, each.span, each.defense, each.action, place + places[piece]
        )
        for piece, view, each in report.hits
        if not view or (piece, each.defense, each.category) not in seen
    ]


def apply(subject: Subject, report: Report, replacement: Callable[[Edit, str], str]) -> Subject:
    """The subject with every finding that is more than a flag replaced."""
    by_piece: dict[int, list[tuple[int, Finding]]] = {}
    for hit in report.hits:
        if hit.finding.action != "flag":
            by_piece.setdefault(hit.piece, []).append((hit.view, hit.finding))
    if not by_piece:
        return subject
    texts = [
        piece.bundle().edited(by_piece[number], replacement) if number in by_piece else piece.texts
        for number, piece in enumerate(pieces(subject))
    ]
    return rebuild(subject, texts)
