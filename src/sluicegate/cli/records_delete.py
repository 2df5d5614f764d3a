"""`sluicegate records delete`: remove records, also those that would never expire."""

import argparse
import json

from sluicegate.cli import flags, store_flags

_BATCH = 500


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="an x-sluicegate-id or a record_id")
    parser.add_argument("--yes", action="store_true", help="delete; without it, only count")
    flags.add_config(parser)
    store_flags.add_store(parser)
    flags.add_json(parser)
    store_flags.add_filters(parser)


async def run(args: argparse.Namespace) -> int:
    from sluicegate.evals.reports import counted
    from sluicegate.store import walk

    wanted = store_flags.chosen_filter(args)
    deleted = 0
    async with store_flags.opened_store(store_flags.store_config(args, args.config)) as store:
        if args.ids:
            ids = [record.id for record in await store.get(args.ids) if wanted.matches(record)]
        else:
            ids = [record.id async for record in walk(store, wanted, text=False)]
        for start in range(0, len(ids) if args.yes else 0, _BATCH):
            deleted += await store.delete(ids[start : start + _BATCH])
    if args.json:
        print(json.dumps({"matched": len(ids), "deleted": deleted}, indent=2))
    elif args.yes:
        print(f"Deleted {counted(deleted, 'record')} from {store.place}.")
    else:
        print(f"Add --yes to delete {counted(len(ids), 'record')} from {store.place}.")
    return 0
