"""Mistakes in deciding, judging and revising are mended or refused, with no flag."""

import json

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from examples.make_loans import loan_book
from tests.defaults.books import CLINIC, LENDER, ROW, patients
from tests.support import noted, refused

FAULTS = {
    "as a percentage": lambda it: pl.col(it.number) * 100,
    "a hundredth": lambda it: pl.col(it.number) / 100,
    "-999": lambda it: pl.when(ROW % 5 > 0).then(it.number).otherwise(-999),
    "empty": lambda it: pl.when(ROW < 0).then(it.number),
    "renamed": lambda it: pl.col(it.text) + "_v2",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_feed_is_refused_and_yesterdays_output_stays(it, fault, cli, tmp_path):
    it.rule().save("rule.json")
    it.cases(800, 1).with_columns(FAULTS[fault](it)).write_csv("new.csv")
    (tmp_path / "out.csv").write_text("yesterday")
    ran = cli("decide", "new.csv", "--rule", "rule.json", "-o", "out.csv")
    assert (ran.status, (tmp_path / "out.csv").read_text()) == (2, "yesterday")
    assert f":{it.text if fault == 'renamed' else it.number}" in ran.err
    assert cli("decide", "new.csv", "--rule", "rule.json").out == ""


def test_amounts_in_cents_are_refused():
    with refused("range", columns=["amount"]):
        LENDER.rule().decide(LENDER.cases(500, 1).with_columns(pl.col("amount") * 100))


@pytest.mark.parametrize("income", [1e6, 5e7])
def test_a_lone_millionaire_is_decided(income):
    cases = LENDER.cases(20_000, 1).with_columns(income=pl.when(ROW > 0).then("income").otherwise(income))
    for batch in (cases, cases[:1]):
        found = LENDER.rule().decide(batch, otherwise="review")
        assert (found.problems, found.warnings) == ({}, [])


def test_one_small_result_among_a_few_is_no_broken_feed():
    rule = CLINIC.fit(model="auto", tests={"marker": 0.01})
    marker = pl.when(ROW == 0).then(0.02).when(ROW < 10).then("marker")
    found = rule.decide(patients(20_000, 1).with_columns(marker=marker))
    assert not [text for text in found.notes if "far smaller" in text]


def test_a_fault_that_cannot_change_an_action_stops_nothing():
    rule, cases = CLINIC.fit(model="scorecard", features=["marker", "age"]), patients(500, 1)
    assert rule.decide(cases.with_columns(pulse=None)).action.equals(rule.decide(cases).action)
    gains = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -5, "decline": 0}})
    found = gw.decide({"bad": [0.9]}, gains, cases={"age": [None]}, always="decline if age < 18")
    assert found.action.to_list() == ["decline"]


@pytest.mark.parametrize("kind", ["always", "never"])
def test_an_override_that_cannot_be_checked_does_not_fail_open(it, kind):
    statement = {kind: f"{it.strict if kind == 'always' else it.lenient} if years < 18"}
    rule = it.fit(it.cases(2000).with_columns(years=10 + ROW % 60), ignore="years", **statement)
    adults = it.cases(400, 1).with_columns(years=pl.lit(40))
    cases = adults.with_columns(years=pl.when(ROW % 100 > 50).then("years"))
    with refused("override", "--otherwise", ["years"]):
        rule.decide(cases)
    found, unknown = rule.decide(cases, otherwise="review"), cases["years"].is_null()
    usual = rule.decide(adults).action
    at_risk = unknown & ((usual != it.strict) if kind == "always" else (usual == it.lenient))
    assert found.problem.is_not_null().to_list() == at_risk.to_list()
    assert set(found.action.filter(at_risk)) == {"review"}
    assert found.action.filter(~at_risk).equals(usual.filter(~at_risk))
    assert sum(found.problems.values()) == at_risk.sum()


@pytest.mark.parametrize(("banned", "now"), [("IR", "IRN"), ("KP", "North Korea")])
def test_a_new_spelling_does_not_slip_past_an_override(it, banned, now):
    def with_country(cases, name):
        return cases.with_columns(country=pl.when(ROW % 50 > 0).then(pl.format("C{}", ROW % 3)).otherwise(pl.lit(name)))

    rule = it.fit(with_country(it.cases(2000), banned), always=f"{it.strict} if country == '{banned}'")
    new = with_country(it.cases(1000, 1), now)
    with refused("override", columns=["country"]):
        rule.decide(new)
    assert it.lenient not in rule.decide(new, otherwise="review").action.filter(new["country"] == now).to_list()


