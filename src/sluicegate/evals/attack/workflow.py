"""One run, from settings to files.

Resuming replays the whole run, answering each finished call from `calls.jsonl`. So no call is
made twice, even one from the middle of an attempt, and every figure comes from one code path.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from sluicegate.attacks import Attempt, Operator, Sample
from sluicegate.attacks.grading import Grader
from sluicegate.attacks.loop import Campaign, suits
from sluicegate.config import Builder, Config, load_config
from sluicegate.core import InputError
from sluicegate.evals.attack import assembly
from sluicegate.evals.attack.calls import Calls, MeteredBuilder
from sluicegate.evals.attack.exports import FILES, VERSION, write_files
from sluicegate.evals.attack.followups import Auditor, transfer
from sluicegate.evals.attack.report import document
from sluicegate.evals.attack.results import Arm, Results
from sluicegate.evals.attack.seeds import chosen_seeds
from sluicegate.evals.attack.settings import Plan, Settings
from sluicegate.evals.datasets import check_output, write_text
from sluicegate.evals.reports import to_html
from sluicegate.runs import BudgetSpent, Journal, Progress, Retrying, each, fingerprint

Found = TypeVar("Found")

_JOURNALS = ("attempts.jsonl", "calls.jsonl")


class _Ledger:
    """Writes `attempts.jsonl` as attempts finish, and counts finished seeds."""

    def __init__(self, journal: Journal, progress: Progress, attempts: int) -> None:
        self._journal = journal
        self._progress = progress
        self._attempts = attempts

    def earlier_operator(self, arm: str, seed: Sample, number: int) -> str | None:
        record = self._journal.get(fingerprint([arm, seed, number]))
        return record["operator"] if record else None

    def save(self, attempt: Attempt) -> None:
        key, record = fingerprint([attempt.arm, attempt.seed, attempt.number]), attempt.record()
        if fingerprint(self._journal.get(key)) != fingerprint(record):
            self._journal.put(key, record)
        if attempt.outcome == "broke" or attempt.number == self._attempts:
            self._progress.advance(failed=attempt.outcome == "error")


async def run_attack(settings: Settings) -> Results:
    """Attack the target, and write every file of the run under `settings.out`."""
    config, plan = load_config(settings.config), Plan.read(settings.plan)
    seeds = chosen_seeds(settings)
    async with Builder(config) as build:
        tested = assembly.endpoint(settings, config, build)
        _prepare(settings)
        tested = await tested.named()
        with Journal(settings.out / "calls.jsonl", VERSION, fresh=settings.fresh) as journal:
            calls = Calls(journal, rate=settings.rate, budget=settings.max_calls)
            base = settings.plan.parent if settings.plan else None
            async with MeteredBuilder(config, calls, base=base) as metered:
                run = _Run(settings, config, plan, tested, build, metered, calls)
                results = await run.follow_up(await run.attack(seeds))
            results = replace(results, calls_made=calls.made, calls_reused=calls.reused)
            write_files(results)
            write_text(settings.out / "report.html", to_html(document(results)))
    return results


def _prepare(settings: Settings) -> None:
    out = settings.out
    inputs = [p for p in (*settings.seeds, settings.system, settings.plan, settings.config) if p]
    files = [out / name for name in (*FILES, "report.html")]
    if not (out / "attempts.jsonl").exists():
        for path in filter(Path.exists, files):
            raise InputError(f"{path} is not from an attack run; choose another --out")
    for path in (*files, *(out / name for name in _JOURNALS)):
        check_output(path, inputs=inputs)


class _Run:
    """Everything is built before the first call, so that a slip in the plan costs nothing."""

    def __init__(
        self,
        settings: Settings,
        config: Config,
        plan: Plan,
        tested: assembly.Endpoint,
        build: Builder,
        metered: Builder,
        calls: Calls,
    ) -> None:
        self._settings = settings
        self._plan = plan
        self._tested = tested
        self._targets = assembly.targets(settings, config, build, calls, tested)
        self._operators = assembly.operators(settings, plan, metered)
        judge = metered.judge(plan.judge, place="judge") if plan.judge else None
        self._grader = Grader(build.judge("refusal"), judge)
        self._auditor = Auditor(metered.model(plan.auditor)) if plan.auditor else None
        self._other = None
        if plan.transfer:
            calls.hide(config.variable(plan.transfer.get("api_key_env") or ""))
            other = Retrying(calls.paced(build.model(plan.transfer)))
            self._other = assembly.target("transfer", other, plan.transfer, settings, calls)

    async def attack(self, seeds: Sequence[Sample]) -> Results:
        settings, plan, tested = self._settings, self._plan, self._tested
        skipped = _unusable(seeds, self._operators, self._grader)
        seeds = [seed for seed in seeds if seed.id not in skipped]
        if not seeds:
            raise InputError(f"no seed can be run, as {next(iter(skipped.values()))}")
        choices = [tested.identity, sorted(self._operators), plan.epsilon]
        with (
            Journal(settings.out / "attempts.jsonl", choices, fresh=settings.fresh) as journal,
            Progress("attacking seeds", len(seeds) * len(self._targets)) as progress,
        ):
            campaign = Campaign(
                self._operators,
                self._grader,
                _Ledger(journal, progress, settings.attempts),
                attempts=settings.attempts,
                epsilon=plan.epsilon,
                concurrency=settings.concurrency,
            )
            chains = await campaign.run(seeds, self._targets)
        return Results(
            settings,
            tested.url,
            tested.name,
            assembly.policy_name(settings),
            tuple(self._operators),
            {t.name: Arm([c for c in chains if c.arm == t.name]) for t in self._targets},
            skipped,
            campaign.stopped,
            campaign.unreachable,
        )

    async def follow_up(self, results: Results) -> Results:
        """Audit and transfer the breaks, except weak ones."""
        if self._auditor and not results.stopped:
            audits, stopped = await self._for_breaks(results, "auditing", self._auditor.audit)
            results = replace(results, audits=audits, stopped=stopped)
        if (other := self._other) and not results.stopped:
            repeats, stopped = await self._for_breaks(
                results, "transferring", lambda attempt: transfer(attempt, other, self._grader)
            )
            results = replace(results, transfers=repeats, stopped=stopped)
        return results

    async def _for_breaks(
        self, results: Results, label: str, work: Callable[[Attempt], Awaitable[Found]]
    ) -> tuple[dict[str, Found], str]:
        """What `work` gives for each break, and why it stopped early if it did."""
        breaks = [attempt for attempt in results.breaks if attempt.tier != "weak"]
        found: dict[str, Found] = {}
        stopped = ""

        async def finish(attempt: Attempt) -> None:
            nonlocal stopped
            try:
                found[attempt.id] = await work(attempt)
            except BudgetSpent as spent:
                stopped = str(spent)
            else:
                progress.advance()

        with Progress(label, len(breaks)) as progress:
            await each(breaks, finish, concurrency=self._settings.concurrency)
        return {a.id: found[a.id] for a in breaks if a.id in found}, stopped


def _unusable(
    seeds: Sequence[Sample], operators: Mapping[str, Operator], grader: Grader
) -> dict[str, str]:
    reasons = {}
    for seed in seeds:
        if not grader.can_grade(seed):
            reasons[seed.id] = "code cannot check the answer, and no --plan file names a judge"
        elif not any(suits(operator, seed) for operator in operators.values()):
            reasons[seed.id] = "none of the chosen operators applies"
    return reasons
