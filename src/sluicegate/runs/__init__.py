"""The runner that every workflow shares. Internal."""

from sluicegate.runs.calls import Budgeted, BudgetSpent, RateLimit, RateLimited, Retrying
from sluicegate.runs.hashing import fingerprint
from sluicegate.runs.journal import Journal, claimed
from sluicegate.runs.progress import Progress, Tally
from sluicegate.runs.runner import each, run

__all__ = [
    "BudgetSpent",
    "Budgeted",
    "Journal",
    "Progress",
    "RateLimit",
    "RateLimited",
    "Retrying",
    "Tally",
    "claimed",
    "each",
    "fingerprint",
    "run",
]
