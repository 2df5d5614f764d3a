"""Named entities, with the real default model."""

import pytest

from sluicegate.models.ner import NerModel


@pytest.fixture(scope="module")
def ner():
    return NerModel(window=48)


async def found(ner, text):
    return [(text[start:end], kind) for start, end, kind, _ in await ner.entities(text)]


async def test_people_places_and_organizations_are_found_whole(ner):
    text = "🙂 Dear Wolfgang Przybylski, Mary-Jane O'Neil of Deutsche Bank has moved to New York."
    assert await found(ner, text) == [
        ("Wolfgang Przybylski", "person"),
        ("Mary-Jane O'Neil", "person"),
        ("Deutsche Bank", "organization"),
        ("New York", "address"),
    ]
    assert all(0.5 < entity.score <= 1 for entity in await ner.entities(text))


async def test_a_name_is_found_once_wherever_the_windows_cut(ner):
    text = "".join("It was late. " * (gap % 4) + "We met Maria Gonzalez. " for gap in range(24))
    assert await found(ner, text) == [("Maria Gonzalez", "person")] * 24


@pytest.mark.parametrize("text", ["", " \n", "\u200b", "the parcel is late again \ud800"])
async def test_text_without_names_has_no_entities(ner, text):
    assert await ner.entities(text) == []
