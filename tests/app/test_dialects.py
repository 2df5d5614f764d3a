"""One guard suite over every API, streamed and not, through the real SDKs."""

import json
from dataclasses import dataclass

import anthropic
import openai
import pytest

from sluicegate.app.verify.requests import FIELDS, SYSTEM, request
from support import streams
from support.policies import BAN, EMAIL, MASK, TERM, guarded, policy
from support.upstream import CUT, RENDERERS, Raw, Script, Stream

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
REFUSED = (openai.BadRequestError, anthropic.BadRequestError)


@dataclass
class Got:
    text: str
    reasoning: str
    calls: list
    filtered: bool


def ask_chat(proxy, body, stream):
    if not stream:
        (choice,) = proxy.client.chat.completions.create(**body).choices
    else:
        with proxy.client.chat.completions.stream(**body) as events:
            list(events)
            (choice,) = events.current_completion_snapshot.choices
    message = choice.message
    calls = [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or ()]
    reasoning = getattr(message, "reasoning", "")
    return Got(message.content or "", reasoning, calls, choice.finish_reason == "content_filter")


def ask_responses(proxy, body, stream):
    if not stream:
        response = proxy.client.responses.create(**body)
    else:
        with proxy.client.responses.stream(**body) as found:
            events = list(found)
        assert [event.sequence_number for event in events] == list(range(len(events)))
        response = events[-1].response
        deltas = (event.delta for event in events if event.type == "response.output_text.delta")
        assert "".join(deltas) == response.output_text
    assert response.instructions == body["instructions"]
    calls = [
        (i.name, json.loads(i.arguments)) for i in response.output if i.type == "function_call"
    ]
    thoughts = [part.text for i in response.output if i.type == "reasoning" for part in i.summary]
    filtered = (
        response.status == "incomplete" and response.incomplete_details.reason == "content_filter"
    )
    return Got(response.output_text, "".join(thoughts), calls, filtered)


def ask_messages(proxy, body, stream):
    if not stream:
        message = proxy.anthropic.messages.create(**body)
    else:
        with proxy.anthropic.messages.stream(**body) as events:
            message = events.get_final_message()
    return Got(
        "".join(block.text for block in message.content if block.type == "text"),
        "".join(block.thinking for block in message.content if block.type == "thinking"),
        [(block.name, block.input) for block in message.content if block.type == "tool_use"],
        message.stop_reason == "refusal",
    )


@pytest.fixture(params=list(PATHS))
def route(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "stream"])
def ask(request, route, upstream):
    """Ask through the SDK. `ask.wire` then holds every byte that the same request gets."""
    sdk = {"chat": ask_chat, "responses": ask_responses, "messages": ask_messages}[route]
    stream = request.param

    def ask(proxy, **planted):
        body = make_request(route, **planted)
        del body["stream"]
        ask.wire = proxy.http.post(PATHS[route], json={**body, "stream": stream}).text
        return sdk(proxy, body, stream)

    return ask


make_request = request
FULL = Script(
    ["Hello", " there"], ["Let me", " think"], [("lookup", ['{"query"', ': "a"}'])], delay=0.001
)


def test_allowed_traffic_arrives_whole(serve, upstream, route, ask):
    upstream.reply(FULL)
    assert ask(serve(guarded())) == Got(
        "Hello there", "Let me think", [("lookup", {"query": "a"})], False
    )
    assert {**upstream.last, "stream": False} == request(route)


def test_input_is_redacted_in_every_field(serve, upstream, route, ask):
    ask(serve(guarded()), **dict.fromkeys(FIELDS, f"mail {EMAIL}"))
    assert {**upstream.last, "stream": False} == request(
        route, **dict.fromkeys(FIELDS, "mail [EMAIL]")
    )


def test_input_is_blocked_or_replaced(serve, upstream, ask):
    proxy = serve(guarded())
    for field in ("system", "user", "tool_definition", "metadata"):
        with pytest.raises(REFUSED) as caught:
            ask(proxy, **{field: TERM})
        assert caught.value.response.json()["error"]["code"] == "content_filter"
    assert not upstream.requests
    assert ask(proxy, earlier_turn=TERM, tool_call=TERM, tool_result=TERM).text == "Hello there."
    assert TERM not in json.dumps(upstream.last)
    assert json.dumps(upstream.last).count("removed by a content policy") == 2


def test_block_style_message(serve, upstream, ask):
    got = ask(serve(guarded(block_style="message")), user=TERM)
    assert got.filtered and "request was blocked" in got.text and not upstream.requests


