"""`sluicegate records export`: write stored exchanges, labels and verdicts to a file."""

import argparse
import json
import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

from sluicegate.cli import flags, store_flags


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help=".csv, .json or .jsonl; by default, standard output",
    )
    parser.add_argument(
        "--format", choices=("csv", "json", "jsonl"), help="where the file's name does not say"
    )
    parser.add_argument(
        "--for",
        dest="reader",
        choices=("train", "detectors", "judges"),
        help="only labelled rows, as `train`, `eval detectors` or `eval judges` reads them",
    )
    parser.add_argument(
        "--rater",
        metavar="NAME",
        help="for train or detectors: this person's or judge's labels, not the people's majority",
    )
    flags.add_config(parser)
    store_flags.add_store(parser)
    flags.add_json(parser)
    store_flags.add_filters(parser)


async def run(args: argparse.Namespace) -> int:
    from sluicegate.core import InputError
    from sluicegate.evals.datasets import check_output
    from sluicegate.evals.records.examples import tasks_of
    from sluicegate.evals.records.exporting import export, format_of, printed_file, shape_for
    from sluicegate.evals.reports import counted
    from sluicegate.store import walk

    if args.rater and args.reader not in ("train", "detectors"):
        raise InputError("--rater needs --for train or --for detectors")
    config = store_flags.store_config(args, args.config)
    kind = args.format or (format_of(args.out) if args.out else "json" if args.json else "jsonl")
    shape = shape_for(args.reader, tasks_of(config), args.rater)
    async with store_flags.opened_store(config) as store:
        with nullcontext(args.out) if args.out else printed_file() as out:
            check_output(out, inputs=[] if config.redis else [store.place])
            records = walk(store, store_flags.chosen_filter(args))
            result = await export(records, shape, out, kind, may_be_empty=not args.reader)
    if args.json and args.out:
        print(json.dumps({"out": str(out), **asdict(result)}, indent=2))
        return 0
    summary = f"Wrote {counted(result.rows, 'row')} to {args.out or 'stdout'} from {store.place}."
    if result.left_out:
        summary += f" Left out for lack of text or a label: {counted(result.left_out, 'record')}."
    print(summary, file=sys.stdout if args.out else sys.stderr)
    return 0
