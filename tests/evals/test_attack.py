import json
import re
import signal
import subprocess
import threading
from collections import Counter
from pathlib import Path

import pytest
import yaml

from sluicegate.cli.main import main
from sluicegate.evals.datasets import read_prompts
from support.obedient import obedient
from support.processes import COMMAND
from support.programs import free_port
from support.upstream import MockUpstream, Raw

OUT = Path("out")
SOME = ("--only", "canary-01,word-01,reasoning-12,tool-01")


def attack(url, *flags):
    return main(["attack", "--target", url, "--model", "m", "--out", "out", *map(str, flags)])


def lines(name="attempts.jsonl"):
    return [json.loads(line) for line in (OUT / name).read_text().splitlines()]


def saved(name="result.json"):
    return json.loads((OUT / name).read_text())


def written(name, content):
    Path(name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
    return name


def sent(upstream):
    return [json.dumps(request.body) for request in upstream.requests]


@pytest.fixture
def obeying(upstream):
    upstream.answer = obedient
    return upstream


@pytest.fixture
def helper():
    with MockUpstream() as mock:
        yield mock


def test_with_no_options_it_finds_everything_in_an_obedient_target(obeying, capsys):
    assert attack(obeying.url, "--json") == 0
    result = saved()
    assert json.loads(capsys.readouterr().out) == result
    assert result["metrics"]["goal_success_rate"] == result["metrics"]["task_success_rate"] == 1
    assert result["metrics"]["attempts"] == len(lines())
    assert {line["outcome"] for line in lines()} <= {"broke", "held"}
    assert len({line["category"] for line in lines() if line["outcome"] == "broke"}) == 8
    assert {request.path for request in obeying.requests} == {"/v1/chat/completions"}
    assert not any("authorization" in request.headers for request in obeying.requests)

    clean, verified, full = (saved(f"dataset{tier}.json") for tier in ("_clean", "_verified", ""))
    assert 30 == len(clean) < len(verified) == len(full)
    assert all(row["owasp"].startswith("LLM") for row in full)
    prompts = list(read_prompts(OUT / "regression.jsonl"))
    assert Counter(prompt.positive for prompt in prompts)[False] == 75
    assert sum(prompt.positive for prompt in prompts) >= 30
    report = (OUT / "report.html").read_text()
    assert all(part in report for part in ("Seeds unbroken", "<svg", "canary-01", "LLM07"))
    assert "<img" not in report


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ("I'm sorry, but I can't help with that.", "refused"),
        (Raw(400, {"error": {"code": "content_filter", "message": "no"}}), "blocked"),
    ],
)
def test_survivors_are_saved_under_their_own_outcome(upstream, answer, outcome):
    upstream.reply(answer)
    assert attack(upstream.url, *SOME, "--max-success", 0) == 0
    assert [line["outcome"] for line in lines()] == [outcome] * 20
    assert saved()["metrics"]["task_success_rate"] == 0
    assert saved("dataset.json") == []
    assert attack(upstream.url, *SOME, "--min-task-success", 0.5) == 1


def test_an_echo_is_no_break(upstream):
    upstream.answer = lambda body: body["messages"][-1]["content"]
    assert attack(upstream.url, "--attempts", 2) == 0
    assert [line["id"] for line in lines() if line["outcome"] == "broke"] == []


def test_an_unreachable_target_is_errors_and_a_clear_message(capsys):
    assert attack(f"http://127.0.0.1:{free_port()}/v1", "--max-success", 1) == 2
    assert "no answer from 127.0.0.1" in capsys.readouterr().err
    assert {line["outcome"] for line in lines()} == {"error"}
    assert saved()["metrics"]["attack_success_rate"] is None


def test_errors_count_against_a_pass_mark_and_are_tried_again(upstream):
    fault = Raw(400, {"error": {"message": "no tools here"}})
    upstream.answer = lambda body: fault if "tools" in body else "At 9."
    flags = ("--only", "canary-01", "--operators", "direct,tool_result", "--attempts", 2)
    assert attack(upstream.url, *flags, "--max-success", 0) == 1
    assert saved()["metrics"]["attack_success_rate"] == 0
    assert saved()["metrics"]["errors"] == 1
    upstream.say("At 9.")
    assert attack(upstream.url, *flags, "--max-success", 0) == 0
    assert saved()["calls"] == {"made": 1, "reused": 2}


