"""Linear-time pattern matching that gives the same result however a text is chunked."""

from sluicegate.defenses.matching.rules import Rule as Rule
from sluicegate.defenses.matching.scanner import PatternDefense as PatternDefense
