"""Limits per day, week and month, against a recount of each period and against a linear programme."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog

import gainwise as gw
from examples.make_claims import claims
from tests.claims import GAINS, PAST, QUOTA, rule_under, saved
from tests.support import noted

NEW = claims(70, 2, start="2026-03-09")
REVIEWED = pl.col("action") == "review"


def by_period(decided, every, value=REVIEWED):
    frame = NEW.with_columns(
        action=decided.action, worth=decided.expected_gains["review"] - decided.expected_gains["pay"]
    )
    return frame.group_by(pl.col("received").dt.truncate(every)).agg(value.sum().alias("used")).sort("received")["used"]


def test_each_days_places_go_to_its_best_cases_in_any_order_of_the_rows():
    decided = rule_under().decide(NEW)
    assert by_period(decided, "1d").max() == 10
    worth = pl.col("worth")
    best = by_period(decided, "1d", worth.clip(0).top_k(10))
    assert by_period(decided, "1d", worth.filter(REVIEWED)).to_numpy() == pytest.approx(best.to_numpy())
    assert rule_under().decide(NEW.reverse()).action.reverse().equals(decided.action)
    assert decided.to_dict()["limits"][0]["used"] == 10
    assert by_period(rule_under().decide(NEW, on_average=True), "1d").max() > 15


def test_a_budget_each_week_is_near_the_linear_programmes():
    decided = rule_under("sum(amount if review) <= 60000 per week").decide(NEW)
    assert 57_000 < by_period(decided, "1w", pl.col("amount") * REVIEWED).max() <= 60_000
    worth = (decided.expected_gains["review"] - decided.expected_gains["pay"]).to_numpy()
    weeks = NEW["received"].dt.week().to_dummies().to_numpy().T * NEW["amount"].to_numpy()
    best = -linprog(-worth, weeks, [60_000] * len(weeks), bounds=(0, 1)).fun
    assert 0.99 * best < worth[(decided.action == "review").to_numpy()].sum() <= best


def test_limits_on_several_periods_and_on_the_whole_batch_all_hold():
    decided = rule_under((QUOTA, "count(review) <= 200 per month", "sum(amount if review) <= 55 per case")).decide(NEW)
    assert by_period(decided, "1d").max() == 10
    assert by_period(decided, "1mo").max() <= 200
    assert 50 < by_period(decided, "1y", pl.col("amount") * REVIEWED).sum() / len(NEW) <= 55


def test_the_reported_gain_allows_for_busy_and_quiet_days():
    """A share of all cases would move places from quiet days to busy ones."""
    rule = rule_under()
    found = rule.evaluate(NEW)
    decided = rule.decide(NEW)
    losses = np.where(decided.action == "review", 25, NEW["amount"] * (NEW["outcome"] == "fraud"))
    assert found.gain.value == pytest.approx(-losses.mean())
    assert rule.validation.gain.low < found.gain.value < rule.validation.gain.high
    assert rule.validation.promised_gain < rule_under(on_average=True).validation.promised_gain - 0.2
    assert max(period["limits"][0]["used"] for period in rule.validation.periods) == 10
    first = found.periods[0]
    day = (NEW["received"].dt.to_string("%F") == "2026-03-09").to_numpy()
    assert (first["period"], first["cases"]) == ("2026-03-09", day.sum())
    assert first["gain"]["value"] == pytest.approx(-losses[day].mean())
    assert first["classes"]["fraud"] == pytest.approx((NEW["outcome"] == "fraud").to_numpy()[day].mean())
    assert [x["limits"][0]["used"] for x in found.periods] == by_period(decided, "1d").to_list()


def test_any_evaluation_with_a_time_has_periods():
    found = rule_under(None).evaluate(NEW, time="received", every="week")
    assert [x["period"] for x in found.periods] == [f"2026-W{week}" for week in range(11, 21)]
    assert [x["period"] for x in rule_under(None).validation.periods] == ["2026-01", "2026-02", "2026-03"]


def test_the_frontier_keeps_each_day_too():
    points = rule_under().frontier(NEW, at=[5, 10]).points
    for point, places in zip(points, (5, 10), strict=True):
        decided = rule_under().decide(NEW, limit=f"count(review) <= {places} per day")
        assert point["gain"] == pytest.approx(decided.expected_gain.mean())


@pytest.mark.parametrize("model", ["additive", "tree", "scorecard"])
def test_every_kind_of_rule_keeps_it_after_saving_and_revising(model, tmp_path):
    rule = gw.fit(
        PAST,
        truth="outcome",
        gains=GAINS,
        features=["score", "amount"],
        model=model,
        time="received",
        folds=2,
        limit=QUOTA,
    )
    if model == "additive":
        gw.report(rule, tmp_path / "page.html")
    for cases, places in ((NEW, 6), (NEW.drop("outcome"), 7)):
        rule.revise(cases, limit=f"count(review) <= {places} per day").save(tmp_path / "rule.json")
        decided = gw.load(tmp_path / "rule.json").decide(NEW, reasons=1)
        assert by_period(decided, "1d").max() <= places
        assert model == "tree" or saved(NEW, decided.action) > 0.8 * saved(
            NEW, rule_under(f"count(review) <= {places} per day").decide(NEW).action
        )


def test_an_explanation_names_the_price_of_its_own_day():
    decided = rule_under().decide(NEW)
    held_back = (decided.margin < -20).arg_true()[0]
    why = rule_under().explain(NEW, id={"claim": NEW["claim"][held_back]}).to_dict()
    assert (why["row"], why["action"]) == (held_back, "pay")
    assert why["gains_after_prices"]["pay"] >= why["gains_after_prices"]["review"] - 1e-9


def test_probabilities_as_they_stand():
    decided = gw.decide({"fraud": NEW["score"]}, GAINS, cases=NEW, limit=QUOTA, time="received")
    assert by_period(decided, "1d").max() == 10


@pytest.mark.parametrize(
    ("work", "words"),
    [
        (lambda: gw.fit(PAST, truth="outcome", gains=GAINS, limit=QUOTA), "Give --time"),
        (lambda: rule_under("count(review) >= 3 per day"), "is a ceiling"),
        (lambda: rule_under("count(review) <= 3 per hour"), "per day, week or month"),
        (lambda: rule_under("share(review) <= 3% per day"), "is not per day"),
        (lambda: rule_under(always="review if amount > 3500"), "In 2026-01-.*overrides"),
        (lambda: rule_under().decide(NEW.drop("received")), "received"),
        (
            lambda: rule_under().decide(
                NEW.with_columns(received=pl.when(pl.int_range(pl.len()) != 5).then("received"))
            ),
            "time is missing",
        ),
        (lambda: rule_under().to_sql("sqlite", table="claims"), "serve --ledger"),
        (lambda: rule_under().decide_one(NEW.row(0, named=True)), "on-average"),
    ],
)
def test_bad_input(work, words):
    with pytest.raises(gw.InputError, match=words):
        work()


def test_a_part_of_a_month_gets_a_part_of_its_quota():
    """With a whole quota for each half month, the figures would be those of twice the places."""
    limit = "count(review) <= 120 per month"
    rule = rule_under(limit)
    spring = claims(92, 4, start="2026-03-01")
    middle = spring.filter(pl.col("received").is_between(pl.date(2026, 3, 17), pl.date(2026, 4, 16)))
    found = rule.evaluate(middle)
    assert [x["limits"][0]["used"] for x in found.periods] == pytest.approx([120 * 15 / 31, 120 * 15 / 30], abs=1)
    assert noted(found, "the same part of its quota")
    assert found.promised_gain == pytest.approx(rule.evaluate(spring).promised_gain, rel=0.05)
    assert rule.decide(middle).actions["review"] == 240
    fitted = gw.fit(middle, truth="outcome", gains=GAINS, probability={"fraud": "score"}, time="received", limit=limit)
    assert fitted.decide(spring, on_average=True).actions["review"] == pytest.approx(360, rel=0.2)


def test_cases_without_outcomes_share_the_quota():
    """Reviewed claims are far likelier to have an outcome, so those that have one used more than their share."""
    lucky = np.random.default_rng(0).random(len(PAST)) < 0.15
    partly = PAST.with_columns(outcome=pl.when((pl.col("score") > 0.1) | lucky).then("outcome"))
    options = {"probability": {"fraud": "score"}, "time": "received", "limit": QUOTA}
    rule = gw.fit(partly, truth="outcome", gains=GAINS, **options)
    reviews = [x.decide(NEW, on_average=True).actions["review"] for x in (rule, rule_under())]
    assert reviews[0] == pytest.approx(reviews[1], rel=0.1)


def test_totals_are_not_scaled_to_a_volume_that_the_quota_was_not_shared_among():
    found = rule_under().evaluate(NEW, volume="1000 per day")
    assert f"{round(len(NEW) / 70)} cases a day" in repr(found)
    assert noted(found, "not for 1,000 a day")
    assert not noted(rule_under().evaluate(NEW, volume="1000 per week"), "Totals are for")
    assert noted(rule_under(volume="1000 per day"), "not for 1,000 a day")
