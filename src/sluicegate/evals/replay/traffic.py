"""The exchanges to replay, from a file or from the store."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from pathlib import Path

from sluicegate.core import Decision, Exchange, Finding
from sluicegate.core.findings import SEVERITY
from sluicegate.evals.datasets import Row
from sluicegate.evals.exchanges import (
    RowId,
    exchange_rows,
    exported_id,
    lacks_text,
    read_exchange,
    read_structure,
    row_id,
)
from sluicegate.evals.records.rows import side_action
from sluicegate.store import Filter, Record, Store, walk

ACTIONS = (*SEVERITY[:-1], "replace", "block")
"""From mildest to strictest. `replace` blocks one turn and lets the request go on."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a policy did on each side: one of `ACTIONS`, or `error`.

    Attributes:
        reasons: The steps that fired or failed, such as `input pii: email`.
    """

    input: str = "allow"
    output: str = "allow"
    reasons: tuple[str, ...] = ()

    @classmethod
    def of(cls, decision: Decision) -> "Outcome":
        reasons = [f"{one.direction} {one.defense}: {one.category}" for one in decision.findings]
        reasons += [f"{one.direction} {one.defense}: {one.reason}" for one in decision.errors]
        sides = side_action(decision, "input"), side_action(decision, "output")
        return cls(*sides, tuple(dict.fromkeys(reasons)))

    @property
    def action(self) -> str:
        return max(self.input, self.output, key=(*ACTIONS, "error").index)


@dataclass(frozen=True, slots=True)
class Case:
    """One exchange to replay.

    Attributes:
        exchange: None where its text was not kept.
        policy: The one that it was served under.
        recorded: What happened then, if that is known.
        stored: It has been through the store, so its text may be masked.
    """

    id: RowId
    exchange: Exchange | None
    policy: str = "default"
    recorded: Outcome | None = None
    stored: bool = False


def has_reply(exchange: Exchange) -> bool:
    reply = exchange.generated
    return bool(reply.text or reply.reasoning or reply.calls)


async def filed_cases(path: Path) -> AsyncIterator[Case]:
    for row in exchange_rows(path):
        exchange = None if lacks_text(row) else read_exchange(row, need_reply=False)
        case = Case(row_id(row), exchange, recorded=_recorded(row))
        if exported_id(row):
            case = replace(case, policy=row.optional_text("policy") or "default", stored=True)
        yield case


def _recorded(row: Row) -> Outcome | None:
    sides = [row.optional_text(f"{side}_action") for side in ("input", "output")]
    for side in filter(None, sides):
        if side not in (*ACTIONS, "error"):
            raise row.error(f"unknown action {side!r}; use one of {', '.join(ACTIONS)}")
    if not any(sides):
        return None
    try:
        findings = tuple(Finding(**found) for found in read_structure(row, "findings") or ())
        reasons = Outcome.of(Decision(findings=findings)).reasons
    except (TypeError, ValueError, AttributeError):
        raise row.error("'findings' is not as `records export` writes it") from None
    return Outcome(sides[0] or "allow", sides[1] or "allow", reasons)


async def stored_cases(store: Store, wanted: Filter, count: int) -> AsyncIterator[Case]:
    """The oldest `count` matches, since a busy proxy may add more for ever."""
    async for record in walk(store, wanted):
        if (count := count - 1) < 0:
            return
        yield _stored_case(record)


def _stored_case(record: Record) -> Case:
    return Case(
        record.fields.get("id", record.id),
        record.exchange if record.has_text else None,
        record.policy or "default",
        None if record.dataset else Outcome.of(record.exchange.decision),
        stored=True,
    )
