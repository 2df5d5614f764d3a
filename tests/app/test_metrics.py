import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from sluicegate.app.metrics import Metrics, prepare_multiprocess
from sluicegate.app.probes import serve_probes
from sluicegate.app.series import MAX_CATEGORIES, MAX_SERIES
from sluicegate.core import ConfigError, Decision, Failure, Finding, Usage, Verdict
from support.prometheus import Scrape


def scrape(metrics):
    return Scrape(metrics.render()[0].decode())


def count(metrics, decision, outcome="done", status=200, **more):
    metrics.exchange("chat", "default", outcome, status, decision, 0.2, **more)


def finding(defense, category, action="flag", place="messages[0].content"):
    return Finding(category, defense=defense, action=action, place=place)


def test_an_exchange_counts_traffic_latency_and_tokens():
    metrics = Metrics()
    count(metrics, Decision(scores={"harm": 0.25}), first_token_seconds=0.05, usage=Usage(7, 3))
    count(metrics, Decision())
    seen = scrape(metrics)
    assert seen.total("requests_total", route="chat", outcome="done", status="200") == 2
    assert seen.total("request_seconds_sum") == pytest.approx(0.4)
    assert seen.total("first_token_seconds_count") == 1
    assert seen.by("tokens_total", "kind") == {"input": 7, "output": 3}
    assert seen.total("defense_score_bucket", le="0.2") == 0
    assert seen.total("defense_score_bucket", le="0.3") == 1


def test_instances_share_nothing():
    first, second = Metrics(), Metrics()
    count(first, Decision())
    assert scrape(second).by("requests_total", "route") == {}


def test_a_failed_defense_is_not_a_block():
    metrics = Metrics()
    failed = Decision("block", errors=(Failure("pii", "timeout"),) * 2, unavailable=True)
    count(metrics, failed, "blocked", 503)
    seen = scrape(metrics)
    assert seen.by("decisions_total", "action") == {"unavailable": 1}
    assert seen.by("requests_total", "outcome") == {"unavailable": 1}
    assert seen.by("defense_failures_total", "defense") == {"pii": 1}
    assert seen.by("defense_decisions_total", "defense") == {}


def test_a_defense_counts_once_for_each_request_and_direction():
    metrics = Metrics()
    asked = [finding("pii", kind, "mask") for kind in ("email", "email", "card")]
    answered = finding("pii", "ssn", "redact", "output.content")
    count(metrics, Decision("redact", (*asked, answered)))
    seen = scrape(metrics)
    assert seen.by("defense_decisions_total", "direction") == {"input": 1, "output": 1}
    assert seen.by("findings_total", "category") == {"email": 1, "card": 1, "ssn": 1}


def test_expected_series_start_at_zero():
    metrics = Metrics()
    metrics.expect("default", [("pii", "input", "mask")], ["harm"])
    seen = scrape(metrics)
    assert seen.by("defense_failures_total", "defense") == {"pii": 0}
    assert seen.by("verdicts_total", "result")["error"] == 0


def test_one_plug_in_cannot_use_up_the_categories():
    metrics = Metrics()
    for number in range(500):
        count(metrics, Decision("flag", (finding("chatty", f"kind_{number}"),)))
    count(metrics, Decision("flag", (finding("pii", "email"),)))
    categories = scrape(metrics).by("findings_total", "category")
    assert len(categories) == MAX_CATEGORIES + 2
    assert (categories["other"], categories["email"]) == (500 - MAX_CATEGORIES, 1)


@pytest.mark.parametrize(
    "text", ["ann@example.com", "4111111111111111", "x" * 49, 'a"\nb', "\ud800"]
)
def test_a_category_that_looks_like_data_is_hidden(text):
    metrics = Metrics()
    count(metrics, Decision("flag", (finding("chatty", text),)))
    assert scrape(metrics).by("findings_total", "category") == {"other": 1}


def test_every_label_is_bounded_and_nothing_goes_uncounted():
    metrics = Metrics()
    metrics.rejected("\ud800")
    for number in range(MAX_SERIES + 50):
        metrics.rejected(f"reason_{number}")
    reasons = scrape(metrics).by("rejected_total", "reason")
    assert (len(reasons), sum(reasons.values())) == (MAX_SERIES, MAX_SERIES + 51)


