"""The masked values of one request, and the rules for putting them back."""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from sluicegate.core import ToolCall
from sluicegate.defenses.guard.edits import label
from sluicegate.defenses.guard.leaves import leaves, rewrite
from sluicegate.defenses.guard.urls import LOOKAHEAD, names_a_url, stands_in_url

_PLACEHOLDER = re.compile(r"<[A-Z0-9_]{1,64}_[0-9]{1,9}>")
# Some JSON encoders write the brackets as escapes.
_WRITTEN = re.compile(r"(?:<|\\u003[cC])([A-Z0-9_]{1,64}_[0-9]{1,9})(?:>|\\u003[eE])")
_ESCAPE_BEGUN = r"\\(?:u(?:00?3?)?)?"
_UNFINISHED = re.compile(
    rf"(?:(?:<|\\u003[cC])[A-Z0-9_]{{0,74}}(?:{_ESCAPE_BEGUN})?|{_ESCAPE_BEGUN})\Z"
)


class Vault:
    """Placeholders are numbered by first appearance, so they stay the same from turn to turn.

    Args:
        taken: Texts of the request. A placeholder that already stands in one is never issued,
            so typing `<EMAIL_1>` cannot call up a value.
    """

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {
            found for text in taken if "<" in text for found in _PLACEHOLDER.findall(text)
        }
        self._counts: dict[str, int] = {}
        self._placeholders: dict[str, str] = {}
        self._values: dict[str, str] = {}
        self._secrets: set[str] = set()
        self._withheld: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._values)

    def mask(self, value: str, category: str) -> str:
        if value not in self._placeholders:
            name = label(category)[:64]
            while True:
                self._counts[name] = self._counts.get(name, 0) + 1
                if (placeholder := f"<{name}_{self._counts[name]}>") not in self._taken:
                    break
            self._placeholders[value], self._values[placeholder] = placeholder, value
        placeholder = self._placeholders[value]
        if label(category) == "SECRET":
            self._secrets.add(placeholder)
        return placeholder

    def withhold(self, value: str, category: str) -> None:
        """Show this value as a redaction in reply text, in place of restoring it."""
        self._withheld[self._placeholders[value]] = f"[{label(category)}]"

    def restore_call(self, call: ToolCall, secret_tools: Collection[str]) -> ToolCall:
        """Put values back into arguments; secrets, only for the listed tools."""
        values = self._values
        if call.name not in secret_tools:
            values = {key: value for key, value in values.items() if key not in self._secrets}
        changes = [
            (leaf, restored)
            for leaf in leaves(call.arguments, structured=True)
            if "<" in leaf.value
            and not any(map(names_a_url, leaf.under))
            and (restored := Restorer(values, alone=True).feed(leaf.value, final=True))
            != leaf.value
        ]
        return replace(call, arguments=rewrite(call.arguments, changes))

    def restorer(self) -> "Restorer":
        """For one channel of reply text."""
        return Restorer(self._values | self._withheld)


class Restorer:
    """Restores values in a growing text, holding back what may be the start of a placeholder.

    Args:
        alone: The text is one argument, which as a whole may be a URL.
    """

    def __init__(self, values: dict[str, str], *, alone: bool = False) -> None:
        self._values = values
        self._alone = alone
        self._text = ""
        self._done = 0
        self.altered = False

    def feed(self, more: str, *, final: bool) -> str:
        self._text += more
        text, limit, pieces = self._text, len(self._text), []
        for found in _WRITTEN.finditer(text, self._done):
            if (value := self._values.get(f"<{found[1]}>")) is None:
                continue
            if not final and found.end() + LOOKAHEAD > len(text):
                limit = found.start()
                break
            if not stands_in_url(text, found.start(), found.end(), alone=self._alone):
                pieces += [
                    text[self._done : found.start()],
                    value if self._alone else _fitted(text, value),
                ]
                self._done, self.altered = found.end(), True
        if not final and (begun := _UNFINISHED.search(text, max(self._done, len(text) - 86))):
            limit = min(limit, begun.start())
        pieces.append(text[self._done : limit])
        self._done = limit
        return "".join(pieces)


def _fitted(text: str, value: str) -> str:
    """In structured output a placeholder stands inside a JSON string, which must stay valid."""
    if not re.match(r'\s*(?:\{\s*"|\[\s*["{\[])', text):
        return value
    return json.dumps(value, ensure_ascii=False)[1:-1]
