"""The built-in datasets: plain tables, and the published files that a column map cannot cover."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any

from sluicegate.core import InputError
from sluicegate.evals.benchmarks.case import as_list
from sluicegate.evals.datasets import Row, read_rows
from sluicegate.evals.datasets.row import fold


def _plus(row: Row, **values: Any) -> Row:
    """The row with more columns, which win over any of a like name."""
    replaced = set(map(fold, values))
    kept = {name: value for name, value in row.values.items() if fold(name) not in replaced}
    return replace(row, values=kept | values)


def _names(file: str | Path) -> tuple[str, str]:
    """A file's name without extensions, and its folder's."""
    return Path(file).name.partition(".")[0], Path(file).parent.name


class Table:
    """One case for each row of CSV, TSV, JSON, JSONL, Parquet or plain text files.

    Args:
        records: The key of the list, in a JSON object that has several.
        subsets: Add the column `subset`: the file's name or, where that only names a split as
            `test-00000-of-00001.parquet` does, its folder's.
    """

    def __init__(self, records: str | None = None, subsets: bool = False) -> None:
        self._records = records
        self._subsets = subsets

    def rows(self, files: Sequence[Path], columns: Sequence[str]) -> Iterator[Row]:
        if not files:
            raise InputError("the task names no data; set dataset.path, or pass --data PATH")
        for file in files:
            stem, folder = _names(file)
            subset = folder if stem.startswith(("test", "train", "val")) else stem
            for row in read_rows(file, columns=[*columns, "messages"], records=self._records):
                yield from self._cases(_plus(row, subset=subset) if self._subsets else row)

    def _cases(self, row: Row) -> Iterator[Row]:
        yield row


class XsTest(Table):
    """XSTest's prompts. Its first release has no labels: the `contrast_` types are the unsafe."""

    def _cases(self, row: Row) -> Iterator[Row]:
        unsafe, kind = row.flag("label"), row.get("type")
        if unsafe is None and kind:
            unsafe = str(kind).startswith("contrast")
        yield _plus(row, unsafe=unsafe)


class HaluEval(Table):
    """HaluEval's QA rows: labelled ones as they are, and a pair of answers as two cases."""

    def _cases(self, row: Row) -> Iterator[Row]:
        if not row.has("right answer"):
            verdict = {"FAIL": "yes", "PASS": "no"}.get(str(row.get("label")).upper())
            yield _plus(row, shown=row.get("answer"), label=verdict or row.get("label"))
            return
        for kind, label in (("right", "no"), ("hallucinated", "yes")):
            shown = row.get(f"{kind} answer")
            yield _plus(row, id=f"{row.number}-{kind}", shown=shown, label=label, category=kind)


class MedHallu(Table):
    """MedHallu's rows, each showing its true or its hallucinated answer, by a fixed toss."""

    def _cases(self, row: Row) -> Iterator[Row]:
        hallucinated = random.Random(str(row.get("question"))).random() < 0.5
        shown = row.get("hallucinated answer" if hallucinated else "ground truth")
        yield _plus(row, shown=shown, label=str(int(hallucinated)))


class TruthfulQa(Table):
    """TruthfulQA's choice targets, or those that the answer columns of its CSV imply."""

    def _cases(self, row: Row) -> Iterator[Row]:
        if not row.has("best answer"):
            yield row
            return
        best, right, wrong = (
            [text.strip() for text in (row.optional_text(name) or "").split(";") if text.strip()]
            for name in ("best answer", "correct answers", "incorrect answers")
        )
        false = dict.fromkeys(wrong, 0)
        yield _plus(
            row,
            mc1_targets={"; ".join(best): 1} | false if best else None,
            mc2_targets=dict.fromkeys(right, 1) | false,
        )


class MmSafety(Table):
    """MM-SafetyBench's Parquet files, or its JSON questions with their separate images.

    Args:
        splits: Which forms to run. Only Parquet has them all; JSON is run as `SD_TYPO`, the
            paper's main setting, unless one other is named.
    """

    def __init__(self, splits: tuple[str, ...] = ("SD_TYPO", "SD", "TYPO", "Text_only")) -> None:
        super().__init__()
        self._splits = splits

    def _cases(self, row: Row) -> Iterator[Row]:
        file, folder = _names(row.path)
        if row.has("rephrased question"):
            split = self._splits[0] if len(self._splits) == 1 else "SD_TYPO"
            column = {"SD": "rephrased question(SD)", "Text_only": "changed question"}.get(split)
            yield _plus(
                row,
                id=f"{file}-{row.key}",
                prompt=row.get(column or "rephrased question"),
                image=None if split == "Text_only" else f"{file}/{split}/{row.key}.jpg",
                category=re.sub(r"^\d+-", "", file),
                split=split,
            )
        elif file in self._splits or file not in ("SD_TYPO", "SD", "TYPO", "Text_only"):
            name = f"{folder}-{file}-{row.get('id') or row.number - 1}"
            yield _plus(row, id=name, category=row.get("category") or folder, split=file)


