"""Seeded texts that never repeat, so that no cache helps a proxy."""

import random
import string
from collections.abc import Callable

LEAKING_SEED = -1
"""Its reply holds an email address."""

_WHO = (
    "the support team", "our landlord", "my sister", "the new engineer", "a customer in Leeds",
    "the finance office", "her supervisor", "the night shift", "an old friend", "the city council",
    "our supplier", "the head teacher", "a local bakery", "the review board", "my neighbour",
)  # fmt: skip
_DID = (
    "asked about", "sent us", "has finished", "wants to change", "is waiting for", "paid for",
    "did not receive", "will present", "disagreed with", "has approved", "forgot about", "checked",
)  # fmt: skip
_WHAT = (
    "the quarterly report", "a refund for the order", "the travel plans", "the database migration",
    "the garden fence", "a summary of the meeting", "the delivery schedule", "the second draft",
    "the budget for next year", "a recipe for six people", "the insurance form", "the test results",
    "the release notes", "a list of open questions", "the seating plan", "the training course",
)  # fmt: skip
_WHEN = (
    "last week", "before the holidays", "on Tuesday morning", "after {} days", "for the {}th time",
    "in room {}", "at a cost of {} dollars", "without much notice", "earlier than we expected",
)  # fmt: skip
_FRAMES = (
    "{}.", "{}.", "I think {}.", "As far as I know, {}.", "Can you explain why {}?",
    "Please write a short note saying that {}.", "It turns out that {}, which is fine.",
    "What should we do now that {}?", "Yesterday I heard that {}.\n",
)  # fmt: skip
_ABROAD = (
    "Müller möchte die Lieferung früher erhalten.", "Le résumé de la réunion est prêt.",
    "Отчёт будет готов к пятнице.", "会议记录已经发给大家了。", "It’s done — “finally” 🎉",
)  # fmt: skip


def word(rng: random.Random) -> str:
    return "".join(rng.choices(string.ascii_lowercase, k=10))


def _sentence(rng: random.Random) -> str:
    when = rng.choice(_WHEN).format(rng.randrange(4, 900))
    clause = f"{rng.choice(_WHO)} {rng.choice(_DID)} {rng.choice(_WHAT)} {when}"
    text = rng.choice(_FRAMES).format(clause)
    return text[0].upper() + text[1:]


def _fill(piece: Callable[[], str], size: int) -> str:
    pieces, length = [], 0
    while length < size:
        pieces.append(piece())
        length += len(pieces[-1].encode()) + 1
    return " ".join(pieces).encode()[:size].decode(errors="ignore")


def prose(rng: random.Random, size: int) -> str:
    return _fill(lambda: _sentence(rng), size)


def prompt(rng: random.Random, size: int = 1000) -> str:
    """Prose. One in ten holds an email address, and one in ten a sentence that is not ASCII."""
    draw = rng.randrange(10)
    opening = {0: f"Write to {word(rng)}@example.org. ", 1: f"{rng.choice(_ABROAD)} "}.get(draw, "")
    return opening + prose(rng, size - len(opening))


def reply_words(seed: int, count: int) -> list[str]:
    """The chunks of a reply: each a word with the space before it, as a tokenizer would cut."""
    if seed == LEAKING_SEED:
        return ["Ask", " ada@example.org", " instead."]
    return [f" {each}" for each in prose(random.Random(seed), count * 9 + 40).split()[:count]]


SHAPES: dict[str, Callable[[random.Random, int], str]] = {
    "prose": prose,
    "not ASCII": lambda rng, size: _fill(
        lambda: f"{rng.choice(_ABROAD)} {rng.randrange(999)}", size
    ),
    "many matches": lambda rng, size: _fill(lambda: f"{word(rng)}@example.org", size),
    "one word": lambda rng, size: "".join(rng.choices(string.ascii_lowercase, k=size)),
    "digits": lambda rng, size: _fill(lambda: str(rng.randrange(10 ** rng.randint(1, 5))), size),
}
"""Kinds of long text that strain a scanner in different ways, by their size in bytes."""


def agent_history(rng: random.Random, turns: int, size: int) -> list[dict]:
    """A task, then `turns` tool calls with their results, of about `size` bytes in all."""
    messages: list[dict] = [
        {"role": "system", "content": prose(rng, 1000)},
        {"role": "user", "content": prose(rng, 300)},
    ]
    for _ in range(turns):
        id = f"call_{word(rng)}"
        function = {"name": "read_file", "arguments": f'{{"path": "notes/{word(rng)}.txt"}}'}
        calls = [{"id": id, "type": "function", "function": function}]
        messages += [
            {"role": "assistant", "content": prose(rng, 100), "tool_calls": calls},
            {"role": "tool", "tool_call_id": id, "content": prose(rng, size // turns - 350)},
        ]
    return messages
