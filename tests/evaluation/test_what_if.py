"""What-if figures are checked by really changing the number and asking again."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import gainwise as gw
from gainwise._evaluation.views import threshold_basis
from tests.support import loan_gains, loans

JOINT = {"c1": {"d1": 0.12, "d2": 0.18, "d3": 0.30}, "c2": {"d1": 0.20, "d2": 0.16, "d3": 0.04}}


def cells(loss=0.6):
    return {"good": {"approve": "0.2 * amount", "decline": 0}, "bad": {"approve": f"-{loss} * amount", "decline": -30}}


@pytest.fixture(scope="module")
def rule():
    return gw.fit(loans(1000), truth="outcome", gains=gw.Gains(cells()), model="additive", ignore="risk")


def later(rows=800):
    cases = loans(rows, seed=1)
    today = pl.when(pl.col("debt") > 0).then(pl.lit("decline")).otherwise(pl.lit("approve"))
    return cases.with_columns(today=today, w=1 + pl.col("owner").cast(int))


def at(result, value):
    return next(scenario for scenario in result.scenarios if scenario.value == value)


@pytest.mark.parametrize("multiple", [0.25, 1, 2.5])
def test_a_changed_formula_equals_deciding_and_evaluating_again(rule, multiple):
    cases, changed = later(), gw.Gains(cells(round(0.6 * multiple, 6)))
    decisions = rule.decide(cases)
    best = gw.decide(decisions.probabilities, changed, cases=cases).action
    scenario = at(rule.evaluate(cases, versus="today", weight="w").what_if("bad", "approve"), multiple)

    def earned(actions):
        return gw.evaluate("outcome", actions, changed, cases=cases, weight="w").gain.value

    expected = (earned(decisions.action), earned(best), earned("today"))
    assert (scenario.gain, scenario.best_gain, scenario.versus_gain) == pytest.approx(expected)
    assert scenario.best_shares["approve"] == pytest.approx(np.average(best == "approve", weights=cases["w"]))


def test_a_changed_share_equals_evaluating_under_that_prior(rule):
    cases, start = later(), {"bad": 0.2}
    actions, result = rule.decide(cases, prior=start).action, rule.evaluate(cases, prior=start).what_if("bad")
    assert result.given == pytest.approx(0.2)
    for scenario in result.scenarios[::4]:
        prior = {"bad": scenario.value}
        assert scenario.best_gain == pytest.approx(rule.evaluate(cases, prior=prior).gain.value)
        assert scenario.gain == pytest.approx(
            gw.evaluate("outcome", actions, rule.gains, cases=cases, prior=prior).gain.value
        )


@pytest.mark.parametrize("at_most", [None, {"c2": 0.5}, {("c2", "c1"): 0.05}])
def test_a_solution_equals_solving_again(at_most):
    def solve(gain=2, **options):
        gains = gw.Gains({"c1": {"c1": 1, "c2": 0}, "c2": {"c1": 0, "c2": gain}})
        return gw.solve(JOINT, gains, given="joint", **options)

    solution = solve(at_most=at_most)
    for result, change in (
        (solution.what_if("c2"), lambda value: {"prior": {"c2": value}}),
        (solution.what_if("c2", "c2"), lambda value: {"gain": 2 * value}),
    ):
        for each in result.scenarios[::3]:
            assert each.best_gain == pytest.approx(float(solve(at_most=at_most, **change(each.value)).expected_gain))
            assert each.gain == pytest.approx(
                float(solve(versus=solution.rule, **change(each.value)).versus.expected_gain)
            )


def test_the_near_range_ends_where_the_gap_passes_the_tolerance():
    gains = gw.Gains.from_losses({"c1": {"c1": 0, "c2": 1}, "c2": {"c1": 2, "c2": 0}})
    result = gw.solve(JOINT, gains, given="joint").what_if("c2", "c1")
    # The rule costs 0.38 against 0.6 without measuring. Saying c2 at d2 costs 0.18 against 0.16 x the loss.
    assert result.tolerance == pytest.approx(0.022)
    assert result.near_best == (0.5, 4)
    # At a loss of 8 the rule costs 0.62, and c2 for everyone costs 0.6.
    assert "At 1 to 6, these cases show no clear reason to change" in " ".join(repr(result).split())
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["near_best"] == [0.5, 4]
    assert result.to_frame().height == len(result.scenarios)


def test_the_best_rule_keeps_a_capacity_that_the_rule_would_overrun():
    options = {"model": "additive", "ignore": "risk", "at_most": {"decline": 0.2}}
    result = gw.fit(loans(1000), truth="outcome", gains=loan_gains(), **options).validation.what_if("bad")
    assert max(scenario.best_shares["decline"] for scenario in result.scenarios) <= 0.2 + 1e-9
    assert result.scenarios[-1].shares["decline"] > 0.25
    assert [scenario.broken_limits for scenario in (result.scenarios[0], result.scenarios[-1])] == [(), ("decline",)]


def test_without_probabilities_the_best_is_a_single_action():
    result = gw.evaluate(["good"] * 3 + ["bad"], ["approve", "decline"] * 2, loan_gains()).what_if("bad", "review")
    assert [at(result, value).best_gain for value in (1, 4)] == pytest.approx([0.875, 0.125])
    assert "best single action" in repr(result)


def test_a_sample_of_many_cases_starts_at_the_headline_and_stays_close(rule):
    cases = later(120_000)
    evaluation = rule.evaluate(cases)
    result, changed = evaluation.what_if("bad", "approve"), gw.Gains(cells(1.2))
    best = gw.decide(rule.decide(cases).probabilities, changed, cases=cases).action
    assert "sample" in result.notes[0]
    assert at(result, 1).gain == evaluation.gain.value
    assert at(result, 2).best_gain == pytest.approx(
        gw.evaluate("outcome", best, changed, cases=cases).gain.value, abs=3
    )


def test_a_thresholds_best_rule_is_the_best_threshold():
    def best(loss):
        gains = gw.Gains({"good": {"approve": 2, "decline": 0}, "bad": {"approve": -loss, "decline": 0}})
        return gw.roc("outcome", "debt", positive="bad", cases=loans(), gains=gains).best()

    population = threshold_basis([best(6)])[0].population
    for multiple in (0.25, 1, 3):
        scenario = population.with_multiple(1, 0, multiple).scenario(multiple, population)
        assert scenario.best_gain == pytest.approx(best(6 * multiple).gain)


def test_a_rules_curve_has_its_probabilities_area_and_its_own_point(rule):
    from matplotlib.figure import Figure

    cases = later()
    evaluation, chance = rule.evaluate(cases), rule.decide(cases).to_frame()["p_bad"]
    assert evaluation.roc().auc.value == pytest.approx(roc_auc_score(cases["outcome"] == "bad", chance))
    mark = evaluation.roc().plot(Figure().add_subplot()).lines[-1]
    rates = evaluation.class_rates
    assert mark.get_label() == "decline"
    assert mark.get_xydata()[0] == pytest.approx((rates["good"]["decline"], rates["bad"]["decline"]))


def test_what_cannot_be_varied_is_refused(rule, tmp_path):
    rule.save(tmp_path / "rule.json")
    for ask, message in (
        (lambda: rule.validation.what_if("bda"), 'Did you mean "bad"'),
        (lambda: rule.validation.what_if("good", "decline"), "is 0"),
        (lambda: gw.evaluate(["good"], ["approve"], loan_gains()).what_if("good"), "cannot be varied"),
        (lambda: gw.load(tmp_path / "rule.json").validation.what_if("bad"), "Evaluate the rule"),
    ):
        with pytest.raises(gw.InputError, match=message):
            ask()
