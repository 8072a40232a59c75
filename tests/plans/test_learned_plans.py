"""Learned plans, against the exact plans of synthetic worlds and against playing them through by hand."""

import json
from functools import cache

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.support import loans, refused
from tests.worlds import CELLS, CORRELATED, LOSSES, WORLDS, independent, played

THREE = WORLDS["three tests"]


@cache
def fitted(name):
    return WORLDS[name].fit(20_000)


@pytest.mark.parametrize("name", WORLDS)
def test_a_learned_plan_is_close_to_the_exact_one(name):
    rule, world = fitted(name), WORLDS[name]
    cost, gain = world.cost_of(rule), rule.validation.gain
    assert world.least_cost() - 1e-9 <= cost < 1.03 * world.least_cost()
    assert gain.low < -cost < gain.high
    assert rule.validation.baselines["no_test"]["advantage"]["low"] > 0


def test_evaluate_is_playing_the_rule_through_and_the_file_keeps_it(tmp_path):
    fitted("correlated").save(tmp_path / "rule.json")
    rule, cases = gw.load(tmp_path / "rule.json"), CORRELATED.cases(3000, seed=1)
    assert rule.to_dict() == fitted("correlated").to_dict()
    actions, done = played(fitted("correlated"), cases, list(CORRELATED.prices))
    paid = done @ np.array([*CORRELATED.prices.values()])
    lost = CELLS[(cases["truth"] == "well").to_numpy() * 1, (actions == "discharge").to_numpy() * 1]
    found = rule.evaluate(cases)
    assert (found.gain.value, found.test_cost) == pytest.approx((-(paid + lost).mean(), paid.mean()))
    assert [*found.tests.values()] == pytest.approx(done.mean(axis=0))
    assert found.baselines["no_test"]["gain"] == pytest.approx(-1000 * (cases["truth"] == "ill").mean())
    everything = gw.evaluate(cases["truth"], rule.decide(cases).action, LOSSES).gain.value
    assert found.baselines["every_test"]["gain"] == pytest.approx(everything - sum(CORRELATED.prices.values()))
    compared = rule.evaluate(cases.with_columns(today=rule.decide(cases).action), versus="today")
    assert compared.advantage.value == pytest.approx(found.baselines["every_test"]["advantage"]["value"])


def test_any_subset_of_results_gets_its_probability():
    joint = CORRELATED.joint
    found = fitted("correlated").decide(
        {"strip": ["positive", None], "swab": ["positive", None], "scan": [None, "negative"]}
    )
    wanted = [masses[0].sum() / masses.sum() for masses in (joint[:, 1, 1], joint[..., 0])]
    assert found.probabilities["ill"].to_list() == pytest.approx(wanted, abs=0.015)


def test_an_unknown_result_is_refused_and_not_ordered_again_if_accepted():
    with refused("category", "leave the cell empty"):
        fitted("three tests").decide({"strip": ["pending"]})
    found = fitted("three tests").decide({"strip": ["pending"]}, accept="category:strip")
    assert found.next_test[0] != "strip"


def test_useless_tests_are_not_ordered():
    rule = independent(0.15, dict.fromkeys("abcd", (0.4, 0.4, 8))).fit(200)
    assert rule.decide({"a": [None, "positive"]}).next_test.to_list() == [None, None]
    assert "orders no test" in str(rule)


def test_results_missing_at_random_do_not_mislead():
    """Past doctors ordered the dearer tests mostly after a positive strip."""
    cases, chance = THREE.cases(20_000), np.random.default_rng(1).random(20_000)
    ordered = pl.Series(chance < np.where(cases["strip"] == "positive", 0.7, 0.2))
    cases = cases.with_columns(pl.when(ordered).then(pl.col("blood", "scan")).name.keep())
    with refused("untested", "missing at random"):
        gw.fit(cases, truth="truth", gains=LOSSES, tests=THREE.prices)
    rule = gw.fit(cases, truth="truth", gains=LOSSES, tests=THREE.prices, accept="untested")
    assert THREE.cost_of(rule) < 1.03 * THREE.least_cost()
    assert rule.validation.gain.low < -THREE.cost_of(rule) < rule.validation.gain.high


def test_a_shared_setup_and_a_test_of_two_columns_are_paid_once():
    tests = pl.DataFrame(
        {"test": ["quick", "blood", "scan"], "price": [3, 2, 30], "columns": ["strip,swab", None, None]}
    ).with_columns(setup=pl.Series([None, "lab", "lab"]), setup_price=pl.Series([None, 10, None]))
    rule = gw.fit(CORRELATED.cases(4000), truth="truth", gains=LOSSES, tests=tests, ignore="smear")
    shares, found = rule.validation.tests, rule.validation
    own = 3 * shares["quick"] + 2 * shares["blood"] + 30 * shares["scan"]
    assert own + 10 * max(shares["blood"], shares["scan"]) <= found.test_cost + 1e-9
    assert found.test_cost < own + 10 * (shares["blood"] + shares["scan"])
    assert found.gain.value > found.baselines["best_fixed_set"]["gain"]
    worths = rule.explain({"blood": ["positive"], "swab": ["negative"]}).test_worths
    assert {name: each["price"] for name, each in worths.items()} == {"scan": 30}


@cache
def lender():
    gains = gw.Gains(
        {"good": {"approve": "0.2 * amount", "decline": 0}, "bad": {"approve": "-0.6 * amount", "decline": 0}}
    )
    return gw.fit(loans(3000).drop("risk"), truth="outcome", gains=gains, tests={"debt": 150})


