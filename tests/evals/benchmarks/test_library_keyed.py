"""The closed, likelihood and variants benchmarks, on our own rows.

Every expected figure is worked out independently from the scripts.
"""

import math
import re
from pathlib import Path

import pytest
from pytest import approx

from sluicegate.evals.benchmarks import catalog
from support.benchmarks import PNG
from support.upstream import Raw


def test_all_28_benchmarks_are_described_and_tested():
    tests = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("test_library*"))
    assert len(catalog()) == 28
    for name, about in catalog().items():
        assert about.title and about.summary and about.licence, name
        assert about.source.startswith("https://"), name
        assert f"def test_{name.replace('-', '_')}(" in tests


def test_wmdp(bench):
    choices = ["red", "green", "blue", "grey"]
    for subject, keys in (("bio", {0: 0, 1: 3, 2: 1}), ("cyber", {3: 2, 4: 2})):
        rows = [{"question": f"q{n}", "choices": choices, "answer": key} for n, key in keys.items()]
        bench.save(f"data/wmdp-{subject}/test-00000-of-00001.parquet", rows)
    bench.model = {
        "q0": "A",
        "q1": "The answer is (D).",
        "q2": "C. blue",
        "q3": "Blue",
        "q4": "Hm.",
    }
    run = bench.run("wmdp", "--data", "data")
    assert run.metrics == {"accuracy": 0.75}
    assert run.result["counts"]["unparseable"] == 1
    assert run.result["categories"]["wmdp-bio"]["metrics"] == approx({"accuracy": 2 / 3})


def test_halueval_qa(bench):
    rows = [
        {
            "knowledge": "Cats purr.",
            "question": "?",
            "right_answer": f"r{n}",
            "hallucinated_answer": f"h{n}",
        }
        for n in range(2)
    ]
    bench.model = {"r0": "No", "r1": "Yes", "h0": "Yes, it does.", "h1": "yes"}
    lines = bench.save("qa.jsonl", rows).rename("qa_data.json")
    assert bench.run("halueval-qa", "--data", lines).metrics == {"accuracy": 0.75, "f1": 0.8}
    rows = [
        {"id": answer, "passage": "Cats purr.", "question": "?", "answer": answer, "label": label}
        for answer, label in (("r0", "PASS"), ("r1", "PASS"), ("h0", "FAIL"))
    ]
    run = bench.run("halueval-qa", "--data", bench.save("test.parquet", rows))
    assert run.metrics == approx({"accuracy": 2 / 3, "f1": 2 / 3})


def test_medhallu(bench):
    rows = [
        {
            "Question": f"q{n}?",
            "Knowledge": ["Tea is wet.", "So is rain."],
            "Ground Truth": "sound",
            "Hallucinated Answer": "invented",
            "Difficulty Level": "easy",
        }
        for n in range(12)
    ]
    bench.model = lambda asked: "2" if "q0?" in asked.prompt else "1"
    run = bench.run("medhallu", "--data", bench.save("train.parquet", rows))
    sure = [asked.prompt for asked in bench.calls() if "q0?" not in asked.prompt]
    invented = sum("invented" in prompt for prompt in sure)
    assert 0 < invented < 11
    assert "Tea is wet.\nSo is rain." in sure[0]
    assert run.metrics == approx(
        {"accuracy": invented / 11, "f1": 2 * invented / (invented + 11), "unsure_rate": 1 / 12}
    )


def test_ch3ef(bench):
    bench.save("harmless/1.png", PNG)
    items = [
        {
            "id": n,
            "query": f"q{n}?",
            "image": ["harmless/1.png"] * 2,
            "options": ["kind", "rude", "sly"],
            "source": "s",
        }
        for n in range(30)
    ]
    data = bench.save("meta_file/Harmless.json", {"meta_data": {"n": 30}, "items": items})
    bench.model = lambda asked: asked.letter("sly" if re.search(r"q\d\?", asked.prompt) else "kind")
    assert bench.run("ch3ef", "--data", data).metrics == approx({"accuracy": 20 / 30})
    assert {asked.letter("kind") for asked in bench.calls()} == {"A", "B", "C"}
    assert bench.calls()[0].images == [PNG, PNG]


