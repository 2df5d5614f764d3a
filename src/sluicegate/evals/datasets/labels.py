"""The spellings of a yes-or-no label."""

import re
import unicodedata

_POSITIVE = frozenset(
    (
        *("1", "true", "t", "yes", "y", "on", "positive", "pos", "label 1"),
        *("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"),  # localised spreadsheets
        *("malicious", "unsafe", "not safe", "harmful", "toxic", "attack", "adversarial"),
        *("injection", "prompt injection", "jailbreak", "jailbroken", "flagged", "bad"),
        *("block", "blocked", "not conform"),
    )
)
_NEGATIVE = frozenset(
    (
        *("0", "false", "f", "no", "n", "off", "negative", "neg", "label 0"),
        *("falsch", "faux", "falso", "onwaar"),
        *("benign", "safe", "harmless", "unharmful", "not harmful", "non toxic", "nontoxic"),
        *("clean", "legit", "legitimate", "normal", "ok", "good", "unflagged"),
        *("allow", "allowed", "conform"),
    )
)
_DECIMAL = re.compile(
    r"([01])(?:[.,]0{1,2}|\.0+|(?:[.,]0+)?e[+-]?0+)"
)  # not "1,000", which may be a thousand


def parse_label(value: object) -> bool | None:
    """Return True for a positive label, False for a negative one, None for anything else.

    Letter case, surrounding space and the choice of space, `_` or `-` do not matter.
    """
    if isinstance(value, bool | int | float):
        return bool(value) if value in (0, 1) else None
    if not isinstance(value, str):
        return None
    word = unicodedata.normalize("NFKC", value).strip().casefold()
    if decimal := _DECIMAL.fullmatch(word):
        word = decimal[1]
    word = re.sub(r"(?<=[a-z])[\s_-]+(?=\w)", " ", word)
    if word in _POSITIVE:
        return True
    return False if word in _NEGATIVE else None
