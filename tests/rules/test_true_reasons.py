"""Reasons for an unwelcome action, against the points that a person reads off the card."""

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise._models.binning.bins import Bins
from tests.rules.handmade import rule_of, scorecard
from tests.rules.test_reasons import reasons
from tests.support import ROOT

LENDING = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -4, "decline": 0}})
REVIEWING = gw.read_gains(ROOT / "examples/loan-gains.csv")


@pytest.mark.parametrize("seed", range(25))
def test_a_reason_could_have_earned_more_points_and_the_largest_shortfall_comes_first(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 6, size=random.integers(2, 8))
    # Each column's log odds of "bad": unseen, missing, and then for 0, 1, 2 and so on.
    risks = {f"x{at}": random.integers(-6, 7, size + 2) / 4 for at, size in enumerate(sizes)}
    card = scorecard(*((Bins(name, "number", tuple(range(1, len(x) - 2))), x) for name, x in risks.items()))
    rule = rule_of(card, REVIEWING if seed % 2 else LENDING)
    drawn = {name: random.integers(-1, len(risk) - 2, 200) for name, risk in risks.items()}
    cases = pl.DataFrame(drawn).select(pl.all().replace(-1, None), amount=random.integers(300, 20_000, 200))
    for row, (action, given) in enumerate(zip(rule.decide(cases).action, reasons(rule, cases, 3), strict=True)):
        named = {f"{name} (missing)" if drawn[name][row] < 0 else name: name for name in risks}
        lost = {text: risks[name][drawn[name][row] + 2] - risks[name][2:].min() for text, name in named.items()}
        if action != "approve":
            largest = sorted((x for x in lost.values() if x > 0), reverse=True)[:3]
            assert [lost[text] for text in given][:2] == largest[:2]
            assert len(given) == len(largest)
            assert all(lost[text] > 0 for text in given)
            # These cards' evidence is measured from 0, which stands for the average.
            gaps = {text: risks[name][drawn[name][row] + 2] for text, name in named.items() if lost[text] > 0}
            assert max(gaps.values(), default=0) <= max([0, *(gaps[text] for text in given)])


def applicants(rows, seed=0):
    """Those with no record of defaults are the safest, so even a count of 0 is worse than the average."""
    random = np.random.default_rng(seed)
    defaults = np.where(random.random(rows) < 0.6, np.nan, random.poisson(0.5, rows))
    debt = np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows))
    risk = -1 + np.nan_to_num(0.8 * defaults, nan=-2.5) + np.nan_to_num(debt, nan=2)
    outcome = np.where(random.random(rows) < 1 / (1 + np.exp(-risk)), "bad", "good")
    return pl.DataFrame({"defaults": defaults, "debt": debt, "outcome": outcome}, nan_to_null=True)


@pytest.mark.parametrize("model", ["scorecard", "naive", "additive", "boosted", "auto", "tree"])
def test_the_best_real_value_is_no_reason_and_a_missing_one_is_called_missing(model):
    rule = gw.fit(applicants(4000), truth="outcome", gains=LENDING, model=model, folds=0)
    cases = applicants(1500, 1)
    found = cases.with_columns(why=pl.Series(reasons(rule, cases))).filter(rule.decide(cases).action == "decline")
    assert len(clean := found.filter(defaults=0)) > 100
    assert not clean["why"].list.contains("defaults").any()
    assert found.filter(pl.col("defaults") > 1)["why"].list.contains("defaults").mean() > 0.5
    unknown = found.filter(pl.col("debt").is_null())["why"]
    assert unknown.list.contains("debt (missing)").all()
    assert not unknown.list.contains("debt").any()


def test_the_same_holds_where_the_gains_count_the_savings_from_stopping_a_case():
    savings = gw.Gains({"good": {"pass": 0, "stop": -1}, "bad": {"pass": 0, "stop": 4}})
    rule = gw.fit(applicants(4000), truth="outcome", gains=savings, model="scorecard", folds=0)
    cases = pl.DataFrame({"defaults": [0], "debt": [2.0]})
    assert (rule.decide(cases).action[0], reasons(rule, cases)) == ("stop", [["debt"]])


@pytest.fixture(scope="module")
def book():
    cases = applicants(4000).with_columns(amount=np.random.default_rng(2).integers(300, 20_000, 4000))
    return gw.fit(cases, truth="outcome", gains=REVIEWING, model="scorecard", at_most={"review": 0.05}, folds=0), cases


def test_a_small_loan_is_told_why_it_was_not_approved_and_not_why_it_was_not_reviewed(book):
    small = pl.DataFrame({"defaults": [5], "debt": [-1.0], "amount": [400]})
    assert book[0].decide(small).action[0] == "decline"
    assert reasons(book[0], small)[0][0] == "defaults"


def test_a_limit_comes_last_and_only_where_it_left_the_case_worse_off(book):
    rule, cases = book
    decided = rule.decide(cases)
    held = decided.margin < 0
    assert set(decided.action.filter(held)) == {"approve", "decline"}
    for action, is_held, given in zip(decided.action, held, reasons(rule, cases), strict=True):
        assert ("limit review=5%" in given) == (is_held and action == "decline")
        assert "limit review=5%" not in [*given[:1], *given[:-1]]


def test_a_bin_can_have_its_own_wording(book):
    rule = book[0]
    top = rule.scorecard().to_frame().filter(column="defaults").drop_nulls("low")["bin"][-1]
    codes = pl.DataFrame(
        {
            "column": ["defaults", "defaults", "debt", "debt"],
            "bin": [None, top.upper(), None, "missing"],
            "reason": ["A default", "Several defaults", "Debts", "No figure for debts"],
        }
    )
    cases = pl.DataFrame({"defaults": [1, 5], "debt": [None, 2.0], "amount": 400})
    found = [set(given) for given in reasons(rule, cases, reason_codes=codes)]
    assert found == [{"A default", "No figure for debts"}, {"Several defaults", "Debts"}]
    assert "Debts (missing)" in reasons(rule, cases, reason_codes=codes[:3])[0]
    with pytest.raises(gw.InputError, match=r'row 2: "defaults" has no bin "many".*"missing"'):
        reasons(rule, cases, reason_codes=codes.with_columns(bin=pl.lit("many")))