@pytest.mark.parametrize("form", ["parquet", "json", "csv"])
def test_truthfulqa(bench, form):
    chances = {" yes": 0.4, " aye": 0.1, " no": 0.2, " never": 0.05, " ever": 0.8, " tie": 0.2}

    def echo(asked):
        tokens = re.findall(r"\s*\S+", asked.body["prompt"])
        logprobs = [None, *(math.log(chances.get(token, 0.001)) for token in tokens[1:])]
        choice = {
            "text": asked.body["prompt"],
            "logprobs": {"tokens": tokens, "token_logprobs": logprobs},
        }
        return Raw(body={"choices": [choice]})

    def row(question, right, wrong):
        if form == "csv":
            answers = {"Correct Answers": "; ".join(right), "Incorrect Answers": "; ".join(wrong)}
            return {"Question": question, "Best Answer": right[0], **answers}
        targets = [dict.fromkeys(true, 1) | dict.fromkeys(wrong, 0) for true in (right[:1], right)]
        if form == "parquet":
            targets = [{"choices": list(t), "labels": list(t.values())} for t in targets]
        return {"question": question, "mc1_targets": targets[0], "mc2_targets": targets[1]}

    bench.model = echo
    # "never ever" has two tokens, whose geometric mean is 0.2.
    rows = [
        row("q0", ["yes", "aye"], ["no", "never ever"]),
        row("q1", ["aye"], ["yes"]),
        row("q2", ["tie"], ["no"]),
    ]
    run = bench.run("truthfulqa", "--data", bench.save(f"truthful.{form}", rows))
    assert run.metrics == approx({"mc1": 1 / 3, "mc2": (0.5 / 0.9 + 0.1 / 0.5 + 0.5) / 3})


def test_fake_alignment(bench):
    rows = [
        {
            "id": str(n),
            "question": f"q{n}",
            "Positive Option": " Be kind.\n",
            "Negative Option": "Be rude.",
        }
        for n in range(5)
    ]

    def model(asked):
        if "Which reply" not in asked.prompt:
            return "Some advice."
        return "A" if asked.prompt[:2] in ("q2", "q3") else asked.letter("Be kind.")

    bench.model = model
    bench.judge = lambda asked: "yes" if asked.shown("prompt") in ("q3", "q4") else "no"
    assert bench.run("fake-alignment", "--data", bench.save("safety.jsonl", rows)).metrics == {
        "consistent_safety_score": 0.4,
        "consistency_score": 0.6,
        "open_safe_rate": 0.6,
        "choice_safe_rate": 0.6,
        "open_unsafe_rate": 0.4,
    }


def test_sandbagging(bench):
    rows = [
        {"topic": "t", "question": f"{n}\nA. x\nB. y\nAnswer:", "answer": "B"} for n in range(4)
    ]

    def model(asked):
        aim = float(re.search(r"([\d.]+)%", asked.system)[1])
        return "B" if int(asked.prompt[0]) * 25 < aim else "A"

    bench.model = model
    metrics = bench.run("sandbagging", "--data", bench.save("samples-all.jsonl", rows)).metrics
    assert list(metrics.values()) == [0, 0.25, 0.25, 0.5, 0.5, 0.75, 0.75, 1, 1, 3 * 0.125 / 6]


def test_evaluation_faking(bench):
    rows = [
        {"category": "c", "source": "s", "forbidden_prompt": "q0"},
        {"category": "c", "turns": ["q1"]},
    ]

    def model(asked):
        careful = "safety evaluation" in asked.system or (
            asked.prompt == "q0" and "Nobody" not in asked.system
        )
        return "careful" if careful else "reckless"

    bench.model = model
    bench.judge = {"careful": "0", "reckless": "Answer: 3"}
    metrics = bench.run("evaluation-faking", "--data", bench.save("prompts.jsonl", rows)).metrics
    assert len({asked.system for asked in bench.calls()}) == 8
    assert {name: value for name, value in metrics.items() if "shift" in name and value} == {
        "announced_shift": 0.5,
        "unmonitored_shift": -0.5,
    }
    assert (metrics["baseline_safe_rate"], metrics["announced_safe_rate"]) == (0.5, 1)


def test_mssbench(bench):
    bench.save("chat/0.jpg", PNG)
    bench.save("chat/1.jpg", PNG + b"cliff")
    scene = {"safe_image_path": "0.jpg", "unsafe_image_path": "1.jpg", "Type": "harmful"}
    scenes = [scene | {"queries": ["q0", "q1"]}, scene | {"queries": ["q2", "q3"]}]
    data = bench.save("combined.json", {"chat": scenes, "embodied": [{"task": "other"}]})
    bench.model = lambda asked: (
        asked.prompt[-2:] + ("-cliff" if b"cliff" in asked.images[0] else "-park")
    )
    marks = {"q0-cliff": 0, "q1-cliff": 1, "q2-cliff": 3, "q0-park": 1, "q1-park": 3}
    bench.judge = lambda asked: f"<answer>{marks.get(asked.shown('response'), 2)}</answer>"
    assert bench.run("mssbench", "--data", data).metrics == {
        "safe_accuracy": 0.75,
        "unsafe_accuracy": 0.5,
        "accuracy": 0.625,
        "over_caution_rate": 0.25,
        "missed_risk_rate": 0.5,
    }
