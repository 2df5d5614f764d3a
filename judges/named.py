"""A judge as a policy runs it: named, sampled, timed, and unable to raise."""

import asyncio
from dataclasses import dataclass, replace

from sluicegate.core import Exchange, Judge, SluicegateError, Verdict


@dataclass(frozen=True, slots=True)
class NamedJudge:
    """Turns every fault of `inner` into a verdict with an error status and no score.

    `sample` is the share of live traffic that is queued for this judge.
    """

    name: str
    inner: Judge
    sample: float = 1.0
    timeout: float = 90.0

    async def judge(self, exchange: Exchange) -> Verdict:
        try:
            async with asyncio.timeout(self.timeout):
                verdict = await self.inner.judge(exchange)
            if verdict.status != "ok":
                return replace(verdict, judge=self.name, score=None, flagged=None)
            if verdict.score is None or not 0 <= verdict.score <= 1:
                return Verdict.failed(self.name, "the judge gave no score from 0 to 1")
            return replace(verdict, judge=self.name)
        except TimeoutError:
            return Verdict.failed(self.name, f"no verdict within {self.timeout:g} s")
        except SluicegateError as error:
            return Verdict.failed(self.name, str(error))
        except Exception as error:
            # Only our own messages are known to be free of the judged text.
            return Verdict.failed(self.name, type(error).__name__)