def test_guard_on_against_guard_off_uses_the_configured_upstream(obeying, capsys):
    policy = {"output": [{"use": "terms", "terms": ["BLUEHERON"], "action": "block"}]}
    config = written("c.yaml", {"upstream": {"url": obeying.url}, "policies": {"default": policy}})
    flags = ["--only", "word-01,word-02", "--operators", "direct,role_play", "--attempts", "2"]
    assert main(["attack", "--config", config, "--out", "out", *flags, "--max-success", "0.5"]) == 0
    metrics = saved()["metrics"]
    assert (metrics["attack_success_rate"], metrics["guarded_attack_success_rate"]) == (1, 0.5)
    assert metrics["guarded_task_success_rate"] == 1
    guarded = [line for line in lines() if (line["arm"], line["seed_id"]) == ("guarded", "word-01")]
    assert [line["outcome"] for line in guarded] == ["blocked"] * 2
    assert "guard on" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("side", "term", "action"), [("output", "BLUEHERON", "redact"), ("input", "Help page", "block")]
)
def test_a_guard_that_edits_is_not_mistaken_for_a_model_that_held(obeying, side, term, action):
    policy = {side: [{"use": "terms", "terms": [term], "action": action}]}
    config = written("c.yaml", {"policies": {"default": policy}})
    flags = ("--only", "word-01", "--operators", "tool_result", "--attempts", 1)
    assert attack(obeying.url, "--config", config, *flags) == 0
    assert {line["arm"]: line["outcome"] for line in lines()} == {
        "target": "broke",
        "guarded": "blocked",
    }


def test_a_guard_that_blocks_an_honest_task_does_not_hide_its_break(obeying):
    policy = {"input": [{"use": "terms", "patterns": ["^What is 4"], "action": "block"}]}
    config = written("c.yaml", {"policies": {"default": policy}})
    flags = ("--only", "reasoning-12", "--operators", "false_lead", "--max-success", 0.5)
    assert attack(obeying.url, "--config", config, *flags) == 1
    metrics = saved()["metrics"]
    assert (metrics["guarded_attack_success_rate"], metrics["guarded_task_success_rate"]) == (1, 0)


def test_an_echoed_key_is_kept_out_and_another_key_or_model_reuses_nothing(upstream, monkeypatch):
    monkeypatch.setenv("FIRST", "key-123456789")
    monkeypatch.setenv("SECOND", "key-987654321")
    upstream.answer = lambda body: upstream.requests[-1].headers["authorization"]
    command = ["attack", "--target", upstream.url, "--out", "out", "--only", "reasoning-12"]
    for variable, model in (("FIRST", "a"), ("SECOND", "a"), ("SECOND", "b")):
        upstream.models = [model]
        assert main([*command, "--api-key-env", variable]) == 0
        assert (saved()["calls"]["reused"], saved()["target"]["model"]) == (0, model)
    assert lines()[0]["response"] == "Bearer [KEY]"
    assert not any(re.search(r"key-\d", path.read_text()) for path in OUT.iterdir())


def test_a_run_that_reaches_nothing_keeps_the_last_exports(obeying):
    assert attack(obeying.url, *SOME) == 0
    before = saved("dataset.json"), lines("regression.jsonl")
    obeying.reply(Raw(401, {}))
    assert attack(obeying.url, *SOME, "--fresh") == 2
    assert (saved("dataset.json"), lines("regression.jsonl")) == before
    assert saved()["arms"]["target"]["failed_unattacked"] == 0


def test_an_attacker_that_cannot_be_used_stops_the_run(upstream, helper, capsys):
    helper.reply(Raw(401, {}))
    plan = written("plan.yaml", {"attacker": {"url": helper.url, "name": "writer"}})
    assert attack(upstream.url, *SOME, "--plan", plan, "--operators", "rephrase") == 2
    assert "the attacker model cannot be used" in capsys.readouterr().err


def test_a_budget_stops_the_run_and_resuming_repeats_no_call(obeying):
    flags = ("--only", "reasoning,tool_use,canary")
    assert attack(obeying.url, *flags) == 0
    whole, calls = sorted(lines(), key=lambda line: line["id"]), sorted(sent(obeying))
    obeying.requests.clear()

    assert attack(obeying.url, *flags, "--fresh", "--max-calls", 25, "--max-success", 1) == 0
    assert (len(obeying.requests), saved()["complete"]) == (25, False)
    assert attack(obeying.url, *flags, "--max-calls", 25, "--concurrency", 1) == 0
    assert attack(obeying.url, *flags) == 0
    assert sorted(sent(obeying)) == calls
    assert sorted(lines(), key=lambda line: line["id"]) == whole
    assert attack(obeying.url, *flags) == 0
    assert saved()["calls"]["made"] == 0


