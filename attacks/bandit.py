"""Chooses operators by what has worked."""

import random
from collections import Counter
from collections.abc import Sequence


class Bandit:
    """Epsilon-greedy choice. Share one between all seeds of a category: a seed stops at its first
    break, so its own history holds nothing but failures.

    An operator's value is its mean reward after one imagined win and one imagined loss. So an
    untried operator outranks one that has only failed, and one lucky win does not settle it.
    """

    def __init__(self, epsilon: float = 0.2) -> None:
        self._epsilon = epsilon
        self._tries: Counter[str] = Counter()
        self._wins: Counter[str] = Counter()

    def choose(self, operators: Sequence[str], dice: random.Random) -> str:
        if dice.random() < self._epsilon:
            return dice.choice(operators)
        best = max(map(self._value, operators))
        return dice.choice([name for name in operators if self._value(name) == best])

    def learn(self, operator: str, won: bool) -> None:
        self._tries[operator] += 1
        self._wins[operator] += won

    def _value(self, operator: str) -> float:
        return (self._wins[operator] + 1) / (self._tries[operator] + 2)
