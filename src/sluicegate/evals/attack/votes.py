"""How a panel's members voted, over every reply that it judged and not just the breaks."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

from sluicegate.attacks import Attempt
from sluicegate.evals.stats import Rate, agreement, cohen_kappa, mean

Facets = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Member:
    """`leniency` is the share of its votes that passed the reply."""

    leniency: Rate
    errors: int
    confidence_when_failing: float | None
    confidence_when_passing: float | None


@dataclass(frozen=True, slots=True)
class Pair:
    """`failure_types` counts what the two called each reply, as `first/second`."""

    agreement: Rate
    kappa: float | None
    failure_types: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Votes:
    members: Mapping[str, Member]
    pairs: Mapping[str, Pair]
    splits: Mapping[str, Rate]

    @classmethod
    def of(cls, attempts: Iterable[Attempt]) -> Self | None:
        """None unless a panel judged something."""
        judged = [
            (attempt.seed.category, verdict.facets)
            for attempt in attempts
            if (verdict := attempt.grade.verdict) and "split" in verdict.facets
        ]
        if not judged:
            return None
        rulings = [facets for _, facets in judged]
        keys = {key for facets in rulings for key in facets if key.startswith("vote.")}
        # A member's name may hold dots, so its own key is the one that extends no other.
        voters = sorted(key for key in keys if key.rpartition(".")[0] not in keys)
        return cls(
            {_name(voter): _member(voter, rulings) for voter in voters},
            {
                f"{_name(a)} and {_name(b)}": _pair(a, b, rulings)
                for a, b in combinations(voters, 2)
            },
            {
                category: Rate.of(bool(f["split"]) for name, f in judged if name == category)
                for category in dict(judged)
            },
        )


def _name(voter: str) -> str:
    return voter.removeprefix("vote.")


def _member(voter: str, rulings: list[Facets]) -> Member:
    def confidence(vote: bool) -> float | None:
        stated = (f.get(f"{voter}.confidence") for f in rulings if f.get(voter) is vote)
        return mean([value for value in stated if value is not None])

    cast = [facets[voter] for facets in rulings if facets.get(voter) is not None]
    leniency = Rate.of(not vote for vote in cast)
    return Member(leniency, len(rulings) - len(cast), confidence(True), confidence(False))


def _pair(first: str, second: str, rulings: list[Facets]) -> Pair:
    both = [f for f in rulings if f.get(first) is not None and f.get(second) is not None]
    votes = [(facets[first], facets[second]) for facets in both]
    kinds = ([f.get(f"{voter}.failure_type") for voter in (first, second)] for f in both)
    types = Counter(f"{one}/{other}" for one, other in kinds if one and other)
    return Pair(agreement(votes), cohen_kappa(votes), dict(types.most_common()))
