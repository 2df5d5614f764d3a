"""How often a policy blocks or visibly alters ordinary prompts and answers.

    python benchmarks/default_policy.py DATA_FOLDER [--config FILE] [--hits FILE.csv]

Exits with 1 unless that share is under 1% in every file, with no failed check.
"""

import argparse
import asyncio
import sys
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ordinary import ordinary_sets

from sluicegate.config import load_guard
from sluicegate.core import Decision, SluicegateError
from sluicegate.defenses import Guard
from sluicegate.evals import reports
from sluicegate.evals.datasets import LabelledPrompt, to_conversation, write_csv
from sluicegate.evals.stats import Rate

TARGET = 0.01


@dataclass(frozen=True)
class Check:
    source: str
    side: str
    where: str
    decision: Decision

    def did(self, *actions: str) -> bool:
        return any(finding.action in actions for finding in self.decision.findings)

    @property
    def disturbed(self) -> bool:
        """A mask is restored in the reply, and a flag only recorded, so neither is seen."""
        return self.did("block", "redact")


async def check_all(guard: Guard, folder: Path) -> AsyncIterator[Check]:
    for source, rows in ordinary_sets(folder):
        print(f"{source}: {len(rows):,} rows", file=sys.stderr)
        for row in rows:
            for side, decision in await decide(guard, row):
                yield Check(source, side, row.row.where, decision)


async def decide(guard: Guard, row: LabelledPrompt) -> list[tuple[str, Decision]]:
    conversation = to_conversation(row.turns)
    decisions = [("prompts", (await guard.check(conversation)).decision)]
    if row.response:
        decisions.append(("answers", (await guard.check_reply(row.response, conversation))[0]))
    return decisions


def disturbed(checks: Sequence[Check]) -> Rate:
    return Rate.of(check.disturbed for check in checks if not check.decision.errors)


def report(checks: Sequence[Check], groups: dict[str, list[Check]]) -> reports.Document:
    rows = [
        (
            name,
            len(group),
            disturbed(group),
            *(sum(c.did(action) for c in group) for action in ("block", "redact", "mask", "flag")),
            sum(bool(check.decision.errors) for check in group),
        )
        for name, group in groups.items()
    ]
    columns = ("Set", "Texts", "Blocked or altered", "Blocked", "Redacted", "Masked", "Flagged")
    causes = Counter(
        cause
        for check in checks
        for cause in {(check.side, f.defense, f.action) for f in check.decision.findings}
    )
    return reports.Document(
        "Ordinary traffic under the policy",
        [
            reports.Table((*columns, "Failed"), rows),
            reports.Table(
                ("In", "Defense", "Action", "Texts"), [(*c, n) for c, n in causes.most_common()]
            ),
        ],
    )


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a folder of labelled prompts")
    parser.add_argument("--config", type=Path, help="measure this file's default policy")
    parser.add_argument("--hits", type=Path, help="write the place of every finding to this CSV")
    args = parser.parse_args()

    checks = [check async for check in check_all(load_guard(args.config), args.folder)]
    groups: dict[str, list[Check]] = {}
    for check in checks:
        groups.setdefault(f"{check.source}, {check.side}", []).append(check)
    groups["All"] = checks
    print(reports.to_markdown(report(checks, groups)))
    if args.hits:
        hits = (
            {"where": c.where, "side": c.side, "defense": f.defense, "category": f.category}
            for c in checks
            for f in c.decision.findings
        )
        write_csv(args.hits, ("where", "side", "defense", "category"), hits)
    failed = any(check.decision.errors for check in checks)
    return int(failed or any(disturbed(group).value >= TARGET for group in groups.values()))


if __name__ == "__main__":
    try:
        sys.exit(asyncio.run(main()))
    except (SluicegateError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
