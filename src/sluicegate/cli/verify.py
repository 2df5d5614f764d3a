"""`sluicegate verify`."""

import argparse
import json
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING

from sluicegate.cli import flags

if TYPE_CHECKING:
    from sluicegate.app.verify.coverage import Cell

_MARKS = {"covered": "ok", "failed": "FAILED", "unverified": "unverified"}


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_config(parser)
    parser.add_argument("--policy", metavar="NAME", help="only this policy (default: all)")
    parser.add_argument(
        "--plant",
        type=_plant,
        action="append",
        default=[],
        metavar="STEP=TEXT",
        help="a text that must trip this step, in place of the built-in ones; may be repeated",
    )
    flags.add_json(parser)


def _plant(text: str) -> tuple[str, str]:
    step, _, value = text.partition("=")
    if not (step and value):
        raise argparse.ArgumentTypeError("write it as STEP=TEXT")
    return step, value


async def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from sluicegate.app.verify.coverage import verify
    from sluicegate.config import load_config

    config = load_config(args.config)
    used = dict.fromkeys([*config.policies, *(key.policy for key in config.keys)])
    given: dict[str, list[str]] = {}
    for step, text in args.plant:
        given.setdefault(step, []).append(text)
    cells = []
    with tqdm(desc="verifying", unit=" fields", disable=None, leave=False) as progress:
        async for cell in verify(config, [args.policy] if args.policy else list(used), given):
            cells.append(cell)
            progress.update()
    totals = {status: sum(cell.status == status for cell in cells) for status in _MARKS}
    passed = totals["covered"] == len(cells)
    if args.json:
        print(json.dumps({"passed": passed, **totals, "cells": list(map(asdict, cells))}, indent=2))
    else:
        print(_report(cells))
        print(", ".join(f"{count} {status}" for status, count in totals.items()) + ".")
    return 0 if passed else 1


def _report(cells: "list[Cell]") -> str:
    from sluicegate.evals.reports import Document, Paragraph, Section, Table, to_text

    sections = []
    for policy, direction in dict.fromkeys((cell.policy, cell.direction) for cell in cells):
        own = [cell for cell in cells if (cell.policy, cell.direction) == (policy, direction)]
        grid: dict[tuple[str, ...], dict[str, str]] = {}
        for cell in own:
            row = grid.setdefault(
                (cell.route, "stream" if cell.stream else "whole", cell.field), {}
            )
            column = f"{cell.defense} ({cell.action})"
            # Two steps of one name share a column, and the worse result shows.
            row[column] = _MARKS[cell.status] if row.get(column, "ok") == "ok" else row[column]
        columns = list(dict.fromkeys(column for row in grid.values() for column in row))
        rows = [
            [*place, *(row.get(column, "-") for column in columns)] for place, row in grid.items()
        ]
        problems = Counter(
            f"{cell.defense}: {cell.detail}" for cell in own if cell.status != "covered"
        )
        notes = [Paragraph(f"{problem} ({count} places)") for problem, count in problems.items()]
        table = Table(["route", "mode", "field", *columns], rows)
        sections.append(Section(f"Policy {policy}, {direction}", [table, *notes]))
    return to_text(Document("Coverage", sections or [Paragraph("No defense is configured.")]))
