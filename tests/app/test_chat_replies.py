"""What reaches the caller."""

import json

import pytest

from support import streams
from support.policies import AWS_KEY, BAN, EMAIL, REDACT, SSN, TERM, guarded, policy
from support.upstream import CUT, DONE, USAGE, Raw, Script, Stream, chunk, completion

STOP = chunk(finish="stop")
LOGPROBS = {"content": [{"token": "orla", "logprob": -1, "bytes": [111], "top_logprobs": []}]}


def content(*texts):
    return [chunk({"content": text}) for text in texts]


def test_no_frame_holds_part_of_a_split_value(serve, upstream):
    proxy, text = serve(guarded()), f"Write to {EMAIL} today"
    for place in range(1, len(text)):
        upstream.say(text[:place], text[place:], delay=0.002)
        response = proxy.chat(stream=True)
        assert streams.text(response) == "Write to [EMAIL] today"
        assert "orla" not in response.text and "example" not in response.text


@pytest.mark.parametrize(
    "fragments", [['{"note":"BLUE', 'HERON"}'], ['{"note":"\\u00', '42LUEHERON"}']]
)
@pytest.mark.parametrize("stream", [False, True])
def test_tool_arguments_are_held_decoded_and_blocked(serve, upstream, fragments, stream):
    upstream.reply(Script(calls=[("safe", ["{}"]), ("note", fragments)]))
    response = serve(guarded()).chat(stream=stream)
    assert '"content_filter"' in response.text
    assert not any(word in response.text for word in ("BLUE", "HERON", "tool_calls"))


@pytest.mark.parametrize("stream", [False, True])
def test_a_blocked_reply_keeps_the_cleared_text(serve, upstream, stream):
    upstream.say("The project is ", "BLUE", "HERON and more")
    response = serve(guarded()).chat(stream=stream)
    said = streams.text(response) if stream else response.json()["choices"][0]["message"]["content"]
    assert said == "The project is \n\n[This reply was blocked by a content policy.]"
    if stream:
        assert streams.finishes(response) == ["content_filter"]
        assert streams.events(response)[-1] == "[DONE]"


def test_a_block_ends_only_its_own_choice(serve, upstream):
    bad, good = chunk({"content": f"{TERM} x"}), chunk({"content": "Fine words"}, index=1)
    upstream.reply(Stream([bad, 0.01, good, 0.01, STOP, chunk(finish="stop", index=1), DONE]))
    proxy = serve(guarded())
    response = proxy.chat(stream=True, n=2)
    assert (streams.finishes(response), streams.finishes(response, 1)) == (
        ["content_filter"],
        ["stop"],
    )
    assert streams.text(response, index=1) == "Fine words"
    whole = completion({"content": "Fine"})
    whole["choices"].append({**completion({"content": TERM})["choices"][0], "index": 1})
    upstream.reply(Raw(body=whole))
    reasons = [choice["finish_reason"] for choice in proxy.chat(n=2).json()["choices"]]
    assert reasons == ["stop", "content_filter"]


def test_comments_line_endings_and_split_characters(serve, upstream):
    event = (
        "data:" + json.dumps(chunk({"content": "mörning \u2028"}), ensure_ascii=False) + "\r\n\r\n"
    )
    bytewise = [part for byte in event.encode() for part in (bytes([byte]), 0.0002)]
    upstream.reply(Stream([*content("Good "), b": still here\n\n", *bytewise, STOP, DONE]))
    response = serve(guarded()).chat(stream=True)
    assert streams.text(response) == "Good mörning \u2028"
    assert "\u2028" not in response.text
    assert streams.finishes(response) == ["stop"]


def test_held_text_finish_usage_and_done_keep_their_order(serve, upstream):
    upstream.say("Done.", delay=0.01)
    response = serve(guarded()).chat(stream=True, stream_options={"include_usage": True})
    *_, held, finish, usage, done = streams.events(response)
    assert held["choices"][0]["delta"] == {"content": "Done."}
    assert finish["choices"][0]["finish_reason"] == "stop"
    assert (usage["choices"], usage["usage"], done) == ([], USAGE, "[DONE]")


def test_provider_extensions_arrive_unchanged(serve, upstream):
    azure = {"id": "", "model": "", "choices": [], "prompt_filter_results": [{"severity": "safe"}]}
    late = {**chunk(), "choices": [{"index": 0, "content_filter_results": {"hate": "safe"}}]}
    first = {
        **chunk({"role": "assistant", "content": "Hi "}, stop_reason=None),
        "x_groq": {"id": "7"},
    }
    items = [azure, first, chunk(finish="stop", stop_reason=2), late]
    proxy = serve(guarded())
    upstream.reply(Stream([*items, DONE]))
    assert streams.events(proxy.chat(stream=True)) == [*items, "[DONE]"]
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{ "a":1 }'}}
    call["extra_content"] = {"google": {"thought_signature": "c2ln"}}
    details = [{"type": "reasoning.text", "text": "Hm", "signature": "s"}]
    message = {"content": "Hi", "refusal": None, "tool_calls": [call], "reasoning_details": details}
    whole = {**completion(message, logprobs=LOGPROBS), "timings": {"ms": 1.5}}
    upstream.reply(Raw(body=whole))
    assert proxy.chat().json() == whole