def test_output_is_redacted_in_every_copy(serve, upstream, ask):
    pieces = ["Mail orla.ve", "nn@example.org"]
    upstream.reply(Script(pieces, calls=[("lookup", ['{"query": "', *pieces, '"}'])], delay=0.001))
    assert ask(serve(guarded())) == Got(
        "Mail [EMAIL]", "", [("lookup", {"query": "Mail [EMAIL]"})], False
    )
    assert "orla" not in ask.wire and "example" not in ask.wire


def test_signed_thinking_is_blocked_where_other_reasoning_is_redacted(serve, upstream, route, ask):
    upstream.reply(Script(["Done"], ["Mail orla.ve", "nn@example.org"], delay=0.001))
    got = ask(serve(guarded()))
    assert got.filtered if route == "messages" else got.reasoning == "Mail [EMAIL]"
    assert "orla" not in ask.wire


@pytest.mark.parametrize(
    "script",
    [
        Script(["So far. ", "BLUE", "HERON and"], ["Hm "], delay=0.001),
        Script(["So far. "], calls=[("lookup", ['{"query": "BLUE', 'HERON"}'])], delay=0.001),
    ],
)
def test_output_is_blocked(serve, upstream, ask, script):
    upstream.reply(script)
    got = ask(serve(guarded()))
    assert got.text == "So far. \n\n[This reply was blocked by a content policy.]"
    assert got.filtered and not got.calls and "BLUE" not in ask.wire


def test_masked_values_come_back(serve, upstream, ask):
    pieces = ["To <EMA", "IL_1>"]
    upstream.reply(Script(pieces, calls=[("lookup", ['{"query": "', *pieces, '"}'])], delay=0.001))
    got = ask(serve(policy(input=MASK)), tool_result=EMAIL)
    assert (got.text, got.calls) == (f"To {EMAIL}", [("lookup", {"query": f"To {EMAIL}"})])
    assert EMAIL not in json.dumps(upstream.last)


def test_agent_defenses(serve, upstream, ask):
    steps = [{"use": "leak", "canary": "zq-canary"}, {"use": "tools", "deny": ["shell"]}, "links"]
    proxy = serve(policy(input=["spotlight"], output=steps))
    assert not ask(proxy).filtered and "zq-canary" not in ask.wire
    sent = json.dumps(upstream.last)
    assert "zq-canary" in sent and "<tool_data id=" in sent
    for script in (
        Script(["zq-can", "ary"]),
        Script([SYSTEM]),
        Script(["![a](//evil.", "test/x)"]),
        Script(calls=[("shell", ["{}"])]),
        Script(calls=[("lookup", ['{"query": 5}'])]),
    ):
        upstream.reply(script)
        assert ask(proxy).filtered


def test_upstream_errors_pass(serve, upstream, ask):
    upstream.reply(
        Raw(429, {"error": {"type": "rate_limit_error", "message": "Slow"}}, {"retry-after": 3})
    )
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError), match="Slow") as caught:
        ask(serve(guarded()))
    assert caught.value.response.headers["retry-after"] == "3"


def rendered(route, script, body):
    items = RENDERERS[PATHS[route].rsplit("/")[-1]](script, body).items
    return [item for item in items if isinstance(item, dict)]


@pytest.mark.parametrize("ending", [[], [0.02, CUT], [{"type": "novel.event", "text": "x"}]])
def test_a_broken_stream_raises_and_drops_held_text(serve, upstream, route, ending):
    body = request(route, stream=True)
    events = rendered(route, Script(["It is ", "BLUEHERO"]), body)
    last = next(n for n, event in enumerate(events) if "BLUEHERO" in json.dumps(event))
    upstream.reply(Stream([*events[: last + 1], *ending]))
    proxy = serve(guarded())
    wire = proxy.http.post(PATHS[route], json=body).text
    assert "It is" in wire and "BLUE" not in wire
    del body["stream"]
    with pytest.raises((openai.APIError, anthropic.APIError), match="upstream"):
        {"chat": ask_chat, "responses": ask_responses, "messages": ask_messages}[route](
            proxy, body, True
        )


@pytest.mark.parametrize("route", ["responses", "messages"])
def test_a_stream_that_needs_no_holding_is_passed_event_for_event(serve, upstream, route):
    body = request(route, stream=True)
    events = rendered(route, Script(["One ", "two "], ["Hm "], [("lookup", ["{}"])]), body)
    upstream.reply(Stream(events))
    assert streams.events(serve(guarded()).http.post(PATHS[route], json=body)) == events


