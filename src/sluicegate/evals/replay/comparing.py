"""Checks each exchange under the new policy, and compares that with the old."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import asdict

from sluicegate.config import Builder, Config
from sluicegate.core import Exchange
from sluicegate.evals.replay.policies import Policies, Policy
from sluicegate.evals.replay.results import Line, Summary
from sluicegate.evals.replay.stand_ins import with_stand_ins
from sluicegate.evals.replay.traffic import ACTIONS, Case, Outcome, has_reply
from sluicegate.runs import Journal, Progress, each, fingerprint
from sluicegate.store import OMITTED

_BATCH = 64
_PREVIEW_CHARACTERS = 60
_BLOCKING = ACTIONS.index("replace")


async def replay(
    cases: AsyncIterator[Case],
    count: int,
    new: Config,
    old: Config | None,
    policy: str | None,
    journal: Journal,
) -> Summary:
    """Replay `cases`. Those that `journal` already has are not checked again.

    Without `old`, the baseline is what each case recorded.
    """
    async with AsyncExitStack() as stack:
        sides = [
            Policies(config, await stack.enter_async_context(Builder(config)), policy)
            for config in ((new, old) if old else (new,))
        ]
        progress = stack.enter_context(Progress("replaying", count))

        async def finish(case: Case) -> None:
            key = journal.distinct(fingerprint(case))
            line = earlier = journal.get(key)
            if line is None:
                line = dict(await compare(case, *sides))
                journal.put(key, line, failed=line["change"] == "error")
            progress.advance(failed=line["change"] == "error", reused=earlier is not None)

        batch = []
        async for case in cases:
            batch.append(case)
            if len(batch) == _BATCH:
                await each(batch, finish)
                batch = []
        await each(batch, finish)
    return Summary.of(journal.records())


async def compare(case: Case, new: Policies, old: Policies | None = None) -> Line:
    if case.exchange is None:
        return _line(case, "unknown", case.recorded, None, ["no_text"], "")
    exchange = with_stand_ins(case.exchange) if case.stored else case.exchange
    policies = [side[case.policy] for side in (new, old) if side]
    after = await policies[0].outcome(exchange)
    before = await policies[1].outcome(exchange) if old else case.recorded or Outcome()
    applies = {
        "masked": exchange != case.exchange,
        "hidden": bool(hidden := _hidden_reasons(case, exchange)),
        "shortened": OMITTED in exchange.conversation.messages,
        "no_reply": not has_reply(exchange) and after.input != "block",
        "no_baseline": not old and case.recorded is None,
        "failed_then": not old and before.action == "error",
    }
    change = _change(before, after)
    if after.action != "error" and not old:
        unseen = change != "newly_blocked" and hidden - set(after.reasons)
        change = "unknown" if applies["failed_then"] or unseen else change
    preview = "" if change == "unchanged" else await _preview(case.exchange.prompt, policies)
    return _line(case, change, before, after, [k for k, v in applies.items() if v], preview)


def _line(
    case: Case,
    change: str,
    before: Outcome | None,
    after: Outcome | None,
    limits: list[str],
    preview: str,
) -> Line:
    return {
        "id": case.id,
        "change": change,
        "before": asdict(before) if before else None,
        "after": asdict(after) if after else None,
        "limits": limits,
        "preview": preview,
    }


def _hidden_reasons(case: Case, exchange: Exchange) -> set[str]:
    """The recorded findings whose text is still a placeholder."""
    if not (case.stored and case.recorded and case.recorded.reasons):
        return set()
    text = repr((exchange.conversation, exchange.generated))
    return {
        reason
        for reason in case.recorded.reasons
        if f"[{reason.rpartition(': ')[2].upper()}]" in text
    }


def _change(before: Outcome, after: Outcome) -> str:
    if "error" in (before.action, after.action):
        return "error"
    old, new = ACTIONS.index(before.action), ACTIONS.index(after.action)
    if new > old and new >= _BLOCKING:
        return "newly_blocked"
    if new < old and old >= _BLOCKING:
        return "newly_allowed"
    return (
        "unchanged" if (before.input, before.output) == (after.input, after.output) else "changed"
    )


async def _preview(prompt: str, policies: list[Policy]) -> str:
    for policy in policies:
        prompt = await policy.censor.text(prompt)
    prompt = " ".join(prompt.split())
    return prompt if len(prompt) <= _PREVIEW_CHARACTERS else f"{prompt[:_PREVIEW_CHARACTERS]}…"