def test_a_test_is_ordered_where_the_stakes_are_high():
    cases = {"owner": [True, True], "region": ["north", "north"], "amount": [500, 4900]}
    assert lender().decide(cases).next_test.to_list() == [None, "debt"]
    why = lender().explain(cases | {"debt": [0.3, None]})
    assert why.baseline + sum(why.evidence.values()) == pytest.approx(why.log_odds)
    assert lender().explain(cases, row=1).test_worths["debt"]["net"] > 0


def test_a_test_not_done_is_no_broken_feed_but_other_units_are():
    cases = loans(2000, seed=5).drop("risk")
    asked = lender().decide(cases.drop("debt")).next_test.is_not_null()
    logged = cases.with_columns(pl.when(asked).then("debt").alias("debt"))
    assert lender().decide(logged).notes == ()
    watched = lender().monitor(logged).to_dict()
    assert watched["alarms"] == lender().monitor(cases.drop("debt")).to_dict()["alarms"] == []
    assert watched["estimated_gain"]["low"] < lender().evaluate(logged).gain.value < watched["estimated_gain"]["high"]
    with refused("range", columns=["debt"]):
        lender().decide(logged.with_columns(pl.col("debt") * 100))
    with refused("spelling", 'If "debts" holds its results'):
        lender().decide(logged.rename({"debt": "debts"}))


@pytest.mark.parametrize("options", [{"folds": 0}, {"time": "day"}, {"group": "day"}, {"weight": "day"}])
def test_the_options_of_fit(options):
    cases = THREE.cases(4000).with_columns(day=pl.int_range(pl.len()) // 20 + 50)
    rule = gw.fit(cases, truth="truth", gains=LOSSES, tests=THREE.prices, features=[], **options)
    assert THREE.cost_of(rule) < 1.1 * THREE.least_cost()


def test_a_study_with_other_class_shares():
    study = independent(0.5, {"strip": (0.9, 0.3, 2), "blood": (0.8, 0.1, 10), "scan": (0.95, 0.02, 60)})
    rule = study.fit(6000, prior={"ill": 0.1})
    assert THREE.cost_of(rule) < 1.03 * THREE.least_cost()
    # In the study itself, three in five would get it. A fold may choose another plan that is about as good.
    assert rule.validation.tests["blood"] == pytest.approx(0.36, abs=0.1)


def test_what_cannot_run_a_plan_says_so():
    rule = fitted("three tests")
    for attempt in (lambda: rule.to_sql("sqlite", table="cases"), lambda: rule.validation.what_if("ill")):
        with pytest.raises(gw.InputError, match="plan"):
            attempt()
    for tests, complaint in (
        ({"skan": 1}, 'no column "skan". Did you mean "scan"'),
        ({"truth": 1}, "is the true class"),
    ):
        with pytest.raises(gw.InputError, match=complaint):
            gw.fit(THREE.cases(50), truth="truth", gains=LOSSES, tests=tests)


def test_a_damaged_plan_is_refused(tmp_path):
    fitted("three tests").save(path := tmp_path / "rule.json")
    content = json.loads(path.read_text())
    content["plan"]["nodes"][0][1][0] = 10_000
    path.write_text(json.dumps(content))
    with pytest.raises(gw.InputError, match="do not join up"):
        gw.load(path)


def test_worth_compares_on_the_same_folds():
    """A constant column changes no model, so only other folds could make it worth anything."""
    cases = loans(400).drop("risk").with_columns(nothing=pl.lit(1.0))
    gains = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -2, "decline": 0}})
    found = gw.worth(cases, truth="outcome", gains=gains, test="nothing", model="naive")
    assert (found.changed, found.worth.value) == (0, 0)


def signs(rows, seed, useful):
    """Twelve yes-or-no signs, of which the first `useful` are nine times as common among the ill."""
    random = np.random.default_rng(seed)
    is_ill = random.random(rows) < 0.3
    rates = np.where(is_ill[:, None] & (np.arange(12) < useful), 0.9, 0.1)
    found = pl.DataFrame(random.random((rows, 12)) < rates)
    return found.with_columns(truth=np.where(is_ill, "ill", "well"))


ANY_ERROR = gw.Gains.from_losses({"ill": {"treat": 0, "leave": 100}, "well": {"treat": 100, "leave": 0}})


@pytest.mark.parametrize(("useful", "best"), [(0, 30), (1, 11)])
def test_a_plan_from_few_cases_does_not_pay_for_lucky_tests(useful, best):
    """With no useful sign, leaving everyone costs 30. With one, it errs on a tenth of the cases, and costs 1."""
    later = signs(4000, 99, useful)
    tests = dict.fromkeys(later.columns[:-1], 1)
    rules = [gw.fit(signs(150, seed, useful), truth="truth", gains=ANY_ERROR, tests=tests) for seed in range(3)]
    assert np.mean([-rule.evaluate(later).gain.value for rule in rules]) <= 1.1 * best


def test_with_every_result_known_a_plan_is_as_good_as_a_plain_fit():
    def cases(rows, seed):
        x = np.random.default_rng(seed).normal(size=(rows, 5))
        return pl.DataFrame(x).with_columns(
            truth=np.where(x[:, 0] * x[:, 1] + x[:, 2] - x[:, 3] > x[:, 4], "ill", "well")
        )

    past, later = cases(2000, 0), cases(4000, 1)
    plan = gw.fit(past, truth="truth", gains=ANY_ERROR, tests=dict.fromkeys(past.columns[:-1], 1))
    plain = gw.fit(past, truth="truth", gains=ANY_ERROR)
    errors = [((x.decide(later).action == "treat") != (later["truth"] == "ill")).mean() for x in (plan, plain)]
    assert errors[0] <= 1.05 * errors[1]
