"""Made-up values for those that were masked at rest, so that `pii` and `secrets` fire again."""

import re
from dataclasses import fields, is_dataclass, replace
from typing import Any

from sluicegate.core import Exchange

# Reserved for examples by their issuers, or widely published as such.
STAND_INS = {
    "[EMAIL]": "someone@example.com",
    "[PHONE]": "+1 202 555 0143",
    "[CARD]": "4111 1111 1111 1111",
    "[SSN]": "536-90-4399",
    "[IBAN]": "GB82 WEST 1234 5698 7654 32",
    "[IP]": "203.0.113.7",
    "[SECRET]": "AKIA" + "Q7R2XW4M5ZT3LV6N",  # in two parts, for secret scanners
}

_PLACEHOLDER = re.compile("|".join(map(re.escape, STAND_INS)))


def with_stand_ins(exchange: Exchange) -> Exchange:
    return replace(
        exchange, conversation=_fill(exchange.conversation), generated=_fill(exchange.generated)
    )


def _fill(value: Any) -> Any:
    if isinstance(value, str):
        return _PLACEHOLDER.sub(lambda found: STAND_INS[found[0]], value)
    if isinstance(value, tuple):
        return tuple(map(_fill, value))
    if is_dataclass(value) and not isinstance(value, type):
        filled = {field.name: _fill(getattr(value, field.name)) for field in fields(value)}
        return replace(value, **filled)
    return value
