"""The flags that choose judges, for every command that runs them."""

import argparse
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from sluicegate.cli import flags

if TYPE_CHECKING:
    from sluicegate.evals.judging.choosing import ChosenJudge


def add_judge_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--judge",
        action="append",
        metavar="NAME",
        help="one of `list judges`, one of the policy's, or YAML such as "
        "'{use: rubric, file: mine.txt}'; repeatable",
    )
    parser.add_argument("--judge-url", metavar="URL", help="endpoint for judges that need a model")
    parser.add_argument("--judge-model", metavar="NAME", help="that model's name")
    parser.add_argument("--judge-key-env", metavar="VAR", help="variable that holds its key")
    flags.add_policy(parser)


def add_pace_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=flags.count, metavar="N", help="only the first N records")
    parser.add_argument(
        "--concurrency", type=flags.count, default=8, metavar="N", help="verdicts at once (8)"
    )
    parser.add_argument("--rps", type=flags.positive, metavar="N", help="verdicts a second at most")


@asynccontextmanager
async def chosen_judges(
    args: argparse.Namespace, *, default: Sequence[str]
) -> AsyncIterator[list["ChosenJudge"]]:
    """The judges of `--judge`; without it, those of the configuration file, or else `default`."""
    from sluicegate.config import Builder, load_config
    from sluicegate.evals.judging.choosing import choose, model_spec

    config = load_config(args.config)
    configured = [spec.name or spec.use for spec in config.policy(args.policy).judges]
    wanted = args.judge or (configured if config.path else None) or default
    model = model_spec(config, args.judge_url, args.judge_model, args.judge_key_env)
    async with Builder(config) as build:
        yield choose(wanted, config, args.policy, model, build)
