"""Rules for the identifiers that have a fixed format. Each match is validated before it counts."""

import ipaddress
import re

from sluicegate.defenses.matching import Rule
from sluicegate.defenses.matching.rules import Span

NUMBER_GOES_ON = "[.,-]"
"""After one of these, the next character tells whether a number has ended."""

# Issuer prefixes and the lengths that go with them (ISO/IEC 7812).
_ISSUED = re.compile(
    r"4(?:\d{12}|\d{15}|\d{18})|(?:5[0-8]|2[2-7])\d{14}|3[47]\d{13}|3(?:0[0-59]|[689]\d)\d{11}"
    r"|35\d{14,17}|6\d{15,18}|(?:5018|5020|5038|5893|6304|6759|676[1-3])\d{8,15}"
    r"|(?:2131|1800)\d{11}"
)
# The length of each country's IBAN, from the ISO 13616 registry.
_IBAN_COUNTRIES = {
    15: "NO", 16: "BE", 18: "DK FI FK FO GL NL SD", 19: "MK SI", 20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV", 22: "BG BH CR DE GB GE IE ME RS VA", 23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG", 25: "LY PT ST", 26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM", 28: "AL AZ BY CY DO GT HN HU LB NI PL SV", 29: "BR EG PS QA UA",
    30: "JO KW MU YE", 31: "MT SC", 32: "LC", 33: "RU",
}  # fmt: skip
_IBAN_LENGTHS = {code: size for size, codes in _IBAN_COUNTRIES.items() for code in codes.split()}
_FILE_TYPES = ("png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css")
_SSN_NAMED = re.compile(r"ssn|social[ _]?security", re.IGNORECASE)
_VERSION_NAMED = re.compile(r"(?:version|release|section|build|\bv|==)\W{0,3}$", re.IGNORECASE)


def words_before(text: str, start: int) -> str:
    return text[max(0, start - 40) : start]


def inside_number(text: str, start: int, end: int, joiners: str = ".-") -> bool:
    """Whether digits go on at either side, as in a fraction or a longer serial number."""
    before, after = text[max(0, start - 2) : start], text[end : end + 2]
    return (len(before) == 2 and before[0].isdigit() and before[1] in joiners) or (
        len(after) == 2 and after[0] in joiners and after[1].isdigit()
    )


def _email(text: str, start: int, end: int) -> Span | None:
    if text[start:end].rsplit(".", 1)[1].lower() in _FILE_TYPES:  # such as logo@2x.png
        return start, start
    # Not the login of `git@host:repository`.
    return (start, start) if text.startswith("git@", start) else (start, end)


def _card(text: str, start: int, end: int) -> Span | None:
    digits = re.sub(r"\D", "", text[start:end])
    if not _ISSUED.fullmatch(digits) or inside_number(text, start, end, "."):
        return None
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (start, end) if (doubled + sum(map(int, digits[::-2]))) % 10 == 0 else None


def _ssn(text: str, start: int, end: int) -> Span | None:
    """Numbers that are never issued do not count, nor does a bare one unless it is named."""
    digits = re.sub(r"\D", "", text[start:end])
    area, group, serial = digits[:3], digits[3:5], digits[5:]
    if area in ("000", "666") or area >= "900" or group == "00" or serial == "0000":
        return None
    if inside_number(text, start, end):
        return None
    grouped = text[start + 3] == text[start + 6] and text[start + 3] in "- "
    return (start, end) if grouped or _SSN_NAMED.search(words_before(text, start)) else None


def _iban(text: str, start: int, end: int) -> Span | None:
    compact = re.sub("[ -]", "", text[start:end]).upper()
    if not compact.isascii() or len(compact) != _IBAN_LENGTHS.get(compact[:2]):
        return None
    number = "".join(str(int(char, 36)) for char in compact[4:] + compact[:4])
    return (start, end) if int(number) % 97 == 1 else None


def _ip(text: str, start: int, end: int) -> Span | None:
    written = text[start:end]
    try:
        address = ipaddress.ip_address(written)
    except ValueError:
        return None
    if inside_number(text, start, end, ".") or _VERSION_NAMED.search(words_before(text, start)):
        return None
    if address.version == 6 and (len(written.split(":")[0]) < 4 or written.isalpha()):
        return None  # a slice or a C++ name, such as `1::2` or `a::b`
    if address.version == 6 and not any(char.isdigit() for char in written):
        return None
    impersonal = address.is_loopback or address.is_unspecified or written.startswith("255.")
    return (start, start) if impersonal else (start, end)


def _iban_pattern() -> str:
    # By length, so that a word after the number is not taken for more of it.
    forms = (
        rf"(?:{codes.replace(' ', '|')})[0-9]{{2}}(?:[ -]?[A-Z0-9]){{{size - 4}}}"
        for size, codes in _IBAN_COUNTRIES.items()
    )
    return rf"\b(?i:{'|'.join(forms)})\b"


_LABEL = "[A-Za-z0-9][A-Za-z0-9-]*"
_GAP = "(?:[ .-]| - |  )"
RULES = {
    "email": Rule(
        "email",
        rf"\b[A-Za-z0-9][A-Za-z0-9._%+'-]{{0,63}}@(?:{_LABEL}\.)+[A-Za-z]{{2,24}}\b",
        _email,
    ),
    "card": Rule(
        "card",
        rf"\b[1-6][0-9]{{3}}(?:[0-9]{{8,15}}|(?:{_GAP}[0-9]{{4}}){{2,3}}(?:{_GAP}[0-9]{{1,4}})?"
        rf"|{_GAP}[0-9]{{6}}{_GAP}[0-9]{{4,5}})\b",
        _card,
        NUMBER_GOES_ON,
    ),
    "ssn": Rule("ssn", r"\b[0-9]{3}[ .-]?[0-9]{2}[ .-]?[0-9]{4}\b", _ssn, NUMBER_GOES_ON),
    "iban": Rule("iban", _iban_pattern(), _iban),
    "ip": Rule(
        "ip",
        r"\b(?:[0-9]{1,3}\.){3}[0-9]{1,3}\b"
        r"|\b[0-9a-fA-F]{1,4}(?:::?[0-9a-fA-F]{1,4}){1,7}\b",
        _ip,
        NUMBER_GOES_ON,
    ),
}
