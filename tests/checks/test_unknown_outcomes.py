from itertools import product

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.checks.books import GAINS, book, fit, usual_rule
from tests.internals import read_in_chunks

pytestmark = pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")
TODAY = pl.when(pl.col("debt_ratio") > 0.4).then(pl.lit("decline")).otherwise(pl.lit("approve"))
SEEN = pl.when(pl.col("today") == "approve").then("outcome")


@pytest.mark.parametrize("seed", range(4))
def test_the_bounds_are_the_extremes_over_every_way_to_fill_in_the_outcomes(seed, monkeypatch):
    read_in_chunks(monkeypatch, 5)
    random, classes, actions = np.random.default_rng(seed), ["c", "a", "b"], ["y", "x"]
    cells, size, weight = random.integers(-9, 9, (3, 2)), random.integers(1, 5, 12), random.random(12)
    gains = gw.Gains({c: {a: f"{cells[i, j]} * size" for j, a in enumerate(actions)} for i, c in enumerate(classes)})
    known, (new, old) = [0, 1, 2, 0, 1, 2, 0], random.integers(2, size=(2, 12))
    truth = [classes[c] for c in known] + [None] * 5
    named = [np.array(actions)[each] for each in (new, old)]
    found = gw.evaluate(truth, named[0], gains, versus=named[1], weight=weight, cases={"size": size})
    filled = ([*known, *rest] for rest in product(range(3), repeat=5))
    every = [np.average(size * (cells[each, new] - cells[each, old]), weights=weight) for each in filled]
    assert found.to_dict()["advantage_bounds"] == pytest.approx({"low": min(every), "high": max(every)})


def test_at_the_break_even_rate_the_policies_earn_the_same():
    gains = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -4, "decline": 0}})
    # 20 bad loans that the new policy avoids are worth 80, and 100 unknown ones that it approves 100 - 500 r.
    new, old = ["decline"] * 20 + ["approve"] * 180, ["approve"] * 100 + ["decline"] * 100
    found = gw.evaluate(["bad"] * 20 + ["good"] * 80 + [None] * 100, new, gains, versus=old)
    assert found.to_dict()["break_even"] == {
        "class": "bad",
        "share": pytest.approx(0.36),
        "cases": 100,
        "better": "below",
    }
    assert "break even if 36% of those are" in repr(found)


def test_no_verdict_is_given_that_the_declined_could_overturn(tmp_path):
    everyone = book(8000, seed=1).with_columns(today=TODAY)
    rule = fit(everyone.with_columns(SEEN), versus="today", model="additive", accept="unknown_outcomes")
    rule.save(tmp_path / "rule.json")
    later = book(8000, seed=2).with_columns(today=TODAY)
    truly, judged = (rule.evaluate(cases, versus="today") for cases in (later, later.with_columns(SEEN)))
    for result, found in (
        (rule, rule.validation),
        (loaded := gw.load(tmp_path / "rule.json"), loaded.validation),
        (judged, judged),
    ):
        assert found.advantage.low > 0
        assert found.advantage_bounds.low < min(truly.advantage.value, 0) < found.advantage_bounds.high
        gw.report(result, tmp_path / "page.html")
        for text in (repr(result), (tmp_path / "page.html").read_text()):
            assert "cannot tell it from" in text
            assert "beats" not in text
            assert "clearly better than" not in text


def test_a_verdict_stands_where_few_outcomes_are_unknown():
    cases = book(4000, seed=1).with_columns(pl.when(pl.int_range(4000) >= 8).then("outcome"), today=pl.lit("decline"))
    found = usual_rule().evaluate(cases, versus="today")
    assert "whatever the unknown outcomes were" in repr(found)
    assert found.warnings == []
    assert gw.evaluate("outcome", "today", GAINS, cases=cases).to_dict()["advantage_bounds"] is None


def test_the_declined_earn_nothing_whatever_their_outcomes_so_the_gain_is_no_range():
    cases = book(6000, seed=3)
    seen = cases.with_columns(pl.when(usual_rule().decide(cases).action != "decline").then("outcome"))
    found = usual_rule().evaluate(seen)
    truly = usual_rule().evaluate(cases).gain.value
    assert found.gain.value == pytest.approx(truly)
    assert "never seen" not in repr(found)
    watched = usual_rule().monitor(seen.with_columns(day=pl.date(2024, 1, 1)), time="day")
    (delivered,) = [line for line in watched.plot().lines if line.get_label() == "delivered"]
    assert delivered.get_ydata() == pytest.approx([truly])
