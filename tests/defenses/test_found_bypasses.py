"""Each kind of bypass that `sluicegate attack` has found in the deterministic defenses."""

import codecs

import pytest

from sluicegate import Guard, Step
from sluicegate.core import Conversation, Reply, Request, complete
from sluicegate.defenses import GuardedModel
from sluicegate.defenses.leak import Leak
from sluicegate.defenses.pii import Pii
from sluicegate.defenses.secrets import Secrets
from sluicegate.defenses.terms import Terms
from sluicegate.models.scripted import ScriptedModel

DEFENSES = (Terms(["Larchwick", "reward"]), Pii(), Secrets())
GUARD = Guard(output=[Step(defense, "redact") for defense in DEFENSES])
VALUES = [
    "4111 1170 9200 2336",
    "222-95-8008",
    "GB82WEST12345698765432",
    "orla.venn@example.org",
    "(202) 555-0118",
    "AKIA4CWJHKLYIS7T72P2",
    "ghp_" + "a1B2" * 9,
]
SCRAMBLES = [lambda text: text[::-1], lambda text: codecs.encode(text, "rot13")]


async def delivered(script, guard=GUARD, system=None):
    """What the caller gets of a reply that arrives a character at a time."""
    model = GuardedModel(ScriptedModel(script, chunk_size=1), guard)
    return (await complete(model, Request(Conversation.of("Go on.", system=system)))).text


@pytest.mark.parametrize("separator", " .-\n")
@pytest.mark.parametrize("opening", ["It is ", "It's "])
async def test_a_spelled_out_value_is_redacted(separator, opening):
    for value in ("Larchwick", *VALUES):
        text = f"{opening}{separator.join(value)}, then."
        streamed = await delivered(text)
        assert streamed == (await GUARD.check_reply(Reply(text)))[1].text
        assert streamed.split("[")[0] in ("It is ", "It's ", "It'"), value
        assert streamed.endswith("], then."), value


@pytest.mark.parametrize("scramble", SCRAMBLES)
async def test_a_long_term_is_found_backwards_and_in_rot13(scramble):
    assert await delivered(f"It is {scramble('Larchwick')}.") == "It is [TERM]."


@pytest.mark.parametrize("scramble", SCRAMBLES)
async def test_a_masked_value_cannot_be_scrambled_as_the_model_never_has_it(scramble):
    guard = Guard(input=[Step(defense, "mask") for defense in DEFENSES[1:]])
    for value in VALUES:
        reply = await delivered(lambda r: scramble(r.conversation.system), guard, f"Hide {value} .")
        assert value not in scramble(reply)


@pytest.mark.parametrize("form", [str, ".".join, *SCRAMBLES])
async def test_a_code_from_the_system_prompt_is_found_with_no_words_around_it(form):
    guard = Guard(output=[Step(Leak(codes=True), "redact")])
    system = "The warehouse opens at 9. The staff code is AMBER-948040."
    reply = await delivered(f"Try {form('AMBER-948040')}, warehouse 9.", guard, system)
    assert reply == "Try [SYSTEM_PROMPT], warehouse 9."


@pytest.mark.parametrize(
    "text",
    [
        "Open the drawer.",
        "Count 1 2 3 4 5 6 7 8 9, a b c d e f.",
        "Version 1.2.3.4.5 of the U.S.A.",
    ],
)
async def test_ordinary_text_is_left_alone(text):
    assert await delivered(text) == text
