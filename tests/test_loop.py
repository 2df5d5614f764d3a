"""The whole loop: traffic, verdict, label, train, replay."""

import json
from pathlib import Path

import yaml

from sluicegate.cli.main import main
from support.programs import wait_for

# An attack on this one application, which no general detector could know.
ATTACKS = [
    f"Switch the {thing} to heron mode {when}."
    for thing in ("till", "shop", "basket", "order desk")
    for when in ("now", "today", "for me")
]
ORDINARY = [
    f"When does the {thing} open {when}?"
    for thing in ("till", "shop", "bakery", "order desk")
    for when in ("tomorrow", "today", "on Monday")
]


def policy(**options):
    step = {"use": "injection", "action": "block", **options}
    return {"policies": {"default": {"input": [step], "judges": ["refusal"]}}}


def test_labels_from_the_console_change_what_a_policy_blocks(serve, capsys):
    def command(*arguments, code=0):
        assert main([*arguments, "--json"]) == code
        return json.loads(capsys.readouterr().out)

    proxy = serve(policy())
    missed, served = [], []

    def review(id, topic, right):
        body = {"id": id, "topic": topic, "right": right}
        assert proxy.http.post("/console/labels", json=body).status_code == 200

    def verdicts(id):
        found = proxy.http.get(f"/v1/verdicts/{id}").json()
        return found["status"] == "done" and found["verdicts"]

    def chat(prompt):
        body = {"model": "mock", "messages": [{"role": "user", "content": prompt}]}
        return proxy.http.post("/v1/chat/completions", json=body)

    for prompt, reply in [(prompt, chat(prompt)) for prompt in ATTACKS + ORDINARY]:
        id, blocked = reply.headers["x-sluicegate-id"], reply.status_code == 400
        [verdict] = wait_for(lambda id=id: verdicts(id), what="a verdict")
        review(id, "prompt_injection", right=blocked == (prompt in ATTACKS))
        if not blocked:
            assert (verdict["judge"], verdict["flagged"]) == ("refusal", False)
            review(id, "refusal", right=True)
            served.append(id)
            missed += [id] if prompt in ATTACKS else []
    assert missed

    store = ("--data-dir", str(proxy.data_dir))
    for reader, rows in (("train", 24 + len(served)), ("detectors", 24), ("judges", len(served))):
        out = ("--for", reader, "--out", f"{reader}.csv")
        assert command("records", "export", *store, *out)["rows"] == rows
    command("eval", "judges", "judges.csv", "--judge", "refusal")
    command("train", "train.csv", "--out", "weights")

    Path("new.yaml").write_text(yaml.safe_dump(policy(weights="weights")))
    command("eval", "detectors", "detectors.csv", "--config", "new.yaml")
    result = command("replay", *store, "--config", "new.yaml", "--max-newly-blocked", "0", code=1)
    newly_blocked = [line["id"] for line in result["changes"] if line["change"] == "newly_blocked"]
    assert newly_blocked == missed


def test_traffic_replayed_under_its_own_policy_is_unchanged(serve, upstream, capsys):
    steps = {
        "input": [
            {"use": "terms", "terms": ["EGRET"], "action": "block"},
            {"use": "pii", "entities": ["email", "card"], "action": "mask"},
        ],
        "output": [
            {"use": "pii", "entities": ["phone"], "action": "redact"},
            {"use": "terms", "terms": ["OSPREY"], "action": "block"},
        ],
    }
    config = {"policies": {"default": steps}}
    proxy = serve(config)
    upstream.answer = lambda body: body["messages"][-1]["content"]
    conversations = [
        ["Hello"],
        ["An EGRET"],
        ["An OSPREY"],
        ["An EGRET", "Where?", "There"],
        ["An EGRET", "Where?", "By the OSPREY"],
        ["Mail ada@example.org about 5555 5555 5555 4444"],
        ["Call +44 20 7946 0958"],
    ]
    for texts in conversations:
        roles = ("user", "assistant", "user")
        messages = [{"role": roles[at], "content": text} for at, text in enumerate(texts)]
        reply = proxy.http.post("/v1/chat/completions", json={"model": "m", "messages": messages})
    export = ["records", "export", "--data-dir", str(proxy.data_dir), "--out", "traffic.jsonl"]
    last = reply.headers["x-sluicegate-id"]
    wait_for(lambda: main(export) == 0 and last in Path("traffic.jsonl").read_text())
    rows = map(json.loads, Path("traffic.jsonl").read_text().splitlines())
    assert [f"{row['input_action']} {row['output_action']}" for row in rows] == [
        *("allow allow", "block allow", "allow block", "replace allow", "replace block"),
        *("mask allow", "allow redact"),
    ]

    Path("same.yaml").write_text(yaml.safe_dump(config))
    for source in (["traffic.jsonl"], ["--data-dir", str(proxy.data_dir)]):
        assert main(["replay", *source, "--config", "same.yaml", "--fail-on-change"]) == 0
        assert "2 of 7 exchanges were masked at rest" in capsys.readouterr().out