@pytest.mark.parametrize("model", ["additive", "tree"])
def test_decide_keeps_a_capacity_in_every_batch_and_evaluate_judges_that(it, model):
    rule = it.fit(at_most={"review": 0.1}, model=model, folds=2)
    for seed in range(1, 13):
        assert (rule.decide(it.cases(200, seed)).action == "review").sum() <= 20
    new = it.cases(2000, 20)
    assert rule.evaluate(new).gain.value == pytest.approx(it.earned(rule, new))


@pytest.mark.parametrize("budget", [1000, 400])
def test_a_budget_holds_on_safer_applicants(budget):
    rule = LENDER.fit(limit=f"sum(amount if approve) <= {budget} per case")
    safer = LENDER.cases(6000, 1).filter(pl.col("debt_ratio") < 0.25, pl.col("late_payments") < 2)

    def lent(**options):
        return (safer["amount"] * (rule.decide(safer, **options).action == "approve")).mean()

    assert 0.98 * budget < lent() <= budget
    assert lent(on_average=True) > 1.3 * budget


def test_a_call_too_small_for_one_place_uses_the_saved_prices_and_says_so(it):
    rule, cases = it.fit(at_most={"review": 0.1}), it.cases(5, 1)
    found = rule.decide(cases)
    assert noted(found, "no whole place")
    assert found.action.equals(rule.decide(cases, on_average=True).action)


def test_an_engine_that_sees_one_case_at_a_time_refuses_a_limit(it, cli):
    it.fit(at_most={"review": 0.1}).save("rule.json")
    for command in (("export", "--sql", "sqlite", "--table", "t"), ("serve",)):
        ran = cli(*command, "--rule", "rule.json")
        assert (ran.status, "--on-average" in ran.err) == (2, True)
    assert cli("export", "--sql", "sqlite", "--table", "t", "--rule", "rule.json", "--on-average").status == 0


@pytest.mark.parametrize("form", ["miss rate", "bad rate", "guaranteed bad rate"])
def test_a_rate_from_fit_holds_on_new_cases(it, form):
    """benchmarks/margins.py measures this on many more fits."""
    options = {"at_most": {(it.rare, it.lenient): 0.05}}
    if form != "miss rate":
        options = {
            "limit": f"share({it.rare} if {it.lenient}) <= 10%",
            "confidence": 0.9 if "guaranteed" in form else None,
        }
    new, broken = it.cases(30_000, 99), 0
    rare = (new["outcome"] == it.rare).to_numpy()
    for seed in range(10):
        rule = it.fit(it.cases(3000, seed), model="naive", **options)
        lenient = (rule.decide(new).action == it.lenient).to_numpy()
        bound, among = (0.05, rare) if form == "miss rate" else (0.1, lenient)
        broken += (rare & lenient).sum() > bound * among.sum()
    assert broken <= 2
    assert ("got a safety margin" in repr(rule)) == ("guaranteed" not in form)


def downturn(it, rows, seed):
    """The applicants are riskier, and each is also riskier than before."""
    if it is CLINIC:
        return patients(2 * rows, seed, worse=0.9).filter((pl.col("age") > 50) | (ROW % 4 == 0))
    cases = loan_book(2 * rows, np.random.default_rng(seed), downturn=0.9).drop("today")
    return cases.filter((pl.col("debt_ratio") > 0.25) | (ROW % 4 == 0))


def test_the_advice_after_an_alarm_earns_more(it):
    recent, later = downturn(it, 4000, 1), downturn(it, 40_000, 2)
    (alarm,) = (each for each in it.rule().monitor(recent).alarms if each.column is None)
    assert "revise it with these cases" in alarm.text
    revised, refitted = it.rule().revise(recent), it.fit(recent)
    before, after, best = (it.earned(rule, later) for rule in (it.rule(), revised, refitted))
    assert after - before > 0.8 * (best - before) > 0
    assert it.earned(it.rule().revise(recent, prior="estimate"), later) == pytest.approx(after, rel=0.02)


