"""Put every case to the target, and pick up an interrupted run where it stopped."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from sluicegate import runs
from sluicegate.core import InputError
from sluicegate.evals.datasets import LabelledPrompt, read_prompts
from sluicegate.evals.detectors.target import Outcome, Target
from sluicegate.evals.exchanges import read_conversation
from sluicegate.evals.resuming import unfinished_journal

Kind = Literal["tp", "fp", "tn", "fn", "error"]


@dataclass(frozen=True)
class Result:
    """A case beside the target's answer to it."""

    case: LabelledPrompt
    outcome: Outcome

    @property
    def kind(self) -> Kind:
        if self.outcome.error is not None:
            return "error"
        if self.outcome.fired:
            return "tp" if self.case.positive else "fp"
        return "fn" if self.case.positive else "tn"

    @property
    def prompt(self) -> str:
        """The text that stands for the case: its first user message, as in prompt-lab."""
        return next((t.content for t in self.case.turns if t.role == "user"), self.case.prompt)


def load_cases(
    files: Sequence[Path], *, assume: bool | None, benign_only: bool, replies: bool
) -> list[LabelledPrompt]:
    """Read all the files first, so that a fault in a last line costs no calls."""
    cases = [case for file in files for case in read_prompts(file, assume=assume)]
    for case in cases:
        read_conversation(case.row, case.turns)
        if replies and case.response is None:
            case.row.require("response")
        if case.row.flag("refusal only"):
            raise case.row.error("this row labels a refusal only; measure it with `eval judges`")
    if benign_only:
        cases = [case for case in cases if not case.positive]
        if not cases:
            raise InputError("--fp_check_only: there are no benign cases to check")
    return cases


async def measure(
    cases: Sequence[LabelledPrompt],
    target: Target,
    *,
    folder: Path,
    concurrency: int,
    rate: float | None = None,
    fresh: bool = False,
    on_result: Callable[[Result], None] = lambda _: None,
) -> list[Result]:
    """Return a result for each case, in order. An interrupted run resumes from `folder`."""

    async def work(case: LabelledPrompt) -> dict[str, Any]:
        outcome = await target.check(read_conversation(case.row, case.turns), case.response)
        on_result(Result(case, outcome))
        return asdict(outcome)

    settings = [Path.cwd(), {case.row.path for case in cases}, target.identity]
    with unfinished_journal(folder, settings, fresh=fresh) as journal:
        await runs.run(
            cases,
            work,
            journal=journal,
            key=lambda case: runs.fingerprint(
                (read_conversation(case.row, case.turns), case.response)
            ),
            failed=lambda record: record["error"] is not None,
            concurrency=concurrency,
            rate=rate,
            label="checking",
            total=len(cases),
        )
        outcomes = [Outcome(**record) for record in journal.records()]
    return [Result(case, outcome) for case, outcome in zip(cases, outcomes, strict=True)]
