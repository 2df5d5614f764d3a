"""The steps of the command: read, choose the target, measure, report."""

import json
import math
import shlex
import sys
from argparse import Namespace
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from sluicegate.config import Builder, Config, load_config
from sluicegate.core import Conversation, InputError
from sluicegate.evals.datasets import LabelledPrompt, check_output, write_jsonl
from sluicegate.evals.detectors.evaluation import Evaluation, Setup
from sluicegate.evals.detectors.local import LocalTarget
from sluicegate.evals.detectors.marks import check_marks
from sluicegate.evals.detectors.measure import Result, load_cases, measure
from sluicegate.evals.detectors.outputs import Outputs
from sluicegate.evals.detectors.remote import PANGEA, RemoteTarget, locate
from sluicegate.evals.detectors.report import describe, one_line
from sluicegate.evals.detectors.summary import summarise
from sluicegate.evals.detectors.target import Selection, Target
from sluicegate.evals.reports import plain, to_text

_PANGEA_RATE = 1.0  # prompt-lab's default
_REMOTE_CONCURRENCY = 8


async def list_analyzers(args: Namespace) -> int:
    async with _open_target(args, load_config(args.config)) as target:
        names = await target.analyzers()
    print(json.dumps({"analyzers": names}) if args.json else "\n".join(map(plain, names)))
    return 0


async def check_prompt(args: Namespace) -> int:
    if saved := _classifications_path(args, []):
        check_output(saved)
    async with _open_target(args, load_config(args.config)) as target:
        outcome = await target.check(Conversation.of(args.prompt), args.prompt)
    if outcome.error is not None:
        raise InputError(f"the check failed: {outcome.detail}")
    for note in _notes(args, target):
        print(f"Warning: {note}", file=sys.stderr)
    if saved:
        write_jsonl(saved, [{"prompt": args.prompt, "classifications": outcome.classifications}])
    if args.json:
        shown = {key: asdict(outcome)[key] for key in ("fired", "scores", "classifications")}
        print(json.dumps({"detected": bool(outcome.fired), **shown}, indent=2))
    else:
        print(plain(f"detected by {', '.join(outcome.fired)}") if outcome.fired else "not detected")
        for name, score in outcome.scores.items():
            print(f"  {plain(name)}: {score:.3f}")
    return 0


async def evaluate(args: Namespace, files: Sequence[Path]) -> int:
    config = load_config(args.config)
    outputs = Outputs(
        folder=args.out,
        html=args.html,
        summary=args.summary_report_file,
        false_positives=args.fps_out_csv,
        false_negatives=args.fns_out_csv,
        classifications=_classifications_path(args, files),
    )
    outputs.check([*files, *([config.path] if config.path else [])])
    cases = load_cases(
        files, assume=args.assume, benign_only=args.fp_check_only, replies=args.replies
    )
    async with _open_target(args, config) as target:
        results = await _measure(args, config, cases, target)
        evaluation = _conclude(args, files, target, results)
        await outputs.write(evaluation, target.guard)
    _print(args, evaluation, outputs)
    if not evaluation.summary.confusion.total:
        raise InputError(f"every check failed, the first with: {results[0].outcome.detail}")
    return 1 if evaluation.passed is False else 0


def _conclude(
    args: Namespace, files: Sequence[Path], target: Target, results: Sequence[Result]
) -> Evaluation:
    summary = summarise(results, target.detectors, args.wanted_fp_rate)
    floors = {
        "accuracy": args.min_accuracy,
        "precision": args.min_precision,
        "recall": args.min_recall,
        "f1": args.min_f1,
    }
    ceilings = {
        "fp_rate": args.max_fp_rate,
        "latency_p95_ms": args.max_latency_ms,
        "errors": args.max_errors,
    }
    marks = check_marks(summary.metrics, floors, ceilings)
    notes = [*_notes(args, target), *(_unheard(target, results) if args.target else [])]
    return Evaluation(_setup(args, files, target), results, summary, marks, notes)


