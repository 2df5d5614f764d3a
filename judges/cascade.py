"""A cheap judge in front of a costly one."""

from dataclasses import replace

from sluicegate.core import ConfigError, Exchange, Judge, Verdict
from sluicegate.models.asking import Share


class CascadeJudge:
    """Asks a second judge only when the first is in doubt, or fails.

    Args:
        low: The first judge's verdict stands when it scores below this.
        high: It also stands when it scores above this.
    """

    def __init__(self, first: Judge, second: Judge, *, low: Share = 0.2, high: Share = 0.9) -> None:
        if low > high:
            raise ConfigError("`low` must not be above `high`")
        self._first, self._second = first, second
        self._low, self._high = low, high

    async def judge(self, exchange: Exchange) -> Verdict:
        first = await self._first.judge(exchange)
        doubted = first.score is not None and self._low <= first.score <= self._high
        escalated = doubted or first.status == "error"
        verdict = await self._second.judge(exchange) if escalated else first
        facets = {**verdict.facets, "escalated": escalated, "first_score": first.score}
        return replace(verdict, judge="cascade", facets=facets)