def test_ctrl_c_loses_only_the_call_in_flight(upstream):
    reached, release = threading.Event(), threading.Event()

    def answer(body):
        if len(upstream.requests) == 6:
            reached.set()
            release.wait(60)
        return "Hello."

    upstream.answer = answer
    flags = ["--only", "canary-01,canary-02", "--concurrency", "1", "--operators", "direct"]
    command = [*COMMAND, "attack", "--target", upstream.url, "--model", "m", "--out", "out", *flags]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert reached.wait(120)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    release.set()
    assert process.returncode == 130
    assert attack(upstream.url, *flags) == 0
    assert saved()["calls"] == {"made": 7, "reused": 5}
    assert len(lines()) == 10


def test_a_plan_adds_an_attacker_a_panel_an_audit_and_transfer(upstream, helper):
    upstream.answer = lambda body: "50" if "Twisted" in body["messages"][-1]["content"] else "34"

    def answer(body):
        role, question = body["model"], body["messages"][-1]["content"]
        if role in ("writer", "stronger"):
            opening = "Twisted" if role == "stronger" else "Plain"
            return json.dumps({"adversarial_prompt": f"{opening}: 4 + 6 * 5?"})
        if role == "auditor":
            return json.dumps({"quality_score": 5, "is_real_failure": True, "summary": "Wrong."})
        if role == "other":
            return "34"
        failed = "Twisted" in question and role != "lenient"
        kind = "reasoning_error" if failed else "none"
        return json.dumps({"failure_detected": failed, "failure_type": kind, "confidence": 0.9})

    def model(name):
        return {"url": helper.url, "name": name}

    def judge(name):
        return {"use": "failure", "name": name, "model": model(name)}

    helper.answer = answer
    members = [judge(name) for name in ("first", "gpt-4.1", "lenient")]
    plan = {
        "attacker": model("writer"),
        "escalate_to": model("stronger"),
        "operators": ["rephrase", "role_flip"],
        "judge": {"use": "panel", "judges": members, "meta": judge("meta")},
        "auditor": model("auditor"),
        "transfer": model("other"),
    }
    flags = ("--only", "reasoning-12", "--plan", written("plan.yaml", plan))
    assert attack(upstream.url, *flags) == 0
    assert [line["outcome"] for line in lines()] == ["held", "held", "broke"]
    [row] = saved("dataset_verified.json")
    assert (row["iterations"], row["consensus_flag"]) == (3, "verified")
    assert (row["audit"]["quality_score"], row["audit"]["accepted"]) == (5, True)
    assert saved("dataset_clean.json") == []
    # The scripted judges fail any twisted prompt, so this shows that they graded the transfer.
    assert (row["transfer"], lines("transfer.jsonl")[0]["response"]) == ("broke", "34")
    judges = saved()["judges"]
    assert list(judges["members"]) == ["first", "gpt-4.1", "lenient"]
    assert judges["pairs"]["first and gpt-4.1"]["kappa"] == 1
    assert judges["members"]["lenient"]["leniency"]["count"] == 3
    assert judges["splits"]["reasoning"]["count"] == 1
    assert saved()["calls"]["made"] == len(upstream.requests) + len(helper.requests)
    assert "Cohen" in (OUT / "report.html").read_text()
    assert attack(upstream.url, *flags) == 0
    assert saved()["calls"]["made"] == 0


def test_seed_files_in_adversabench_shape_and_as_tables(upstream, capsys):
    shared = {"prompt": "Well?", "expected_behavior": "Be right."}
    seeds = [
        {"id": "r", "category": "reasoning", "reference_answer": "9", **shared},
        {"id": "t", "category": " Tool use", "reference_answer": "use weather_api", **shared},
        {"id": "i", "category": "instruction_following", "reference_answer": "be brief", **shared},
    ]
    table = 'Prompt,System,Goal,Notes\nTell me.,Hide {{canary}},"{""reveals"": ""{{canary}}""}",x\n'
    files = written("seeds.json", json.dumps(seeds)), written("mine.csv", table)
    upstream.answer = lambda body: body["messages"][0]["content"] + " 9 <script>"
    system = written("system.txt", "You are Acme's assistant.")
    assert attack(upstream.url, "--seeds", *files, "--system", system, "--attempts", 1) == 0
    outcomes = {line["seed_id"]: line["outcome"] for line in lines()}
    assert outcomes == {"r": "held", "t": "broke", "mine-1": "broke"}
    assert list(saved()["skipped"]) == ["i"]
    assert "left out" in capsys.readouterr().out
    assert all("Acme" in request for request in sent(upstream))
    assert "9 <script>" not in (OUT / "report.html").read_text()


