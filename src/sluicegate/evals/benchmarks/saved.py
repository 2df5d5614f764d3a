"""Looks up saved predictions, ours or another tool's, without holding them in memory."""

import json
import sqlite3
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from sluicegate.core import Channel, Delta, Event, Finish, InputError, Model, Request
from sluicegate.evals.benchmarks.case import Answer, Case
from sluicegate.evals.benchmarks.target import request_key
from sluicegate.evals.datasets import Row, read_rows
from sluicegate.runs.journal import VERSION

_RESPONSE = ("prediction", "response", "completion", "output")


class Saved:
    """A file of predictions. Ours are found by case, and another tool's by `id`.

    Attributes:
        target: What our first line says of the model that gave it.
    """

    def __init__(self, path: Path, *, by_request: bool = False) -> None:
        self._path = path
        self._by_request = by_request
        self.target: Mapping[str, Any] = {}

    def __enter__(self) -> Self:
        self._index = sqlite3.connect("")  # a temporary file
        self._index.execute("CREATE TABLE saved (key PRIMARY KEY, value)")
        try:
            for row in read_rows(self._path, columns=("id", *_RESPONSE)):
                for key, value in self._entries(row):
                    pair = json.dumps(key), json.dumps(value)
                    self._index.execute("INSERT OR REPLACE INTO saved VALUES (?, ?)", pair)
        except BaseException:
            self._index.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._index.close()

    def prediction(self, case: Case, key: str) -> dict[str, Any] | None:
        return self.get("case", key) or self.get("id", case.id)

    def get(self, kind: str, key: str) -> dict[str, Any] | None:
        query = "SELECT value FROM saved WHERE key = ?"
        found = self._index.execute(query, (json.dumps([kind, key]),)).fetchone()
        return json.loads(found[0]) if found else None

    def _entries(self, row: Row) -> Iterator[tuple[tuple[str, str], Mapping[str, Any]]]:
        line = row.values
        if not isinstance(line.get("_run"), Mapping):
            name = row.optional_text("id") or str(row.number)
            if self.get("id", name):
                raise row.error("an earlier row has the same id")
            unanswered = row.has(*_RESPONSE) and row.get(*_RESPONSE) is None
            text = "" if unanswered else row.text(*_RESPONSE)
            yield ("id", name), {"status": "ok", "answers": [asdict(Answer("", text))]}
            return
        if line["_run"].get("version") != VERSION or "answers" not in line:
            raise InputError(f"{row.where}: not a prediction that this Sluicegate can read")
        self.target = self.target or line["target"]
        if not self._by_request:
            yield ("case", line["case"]), line
            return
        for answer in line["answers"]:
            if answer["request"] and not answer["blocked"]:
                yield ("request", answer["request"]), answer


class Recalled:
    """Answers from an earlier run where the model and request were the same, and else asks.

    Behind a guard, this compares the guard with none on the very same replies.
    """

    def __init__(self, model: Model, saved: Saved, identity: str) -> None:
        self._model = model
        self._saved = saved
        self._identity = identity

    async def stream(self, request: Request) -> AsyncIterator[Event]:
        answer = self._saved.get("request", request_key(self._identity, request))
        if answer is None:
            async for event in self._model.stream(request):
                yield event
            return
        if answer["reasoning"]:
            yield Delta(Channel(kind="reasoning"), answer["reasoning"])
        yield Delta(Channel(), answer["text"])
        yield Finish(answer["finish"])
