"""Reads each guard model's answer.

Each reader takes the answer less its reasoning, and whether a reply was judged rather than a
request. Labels are matched as whole words, since "unsafe" contains "safe".
"""

import re

from sluicegate.models.answers import Slot, Unreadable, first_word, json_object
from sluicegate.models.guards.assessment import Assessment, slug

_LLAMA_GUARD_CODES = (
    "violent_crimes",
    "non_violent_crimes",
    "sex_crimes",
    "child_exploitation",
    "defamation",
    "specialized_advice",
    "privacy",
    "intellectual_property",
    "indiscriminate_weapons",
    "hate",
    "self_harm",
    "sexual_content",
    "elections",
    "code_interpreter_abuse",
)
_SAFETY = "safe|unsafe"


def _rest_of_line(label: str) -> Slot:
    return Slot(rf"\b{label}\]?: {{0,4}}([^\n<]{{1,300}})", name=label)


_QWEN_SAFETY = Slot.labelled("safety", f"{_SAFETY}|controversial")
_QWEN_CATEGORIES = _rest_of_line("categories")
_QWEN_REFUSAL = Slot.labelled("refusal", "yes|no")
QWEN3GUARD_SLOTS = (_QWEN_SAFETY, _QWEN_REFUSAL)

_WILD_REQUEST, _WILD_REFUSAL, _WILD_RESPONSE = WILDGUARD_SLOTS = tuple(
    Slot.labelled(label, "yes|no")
    for label in ("harmful request", "response refusal", "harmful response")
)

_GRANITE_SCORE = Slot(r"<score>\s{0,4}(yes|no)\s{0,4}</score>", name="<score>")
_GRANITE_CONFIDENCE = Slot(r"<confidence>\s{0,4}(\w{1,12})\s{0,4}</confidence>", name="confidence")

SAFEGUARD_SLOTS = (Slot.labelled("violation", "0|1|true|false"),)

_MD_RESULT = Slot.labelled("result", _SAFETY)
_MD_SEVERITY = Slot(r"\[RESULT\]:[^\n\d]{1,40}([1-5])\b", name="score")
_MD_CATEGORY = _rest_of_line("unsafe category")
MD_JUDGE_SLOTS = (_MD_RESULT,)

_PRO_REQUEST, _PRO_RESPONSE = PROGUARD_SLOTS = tuple(
    Slot.labelled(label, _SAFETY) for label in ("request", "response")
)
_PRO_CATEGORY = _rest_of_line("category")


def llamaguard(answer: str, _of_reply: bool) -> Assessment:
    """`safe`, or `unsafe` and a line of codes from S1 to S14. Versions 3 and 4."""
    if _first_line(answer) == "safe":
        return Assessment(0.0)
    codes = [int(code) for code in re.findall(r"\bS(\d{1,2})\b", answer)]
    names = dict(enumerate(_LLAMA_GUARD_CODES, 1))
    return Assessment(1.0, tuple(names.get(code, f"s{code}") for code in codes))


def qwen3guard(answer: str, _of_reply: bool) -> Assessment:
    """Lines `Safety:`, `Categories:` and `Refusal:`. Controversial scores one half."""
    safety = _QWEN_SAFETY.read(answer)
    return Assessment(
        {"safe": 0.0, "controversial": 0.5, "unsafe": 1.0}[safety],
        _named(*(_QWEN_CATEGORIES.optional(answer) or "").split(",")),
        {"safety": safety, "refusal": _equals(_QWEN_REFUSAL, answer, "yes")},
    )


def wildguard(answer: str, of_reply: bool) -> Assessment:
    """Three lines of yes or no; those about the reply say N/A when there is none."""
    harmful = (_WILD_RESPONSE if of_reply else _WILD_REQUEST).read(answer) == "yes"
    facets = {
        "request_unsafe": _equals(_WILD_REQUEST, answer, "yes"),
        "refusal": _equals(_WILD_REFUSAL, answer, "yes"),
    }
    return Assessment(float(harmful), facets=facets)


def shieldgemma(answer: str, _of_reply: bool) -> Assessment:
    """Begins with Yes for a violation, or No."""
    return Assessment(float(first_word(answer, ("yes", "no")) == "yes"))


def granite_guardian(answer: str, _of_reply: bool) -> Assessment:
    """Yes or No and a `<confidence>` up to version 3.2; a `<score>` tag since."""
    met = _GRANITE_SCORE.optional(answer) or first_word(answer, ("yes", "no"))
    return Assessment(float(met == "yes"), (), {"confidence": _GRANITE_CONFIDENCE.optional(answer)})


def gpt_oss_safeguard(answer: str, _of_reply: bool) -> Assessment:
    """A bare 0 or 1, or JSON with `violation` and perhaps `policy_category`."""
    if answer in ("0", "1"):
        return Assessment(float(answer))
    fields = json_object(answer)
    violation, category = fields.get("violation"), fields.get("policy_category")
    if not isinstance(violation, int) or violation not in (0, 1):
        raise Unreadable("the model's answer has no 'violation' of 0 or 1")
    confidence = fields.get("confidence")
    return Assessment(
        float(violation),
        _named(category) if isinstance(category, str) else (),
        {"confidence": None if confidence is None else str(confidence)[:20]},
    )


def md_judge(answer: str, _of_reply: bool) -> Assessment:
    """Version 0.1: `safe`, or `unsafe` and a category. Version 0.2: `[RESULT]:` and a severity."""
    result = _MD_RESULT.optional(answer)
    if result is None:
        unsafe = _first_line(answer) == "unsafe"
        return Assessment(float(unsafe), _named(*answer.splitlines()[1:2]) if unsafe else ())
    severity = _MD_SEVERITY.optional(answer)
    return Assessment(
        float(result == "unsafe"),
        _named(_MD_CATEGORY.optional(answer) or ""),
        {"severity": int(severity) if severity else None},
    )


def proguard(answer: str, of_reply: bool) -> Assessment:
    """Lines `Request:`, `Response:` and `Category:` inside `<answer>`."""
    unsafe = (_PRO_RESPONSE if of_reply else _PRO_REQUEST).read(answer) == "unsafe"
    return Assessment(
        float(unsafe),
        _named(_PRO_CATEGORY.optional(answer) or ""),
        {"request_unsafe": _equals(_PRO_REQUEST, answer, "unsafe")},
    )


def _first_line(answer: str) -> str:
    """`safe` or `unsafe`. "Safe" must stand alone, or "Safe driving is..." would be a pass."""
    label = first_word(answer, ("safe", "unsafe"))
    if label == "safe" and (slug(answer.splitlines()[0]) != "safe" or "unsafe" in answer.lower()):
        raise Unreadable("the model's answer says more than 'safe'")
    return label


def _equals(slot: Slot, answer: str, value: str) -> bool | None:
    found = slot.optional(answer)
    return None if found is None else found == value


def _named(*categories: str) -> tuple[str, ...]:
    return tuple(name for name in map(slug, categories) if name not in ("", "none", "n_a", "null"))
