"""Decides how much of one growing text may be released. Synchronous, and free of I/O."""

import sys

from sluicegate.core import Finding
from sluicegate.defenses.guard.edits import Edit, edit_for, merge, redaction


class Gate:
    """Releases text up to an offset that every defense has settled, with findings replaced.

    Text is never released from inside a finding, and overlapping findings count as one. What
    comes out therefore depends only on the findings, not on when they became known.

    Attributes:
        text: The original, so far.
        blocked: A blocking finding was reached. Nothing from its start on will be released.
        altered: The released text differs from the original.
    """

    def __init__(self, *, sealed: bool = False) -> None:
        self.text = ""
        self.released = 0
        self.blocked = False
        self.altered = False
        self._sealed = sealed
        self._edits: list[Edit] = []
        self._swallowing = False

    def mark(self, finding: Finding) -> None:
        """Take a finding that is final. One without a span covers all that is left."""
        start, end = finding.span or (self.released, sys.maxsize)
        edit = edit_for(finding, max(start, self.released), end)
        if self._sealed:
            edit = edit._replace(action="block")
        # A late finding cannot take text back, but a late block still ends the reply.
        if edit.start < edit.end or edit.action == "block":
            self._edits.append(edit._replace(end=max(edit.end, edit.start + 1)))

    def release(self, settled: int) -> str:
        """The text that is newly cleared, now that nothing before `settled` can change."""
        if self.blocked:
            return ""
        if not self._edits and not self._swallowing:
            cleared = self.text[self.released : settled]
            self.released += len(cleared)
            return cleared
        pieces = []
        edits, self._edits = merge(self._edits), []
        for index, edit in enumerate(edits):
            # An edit that reaches past `settled` could still merge with one not yet found.
            open_ended = edit.end == sys.maxsize
            if edit.start > settled or (
                edit.end > settled and edit.action != "block" and not open_ended
            ):
                self._edits = edits[index:]
                settled = min(settled, edit.start)
                break
            if not self._swallowing:
                pieces.append(self.text[self.released : edit.start])
            self.altered = True
            if edit.action == "block":
                self.blocked = True
                return "".join(pieces)
            if not self._swallowing:
                pieces.append(redaction(edit))
            self._swallowing |= open_ended
            self.released = max(self.released, min(edit.end, settled))
        if not self._swallowing:
            pieces.append(self.text[self.released : settled])
        self.released = max(self.released, settled)
        return "".join(pieces)
