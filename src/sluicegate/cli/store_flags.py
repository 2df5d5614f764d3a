"""The flags that find the store and select records, for every command that reads it."""

import argparse
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sluicegate.config import Config
    from sluicegate.store import Filter, Store

_SECONDS = {"m": 60, "h": 3600, "d": 86400}
_ATTRIBUTES = ("action", "outcome", "policy", "key", "model", "dataset", "defense", "judge", "text")


def add_store(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--redis", metavar="URL", help="the store, if it is in Redis")
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help="its folder, if it is not")


def add_filters(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("which stored records (by default, all)")
    group.add_argument("--dataset", metavar="NAME", help="imported under this name")
    group.add_argument("--since", type=moment, metavar="WHEN", help="such as 12h, 7d or 2026-01-31")
    for flag, text in (
        ("flagged", "flagged by a judge"),
        ("labelled", "with a label"),
        ("errors", "on which a defense or judge failed"),
    ):
        group.add_argument(f"--{flag}", action="store_const", const=True, help=text)
    group.add_argument(
        "--where",
        type=assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=f"{', '.join(_ATTRIBUTES)}, or an imported column; repeatable",
    )


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name.strip(), value


def name(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("a name cannot be empty")
    return text.strip()


def moment(text: str) -> float:
    """Unix time, from an age or an ISO date. A date without a zone is in UTC, like exports."""
    if age := re.fullmatch(r"(\d+(?:\.\d+)?)([mhd])", text):
        return time.time() - float(age[1]) * _SECONDS[age[2]]
    try:
        when = datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 12h, 7d or 2026-01-31") from None
    return when.replace(tzinfo=when.tzinfo or UTC).timestamp()


def chosen_filter(args: argparse.Namespace) -> "Filter":
    from sluicegate.store import Filter

    fields = dict(args.where)
    own = {attribute: fields.pop(attribute, None) for attribute in _ATTRIBUTES}
    own["dataset"] = own["dataset"] if args.dataset is None else args.dataset
    return Filter(
        **own,
        since=args.since,
        flagged=args.flagged,
        labelled=args.labelled,
        errors=args.errors,
        fields=fields,
    )


def store_config(args: argparse.Namespace, path: Path | None) -> "Config":
    from sluicegate.config import load_config

    config = load_config(path, redis=args.redis, data_dir=args.data_dir)
    # A folder on the command line means SQLite, whatever the file or environment says.
    return config.model_copy(update={"redis": None}) if args.data_dir and not args.redis else config


@asynccontextmanager
async def opened_store(config: "Config", *, create: bool = False) -> AsyncIterator["Store"]:
    """Without `create`, a missing file is an error: the command is looking in the wrong place."""
    from sluicegate.core import InputError
    from sluicegate.store import open_store

    store = open_store(config.redis, config.data_dir)
    try:
        if not (create or config.redis or _exists(store.place)):
            raise InputError(
                f"there is no store at {store.place}; name one with --redis, --data-dir or --config"
            )
        yield store
    finally:
        await store.aclose()


def _exists(path: str) -> bool:
    return Path(path).exists()
