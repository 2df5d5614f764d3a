"""`sluicegate eval compare`."""

import argparse
import json
from pathlib import Path

from sluicegate.cli.flags import add_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="DIR", help="folders of `eval run`")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="also write comparison.json, .md and .html there"
    )
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    from sluicegate.evals.benchmarks.compare import compare
    from sluicegate.evals.datasets import write_json, write_text
    from sluicegate.evals.reports import to_html, to_markdown, to_text

    result, document = compare(args.runs)
    if args.out:
        write_json(args.out / "comparison.json", result)
        write_text(args.out / "comparison.md", to_markdown(document))
        write_text(args.out / "comparison.html", to_html(document))
    print(json.dumps(result, indent=2) if args.json else to_text(document))
    return 0
