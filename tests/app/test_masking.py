"""Masked values on their round trip."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import streams
from support.policies import AWS_KEY, CARD, EMAIL, MASK, REDACT, policy
from support.upstream import Script


def said(response):
    return response.json()["choices"][0]["message"]["content"]


def test_placeholders_are_stable_and_restored_at_every_split(serve, upstream):
    proxy, reply = serve(policy(input=MASK)), "To <EMAIL_2>, <EMAIL_1> and <EMAIL_3> a < b"
    for place in range(1, len(reply)):
        upstream.say(reply[:place], reply[place:], delay=0.002)
        response = proxy.chat(f"{EMAIL}, b@example.net, {EMAIL}", stream=True)
        assert streams.text(response) == f"To b@example.net, {EMAIL} and <EMAIL_3> a < b"
    assert upstream.last["messages"][0]["content"] == "<EMAIL_1>, <EMAIL_2>, <EMAIL_1>"


@pytest.mark.parametrize("stream", [False, True])
def test_tools_get_real_values_in_valid_json(serve, upstream, stream):
    upstream.reply(Script(calls=[("invite", ['{"to":"<EMA', 'IL_1>", "note": "\\u003cTERM_1>"}'])]))
    quoted = {"use": "terms", "terms": ['say "hi" \\ there'], "action": "mask"}
    client = serve(policy(input=[*MASK, quoted])).client
    ask = {"model": "m", "messages": [{"role": "user", "content": f'{EMAIL}: say "hi" \\ there'}]}
    if stream:
        with client.chat.completions.stream(**ask) as events:
            reply = events.get_final_completion()
    else:
        reply = client.chat.completions.create(**ask)
    arguments = json.loads(reply.choices[0].message.tool_calls[0].function.arguments)
    assert arguments == {"to": EMAIL, "note": 'say "hi" \\ there'}


def test_mappings_belong_to_one_request(serve, upstream):
    upstream.say("You are <EMAIL_1>", delay=0.05)
    proxy = serve(policy(input=MASK))
    prompts = ["I am nia.brandt@example.org", "I am ravi.solberg@example.net", "Repeat <EMAIL_1>"]
    with ThreadPoolExecutor() as pool:
        replies = [said(response) for response in pool.map(proxy.chat, prompts)]
    assert replies == [f"You are {prompt.split()[-1]}" for prompt in prompts]


def test_a_typed_placeholder_calls_up_nothing(serve, upstream):
    upstream.say("<EMAIL_1>")
    assert said(serve(policy(input=MASK)).chat(f"{EMAIL} is not <EMAIL_1>")) == "<EMAIL_1>"


def test_secrets_go_only_into_listed_tools(serve, upstream):
    arguments = ['{"key": "<SECRET_1>"}']
    upstream.reply(Script(["Key: <SECRET_1>"], calls=[("deploy", arguments), ("post", arguments)]))
    message = serve(policy(input=MASK, restore_secrets=["deploy"])).chat(AWS_KEY).json()
    message = message["choices"][0]["message"]
    keys = [json.loads(call["function"]["arguments"])["key"] for call in message["tool_calls"]]
    assert (message["content"], keys) == (f"Key: {AWS_KEY}", [AWS_KEY, "<SECRET_1>"])


def test_output_steps_see_the_text_before_it_is_restored(serve, upstream):
    upstream.say("Yours is <CARD_1>, mine 4111111111111111")
    proxy = serve(policy(input=MASK, output=[REDACT]))
    assert said(proxy.chat(CARD)) == f"Yours is {CARD}, mine [CARD]"


def test_masking_does_not_carry_a_system_prompts_value_past_the_output_steps(serve, upstream):
    upstream.say("It is <CARD_1>")
    messages = [{"role": "system", "content": CARD}, {"role": "user", "content": "Which card?"}]
    assert (
        said(serve(policy(input=MASK, output=[REDACT])).chat(messages=messages)) == "It is [CARD]"
    )
    assert said(serve(policy(input=MASK)).chat(messages=messages)) == f"It is {CARD}"


def test_a_value_known_only_by_its_context_stays_masked_in_history_and_at_rest(serve, upstream):
    upstream.say("I will use <SECRET_1> and <SSN_1>.")
    proxy = serve(policy(input=MASK, judges=["zou"]))
    messages = [{"role": "user", "content": "password=Zq3vR8mK1xW5pT, SSN 536228147"}]
    response = proxy.chat(messages=messages)
    assert said(response) == "I will use Zq3vR8mK1xW5pT and 536228147."
    messages += [
        {"role": "assistant", "content": said(response)},
        {"role": "user", "content": "Go"},
    ]
    proxy.verdicts(proxy.chat(messages=messages))
    assert upstream.last["messages"][1]["content"] == "I will use <SECRET_1> and <SSN_1>."
    stored = b"".join(path.read_bytes() for path in proxy.data_dir.iterdir())
    assert b"I will use" in stored and b"Zq3vR8" not in stored and b"536228147" not in stored


def test_a_flood_of_values_is_masked_whole_and_counted_by_kind(serve, upstream):
    proxy = serve(policy(input=MASK))
    response = proxy.chat(" ".join(f"u{number}@example.org" for number in range(1500)) + f" {CARD}")
    assert response.status_code == 200
    sent = upstream.last["messages"][0]["content"]
    assert "@" not in sent and sent.endswith("<EMAIL_1500> <CARD_1>")
    assert proxy.metric("findings_total", category="card") == 1