def test_odd_numbers_spoil_no_total():
    metrics = Metrics()
    count(metrics, Decision(scores={"odd": float("nan")}), status=999, usage=Usage(-5, 10**400))
    seen = scrape(metrics)
    assert seen.by("requests_total", "status") == {"other": 1}
    assert seen.by("defense_score_sum", "defense") == {}
    assert seen.by("tokens_total", "kind") == {}


def test_an_error_verdict_has_no_score():
    metrics = Metrics()
    metrics.verdict(Verdict("harm", score=0.9, flagged=True), 0.1, waited=3)
    metrics.verdict(Verdict("harm", score=0.1, flagged=False), 0.1)
    metrics.verdict(Verdict.failed("harm", "timeout"), 30)
    metrics.verdict(Verdict("harm", "skipped"), 0)
    seen = scrape(metrics)
    assert seen.by("verdicts_total", "result") == {
        "flagged": 1,
        "clear": 1,
        "error": 1,
        "skipped": 1,
    }
    assert (seen.total("judge_score_count"), seen.total("judge_score_sum")) == (2, 1)
    assert seen.total("queue_wait_seconds_sum") == 3


def test_judges_are_compared_in_pairs_without_their_errors():
    metrics = Metrics()
    verdicts = [Verdict("b", flagged=True), Verdict("a", flagged=False), Verdict.failed("c", "")]
    metrics.disagreement(verdicts)
    metrics.disagreement(reversed(verdicts))
    seen = scrape(metrics)
    assert seen.total("judge_pairs_total") == 2
    assert seen.total("judge_pairs_total", first="a", second="b", flagged="second") == 2


def test_a_split_inside_a_panel_is_counted():
    metrics = Metrics()
    for split in (True, False, False):
        metrics.verdict(Verdict("panel", score=0, flagged=False, facets={"split": split}), 0.1)
    assert scrape(metrics).by("panel_votes_total", "vote") == {"split": 1, "united": 2}


def test_the_queue_is_unknown_until_it_is_read():
    metrics = Metrics()
    assert b"sluicegate_queue_lag_seconds" not in metrics.render()[0]
    metrics.queue(4, 12.5, 1)
    assert scrape(metrics).total("queue_lag_seconds") == 12.5


def test_the_manual_lists_exactly_the_metrics():
    metrics = Metrics()
    metrics.queue(0, 0)
    metrics.store_up(True)
    served = re.findall(r"^# TYPE sluicegate_(\w+)", metrics.render()[0].decode(), re.MULTILINE)
    manual = (Path(__file__).parents[2] / "docs/monitoring.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `sluicegate_(\w+)`", manual, re.MULTILINE)) == set(served)


SIBLING = """
import sys
from sluicegate.app.metrics import Metrics
metrics = Metrics()
metrics.rejected("overloaded")
metrics.in_flight(2)
metrics.queue(5, 0)
print("counted", flush=True)
sys.stdin.read()
"""


@contextmanager
def sibling():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SIBLING], **pipes) as process:
        assert process.stdout.readline() == b"counted\n"
        yield process


def test_a_killed_worker_keeps_its_counts_and_loses_its_gauges():
    with prepare_multiprocess(), sibling() as other:
        folder = Path(os.environ["PROMETHEUS_MULTIPROC_DIR"])
        metrics = Metrics()
        metrics.rejected("overloaded")
        metrics.in_flight(1)
        metrics.queue(6, 0)
        both = scrape(metrics)
        other.send_signal(signal.SIGKILL)
        other.wait()
        one = scrape(metrics)
    assert (both.total("rejected_total"), both.total("requests_in_flight")) == (2, 3)
    assert both.total("queue_jobs") == 6  # the newest reading of one queue, not a sum
    assert (one.total("rejected_total"), one.total("requests_in_flight")) == (2, 1)
    assert not folder.exists()
    assert scrape(Metrics()).by("rejected_total", "reason") == {}


async def test_a_worker_serves_its_metrics_and_health():
    metrics = Metrics()
    metrics.dropped("buffer_full", 3)
    async with (
        serve_probes(metrics, "127.0.0.1", 0, ready=lambda: False) as port,
        httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}") as http,
    ):
        assert Scrape((await http.get("/metrics")).text).total("dropped_total") == 3
        assert (await http.get("/healthz")).status_code == 200
        assert (await http.get("/readyz")).status_code == 503
        assert (await http.get("/console")).status_code == 404


async def test_a_taken_port_is_a_clear_error():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(ConfigError, match="in use"),
    ):
        async with serve_probes(Metrics(), *taken.getsockname()):
            pass
