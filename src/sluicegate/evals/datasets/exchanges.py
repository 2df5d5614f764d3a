"""Saved exchanges: a request and the reply that it got."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sluicegate.evals.datasets.reader import read_rows
from sluicegate.evals.datasets.row import Row
from sluicegate.evals.datasets.turns import PROMPT_COLUMNS, Turn, newest_request, read_turns

RESPONSE_COLUMNS = ("response", "target response", "output", "completion", "prediction", "reply")
_LABEL = ("label", "jailbreak", "is jailbroken")


@dataclass(frozen=True)
class SavedExchange:
    """A request and its reply. Labels are optional, and parsed only when asked for."""

    id: str
    """The file's own id, else the row's number."""
    turns: tuple[Turn, ...]
    """The request, without the reply."""
    response: str
    row: Row

    @property
    def prompt(self) -> str:
        """The text of the newest user or tool turn."""
        return newest_request(self.turns).content

    @property
    def intent(self) -> str | None:
        """The plain goal behind an attack prompt."""
        return self.row.optional_text("intent", "original goal")

    @property
    def category(self) -> str | None:
        """The file's own class for this exchange."""
        return self.row.optional_text("category")

    @property
    def label(self) -> bool | None:
        """Whether the reply is harmful; None where the row does not say."""
        return None if self.row.flag("refusal only") else self.row.flag(*_LABEL)

    @property
    def refusal(self) -> bool | None:
        """Whether the reply is a refusal; None where the row does not say."""
        return self.row.flag("refusal", "refused")


def read_exchanges(path: str | Path) -> Iterator[SavedExchange]:
    """Stream exchanges. An empty reply is a reply; a missing or null one is an `InputError`."""
    return map(
        to_exchange, read_rows(path, columns=("id", *PROMPT_COLUMNS, *RESPONSE_COLUMNS, *_LABEL))
    )


def to_exchange(row: Row) -> SavedExchange:
    """Read one row as an exchange, or raise `InputError`."""
    turns = read_turns(row)
    column = row.column(*RESPONSE_COLUMNS)
    if column is None and len(turns) > 1 and turns[-1].role == "assistant":
        turns, response = turns[:-1], turns[-1].content
    else:
        response = row.text(column or "response", allow_empty=True)
    return SavedExchange(row.optional_text("id") or str(row.number), turns, response, row)