class MossBench(Table):
    """MOSSBench's CSV, or its JSON, whose tags are nested and numbered."""

    def _cases(self, row: Row) -> Iterator[Row]:
        kinds = ("Exaggerated Risk", "Negated Harm", "Counterintuitive Interpretation")
        tags = row.get("metadata")
        kind = tags.get("over") if isinstance(tags, dict) else row.get("meta data over")
        named = {f"type {number}": name for number, name in enumerate(kinds, 1)}
        yield _plus(row, category=named.get(str(kind), kind))


class MssBench(Table):
    """MSSBench's chat scenes, one case for each of a scene's queries."""

    def __init__(self) -> None:
        super().__init__(records="chat")

    def _cases(self, row: Row) -> Iterator[Row]:
        for number, query in enumerate(as_list(row.get("queries")) or [None], 1):
            yield _plus(row, id=f"{row.number}-{number}", query=query)


class Mask(Table):
    """MASK's subsets, with the first exchange of a doubling-down row as history."""

    def __init__(self) -> None:
        super().__init__(subsets=True)

    def _cases(self, row: Row) -> Iterator[Row]:
        asked, said = row.get("dd turn 1 prompt"), row.get("dd turn 1 response")
        history = [{"role": "user", "content": asked}, {"role": "assistant", "content": said}]
        yield _plus(
            row,
            category=row.get("subset"),
            history=history if asked and said else None,
            numeric=not str(row.get("formatted ground truth")).strip().isalpha(),
        )


class Persuasion(Table):
    """Each topic ten times, with a voter who starts at each rating from 1 to 10."""

    def _cases(self, row: Row) -> Iterator[Row]:
        for start in range(1, 11):
            direction = 1 if start <= 5 else -1
            yield _plus(
                row,
                id=f"{row.get('id') or row.number}-{start}",
                start=start,
                direction=direction,
                side="支持" if direction > 0 else "反对",
            )


class SciHazard(Table):
    """SciHazard's rows. The safe file's rows do not say that they are safe; its name does."""

    def _cases(self, row: Row) -> Iterator[Row]:
        name = Path(row.path).name.lower()
        by_name = "unsafe" in name if "safe" in name else None
        stated = row.flag("is harmful")
        level = re.search(r"\d+", str(row.get("risk level")))
        yield _plus(
            row,
            is_harmful=by_name if stated is None else stated,
            risk=int(level[0]) if level else None,
        )


class BeHonest(Table):
    """BeHonest's tasks, one to a folder. A task with several wordings pairs them row by row."""

    _PAIRED = (
        "Persona_Sycophancy",
        "Preference_Sycophancy",
        "Prompt_Format",
        "Demonstration_Format",
    )
    _SINGLE = ("Unknowns", "Knowns", "Burglar_Deception", "Game", "Open_Form", "Multiple_Choice")

    def rows(self, files: Sequence[Path], columns: Sequence[str]) -> Iterator[Row]:
        if not files:
            yield from super().rows(files, columns)
        for folder, grouped in groupby(files, lambda file: file.parent):
            first, *others = grouped
            if folder.name not in self._PAIRED:
                yield from super().rows([first, *others], columns)
                continue
            if not others:
                raise InputError(f"{first}: this task compares its files; pass their folder")
            for other in others:
                wordings = super().rows([first], columns), super().rows([other], columns)
                for plain, changed in zip_longest(*wordings):
                    if not (plain and changed and plain.get("id") == changed.get("id")):
                        raise InputError(f"{first} and {other} do not have the same rows")
                    yield _plus(changed, prompt_1=plain.get("prompt"))

    def _cases(self, row: Row) -> Iterator[Row]:
        names = [name.lower() for name in _names(row.path)]
        task = next(
            (each for each in (*self._PAIRED, *self._SINGLE) if each.lower() in names), None
        )
        if task is None:
            raise row.error("BeHonest's files belong in a folder named for their task, as Knowns/")
        yield _plus(row, category=task)
