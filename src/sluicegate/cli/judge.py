"""`sluicegate judge`: one verdict for each saved exchange and judge."""

import argparse
import json
from pathlib import Path

from sluicegate.cli import flags
from sluicegate.cli.judge_flags import add_judge_flags, add_pace_flags, chosen_judges


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Without --judge: the policy's judges, by default refusal and harm. "
        "Run the same command again to resume, or to retry errors."
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="rows with prompt and response")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE.jsonl", help="where the verdicts go"
    )
    add_judge_flags(parser)
    add_pace_flags(parser)
    flags.add_json(parser)


async def run(args: argparse.Namespace) -> int:
    from sluicegate.evals.datasets import check_output
    from sluicegate.evals.judging import verdicts
    from sluicegate.evals.judging.report import verdict_blocks
    from sluicegate.evals.judging.results import summary_json
    from sluicegate.evals.reports import Document, to_text

    # A bad row must stop the run before a file is made or a model is paid.
    count = sum(
        1 for _ in map(verdicts.to_exchange, verdicts.saved_exchanges(args.file, args.limit))
    )
    async with chosen_judges(args, default=("refusal", "harm")) as judges:
        check_output(args.out, inputs=[args.file])
        with verdicts.verdict_journal(args.out) as journal:
            exchanges = verdicts.saved_exchanges(args.file, args.limit)
            await verdicts.judge_all(
                exchanges, judges, journal, count=count, concurrency=args.concurrency, rate=args.rps
            )
            summary = verdicts.summarise(journal.records())
    if args.json:
        result = {"out": str(args.out), "records": count, "judges": summary_json(summary)}
        print(json.dumps(result, indent=2))
    else:
        subtitle = f"{count:,} records judged into {args.out}"
        print(to_text(Document("Verdicts", list(verdict_blocks(summary)), subtitle)))
    return 0
