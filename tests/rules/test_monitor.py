from datetime import date
from functools import cache

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.checks.books import book, fit
from tests.internals import read_in_chunks
from tests.support import ROOT, assert_close, loan_gains, loans

ROW = pl.int_range(pl.len())


def applicants(rows, seed):
    return book(rows, seed).with_columns(shoe=np.random.default_rng(seed + 100).normal(40, 3, rows).round(1))


@cache
def rule(**options):
    return fit(applicants(4000, 0), model="additive", **options)


def blamed(found):
    return [(alarm.kind, alarm.column) for alarm in found.alarms]


@pytest.mark.parametrize("rows", [1, 100, 3000, 60_000])
def test_unchanged_cases_raise_no_alarm_and_earn_the_estimate(rows):
    for seed in (1, 2, 3):
        cases = applicants(rows, seed)
        found = rule().monitor(cases)
        assert found.alarms == rule().monitor(cases.drop("outcome")).alarms == []
        assert found.estimated_gain.value == pytest.approx(rule().decide(cases).expected_gain.mean())
        if rows > 1:
            assert found.evaluation.gain == rule().evaluate(cases).gain
            assert found.estimated_gain.low < found.evaluation.gain.value < found.estimated_gain.high


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        ({"debt_ratio": None}, [("missing", "debt_ratio")]),
        ({"debt_ratio": pl.col("debt_ratio") * 100}, [("range", "debt_ratio")]),
        ({"purpose": pl.col("purpose") + " loan"}, [("category", "purpose")]),
        ({"debt_ratio": pl.col("debt_ratio") + 0.1}, [("drift", "debt_ratio")]),
        ({"debt_ratio": pl.col("debt_ratio") / 2}, [("drift", "debt_ratio")]),
        ({"purpose": pl.lit("business")}, [("drift", "purpose")]),
        ({"shoe": pl.col("shoe") + 4}, []),
        ({"homeowner": None, "late_payments": None}, [("missing", "late_payments"), ("missing", "homeowner")]),
    ],
)
def test_a_change_is_blamed_on_its_column_if_it_costs_something(change, wanted):
    assert blamed(rule().monitor(applicants(3000, 1).drop("outcome").with_columns(**change))) == wanted


@pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")
def test_what_is_at_stake_is_near_what_a_broken_feed_really_loses():
    intact = applicants(40_000, 1)
    broken = intact.with_columns(pl.col("debt_ratio") * 100)
    lost = rule().evaluate(intact).gain.value - rule().evaluate(broken, accept="range").gain.value
    assert rule().monitor(broken.drop("outcome")).alarms[0].at_stake == pytest.approx(lost, rel=0.3)


def test_a_change_in_outcomes_shows_only_with_outcomes():
    worse = applicants(4000, 1).with_columns(pl.when(ROW % 8 > 0).then("outcome").otherwise(pl.lit("bad")))
    assert rule().monitor(worse.drop("outcome")).alarms == []
    assert "cannot be seen" in repr(rule().monitor(worse.drop("outcome")))
    (alarm,) = rule().monitor(worse).alarms
    assert (alarm.kind, alarm.column, "revise it with these cases" in alarm.text) == ("gain", None, True)
    (alarm,) = rule().monitor(applicants(4000, 1).with_columns(pl.col("outcome").shuffle(0))).alarms
    assert "Fit again" in alarm.text
    better = applicants(8000, 1).with_columns(pl.when(ROW % 3 == 0).then("outcome").otherwise(pl.lit("good")))
    assert blamed(rule().monitor(better)) == [("calibration", None)]


@pytest.mark.parametrize(("was", "now"), [(12, 36), ("letter", "phone")])
def test_many_cases_of_a_kind_that_training_never_had_raise_an_alarm(was, now):
    narrow = fit(book(1000).with_columns(term=pl.lit(was)))
    few, many = (
        book(400, 1).with_columns(term=pl.when(ROW.lt(count)).then(pl.lit(now)).otherwise(pl.lit(was)))
        for count in (8, 200)
    )
    assert narrow.monitor(few).alarms == []
    assert blamed(narrow.monitor(many)) == [("unfamiliar", "term")]


def test_columns_equal_a_recount():
    cases = applicants(2000, 1).with_columns(
        pl.col("income") * 1.5, purpose=pl.when(ROW < 100).then(pl.lit("boat")).otherwise("purpose")
    )
    found, past = rule().monitor(cases).columns, applicants(4000, 0)
    edges = np.quantile(past["income"], np.arange(1, 10) / 10)
    old, new = (np.bincount(np.searchsorted(edges, each["income"])) / len(each) for each in (past, cases))
    assert found["income"]["psi"] == pytest.approx((new - old) @ np.log(new / old), rel=0.05)
    # The ends of the range are saved rounded, since each is one person's value.
    assert found["income"]["outside"] == pytest.approx(
        1 - cases["income"].is_between(past["income"].min(), past["income"].max()).mean(), abs=0.001
    )
    assert (found["years_employed"]["missing"], found["purpose"]["outside"]) == (
        cases["years_employed"].is_null().mean(),
        0.05,
    )


def test_a_limit_is_watched():
    limited = fit(book(4000), at_most={"review": 0.05})
    assert limited.monitor(book(5000, 1)).alarms == []
    large = book(5000, 1).drop("outcome").with_columns(pl.col("amount") * 1.6)
    found = limited.monitor(large)
    assert found.to_dict()["limits"][0]["used"] == pytest.approx(
        (limited.decide(large, on_average=True).action == "review").mean()
    )
    assert ("limit", None) in blamed(found)


