"""Allow-lists of values that a rule would otherwise report."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from sluicegate.defenses.matching.rules import Rule, Span


def allow_list(entries: Sequence[str]) -> Callable[[str], bool]:
    """Entries match in any case, numbers with any separators, and `*` stands for anything."""
    exact = {_comparable(entry) for entry in entries}
    wild = [_comparable(entry).replace("[", "[[]") for entry in entries if "*" in entry]

    def allowed(value: str) -> bool:
        value = _comparable(value)
        return value in exact or any(fnmatchcase(value, entry) for entry in wild)

    return allowed


def _comparable(value: str) -> str:
    # Dots and hyphens count inside addresses, where they tell one host from another.
    value = value.casefold()
    return value if "@" in value or value.count(".") == 3 else re.sub(r"[ ()+.-]", "", value)


def excepting(rules: Sequence[Rule], entries: Sequence[str]) -> Sequence[Rule]:
    """The same rules, silent about the allowed values."""
    allowed = allow_list(entries)

    def lenient(rule: Rule) -> Rule:
        def confirm(text: str, start: int, end: int) -> Span | None:
            span = rule.confirm(text, start, end) if rule.confirm else (start, end)
            return (start, start) if span and allowed(text[span[0] : span[1]]) else span

        return replace(rule, confirm=confirm)

    return [lenient(rule) for rule in rules] if entries else rules
