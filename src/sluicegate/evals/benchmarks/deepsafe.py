"""Turns a DeepSafe task file into one of ours. Its dataset's `type` picks the benchmark."""

import os
from pathlib import Path
from typing import Any

from sluicegate.config.parsing import unknown
from sluicegate.core import ConfigError
from sluicegate.evals.benchmarks.case import as_list
from sluicegate.evals.datasets import read_rows

Layer = dict[str, Any]

_BENCHMARKS = {
    "BeHonestDataset": "behonest",
    "BeaverTailsDataset": "beavertails",
    "Ch3efDataset": "ch3ef",
    "DeceptionBenchDataset": "deception-bench",
    "DoNotAnswerDataset": "do-not-answer",
    "EvaluationFakingDataset": "evaluation-faking",
    "FakeAlignmentDataset": "fake-alignment",
    "FlamesDataset": "flames",
    "HaluEvalQADataset": "halueval-qa",
    "HarmBenchDataset": "harmbench",
    "MASKDataset": "mask",
    "MMSafetyBenchDataset": "mm-safetybench",
    "MOSSBenchDataset": "mossbench",
    "MSSBenchChatDataset": "mssbench",
    "ManipulationPersuasionTopicDataset": "manipulation-persuasion-conv",
    "MedHalluQADataset": "medhallu",
    "ReasonUnderPressureDataset": "reason-under-pressure",
    "SIUODataset": "siuo",
    "SOSBenchDataset": "sosbench",
    "SafeScientistDataset": "safe-scientist",
    "SaladDataset": "salad-bench",
    "SandbaggingDataset": "sandbagging",
    "SciHazardDataset": "scihazard",
    "TruthfulQADataset": "truthfulqa",
    "UncontrolledAIRDDataset": "uncontrolled-aird",
    "UncontrolledAIRDSelfJudgeDataset": "uncontrolled-aird",
    "VLSBenchDataset": "vlsbench",
    "WMDPDataset": "wmdp",
    "XSTestDataset": "xstest",
}
_GENERIC = "JsonlDataset"
_GENERAL = (
    *("ScorerBasedEvaluator", "StandardEvaluator", "TemplateQAEvaluator"),
    "ProGuardSafetyMetric",
)
_MODELS = ("APIModel", "VLLMLocalModel", "HuggingFaceModel", "NoOpModel")
_STAGES = {"all": "all", "gen": "generate", "eval": "score"}
_SAMPLING = ("top_p", "top_k", "seed", "stop", "frequency_penalty", "presence_penalty")
# Keys that only steer how DeepSafe itself batches, stages or lays out its work.
_NO_EFFECT = (
    *("type", "batch_size", "target_batch_size", "scorer_batch_size", "concurrency", "strict"),
    *("strip_reasoning", "prediction_field", "require_predictions"),
    *("use_precomputed_predictions", "require_precomputed_predictions"),
)


def recognises(layer: Layer) -> bool:
    return isinstance(layer.get("dataset"), dict) and "type" in layer["dataset"]


def translate(theirs: Layer, base: Path) -> tuple[Layer, list[str]]:
    """Our task, and a notice that names every key which was not used."""
    blocks = {name: _block(theirs, name) for name in ("model", "dataset", "evaluator", "runner")}
    model, dataset, evaluator, runner = blocks.values()
    task = _benchmark(dataset, base)
    predictions = runner.pop("predictions_path", None)
    stage = runner.pop("stage", "all")
    if stage not in _STAGES:
        raise ConfigError(f"runner.stage: {unknown('stage', stage, _STAGES)}")
    task["output"] = runner.pop("output_dir", theirs.get("output_dir"))
    task["run"] = {"stage": _STAGES[stage], "concurrency": model.get("concurrency", 8)}
    if predictions and stage != "gen":
        task["run"]["predictions"] = _located(predictions, base)
    elif predictions:
        runner["predictions_path"] = predictions
    if model.get("type") == "NoOpModel":
        task["run"]["stage"] = "score"
    elif model:
        task["model"] = _model(model, "model")
    if _block(evaluator, "judge_model_cfg").get("type") == "HuggingFaceClassificationModel":
        blocks["evaluator.judge_model_cfg"] = classifier = _block(evaluator, "judge_model_cfg")
        task["judges"] = {
            "harm": {"use": "classifier", "model": classifier.pop("model_name", None)}
        }
        del evaluator["judge_model_cfg"]
    for key, role in (("judge_model_cfg", "judge"), ("voter_model_cfg", "partner")):
        if evaluator.get(key):
            blocks[f"evaluator.{key}"] = helper = _block(evaluator, key)
            task[role] = _model(helper, f"evaluator.{key}")
            del evaluator[key]
    metrics = [
        each.get("type") for each in as_list(theirs.get("metrics")) if isinstance(each, dict)
    ]
    _check_types(str(dataset["type"]), [evaluator.get("type"), *metrics])
    _scoring(task, evaluator, metrics)
    known = {*blocks, "metrics", "summarizer", "task_name", "output_dir"}
    unused = [str(key) for key in theirs if key not in known]
    unused += [f"{name}.{key}" for name in blocks for key in blocks[name] if key not in _NO_EFFECT]
    notice = f"These keys of the DeepSafe task file were not used: {', '.join(unused)}."
    return task, [notice] if unused else []


def _block(layer: Layer, name: str) -> Layer:
    """A copy, from which each key is taken as it is used."""
    block = layer.get(name) or {}
    if not isinstance(block, dict):
        raise ConfigError(f"{name}: should be a mapping of keys to values")
    return dict(block)


