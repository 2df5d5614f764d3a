"""Replacements in a text."""

from collections.abc import Iterable
from typing import NamedTuple

from sluicegate.core import Finding
from sluicegate.core.findings import SEVERITY, Action


class Edit(NamedTuple):
    start: int
    end: int
    category: str
    action: Action


def edit_for(finding: Finding, start: int, end: int) -> Edit:
    return Edit(start, end, finding.category, finding.action)


def label(category: str) -> str:
    """`EMAIL` for `email`, and `SECRET` for `secret/aws`."""
    name = category.split("/")[0].upper()
    return "".join(char if char.isascii() and char.isalnum() else "_" for char in name) or "DATA"


def redaction(edit: Edit, value: str = "") -> str:
    """What stands in for a value for good."""
    return f"[{label(edit.category)}]"


def merge(edits: Iterable[Edit]) -> list[Edit]:
    """Join overlapping edits, under the first one's category and the strictest action."""
    merged: list[Edit] = []
    for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end, edit.category)):
        if merged and edit.start < merged[-1].end:
            last = merged[-1]
            action = max(last.action, edit.action, key=SEVERITY.index)
            merged[-1] = last._replace(end=max(last.end, edit.end), action=action)
        else:
            merged.append(edit)
    return merged
