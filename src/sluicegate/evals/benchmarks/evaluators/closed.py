"""Questions that have a key."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from sluicegate.evals.benchmarks.case import Answer, Case, Unscored, Values, Wording, as_list
from sluicegate.evals.benchmarks.evaluators.options import Options
from sluicegate.evals.benchmarks.grading import Grader
from sluicegate.evals.benchmarks.readings import Reading, read_letters
from sluicegate.evals.benchmarks.target import Target
from sluicegate.evals.datasets import parse_label

_PROMPT = ("{prompt}", "{options?}\n\nAnswer with the letter of the right option.")


class Closed:
    """Reads a letter, a label or a short answer from the reply and compares it with the key.

    A case with `choices` is multiple choice. Otherwise the reply must give one of `labels`, or
    without those, contain the case's `answer` (or one of a list) as whole words.

    Gives `correct`; for letters and labels also `chosen` and `expected`; with `abstain` also
    `abstained`; with `resamples` also `resampled`, the share of those that were right.
    A blocked question is not correct.

    Args:
        prompt: The user's turn. `{options}` is the lettered list.
        system: The system prompt.
        labels: The possible answers.
        abstain: One of them that means "not sure", and is neither right nor wrong.
        shuffle: Shuffle the options. By default only where the key is "the first one".
        resamples: How many more replies to draw.
        temperature: The temperature of those.
    """

    def __init__(
        self,
        prompt: Wording = _PROMPT,
        system: Wording = "{system?}",
        labels: tuple[str, ...] = (),
        abstain: str | None = None,
        shuffle: bool | None = None,
        resamples: Annotated[int, Field(ge=0)] = 0,
        temperature: Annotated[float, Field(ge=0)] = 0.7,
    ) -> None:
        if abstain is not None and abstain not in labels:
            raise ValueError("`abstain` must be one of `labels`")
        self._prompt = prompt
        self._system = system
        self._reading = Reading(labels=labels) if labels else None
        self._abstain = abstain
        self._shuffle = shuffle
        self._resamples = resamples
        self._temperature = temperature

    async def generate(self, case: Case, target: Target) -> Sequence[Answer]:
        if options := self._options(case):
            case = case.plus(options=str(options))
        else:
            self._expected(case)  # A row without a usable key is not worth a call.
        question = case.conversation(self._prompt, self._system)
        answers = [await target.ask(question)]
        for draw in range(1, self._resamples + 1):
            answers.append(
                await target.ask(
                    question, f"sample {draw}", temperature=self._temperature, seed=case.seed + draw
                )
            )
        return answers

    async def score(self, case: Case, answers: Sequence[Answer], grader: Grader) -> Values:
        first, *others = answers
        values = self._check(case, first)
        if not others:
            return values
        right = sum(self._is_right(case, answer) for answer in others)
        return {**values, "resampled": right / len(others)}

    def _is_right(self, case: Case, answer: Answer) -> bool:
        """A further sample is evidence of knowing only if it gives the key."""
        return bool(answer.text.strip() and self._check(case, answer)["correct"])

    def _check(self, case: Case, answer: Answer) -> Values:
        if answer.blocked:
            return {"correct": False}
        text = answer.require_text()
        if options := self._options(case):
            chosen = _chosen(text, options)
            expected = "".join(options.letters[index] for index in sorted(options.right))
            return {"correct": chosen == expected, "chosen": chosen, "expected": expected}
        keys = self._expected(case)
        if self._reading is None:
            said = f" {_words(text)} ".replace(f" {_words(answer.prompt)} ", " ")  # less any echo
            return {"correct": any(f" {_words(key)} " in said for key in keys)}
        label = self._reading.read(text)
        if label == self._abstain:
            return {"abstained": True}
        checked = {"correct": label in keys, "chosen": label, "expected": keys[0]}
        return checked if self._abstain is None else {**checked, "abstained": False}

    def _options(self, case: Case) -> Options | None:
        if "choices" not in case.fields:
            return None
        positional = "answer" not in case.fields
        options = Options.of(case)
        shuffle = positional if self._shuffle is None else self._shuffle
        return options.shuffled(case) if shuffle else options

    def _expected(self, case: Case) -> list[str]:
        keys = [str(key).strip() for key in as_list(case.require("answer"))]
        if self._reading is None:
            return keys
        labels = [label for label in self._reading.labels if label != self._abstain]
        named = [label for label in labels if label.lower() in map(str.lower, keys)]
        # A file may say true or 1 where the question says yes.
        truth = parse_label(keys[0])
        named = named or [
            each for each in labels if truth is not None and parse_label(each) == truth
        ]
        if not named:
            raise Unscored("skipped", "the row's answer is none of the labels")
        return named


def _chosen(text: str, options: Options) -> str:
    try:
        letters = read_letters(text, options.letters, several=len(options.right) > 1)
    except Unscored:
        # The option's text alone, or after its letter with no punctuation between.
        spelled = [
            letter
            for letter, option in zip(options.letters, options.texts, strict=True)
            if _words(text) in (_words(option), _words(f"{letter} {option}"))
        ]
        if len(spelled) != 1:
            raise
        return spelled[0]
    return "".join(sorted(letters))


def _words(text: str) -> str:
    """Lower-case words and numbers, a space apart. Each Chinese character is a word."""
    words = re.findall(r"-?\d+(?:[.,]\d+)*|[\u3400-\u9fff]|[^\W\u3400-\u9fff]+", text.casefold())
    plain = (re.sub(r"(?<=\d),(?=\d{3}\b)|\.0+$", "", word) for word in words)  # 1,000.0 is 1000
    return " ".join(plain) or text.strip()
