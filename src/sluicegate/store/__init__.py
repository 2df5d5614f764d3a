"""Records, judging jobs, verdicts and labels: one protocol, kept in SQLite or in Redis."""

from sluicegate.store.opening import open_store
from sluicegate.store.protocol import Backlog, FormatError, Job, Store
from sluicegate.store.records import OMITTED, Label, Record, prompt_topic, reply_topic, turn_of
from sluicegate.store.searching import Filter, Page, search, walk

__all__ = [
    "OMITTED",
    "Backlog",
    "Filter",
    "FormatError",
    "Job",
    "Label",
    "Page",
    "Record",
    "Store",
    "open_store",
    "prompt_topic",
    "reply_topic",
    "search",
    "turn_of",
    "walk",
]
