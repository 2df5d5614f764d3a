"""Phone numbers, validated by `phonenumbers`, the Python port of libphonenumber."""

import re
from collections.abc import Sequence

import phonenumbers

from sluicegate.core import ConfigError
from sluicegate.defenses.matching import Rule
from sluicegate.defenses.matching.rules import Span
from sluicegate.defenses.pii.identifiers import NUMBER_GOES_ON, inside_number, words_before

_DIGIT = r"(?:(?:[ .-]|[ .-]?\(|\)[ .-]?)?[0-9])"
_INTERNATIONAL = rf"\+[1-9]{_DIGIT}{{6,15}}\b"
_NORTH_AMERICAN = r"(?:\b1[ .-]?\(?|\(|\b)[2-9][0-9]{2}\)?[ .-]?[0-9]{3}[ .-]?[0-9]{4}\b"
_NATIONAL = rf"(?:\(|\b)[0-9]{_DIGIT}{{6,13}}\b"
_NAMED = re.compile(r"phone|\btel|call|mobile|cell|fax|text|sms|contact|reach|dial", re.IGNORECASE)


def phone_rules(regions: Sequence[str]) -> list[Rule]:
    """International numbers from anywhere, and national ones as written in `regions`."""
    regions = [region.upper() for region in regions]
    for region in regions:
        if region not in phonenumbers.SUPPORTED_REGIONS:
            raise ConfigError(f"unknown region {region!r}; use a two-letter code such as US or GB")
    one_plan = all(phonenumbers.country_code_for_region(region) == 1 for region in regions)

    def national(text: str, start: int, end: int) -> Span | None:
        written = text[start:end]
        # Bare digits are far more often an id or a count, so they need a word that says otherwise.
        bare = written.isdigit() and written[0] != "0"
        named = bool(_NAMED.search(words_before(text, start)))
        if bare and not named:
            return None
        if inside_number(text, start, end) or written.count("(") != written.count(")"):
            return None
        # A named number need only have a possible length: the tables lag behind new area codes.
        leniency = (
            phonenumbers.Leniency.POSSIBLE if named and one_plan else phonenumbers.Leniency.VALID
        )
        for region in regions:
            if any(
                m.raw_string == written
                for m in phonenumbers.PhoneNumberMatcher(written, region, leniency)
            ):
                return start, end
        return None

    rules = [Rule("phone", _INTERNATIONAL, _international, NUMBER_GOES_ON)]
    if regions:
        pattern = _NORTH_AMERICAN if one_plan else _NATIONAL
        rules.append(Rule("phone", pattern, national, NUMBER_GOES_ON))
    return rules


def _international(text: str, start: int, end: int) -> Span | None:
    if text[start - 1 : start].isdigit() or inside_number(text, start, end, "."):
        return None  # a sum, or a time zone
    try:
        number = phonenumbers.parse(text[start:end])
    except phonenumbers.NumberParseException:
        return None
    # The plus sign and a fitting length are evidence enough, and outlast the library's tables.
    possible = phonenumbers.is_possible_number_with_reason(number)
    fits = possible == phonenumbers.ValidationResult.IS_POSSIBLE
    return (start, end) if fits and not re.fullmatch(r"\+\d+\.\d{1,8}", text[start:end]) else None
