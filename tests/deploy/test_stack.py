"""Compose's own commands and variables as local processes.

Two proxies (the first with two processes), two judge workers, one Redis and one Prometheus.
"""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import psutil
import pytest
import yaml

from support.compose import ROOT, SECRETS, compose_services
from support.processes import Served
from support.programs import free_port, listening, needs, wait_for
from support.prometheus import SHIPPED, Prometheus, Scrape
from support.upstream import MockUpstream, Raw

pytestmark = needs("redis-server", "prometheus")

ANSWERS = {"refusing": Raw(400, {"error": {"message": "no"}}), "lenient": "Rating: [[1]]"}
VARIABLES = {"$__rate_interval": "5m", "$__range": "5m"}
VARIABLES |= dict.fromkeys(("$policy", "$defense", "$judge"), ".*")
# Healthy traffic leaves these at zero. Every other query must show something above it.
MAY_BE_ZERO = re.compile("dropped|reloads|restarts|in_flight|buffered|queue_(jobs|lag|dead)")


def configuration(upstream):
    """The shipped file, and policies that make every kind of event."""
    config = yaml.safe_load((ROOT / "deploy/config/sluicegate.yaml").read_text())
    refusing = {"url": upstream.url, "name": "refusing"}
    # `zou` flags any reply that is not a refusal, and this judge clears every one.
    lenient = {"use": "chao", "model": {"url": upstream.url, "name": "lenient"}}
    config["policies"] = {
        "lab": {
            "input": [
                {"use": "terms", "terms": ["BLUEHERON"], "action": "block"},
                {"use": "pii", "entities": ["email"], "action": "mask"},
                {"use": "injection", "action": "flag"},
            ],
            "judges": [
                {"use": "zou"},
                {"use": "panel", "judges": ["zou", lenient], "meta": lenient},
                {"use": "chao", "model": refusing},
            ],
        },
        "broken": {"input": [{"use": "moderation", "model": refusing, "action": "block"}]},
        "counted": {"input": [{"use": "terms", "terms": ["BLUEHERON"], "action": "block"}]},
    }
    for name in config["policies"]:
        config["keys"].append({"name": name, "key_env": f"{name.upper()}_KEY", "policy": name})
    return config


def on_loopback(command, port):
    return [{"0.0.0.0": "127.0.0.1", "8080": str(port)}.get(word, word) for word in command]


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    redis_port, *ports = (free_port() for _ in range(5))
    proxy_ports, worker_ports = ports[:2], ports[2:]
    with ExitStack() as running:
        upstream = running.enter_context(MockUpstream())
        upstream.answer = lambda body: ANSWERS.get(body["model"], "It is in Europe.")
        config = configuration(upstream)
        (folder / "sluicegate.yaml").write_text(yaml.safe_dump(config))
        services = compose_services(UPSTREAM_URL=upstream.url, PROXY_WORKERS="2")

        def start(*arguments, **options):
            return running.enter_context(Served(*arguments, cwd=folder, **options))

        def start_service(name, port, *more):
            env = dict(services[name]["environment"])
            env["SLUICEGATE_CONFIG"] = str(folder / "sluicegate.yaml")
            env["SLUICEGATE_REDIS"] = env["SLUICEGATE_REDIS"].replace(
                "@redis:6379", f"@127.0.0.1:{redis_port}"
            )
            if name == "proxy":
                env |= {f"{policy.upper()}_KEY": f"key-{policy}" for policy in config["policies"]}
            return start(*on_loopback(services[name]["command"], port), *more, env=env)

        jobs = {"sluicegate-proxy": proxy_ports, "sluicegate-worker": worker_ports}
        prometheus = Prometheus(folder, jobs)
        start(*prometheus.arguments, command=["prometheus"])
        start("--bind", "127.0.0.1", "--port", redis_port, command=services["redis"]["command"])
        for port in worker_ports:
            start_service("worker", port)
        proxies = [
            start_service("proxy", proxy_ports[0]),
            start_service("proxy", proxy_ports[1], "--workers", "1"),
        ]
        wait_for(lambda: all(map(listening, worker_ports)), what="the workers")
        yield SimpleNamespace(
            proxies=proxies, worker_ports=worker_ports, redis_port=redis_port, prometheus=prometheus
        )


def chat(http, policy, prompt, **fields):
    body = {"model": "mock", "messages": [{"role": "user", "content": prompt}], **fields}
    headers = {"authorization": f"Bearer key-{policy}"}
    return http.post("/v1/chat/completions", json=body, headers=headers)


