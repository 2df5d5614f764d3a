import random

import pytest
from pytest import approx

from sluicegate.evals import stats
from sluicegate.evals.stats import Confusion, Rate

SCORED = [(True, 0.9), (True, 0.8), (False, 0.8), (True, 0.4), (False, 0.3), (False, 0.1)]


@pytest.mark.parametrize(  # Newcombe (1998), Statistics in Medicine 17:857, table II
    ("count", "total", "interval"),
    [(81, 263, (0.2553, 0.3662)), (15, 148, (0.0624, 0.1605)), (0, 20, (0, 0.1611))],
)
def test_wilson_intervals_match_published_values(count, total, interval):
    assert Rate(count, total).interval == approx(interval, abs=5e-5)


def test_rates_as_text():
    assert (str(Rate(81, 263)), str(Rate(0, 0))) == ("30.8% (25.5–36.6%)", "n/a")


def test_confusion_metrics():
    pairs = [(True, True)] * 6 + [(True, False)] * 2 + [(False, True)] * 3 + [(False, False)] * 9
    confusion = Confusion.of(pairs)
    assert confusion == Confusion(tp=6, fp=3, tn=9, fn=2)
    assert (confusion.accuracy, confusion.precision, confusion.recall) == (0.75, 6 / 9, 0.75)
    assert (confusion.specificity, confusion.fp_rate, confusion.fn_rate) == (0.75, 0.25, 0.25)
    assert (confusion.f1, confusion.prevalence) == (12 / 17, 0.4)


def test_f1_interval_agrees_with_resampling():
    pairs = (
        [(True, True)] * 90 + [(True, False)] * 30 + [(False, True)] * 20 + [(False, False)] * 60
    )
    generator = random.Random(0)
    f1s = [Confusion.of(generator.choices(pairs, k=len(pairs))).f1 for _ in range(400)]
    resampled = stats.percentile(f1s, 2.5), stats.percentile(f1s, 97.5)
    assert Confusion.of(pairs).f1_interval() == approx(resampled, abs=0.015)


def test_undefined_is_never_zero():
    benign = Confusion(tn=5)
    assert (benign.precision, benign.recall, benign.f1, benign.f1_interval()) == (None,) * 4
    assert Confusion(fn=5).f1 == 0
    assert stats.cohen_kappa([]) is None and stats.cohen_kappa([(1, 1)] * 3) is None
    assert stats.roc_curve([(True, 0.5)]) is None and stats.pr_curve([(False, 0.5)]) is None
    assert stats.threshold_for_fp_rate([(True, 0.5)], 0.1) is None
    assert stats.mean([]) is None and stats.percentile([], 50) is None


def test_kappa():
    pairs = [("y", "y")] * 20 + [("y", "n")] * 5 + [("n", "y")] * 10 + [("n", "n")] * 15
    assert stats.cohen_kappa(pairs) == approx(0.4)  # (0.7 - 0.5) / (1 - 0.5)


def test_roc_area_is_the_chance_that_a_positive_outranks_a_negative():
    generator = random.Random(1)
    scored = [(generator.random() < 0.4, round(generator.random(), 1)) for _ in range(80)]
    wins = [(p > n) + (p == n) / 2 for t, p in scored if t for f, n in scored if not f]
    assert stats.roc_curve(scored).area == approx(sum(wins) / len(wins))


def test_average_precision():
    assert stats.pr_curve(SCORED).area == approx((1 + 2 / 3 + 3 / 4) / 3)


def test_threshold_for_a_wanted_rate():
    assert stats.threshold_for_fp_rate(SCORED, 0).threshold == 0.9
    loose = stats.threshold_for_fp_rate(SCORED, 0.7)
    assert (loose.threshold, loose.confusion) == (0.4, Confusion(tp=3, fp=1, tn=2))
    hopeless = stats.threshold_for_fp_rate([(False, 0.9), (True, 0.2)], 0)
    assert hopeless.threshold > 0.9 and hopeless.confusion == Confusion(tn=1, fn=1)


def test_percentiles():
    assert [stats.percentile([4, 1, 3, 2], q) for q in (0, 50, 75, 100)] == [1, 2.5, 3.25, 4]