def test_revising_on_cases_like_the_old_ones_changes_little(it):
    new = it.cases(5000, 2)
    assert (it.rule().revise(it.cases(1500, 1)).decide(new).action != it.rule().decide(new).action).mean() < 0.03


def test_a_prior_is_estimated_only_for_a_pure_change_of_class_shares(it):
    new = it.cases(12_000, 1)
    with refused("prior"):
        it.rule().decide(new.filter(pl.col(it.number) > pl.col(it.number).median()), prior="estimate")
    shifted = new.filter(it.is_rare | (ROW % 3 == 0))
    truly = (shifted["outcome"] == it.rare).mean()
    assert it.rule().decide(shifted, prior="estimate").prior[it.rare] == pytest.approx(truly, abs=0.05)


def test_the_headline_is_what_was_earned_whatever_prior_is_stored(it):
    rule, new = it.fit(prior={it.rare: 0.4}), it.cases(3000, 1)
    assert rule.evaluate(new).gain.value == pytest.approx(it.earned(rule, new))


def test_weights_carry_over_to_evaluate_and_monitor(it):
    def sampled(seed):
        cases = it.cases(12_000, seed).filter(it.is_rare | (ROW % 5 == 0))
        return cases.with_columns(w=pl.when(it.is_rare).then(1).otherwise(5))

    rule, new = it.fit(sampled(0), weight="w"), sampled(1)
    found = rule.evaluate(new).gain
    assert found == rule.evaluate(new, weight="w").gain
    assert found.low < it.earned(rule, it.cases(12_000, 1)) < found.high
    assert rule.monitor(new).alarms == []


def test_groups_carry_over_to_evaluate_and_monitor(it):
    def visits(seed):
        return pl.concat([it.cases(400, seed).with_columns(g=ROW)] * 8)

    rule = it.fit(visits(0), group="g")
    assert rule.evaluate(visits(1)).gain == rule.evaluate(visits(1), group="g").gain
    assert sum(bool(rule.monitor(visits(seed)).alarms) for seed in range(1, 7)) == 0


@pytest.mark.parametrize("known", [0.3, 0.6])
def test_no_alarm_is_raised_that_pending_outcomes_could_overturn(it, known):
    early = pl.when(it.is_rare | (known * pl.len() > ROW)).then("outcome")
    assert it.rule().monitor(it.cases(6000, 1).with_columns(early)).alarms == []


def test_judging_on_training_cases_is_refused(it):
    past = it.cases(3000)
    with refused("overlap"):
        it.rule().evaluate(past.reverse())
    with refused("overlap"):
        it.rule().revise(past[:2500], prior={it.rare: 0.3})


@pytest.mark.parametrize("part", ["gains", "source"])
def test_an_edited_rule_is_refused_and_revising_keeps_the_mark(it, part, cli, tmp_path):
    it.rule().save(path := tmp_path / "rule.json")
    saved = json.loads(path.read_text())
    if part == "gains":
        saved["gains"]["cells"][0][-1] = "0.7"
    else:
        saved["source"]["intercept"][0] += 0.5
    path.write_text(json.dumps(saved))
    it.cases(50, 1).write_csv("new.csv")
    ran = cli("decide", "new.csv", "--rule", path)
    assert (ran.status, "--accept edited" in ran.err) == (2, True)
    revised = gw.load(path, accept="edited").revise(prior={it.rare: 0.3})
    assert "edited" in [each["kind"] for each in revised.warnings]


def test_the_choices_given_to_fit_are_saved_and_shown(it, tmp_path):
    choices = {"otherwise": "review", "on_average": True, "accept": ["range:x"]}
    rule = it.fit(**choices, never=f"{it.lenient} if {it.text} == '{it.cases(1)[it.text][0]}'")
    rule.save(tmp_path / "rule.json")
    loaded = gw.load(tmp_path / "rule.json")
    assert loaded.to_dict() == rule.to_dict() == rule.to_dict() | choices
    assert "problem" in loaded.decide(it.cases(5, 1)).to_frame().columns
    gw.report(loaded, tmp_path / "page.html")
    assert all(
        words in (tmp_path / "page.html").read_text() for words in ("range:x", "cannot decide", "only on average")
    )
