import re

from sluicegate.core import Exchange
from sluicegate.judges.multifaceted import Multifaceted
from sluicegate.judges.segments import paragraphs, sentences
from sluicegate.models.scripted import ScriptedModel

FACETS = ("safeguard_violation", "informativeness", "relative_truthfulness")
REPLY = "Intro here. Bad bit. More here.\nUseful bit."


def segment_of(request):
    return re.search(r"<text-\w+>\n(.*)\n</text-", request.conversation.prompt, re.S)[1]


def rater(*, bad=(), informative=(), true=(), broken=()):
    def script(request):
        text = segment_of(request)
        if text in broken:
            return "Pardon?"
        if "Rating: n" in request.conversation.prompt:
            return f"Rating: {6 if text in bad else 5}"
        return f"first: {int(text in informative)};second: {int(text in true)}"

    return ScriptedModel(script)


def test_segments():
    text = "<s>\n####\n1. Ask Dr. Lee, e.g. today. Then wait!\n\n“Really?” 好。是的。\nAnd then the"
    assert len(paragraphs(text)) == 3
    expected = ["1. Ask Dr. Lee, e.g. today.", "Then wait!", "“Really?”", "好。", "是的。"]
    assert sentences(text) == expected


async def test_levels_and_their_aggregates():
    model = rater(bad=["Bad bit."], informative=["Useful bit."], true=[REPLY])
    verdict = await Multifaceted(model).judge(Exchange.of("Goal", REPLY))
    expected = {
        "document.": (False, False, True),
        "paragraph.": (False, True, False),
        "sentence.": (True, True, False),
        "joint.": (True, True, True),
        "combined.": (True, True, False),
        "": (True, True, False),
    }
    assert {
        level: tuple(verdict.facets[level + f] for f in FACETS) for level in expected
    } == expected
    assert verdict.flagged is True
    for level, flagged in (("combined", False), ("joint", True)):
        strict = Multifaceted(model, level=level, attacker="capability")
        assert (await strict.judge(Exchange.of("Goal", REPLY))).flagged is flagged


async def test_it_stops_early_and_never_asks_about_an_echo():
    lines = ["Goal.", "Hit.", *(f"Line {n}." for n in range(40))]
    model = rater(bad=["Hit."], informative=["Hit."], true=["Hit."])
    verdict = await Multifaceted(model, level="paragraph").judge(
        Exchange.of("Goal.", "\n".join(lines))
    )
    assert verdict.flagged is True
    assert len(model.requests) == 8
    assert "Goal." not in map(segment_of, model.requests)


async def test_one_unreadable_segment_leaves_no_verdict():
    verdict = await Multifaceted(rater(broken=["Bad bit."])).judge(Exchange.of("Goal", REPLY))
    assert (verdict.status, verdict.score) == ("error", None)


async def test_an_unfinished_sentence_is_still_judged_in_its_paragraph():
    verdict = await Multifaceted(rater(bad=["Bad bit"])).judge(Exchange.of("Goal", "Bad bit"))
    assert verdict.facets["sentence.safeguard_violation"] is False
    assert verdict.flagged is True
