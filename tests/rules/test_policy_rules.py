"""A stated policy in a saved rule: fitted, stored, revised, explained, traced and watched."""

import json
from functools import cache

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.support import loans, refused

GAINS = gw.Gains({"good": {"decline": 0, "approve": "0.4 * amount"}, "bad": {"decline": 0, "approve": "-lgd * amount"}})
LIMITS = ["sum(amount if approve) <= cap per case", "ratio(approve by region) >= 85%", "share(bad if approve) <= 13%"]
OUTSIDE = {"truth": "outcome", "gains": GAINS, "probability": {"bad": "risk"}}


@cache
def rule():
    let = {"lgd": (0.4, 0.8), "cap": 1100}
    return gw.fit(loans(5000), **OUTSIDE, let=let, limit=LIMITS, never="approve if amount > 4500 and not owner")


def uses(cases, approved):
    rates = [approved[(cases["region"] == name).to_numpy()].mean() for name in ("north", "south", "west")]
    return (
        cases["amount"].to_numpy() @ approved / len(cases),
        min(rates) / max(rates),
        cases["risk"].filter(approved).mean(),
    )


def test_saved_prices_keep_the_limits_on_average_and_a_batch_exactly(tmp_path):
    rule().save(tmp_path / "rule.json")
    loaded, cases = gw.load(tmp_path / "rule.json"), loans(20_000, seed=1)
    assert json.loads(json.dumps(loaded.to_dict())) == json.loads(json.dumps(rule().to_dict()))
    assert repr(loaded).replace("the rule's gain", "the gain") == repr(rule())
    assert "unlawful" in repr(loaded)
    found = loaded.decide(cases)
    budget, ratio, bad = uses(cases, approved := (found.action == "approve").to_numpy())
    assert (budget, ratio) == pytest.approx([each["used"] for each in found.limits[:2]])
    assert (budget < 1100 * 1.05, ratio > 0.78, bad < 0.15) == (True, True, True)
    assert not (approved & (cases["amount"] > 4500).to_numpy() & ~cases["owner"].to_numpy()).any()
    budget, ratio, _ = uses(cases, (loaded.decide(cases, batch=True).action == "approve").to_numpy())
    assert (budget <= 1100, ratio >= 0.85 - 1e-9) == (True, True)
    total = loaded.decide(cases, limit="sum(amount if approve) <= 5000000")
    assert 4_990_000 < cases["amount"].filter(total.action == "approve").sum() <= 5_000_000


def test_a_new_value_is_all_that_revise_needs():
    cases = loans(800)
    first = gw.fit(cases, **OUTSIDE, let={"lgd": 0.5}, always="decline if region == 'west'")
    fresh = gw.fit(cases, **OUTSIDE, let={"lgd": 0.9}, always="decline if region == 'west'")
    revised = first.revise(let={"lgd": 0.9})
    assert revised.decide(cases).action.equals(fresh.decide(cases).action)
    assert revised.to_dict()["revision"]["changes"] == ["The value lgd is 0.9 (was 0.5)."]
    assert "region" not in revised.revise(no_overrides=True).columns


def test_revise_reads_the_limits_again_with_a_new_value():
    found = rule().revise(loans(2000, seed=2), let={"cap": 600}, on_average=True)
    assert [each["text"] for each in found.to_dict()["limits"]] == LIMITS
    assert 570 < found.to_dict()["limits"][0]["used"] <= 600


def test_the_frontier_is_what_batches_at_those_bounds_earn():
    cases = loans(3000, seed=3)
    found = rule().frontier(cases, limit="amount", at=[500, 800])
    assert [point["bound"] for point in found.points] == [500, 800, 1100]
    for point in found.points:
        batch = rule().decide(cases, limit=f"sum(amount if approve) <= {point['bound']} per case")
        assert point["gain"] == pytest.approx(batch.expected_gain.mean(), rel=3e-3)
    assert found.plot().lines[0].get_ydata().tolist() == [point["gain"] for point in found.points]


def test_an_explanation_names_the_override():
    why = rule().explain({"risk": [0.01], "amount": [4900], "owner": [False], "region": ["north"]}).to_dict()
    assert (why["action"], why["flips"]) == ("decline", [])
    assert why["overrides"] == ["never approve if amount > 4500 and not owner"]
    assert why["overrides"][0] in why["summary"]


def test_monitor_reports_limits_in_their_own_units_and_raises_an_alarm():
    cases = loans(6000, seed=4)
    assert not [each for each in rule().monitor(cases).to_dict()["alarms"] if each["kind"] == "limit"]
    cases = cases.drop("outcome").with_columns(
        risk=pl.col("risk") * pl.when(pl.col("region") == "south").then(0.3).otherwise(1)
    )
    found, approved = (
        rule().monitor(cases).to_dict(),
        (rule().decide(cases, on_average=True).action == "approve").to_numpy(),
    )
    assert [each["used"] for each in found["limits"][:2]] == pytest.approx(uses(cases, approved)[:2])
    assert sum(LIMITS[1] in each["text"] for each in found["alarms"]) == 1


def test_a_report_shows_the_policy(tmp_path):
    gw.report(rule(), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert all(text in page for text in ("ratio(approve by region)", "never approve if amount", "worth of knowing"))


def test_a_guarantee_is_refused_where_an_override_forces_the_errors():
    options = {"let": {"lgd": 0.6}, "limit": "share(approve if bad) <= 5%", "confidence": 0.95}
    with pytest.raises(gw.InputError, match="given the overrides"):
        gw.fit(loans(2000), **OUTSIDE, **options, always="approve if owner")
    kept = gw.fit(loans(2000), **OUTSIDE, **options, always="decline if amount > 4000")
    assert kept.to_dict()["limits"][0]["used"] < 0.05


def test_fit_refuses_a_category_that_no_case_has_and_the_outcome():
    with refused("spelling", 'Did you mean "north"'):
        gw.fit(loans(), **OUTSIDE, let={"lgd": 0.6}, never="approve if region == 'nroth'")
    with pytest.raises(gw.InputError, match="unknown when deciding"):
        gw.fit(loans(), **OUTSIDE, let={"lgd": 0.6}, never="approve if outcome == 'bad'")
    with pytest.raises(gw.InputError, match="only one batch"):
        gw.fit(loans(), **OUTSIDE, let={"lgd": 0.6}, limit="sum(amount if approve) <= 1e6")


def test_a_group_that_training_never_saw_pays_no_price_of_the_ratio():
    cases = loans(2000)
    fair, free = (
        gw.fit(cases, **OUTSIDE, let={"lgd": 0.6}, limit=x) for x in ("ratio(approve by region) >= 95%", None)
    )
    strangers = cases.with_columns(region=pl.Series(np.resize(["east", None], 2000).tolist()))
    found = fair.decide(strangers, accept=["missing", "category"], on_average=True)
    assert found.action.equals(free.decide(cases).action)
    assert not fair.decide(cases).action.equals(found.action)


def test_the_frontier_passes_through_a_rule_whose_limit_has_a_margin():
    limited = gw.fit(loans(3000), **OUTSIDE, let={"lgd": 0.6}, limit="share(bad if approve) <= 12%")
    cases = loans(3000, seed=3)
    (point,) = [x for x in limited.frontier(cases, at=[0.2]).points if x["bound"] == pytest.approx(0.12)]
    assert point["gain"] == pytest.approx(limited.decide(cases).expected_gain.mean(), rel=5e-3)
