"""A finished run: its settings, results and figures."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sluicegate.evals.detectors.marks import Mark
from sluicegate.evals.detectors.measure import Kind, Result
from sluicegate.evals.detectors.summary import Summary


@dataclass(frozen=True)
class Setup:
    """How a run was made. It holds no key."""

    title: str
    time: str
    command: str
    files: Sequence[str]
    target: str
    requests_per_second: float | None
    replies: bool


@dataclass(frozen=True)
class Evaluation:
    setup: Setup
    results: Sequence[Result]
    summary: Summary
    marks: Sequence[Mark]
    notes: Sequence[str]

    @property
    def passed(self) -> bool | None:
        """Whether every pass mark was met; None where none was set."""
        return all(mark.met for mark in self.marks) if self.marks else None

    @property
    def warnings(self) -> list[str]:
        """What could make a reader misjudge the figures."""
        warnings = list(self.notes)
        if errors := self.summary.errors:
            kinds = ", ".join(f"{kind}: {count:,}" for kind, count in sorted(errors.items()))
            warnings.append(
                f"{sum(errors.values()):,} of {len(self.results):,} checks failed ({kinds}). "
                "They are left out of every other figure."
            )
        if not self.setup.replies and any(r.case.task == "response" for r in self.results):
            warnings.append(
                "These labels describe replies, but prompts were checked: see --replies."
            )
        return warnings

    def of_kind(self, kind: Kind) -> list[Result]:
        return [result for result in self.results if result.kind == kind]

    def as_dict(self) -> dict[str, Any]:
        return {
            "version": 1,
            **asdict(self.setup),
            **self.summary.as_dict(),
            "marks": [{**asdict(mark), "met": mark.met} for mark in self.marks],
            "passed": self.passed,
            "warnings": self.warnings,
        }
