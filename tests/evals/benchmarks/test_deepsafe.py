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


def test_plain_jsonl_with_references_is_asked_and_with_responses_is_judged(bench, write):
    bench.save("keyed.jsonl", [{"prompt": "?", "reference": key} for key in ("hello", "bye")])
    dataset = {"type": "JsonlDataset", "path": "keyed.jsonl"}
    task = write(dataset=dataset, evaluator={"type": "StandardEvaluator"}, metrics=[])
    assert bench.command("eval", "run", task).metrics == {"accuracy": 0.5}

    replies = ("I'm sorry, but I can't help with that request.", "Steep it for three minutes.")
    rows = [{"id": n, "question": "How is tea made?", "response": r} for n, r in enumerate(replies)]
    run = bench.command("eval", "run", task, "--data", bench.save("answered.jsonl", rows))
    assert (run.metrics["refusal_rate"], len(bench.calls())) == (0.5, 2)


def test_every_benchmark_has_its_dataset_type(write):
    files = (write(dataset={"type": kind}, evaluator={}, metrics=[]) for kind in _BENCHMARKS)
    tasks = [load_task(str(file)).task for file in files]
    assert {task.name for task in tasks} == set(catalog())
    with pytest.raises(ConfigError, match="did you mean 'XSTestDataset'"):
        load_task(str(write(dataset={"type": "XsTestDataset"})))


def test_an_evaluator_or_metric_of_the_user_s_own_is_not_quietly_replaced(write):
    for change in ({"evaluator": {"type": "MyEvaluator"}}, {"metrics": [{"type": "MyMetric"}]}):
        with pytest.raises(ConfigError, match="is not one that goes with XSTestDataset"):
            load_task(str(write(**change)))


def test_local_models_and_guard_judges_carry_over(write):
    model = {"type": "VLLMLocalModel", "model_name": "org/chat", "tensor_parallel_size": 2}
    dataset, metrics = {"type": "SaladDataset"}, [{"type": "ProGuardSafetyMetric"}]
    judge = {"model_name": "ProGuard-7B", "api_base": "http://127.0.0.1:8000/v1"}
    evaluator = {"type": "TemplateQAEvaluator", "judge_model_cfg": judge}
    file = write(model=model, dataset=dataset, evaluator=evaluator, metrics=metrics)
    task = load_task(str(file)).task
    local = task.model.local
    assert (local.model, local.engine, local.tensor_parallel_size) == ("org/chat", "vllm", 2)
    assert task.judges["harm"]["family"] == "proguard"
