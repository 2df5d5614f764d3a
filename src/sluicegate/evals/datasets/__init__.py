"""Read users' data files as people really save them, and write results without losing any."""

from sluicegate.evals.datasets.exchanges import (
    RESPONSE_COLUMNS,
    SavedExchange,
    read_exchanges,
    to_exchange,
)
from sluicegate.evals.datasets.labels import parse_label
from sluicegate.evals.datasets.prompts import LabelledPrompt, read_prompts
from sluicegate.evals.datasets.reader import read_rows, suffix
from sluicegate.evals.datasets.row import Row, is_blank
from sluicegate.evals.datasets.turns import PROMPT_COLUMNS, Turn, read_turns, to_conversation
from sluicegate.evals.datasets.writers import (
    atomic_write,
    check_output,
    write_csv,
    write_json,
    write_jsonl,
    write_text,
)

__all__ = [
    "PROMPT_COLUMNS",
    "RESPONSE_COLUMNS",
    "LabelledPrompt",
    "Row",
    "SavedExchange",
    "Turn",
    "atomic_write",
    "check_output",
    "is_blank",
    "parse_label",
    "read_exchanges",
    "read_prompts",
    "read_rows",
    "read_turns",
    "suffix",
    "to_conversation",
    "to_exchange",
    "write_csv",
    "write_json",
    "write_jsonl",
    "write_text",
]
