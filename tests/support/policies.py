"""Planted values, and policies that need no trained detector."""

EMAIL = "orla.venn@example.org"
CARD = "5555555555554444"
SSN = "536-22-8147"
AWS_KEY = "AKIAIOSFODNN7EXAMPLE"
TERM = "BLUEHERON"

BAN = {"use": "terms", "terms": [TERM], "action": "block"}
REDACT = {"use": "pii", "action": "redact"}
MASK = [{"use": "pii", "action": "mask"}, {"use": "secrets", "action": "mask"}]


def policy(**keys):
    """A configuration whose default policy has these keys."""
    return {"policies": {"default": keys}}


def guarded(**keys):
    """Bans the term and redacts personal data, in both directions."""
    return policy(input=[BAN, REDACT], output=[BAN, REDACT], **keys)
