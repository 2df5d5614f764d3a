"""`sluicegate records import`: add a file of exchanges to the store."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from sluicegate.cli import flags, store_flags


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A bad row stores nothing. Importing a file again only updates its labels."
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="rows with prompt and response; Princeton; Penn"
    )
    parser.add_argument(
        "--dataset",
        type=store_flags.name,
        metavar="NAME",
        help="by default a `dataset` column, or the file's name",
    )
    parser.add_argument(
        "--set",
        type=store_flags.assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a column for every row, such as model_id=1; repeatable",
    )
    parser.add_argument(
        "--rater",
        type=store_flags.name,
        default="imported",
        metavar="NAME",
        help="whose labels the file holds, where it does not say",
    )
    parser.add_argument("--unmasked", action="store_true", help="keep PII and secrets as they are")
    flags.add_config(parser)
    store_flags.add_store(parser)
    flags.add_json(parser)


async def run(args: argparse.Namespace) -> int:
    from sluicegate.defenses.scrub import Scrubber
    from sluicegate.evals.records.importing import import_records, read_records
    from sluicegate.evals.reports import counted, plain

    config = store_flags.store_config(args, args.config)
    records = read_records(args.file, dataset=args.dataset, fields=dict(args.set), rater=args.rater)
    async with store_flags.opened_store(config, create=True) as store:
        result = await import_records(store, records, None if args.unmasked else Scrubber())
    if args.json:
        print(json.dumps(asdict(result), indent=2))
        return 0
    datasets = plain(", ".join(result.datasets))
    print(
        f"Imported {counted(result.added, 'record')} as dataset {datasets} into {store.place}; "
        f"{result.already_stored:,} stored already; {counted(result.labels, 'label')} set."
    )
    if result.masked:
        print(
            f"PII, secrets or pictures are masked in {counted(result.masked, 'record')}. To keep "
            "them, remove the dataset with `records delete` and import it with --unmasked."
        )
    return 0
