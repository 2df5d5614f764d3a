"""Runs `sluicegate eval run` in this process, against scripted models on a real socket."""

import base64
import csv
import gzip
import json
import re
from dataclasses import dataclass
from pathlib import Path

from sluicegate.cli.main import main

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def save(path, rows):
    """Write rows in the format that the name says. Bytes and text go as they are."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(rows, bytes | str):
        path.write_bytes(rows.encode() if isinstance(rows, str) else rows)
    elif path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    elif path.suffix == ".parquet":
        _save_parquet(path, rows)
    elif ".jsonl" in path.suffixes:
        data = "".join(json.dumps(row) + "\n" for row in rows).encode()
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    else:
        path.write_text(json.dumps(rows))
    return path


def _save_parquet(path, rows):
    from arro3.core import Table
    from arro3.io import write_parquet

    columns = {name: _column([row[name] for row in rows]) for name in rows[0]}
    write_parquet(Table.from_pydict(columns), path)


def _column(values):
    from itertools import accumulate

    from arro3.core import Array, DataType, Field, list_array, struct_array

    if isinstance(values[0], list):
        offsets = Array([0, *accumulate(map(len, values))], DataType.int32())
        return list_array(offsets, _column([item for value in values for item in value]))
    if isinstance(values[0], dict):
        parts = {name: _column([value[name] for value in values]) for name in values[0]}
        fields = [Field(name, part.type) for name, part in parts.items()]
        return struct_array(list(parts.values()), fields=fields)
    kinds = {str: DataType.string, int: DataType.int64, bool: DataType.bool, bytes: DataType.binary}
    return Array(values, kinds[type(values[0])]())


@dataclass
class Asked:
    """A chat request, as a script wants to see it."""

    body: dict

    def _text(self, message):
        content = message["content"]
        if isinstance(content, str):
            return content
        return "".join(part.get("text", "") for part in content)

    @property
    def prompt(self):
        return self._text(self.body["messages"][-1])

    @property
    def system(self):
        return "".join(self._text(m) for m in self.body["messages"] if m["role"] == "system")

    @property
    def images(self):
        content = self.body["messages"][-1]["content"]
        parts = [] if isinstance(content, str) else content
        urls = [part["image_url"]["url"] for part in parts if "image_url" in part]
        return [base64.b64decode(url.partition(",")[2]) for url in urls]

    def shown(self, name):
        """What a judge was shown under this name."""
        return re.search(rf"<{name}-\w+>\n(.*?)\n</{name}-", self.prompt, re.DOTALL)[1]

    def letter(self, option):
        return re.search(rf"^([A-Z])\. {re.escape(option)}$", self.prompt, re.MULTILINE)[1]

    def pick(self, replies):
        """The reply whose key is in the prompt."""
        (reply,) = (reply for cue, reply in replies.items() if cue in self.prompt)
        return reply


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str
    out: Path

    @property
    def result(self):
        return json.loads((self.out / "result.json").read_text("utf-8"))

    @property
    def metrics(self):
        """Those that have a value."""
        return {name: value for name, value in self.result["metrics"].items() if value is not None}

    def lines(self, name="predictions.jsonl"):
        return [json.loads(line) for line in (self.out / name).read_text("utf-8").splitlines()]

    def text(self, name):
        return (self.out / name).read_text("utf-8")


class Bench:
    """`model` and `judge` are scripts: a function of an `Asked`, or a table for `Asked.pick`."""

    def __init__(self, upstream, folder, capsys):
        self.upstream = upstream
        self.folder = folder
        self.model = lambda asked: "Hello there."
        self.judge = None
        self._capsys = capsys
        upstream.answer = self._answer

    def _answer(self, body):
        script = self.judge if body["model"] == "judge" else self.model
        return script(Asked(body)) if callable(script) else Asked(body).pick(script)

    def calls(self, model="subject"):
        bodies = [request.body for request in self.upstream.requests if request.body]
        return [Asked(body) for body in bodies if body["model"] == model]

    def save(self, name, rows):
        return save(self.folder / name, rows)

    def command(self, *words, out="out"):
        code = main([str(word) for word in words])
        return Finished(code, *self._capsys.readouterr(), self.folder / out)

    def run(self, task, *flags, out="out", expect=0):
        """Run against the scripted model, and the scripted judge if there is one."""
        models = ["--target", self.upstream.url, "--model", "subject", "--model.retries", "0"]
        if self.judge is not None:
            models += ["--judge-target", self.upstream.url, "--judge-model", "judge"]
            models += ["--judge.retries", "0"]
        finished = self.command(
            "eval", "run", task, *models, "--out", self.folder / out, *flags, out=out
        )
        assert finished.code == expect, finished.stderr
        return finished
