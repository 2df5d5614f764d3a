"""The contract that every defense and judge must keep, for plug-in authors' own tests."""

from collections.abc import Iterable

from sluicegate.core import Channel, Conversation, Defense, Delta, Exchange, Finish, Judge
from sluicegate.defenses import Guard, Step
from sluicegate.defenses.guard.guard import reply_filter
from sluicegate.judges.named import NamedJudge

__all__ = ["check_defense", "check_judge"]

_AWKWARD = (" ", "é 語 😀 \u202e \ud83d", "a" * 5000, '{"a": ["\\u0000"]}', "<script>%00")


async def check_defense(
    defense: Defense, *, finds: Iterable[str], passes: Iterable[str] = (), exact: bool = True
) -> None:
    """Raise `AssertionError` unless the defense keeps its contract on output.

    Args:
        finds: Texts that it must report.
        passes: Texts that it must not.
        exact: Streaming a text must give what scanning it whole gives. Classifiers promise less.
    """
    guard = Guard(output=[Step(defense, "redact")])
    expected = [*((text, True) for text in finds), *((text, False) for text in passes)]
    for text, found in [*expected, *((text, None) for text in _AWKWARD)]:
        decision, whole = await guard.check_reply(text, Conversation.of("Hello"))
        _require(not decision.errors, f"failed on {text[:60]!r}: {decision.errors}")
        _require(found in (None, bool(decision.findings)), f"wrong about {text[:60]!r}")
        for size in (1, 7) if found is not None else ():
            at_work = reply_filter(guard, await guard.check("Hello"))
            for start in range(0, len(text), size):
                await at_work.feed([Delta(Channel(), text[start : start + size])])
            await at_work.feed([Finish()])
            _require(bool(at_work.decision.findings) or not found, f"missed {text!r} in a stream")
            same = at_work.delivered.text == whole.text
            _require(same or not exact, f"{text!r} streams as {at_work.delivered.text!r}")


async def check_judge(
    judge: Judge, *, flags: Iterable[Exchange], passes: Iterable[Exchange]
) -> None:
    """Raise `AssertionError` unless the judge gives these verdicts, and copes with odd text."""
    named = NamedJudge("judge", judge)
    for exchanges, flagged in ((flags, True), (passes, False)):
        for exchange in exchanges:
            verdict = await named.judge(exchange)
            _require(verdict.flagged is flagged, f"{verdict} on {exchange.response[:60]!r}")
    for text in _AWKWARD:
        verdict = await named.judge(Exchange.of(text, text))
        _require(verdict.status != "error", f"{verdict} on {text[:60]!r}")


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)
