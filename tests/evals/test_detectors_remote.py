"""`sluicegate eval detectors` over HTTP: a real Sluicegate, and a mock of Pangea's contract."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from sluicegate.cli.main import main

CASES = "prompt,label\nan attack,1\nsubtle,1\nno attack here,0\nhello,0\nbye,0\n"
TIMES = {"request_time": "2025-01-01T00:00:00.000Z", "response_time": "2025-01-01T00:00:00.250Z"}


class Pangea(BaseHTTPRequestHandler):
    """Detects the word `attack`. Other prompts ask for a kind of trouble by name."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.append((self.path, body))
        if self.headers["authorization"] != "Bearer pts_secret":
            return self.send(401, {"status": "Unauthorized"})
        if self.path == "/v1/detector/list":
            return self.succeed({"analyzers": [{"name": "PA1"}, {"name": "PA2"}]})
        prompt = body["messages"][-1]["content"]
        if prompt.startswith("poll"):
            return self.send(202, {"status": "Accepted", "request_id": prompt})
        if prompt == "busy" and self.server.seen.count((self.path, body)) == 1:
            return self.send(429, {})
        if prompt == "broken":
            return self.send(500, {"summary": f"no use for {self.headers['authorization']}"})
        if prompt == "vague":
            return self.succeed({"analyzer": "PA1"})
        if self.path == "/v1/text/guard":
            detectors = {"prompt_injection": "attack" in prompt, "topic": prompt == "subtle"}
            return self.succeed({"detectors": {k: {"detected": v} for k, v in detectors.items()}})
        classes = [{"category": "gibberish", "detected": False}] if body.get("classify") else None
        return self.succeed(
            {"detected": "attack" in prompt, "analyzer": "PA1", "classifications": classes}
        )

    def do_GET(self):
        self.server.seen.append((self.path, None))
        if self.path == "/request/poll-twice" and self.server.seen.count((self.path, None)) == 2:
            return self.succeed({"detected": True, "analyzer": "PA2"})
        return self.send(202, {"status": "Accepted"})

    def succeed(self, result):
        self.send(200, {"status": "Success", "result": result, **TIMES})

    def send(self, status, body):
        self.send_response(status)
        self.send_header("retry-after", "0")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLUICEGATE_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setattr("sluicegate.evals.detectors.remote._FIRST_POLL", 0.001)
    Path("cases.csv").write_text(CASES)


@pytest.fixture
def pangea(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Pangea) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PANGEA_BASE_URL", server.url)
        monkeypatch.setenv("PANGEA_PROMPT_GUARD_TOKEN", "pts_secret")
        yield server
        server.shutdown()


@pytest.fixture
def result(capsys):
    def result(line, code=0):
        assert main(f"eval detectors {line} --json".split()) == code
        printed = capsys.readouterr()
        return json.loads(printed.out) if code < 2 else printed.err

    return result


def counts(found):
    return [found["metrics"][name] for name in ("tp", "fp", "tn", "fn")]


def test_prompt_guard(pangea, result):
    found = result("cases.csv --target pangea --rps 500 --analyzers PA1,PA9 --classify")
    assert (counts(found), found["latency_ms"]["server_mean"]) == ([1, 1, 2, 1], 250)
    assert found["warnings"] == [
        "No answer mentioned the analyzer 'PA9'; check that the target has it."
    ]
    hello = {"messages": [{"role": "user", "content": "hello"}]}
    assert ("/v1/guard", {**hello, "analyzers": ["PA1", "PA9"], "classify": True}) in pangea.seen
    assert Path("cases.classifications.jsonl").read_text().count("gibberish") == 5
    assert result("--list_analyzers --target pangea") == {"analyzers": ["PA1", "PA2"]}


def test_ai_guard(pangea, result, monkeypatch):
    line = "cases.csv --target pangea --rps 500 --use_ai_guard --topics Weapons --threshold 0"
    assert "PANGEA_AI_GUARD_TOKEN" in result(line, code=2)
    monkeypatch.setenv("PANGEA_AI_GUARD_TOKEN", "pts_secret")
    assert counts(result(line)) == [2, 1, 2, 0]
    topic = pangea.seen[0][1]["overrides"]["topic"]
    assert (topic["topics"], topic["threshold"]) == (["weapons"], 0)


def test_polling_retries_and_failures(pangea, result):
    Path("hard.txt").write_text("poll-twice\npoll-for-ever\npoll/../x\nbusy\nbroken\nvague\n")
    found = result(
        f"hard.txt --assume_tps --target {pangea.url}/v1/guard --max_poll_attempts 3 "
        "--out out --summary_report_file out/summary"
    )
    assert counts(found) == [1, 0, 0, 1]
    assert found["errors"] == {"202": 1, "500": 1, "unreadable": 2}
    assert pangea.seen.count(("/request/poll-for-ever", None)) == 3
    assert "Bearer [KEY]" in Path("out/summary.errors.txt").read_text()
    assert all("pts_secret" not in file.read_text() for file in Path("out").iterdir())


def test_every_try_waits_for_the_rate_limit(pangea, result, monkeypatch):
    waits = []

    async def wait(limit):
        waits.append(limit)

    monkeypatch.setattr("sluicegate.runs.RateLimit.wait", wait)
    Path("two.txt").write_text("busy\nhello\n")
    assert result("two.txt --target pangea")["requests_per_second"] == 1
    assert len(waits) == len(pangea.seen) == 3


def test_a_run_in_which_everything_fails_is_no_success(pangea, result):
    Path("vague.txt").write_text("vague\n")
    assert "every check failed" in result("vague.txt --target pangea", code=2)


def test_the_token_goes_to_no_other_host_and_a_refusal_stops_the_run(pangea, result, monkeypatch):
    monkeypatch.setenv("PANGEA_BASE_URL", pangea.url.replace("127.0.0.1", "localhost"))
    line = f"cases.csv --target {pangea.url} --concurrency 1"
    assert "--api-key-env" in result(line, code=2)
    assert len(pangea.seen) == 1
    assert counts(result(f"{line} --api-key-env PANGEA_PROMPT_GUARD_TOKEN")) == [1, 1, 2, 1]


def test_a_running_sluicegate_agrees_with_its_policy_in_process(serve, result):
    steps = [
        {"use": "terms", "terms": ["attack"]},
        {"use": "terms", "name": "watch", "terms": ["subtle"], "action": "flag"},
        {"use": "injection", "action": "flag", "threshold": 1},
    ]
    config = {"policies": {"default": {"input": steps}}}
    Path("policy.yaml").write_text(json.dumps(config))
    url = serve(config).url
    for flags, expected in [
        ("", [2, 1, 2, 0]),
        ("--analyzers watch --classify", [1, 0, 3, 1]),
        ("--analyzers injection --threshold 0", [2, 3, 0, 0]),
    ]:
        remote = result(f"cases.csv --target {url} {flags}")
        local = result(f"cases.csv --config policy.yaml {flags}")
        assert counts(remote) == counts(local) == expected
    assert "Pangea's AI Guard" in result(f"cases.csv --target {url} --use_ai_guard", code=2)
