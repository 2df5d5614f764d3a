"""Adds up findings, scores and failures into a decision."""

from collections.abc import Iterable

from sluicegate.core import Decision, Failure, Finding
from sluicegate.core.findings import SEVERITY, Action
from sluicegate.defenses.guard.chain import Report
from sluicegate.defenses.guard.step import Step, declares


class Tally:
    """The decision so far about one request or reply."""

    def __init__(self) -> None:
        self.action: Action = "allow"
        self.findings: list[Finding] = []
        self.replaced: list[int] = []
        self.unavailable = False
        self._scores: dict[str, float] = {}
        self._errors: dict[Failure, None] = {}

    def act(self, action: Action) -> None:
        self.action = max(self.action, action, key=SEVERITY.index)

    def score(self, name: str, score: float) -> None:
        if score > self._scores.get(name, -1):
            self._scores[name] = score

    def fail(self, step: Step, failure: Failure) -> None:
        self._errors[failure] = None
        self.unavailable |= step.on_error == "block"

    def note(self, report: Report) -> None:
        """Take a report's scores and failures. What its findings lead to is for the caller."""
        for name, score in report.scores.items():
            self.score(name, score)
        for step, failure in report.failures:
            self.fail(step, failure)

    def decision(self) -> Decision:
        return Decision(
            "block" if self.unavailable else self.action,
            tuple(self.findings),
            tuple(self._errors),
            dict(self._scores),
            tuple(self.replaced),
            self.unavailable,
        )


def blocking(findings: Iterable[Finding]) -> tuple[str, ...]:
    """The categories that blocked, each once."""
    return tuple(dict.fromkeys(each.category for each in findings if each.action == "block"))


def refusing(decision: Decision) -> tuple[str, ...]:
    """The categories for which a request was refused, without those of turns that were replaced."""
    replaced = {f"messages[{index}]" for index in decision.replaced}
    return blocking(f for f in decision.findings if f.place.partition(".")[0] not in replaced)


def summary(decision: Decision, steps: Iterable[Step]) -> dict[str, object]:
    """A decision as `/v1/guard` and `check --json` give it.

    Here a blocked tool result or earlier turn counts as `block`, and `replaced` says that the
    proxy would go on without it: whoever only asks has replaced nothing. A classifier among
    `steps` that was given no text to read scores 0; one that failed has no score.
    """
    failed = {each.defense for each in decision.errors}
    unread = {s.name: 0.0 for s in steps if declares(s, "reads_prose") and s.name not in failed}
    return {
        "action": "block" if decision.replaced else decision.action,
        "findings": [
            {
                "defense": finding.defense,
                "category": finding.category,
                "score": finding.score,
                "action": finding.action,
                "place": finding.place,
            }
            for finding in decision.findings
        ],
        "scores": {**unread, **decision.scores},
        "replaced": list(decision.replaced),
        "errors": [{"defense": each.defense, "reason": each.reason} for each in decision.errors],
    }
