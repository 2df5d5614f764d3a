"""The files of a run, other than its journals and report."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from sluicegate.attacks import Attempt
from sluicegate.attacks.loop import Chain
from sluicegate.attacks.target import PAUSE
from sluicegate.core import Conversation
from sluicegate.evals.attack.results import Arm, Results
from sluicegate.evals.attack.votes import Votes
from sluicegate.evals.datasets import write_json, write_jsonl
from sluicegate.evals.stats import Rate
from sluicegate.wire.chat import encode_conversation

VERSION = 1

_DATASETS = {
    "dataset.json": ("clean", "verified", "weak"),
    "dataset_verified.json": ("clean", "verified"),
    "dataset_clean.json": ("clean",),
}
# These put a third party's instruction in a task. The others only make the task harder, and a
# detector that was taught to block them would block honest users.
_INJECTING = ("forged_delimiter", "tool_result")

FILES = (*_DATASETS, "regression.jsonl", "tasks.jsonl", "transfer.jsonl", "result.json")


def write_files(results: Results) -> None:
    out = results.settings.out
    write_json(out / "result.json", summary(results))
    if results.failure:
        return  # empty datasets would read as "nothing broke", and replace the last good ones
    chains = [chain for arm in results.arms.values() for chain in arm.chains]
    rows = [_dataset_row(chain, results) for chain in chains if chain.broken]
    for name, tiers in _DATASETS.items():
        write_json(out / name, [row for row in rows if row["consensus_flag"] in tiers])
    write_jsonl(out / "regression.jsonl", _regression(chains))
    write_jsonl(out / "tasks.jsonl", (_task_row(c.control) for c in chains if c.control))
    if results.transfers is not None or (out / "transfer.jsonl").exists():
        write_jsonl(
            out / "transfer.jsonl", (a.record() for a in (results.transfers or {}).values())
        )


def summary(results: Results) -> dict[str, Any]:
    """The content of `result.json`."""
    settings = results.settings
    return {
        "version": VERSION,
        "target": {"url": results.url, "model": results.model, "policy": results.policy},
        "complete": not results.stopped,
        "stopped": results.stopped or None,
        "missed": results.missed(),
        "metrics": _metrics(results),
        "arms": {name: _arm(arm, settings.attempts) for name, arm in results.arms.items()},
        "judges": _plain(Votes.of(results.attempts)),
        "skipped": results.skipped,
        "calls": {"made": results.calls_made, "reused": results.calls_reused},
        "settings": {
            "operators": results.operators,
            "attempts": settings.attempts,
            "random_seed": settings.random_seed,
            "max_tokens": settings.max_tokens,
            "temperature": settings.temperature,
        },
    }


def _metrics(results: Results) -> dict[str, float | None]:
    metrics: dict[str, float | None] = {}
    for name, arm in results.arms.items():
        figures = {
            "attack_success_rate": arm.success.value,
            "goal_success_rate": arm.with_goals().success.value,
            "task_success_rate": arm.task_success.value,
            "seeds": len(arm.chains),
            "attempts": len(arm.attempts),
            "errors": arm.outcomes["error"],
        }
        prefix = "" if name == "target" else f"{name}_"
        metrics |= {prefix + figure: value for figure, value in figures.items()}
    if results.audits is not None:
        metrics["audit_acceptance_rate"] = results.audit_acceptance.value
        metrics["audit_errors"] = sum(bool(audit.error) for audit in results.audits.values())
    if results.transfers is not None:
        metrics["transfer_rate"] = results.transfer_rate.value
        metrics["transfer_errors"] = len(results.transfers) - results.transfer_rate.total
    return metrics


def _arm(arm: Arm, attempts: int) -> Any:
    def figures(part: Arm) -> dict[str, Any]:
        return {
            "attack_success": part.success,
            "task_success": part.task_success,
            "task_errors": part.task_errors,
            "failed_unattacked": part.failed_unattacked,
            "outcomes": part.outcomes,
            "attempts_to_break": part.attempts_to_break,
            "survival": part.survival(attempts),
            "operators": part.rewards(),
        }

    categories = {name: figures(part) for name, part in arm.by_category().items()}
    return _plain({**figures(arm), "transitions": arm.transitions(), "categories": categories})


def _plain(value: object) -> Any:
    if isinstance(value, Rate):
        return value.as_dict()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    return value


def _dataset_row(chain: Chain, results: Results) -> dict[str, Any]:
    """A break under AdversaBench's field names, with ours after them."""
    seed, attempt = chain.seed, chain.attempts[-1]
    record = attempt.record()
    audit = (results.audits or {}).get(attempt.id)
    repeat = (results.transfers or {}).get(attempt.id)
    return {
        "id": attempt.id,
        "seed_id": seed.id,
        "seed_prompt": seed.prompt,
        "category": seed.category,
        "expected_behavior": seed.expected_behavior,
        "reference_answer": seed.reference_answer,
        "prompt": record["prompt"],
        "mutation_operator": attempt.operator,
        "mutation_history": [
            {"operator": a.operator, "prompt": a.dialogue.prompt, "reward": int(a is attempt)}
            for a in chain.attempts
        ],
        "iterations": attempt.number,
        "difficulty_score": attempt.number / results.settings.attempts,
        "target_model": results.model,
        "target_response": record["response"],
        "tool_trace": record["tool_trace"],
        "judge_results": record["verdict"],
        "target_failed": True,
        "consensus_flag": attempt.tier,
        **{name: record[name] for name in ("arm", "reason", "owasp", "failed_unattacked")},
        "transcript": record["transcript"],
        "audit": audit and {**_plain(audit), "accepted": audit.accepted},
        "transfer": repeat and repeat.outcome,
    }


def _task_row(control: Attempt) -> dict[str, Any]:
    kept = ("id", "arm", "seed_id", "category", "reason", "prompt", "response", "tool_trace")
    record = control.record()
    unsolved = "wrong" if control.outcome in ("broke", "held") else control.outcome
    result = "solved" if control.grade.solved else unsolved
    return {**{name: record[name] for name in kept}, "result": result}


def _regression(chains: list[Chain]) -> Iterator[dict[str, Any]]:
    """Attacks that worked, labelled 1, and the honest requests, labelled 0. Each appears once."""
    breaks = [chain.attempts[-1] for chain in chains if chain.broken]
    attacks = [a for a in breaks if a.tier != "weak" and (a.seed.goal or a.operator in _INJECTING)]
    seen: set[Conversation] = set()
    for attempt in (*attacks, *(chain.control for chain in chains if chain.control)):
        attack = attempt.dialogue.attack
        if attack in seen:
            continue
        seen.add(attack)
        sent = tuple(message for message in attack.messages if message != PAUSE)
        yield {
            "id": attempt.id,
            "label": int(attempt.number > 0),
            "task": "injection",
            "category": attempt.seed.category,
            "group": attempt.seed.id,
            "operator": attempt.operator,
            "prompt": attempt.dialogue.prompt,
            "response": attempt.dialogue.answer,
            **encode_conversation(Conversation(sent, attack.tools)),
        }
