"""The `sluicegate` command. Only the chosen subcommand's module is imported.

Each such module has `configure(parser)`, which adds its flags, and `run(args)`, which returns the
exit code and may be a coroutine function.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

_GROUPS = {
    "eval": "Measure detectors, judges and models.",
    "records": "Keep, label and export exchanges.",
}
_COMMANDS = {
    "serve": "Run the proxy.",
    "worker": "Run judges apart from the proxy.",
    "check": "Show what a policy does with one text, and why.",
    "verify": "Prove which defense covers which route, stream mode and field.",
    "eval detectors": "Measure defenses on labelled prompts.",
    "eval judges": "Measure judges against labels and against each other.",
    "eval run": "Run a safety benchmark.",
    "eval compare": "Compare benchmark runs in one leaderboard.",
    "judge": "Judge saved exchanges.",
    "attack": "Test your own deployment adaptively.",
    "records import": "Add exchanges from a file to the store.",
    "records label": "Label stored exchanges by hand or with a judge.",
    "records export": "Write stored exchanges, labels and verdicts to a file.",
    "records delete": "Remove stored exchanges, labelled and imported ones too.",
    "train": "Fit the built-in detectors, on public data or your own.",
    "replay": "Show what a policy change would newly block or allow.",
    "list": "List defenses, judges, operators or benchmarks.",
}


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"sluicegate {version('sluicegate')}")
        parser.exit()


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    # Abbreviated flags are off: each would be a promise that a later flag could break.
    root = argparse.ArgumentParser(
        prog="sluicegate",
        description="An OpenAI-compatible guarded proxy.",
        epilog="Exit codes: 0 done, 1 a requested threshold was missed, 2 bad input.",
        allow_abbrev=False,
    )
    root.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    menus = {"": root.add_subparsers(metavar="COMMAND", required=True)}
    for command, summary in _COMMANDS.items():
        group, _, name = command.rpartition(" ")
        if group not in menus:
            parent = menus[""].add_parser(group, help=_GROUPS[group], description=_GROUPS[group])
            menus[group] = parent.add_subparsers(metavar="COMMAND", required=True)
        parser = menus[group].add_parser(
            name, help=summary, description=summary, allow_abbrev=False
        )
        words = command.split()
        if list(argv[: len(words)]) == words:
            module = import_module("sluicegate.cli." + "_".join(words))
            module.configure(parser)
            parser.set_defaults(run_command=module.run)
    return root


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # users' text on a narrow terminal
    args = _parser(argv).parse_args(argv)

    import asyncio

    from sluicegate.core.errors import SluicegateError

    try:
        outcome = args.run_command(args)
        return int(asyncio.run(outcome) if asyncio.iscoroutine(outcome) else outcome)
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted. Keep the exit flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (SluicegateError, OSError) as error:
        print(f"sluicegate: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("sluicegate: interrupted", file=sys.stderr)
        return 130
