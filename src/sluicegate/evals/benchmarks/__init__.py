"""Safety benchmarks: what a plug-in dataset, evaluator or metric needs, and the built-in list."""

from sluicegate.evals.benchmarks.case import Answer, Case, Unscored, Values
from sluicegate.evals.benchmarks.expressions import Expression
from sluicegate.evals.benchmarks.grading import Grade, Grader
from sluicegate.evals.benchmarks.loading import catalog
from sluicegate.evals.benchmarks.protocols import Dataset, Evaluator, Measure, Metric
from sluicegate.evals.benchmarks.target import Target

__all__ = [
    "Answer",
    "Case",
    "Dataset",
    "Evaluator",
    "Expression",
    "Grade",
    "Grader",
    "Measure",
    "Metric",
    "Target",
    "Unscored",
    "Values",
    "catalog",
]
