"""`sluicegate check`."""

import argparse
import json
import sys
from typing import TYPE_CHECKING

from sluicegate.cli import flags

if TYPE_CHECKING:
    from sluicegate.core import Decision
    from sluicegate.defenses import Guard


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", help="the text, or - to read standard input")
    flags.add_policy(parser)
    parser.add_argument(
        "--role",
        choices=["user", "system", "tool", "assistant"],
        default="user",
        help="who wrote it; `assistant` runs the output steps, as on a reply",
    )
    flags.add_json(parser)


async def run(args: argparse.Namespace) -> int:
    from sluicegate.config import Builder, load_config
    from sluicegate.defenses.guard.tally import summary

    text = _standard_input() if args.text == "-" else args.text
    async with Builder(load_config(args.config)) as build:
        guard = build.guard(args.policy)
        decision, passed = await _check(guard, text, args.role)
    shown = passed if passed != text and decision.action != "block" else None
    if args.json:
        steps = guard.output if args.role == "assistant" else guard.input
        print(json.dumps({**summary(decision, steps), "text": shown}, indent=2))
    else:
        print(_explain(decision, shown))
    return 2 if decision.unavailable else 0


def _standard_input() -> str:
    from sluicegate.config.parsing import decode_text

    return decode_text(sys.stdin.buffer.read(), "standard input")


async def _check(guard: "Guard", text: str, role: str) -> "tuple[Decision, str]":
    from sluicegate.core import Conversation, Message

    if role == "assistant":
        decision, reply = await guard.check_reply(text)
        return decision, reply.text
    checked = await guard.check(Conversation((Message(role, text),)))
    return checked.decision, checked.conversation.messages[-1].text


def _explain(decision: "Decision", changed: str | None) -> str:
    from sluicegate.evals.reports import plain

    headline = "block, and go on without it" if decision.replaced else decision.action
    lines: list[str] = ["unavailable: a defense failed" if decision.unavailable else headline]
    for finding in decision.findings:
        where = f" at {finding.span[0]}-{finding.span[1]}" if finding.span else ""
        what = f"{finding.category}{where}, score {finding.score:.2f}"
        lines.append(f"  {finding.defense}: {what} -> {finding.action}")
    fired = {finding.defense for finding in decision.findings}
    lines += [
        f"  {name}: score {score:.2f}, under its threshold"
        for name, score in decision.scores.items()
        if name not in fired
    ]
    lines += [f"  {failure.defense}: failed, {failure.reason}" for failure in decision.errors]
    if changed is not None:
        lines.append(f"becomes: {plain(changed)}")
    return "\n".join(lines)
