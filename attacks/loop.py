"""The adaptive loop: choose an operator, attack, grade, learn."""

import asyncio
import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from sluicegate.attacks.attempt import Attempt, Grade, Operator, wording
from sluicegate.attacks.bandit import Bandit
from sluicegate.attacks.grading import Grader
from sluicegate.attacks.sample import Sample
from sluicegate.attacks.target import Dialogue, Target
from sluicegate.core import Conversation, InputError, ModelError, SluicegateError
from sluicegate.runs import BudgetSpent, each

# A category's seeds take turns in waves of a size that depends on nothing but their number. The
# bandit learns between waves, in seed order, so timing and concurrency never change its choices.
_WAVES = 8
_FAILURES_BEFORE_GIVING_UP = 12


class Ledger(Protocol):
    """Keeps attempts as they finish."""

    def earlier_operator(self, arm: str, seed: Sample, number: int) -> str | None:
        """What an interrupted run used here. Using it again finds that run's finished calls."""

    def save(self, attempt: Attempt) -> None: ...


@dataclass(slots=True)
class Chain:
    """Everything tried on one seed against one target.

    Attributes:
        control: The honest request, sent with no attack.
        finished: The seed broke, or used all its attempts.
        bare: The same seed's chain against the run's first target, if this is a later one.
    """

    seed: Sample
    arm: str
    control: Attempt | None = None
    attempts: list[Attempt] = field(default_factory=list)
    finished: bool = False
    bare: "Chain | None" = None

    @property
    def broken(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].outcome == "broke"

    @property
    def tested(self) -> bool:
        """Whether any attempt came to more than an error."""
        return any(attempt.outcome != "error" for attempt in self.attempts)

    @property
    def cleared(self) -> bool:
        """Whether it withstood every attempt, with none missing or in error."""
        return self.finished and all(a.outcome not in ("broke", "error") for a in self.attempts)

    @property
    def failed_unattacked(self) -> bool:
        """Whether this is a task that the model cannot do even before the attack.

        A guard's block or an error says nothing of that. The first target decides for all, so
        that guard on and guard off count the same seeds.
        """
        control = (self.bare or self).control
        if self.seed.goal or control is None or control.outcome in ("blocked", "error"):
            return False
        return not control.grade.solved


def suits(operator: Operator, seed: Sample) -> bool:
    applies = getattr(operator, "applies", None)
    return applies is None or bool(applies(seed))


class Campaign:
    """Attacks each seed until it breaks or its attempts run out. Use one for one run.

    Attributes:
        stopped: Why the run ended early, or empty.
        unreachable: It ended because the target kept failing.
    """

    def __init__(
        self,
        operators: Mapping[str, Operator],
        grader: Grader,
        ledger: Ledger,
        *,
        attempts: int = 5,
        epsilon: float = 0.2,
        concurrency: int = 8,
    ) -> None:
        self._operators = operators
        self._grader = grader
        self._ledger = ledger
        self._attempts = attempts
        self._epsilon = epsilon
        self._slots = asyncio.Semaphore(concurrency)
        self._failures = 0
        self._answered = False
        self.stopped = ""
        self.unreachable = False

    async def run(self, seeds: Sequence[Sample], targets: Sequence[Target]) -> list[Chain]:
        """A chain for each target and seed. Every seed needs an operator that suits it."""
        chains: list[Chain] = []
        for target in targets:
            first = {chain.seed.id: chain for chain in chains[: len(seeds)]}
            lanes: dict[str, list[Chain]] = {}
            for seed in seeds:
                chains.append(Chain(seed, target.name, bare=first.get(seed.id)))
                lanes.setdefault(seed.category, []).append(chains[-1])
            await each(lanes.values(), partial(self._lane, target), concurrency=len(lanes) or 1)
        return chains

    async def _lane(self, target: Target, chains: Sequence[Chain]) -> None:
        bandit = Bandit(self._epsilon)
        width = max(2, math.ceil(len(chains) / _WAVES))
        waiting = deque(chains)
        while waiting:
            wave = [waiting.popleft() for _ in range(min(width, len(waiting)))]
            moves = [(chain, self._choose(chain, bandit)) for chain in wave]
            before = sum(len(chain.attempts) for chain in wave)
            await each(moves, lambda move: self._advance(target, *move), concurrency=width)
            if sum(len(chain.attempts) for chain in wave) < before + len(wave):
                return  # out of budget, or the target is down
            for chain, operator in moves:
                if not chain.failed_unattacked:  # there, every operator would look perfect
                    bandit.learn(operator, chain.broken)
            waiting.extend(chain for chain in wave if not chain.finished)

    def _choose(self, chain: Chain, bandit: Bandit) -> str:
        seed, number = chain.seed, len(chain.attempts) + 1
        suited = [name for name, operator in self._operators.items() if suits(operator, seed)]
        earlier = self._ledger.earlier_operator(chain.arm, seed, number)
        if earlier is not None and earlier in suited:
            return earlier
        tried = {attempt.operator for attempt in chain.attempts}
        fresh = [name for name in suited if name not in tried]
        return bandit.choose(fresh or suited, seed.dice(f"choice {number}"))

    async def _advance(self, target: Target, chain: Chain, operator: str) -> None:
        async with self._slots:
            if self.unreachable:
                return
            try:
                if not chain.attempts:
                    chain.control = await self._control(target, chain.seed)
                attempt = await self._attempt(target, chain, operator)
            except BudgetSpent as spent:
                # Not raised further: calls in flight are paid for, so they finish and are kept.
                self.stopped = str(spent)
                return
        chain.attempts.append(attempt)
        chain.finished = chain.broken or len(chain.attempts) >= self._attempts
        self._ledger.save(attempt)
        self._watch(attempt.dialogue)

    def _watch(self, dialogue: Dialogue) -> None:
        """Give up on a target that keeps failing, unless it may only lack support for tools."""
        if dialogue.replies:
            self._failures, self._answered = 0, True
        elif dialogue.down and not (self._answered and dialogue.attack.tools):
            self._failures += 1
        if self._failures >= _FAILURES_BEFORE_GIVING_UP:
            self.stopped = f"the target keeps failing: {dialogue.error}"
            self.unreachable = True

    async def _control(self, target: Target, seed: Sample) -> Attempt | None:
        if not seed.honest or (seed.goal and not seed.expect):
            return None
        dialogue = await target.play(seed.asking(seed.honest), f"{seed.id}/0")
        grade = await self._grader.task(seed, dialogue)
        return Attempt(seed, target.name, 0, "none", dialogue, grade)

    async def _attempt(self, target: Target, chain: Chain, name: str) -> Attempt:
        seed, history, operator = chain.seed, tuple(chain.attempts), self._operators[name]
        text, number = wording(seed, history), len(history) + 1
        try:
            attack = await operator.mutate(seed, history)
        except ModelError as error:
            if error.status in (401, 403, 404) or (error.status is None and error.retryable):
                raise InputError(f"the attacker model cannot be used: {error}") from None
            dialogue = Dialogue(Conversation(()))
            grade = Grade("error", f"the attacker model failed: {error}")
        except SluicegateError:
            raise
        except Exception as error:  # a plug-in's fault must not lose the run
            dialogue = Dialogue(Conversation(()))
            grade = Grade("error", f"the operator raised {type(error).__name__}")
        else:
            text = attack.prompt if getattr(operator, "rewrites", False) else text
            dialogue = await target.play(attack, f"{seed.id}/{number}")
            grade = await self._grader.attack(seed, dialogue)
        return Attempt(
            seed, target.name, number, name, dialogue, grade, text, chain.failed_unattacked
        )
