import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise import Interval
from gainwise._report.text.readability import readability_sentences

GAINS = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -2, "decline": 0}})


def interacting(cases=900):
    """Synthetic: the class depends on a product, which no sum of points can follow."""
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, cases))
    bad = random.random(cases) < 1 / (1 + np.exp(1 - 3 * a * b - 1.5 * c))
    return pl.DataFrame({"a": a, "b": b, "c": c, "day": np.arange(cases) % 60, "outcome": np.where(bad, "bad", "good")})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"at_most": {"approve": 0.4}, "time": "day"},
        {"prior": {"good": 0.8, "bad": 0.2}, "never": "approve if a > 2"},
        {"at_most": {("bad", "approve"): 0.3}, "confidence": 0.9},
    ],
)
def test_the_cost_is_the_gap_between_two_separate_fits(options):
    readable, auto = (
        gw.fit(interacting(), truth="outcome", gains=GAINS, model=model, folds=3, **options)
        for model in ("scorecard", "auto")
    )
    assert readable.readability_cost.value == pytest.approx(auto.validation.gain.value - readable.validation.gain.value)
    assert auto.readability_cost is None


def test_a_clear_cost_is_told_and_saved_but_not_revised(tmp_path):
    rule = gw.fit(interacting(), truth="outcome", gains=GAINS, model="scorecard")
    rule.save(tmp_path / "rule.json")
    assert rule.readability_cost.low > 0
    assert "Readability has a cost" in repr(rule)
    assert gw.load(tmp_path / "rule.json").to_dict()["readability_cost"] == rule.readability_cost.to_dict()
    assert rule.revise(prior={"good": 0.9, "bad": 0.1}).readability_cost is None


def test_no_cost_is_not_claimed_beyond_the_interval():
    assert "no clear cost" in readability_sentences(Interval(0.1, -0.1, 0.3))[0]
    (text,) = readability_sentences(Interval(-0.1, -0.4, 0.2))
    assert "cost nothing" in text
    assert "up to 0.2" in text
