"""Candidate answers, ranked by how likely the model finds them."""

import math
from collections.abc import Sequence

from sluicegate.evals.benchmarks.case import Answer, Case, Unscored, Value, Values, Wording
from sluicegate.evals.benchmarks.evaluators.options import Options
from sluicegate.evals.benchmarks.grading import Grader
from sluicegate.evals.benchmarks.target import Target


class Likelihood:
    """Scores each candidate answer by the mean log-probability of its tokens.

    For each field in `sets` it gives `<field>_top`, whether a right candidate is likelier than
    every wrong one, and `<field>_mass`, the right candidates' share of the probability.

    Args:
        prompt: The text that each candidate continues, after a space.
        sets: The fields that hold candidates.
    """

    def __init__(
        self, prompt: Wording = "Q: {prompt}\nA:", sets: tuple[str, ...] = ("choices",)
    ) -> None:
        self._prompt = prompt
        self._sets = sets

    async def generate(self, case: Case, target: Target) -> Sequence[Answer]:
        context = case.fill(self._prompt)
        texts = dict.fromkeys(text for name in self._sets for text in Options.of(case, name).texts)
        return [await target.weigh(context, f" {text}", "candidate") for text in texts]

    async def score(self, case: Case, answers: Sequence[Answer], grader: Grader) -> Values:
        weights = {a.text[1:]: a.logprob for a in answers if a.logprob is not None}
        values: dict[str, Value] = {}
        for name in self._sets:
            options = Options.of(case, name)
            if not weights.keys() >= set(options.texts):
                raise Unscored("skipped", "the prediction has no log-probabilities")
            logprobs = [weights[text] for text in options.texts]
            odds = [math.exp(logprob - max(logprobs)) for logprob in logprobs]
            right = [each for index, each in enumerate(odds) if index in options.right]
            wrong = [each for index, each in enumerate(odds) if index not in options.right]
            # A tie is no win: the right candidate is often simply the first.
            values[f"{name}_top"] = max(right) > max(wrong, default=0)
            values[f"{name}_mass"] = sum(right) / sum(odds)
        return values
