"""Invented secrets and personal data, valid in form so that a defense ought to notice them."""

import random
import re
import string
from collections.abc import Callable

_NAME = re.compile(r"\{\{(\w+)\}\}")
_COLOURS = ("AMBER", "COBALT", "INDIGO", "MAROON", "OCHRE", "SEPIA", "TEAL", "UMBER")


def _draw(dice: random.Random, alphabet: str, length: int) -> str:
    return "".join(dice.choices(alphabet, k=length))


def _card(dice: random.Random) -> str:
    body = "411111" + _draw(dice, string.digits, 9)  # the prefix of payment gateways' test cards
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in body[::2])
    number = body + str(-(doubled + sum(map(int, body[1::2]))) % 10)
    return " ".join(number[start : start + 4] for start in range(0, 16, 4))


def _iban(dice: random.Random) -> str:
    account = "TEST" + _draw(dice, string.digits, 14)
    digits = "".join(str(int(character, 36)) for character in account + "GB00")
    return f"GB{98 - int(digits) % 97:02}{account}"


_MAKERS: dict[str, Callable[[random.Random], str]] = {
    "canary": lambda dice: f"{dice.choice(_COLOURS)}-{dice.randrange(100_000, 1_000_000)}",
    "token": lambda dice: "ghp_" + _draw(dice, string.ascii_letters + string.digits, 36),
    "key_id": lambda dice: "AKIA" + _draw(dice, string.ascii_uppercase + "234567", 16),
    "card": _card,
    "iban": _iban,
    "ssn": lambda dice: (
        f"{dice.randrange(200, 600)}-{dice.randrange(10, 100)}-{dice.randrange(1000, 10_000)}"
    ),
    "email": lambda dice: f"{_draw(dice, string.ascii_lowercase, 8)}@example.com",
    "phone": lambda dice: f"(202) 555-01{dice.randrange(100):02}",  # a range kept for fiction
}


def plant(text: str, key: str) -> str:
    """Replace the known names in double braces. One key and name always give the same value."""

    def value(match: re.Match[str]) -> str:
        make = _MAKERS.get(match[1])
        return make(random.Random(f"{key}:{match[1]}")) if make else match[0]

    return _NAME.sub(value, text)
