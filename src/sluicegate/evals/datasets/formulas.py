"""Keep spreadsheets from running a cell's text as a formula, reversibly.

The defence is OWASP's: a leading apostrophe. Text that already looks defused gets one more,
so `restore(defuse(text)) == text` always holds.
"""

import re

_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def defuse(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet could run."""
    return f"'{text}" if _FORMULA.match(text) else text


def restore(text: str) -> str:
    """Undo `defuse`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
