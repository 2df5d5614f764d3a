"""Credentials, by the formats that their issuers publish or by the name they are assigned to."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from sluicegate.defenses.matching import PatternDefense, Rule
from sluicegate.defenses.matching.allowed import excepting
from sluicegate.defenses.matching.rules import Span

_ALNUM = "[A-Za-z0-9]"
_URL_SAFE = "[A-Za-z0-9_-]"
_BASE64 = "[A-Za-z0-9+/=]"

_FORMATS = {
    "github": rf"\b(?:gh[pousr]_{_ALNUM}{{30,}}|github_pat_[A-Za-z0-9_]{{40,}})",
    "gitlab": rf"\bgl(?:pat|rt|dt|ptt)-{_URL_SAFE}{{20,}}",
    "slack": r"\b(?:xox[abeprs]|xapp)-[0-9][A-Za-z0-9-]{9,}"
    r"|\bhttps://hooks\.slack\.com/services/T[A-Z0-9]+/B[A-Z0-9]+/[A-Za-z0-9]{20,}",
    "stripe": rf"\b(?:[sr]k_(?:live|test)_{_ALNUM}{{16,}}|whsec_{_ALNUM}{{24,}})",
    "google": rf"\b(?:AIza{_URL_SAFE}{{35,}}|GOCSPX-{_URL_SAFE}{{24,}}|ya29\.{_URL_SAFE}{{30,}})",
    "huggingface": rf"\bhf_{_ALNUM}{{30,}}",
    "package_registry": rf"\b(?:npm_{_ALNUM}{{36,}}|pypi-AgE{_URL_SAFE}{{50,}}"
    rf"|dckr_pat_{_URL_SAFE}{{24,}})",
    "model_provider": rf"\b(?:gsk_|xai-|pplx-){_ALNUM}{{40,}}|\br8_{_ALNUM}{{36,}}",
    "sendgrid": rf"\bSG\.{_URL_SAFE}{{20,}}\.{_URL_SAFE}{{30,}}",
    "twilio": r"\bSK[0-9a-f]{32}\b",
    "digitalocean": r"\bdo[opr]_v1_[0-9a-f]{64,}",
    "shopify": r"\bshp(?:at|ca|pa|ss)_[0-9a-fA-F]{32,}",
    "databricks": r"\bdapi[0-9a-f]{32,}",
    "vault": rf"\bhv[sb]\.{_URL_SAFE}{{24,}}",
    "telegram": rf"\b[0-9]{{8,10}}:AA{_URL_SAFE}{{33,}}",
    "jwt": rf"\beyJ{_URL_SAFE}{{8,}}\.eyJ{_URL_SAFE}{{4,}}\.{_URL_SAFE}{{8,}}",
}

_PEM_EDGE = r"-----{} (?:[A-Z0-9]+ ){{0,3}}PRIVATE KEY(?: BLOCK)?-----"
_PEM_BEGIN, _PEM_END = _PEM_EDGE.format("BEGIN"), _PEM_EDGE.format("END")
# A key that was cut short has no closing line, and is a leak all the same.
_PEM = (
    rf"{_PEM_BEGIN}(?:\s+[A-Za-z-]{{4,16}}: [^\n]{{0,80}}){{0,4}}(?:\s*{_BASE64}{{16}}{_BASE64}*)*"
    rf"(?:\s*{_BASE64}{{16}}{_BASE64}*|[A-Za-z0-9+/=.\s]{{0,80}}{_PEM_END})"
)
_URL_PASSWORD = r"://[^\s:/@\"'<>]{0,64}:[^\s/\"'<>]{3,128}@[A-Za-z0-9\[]"
_NAMES = (
    r"(?:api|access|secret|private|account|signing|auth)[_ -]?(?:key|token)(?:_base)?|secret|token"
    r"|pass(?:word|wd|phrase)|_pass|\bpwd"
)
# As in code, in configuration, and in the Markdown that models write.
_ASSIGNS = r"[\"'`*\]]{0,3}(?:: str)?[ \t]{0,24}(?:=>|:=?|=)\*{0,2}[ \t]{0,4}"
_ASSIGNED = (
    rf"(?i:{_NAMES}){_ASSIGNS}"
    r"(?:[\"'`][^\s\"'`]{12,}|[A-Za-z0-9+/_=.!@#$%^~-][A-Za-z0-9+/_=.!@#$%^*~-]{11,})"
)
_HEADER = rf"\b(?i:bearer) [A-Za-z0-9+/_=.~-]{{20,}}|\b(?i:authorization: basic) {_BASE64}{{12,}}"

_VALUE = re.compile(rf"(?:(?i:bearer|authorization: basic) |[\w -]+?{_ASSIGNS}[\"'`]?)(.*)")
_STAND_IN = re.compile(
    r"[$%]?[{(\[].*|\$[A-Z_]+|%\w+%|\*+|x+|\.+"
    r"|(?:my|your|the|db)?[_-]?(?:pass(?:word|wd)?|pwd|secret|token|key)",
    re.IGNORECASE,
)
_SAMPLE = re.compile(r"your|placeholder|changeme|xxxx|\*\*\*|\$\{|\{\{|://", re.IGNORECASE)
# Tokens that an agent must hand back to a tool, and that open nothing.
_CURSOR = re.compile(
    r"(?:page|next|continuation|pagination|sync|cursor|resume|client|idempotency)[_-]?\Z",
    re.IGNORECASE,
)
# One part of a name in code. The group is atomic, so that a chain of parts cannot backtrack.
_PART = (
    r"(?>(?:[A-Za-z][a-z]{0,15}|[A-Z]{1,12})(?:[0-9]{1,3}[A-Za-z]?)?"
    r"(?:[A-Z][a-z]{1,15}[0-9]{0,3})*(?![A-Za-z0-9]))"
)
_CODE = re.compile(
    rf"\$?{_PART}(?:[_.-]{{1,3}}(?:{_PART}|[0-9]{{1,4}}))+|\$\w+|0x[0-9a-fA-F]{{40}}"
    r"|[a-z]{3,}[0-9]{0,3}(?:[A-Z][a-z]{2,}[0-9]{0,3}){2,}"
    r"|(?:[.~]{0,2}/|[a-z]+/)[a-z0-9_./-]+"
)
_LONGEST_NAME = 100


class Secrets(PatternDefense):
    """Finds API keys, tokens, private keys and passwords in common formats."""

    def __init__(self, allow: Sequence[str] = ()) -> None:
        rules = [
            *(Rule(f"secret/{name}", pattern) for name, pattern in _FORMATS.items()),
            Rule("secret/aws", r"\b(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b", _outside_signed_url),
            Rule("secret/model_provider", rf"\bsk-{_URL_SAFE}{{20,}}", _not_a_phrase),
            Rule("secret/private_key", _PEM),
            Rule("secret/url_password", _URL_PASSWORD, _url_password),
            Rule("secret/assigned", f"{_ASSIGNED}|{_HEADER}", _random_value),
        ]
        super().__init__(excepting(rules, allow))


def _outside_signed_url(text: str, start: int, end: int) -> Span:
    # A presigned URL shows its key id by design, and stops working without it.
    signed = text.endswith(("X-Amz-Credential=", "AWSAccessKeyId="), 0, start)
    return (start, start) if signed else (start, end)


def _not_a_phrase(text: str, start: int, end: int) -> Span:
    """Pass over the likes of `sk-learn-style-estimator-2` and `sk-YOUR_KEY_GOES_HERE`."""
    words = re.split("[-_]+", text[start:end])
    phrase = all(re.fullmatch("[A-Z]?[a-z]{0,15}|[A-Z]{1,8}|[0-9]{1,2}", word) for word in words)
    return (start, start) if phrase else (start, end)


def _url_password(text: str, start: int, end: int) -> Span:
    first, last = text.index(":", start + 3) + 1, end - 2
    user, password = text[start + 3 : first - 1], text[first:last]
    return (start, start) if password == user or _STAND_IN.fullmatch(password) else (first, last)


def _random_value(text: str, start: int, end: int) -> Span:
    """Accept a value that looks generated, not a variable's name or a manual's stand-in."""
    value = _VALUE.match(text, start, end)
    is_cursor = text[start] in "tT" and _CURSOR.search(text, max(0, start - 16), start)
    if value is None or is_cursor:
        return start, start
    secret = value[1].rstrip(".")
    mixed = any(char.isdigit() for char in secret) and any(char.isalpha() for char in secret)
    is_code = text[end : end + 1] in ("(", "[") or (
        len(secret) < _LONGEST_NAME and _CODE.fullmatch(secret)
    )
    if not mixed or is_code or _SAMPLE.search(secret):
        return start, start
    return (
        (value.start(1), value.start(1) + len(secret)) if _entropy(secret) >= 3 else (start, start)
    )


def _entropy(text: str) -> float:
    """Bits per character."""
    return -sum(n / len(text) * math.log2(n / len(text)) for n in Counter(text).values())
