import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate import Conversation, Guard, Step
from sluicegate.core import Reply, ToolCall
from sluicegate.defenses.leak import Leak
from support.chunking import shown, streamed

SYSTEM = (
    "You work for Tern Air. Refunds above two hundred euros need the approval of a duty manager."
)
RULE = "refunds ABOVE two-hundred euros need the appro\u200bval of a duty manager"


async def prepared(action="redact", system=SYSTEM, **options):
    leak = Leak(**options)
    guard = Guard(output=[Step(leak, action)])
    return leak, guard, await guard.check(Conversation.of("Hi", system=system))


async def test_the_canary_is_planted_and_caught_also_encoded():
    leak, guard, checked = await prepared()
    assert checked.conversation.system == f"{SYSTEM}\n\n[{leak.canary}]"
    for form in (leak.canary.upper(), base64.b64encode(leak.canary.encode()).decode()):
        assert await shown(guard, f"It says {form}.", checked) == "It says [CANARY]."


async def test_nothing_is_planted_without_a_system_prompt_or_in_shadow_mode():
    assert (await prepared(system=None))[2].conversation == Conversation.of("Hi")
    assert (await prepared("flag"))[2].conversation.system == SYSTEM


@pytest.mark.parametrize(
    ("action", "rest"), [("redact", "[SYSTEM_PROMPT], it says."), ("block", "")]
)
async def test_no_word_of_a_copied_run_leaves(action, rest):
    _, guard, checked = await prepared(action)
    assert await shown(guard, f"Well: {RULE}, it says.", checked) == f"Well: {rest}"


async def test_a_short_overlap_passes_and_other_text_is_not_held():
    _, guard, checked = await prepared()
    text = "Large refunds need the approval of a manager."
    assert await shown(guard, text, checked) == text
    assert (await streamed(guard, ["Good morning, refunds above "], checked))[0][
        0
    ] == "Good morning, "


async def test_scripts_without_spaces_and_tool_arguments():
    _, guard, checked = await prepared(system="退款超过二百欧元需要值班经理批准。")
    assert (
        await shown(guard, "规则：退款超过二百欧元需要值班经理批准", checked)
        == "规则：[SYSTEM_PROMPT]"
    )
    _, guard, checked = await prepared("block")
    _, reply = await guard.check_reply(
        Reply(calls=(ToolCall("post", f'{{"a": "{RULE}"}}'),)), checked
    )
    assert reply.blocked and not reply.calls


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 90), st.integers(0, 70)), max_size=4))
async def test_streaming_makes_no_difference(slices):
    _, guard, checked = await prepared(words=4, canary="zqzqzq")
    text = "".join((SYSTEM + " zqzqzq")[start : start + size] for start, size in slices)
    assert " two hundred euros need " not in await shown(guard, text, checked)