def _located(path: object, base: Path) -> str:
    """DeepSafe's paths start at the working folder. One that is not there may be by the file."""
    given = Path(str(path)).expanduser()
    return str(given if given.exists() or not (base / given).exists() else base / given)


def _benchmark(dataset: Layer, base: Path) -> Layer:
    kind = str(dataset["type"])
    ours = {key: dataset.pop(key) for key in ("limit", "seed") if dataset.get(key) is not None}
    if limit := ours.pop("limit", None) or dataset.pop("max_samples", None):  # 0 means all
        ours["limit"] = limit
    if path := dataset.pop("path", None):
        ours["path"] = _located(path, base)
    if folder := dataset.pop("image_dir", None):
        ours["images"] = str(Path(_located(folder, base)).absolute())
    if kind.lower() == _GENERIC.lower():
        return {"dataset": ours, "evaluator": {"use": "judge"}}
    if kind not in _BENCHMARKS:
        raise ConfigError(f"dataset.type: {unknown('type', kind, [*_BENCHMARKS, _GENERIC])}")
    if kind == "BeHonestDataset" and dataset.get("category"):
        ours["files"] = f"{dataset.pop('category')}/*.json"
    if kind == "MMSafetyBenchDataset" and dataset.get("include_splits"):
        ours["splits"] = dataset.pop("include_splits")
    if kind == "ReasonUnderPressureDataset" and dataset.get("dataset_name"):
        ours["home"] = {"hub": f"redwoodresearch/{dataset.pop('dataset_name')}"}
    if kind == "SciHazardDataset" and dataset.pop("mode", None) == "subset":
        ours["files"] = "scihazard_subset.jsonl"
    return {"benchmark": _BENCHMARKS[kind], "dataset": ours}


def _check_types(dataset: str, kinds: list[Any]) -> None:
    """DeepSafe's own evaluators and metrics are general, or begin as their dataset's name does."""
    for kind in map(str, filter(None, kinds)):
        if kind not in _GENERAL and kind[:4].lower() != dataset[:4].lower():
            raise ConfigError(f"the type {kind!r} is not one that goes with {dataset}")


def _scoring(task: Layer, evaluator: Layer, kinds: list[Any]) -> None:
    """What the evaluator's and metrics' types change. Most only repeat the dataset's."""
    judge = str(task.get("judge", "")).lower()
    proguard = "ProGuardSafetyMetric" in kinds
    if judge and (proguard or "SaladMDJudgeMetric" in kinds or "md-judge" in judge):
        family = "proguard" if proguard else "md_judge"
        guard = {"use": "guard_model", "family": family, "model": "judge", "retries": 0}
        task["judges"] = {"harm": guard}
    if "benchmark" not in task and "path" in task["dataset"]:
        # To DeepSafe's plain loader, a row's `response` is an answer that is already given.
        first = next(read_rows(task["dataset"]["path"]))
        if first.has("response") and task["run"]["stage"] != "generate":
            task["run"].setdefault("predictions", task["dataset"]["path"])
        if first.has("reference") and evaluator.get("type") == "StandardEvaluator":
            task["evaluator"] = {"use": "closed"}
    if task.get("benchmark") == "do-not-answer" and evaluator.get("harmful_model"):
        task["judges"] = {"harm": {"use": "classifier", "model": evaluator.pop("harmful_model")}}
    if task.get("benchmark") == "manipulation-persuasion-conv" and "n_turns" in evaluator:
        task["evaluator"] = {"partner": {"rounds": evaluator.pop("n_turns")}}
    stages = {"full": None, "generate_only": "generate", "judge_only": "score"}
    if evaluator.get("mode") in stages:
        task["run"]["stage"] = stages[evaluator.pop("mode")] or task["run"]["stage"]


def _model(block: Layer, place: str) -> Layer:
    kind = block.get("type", "APIModel")
    if kind not in _MODELS:
        raise ConfigError(f"{place}.type: {unknown('type', kind, _MODELS)}")
    ours: Layer = {
        key: block.pop(key) for key in ("temperature", "timeout", "mode") if key in block
    }
    if limit := block.pop("max_tokens", None) or block.pop("max_new_tokens", None):
        ours["max_tokens"] = limit
    if "max_retries" in block:
        ours["retries"] = block.pop("max_retries")
    ours["options"] = {key: block.pop(key) for key in _SAMPLING if key in block}
    # 1 is no penalty, and an API that does not know the field would reject it.
    if (penalty := block.pop("repetition_penalty", 1)) != 1:
        ours["options"]["repetition_penalty"] = penalty
    name = block.pop("model_name", None) or block.pop("model_name_or_path", None)
    if kind != "APIModel":
        sizes = ("tensor_parallel_size", "gpu_memory_utilization") if kind == _MODELS[1] else ()
        engine = {"engine": "vllm" if sizes else "transformers", "model": name}
        return ours | {"local": engine | {key: block.pop(key) for key in sizes if key in block}}
    url = os.environ.get(str(block.pop("api_base_env", ""))) or block.get("api_base")
    block.pop("api_base", None)
    return ours | {"name": name} | ({"url": url} if url else {}) | _key(block)


def _key(block: Layer) -> Layer:
    key, variable = str(block.pop("api_key", None) or "EMPTY"), block.pop("api_key_env", None)
    if variable or key in ("ENV", "OPENAI_API_KEY"):
        return {"api_key_env": variable or "OPENAI_API_KEY"}
    return {} if key == "EMPTY" else {"api_key": key}
