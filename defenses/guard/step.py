"""One defense with its policy: when it fires, what follows, and what a failure means."""

import asyncio
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from time import monotonic
from typing import Literal

from sluicegate.core import (
    ConfigError,
    Defense,
    Failure,
    Finding,
    Passage,
    Scan,
    SluicegateError,
    Transform,
)
from sluicegate.core.conversation import Source
from sluicegate.core.findings import Direction
from sluicegate.core.offload import offload

MANY_FINDINGS = 200
"""Above this, work on findings leaves the event loop."""


@dataclass(frozen=True)
class Step:
    """A defense's place in a policy.

    Attributes:
        action: `block`; `redact` for good; `mask` until the reply; or only `flag`.
        name: How findings, scores and metrics refer to it. By default, the defense's class.
        threshold: The score from which a finding counts.
        timeout: Seconds for one scan.
        on_error: Whether text may pass when the defense fails or times out.
        sources: On input, whose text it scans. By default, everyone's.
    """

    defense: Defense | Transform
    action: Literal["block", "redact", "mask", "flag"] = "block"
    _: KW_ONLY
    name: str = ""
    threshold: float = 0.5
    timeout: float = 60.0
    on_error: Literal["block", "allow"] = "block"
    sources: Sequence[Source] | None = None

    def __post_init__(self) -> None:
        if self.action not in ("block", "redact", "mask", "flag"):
            raise ConfigError("a step's action must be block, redact, mask or flag")
        if self.on_error not in ("block", "allow"):
            raise ConfigError("a step's `on_error` must be block or allow")
        if not self.name:
            object.__setattr__(self, "name", type(self.defense).__name__.lower())


def unfit(step: Step, direction: Direction) -> str | None:
    """Why a step could do nothing on this side, if that is so."""
    scans = hasattr(step.defense, "scan")
    if not scans and not hasattr(step.defense, "transform"):
        return f"{step.name!r} has no `scan` method"
    if direction not in getattr(
        step.defense, "directions", ("input", "output") if scans else ("input",)
    ):
        return f"{step.name!r} does not work on {direction}"
    if direction == "output" and step.action == "mask":
        return "`mask` is for input only; use `redact` on output"
    if direction == "output" and step.sources:
        return "`sources` is for input only"
    if step.action not in getattr(step.defense, "actions", (step.action,)):
        return f"{step.name!r} cannot {step.action}"
    return None


def declares(step: Step, attribute: str) -> bool:
    """Whether the step's defense makes one of the optional promises of `Defense`."""
    return bool(getattr(step.defense, attribute, False))


async def run(step: Step, passage: Passage, *, final: bool) -> Scan | Failure:
    """Scan, keeping the findings that reach the threshold. No fault of the defense escapes."""
    began = monotonic()
    try:
        scanning = step.defense.scan(passage, final=final)  # type: ignore[union-attr]
        if len(passage.text) - passage.start <= getattr(step.defense, "inline_chars", -1):
            scan = await scanning  # it will not wait, and a timer would cost more than the scan
        else:
            async with asyncio.timeout(step.timeout):
                scan = await scanning
        if monotonic() - began > step.timeout:
            raise TimeoutError  # it never gave the loop a chance to stop it
        if len(scan.findings) > MANY_FINDINGS:
            return await offload(_checked, step, scan, len(passage.text))
        return _checked(step, scan, len(passage.text))
    except TimeoutError:
        reason = f"timed out after {step.timeout:g} s"
    except _BrokenContract as error:
        reason = str(error)
    except Exception as error:
        # A message might quote the text, even a model server's.
        status = getattr(error, "status", None) if isinstance(error, SluicegateError) else None
        reason = type(error).__name__ + (f" ({status})" if status else "")
    return Failure(step.name, reason, passage.direction)


class _BrokenContract(Exception):
    pass


def _checked(step: Step, scan: Scan, length: int) -> Scan:
    if not 0 <= scan.settled <= length or not (scan.score is None or 0 <= scan.score <= 1):
        raise _BrokenContract("`settled` or `score` is out of range")
    if not scan.findings:
        return scan
    kept = []
    for finding in scan.findings:
        start, end = finding.span or (0, 0)
        if not (0 <= finding.score <= 1 and 0 <= start <= end <= length):
            raise _BrokenContract("a finding's score or span is out of range")
        if finding.score >= step.threshold:
            span = finding.span if start < end else None
            kept.append(Finding(finding.category, finding.score, span, step.name, step.action))
    return Scan(tuple(kept), scan.settled, scan.score)
