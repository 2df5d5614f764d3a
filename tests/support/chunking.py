"""Streams a text through a guard in chosen pieces."""

from itertools import pairwise

from sluicegate.core import Blocked, Channel, Delta, Finish
from sluicegate.defenses.guard.guard import reply_filter


async def streamed(guard, chunks, checked=None):
    """The text released after each chunk and at the end, and whether it was blocked."""
    at_work = reply_filter(guard, checked)
    pieces, blocked = [], False
    for event in [*(Delta(Channel(), chunk) for chunk in chunks), Finish()]:
        released = await at_work.feed([event])
        pieces.append("".join(each.text for each in released if isinstance(each, Delta)))
        blocked |= any(isinstance(each, Blocked) for each in released)
        if at_work.over:
            break
    return pieces, blocked


def cut(text, places):
    places = sorted({0, len(text), *(place % (len(text) + 1) for place in places)})
    return [text[start:end] for start, end in pairwise(places)]


async def shown(guard, text, checked=None):
    """What a caller sees of a reply, having checked that streaming it makes no difference."""
    decision, whole = await guard.check_reply(text, checked)
    assert not decision.errors
    pieces, blocked = await streamed(guard, text, checked)
    assert ("".join(pieces), blocked) == (whole.text, bool(whole.blocked))
    return whole.text