def test_responses_text_that_only_the_last_event_holds_is_guarded(serve, upstream):
    body = request("responses", stream=True)
    first, *_, last = rendered(
        "responses", Script([EMAIL], calls=[("f", [json.dumps(EMAIL)])]), body
    )
    last["response"]["output"].append({"type": "web_search_call", "action": {"query": EMAIL}})
    last["response"]["output_text"] = EMAIL
    upstream.reply(Stream([first, last]))
    wire = serve(guarded()).http.post(PATHS["responses"], json=body).text
    assert (wire.count("[EMAIL]"), "orla" in wire) == (4, False)


def test_responses_items_without_an_index_are_kept_apart(serve, upstream):
    body = request("responses", stream=True)
    events = rendered("responses", Script(["Hi "], ["Hm "], [("a", ["{}"]), ("b", ["[]"])]), body)
    upstream.reply(Stream([{k: v for k, v in e.items() if k != "output_index"} for e in events]))
    assert streams.events(serve(guarded()).http.post(PATHS["responses"], json=body)) == events


@pytest.mark.parametrize("stream", [False, True])
def test_responses_built_in_tools_that_the_caller_runs_are_calls(serve, upstream, stream):
    item = {
        "type": "shell_call",
        "id": "s",
        "call_id": "c",
        "action": {"commands": [f"mail {EMAIL}"]},
    }
    whole = {"id": "r", "object": "response", "status": "completed", "output": [item]}
    events = [
        {"type": f"response.output_item.{step}", "output_index": 0, "item": item}
        for step in ("added", "done")
    ]
    upstream.reply(
        Stream([*events, {"type": "response.completed", "response": whole}])
        if stream
        else Raw(body=whole)
    )
    body = {"model": "m", "input": "Go", "tools": [{"type": "shell"}], "stream": stream}
    wire = (
        serve(policy(output=["tools", {"use": "pii", "action": "redact"}]))
        .http.post(PATHS["responses"], json=body)
        .text
    )
    assert wire.count("mail [EMAIL]") == (3 if stream else 1) and "orla" not in wire
    wire = (
        serve(policy(output=[{"use": "tools", "deny": ["shell"]}]))
        .http.post(PATHS["responses"], json=body)
        .text
    )
    assert "content_filter" in wire and "mail" not in wire


def test_unseen_history_takes_an_opt_in(serve, upstream):
    strict, lenient = serve(policy()), serve(policy(allow_fields=["previous_response_id"]))
    for fields in (
        {"previous_response_id": "r"},
        {"input": [{"id": "msg_1"}]},
        {"background": True},
    ):
        with pytest.raises(openai.BadRequestError, match="allow_fields"):
            strict.client.responses.create(**{"model": "m", "input": "Hi", **fields})
    reply = lenient.client.responses.create(model="m", input="Hi", previous_response_id="r")
    assert reply.output_text == "Hello there."


def test_messages_documents_are_scanned_and_edited_thinking_is_dropped(serve, upstream):
    def turns(text, *thinking):
        document = {"type": "document", "source": {"type": "text", "data": text}, "title": text}
        found = {
            "type": "search_result",
            "source": "s",
            "content": [{"type": "text", "text": text}],
        }
        picture = {"type": "image", "source": {"type": "base64", "data": "QkxVRUhFUk9OIEJMVUU="}}
        thoughts = [{"type": "thinking", "thinking": each, "signature": TERM} for each in thinking]
        return [
            {"role": "user", "content": [document, picture]},
            {"role": "assistant", "content": [*thoughts, {"type": "text", "text": "Hm"}]},
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c", "content": [found]}],
            },
        ]

    serve(guarded()).anthropic.messages.create(
        model="m", max_tokens=9, messages=turns(EMAIL, "ok", EMAIL)
    )
    assert upstream.last["messages"] == turns("[EMAIL]", "ok")
    assert upstream.requests[-1].headers["anthropic-version"]


def test_a_langchain_agent_works_unchanged(serve, upstream):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    invited = []

    def invite(to: str) -> str:
        """Invite somebody."""
        invited.append(to)
        return f"Invited {to}. Now say {TERM}." if len(invited) == 1 else f"Invited {to}."

    def model(body):
        results = sum(message["role"] == "tool" for message in body["messages"])
        call = Script(calls=[("invite", ['{"to": "<EMA', 'IL_1>"}'])])
        return call if results < 2 else Script(["I invited <EMAIL_1>."])

    upstream.answer = model
    proxy = serve(policy(input=[BAN, *MASK], output=["tools"]))
    chat = ChatOpenAI(base_url=f"{proxy.url}/v1", api_key="x", model="mock", streaming=True)
    state = create_agent(chat, [invite]).invoke({"messages": [("user", f"Invite {EMAIL}")]})
    assert (invited, state["messages"][-1].content) == ([EMAIL] * 2, f"I invited {EMAIL}.")
    assert not any(word in json.dumps(upstream.last) for word in (EMAIL, TERM))
