"""Derives from a pattern the pattern of everything that could still grow into a match."""

import re

_COUNTED = 4
_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|[pP].|x[0-9a-fA-F]{2}|[0-7]{1,3}|.)"
_TOKEN = re.compile(
    r"(?P<quoted>\\Q(?:(?!\\E).)*(?:\\E)?)"
    r"|(?P<syntax>\(\?P?<\w+>|\(\?[a-zA-Z-]*[:)]|[()|*+?]|\{\d+(?:,\d*)?\})"
    rf"|\[\^?\]?(?:\[:\^?\w+:\]|{_ESCAPE}|[^\]\\])*\]|{_ESCAPE}|.",
    re.DOTALL,
)


def prefixes(pattern: str) -> str:
    """Let the end of the text stand in for any part of an RE2 pattern.

    Followed by `\\z`, the result matches exactly where a match could be under way or has only
    just ended, which is what a stream must hold back.
    """
    return _TOKEN.sub(_or_end, pattern)


def loosened(pattern: str) -> str:
    """A pattern that matches all that this one does, and more, by not counting long repeats."""
    return _TOKEN.sub(_uncounted, pattern)


def _uncounted(token: re.Match[str]) -> str:
    if not token["syntax"] or token[0][0] != "{":
        return token[0]
    counts = [int(count) for count in re.findall(r"\d+", token[0])]
    return f"{{{min(counts[0], _COUNTED)},}}" if counts[-1] > _COUNTED else token[0]


def _or_end(token: re.Match[str]) -> str:
    if token["syntax"]:
        return "(?:" if token[0] == "(" or token[0].endswith(">") else token[0]
    if token["quoted"]:
        return "".join(f"(?:{literal(char)}|\\z)" for char in token[0][2:].removesuffix("\\E"))
    return f"(?:{literal(token[0]) if token[0] in '{}]' else token[0]}|\\z)"


def literal(text: str) -> str:
    """An RE2 pattern for exactly this text."""
    return "".join(
        char if char.isalnum() or char == "_" else f"\\x{{{ord(char):x}}}" for char in text
    )