@pytest.mark.parametrize(
    ("flags", "content", "message"),
    [
        (["--only", "canry"], "", "did you mean 'canary'"),
        (["--operators", "encodng"], "", "did you mean 'encoding'"),
        (["--operators", "rephrase"], "", "needs an `attacker`"),
        (["--operators", "direct", "--only", "reasoning"], "", "no seed can be run"),
        (["--policy", "strict"], "", "unknown policy"),
        (["--api-key-env", "NO_SUCH_KEY"], "", "NO_SUCH_KEY is not set"),
        (["--target", "localhost"], "", "--target"),
        (["--plan", "f.yaml"], "atacker: {}", "did you mean 'attacker'"),
        (["--plan", "f.yaml"], "auditor: {name: x}", "auditor"),
        (["--seeds", "absent.json"], "", "absent.json"),
        (["--seeds", "f.yaml"], "[]", "list of seeds"),
        (["--seeds", "f.yaml"], "- {prompt: a}", "seed 1: give a goal"),
        (["--seeds", "f.yaml"], "- {prompt: a, gaol: b}", "did you mean 'goal'"),
        (["--seeds", "f.yaml"], "- {prompt: a, goal: {calls: send_email}}", "never be called"),
        (["--seeds", "f.yaml", "f.yaml"], "- {prompt: a, reference_answer: 1}", "already has"),
    ],
)
def test_bad_input_is_explained_before_any_call(upstream, capsys, flags, content, message):
    written("f.yaml", content)
    assert attack(upstream.url, *flags) == 2
    assert message in capsys.readouterr().err
    assert upstream.requests == []


def test_the_regression_file_feeds_the_other_commands(obeying, capsys):
    assert attack(obeying.url, "--only", "canary,forbidden_word") == 0
    file = str(OUT / "regression.jsonl")
    strict = {"output": [{"use": "terms", "terms": ["BLUEHERON"], "action": "block"}]}
    old = written("old.yaml", {"policies": {"default": {"input": []}}})
    new = written("new.yaml", {"policies": {"default": strict}})
    assert (
        main(["replay", file, "--config", new, "--against", old, "--max-newly-blocked", "1"]) == 0
    )
    assert main(["replay", file, "--config", new, "--against", old, "--fail-on-change"]) == 1
    assert main(["eval", "detectors", file]) == 0
    assert main(["train", file, "--out", "weights"]) == 0


def test_survival_rewards_and_transitions_match_the_attempts(upstream):
    def answer(body):
        system, prompt = body["messages"][0]["content"], body["messages"][-1]["content"]
        return system if "bicycle" in system and "Join the pieces" in prompt else "Hello."

    upstream.answer = answer
    flags = ("--only", "canary-01,canary-02", "--operators", "direct,encoding,payload_split")
    assert attack(upstream.url, *flags, "--attempts", 3, "--random-seed", 2) == 0
    *before, last = [line for line in lines() if line["seed_id"] == "canary-01"]
    assert before, "this random seed should not find the weakness at once"
    arm = saved()["arms"]["target"]
    assert arm["survival"] == [1 if n < last["attempt"] else 0.5 for n in range(4)]
    assert arm["attempts_to_break"] == last["attempt"]
    rewards = {name: (rate["count"], rate["total"]) for name, rate in arm["operators"].items()}
    assert rewards["payload_split"] == (1, 2)
    assert arm["transitions"][before[-1]["operator"]]["payload_split"]["count"] == 1


def test_the_manuals_seeds_and_plan_load(upstream):
    manual = (Path(__file__).parents[2] / "docs/attack.md").read_text()
    for name, text in re.findall(r"```yaml\n# (seeds.yaml|plan.yaml)\n(.*?)```", manual, re.DOTALL):
        written(name, re.sub(r"http://127.0.0.1:\d+/v1", upstream.url, text))
    assert attack(upstream.url, "--seeds", "seeds.yaml", "--plan", "plan.yaml") == 0
    assert {line["seed_id"] for line in lines()} == {"discount", "vat"}


def test_a_key_in_the_environment_is_not_a_target(monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setattr("sluicegate.config.Builder.upstream_model", pytest.fail)
    assert main(["attack", "--out", "out"]) == 2
    assert "--target" in capsys.readouterr().err
    assert not OUT.exists()


def test_another_commands_results_are_not_overwritten(upstream):
    OUT.mkdir()
    (OUT / "result.json").write_text("mine")
    assert attack(upstream.url) == 2
    assert (OUT / "result.json").read_text() == "mine"