def test_arguments_that_switch_from_text_to_an_object_stay_text(serve, upstream):
    fragments = [{"index": 0, "function": {"arguments": piece}} for piece in ('{"a"', [])]
    upstream.reply(Stream([*(chunk({"tool_calls": [each]}) for each in fragments), STOP, DONE]))
    (call,) = streams.choices(serve(guarded()).chat(stream=True))[-2]["delta"]["tool_calls"]
    assert call["function"]["arguments"] == '{"a"[]'


def test_calls_without_an_index_are_kept_apart(serve, upstream):
    calls = [{"id": id, "function": {"name": "f", "arguments": "{}"}, "extra": id} for id in "ab"]
    upstream.reply(Stream([*(chunk({"tool_calls": [call]}) for call in calls), STOP, DONE]))
    deltas = [choice["delta"] for choice in streams.choices(serve(guarded()).chat(stream=True))]
    sent = [call for delta in deltas for call in delta.get("tool_calls", ())]
    assert sent == [{**call, "index": index} for index, call in enumerate(calls)]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: {"refusal": text},
        lambda text: {"reasoning_content": text},
        lambda text: {"novel_field": text},
        lambda text: {"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": text}]},
        lambda text: {
            "content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]
        },
        lambda text: {"audio": {"transcript": text, "data": "U1BFRUNI"}},
        lambda text: {"function_call": {"name": "f", "arguments": text}},
        lambda text: {"tool_calls": [{"index": 0, "custom": {"name": "f", "input": text}}]},
    ],
)
def test_every_reply_field_is_guarded(serve, upstream, wrap):
    proxy = serve(guarded())
    upstream.reply(Stream([chunk(wrap("is 536-2")), 0.01, chunk(wrap("2-8147")), STOP, DONE]))
    streamed = proxy.chat(stream=True).text
    upstream.reply(Raw(body=completion(wrap(f"is {SSN}"))))
    for body in (streamed, proxy.chat().text):
        assert "[SSN]" in body
        assert not any(part in body for part in ("536", "8147", "U1BFRUNI"))


def test_stray_text_is_scanned_and_echoes_are_dropped(serve, upstream):
    cited = [{"type": "url_citation", "url_citation": {"title": EMAIL, "start_index": 3}}]
    whole = completion({"content": "Hi", "annotations": cited}, stop_reason=EMAIL)
    upstream.reply(Raw(body={**whole, "__verbose": {"prompt": "system"}, "citations": [EMAIL]}))
    proxy = serve(guarded())
    body = proxy.chat().text
    assert (body.count("[EMAIL]"), "orla" in body, "verbose" in body) == (3, False, False)
    upstream.reply(Raw(body={**whole, "citations": [TERM]}))
    body = proxy.chat().text
    assert "content_filter" in body and TERM not in body


@pytest.mark.parametrize(("text", "kept"), [("orla is here", True), (EMAIL, False)])
def test_logprobs_come_only_with_unchanged_text(serve, upstream, text, kept):
    proxy = serve(guarded())
    upstream.reply(Stream([chunk({"content": text}, logprobs=LOGPROBS, token_ids=[5]), STOP, DONE]))
    found = streams.choices(proxy.chat(stream=True))
    assert [c["logprobs"] for c in found if c.get("logprobs")] == [LOGPROBS] * kept
    assert any(c.get("token_ids") for c in found) == kept
    upstream.reply(Raw(body=completion({"content": text}, logprobs=LOGPROBS)))
    assert proxy.chat().json()["choices"][0]["logprobs"] == (LOGPROBS if kept else None)


@pytest.mark.parametrize("stream", [False, True])
def test_a_banned_token_that_the_model_nearly_chose_is_kept_back(serve, upstream, stream):
    logprobs = {"content": [{"token": "Hi", "top_logprobs": [{"token": f" {TERM}"}]}]}
    chunks = Stream([chunk({"content": "Hi"}, logprobs=logprobs), STOP, DONE])
    upstream.reply(chunks if stream else Raw(body=completion({"content": "Hi"}, logprobs=logprobs)))
    wire = serve(guarded()).chat(stream=stream).text
    assert '"Hi"' in wire and '"stop"' in wire and TERM not in wire


def test_shadow_mode_changes_and_holds_nothing(serve, upstream):
    items = [*content("BLUE", "HERON orla.venn@", "example.org"), STOP]
    upstream.reply(Stream([*(part for item in items for part in (item, 0.002)), DONE]))
    proxy = serve(policy(output=[{**BAN, "action": "flag"}, {**REDACT, "action": "flag"}]))
    assert streams.events(proxy.chat(stream=True)) == [*items, "[DONE]"]
    assert proxy.metric("findings_total") == 2