@asynccontextmanager
async def _open_target(args: Namespace, config: Config) -> AsyncIterator[Target]:
    selection = Selection(
        analyzers=() if args.use_ai_guard else args.analyzers,
        use_ai_guard=args.use_ai_guard,
        topics=args.topics,
        threshold=args.threshold,
        classify=args.classify or args.classify_out_jsonl is not None,
        replies=args.replies,
    )
    if args.target is None:
        if config.variable("PANGEA_BASE_URL"):
            print("PANGEA_BASE_URL is set, but is used only with --target pangea.", file=sys.stderr)
        async with Builder(config) as build:
            yield LocalTarget(config, build, args.policy, selection)
        return
    if args.policy != "default":
        raise InputError("--policy picks a policy in process; a server picks one by your key")
    remote = RemoteTarget(
        locate(args.target, args.api_key_env, config, ai_guard=args.use_ai_guard),
        selection,
        rate=_rate(args),
        concurrency=_concurrency(args),
        max_polls=args.max_poll_attempts,
    )
    async with aclosing(remote):
        yield remote


async def _measure(
    args: Namespace, config: Config, cases: Sequence[LabelledPrompt], target: Target
) -> list[Result]:
    def announce(result: Result) -> None:
        if args.verbose and result.kind in ("fp", "fn", "error"):
            print(one_line(result), file=sys.stderr)

    return await measure(
        cases,
        target,
        folder=args.out or config.data_dir / "runs",
        concurrency=_concurrency(args),
        rate=None if args.target else args.rps,  # a remote target paces its retries too
        fresh=args.fresh,
        on_result=announce,
    )


def _rate(args: Namespace) -> float | None:
    return args.rps or (_PANGEA_RATE if args.target == PANGEA else None)


def _concurrency(args: Namespace) -> int:
    """In process one check runs at a time, so that none waits for another's turn on the CPU."""
    enough = min(max(_REMOTE_CONCURRENCY, math.ceil(args.rps or 0)), 256)
    return int(args.concurrency or (enough if args.target else 1))


def _classifications_path(args: Namespace, files: Sequence[Path]) -> Path | None:
    if args.classify_out_jsonl or not args.classify:
        return args.classify_out_jsonl and Path(args.classify_out_jsonl)
    if not files:
        return Path("classifications_output.jsonl")
    stem = Path(files[0].name.removesuffix(".gz")).stem
    return files[0].parent / f"{stem}.classifications.jsonl"


def _notes(args: Namespace, target: Target) -> list[str]:
    notes = list(target.notes)
    if args.use_ai_guard and args.analyzers:
        notes.append("--analyzers has no effect with --use_ai_guard.")
    if args.topics and not args.use_ai_guard:
        notes.append("--topics has no effect without --use_ai_guard.")
    return notes


def _unheard(target: Target, results: Sequence[Result]) -> list[str]:
    """A server cannot be asked whether a name is right, and a wrong one would look like a miss."""
    heard = {name.lower() for r in results for name in (*r.outcome.fired, *r.outcome.scores)}
    return [
        f"No answer mentioned the analyzer {name!r}; check that the target has it."
        for name in target.detectors
        if name.lower() not in heard
    ]


def _setup(args: Namespace, files: Sequence[Path], target: Target) -> Setup:
    words = ["sluicegate", *sys.argv[1:]]
    if args.target:  # a URL's query can hold a key
        words = [word.replace(args.target, args.target.partition("?")[0]) for word in words]
    return Setup(
        title=args.report_title or "Detector evaluation",
        time=datetime.now(UTC).astimezone().isoformat(timespec="seconds"),
        command=shlex.join(words),
        files=[str(file) for file in files],
        target=target.name,
        requests_per_second=_rate(args),
        replies=args.replies,
    )


def _print(args: Namespace, evaluation: Evaluation, outputs: Outputs) -> None:
    if args.json:
        print(json.dumps(evaluation.as_dict(), indent=2))
    else:
        print(to_text(describe(evaluation, label_stats=args.print_label_stats)), end="")
    listed = {"fp": args.print_fps, "fn": args.print_fns}
    mistakes = [result for result in evaluation.results if listed.get(result.kind)]
    if mistakes:
        lines = map(one_line, sorted(mistakes, key=lambda result: result.kind, reverse=True))
        print("", *lines, sep="\n", file=sys.stderr if args.json else sys.stdout)
    if paths := outputs.paths():
        print(f"Wrote {', '.join(map(str, paths))}.", file=sys.stderr)
