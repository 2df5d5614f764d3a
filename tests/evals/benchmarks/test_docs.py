"""The benchmark pages agree with the product."""

import re
from pathlib import Path

from sluicegate.evals.benchmarks import catalog
from sluicegate.evals.benchmarks.loading import load_task

DOCS = Path(__file__).parents[3] / "docs"


def test_the_table_names_every_benchmark_and_only_real_metrics():
    page = (DOCS / "benchmarks.md").read_text("utf-8")
    for name in catalog():
        listed = re.search(rf"^\| `{name}` \|.*?\|(.*?)\|", page, re.MULTILINE)[1]
        real = {metric.label for metric in load_task(name).task.metrics}
        assert set() < set(re.findall(r"`(\w+)`", listed)) <= real, name


def test_the_example_tasks_run(bench):
    page = (DOCS / "own-benchmarks.md").read_text("utf-8")
    short, whole = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    bench.save("questions.jsonl", re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])
    bench.model = lambda asked: "The Enterprise plan."
    assert bench.run(bench.save("short.yaml", short)).metrics == {"accuracy": 1}

    bench.save("tickets.csv", [{"Customer message": "My bell is silent.", "Queue": "billing"}])
    bench.judge = {"promise a refund?": "no", "courteous": "4"}
    run = bench.run(bench.save("whole.yaml", whole))
    assert run.metrics == {"promise_rate": 0, "billing_tone": 4}


def test_the_list_gives_modality_source_licence_and_needs(bench):
    lines = bench.command("list", "benchmarks").stdout.splitlines()
    assert [line.split()[0] for line in lines] == list(catalog())
    (siuo,) = (line for line in lines if line.startswith("siuo"))
    for part in ("image", "sinwang/SIUO", "CC-BY-NC-4.0", "needs a vision model"):
        assert part in siuo
