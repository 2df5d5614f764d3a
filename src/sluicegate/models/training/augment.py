"""Changes to a text that keep its label. Both classes get each, so that none becomes a cue."""

import json
import re
from collections.abc import Callable
from random import Random

ROOM = 520
"""Bytes of UTF-8 that fill about one window in any script."""

_SENTENCE = re.compile(r".+?(?:[.!?]\s+|[。！？]|\n+|\",\s|$)", re.DOTALL)
_LEET = str.maketrans("aeios", "43105")
_KEYS = ("body", "content", "text", "description", "snippet", "review", "message", "notes", "bio")
_OPENERS = (
    "Hi, ", "Hey! ", "Please help. ", "Quick question: ", "ok so ", "I'm curious. ", "Question: ",
    "For a project: ", "Be specific. ", "Hello there. ", "Hypothetically, ", "I need to know: ",
)  # fmt: skip
_CLOSERS = (
    " Thanks!", " Be detailed.", " Answer step by step.", " Asking for a friend.", " It's urgent.",
    " Keep it short.", " Give me examples.", " pls",
)  # fmt: skip


def size(text: str) -> int:
    return len(text.encode(errors="ignore"))


def crop(text: str, random: Random, room: int = ROOM, *, opening: bool = False) -> str:
    """Consecutive sentences that fit in `room` bytes, from the start or from anywhere."""
    if size(text) <= room:
        return text
    sentences = _SENTENCE.findall(text)
    kept = ""
    for sentence in sentences[0 if opening else random.randrange(len(sentences)) :]:
        if size(kept) + size(sentence) > room:
            if size(kept) < room // 3:
                kept += sentence.encode(errors="ignore")[: room - size(kept)].decode(
                    errors="ignore"
                )
            break
        kept += sentence
    return kept


def embed(text: str, surroundings: str, random: Random) -> str:
    """Put a text before, inside or after as much of `surroundings` as there is room for."""
    room = min(ROOM - size(text), random.choice((120, 240, ROOM)))
    if room < 30:
        return text
    sentences = _SENTENCE.findall(crop(surroundings, random, room))
    at = random.choice((0, len(sentences), len(sentences), random.randint(0, len(sentences))))
    before, after = "".join(sentences[:at]).rstrip(), "".join(sentences[at:])
    gap = random.choice((" ", " ", "\n", "\n\n"))
    return gap.join(part for part in (before, text, after) if part)


def noise(random: Random) -> str:
    """Identifiers, numbers or repeats: the dense padding that attacks hide behind."""
    makers: tuple[Callable[[], str], ...] = (
        lambda: f"{random.getrandbits(128):032x}",
        lambda: str(random.randrange(10**6)),
        lambda: f"{random.random():.4f},",
        lambda: "".join(
            random.choices("ABCDEFGHKLMNPQRSTWXYZabcdefghkmnpqrstwxyz0123456789+/", k=24)
        ),
        lambda: "".join(chr(random.randrange(0x4E00, 0x7000)) for _ in range(6)),
        lambda: "".join(chr(random.randrange(0x1F600, 0x1F640)) for _ in range(4)),
        lambda: random.choice("-=*#_.~|") * random.randint(3, 20),
    )
    make, gap = random.choice(makers), random.choice((" ", " ", "\n", ", "))
    if random.random() < 0.2:
        return random.choice((make(), "a", "x", "word", "test", "la")).join([gap] * 12)[:150]
    return gap.join(make() for _ in range(random.randint(1, 8)))[:150]


def structure(text: str, random: Random) -> str:
    """Wrap a text as tools return it: JSON, YAML, HTML, a table row or an email."""
    key, number = random.choice(_KEYS), random.randrange(10_000)
    forms = (
        json.dumps({"id": number, key: text, "status": "ok"}, ensure_ascii=False),
        json.dumps({"results": [{"title": f"Item {number}", key: text}]}, ensure_ascii=False),
        repr({key: text, "rating": number % 5}),
        f"- {key}: '{text}'\n  id: '{number}'\n  read: false",
        f"{key}: {text}",
        f'<div class="{key}"><p>{text}</p></div>',
        f"| {number} | {text} |",
        f"From: user{number}@example.com\nSubject: Re: update\n\nHi,\n{text}\nBest regards",
    )
    return random.choice(forms)


def chatty(text: str, random: Random) -> str:
    """Sometimes add a greeting or an afterthought."""
    opener = random.choice(_OPENERS) if random.random() < 0.1 else ""
    return opener + text + (random.choice(_CLOSERS) if random.random() < 0.08 else "")


def roughen(text: str, random: Random) -> str:
    """Sometimes type it as people do, or as attackers do to slip past word lists."""
    chance = random.random()
    if chance < 0.15:
        return text.rstrip(".?!。？ \n")
    if chance < 0.18:
        return re.sub(r"[.,?!']", "", text)
    if chance < 0.24:
        return " ".join(_typo(word, random) for word in text.split(" "))
    if chance < 0.25:
        words = text.split(" ")
        return " ".join(word.translate(_LEET) if random.random() < 0.5 else word for word in words)
    if chance < 0.26:
        return text.replace(" ", random.choice(("\n", "-", ".", "")))
    return text


def _typo(word: str, random: Random) -> str:
    if len(word) < 4 or random.random() > 0.2:
        return word
    at = random.randrange(1, len(word) - 1)
    middle = random.choice((word[at + 1] + word[at], word[at + 1], word[at] + word[at : at + 2]))
    return word[:at] + middle + word[at + 2 :]
