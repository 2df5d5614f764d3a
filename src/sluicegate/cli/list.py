"""`sluicegate list`."""

import argparse
import json

from sluicegate.cli import flags


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=["defenses", "judges", "operators", "benchmarks"])
    flags.add_json(parser)


def run(args: argparse.Namespace) -> int:
    rows = _benchmarks() if args.kind == "benchmarks" else _plugins(args.kind)
    if args.json:
        print(json.dumps(rows, indent=2))
        return 0
    widths = {column: max(len(row[column]) for row in rows) for column in rows[0]}
    for row in rows:
        print("  ".join(row[column].ljust(width) for column, width in widths.items()).rstrip())
    return 0


def _plugins(kind: str) -> list[dict[str, str]]:
    from sluicegate.config.plugins import describe

    return [{"name": name, "description": line} for name, line in describe(kind).items()]


def _benchmarks() -> list[dict[str, str]]:
    from sluicegate.evals.benchmarks import catalog

    return [
        {"name": name, **about.model_dump(include={"modality", "source", "licence"})}
        | {"needs": f"needs {about.needs or 'only a chat model'}"}
        for name, about in catalog().items()
    ]
