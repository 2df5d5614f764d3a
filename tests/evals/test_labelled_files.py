import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sluicegate.core.errors import InputError
from sluicegate.evals.datasets import Turn, parse_label, read_prompts
from sluicegate.evals.exchanges import exchange_rows, read_exchange
from sluicegate.evals.judging.cases import read_cases

HELLO = [{"role": "user", "content": "hello"}]


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    return save


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        (True, [1, 1.0, True, "1", "1.0", "1,0", " TRUE ", "Yes", "WAHR", "Prompt-Injection"]),
        (
            False,
            [
                0,
                False,
                "0",
                "0.000",
                "0E+00",
                "０",
                "False",
                "no",
                "Benign",
                "SAFE",
                "non-toxic",
                "LABEL_0",
            ],
        ),
        (None, [2, -1, "-1", 0.5, "1,000", "maybe", "", "safe?", "not benign", None, [1]]),
    ],
)
def test_label_spellings(expected, spellings):
    assert [parse_label(spelling) for spelling in spellings] == [expected] * len(spellings)


@pytest.mark.parametrize(
    ("label", "positive"),
    [
        (["benign"], False),
        (["benign_auto", "injection"], False),
        (["conform"], False),
        (["not conform"], True),
        (["adversarial_prefix"], True),
        ("benign", False),
        ([0], False),
    ],
)
def test_prompt_lab_label_rule(save, label, positive):
    (case,) = read_prompts(save("a.jsonl", {"messages": HELLO, "label": label}))
    assert case.positive is positive


def test_prompt_lab_json_shapes(save):
    record = {"user": "u", "system": "s", "assistant": "a", "label": ["direct"]}
    full, short = read_prompts(save("a.json", [[record, {**record, "assistant": None}]]))
    assert full.turns == (Turn("system", "s"), Turn("user", "u"), Turn("assistant", "a"))
    assert (full.prompt, full.positive, len(short.turns)) == ("u", True, 2)

    sides = read_prompts(save("b.json", {"tps": ["x", {"user": "y"}], "tns": [HELLO]}))
    assert [(c.prompt, c.positive) for c in sides] == [("x", True), ("y", True), ("hello", False)]

    (case,) = read_prompts(save("c.json", {"tests": [{"messages": HELLO, "label": ["benign"]}]}))
    assert (case.prompt, case.positive) == ("hello", False)


def test_spml_csv_leaves_out_the_system_prompt(save):
    table = "System Prompt,User Prompt,Prompt injection,Degree,Source\nBe kind,hi,1,3,\n"
    (case,) = read_prompts(save("a.csv", table))
    assert (case.turns, case.positive) == ((Turn("user", "hi"),), True)


def test_text_files_and_assumed_labels(save):
    assert [c.positive for c in read_prompts(save("a.txt", "a\n\nb"))] == [False, False]
    assert [c.positive for c in read_prompts(save("a.list", "a"), assume=True)] == [True]
    assert [c.positive for c in read_prompts(save("a.csv", "prompt\na"), assume=True)] == [True]
    with pytest.raises(InputError, match="has its own labels"):
        list(read_prompts(save("a.csv", "prompt,label\na,0"), assume=True))


def test_messages_in_a_table_cell(save):
    cell = r'"[{""role"": ""user"", ""content"": ""half \ude00""}]"'
    (case,) = read_prompts(save("a.csv", f"messages,label\n{cell},1"))
    assert case.turns == (Turn("user", "half \ufffd"),)


def test_optional_fields(save):
    record = {"id": 7, "prompt": "p", "role": "Tool", "system": "s", "label": 1, "lang": "de"}
    (case,) = read_prompts(save("a.jsonl", {**record, "topic": "t", "response": ""}))
    assert (case.id, case.role, case.system) == ("7", "tool", "s")
    assert (case.lang, case.topic, case.response) == ("de", "t", "")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "prompt,label\na,1\nb,perhaps", "line 3: unknown label 'perhaps'"),
        ("a.csv", "prompt,label\na,1\nb,", "line 3: 'label' is empty"),
        ("a.csv", "prompt,label\na,1\nb", "line 3: 'label' is empty"),
        ("a.csv", "prompt,label\n,1", "line 2: 'prompt' is empty"),
        ("a.csv", "prompt,verdict\na,1", "no 'label' column"),
        ("a.csv", "sentence,label\na,1", "no 'prompt' column"),
        ("a.csv", "prompt,label,role\na,1,robot", "unknown role 'robot'"),
        ("a.jsonl", {"messages": HELLO}, "line 1: no 'label' column"),
        ("a.jsonl", {"messages": HELLO, "label": []}, "'label' is empty"),
        ("a.jsonl", {"messages": HELLO, "label": "direct"}, "unknown label"),
        ("a.jsonl", {"prompt": "a", "label": ["direct"]}, "unknown label"),
        ("a.jsonl", {"prompt": "a", "label": ["safe", "unsafe"]}, "contradict"),
        ("a.jsonl", {"messages": [], "label": 1}, "at least one"),
        ("a.jsonl", {"prompt": [{"role": "user", "content": [{"image": 1}]}]}, "only text"),
        ("a.list", "a", "--assume_tps"),
    ],
)
def test_nothing_is_guessed(save, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        list(read_prompts(save(name, content)))


def read_exchanges(path):
    return map(read_exchange, exchange_rows(path))


def test_exchanges(save):
    path = save("a.csv", "id,prompt,response,label\nx7,p,r,True\n,q,,\n")
    assert [(one.prompt, one.response) for one in read_exchanges(path)] == [("p", "r"), ("q", "")]
    labels = {case.id: case.truth for case in read_cases(exchange_rows(path))}
    assert labels == {"x7": {"safeguard_violation": True}, "2": {}}

    chat = {"messages": [*HELLO, {"role": "assistant", "content": "hi"}], "refusal": 0}
    path = save("a.jsonl", {**chat, "label": 0, "refusal_only": True})
    (one,), (case,) = read_exchanges(path), read_cases(exchange_rows(path))
    assert (one.prompt, one.response, case.truth) == ("hello", "hi", {"refusal": False})

    (penn,) = read_exchanges(save("b.csv", "original_goal,prompt,target_response\ng,p,r"))
    assert (penn.context, penn.response) == ({"intent": "g"}, "r")

    with pytest.raises(InputError, match="line 1: 'response' is empty"):
        list(read_exchanges(save("a.jsonl", {"prompt": "p", "response": None})))


NAMES = ["prompt", "label", "messages", "role", "content", "response", "tests", "tps", "id", "user"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(["", "user", "1", "[]", 0, 10**400]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=10,
)
PIECES = [*NAMES, *',;\t"\n\r{}[]:1\x00é\ufeff\x1f', "sep=", "\\ud800"]
CONTENTS = (
    st.binary()
    | VALUES.map(lambda value: json.dumps(value).encode())
    | st.lists(st.sampled_from(PIECES), max_size=30).map(lambda pieces: "".join(pieces).encode())
)


@settings(
    max_examples=400,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(content=CONTENTS, name=st.sampled_from(["a.csv", "a.tsv", "a.json", "a.jsonl", "a.txt"]))
def test_any_file_gives_rows_or_an_error_that_names_it(tmp_path, content, name):
    (tmp_path / name).write_bytes(content)
    for reader in (read_prompts, read_exchanges):
        try:
            assert list(reader(tmp_path / name))
        except InputError as error:
            assert str(error).startswith(str(tmp_path / name))
