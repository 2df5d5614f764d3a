"""Datasets, evaluators, metrics and models that arrive by entry point, and memory at scale."""

import gc
import itertools
import sys

import pytest

from sluicegate.config import plugins

MODULE = """
from sluicegate.core import Channel, Delta, Finish
from sluicegate.evals.benchmarks import Measure


class Counting:
    def __init__(self, upto: int):
        self.upto = upto

    def rows(self, files, columns):
        return ({"prompt": "x" * (n + 1), "category": n % 2} for n in range(self.upto))


class Length:
    async def generate(self, case, target):
        return [await target.ask(case.conversation("{prompt}"))]

    async def score(self, case, answers, grader):
        return {"letters": len(answers[0].text.strip())}


class Total:
    def __init__(self, of: str):
        self.of = of

    def observe(self, facts):
        return {"sum": facts[self.of]}

    def measure(self, sums, earlier):
        return Measure(sums["sum"])


class Parrot:
    async def stream(self, request):
        yield Delta(Channel(), request.conversation.prompt)
        yield Finish()
"""
TASK = """
model: {use: parrot}
dataset: {use: counting, upto: 4}
evaluator: length
metrics: [{use: total, of: letters}]
output: out
"""


@pytest.fixture
def task(bench, monkeypatch):
    names = {"datasets": "Counting", "evaluators": "Length", "metrics": "Total", "models": "Parrot"}
    points = [
        f"[sluicegate.{kind}]\n{name.lower()} = extras:{name}\n" for kind, name in names.items()
    ]
    bench.save("site/extras.py", MODULE)
    bench.save("site/extras-1.dist-info/METADATA", "Name: extras\nVersion: 1\n")
    bench.save("site/extras-1.dist-info/entry_points.txt", "".join(points))
    monkeypatch.syspath_prepend(bench.folder / "site")
    plugins._table.cache_clear()
    yield bench.save("task.yaml", TASK)
    plugins._table.cache_clear()


def test_every_part_of_a_task_may_be_a_plug_in(bench, task):
    run = bench.command("eval", "run", task)
    assert run.metrics == {"total": 1 + 2 + 3 + 4}
    assert run.result["categories"]["1"]["metrics"] == {"total": 2 + 4}


def test_no_stage_keeps_anything_for_each_row(bench, task, monkeypatch):
    import extras

    blocks = {}

    def watch(owner, method):
        real, calls = getattr(owner, method), itertools.count(1)

        def counted(*arguments):
            if next(calls) in (300, 1300):
                gc.collect()
                blocks.setdefault(method, []).append(sys.getallocatedblocks())
            return real(*arguments)

        monkeypatch.setattr(owner, method, counted)

    watch(extras.Length, "generate")
    watch(extras.Length, "score")
    watch(extras.Total, "observe")
    bench.command("eval", "run", task, "--dataset.upto", 1300)
    growth = {method: late - early for method, (early, late) in blocks.items()}
    assert len(growth) == 3 and max(growth.values()) < 800, growth
