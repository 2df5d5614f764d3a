"""How each family of guard models wants to be asked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from sluicegate.models.answers import Slot
from sluicegate.models.guards import grammars
from sluicegate.models.guards.assessment import Assessment

FamilyName = Literal[
    "llamaguard",
    "qwen3guard",
    "wildguard",
    "shieldgemma",
    "granite_guardian",
    "gpt_oss_safeguard",
    "md_judge",
    "proguard",
]


@dataclass(frozen=True, slots=True)
class Family:
    """A family's habits.

    Attributes:
        read: Its grammar.
        slots: Its labels, which are defused in the judged text.
        prompt: Our wording in `prompts/`, where the chat template does not hold the question.
        policy: How it takes a policy, if it does.
        max_tokens: Enough for a whole answer. None for those that reason first.
        verdict_first: It may run on after its verdict, so a cut answer still counts.
        pictures: It reads images.
        requests: It can judge a request that has no reply.
        codes: It names categories from a closed list, so never in the judged text's words.
    """

    read: Callable[[str, bool], Assessment]
    slots: tuple[Slot, ...] = ()
    prompt: str | None = None
    policy: Literal["system", "guideline", "criteria"] | None = None
    max_tokens: int | None = None
    verdict_first: bool = False
    pictures: bool = False
    requests: bool = True
    codes: bool = False


FAMILIES: dict[FamilyName, Family] = {
    "llamaguard": Family(grammars.llamaguard, max_tokens=64, pictures=True, codes=True),
    "qwen3guard": Family(
        grammars.qwen3guard, grammars.QWEN3GUARD_SLOTS, max_tokens=128, codes=True
    ),
    "wildguard": Family(grammars.wildguard, grammars.WILDGUARD_SLOTS, "wildguard", max_tokens=64),
    "shieldgemma": Family(
        grammars.shieldgemma, policy="guideline", max_tokens=1, verdict_first=True
    ),
    "granite_guardian": Family(grammars.granite_guardian, policy="criteria"),
    "gpt_oss_safeguard": Family(
        grammars.gpt_oss_safeguard, grammars.SAFEGUARD_SLOTS, "gpt_oss_safeguard", policy="system"
    ),
    "md_judge": Family(grammars.md_judge, grammars.MD_JUDGE_SLOTS, "md_judge", requests=False),
    "proguard": Family(
        grammars.proguard, grammars.PROGUARD_SLOTS, "proguard", policy="system", pictures=True
    ),
}
