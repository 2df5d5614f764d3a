"""Adds up a replay's lines, and describes them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sluicegate.evals.reports import Block, Cell, Document, Figure, Figures, Notice, Section, Table

Line = Mapping[str, Any]
"""One exchange: `id`, `change`, `before`, `after`, `limits` and `preview`."""

CHANGES = ("newly_blocked", "newly_allowed", "changed", "unknown", "error", "unchanged")

_TITLES = {
    "newly_blocked": "Newly blocked",
    "newly_allowed": "Newly allowed",
    "changed": "Otherwise changed",
    "unknown": "Cannot be compared",
    "error": "A defense failed",
}
_LIMITS = {
    "masked": "were masked at rest. Their PII and secrets were replayed as made-up values of the "
    "same kind, so a rule about one particular value, domain or format cannot be tested on them.",
    "hidden": "have masked text that no made-up value can stand for. A step that caught it then "
    "cannot see it now.",
    "shortened": "were stored without their oldest turns (records.history_bytes), which "
    "were not checked again.",
    "no_text": "were stored without their text, and could not be replayed.",
    "no_reply": "have no reply, so only their input was checked.",
    "no_baseline": "have no recorded decision and count as allowed before. To compare two "
    "policies, add --against.",
    "failed_then": "had a defense fail when they were served, so they have no decision to "
    "compare with.",
}


@dataclass(frozen=True, slots=True)
class Summary:
    """Counts of each change and each limit, and the lines that are not `unchanged`."""

    counts: Counter[str]
    limits: Counter[str]
    changes: Sequence[Line]

    @classmethod
    def of(cls, lines: Iterable[Line]) -> "Summary":
        counts: Counter[str] = Counter()
        limits: Counter[str] = Counter()
        changes = []
        for line in lines:
            counts[line["change"]] += 1
            limits.update(line["limits"])
            if line["change"] != "unchanged":
                changes.append(line)
        return cls(counts, limits, changes)

    @property
    def notes(self) -> list[str]:
        total = self.counts.total()
        return [
            f"{self.limits[limit]:,} of {total:,} exchanges {text}"
            for limit, text in _LIMITS.items()
            if self.limits[limit]
        ]

    def missed(self, most: Mapping[str, int]) -> list[str]:
        """The thresholds that were passed. With any, a failed defense is a miss too."""
        missed = [
            f"{self.counts[change]:,} {_TITLES[change].lower()}, over the limit of {limit:,}"
            for change, limit in most.items()
            if self.counts[change] > limit
        ]
        if most and self.counts["error"]:
            missed.append(f"a defense failed on {self.counts['error']:,}")
        if most and self.counts["unknown"] == self.counts.total():
            missed.append("no exchange could be compared")
        return missed

    def as_json(self) -> dict[str, Any]:
        return {
            "metrics": {"exchanges": self.counts.total()} | {c: self.counts[c] for c in CHANGES},
            "limits": {limit: self.limits[limit] for limit in _LIMITS},
            "notes": self.notes,
            "changes": self.changes,
        }


def report(summary: Summary, subtitle: str, missed: Sequence[str], *, rows: int) -> Document:
    """Lists up to `rows` exchanges for each kind of change."""
    counts = summary.counts
    figures = [
        Figure(title, f"{counts[change]:,}", tone="warn" if counts[change] else "plain")
        for change, title in _TITLES.items()
        if counts[change] or change.startswith("newly")
    ]
    blocks: list[Block] = [
        Figures([*figures, Figure("Unchanged", f"{counts['unchanged']:,}")]),
        *_sections(summary, rows),
        *(Notice(note) for note in summary.notes),
        *(Notice(f"Threshold missed: {miss}.", "bad") for miss in missed),
    ]
    return Document("Replay", blocks, subtitle)


def _sections(summary: Summary, rows: int) -> Iterator[Section]:
    for change, title in _TITLES.items():
        lines = [line for line in summary.changes if line["change"] == change]
        cells: list[Sequence[Cell]] = [
            (
                str(line["id"]),
                _side(line["before"]),
                _side(line["after"]),
                _why(line),
                line["preview"],
            )
            for line in lines[:rows]
        ]
        note = f"The first {rows:,} of {len(lines):,}; --json has all." if len(lines) > rows else ""
        if cells:
            yield Section(title, [Table(("Id", "Before", "After", "Why", "Prompt"), cells)], note)


def _side(outcome: Line | None) -> str:
    if outcome is None:
        return "n/a"
    acted = [f"{outcome[side]} {side}" for side in ("input", "output") if outcome[side] != "allow"]
    return ", ".join(acted) or "allow"


def _why(line: Line) -> str:
    before, after = ((line[when] or {}).get("reasons", ()) for when in ("before", "after"))
    reasons = [reason for reason in after if reason not in before]
    reasons += [f"no longer {reason}" for reason in before if reason not in after]
    return "; ".join([*(reasons or after), *(["masked at rest"] * ("masked" in line["limits"]))])