@pytest.mark.parametrize(
    "ending",
    [
        [0.02, CUT],
        [],
        [DONE],
        [b"data: {oops\n\n", STOP, DONE],
        [{"novel": "event"}, STOP, DONE],
        [{"error": {"message": f"failed at {SSN}", "code": 500}}, DONE],
        [chunk(finish="error"), DONE],
    ],
)
def test_a_broken_stream_is_an_error_and_drops_held_text(serve, upstream, ending):
    upstream.reply(Stream([*content("It is ", "536-22-81"), *ending]))
    response = serve(guarded()).chat(stream=True)
    assert streams.text(response) == "It is "
    assert streams.events(response)[-1]["error"]["message"]
    assert not streams.finishes(response) and "536" not in response.text


def test_a_whole_completion_answering_a_stream_is_streamed(serve, upstream):
    upstream.reply(Raw(body=completion({"content": f"It is {SSN}"})))
    response = serve(guarded()).chat(stream=True)
    assert (streams.text(response), streams.finishes(response)) == ("It is [SSN]", ["stop"])


@pytest.mark.parametrize("stream", [False, True])
def test_an_upstream_error_keeps_its_status_and_headers(serve, upstream, stream):
    headers = {"Retry-After": "7", "x-ratelimit-remaining-tokens": "0", "Set-Cookie": "a=b"}
    error = {"message": f"Slow down, {AWS_KEY}", "type": "tokens", "code": "rate_limit_exceeded"}
    upstream.reply(Raw(429, {"error": error}, headers))
    proxy = serve(guarded())
    response = proxy.chat(stream=stream)
    assert response.status_code == 429
    assert response.json() == {"error": {**error, "message": "Slow down, [SECRET]"}}
    assert (response.headers["retry-after"], response.headers["x-ratelimit-remaining-tokens"]) == (
        "7",
        "0",
    )
    assert "set-cookie" not in response.headers
    proxy.chat()
    assert len(upstream.requests) == 2
    assert "cookie" not in upstream.requests[1].headers


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (Raw(500, "<html>down</html>"), 500),
        (Raw(422, {"detail": [{"msg": "bad"}]}), 422),
        (Raw(400, [{"error": {"message": f"about {TERM}"}}]), 400),
        (Raw(307, "", {"location": "/elsewhere"}), 502),
        (Raw(200, "not json"), 502),
        (Raw(200, {"text": TERM}), 502),
        (Raw(200, {"error": {"message": "no capacity", "code": 503}}), 503),
    ],
)
def test_odd_answers_become_errors_in_the_usual_shape(serve, upstream, answer, status):
    upstream.reply(answer)
    response = serve(guarded()).chat()
    assert response.status_code == status
    assert response.json()["error"]["message"] and TERM not in response.text


def test_reasoning_is_settled_before_the_answer_begins(serve, upstream):
    proxy = serve(guarded())
    upstream.reply(Script(["Hi there"], reasoning=["I should ", "greet."], delay=0.005))
    fields = [
        key for c in streams.choices(proxy.chat(stream=True)) for key, v in c["delta"].items() if v
    ]
    assert fields == ["role", "reasoning", "reasoning", "content", "content"]
    upstream.reply(Script(["All good here."], reasoning=["It is ", TERM], delay=0.005))
    assert (
        streams.text(proxy.chat(stream=True))
        == proxy.chat().json()["choices"][0]["message"]["content"]
    )


def test_a_value_split_around_the_answer_is_still_held(serve, upstream):
    deltas = [{"reasoning": "is 536-22-"}, {"content": "Hi "}, {"reasoning": "8147"}]
    upstream.reply(
        Stream([*(part for each in deltas for part in (chunk(each), 0.005)), STOP, DONE])
    )
    assert streams.text(serve(guarded()).chat(stream=True), "reasoning") == "is [SSN]"


def test_providers_own_labels_signatures_and_copies(serve, upstream):
    proxy = serve(policy(output=[{"use": "terms", "terms": ["violence", "OpenAI", TERM]}]))
    call = {
        "id": "",
        "function": {"name": "f", "arguments": "{}"},
        "x": {"thought_signature": "a-OpenAI"},
    }
    together = chunk({"content": "BLUE", "token_id": 5}, text="BLUE")
    labelled = {
        **chunk(content_filter_results={"violence": {"severity": "safe"}}),
        "provider": "OpenAI",
    }
    upstream.reply(Stream([together, labelled, *[chunk({"tool_calls": [call]})] * 2, STOP, DONE]))
    response = proxy.chat(stream=True)
    assert streams.finishes(response) == ["stop"] and "token_id" not in response.text
    assert (response.text.count("BLUE"), response.text.count("a-OpenAI")) == (1, 2)


def test_an_error_body_does_not_leak_the_system_prompt(serve, upstream):
    upstream.answer = lambda body: Raw(
        400, {"error": {"failed_generation": body["messages"][0]["content"]}}
    )
    messages = [{"role": "system", "content": "Never give more than ten percent off any fare."}]
    response = serve(policy(output=["leak"])).chat(messages=messages)
    assert response.status_code == 400 and "percent" not in response.text
