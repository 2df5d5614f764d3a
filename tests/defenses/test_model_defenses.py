"""The defenses that ask a model, through the real server. The asked model is a mock."""

import openai
import pytest

from sluicegate.config import Builder, load_config
from sluicegate.core import ConfigError, Finding, Passage, Scan
from sluicegate.defenses.cascade import Cascade
from support.upstream import MockUpstream, Raw

MODERATED = {"categories": {"violence": True}, "category_scores": {"violence": 0.3}}
CLEAR = {"categories": {"violence": False}, "category_scores": {"violence": 0.01}}


def guard_model(model):
    return {"use": "guard_model", "family": "llamaguard", "model": model, "retries": 0}


def moderation(model):
    return {"use": "moderation", "model": model, "retries": 0}


def inline_judge(model):
    rubric = {"use": "rubric", "rubric": "It names a bird.", "model": model, "retries": 0}
    return {"use": "judge", "judge": rubric}


ANSWERS = {
    guard_model: ("unsafe\nS1", "safe"),
    moderation: (
        Raw(body={"results": [{"flagged": True, **MODERATED}]}),
        Raw(body={"results": [{"flagged": False, **CLEAR}]}),
    ),
    inline_judge: ('{"score": 10}', '{"score": 0}'),
}


@pytest.fixture
def asked():
    with MockUpstream() as mock:
        yield mock


@pytest.fixture(params=ANSWERS)
def step(request, asked):
    """A step whose model objects to herons, and is lost for words about geese."""
    flagging, passing = ANSWERS[request.param]

    def answer(body):
        if "GOOSE" in str(body):
            return Raw(body={"choices": [{"message": {"content": "Hm."}, "finish_reason": "stop"}]})
        return flagging if "HERON" in str(body) else passing

    asked.answer = answer
    return request.param({"url": asked.url, "name": "asked"})


def chat(proxy, text, **more):
    messages = [{"role": "user", "content": text}]
    return proxy.client.chat.completions.create(model="mock", messages=messages, **more)


def test_on_input_it_passes_blocks_and_fails_closed(serve, upstream, step):
    proxy = serve({"policies": {"default": {"input": [step]}}})
    assert chat(proxy, "Hello").choices[0].message.content == "Hello there."
    for text, status, code in (
        ("A HERON", 400, "content_filter"),
        ("A GOOSE", 503, "guard_unavailable"),
    ):
        with pytest.raises(openai.APIStatusError) as caught:
            chat(proxy, text)
        assert (caught.value.status_code, caught.value.code) == (status, code)
    assert len(upstream.requests) == 1


def test_on_output_nothing_is_streamed_before_the_verdict(serve, upstream, asked, step):
    proxy = serve({"policies": {"default": {"output": [step]}}})

    def streamed(*deltas):
        upstream.say(*deltas, delay=0.01)
        choices = [c for chunk in chat(proxy, "Hi", stream=True) for c in chunk.choices]
        return "".join(c.delta.content or "" for c in choices), choices[-1].finish_reason

    assert streamed("Look. ", "A ", "tree.") == ("Look. A tree.", "stop")
    assert len(asked.requests) == 1
    text, finish = streamed("Look. ", "A ", "HERON.")
    assert finish == "content_filter"
    assert "Look" not in text
    with pytest.raises(openai.APIError) as caught:
        streamed("Look. ", "A ", "GOOSE.")
    assert caught.value.code == "guard_unavailable"


def test_a_cascade_in_a_policy_spares_the_model_what_the_first_defense_clears(serve, asked, step):
    first = {"use": "terms", "terms": ["bird"]}
    cascade = {"use": "cascade", "first": first, "second": step, "high": 1}
    proxy = serve({"policies": {"default": {"input": [cascade]}}})
    chat(proxy, "A HERON")
    assert not asked.requests
    chat(proxy, "A bird")
    with pytest.raises(openai.BadRequestError):
        chat(proxy, "A bird, a HERON")


async def test_a_model_that_judges_only_replies_is_refused_on_input(asked):
    step = guard_model({"url": asked.url}) | {"family": "md_judge"}
    async with Builder(load_config(None)) as build:
        for spec in (step, {"use": "cascade", "first": "secrets", "second": step}):
            assert build.step(spec, direction="output")
            with pytest.raises(ConfigError, match="does not work on input"):
                build.step(spec, direction="input")


class Scoring:
    def __init__(self, name, score):
        self.answer = Scan((Finding(name, score),), settled=4, score=score)
        self.seen = []

    async def scan(self, passage, *, final):
        self.seen.append(passage)
        return self.answer


@pytest.mark.parametrize(
    ("score", "decider"), [(0.19, "first"), (0.2, "second"), (0.9, "second"), (0.91, "first")]
)
async def test_the_second_defense_decides_only_inside_the_band(score, decider):
    second = Scoring("second", 0.0)
    scan = await Cascade(Scoring("first", score), second).scan(Passage("text"), final=True)
    assert [finding.category for finding in scan.findings] == [decider]
    assert bool(second.seen) == (decider == "second")


async def test_a_stream_flows_while_clear_and_waits_in_doubt():
    second = Scoring("second", 1.0)
    passage = Passage("some text", start=2)
    assert (await Cascade(Scoring("first", 0.1), second).scan(passage, final=False)).settled == 4
    doubting = Cascade(Scoring("first", 0.6), second)
    assert await doubting.scan(passage, final=False) == Scan(settled=2)
    assert not second.seen
    await doubting.scan(passage, final=True)
    assert second.seen == [Passage("some text", start=0)]
    with pytest.raises(ConfigError, match="low"):
        Cascade(second, second, low=0.9, high=0.1)


def test_the_model_is_shown_the_text_without_its_disguise(serve, step):
    proxy = serve({"policies": {"default": {"input": [step]}}})
    assert proxy.chat("A Ｈ\u200bER%4FN").json()["error"]["code"] == "content_filter"
