"""`sluicegate worker`: run judges apart from the proxy."""

import argparse

from sluicegate.cli import flags, store_flags


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Give it the proxy's configuration, so that it has the same judges."
    flags.add_config(parser)
    store_flags.add_store(parser)
    parser.add_argument(
        "--concurrency", type=flags.count, metavar="N", help="exchanges judged at once (16)"
    )
    parser.add_argument(
        "--metrics-host", default="127.0.0.1", metavar="H", help="for /metrics and /healthz"
    )
    parser.add_argument(
        "--metrics-port", type=int, metavar="P", help="by default, the first free one from 9464"
    )


async def run(args: argparse.Namespace) -> int:
    from sluicegate.app.worker_process import run_worker

    await run_worker(
        lambda: store_flags.store_config(args, args.config),
        concurrency=args.concurrency,
        host=args.metrics_host,
        port=args.metrics_port,
    )
    return 0
