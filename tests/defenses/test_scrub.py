"""What is stored of a reply that was cut off."""

import pytest

from sluicegate.core import Conversation, Exchange, Reply
from sluicegate.defenses.scrub import Scrubber
from support.policies import EMAIL


@pytest.mark.parametrize(
    ("text", "finish", "stored"),
    [
        ("The key is ghp_a1B2c3D4e5F6g7H8i9J0k1L2", "", "The key is [UNFINISHED]"),
        ("Pay with 5555 5555 5555 44", "", "Pay with [UNFINISHED]"),
        (f"Write to {EMAIL}", "", "Write to [EMAIL]"),
        ("It was unquestionably", "", "It was unquestionably"),
        ("See issue_tracker_2", "stop", "See issue_tracker_2"),
    ],
)
async def test_the_start_of_a_value_is_not_stored(text, finish, stored):
    reply = Reply(text, reasoning=text, finish=finish)
    scrubbed = await Scrubber().exchange(Exchange(Conversation.of("Hello"), reply))
    assert (scrubbed.generated.text, scrubbed.generated.reasoning) == (stored, stored)
