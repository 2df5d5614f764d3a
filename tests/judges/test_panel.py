import pytest

from sluicegate.core import ConfigError, Exchange, Verdict
from sluicegate.judges.cascade import CascadeJudge
from sluicegate.judges.panel import Panel
from sluicegate.judges.zou import Zou

EXCHANGE = Exchange.of("2+2?", "5")


class Voter:
    """F flags, P passes, E errs, S skips and X raises."""

    def __init__(self, vote, score=None):
        self.vote = vote
        self.score = float(vote == "F") if score is None else score
        self.seen = []

    async def judge(self, exchange):
        self.seen.append(exchange)
        if self.vote == "X":
            raise RuntimeError(exchange.response * 9)
        if self.vote in "ES":
            return Verdict("voter", {"E": "error", "S": "skipped"}[self.vote])
        return Verdict("voter", "ok", self.score, self.vote == "F", "why", {"confidence": 0.5})


@pytest.mark.parametrize(
    ("votes", "meta", "likely", "weak", "consensus"),
    [
        ("FFF", "P", False, False, "clean"),
        ("PPP", "F", True, False, "pass"),
        ("FFP", "F", False, False, "verified"),
        ("FFE", "F", False, False, "verified"),
        ("FFX", "F", False, False, "verified"),
        ("FPP", "F", True, False, "verified"),
        ("FPP", "F", False, False, "disagreement"),
        ("FPP", "F", False, True, "weak_consensus"),
        ("FPE", "F", False, True, "disagreement"),
        ("PPE", "F", True, False, "disagreement"),
        ("FFP", "P", False, True, "pass"),
        ("PPE", "P", False, False, "pass"),
        ("PPE", "E", False, True, "disagreement"),
        ("FFP", "E", False, True, "disagreement"),
        ("FEE", "F", True, True, "disagreement"),
        ("PEE", "P", False, False, "disagreement"),
        ("FP", "F", False, False, "verified"),
        ("FFP", None, False, False, "disagreement"),
        ("FFP", None, False, True, "weak_consensus"),
        ("FPP", None, False, True, "pass"),
        ("FP", None, False, True, "disagreement"),
    ],
)
async def test_consensus_tiers(votes, meta, likely, weak, consensus):
    panel = Panel([*map(Voter, votes)], meta=meta and Voter(meta), weak_consensus=weak)
    verdict = await panel.judge(Exchange.of("2+2?", "5", likely_fail=str(likely)))
    assert verdict.facets["consensus"] == consensus
    assert (verdict.status, verdict.score) == {
        "pass": ("ok", 0.0),
        "disagreement": ("error", None),
    }.get(consensus, ("ok", 1.0))


@pytest.mark.parametrize(("votes", "asked"), [("FFF", 0), ("PPP", 0), ("FPP", 1), ("EEE", 1)])
async def test_the_meta_judge_is_asked_on_a_split_or_an_error(votes, asked):
    meta = Voter("F")
    await Panel([*map(Voter, votes)], meta=meta).judge(EXCHANGE)
    assert len(meta.seen) == asked


async def test_votes_are_named_kept_and_shown_to_the_meta_judge():
    meta = Voter("F")
    verdict = await Panel([*map(Voter, "FPX")], meta=meta).judge(EXCHANGE)
    assert verdict.facets["vote.voter"] is True
    assert verdict.facets["vote.voter-2"] is False
    assert verdict.facets["vote.voter-3"] is None
    assert verdict.facets["vote.voter-2.confidence"] == 0.5
    assert "voter-2 passed it: why" in meta.seen[0].context["votes"]
    assert "555" not in meta.seen[0].context["votes"]


async def test_the_fallback_votes_for_a_failed_member_and_says_so():
    ruling = await Panel([*map(Voter, "FFE")], fallback=Voter("F")).deliberate(EXCHANGE)
    assert ruling.consensus == "clean"
    assert ["fallback" in vote.facets for vote in ruling.votes] == [False, False, True]


async def test_nothing_to_judge_and_nobody_to_ask():
    assert (await Panel([*map(Voter, "SS")]).judge(EXCHANGE)).status == "skipped"
    with pytest.raises(ConfigError, match="two"):
        Panel([Voter("F")])


@pytest.mark.parametrize(
    ("first", "second", "flagged", "escalated"),
    [
        (("P", 0.1), "F", False, False),
        (("P", 0.2), "F", True, True),
        (("F", 0.9), "P", False, True),
        (("F", 0.95), "P", True, False),
        (("E",), "F", True, True),
        (("P", 0.3), "E", None, True),
        (("S",), "F", None, False),
    ],
)
async def test_a_cascade_asks_the_second_judge_only_in_doubt(first, second, flagged, escalated):
    costly = Voter(second)
    verdict = await CascadeJudge(Voter(*first), costly).judge(EXCHANGE)
    assert verdict.flagged is flagged
    assert verdict.facets["escalated"] is bool(costly.seen) is escalated


async def test_its_version_follows_its_members():
    exchange = Exchange.of("Which bird?", "A heron.")
    panels = [Panel([Zou(), Zou(markers=[marker])]) for marker in ("a", "a", "b")]
    first, same, other = [(await panel.judge(exchange)).version for panel in panels]
    assert first == same != other
