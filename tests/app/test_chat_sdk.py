"""Chat completions through the real `openai` SDK."""

import json

import openai
import pydantic
import pytest

from support.policies import CARD, EMAIL, MASK, TERM, guarded, policy
from support.upstream import Script

ASK = {"model": "mock", "messages": [{"role": "user", "content": "Hello"}]}
TOOLS = [{"type": "function", "function": {"name": "note", "parameters": {"type": "object"}}}]


class Contact(pydantic.BaseModel):
    email: str


def asking(text):
    return {"model": "mock", "messages": [{"role": "user", "content": text}]}


def test_a_reply_is_redacted(serve, upstream):
    upstream.say(f"Write to {EMAIL} today")
    reply = serve(guarded()).client.chat.completions.create(**ASK)
    assert reply.choices[0].message.content == "Write to [EMAIL] today"
    assert reply.usage.total_tokens == 9


async def test_the_async_client_streams(serve, upstream):
    upstream.say("Write to orla.venn@exam", "ple.org today")
    async with openai.AsyncOpenAI(base_url=f"{serve(guarded()).url}/v1", api_key="x") as client:
        chunks = [chunk async for chunk in await client.chat.completions.create(**ASK, stream=True)]
    assert "".join(c.choices[0].delta.content or "" for c in chunks) == "Write to [EMAIL] today"
    assert chunks[-1].choices[0].finish_reason == "stop"


def test_the_stream_helper_joins_choices_reasoning_and_calls(serve, upstream):
    calls = [("note", ['{"to": "orla.ve', 'nn@example.org"}']), ("note", ['{"n":', " 1}"])]
    upstream.reply(
        Script(["Sure", " thing"], reasoning=["mail orla.venn@", "example.org"], calls=calls)
    )
    with serve(guarded()).client.chat.completions.stream(**ASK, tools=TOOLS, n=2) as stream:
        final = stream.get_final_completion()
    assert len(final.choices) == 2
    for choice in final.choices:
        message = choice.message
        assert (message.role, message.content) == ("assistant", "Sure thing")
        assert message.reasoning == "mail [EMAIL]"
        assert [call.id for call in message.tool_calls] == ["call_0", "call_1"]
        assert [json.loads(call.function.arguments) for call in message.tool_calls] == [
            {"to": "[EMAIL]"},
            {"n": 1},
        ]


def test_parse_gets_masked_values_back(serve, upstream):
    upstream.say('{"email": "<EMAIL_1>"}')
    client = serve(policy(input=MASK)).client
    reply = client.chat.completions.parse(**asking(f"I am {EMAIL}"), response_format=Contact)
    assert reply.choices[0].message.parsed == Contact(email=EMAIL)
    assert upstream.last["messages"][0]["content"] == "I am <EMAIL_1>"


def test_a_blocked_request_is_an_error_that_names_no_text(serve, upstream):
    with pytest.raises(openai.BadRequestError) as caught:
        serve(guarded()).client.chat.completions.create(**asking(f"About {TERM}"))
    error = caught.value
    assert (error.code, error.body["category"]) == ("content_filter", "term")
    assert error.body["id"] == error.response.headers["x-sluicegate-id"] == error.request_id
    assert TERM not in error.response.text
    assert not upstream.requests


@pytest.mark.parametrize("stream", [False, True])
def test_block_style_message(serve, upstream, stream):
    client = serve(guarded(block_style="message")).client
    reply = client.chat.completions.create(**asking(TERM), stream=stream)
    found = [chunk.choices[0] for chunk in reply] if stream else reply.choices
    said = "".join((c.delta if stream else c.message).content or "" for c in found)
    assert "blocked" in said
    assert found[-1].finish_reason == "content_filter"
    assert not upstream.requests


def test_the_helpers_raise_on_a_blocked_reply(serve, upstream):
    upstream.say('{"email": "BLUE', 'HERON"}')
    client = serve(guarded()).client
    with pytest.raises(openai.ContentFilterFinishReasonError):
        client.chat.completions.parse(**ASK, response_format=Contact)
    with (
        pytest.raises(openai.ContentFilterFinishReasonError),
        client.chat.completions.stream(**ASK) as stream,
    ):
        stream.get_final_completion()


def test_earlier_tool_calls_are_scanned(serve, upstream):
    call = {"name": "refund", "arguments": json.dumps({"pan": CARD, "again": int(CARD)})}
    messages = [
        {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "c1", "content": "queued"},
        {"role": "user", "content": "When will it arrive?"},
    ]
    serve(policy(input=MASK)).client.chat.completions.create(model="mock", messages=messages)
    sent, result, _ = upstream.last["messages"]
    arguments = json.loads(sent["tool_calls"][0]["function"]["arguments"])
    assert arguments == {"pan": "<CARD_1>", "again": "<CARD_1>"}
    assert sent["tool_calls"][0]["id"] == result["tool_call_id"] == "c1"


def test_models_and_embeddings(serve, upstream):
    client = serve(guarded()).client
    assert [model.id for model in client.models.list()] == ["mock"]
    reply = client.embeddings.create(model="mock", input=["plain", f"mail {EMAIL}"])
    assert len(reply.data) == 2
    assert upstream.last["input"] == ["plain", "mail [EMAIL]"]
    for refused in ([TERM, "later"], [[1, 2, 3]]):
        with pytest.raises(openai.BadRequestError):
            client.embeddings.create(model="mock", input=refused)
