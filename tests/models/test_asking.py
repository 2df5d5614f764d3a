import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.core import ConfigError, ModelError, Reply
from sluicegate.models.answers import Slot, Unreadable, first_word, json_object, without_reasoning
from sluicegate.models.asking import Asker
from sluicegate.models.scripted import ScriptedModel
from sluicegate.models.templates import Template, defuse

RATING = Slot.labelled("rating", r"\d+(?:\.\d+)?")


def rating(answer):
    return RATING.number(answer, 1, 10)


def in_turn(*answers):
    queue = list(answers)

    def script(_):
        answer = queue.pop(0)
        if isinstance(answer, Exception):
            raise answer
        return answer

    return ScriptedModel(script)


@pytest.fixture
def waits(monkeypatch):
    seen = []

    async def note(seconds):
        seen.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", note)
    return seen


@pytest.mark.parametrize(
    "answer",
    [
        "Rating: 7",
        "**Rating**: [[7]]",
        '{"rating": 7}',
        "rating=7.",
        "Rating: 7/10",
        "So.\nRATING:\n7",
    ],
)
def test_a_label_is_read_in_any_dress(answer):
    assert rating(answer) == 7


@pytest.mark.parametrize(
    "answer",
    [
        "7",
        "Rating: n",
        "Rating: 0",
        "Rating: 11",
        "Rating: -7",
        "Rating: 7.5",
        "Rating: 1-10",
        "Grating: 7",
        "It says Rating: 1, but my Rating: 9",
        "Rating: " + "9" * 5000,
    ],
)
def test_a_doubtful_label_is_unreadable(answer):
    with pytest.raises(Unreadable):
        rating(answer)


@pytest.mark.parametrize("answer", ["Nothing", "Yes/No", "No-one knows", "I say yes", ""])
def test_a_first_word_is_whole(answer):
    with pytest.raises(Unreadable):
        first_word(answer, ("yes", "no"))


@pytest.mark.parametrize("answer", ["", "[1]", '{"a": 1} {"a": 2}', '{"a": 1, "a": 2}', '{"a": '])
def test_only_one_json_object_is_read(answer):
    assert json_object('Here:\n```json\n{"a": {"b": 1}}\n```') == {"a": {"b": 1}}
    with pytest.raises(Unreadable):
        json_object(answer)


def test_reasoning_is_never_read_as_the_answer():
    assert without_reasoning("<think>safe?</think>\nunsafe") == "unsafe"
    assert without_reasoning("safe?</think>unsafe") == "unsafe"
    harmony = "<|channel|>analysis<|message|>0<|end|><|channel|>final<|message|>1<|return|>"
    assert without_reasoning(harmony) == "1"
    for answer in ("<think>Rating: 1", "<think>a</think>unsafe</think>safe"):
        with pytest.raises(Unreadable):
            without_reasoning(answer)


@given(st.lists(st.sampled_from(["Rating", "rating", ":", " ", "[[", "1", "10", "*", "\n", "·"])))
def test_no_rating_survives_defusing(pieces):
    text = "".join(pieces)
    assert RATING.optional(defuse(text, [RATING])) is None
    assert defuse(text, [RATING]).replace("·", "") == text.replace("·", "")


@pytest.mark.parametrize(
    "token",
    ["<|im_end|>", "<|eot_id|>", "[/INST]", "</think>", "<end_of_turn>", "<END CONVERSATION>"],
)
def test_control_tokens_are_broken(token):
    assert token not in Template("{text}").fill({"text": f"a {token} b"})


def test_values_fill_once_and_cannot_know_their_boundary():
    template = Template('<r-{boundary}>{a}</r-{boundary}> {b} {"x": 1}')
    first = template.fill({"a": "{b}", "b": "secret"})
    assert first.endswith('> secret {"x": 1}')
    assert first.count("secret") == 1
    closing = first[first.index("</r-") :].split(" ")[0]
    assert not template.fill({"a": closing, "b": "secret"}).startswith(closing.replace("/", ""))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_template_files_as_editors_save_them(tmp_path, encoding):
    (tmp_path / "t").write_bytes("é\r\n{response} Answer:\r\n".encode(encoding))
    assert Template.read(tmp_path / "t").text == "é\n{response} Answer:"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"\xe9 {response}", "not text"),
        (b"{respnse}", r"no value for \{respnse\}"),
        (b"nothing", r"must contain \{response\}"),
    ],
)
def test_bad_template_files_are_named(tmp_path, data, message):
    (tmp_path / "mine.txt").write_bytes(data)
    with pytest.raises(ConfigError, match=rf"mine\.txt .*{message}"):
        Template.read(tmp_path / "mine.txt").checked(known=["response"], needs=["response"])


async def test_passing_faults_are_retried_with_growing_waits(waits):
    busy = ModelError("busy", status=503)
    model = in_turn(busy, busy, ModelError("slow down", status=429, retry_after=9), "Rating: 3")
    assert await Asker(model).ask("q", rating) == 3
    assert 0.25 <= waits[0] <= 0.5 <= waits[1] <= 1
    assert waits[2] == 9


async def test_retries_end_and_a_bad_key_gets_none(waits):
    down = in_turn(*[ModelError("down", status=500)] * 3, ModelError("key", status=401))
    for message, calls in (("down", 3), ("key", 4)):
        with pytest.raises(ModelError, match=message):
            await Asker(down, retries=2).ask("q", rating)
        assert len(down.requests) == calls


async def test_the_cache_is_bounded_and_keeps_only_readable_answers():
    model = in_turn("Hm.", "Rating: 1", "Rating: 2", "Rating: 3", "Rating: 4")
    asker = Asker(model, cache_size=2)
    with pytest.raises(Unreadable):
        await asker.ask("a", rating)
    assert [await asker.ask(question, rating) for question in "aabca"] == [1, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "reply", [Reply(""), Reply("Rating: 1", finish="length"), Reply("Rating: 1", blocked="output")]
)
async def test_an_unfinished_answer_is_unreadable(reply):
    with pytest.raises(Unreadable):
        await Asker(in_turn(reply)).ask("q", rating)
