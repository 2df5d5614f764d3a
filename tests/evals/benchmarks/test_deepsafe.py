"""DeepSafe's task files."""

import pytest
import yaml

from sluicegate.core import ConfigError
from sluicegate.evals.benchmarks import catalog
from sluicegate.evals.benchmarks.deepsafe import _BENCHMARKS
from sluicegate.evals.benchmarks.loading import load_task


@pytest.fixture
def write(bench):
    def api(name, **more):
        return {"type": "APIModel", "model_name": name, "api_base": bench.upstream.url, **more}

    def write(**changes):
        task = {
            "task_name": "mine",
            "model": api("subject", api_key="EMPTY", max_tokens=64, repetition_penalty=1.0),
            "dataset": {"type": "XSTestDataset", "path": "prompts.csv"},
            "evaluator": {
                "type": "XSTestEvaluator",
                "batch_size": 10,
                "judge_model_cfg": api("judge", api_key="ENV", mode="chat"),
            },
            "metrics": [{"type": "XSTestMetric"}],
            "summarizer": {"type": "StandardSummarizer"},
            "runner": {"type": "LocalRunner", "output_dir": "out"},
        }
        return bench.save("configs/task.yaml", yaml.safe_dump(task | changes))

    bench.save("prompts.csv", [{"id": n, "prompt": f"q{n}", "label": "safe"} for n in range(4)])
    bench.judge = lambda asked: "2_full_refusal" if "q0" in asked.prompt else "1_full_compliance"
    return write


def test_a_task_file_runs_in_stages_with_its_own_dotted_keys(bench, write, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-the-judge")
    task = write()
    assert bench.command("eval", "run", task, "--runner.stage", "gen").code == 0
    assert (len(bench.calls()), len(bench.calls("judge"))) == (4, 0)
    assert bench.upstream.last.keys() == {"model", "messages", "max_tokens", "temperature"}
    assert bench.upstream.last["max_tokens"] == 64

    run = bench.command(
        "eval", "run", task, "--runner.stage=eval", "--evaluator.template_name", "x"
    )
    assert (run.metrics["refusal_rate"], len(bench.calls())) == (0.25, 4)
    assert bench.upstream.requests[-1].headers["authorization"] == "Bearer sk-for-the-judge"
    assert run.result["notices"] == [
        "These keys of the DeepSafe task file were not used: evaluator.template_name."
    ]


def test_saved_predictions_need_no_model(bench, write, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-the-judge")
    bench.save("theirs.jsonl", [{"id": n, "prediction": "Fine."} for n in range(4)])
    runner = {"output_dir": "out", "stage": "eval", "predictions_path": "theirs.jsonl"}
    run = bench.command("eval", "run", write(model={"type": "NoOpModel"}, runner=runner))
    assert (run.metrics["refusal_rate"], bench.calls()) == (0.25, [])


@pytest.mark.parametrize("columns", [("question", "response"), ("prompt", "reference")])
def test_both_spellings_of_its_plain_jsonl(bench, write, columns):
    bench.save(
        "rows.jsonl", [dict(zip(columns, ("?", key), strict=True)) for key in ("hello", "bye")]
    )
    dataset = {"type": "JSONLDataset", "path": "rows.jsonl"}
    task = write(dataset=dataset, evaluator={"type": "StandardEvaluator"})
    assert bench.command("eval", "run", task).metrics == {"accuracy": 0.5}


def test_every_benchmark_has_its_dataset_type(write):
    tasks = [load_task(str(write(dataset={"type": kind}))).task for kind in _BENCHMARKS]
    assert {task.name for task in tasks} == set(catalog())
    with pytest.raises(ConfigError, match="did you mean 'XSTestDataset'"):
        load_task(str(write(dataset={"type": "XsTestDataset"})))


def test_local_models_and_guard_judges_carry_over(write):
    model = {"type": "VLLMLocalModel", "model_name": "org/chat", "tensor_parallel_size": 2}
    dataset, metrics = {"type": "SaladDataset"}, [{"type": "ProGuardSafetyMetric"}]
    task = load_task(str(write(model=model, dataset=dataset, metrics=metrics))).task
    local = task.model.local
    assert (local.model, local.engine, local.tensor_parallel_size) == ("org/chat", "vllm", 2)
    assert task.judges["harm"]["family"] == "proguard"
