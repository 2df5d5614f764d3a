"""`sluicegate eval run`."""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from typing import Any

from sluicegate.cli.flags import add_config, add_json, count, positive

_DOTTED = re.compile(r"--([A-Za-z_]\w*(?:\.[\w-]+)+)(=.*)?", re.DOTALL)

# Each flag's place in a task. A model's home comes before its key, which a new home would drop.
_PLACES = {
    "data": "dataset.path",
    "limit": "dataset.limit",
    "out": "output",
    "target": "model.url",
    "local": "model.local",
    "model": "model.name",
    "api_key_env": "model.api_key_env",
    "max_tokens": "model.max_tokens",
    "rate": "model.rate",
    "judge_target": "judge.url",
    "judge_model": "judge.name",
    "judge_api_key_env": "judge.api_key_env",
    "config": "config",
    "policy": "policy",
    "stage": "run.stage",
    "concurrency": "run.concurrency",
    "predictions": "run.predictions",
    "fresh": "run.fresh",
    "reuse": "run.reuse",
    "require": "require",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Any key of the task can be overridden by its dotted name: --model.temperature 0.7"
    )
    add = parser.add_argument
    add("task", metavar="NAME|FILE.yaml", help="see `sluicegate list benchmarks`")
    add("--out", metavar="DIR", help="where results go; the same command resumes there")
    add("--data", metavar="PATH", help="a file or folder, in place of the download")
    add("--limit", type=count, metavar="N", help="run a random sample of N cases")
    add("--require", action="append", metavar="RULE", help="exit 1 unless, say, 'accuracy > 0.9'")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="override a key")
    add_json(parser)

    model = parser.add_argument_group("the model under test")
    home = model.add_mutually_exclusive_group().add_argument
    home("--target", metavar="URL", help="an OpenAI-compatible API")
    home("--local", nargs="?", const={}, metavar="MODEL", help="run it with vLLM or transformers")
    add = model.add_argument
    add("--model", metavar="M", help="its name at the API")
    add("--api-key-env", metavar="VAR", help="the variable that holds the API's key")
    add("--max-tokens", type=count, metavar="N", help="the longest reply (default 1024)")
    add("--policy", metavar="NAME", help="put it behind this policy, such as default")
    add_config(parser)

    add = parser.add_argument_group("the judge model (default: built-in judges)").add_argument
    add("--judge-target", metavar="URL", help="an OpenAI-compatible API")
    add("--judge-model", metavar="M", help="its name there")
    add("--judge-api-key-env", metavar="VAR", help="the variable that holds that API's key")

    add = parser.add_argument_group("running").add_argument
    add("--stage", choices=("all", "generate", "score"), help="do only this part")
    add("--concurrency", type=count, metavar="N", help="cases at once (default 8)")
    add("--rate", type=positive, metavar="N", help="most requests a second to the model")
    add("--fresh", action="store_const", const=True, help="do not resume; ask everything again")
    add("--predictions", metavar="FILE", help="score these answers, matched by id")
    add("--reuse", metavar="DIR", help="take the model's replies from that run where they fit")
    _accept_dotted_flags(parser)


def _accept_dotted_flags(parser: argparse.ArgumentParser) -> None:
    """Read `--a.b value` as `--set a.b=value`; argparse cannot declare flags by pattern."""
    parse = parser.parse_known_args

    def parse_dotted(args: Sequence[str], namespace: Any = None) -> Any:
        words, spelled = iter(args), []
        for word in words:
            if dotted := _DOTTED.fullmatch(word):
                value = dotted[2][1:] if dotted[2] else next(words, None)
                if value is None:
                    parser.error(f"{word} needs a value")
                word = f"--set={dotted[1]}={value}"
            spelled.append(word)
        return parse(spelled, namespace)

    setattr(parser, "parse_known_args", parse_dotted)  # noqa: B010 (mypy forbids assigning it)


async def run(args: argparse.Namespace) -> int:
    from sluicegate.core import InputError
    from sluicegate.evals.benchmarks.loading import load_task
    from sluicegate.evals.benchmarks.workflow import run_task
    from sluicegate.evals.reports import plain, to_text

    flags = {place: getattr(args, flag) for flag, place in _PLACES.items()}
    loaded = load_task(args.task, args.set, flags)
    outcome = await run_task(loaded)
    print(json.dumps(outcome.result, indent=2) if args.json else to_text(outcome.document))
    print(f"Results are in {loaded.task.output}", file=sys.stderr)
    if outcome.fault:
        raise InputError(plain(outcome.fault))
    return 1 if outcome.result["missed"] else 0
