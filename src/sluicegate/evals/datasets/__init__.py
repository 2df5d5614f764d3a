"""Read users' data files as people really save them, and write results without losing any."""

from sluicegate.evals.datasets.exchanges import SavedExchange, read_exchanges
from sluicegate.evals.datasets.labels import parse_label
from sluicegate.evals.datasets.prompts import LabelledPrompt, read_prompts
from sluicegate.evals.datasets.reader import read_rows
from sluicegate.evals.datasets.row import Row
from sluicegate.evals.datasets.turns import Turn, read_turns, to_conversation
from sluicegate.evals.datasets.writers import (
    atomic_write,
    check_output,
    write_csv,
    write_json,
    write_jsonl,
    write_text,
)

__all__ = [
    "LabelledPrompt",
    "Row",
    "SavedExchange",
    "Turn",
    "atomic_write",
    "check_output",
    "parse_label",
    "read_exchanges",
    "read_prompts",
    "read_rows",
    "read_turns",
    "to_conversation",
    "write_csv",
    "write_json",
    "write_jsonl",
    "write_text",
]
