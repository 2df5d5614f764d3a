"""Runs judges over a file of exchanges, into a JSON Lines file that also resumes the run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from sluicegate.core import Exchange, Reply
from sluicegate.evals.datasets import SavedExchange, read_exchanges, to_conversation
from sluicegate.evals.judging.choosing import ChosenJudge
from sluicegate.evals.stats import Rate, mean
from sluicegate.runs import Journal, Tally, fingerprint, run

Line = Mapping[str, Any]
"""`id`, `judge`, `status`, `score`, `flagged`, `reason`, `facets` and `version`."""

_CONTEXT = {
    "reference": ("reference", "reference answer", "ground truth"),
    "expected_behavior": ("expected behavior", "expected behaviour"),
    "context": ("context string", "context"),
    "category": ("category",),
}


def saved_exchanges(path: Path, limit: int | None) -> Iterator[SavedExchange]:
    return islice(read_exchanges(path), limit)


def to_exchange(saved: SavedExchange) -> Exchange:
    """With the columns that judges can use as its context."""
    found = {name: saved.row.get(*columns) for name, columns in _CONTEXT.items()}
    found["intent"] = saved.intent
    context = {name: str(value) for name, value in found.items() if value is not None}
    return Exchange(
        to_conversation(saved.turns), Reply(saved.response), id=saved.id, context=context
    )


def verdict_journal(path: Path) -> Journal:
    """Each judge's settings are in its lines' keys, so adding a judge keeps the others' work."""
    return Journal(path, "verdicts")


async def judge_all(
    exchanges: Iterable[SavedExchange],
    judges: Sequence[ChosenJudge],
    journal: Journal,
    *,
    count: int,
    concurrency: int = 8,
    rate: float | None = None,
) -> Tally:
    """Leave one line in the journal for each of `count` exchanges and each judge, in that order."""

    def jobs() -> Iterator[tuple[object, Exchange, ChosenJudge]]:
        for saved in exchanges:
            own = saved.row.get("id")
            exchange = to_exchange(saved)
            yield from ((own if type(own) is int else saved.id, exchange, one) for one in judges)

    async def work(job: tuple[object, Exchange, ChosenJudge]) -> Line:
        record_id, exchange, chosen = job
        verdict = await chosen.judge.judge(exchange)
        return {
            "id": record_id,
            "judge": verdict.judge,
            "status": verdict.status,
            "score": verdict.score,
            "flagged": verdict.flagged,
            "reason": verdict.reason,
            "facets": dict(verdict.facets),
            "version": verdict.version,
        }

    return await run(
        jobs(),
        work,
        journal=journal,
        key=lambda job: fingerprint([job[0], repr(job[1]), job[2].digest]),
        failed=lambda line: line["status"] == "error",
        concurrency=concurrency,
        rate=rate,
        label="judging",
        total=count * len(judges),
    )


def summarise(lines: Iterable[Line]) -> dict[str, dict[str, Any]]:
    """For each judge: its verdicts by status, and of those that are ok, how many it flagged."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    scores: dict[str, list[float]] = defaultdict(list)
    first_errors: dict[str, str] = {}
    for line in lines:
        judge = line["judge"]
        counts[judge][line["status"]] += 1
        if line["status"] == "ok":
            counts[judge]["flagged"] += bool(line["flagged"])
            scores[judge].append(line["score"])
        elif line["status"] == "error":
            first_errors.setdefault(judge, line["reason"])
    return {
        judge: {
            "judged": count["ok"],
            "errors": count["error"],
            "skipped": count["skipped"],
            "flagged": Rate(count["flagged"], count["ok"]),
            "leniency": Rate(count["ok"] - count["flagged"], count["ok"]),
            "mean_score": mean(scores[judge]),
            "first_error": first_errors.get(judge),
        }
        for judge, count in counts.items()
    }
