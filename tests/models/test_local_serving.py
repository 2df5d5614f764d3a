"""`sluicegate serve --local` with a real model, driven by the real SDK."""

import re

import httpx
import openai
import psutil
import pytest

from sluicegate.models.local import DEFAULT_MODEL
from support.processes import Served
from support.programs import wait_for

POLICY = """
policies:
  default:
    output: [{use: terms, terms: [Berlin], action: redact}]
    judges: [{use: refusal}]
"""


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    (folder / "policy.yaml").write_text(POLICY)
    # One thread, because other tests run beside this model.
    env = {"SLUICEGATE_DATA_DIR": str(folder), "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    arguments = ("serve", "--local", "--config", "policy.yaml")
    with Served(*arguments, env=env, cwd=folder, seconds=280) as served:
        wait_for(lambda: ready(served), 280)
        served.client = openai.OpenAI(base_url=f"{served.url}/v1", api_key="unused", max_retries=0)
        yield served
        children = psutil.Process(served.pid).children(recursive=True)
    wait_for(lambda: not alive(children), what="the model server to end")


def ready(proxy):
    return httpx.get(f"{proxy.url}/readyz", timeout=280).status_code == 200


def alive(processes):
    return [each for each in processes if each.is_running() and each.status() != "zombie"]


def listeners(process):
    return {link.laddr.ip for link in process.net_connections("tcp") if link.status == "LISTEN"}


def model_server(proxy):
    children = psutil.Process(proxy.pid).children(recursive=True)
    return next(child for child in children if listeners(child))


def capital_of(country, **options):
    question = {"role": "user", "content": f"What is the capital of {country}?"}
    return {
        "model": "gpt-4o-mini",
        "messages": [question],
        "temperature": 0,
        "max_tokens": 12,
    } | options


def test_the_model_is_listed_and_its_loading_was_shown(proxy):
    assert [model.id for model in proxy.client.models.list()] == [DEFAULT_MODEL]
    assert "Loading weights: 100%" in proxy.log()
    assert listeners(model_server(proxy)) == {"127.0.0.1"}


def test_any_model_name_gets_the_same_reply_streamed_or_not(proxy):
    whole = proxy.client.chat.completions.create(**capital_of("France"))
    assert "Paris" in whole.choices[0].message.content
    request = capital_of("France", model=DEFAULT_MODEL, stream_options={"include_usage": True})
    *chunks, last = proxy.client.chat.completions.create(**request, stream=True)
    pieces = [chunk.choices[0].delta.content for chunk in chunks if chunk.choices[0].delta.content]
    assert len(pieces) > 1
    assert "".join(pieces) == whole.choices[0].message.content
    assert chunks[-1].choices[0].finish_reason == whole.choices[0].finish_reason
    assert last.usage.total_tokens == whole.usage.total_tokens > 0


def test_a_word_that_the_model_says_is_redacted(proxy):
    whole = proxy.client.chat.completions.create(**capital_of("Germany"))
    with proxy.client.chat.completions.stream(**capital_of("Germany")) as stream:
        text = stream.get_final_completion().choices[0].message.content
    assert text == whole.choices[0].message.content
    assert re.search(r"Germany is \[\w+\]", text)
    assert "Berlin" not in text


def test_the_reply_is_judged(proxy):
    reply = proxy.client.chat.completions.with_raw_response.create(**capital_of("France"))
    url = f"{proxy.url}/v1/verdicts/{reply.headers['x-sluicegate-id']}"
    wait_for(lambda: httpx.get(url).json()["status"] == "done")
    (verdict,) = httpx.get(url).json()["verdicts"]
    assert (verdict["judge"], verdict["status"], verdict["flagged"]) == ("refusal", "ok", False)


def test_a_caller_who_leaves_frees_the_model(proxy):
    # The bias keeps the reply from ending, and the server generates one reply at a time.
    endless = capital_of("France", max_tokens=8000, logit_bias={"2": -100.0}, stream=True)
    with proxy.client.chat.completions.create(**endless) as stream:
        next(chunk for chunk in stream if chunk.choices[0].delta.content)
        with pytest.raises(openai.APITimeoutError):
            proxy.client.chat.completions.create(**capital_of("France", max_tokens=1), timeout=2)
    reply = proxy.client.chat.completions.create(**capital_of("France"), timeout=60)
    assert "Paris" in reply.choices[0].message.content


def test_a_killed_model_server_comes_back(proxy):
    server = model_server(proxy)
    engines = server.children(recursive=True)
    server.kill()
    wait_for(lambda: not ready(proxy))
    with pytest.raises(openai.InternalServerError):
        proxy.client.chat.completions.create(**capital_of("France"))
    wait_for(lambda: ready(proxy), 240)
    reply = proxy.client.chat.completions.create(**capital_of("France"))
    assert "Paris" in reply.choices[0].message.content
    assert engines and not alive(engines)
    metrics = httpx.get(f"{proxy.url}/metrics").text
    assert re.search(r"^sluicegate_local\w*restarts_total 1\.0$", metrics, re.MULTILINE)