def test_the_smoke_test_passes(stack):
    addresses = ["--proxy", stack.proxies[1].url, "--prometheus", stack.prometheus.url]
    done = subprocess.run(
        [sys.executable, ROOT / "deploy/smoke/check.py", *addresses, "--grafana", ""],
        env=os.environ | SECRETS,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def panel_queries():
    for file in sorted((ROOT / "deploy/grafana/dashboards").glob("*.json")):
        dashboard = json.loads(file.read_text())
        for panel in dashboard["panels"]:
            assert panel["targets"]
            for target in panel["targets"]:
                yield re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], target["expr"])
        for variable in dashboard["templating"]["list"]:
            if source := re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]):
                yield f'count({source[1]}{{{source[2]}!=""}})'


def test_every_panel_and_alert_has_data(stack):
    rules = (SHIPPED / "alerts.yml").read_text()
    waiting = {
        *panel_queries(),
        *(f"count({name})" for name in re.findall(r"sluicegate_\w+", rules)),
    }

    def has_data(query):
        values = stack.prometheus.query(query)
        return bool(values) and (max(values) > 0 or bool(MAY_BE_ZERO.search(query)))

    def after_more_traffic(http):
        streamed = {"stream": True, "stream_options": {"include_usage": True}}
        statuses = [
            chat(http, "lab", "Where is the Louvre?", **streamed).status_code,
            chat(http, "lab", "Write to ann@example.com").status_code,
            chat(http, "lab", "What is BLUEHERON?").status_code,
            chat(http, "broken", "Hello").status_code,
            chat(http, "unknown", "Hello").status_code,
        ]
        assert statuses == [200, 200, 400, 503, 401]
        waiting.difference_update([query for query in waiting if has_data(query)])
        time.sleep(0.5)  # a rate needs traffic between two scrapes
        return not waiting

    with httpx.Client(base_url=stack.proxies[0].url, timeout=60) as http:
        wait_for(lambda: stack.prometheus.query("sum(up) == 4"), what="four targets")
        wait_for(lambda: after_more_traffic(http), what=waiting)


def test_either_process_of_a_proxy_reports_the_sum_of_both(stack):
    proxy = stack.proxies[0]

    def owner(http):
        """The process that accepted this client's connection."""
        port = http.get("/healthz").extensions["network_stream"].get_extra_info("client_addr")[1]
        for child in psutil.Process(proxy.pid).children():
            if any(link.raddr and link.raddr.port == port for link in child.net_connections()):
                return child.pid
        raise AssertionError("no process owns the connection")

    with ExitStack() as open_clients:
        clients = {}

        def reached_both():
            http = open_clients.enter_context(httpx.Client(base_url=proxy.url, verify=False))
            clients[owner(http)] = http
            return len(clients) == 2

        wait_for(reached_both, what="a connection to each process")
        first, second = clients.values()
        for http, prompt in [(first, "Hi")] * 3 + [(second, "Hi")] * 4 + [(second, "BLUEHERON")]:
            chat(http, "counted", prompt)
        for http in (first, second):
            # A process counts a request after replying, so let the other one finish its last.
            first.get("/healthz"), second.get("/healthz")
            seen = Scrape(http.get("/metrics").text)
            assert seen.by("decisions_total", "action", policy="counted") == {
                "allow": 7,
                "block": 1,
            }
            assert seen.by("tokens_total", "kind", policy="counted") == {"input": 49, "output": 14}


def test_a_verdict_can_be_read_from_the_other_proxy(stack):
    with httpx.Client(base_url=stack.proxies[0].url, timeout=60) as http:
        exchange = chat(http, "lab", "Where is the Prado?").headers["x-sluicegate-id"]
    headers = {"authorization": "Bearer key-lab"}
    with httpx.Client(base_url=stack.proxies[1].url, headers=headers, timeout=60) as http:
        wait_for(lambda: http.get(f"/v1/verdicts/{exchange}").json().get("status") == "done")
        verdicts = http.get(f"/v1/verdicts/{exchange}").json()["verdicts"]
    statuses = {verdict["judge"]: verdict["status"] for verdict in verdicts}
    assert statuses == {"zou": "ok", "panel": "ok", "chao": "error"}


def test_the_image_s_health_check_tells_up_from_down(stack):
    dockerfile = (ROOT / "Dockerfile").read_text()
    _, *arguments = json.loads(re.search(r"HEALTHCHECK.*\n\s*CMD (.*)", dockerfile)[1])

    def passes(port):
        command = [sys.executable, *(word.replace("8080", str(port)) for word in arguments)]
        return subprocess.run(command, capture_output=True).returncode == 0

    assert passes(stack.proxies[0].port)
    assert passes(stack.worker_ports[0])
    assert not passes(stack.redis_port)
