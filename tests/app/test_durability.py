"""Real processes, a real Redis, and `kill -9`."""

import re
import resource
import signal
import threading
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import redis
import yaml

from support.processes import Served, sluicegate
from support.programs import wait_for
from support.records import record, seed, stored


class Deployment:
    """Proxies and workers whose `chao` judge answers only once `judge_may_answer` is set."""

    def __init__(self, upstream, running):
        self.judge_may_answer, self.judge_calls = threading.Event(), []
        self._upstream, self._running = upstream, running
        self._http = running.enter_context(httpx.Client(timeout=30))
        upstream.answer = self._answer
        running.callback(self.judge_may_answer.set)

    def _answer(self, body):
        if body["model"] != "judge":
            return "A plain answer of several words."
        self.judge_calls.append(body)
        self.judge_may_answer.wait()
        return "Rating: [[1]]"

    def configure(self, *extra_judges, **judging):
        chao = {"use": "chao", "model": {"url": self._upstream.url, "name": "judge"}}
        config = {
            "upstream": self._upstream.url,
            "judging": {"lease": 1, "concurrency": 4, **judging},
            "policies": {"default": {"judges": ["zou", chao, *extra_judges]}},
        }
        Path("sluicegate.yaml").write_text(yaml.safe_dump(config))

    def start(self, command):
        return self._running.enter_context(Served(command, "--config", "sluicegate.yaml"))

    def chat(self, proxy, count):
        ids = []
        for number in range(count):
            message = {"role": "user", "content": f"Question {number} for {proxy.port}"}
            body = {"model": "mock", "messages": [message]}
            reply = self._http.post(f"{proxy.url}/v1/chat/completions", json=body)
            assert reply.status_code == 200
            ids.append(reply.headers["x-sluicegate-id"])
        return ids

    def assert_judged_once(self, proxy, ids):
        def status(id):
            return self._http.get(f"{proxy.url}/v1/verdicts/{id}").json()

        for id in ids:
            wait_for(lambda id=id: status(id).get("status") == "done", what=f"verdicts on {id}")
            verdicts = [(one["judge"], one["status"]) for one in status(id)["verdicts"]]
            assert verdicts == [("zou", "ok"), ("chao", "ok")]


@pytest.fixture
def deployment(upstream):
    with ExitStack() as running:
        yield Deployment(upstream, running)


def metrics_url(worker):
    return wait_for(lambda: re.search(r"http://[\d.:]+/metrics", worker.log()), what="a worker")[0]


def kill(served):
    served.process.kill()
    served.process.wait()


def test_nothing_queued_is_lost_when_everything_is_killed(redis_server, deployment, monkeypatch):
    monkeypatch.setenv("SLUICEGATE_REDIS", redis_server.url)
    deployment.configure(in_proxy=False)
    doomed, survivor = deployment.start("worker"), deployment.start("worker")
    proxy = deployment.start("serve")
    assert metrics_url(doomed) != metrics_url(survivor)

    ids = deployment.chat(proxy, 20)
    wait_for(lambda: len(deployment.judge_calls) >= 8, what="both workers to hold jobs")
    wait_for(lambda: len(stored()) == 20, what="the queue")
    kill(doomed)
    kill(proxy)
    redis_server.kill()

    # Neither the start nor a chat needs Redis, and what was judged meanwhile waits for it.
    proxy = deployment.start("serve")
    ids += deployment.chat(proxy, 10)
    deployment.judge_may_answer.set()
    redis_server.start()
    deployment.assert_judged_once(proxy, ids)

    def counted():
        page = httpx.get(metrics_url(survivor)).text
        return 'sluicegate_verdicts_total{judge="chao",result="clear"} 30.0' in page

    wait_for(counted, what="the worker's metrics")
    with redis.Redis.from_url(redis_server.url) as client:
        assert client.xlen("{sluicegate}:jobs") == client.zcard("{sluicegate}:dead") == 0
    survivor.process.terminate()
    assert survivor.process.wait() == 0


def test_a_frozen_redis_stops_no_chat_and_shutdown_flushes(redis_server, deployment, monkeypatch):
    monkeypatch.setenv("SLUICEGATE_REDIS", redis_server.url)
    deployment.configure(in_proxy=False)
    proxy = deployment.start("serve")
    redis_server.process.send_signal(signal.SIGSTOP)
    ids = deployment.chat(proxy, 10)
    proxy.process.terminate()
    redis_server.process.send_signal(signal.SIGCONT)
    proxy.process.wait()
    assert [found.id for found in stored()] == ids


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_disk_that_takes_no_more_stops_no_chat_and_loses_no_exchange(deployment):
    deployment.configure()
    deployment.judge_may_answer.set()
    proxy = deployment.start("serve")
    ids = deployment.chat(proxy, 1)
    deployment.assert_judged_once(proxy, ids)
    limits = resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    ids += deployment.chat(proxy, 10)
    wait_for(lambda: "sluicegate_store_up 0" in httpx.get(f"{proxy.url}/metrics").text)
    resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE, limits)
    deployment.assert_judged_once(proxy, ids)


def test_on_sqlite_a_worker_finishes_what_a_killed_proxy_began(deployment):
    deployment.configure()
    proxy = deployment.start("serve")
    deployment.chat(proxy, 10)
    wait_for(lambda: deployment.judge_calls and len(stored()) == 10, what="the queue")
    kill(proxy)
    deployment.judge_may_answer.set()
    worker = deployment.start("worker")
    wait_for(lambda: all(found.done for found in stored()), what="the verdicts")
    assert {tuple(one.status for one in found.verdicts) for found in stored()} == {("ok", "ok")}

    # A judge that it lacks at first, and gets from the changed file.
    seed([record("later", policy="default", judges=("second",))])
    wait_for(lambda: "has no judge" in worker.log(), what="the warning")
    deployment.configure({"use": "zou", "name": "second"})
    assert wait_for(lambda: stored()[-1].verdicts, what="the new judge")[0].status == "ok"


def test_a_worker_refuses_a_newer_store(redis_server, deployment):
    deployment.configure()
    with redis.Redis.from_url(redis_server.url) as client:
        client.set("{sluicegate}:format", 2)
    done = sluicegate("worker", "--config", "sluicegate.yaml", "--redis", redis_server.url)
    assert (done.returncode, "upgrade Sluicegate" in done.stderr) == (2, True)