def dated():
    """Five months without March, in no order. In May a column arrives empty."""
    months = np.random.default_rng(0).choice([1, 2, 4, 5], 2400)
    cases = applicants(2400, 1).with_columns(day=pl.Series([date(2026, month, 28) for month in months]))
    return cases.with_columns(pl.when(pl.col("day").dt.month() < 5).then("debt_ratio"))


def test_each_period_has_the_figures_of_its_own_cases(monkeypatch):
    read_in_chunks(monkeypatch, 500)
    with pytest.warns(gw.GainwiseWarning, match="no cases in 2026-03"):
        found = rule().monitor(dated(), time="day", every="month", by="homeowner")
    periods = found.to_dict()["periods"]
    assert [each["period"] for each in periods] == [f"2026-0{month}" for month in range(1, 6)]
    assert periods[2]["cases"] == 0
    alone = rule().monitor(dated().filter(pl.col("day").dt.month() == 4), by="homeowner").to_dict()
    for key in ("cases", "estimated_gain", "gain", "columns", "actions", "segments"):
        assert_close(periods[3][key], alone[key])
    assert [(alarm.column, alarm.periods) for alarm in found.alarms] == [("debt_ratio", ("2026-05",))]
    assert found.to_frame()["alarms"].to_list() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("every", "names"),
    [
        ("day", ["2026-12-31", "2027-01-04"]),
        ("week", ["2026-W53", "2027-W01"]),
        ("quarter", ["2026-Q4", "2027-Q1"]),
        ("year", ["2026", "2027"]),
    ],
)
@pytest.mark.filterwarnings("ignore:There are no cases in")
def test_periods_follow_the_calendar(every, names):
    cases = applicants(2, 1).with_columns(day=pl.Series(["2026-12-31 23:59", "2027-01-04 00:00"]))
    assert rule().monitor(cases, time="day", every=every).to_frame().filter(cases=1)["period"].to_list() == names


def test_a_released_rule_is_watched_against_a_reference():
    released = next(
        found
        for path in sorted((ROOT / "tests" / "fixtures" / "format-1").glob("*.json"))
        if "recipe" in path.read_text() and "debt" in (found := gw.load(path)).columns and found.validation
    )
    with pytest.raises(gw.InputError, match="Give --reference"):
        released.monitor(loans())
    new = loans(2000, seed=1).drop("outcome")
    assert released.monitor(new, reference=loans(2000)).alarms == []
    assert released.monitor(new.with_columns(pl.col("debt") + 1), reference=loans(2000)).alarms[0].column == "debt"


def test_an_outside_models_outputs_are_watched_too():
    def scored(seed, shift=0):
        return (
            loans(2000, seed)
            .select("outcome", p_bad=pl.col("risk") ** (1 + shift))
            .with_columns(p_good=1 - pl.col("p_bad"))
        )

    outside = gw.fit(scored(0), truth="outcome", gains=loan_gains(), probability="p_{class}")
    assert outside.monitor(scored(1)).alarms == []
    assert {"drift", "gain"} <= {alarm.kind for alarm in outside.monitor(scored(1, shift=0.5)).alarms}
    assert [(alarm.kind, alarm.column) for alarm in outside.monitor(scored(1, shift=1)).alarms] == [("range", "p_bad")]


@pytest.fixture
def watch(cli):
    rule().save("rule.json")
    return lambda *more: cli("monitor", "new.csv", "--rule", "rule.json", *more)


def test_the_exit_status_tells_a_scheduler(watch, tmp_path):
    applicants(500, 1).write_csv("new.csv")
    assert watch("--json").json == rule().monitor("new.csv").to_dict()
    dated().write_csv("new.csv")
    ran = watch("--time", "day", "--report", "page.html")
    assert ran.status == 3
    for text in (ran.out, (tmp_path / "page.html").read_text()):
        assert "1 alarm on 2,400 cases" in text
        assert "P(class | measurement) has not changed" in text


@pytest.mark.parametrize(
    ("cases", "options", "message"),
    [
        (lambda: dated()[:0], (), "no cases to monitor"),
        (lambda: dated().drop("income"), (), 'no column "income"'),
        (
            lambda: dated().with_columns(day=pl.lit("soon")),
            ("--time", "day"),
            'column "day", row 2: "soon" is not a date',
        ),
        (
            lambda: dated().with_columns(pl.when(ROW > 0).then("day").otherwise(date(1900, 1, 1))),
            ("--time", "day"),
            "stray date",
        ),
        (dated, ("--every", "week"), "--every needs --time"),
        (dated, ("--time", "day", "--every", "fortnight"), "not a period"),
        (dated, ("--by", "day"), "holds dates"),
        (dated, ("--truth", "result"), 'no column "result"'),
    ],
)
def test_bad_input_is_never_no_alarm(watch, cases, options, message):
    cases().write_csv("new.csv")
    ran = watch(*options)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err


def test_cases_that_cannot_be_decided_are_not_called_harmless_or_without_outcomes():
    rule = gw.fit(loans(1500), truth="outcome", gains=loan_gains(), probability={"bad": "risk"})
    cases = loans(1000, seed=1).with_columns(pl.col("risk") * 100)
    stuck = rule.decide(cases, otherwise="decline", accept="range").problem.count()
    text = rule.monitor(cases).summary(full=True)
    assert text.startswith(f'The feed of "risk" is broken, and {stuck:,} cases cannot be decided.')
    assert [words for words in ("costs about 0", "no outcome yet", "Recalibrating") if words in text] == []
