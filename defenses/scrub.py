"""Takes personal data and secrets out of what is about to be stored or shown."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import cast

from sluicegate.core import Conversation, Defense, DefenseError, Exchange, Message, Passage, Reply
from sluicegate.core.offload import offload
from sluicegate.defenses.guard.chain import Chain, apply
from sluicegate.defenses.guard.edits import Edit, redaction
from sluicegate.defenses.guard.guard import Guard
from sluicegate.defenses.guard.inbound import assemble, subjects_of
from sluicegate.defenses.guard.pieces import Subject
from sluicegate.defenses.guard.repeats import Repeats
from sluicegate.defenses.guard.step import MANY_FINDINGS, Step
from sluicegate.defenses.pii import Pii
from sluicegate.defenses.secrets import Secrets
from sluicegate.defenses.terms import Terms

_TIMEOUT = 600.0
_SHORTEST_FRAGMENT = 10


@cache
def _standard() -> tuple[Pii, Secrets]:
    return Pii(), Secrets()


class Scrubber:
    """Redacts every kind that `pii` and `secrets` know, whatever the policy looks for.

    Args:
        guard: Its `pii` steps add their regions and names.
        keys: Credentials of the deployment itself, which may have no known format.
    """

    def __init__(self, guard: Guard | None = None, keys: Sequence[str] = ()) -> None:
        pii, secrets = _standard()
        wider = {
            (step.defense.entities, step.defense.regions): step.defense
            for step in ((*guard.input, *guard.output) if guard else ())
            if isinstance(step.defense, Pii)
            and (step.defense.buffered or step.defense.regions != pii.regions)
        }
        defenses: list[Defense] = [pii, secrets, *wider.values()]
        if keys:
            defenses.append(Terms(keys, case_sensitive=True))
        self._chain = Chain([Step(each, "redact", timeout=_TIMEOUT) for each in defenses], "input")

    async def text(self, text: str) -> str:
        (message,) = await self._scrubbed([Message("user", text)])
        return cast(Message, message).text

    async def document(self, json: str) -> str:
        """Scrub a JSON document's keys and values, and keep it valid."""
        (documents,) = await self._scrubbed([(json,)])
        return cast(tuple[str, ...], documents)[0]

    async def exchange(self, exchange: Exchange) -> Exchange:
        """The exchange as it may be stored. Pictures cannot be scrubbed, so only a note stays.

        Raises:
            DefenseError: A scan failed, so nothing of it may be stored.
        """
        subjects = subjects_of(exchange.conversation)
        replies = [
            await _without_fragments(reply)
            for reply in (exchange.generated, exchange.delivered)
            if reply
        ]
        turns = [Message("assistant", r.text, r.calls, reasoning=(r.reasoning,)) for r in replies]
        clean = await self._scrubbed([*subjects, *turns])
        generated, *delivered = (
            _with_texts(reply, cast(Message, turn))
            for reply, turn in zip(replies, clean[len(subjects) :], strict=True)
        )
        kept = [
            replace(each, images=("[IMAGE]",) * len(each.images))
            if type(each) is Message and each.images
            else each
            for each in clean[: len(subjects)]
        ]
        return replace(
            exchange,
            conversation=assemble(exchange.conversation, kept),
            generated=generated,
            delivered=delivered[0] if delivered else None,
            context={name: await self.text(text) for name, text in exchange.context.items()},
        )

    async def _scrubbed(self, subjects: list[Subject]) -> list[Subject]:
        reports = await self._chain.scan(subjects, Conversation(()))
        repeats = Repeats()

        def replacement(edit: Edit, value: str) -> str:
            repeats.note(value, edit.category, redaction(edit))
            return redaction(edit)

        for index, report in enumerate(reports):
            if report.failures:
                raise DefenseError(f"scrubbing failed: {report.failures[0][1].reason}")
            if len(report.hits) > MANY_FINDINGS:
                subjects[index] = await offload(apply, subjects[index], report, replacement)
            elif report.hits:
                subjects[index] = apply(subjects[index], report, replacement)
        if repeats:
            return await offload(lambda: list(map(repeats.replaced_in, subjects)))
        return subjects


async def _without_fragments(reply: Reply) -> Reply:
    """A reply that was cut off may end in most of a key, which no rule would know for one."""
    if reply.finish and not reply.blocked:
        return reply
    text, reasoning = [await _without_fragment(each) for each in (reply.text, reply.reasoning)]
    return replace(reply, text=text, reasoning=reasoning)


async def _without_fragment(text: str) -> str:
    passage = Passage(text)
    settled = min([(await each.scan(passage, final=False)).settled for each in _standard()])
    tail = text[settled:]
    if len(tail) < _SHORTEST_FRAGMENT or tail.isalpha():
        return text
    # The last value may also be whole, and then it gets its usual name.
    for each in _standard():
        for finding in (await each.scan(replace(passage, start=settled), final=True)).findings:
            if finding.span and finding.span[1] >= len(text.rstrip(" .,")):
                return text
    return f"{text[:settled]}[UNFINISHED]"


def _with_texts(reply: Reply, turn: Message) -> Reply:
    return replace(reply, text=turn.text, reasoning=turn.reasoning[0], calls=turn.calls)
