"""A cheap defense in front of a costly one."""

from dataclasses import replace

from sluicegate.core import ConfigError, Defense, Passage, Scan
from sluicegate.models.asking import Share


class Cascade:
    """Shows a second defense, such as a guard model, only what the first is in doubt about.

    In doubt the second has the last word. A stream flows as the first defense allows, and waits
    for the end of the reply while the first is in doubt. If either fails, the step fails.

    Args:
        low: The first defense's answer stands when it scores below this.
        high: It also stands when it scores above this. At 1, the second confirms every finding.
    """

    reads_prose = True

    def __init__(
        self, first: Defense, second: Defense, *, low: Share = 0.2, high: Share = 0.9
    ) -> None:
        if low > high:
            raise ConfigError("`low` must not be above `high`")
        if not (isinstance(first, Defense) and isinstance(second, Defense)):
            raise ConfigError("`first` and `second` must be defenses that scan")
        self._first, self._second = first, second
        self._low, self._high = low, high
        self.buffered = getattr(first, "buffered", False)
        self.cacheable = all(getattr(defense, "cacheable", False) for defense in (first, second))
        self.directions = tuple(
            side
            for side in ("input", "output")
            if all(side in getattr(defense, "directions", (side,)) for defense in (first, second))
        )

    async def scan(self, passage: Passage, *, final: bool) -> Scan:
        first = await self._first.scan(passage, final=final)
        score = max([first.score or 0.0, *(finding.score for finding in first.findings)])
        if not self._low <= score <= self._high:
            return first
        if not final:
            return Scan(settled=passage.start)
        return await self._second.scan(replace(passage, start=0), final=True)
