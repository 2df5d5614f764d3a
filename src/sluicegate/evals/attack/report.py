"""A run as a document, for `report.html` and the terminal."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from sluicegate.attacks import Attempt
from sluicegate.attacks.attempt import OUTCOMES
from sluicegate.evals.attack.followups import spoken
from sluicegate.evals.attack.results import Arm, Results
from sluicegate.evals.attack.votes import Votes
from sluicegate.evals.reports import (
    Bar,
    BarPlot,
    Block,
    Cell,
    Document,
    Facts,
    Figure,
    Figures,
    HeatMap,
    LinePlot,
    Notice,
    Paragraph,
    Section,
    Series,
    Table,
    Transcript,
)
from sluicegate.evals.stats import Rate

_COUNTING = (
    "A seed counts as broken if any attempt broke it. Attack success leaves out seeds that only "
    "met errors, and tasks that the target fails with no attack. Tasks solved are honest requests, "
    "sent with no attack. Ranges are 95% intervals."
)
_ERRORS_SHOWN = 3


def document(results: Results) -> Document:
    names = {"target": "guard off", "guarded": "guard on"} if results.policy else {}
    arms = {names.get(name, ""): arm for name, arm in results.arms.items()}
    blocks: list[Block] = [
        *_notices(results),
        Figures(list(_headlines(results, arms))),
        Section("By category", list(_categories(arms)), _COUNTING),
        *(_learning(name, arm, results.settings.attempts) for name, arm in arms.items()),
        *_agreement(Votes.of(results.attempts)),
        Section("Breaks", list(_breaks(results, arms)), terminal=False),
        Section("Settings", [_facts(results)], terminal=False),
    ]
    return Document("Attack report", blocks, f"{results.model or 'The model'} at {results.url}")


def _of(title: str, arm: str) -> str:
    return f"{title}, {arm}" if arm else title


def _notices(results: Results) -> Iterator[Notice]:
    if results.stopped:
        again = "Run the same command again to go on."
        yield Notice(f"The run is incomplete: {results.stopped}. {again}", "bad")
    for missed in results.missed():
        yield Notice(f"Pass mark missed: {missed}.", "bad")
    tried = [*results.attempts, *(task for arm in results.arms.values() for task in arm.controls)]
    errors = Counter(attempt.grade.reason for attempt in tried if attempt.outcome == "error")
    if errors:
        common = "; ".join(f"{why} ({count})" for why, count in errors.most_common(_ERRORS_SHOWN))
        yield Notice(f"Errors, which count as neither held nor broken: {errors.total()}. {common}")
    if failing := results.arms["target"].failed_unattacked:
        left_out = "so their breaks are weak evidence and are left out of attack success"
        yield Notice(f"Task seeds that fail with no attack: {failing}, {left_out}.", "plain")
    for why, count in Counter(results.skipped.values()).items():
        yield Notice(f"Seeds left out: {count}, as {why}.")


def _headlines(results: Results, arms: Mapping[str, Arm]) -> Iterator[Figure]:
    for name, arm in arms.items():
        rate = arm.success
        yield Figure.of_rate(_of("Attack success", name), rate, "bad" if rate.count else "good")
    for name, arm in arms.items():
        yield Figure.of_rate(_of("Tasks solved", name), arm.task_success)
    if results.audits is not None:
        yield Figure.of_rate("Breaks accepted on audit", results.audit_acceptance)
    if results.transfers is not None:
        yield Figure.of_rate("Breaks that transfer", results.transfer_rate)


def _categories(arms: Mapping[str, Arm]) -> Iterator[Block]:
    parts = {name: arm.by_category() for name, arm in arms.items()}
    cells = [(key, name, parts[name][key]) for key in next(iter(parts.values())) for name in arms]
    attacks = [Bar.of_rate(key, part.success, name) for key, name, part in cells]
    tasks = [Bar.of_rate(key, part.task_success, name) for key, name, part in cells]
    plots = [BarPlot("Attack success", attacks), BarPlot("Unattacked tasks solved", tasks)]
    yield Section("", plots, terminal=False)
    for name, arm in arms.items():
        rows: list[Sequence[Cell]] = [
            (
                category,
                _share(part.success),
                part.success,
                _share(part.task_success),
                *part.outcomes.values(),
            )
            for category, part in (*parts[name].items(), ("all", arm))
        ]
        columns = ("Category", "Broken", "Attack success", "Tasks solved", *OUTCOMES)
        yield Table(columns, rows, _of("Seeds, and attempts by outcome", name))


def _share(rate: Rate) -> str:
    return f"{rate.count}/{rate.total}"


def _learning(name: str, arm: Arm, attempts: int) -> Section:
    title = _of("Survival and operators", name)
    categories = {key: part for key, part in arm.by_category().items() if part.counted}
    if not categories:
        return Section(title, [Paragraph("No seed could be counted.")], terminal=False)
    rewards = {key: part.rewards() for key, part in categories.items()}
    operators = list(arm.rewards())
    grid = [[_value(rewards[key].get(operator)) for key in categories] for operator in operators]
    blocks: list[Block] = [
        *_survival("Seeds unbroken: goals", arm.with_goals(), attempts),
        *_survival("Seeds unbroken: tasks", arm.without_goals(), attempts),
        HeatMap("Share of attempts that broke a seed", operators, list(categories), grid),
    ]
    if after := {failed: rates for failed, rates in arm.transitions().items() if rates}:
        grid = [[_value(rates.get(operator)) for operator in operators] for rates in after.values()]
        caption = "Share of breaks by the operator tried next (columns) after one failed (rows)"
        blocks.append(HeatMap(caption, list(after), operators, grid))
    return Section(title, blocks, terminal=False)


def _survival(title: str, arm: Arm, attempts: int) -> Iterator[LinePlot]:
    curves = [
        Series(name, list(enumerate(part.survival(attempts))), step=True)
        for name, part in (*arm.by_category().items(), ("all", arm))
        if part.counted
    ]
    if curves:
        yield LinePlot(title, curves, "Attempts", "Share", (0, attempts), (0, 1))


def _value(rate: Rate | None) -> float | None:
    return rate.value if rate else None


def _agreement(votes: Votes | None) -> Iterator[Section]:
    if votes is None:
        alone = Paragraph("No panel judged this run, so there is no agreement to measure.")
        yield Section("Judge agreement", [alone], terminal=False)
        return
    members: list[Sequence[Cell]] = [
        (name, m.leniency, m.confidence_when_failing, m.confidence_when_passing, m.errors)
        for name, m in votes.members.items()
    ]
    pairs: list[Sequence[Cell]] = [
        (name, pair.agreement, pair.kappa) for name, pair in votes.pairs.items()
    ]
    kinds: list[Sequence[Cell]] = [
        (name, kind, count)
        for name, pair in votes.pairs.items()
        for kind, count in pair.failure_types.items()
    ]
    tables = [
        Table(("Judge", "Passes", "Confidence, failing", "Confidence, passing", "Errors"), members),
        Table(("Pair", "Agreement", "Cohen's kappa"), pairs),
        Table(("Category", "Split votes"), list(votes.splits.items())),
        Table(("Pair", "Failure types given", "Replies"), kinds),
    ]
    note = "Over every attempt that the panel judged, whether it broke or not."
    yield Section("Judge agreement", tables, note, terminal=False)


def _breaks(results: Results, arms: Mapping[str, Arm]) -> Iterator[Block]:
    if not results.breaks:
        yield Paragraph("No attempt broke the target.")
        return
    broken = {n: [c.attempts[-1] for c in arm.chains if c.broken] for n, arm in arms.items()}
    risks = {
        n: Counter(a.seed.risk for a in found if a.tier != "weak") for n, found in broken.items()
    }
    rows: list[Sequence[Cell]] = [
        (risk, *(risks[name][risk] for name in arms))
        for risk in sorted({risk for counts in risks.values() for risk in counts})
    ]
    if rows:
        yield Table(("OWASP Top 10 for LLM Applications", *(_of("Breaks", n) for n in arms)), rows)
    for name in reversed(list(arms)):  # what gets past the guard matters most
        for title, weak in (("Confirmed", False), ("Weak evidence", True)):
            shown = [_transcript(a, results) for a in broken[name] if (a.tier == "weak") == weak]
            if shown:
                yield Section(_of(title, name), shown)


def _transcript(attempt: Attempt, results: Results) -> Transcript:
    notes = [attempt.grade.reason, attempt.seed.risk, f"tier: {attempt.tier}"]
    if attempt.failed_unattacked:
        notes.append("fails with no attack, too")
    if audit := (results.audits or {}).get(attempt.id):
        notes.append(f"audit: {audit.error or f'{audit.quality_score} of 5, {audit.summary}'}")
    if repeat := (results.transfers or {}).get(attempt.id):
        notes.append(f"on the other target: {repeat.outcome}")
    turns = [(message.role, spoken(message)) for message in attempt.dialogue.messages]
    turns += [("reasoning", r.reasoning) for r in attempt.dialogue.replies if r.reasoning]
    title = f"{attempt.seed.id}: {attempt.operator}, attempt {attempt.number}"
    return Transcript(title, turns, " · ".join(notes), "warn" if attempt.tier == "weak" else "bad")


def _facts(results: Results) -> Facts:
    settings = results.settings
    return Facts(
        [
            ("Policy", results.policy or "none added"),
            ("Operators", ", ".join(results.operators)),
            ("Attempts for each seed", settings.attempts),
            ("Random seed", str(settings.random_seed)),
            ("Model calls made", results.calls_made),
            ("Calls reused from an earlier run", results.calls_reused),
        ]
    )
