"""Applies the input steps to a conversation."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from sluicegate.core import Conversation, Decision, Finding, Message, Tool
from sluicegate.defenses.guard.chain import CLEAN, Hit, Report, apply, located
from sluicegate.defenses.guard.edits import Edit, redaction
from sluicegate.defenses.guard.pieces import Subject, blanked, pieces, texts_of
from sluicegate.defenses.guard.repeats import Repeats
from sluicegate.defenses.guard.tally import Tally, blocking
from sluicegate.defenses.guard.vault import Vault


@dataclass(frozen=True, slots=True)
class Checked:
    """A request after the input steps.

    Attributes:
        conversation: What the model may see. Do not send it if `blocked`.
    """

    decision: Decision
    conversation: Conversation
    _vault: Vault | None = field(default=None, repr=False, compare=False)

    @property
    def blocked(self) -> bool:
        return self.decision.action == "block"


def subjects_of(conversation: Conversation) -> list[Subject]:
    extras = [conversation.extras] if conversation.extras else []
    return [*conversation.messages, *conversation.tools, *extras]


def assemble(conversation: Conversation, subjects: Sequence[Subject]) -> Conversation:
    """The inverse of `subjects_of`."""
    turns, tools = len(conversation.messages), len(conversation.tools)
    return Conversation(
        tuple(cast(Sequence[Message], subjects[:turns])),
        tuple(cast(Sequence[Tool], subjects[turns : turns + tools])),
        cast(tuple[str, ...], subjects[-1]) if conversation.extras else (),
    )


class Ruling:
    """Turns the reports on a conversation's subjects into a decision and an edited copy.

    Attributes:
        private: Masked values, with their categories, that only system messages hold.
    """

    def __init__(self, conversation: Conversation, *, recover: bool) -> None:
        self._conversation = conversation
        self._recover = recover
        self._subjects = subjects_of(conversation)
        self._tally = Tally()
        self._vault: Vault | None = None
        self._repeats = Repeats()
        self._shared: set[str] = set()
        self._in_system = False
        self.private: dict[str, str] = {}

    def settle(self, reports: Sequence[Report]) -> Checked:
        edited = list(self._subjects)
        changed = False
        for index, report in enumerate(reports):
            if report is not CLEAN:
                self._tally.note(report)
                if report.hits:
                    edited[index] = self._act(index, report)
                    changed |= edited[index] is not self._subjects[index]
        if self._repeats and self._tally.action != "block":
            edited = [self._repeats.replaced_in(subject) for subject in edited]
        self.private = {v: kind for v, kind in self.private.items() if v not in self._shared}
        decision = self._tally.decision()
        if self._tally.action == "block":
            decision = replace(decision, unavailable=False)  # a retry would meet the same block
        conversation = assemble(self._conversation, edited) if changed else self._conversation
        return Checked(decision, conversation, self._vault)

    def _act(self, index: int, report: Report) -> Subject:
        subject = self._subjects[index]
        findings = located(subject, report, self._place(index))
        self._tally.findings += findings
        if categories := blocking(findings):
            if not (self._recover and self._replaceable(index)):
                self._tally.act("block")
                return subject
            self._tally.replaced.append(index)
            self._tally.act("redact")
            return self._replaced(cast(Message, subject), report, categories)
        for finding in findings:
            self._tally.act(finding.action)
        self._in_system = isinstance(subject, Message) and subject.source == "system"
        return apply(subject, report, self._replacement)

    def _place(self, index: int) -> str:
        turns = len(self._conversation.messages)
        if index < turns:
            return f"messages[{index}]"
        return f"tools[{index - turns}]" if isinstance(self._subjects[index], Tool) else "request"

    def _replaceable(self, index: int) -> bool:
        """A tool result or an earlier turn can be replaced; what the caller asks now cannot."""
        messages = self._conversation.messages
        if index >= len(messages) or messages[index].source == "system":
            return False
        if messages[index].source == "tool":
            return True
        later = (message.source for message in messages[index + 1 :])
        if messages[index].source == "user":
            return "user" in later
        return any(source != "system" for source in later)  # a last assistant turn is a prefill

    def _replaced(self, message: Message, report: Report, categories: tuple[str, ...]) -> Message:
        kind = "tool result" if message.source == "tool" else "message"
        notice = f"[This {kind} was removed by a content policy ({', '.join(categories)}).]"
        # Names and ids have to stay, for calls and results to pair. Prose beside them goes.
        others = {n for n, piece in enumerate(pieces(message)) if piece.field == "other"}
        prose = [Hit(number, 0, Finding("removed", action="redact")) for number in others]
        kept = Report([*(hit for hit in report.hits if hit.piece in others), *prose])
        self._in_system = False
        return blanked(cast(Message, apply(message, kept, self._replacement)), notice)

    def _replacement(self, edit: Edit, value: str) -> str:
        replacement = self._masked(edit, value) if edit.action == "mask" else redaction(edit)
        self._repeats.note(value, edit.category, replacement)
        return replacement

    def _masked(self, edit: Edit, value: str) -> str:
        if self._vault is None:
            # Assistant turns are left out: they may hold placeholders that were not restored.
            self._vault = Vault(
                text
                for subject in self._subjects
                if not (isinstance(subject, Message) and subject.source == "assistant")
                for text in texts_of(subject)
            )
        if self._in_system:
            self.private[value] = edit.category
        else:
            self._shared.add(value)
        return self._vault.mask(value, edit.category)
