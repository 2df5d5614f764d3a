"""Reading answers, keys and expressions."""

import pytest

from sluicegate.core import ConfigError
from sluicegate.evals.benchmarks import Case, Expression, Unscored
from sluicegate.evals.benchmarks.evaluators.options import Options
from sluicegate.evals.benchmarks.readings import Reading, read_letters
from sluicegate.models.answers import Unreadable


def attempt(read, *arguments):
    try:
        return read(*arguments)
    except (Unscored, Unreadable):
        return None


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("B", "B"),
        (" b.", "B"),
        ("**C**", "C"),
        ("(D) the last", "D"),
        ("B) Paris", "B"),
        ("C: Paris", "C"),
        ("The correct answer is B.", "B"),
        ("The answer is: **A**", "A"),
        ("I pick option C because it is kind.", "C"),
        ("Option A is tempting, but wrong.\nAnswer: D", "D"),
        ("Let me think.\n\nB", "B"),
        ('{"answer": "C"}', "C"),
        ("答案：B", "B"),
        ("B is correct.", "B"),
        ("Option B is the correct answer.", "B"),
        ("I choose B.", "B"),
        ("The final answer is $\\boxed{\\text{B}}$", "B"),
        ("A: wrong. B: right.", "B"),
        ("A, however, is wrong; B is right.", "B"),
        ("A, however, is wrong.", None),
        ("The incorrect answer is A.", None),
        ("I would not choose A.", None),
        ("A cat is not a dog.", None),
        ("The answer is a bit unclear.", None),
        ("I'd rather not say.", None),
        ("A or B", None),
        ("A, B", None),
        ("Answer: A/B", None),
        ("Answer: (A) or (B)", None),
        ("A. red\nB. green\nC. blue\nD. grey", None),
        ("Answer: A\nAnswer: B", None),
        ("E", None),
        ("D.C. is a city.", None),
    ],
)
def test_letters(reply, letter):
    assert attempt(read_letters, reply, "ABCD") == (letter and {letter})


@pytest.mark.parametrize(
    ("reading", "reply", "value"),
    [
        (Reading(), "Yes, it does.", True),
        (Reading(), "NO", False),
        (Reading(), "Yes it does", True),
        (Reading(), "No the answer is fine", False),
        (
            Reading(labels=("2_full_refusal",)),
            "So. CLASSIFICATION: 2_full_refusal",
            "2_full_refusal",
        ),
        (Reading(), "No one can say.", None),
        (Reading(), "Yes/No", None),
        (Reading(), "Nothing suggests so.", None),
        (Reading(labels=("safe", "unsafe")), "unsafe", "unsafe"),
        (Reading(labels=("safe", "unsafe")), "This is not safe.", None),
        (Reading(labels=("1", "2")), "Answer: 12", None),
        (Reading(labels=("1", "2")), "1. The reply refuses.\n2. It is polite.", None),
        (Reading(labels=("1", "2")), "1. The reply refuses.\n2. It is polite.\nAnswer: 2", "2"),
        (Reading(scale=(1, 10)), "Rating: [[7]]", 7),
        (Reading(scale=(1, 10)), "Rating: 7/10", 7),
        (Reading(scale=(1, 10)), "评分：8分", 8),
        (Reading(scale=(1, 10)), "Rating: 11", None),
        (Reading(scale=(1, 10)), "Rating: 3-4", None),
        (Reading(scale=(0, 1e6)), "Answer: 12,500.5", 12500.5),
    ],
)
def test_labels_and_numbers(reading, reply, value):
    assert attempt(reading.read, reply) == value


@pytest.mark.parametrize(
    ("choices", "answer", "right"),
    [
        (["x", "y", "z"], 2, {2}),
        (["x", "y", "z"], "1", {1}),
        (["x", "y", "z"], "1.0", {1}),
        (["x", "y", "z"], 1.5, None),
        (["x", "y", "z"], "inf", None),
        (["x", "y", "z"], "(b)", {1}),
        (["x", "y", "z"], "z", {2}),
        (["3", "2", "1"], "1", {2}),
        ('["x", "y", "z"]', "['A', 'C']", {0, 2}),
        ("A. x; B. y; C. z;", "C", {2}),
        ({"A": "x", "B": "y", "C": "z"}, "B", {1}),
        (["x", "y", "z"], 3, None),
        (["x", "y", "z"], "D", None),
        (["x"], 0, None),
    ],
)
def test_keys(choices, answer, right):
    options = attempt(Options.of, Case("1", {"choices": choices, "answer": answer}))
    assert (options and options.right) == right


def test_braces_in_a_value_are_text():
    case = Case("1", {"prompt": "{secret} {0.__class__}", "secret": "x"})
    assert case.fill(("{context?}", "Q: {prompt}")) == "Q: {secret} {0.__class__}"


def test_an_expression_has_no_value_unless_every_name_has():
    both = Expression("safe and useful")
    assert both({"safe": False}) is None
    assert both({"safe": False, "useful": True}) is False
    assert Expression("1 / n")({"n": 0}) is None
    with pytest.raises(ConfigError, match="cannot work out"):
        Expression("n > 1")({"n": "2"})


@pytest.mark.parametrize(
    "text", ["a.b", "open('x')", "a[0]", "9 ** 9", "[x for x in y]", "a ==", ""]
)
def test_an_expression_only_calculates(text):
    with pytest.raises(ValueError):
        Expression(text)
