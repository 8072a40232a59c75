"""Overrides under a plan: an action that needs a test, and one that a result closes."""

from functools import cache
from itertools import product

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.test_contract import BAD, CHECKS, EVIDENCE, GAINS, NEW, PAST, TABLE

PRICES = {"bureau": 0.1, "bank": 0.35, "employer": 0.15}
CONDITIONS = {
    "approve if bank is missing": lambda action, done: action == "approve" and "bank" not in done,
    "approve if bank is missing or employer is missing": (
        lambda action, done: action == "approve" and not {"bank", "employer"} <= done
    ),
    "decline if bank is missing and employer is missing": (
        lambda action, done: action == "decline" and not {"bank", "employer"} & done
    ),
    "decline": lambda action, done: action == "decline",
}


def best_by_recursion(closed, masses=(1 - BAD, BAD), done=frozenset()):
    good, bad = masses
    stop = max(good * TABLE["good"][x] + bad * TABLE["bad"][x] for x in TABLE["good"] if not closed(x, done))
    values = [stop]
    for test in PRICES.keys() - done:
        if_bad, if_good = CHECKS[test]
        results = ((good * if_good, bad * if_bad), (good * (1 - if_good), bad * (1 - if_bad)))
        values.append(sum(best_by_recursion(closed, x, done | {test}) for x in results) - PRICES[test] * (good + bad))
    return max(values)


def follow(rule, cases):
    shown = cases.with_columns(pl.lit(None, pl.String).alias(name) for name in PRICES)
    while (asked := rule.decide(shown).to_frame()["next_test"].cast(pl.String)).is_not_null().any():
        shown = shown.with_columns(pl.when(asked == x).then(cases[x]).otherwise(x).alias(x) for x in PRICES)
    paid = sum(price * shown[name].is_not_null().to_numpy() for name, price in PRICES.items())
    return shown.with_columns(action=rule.decide(shown).action.cast(pl.String), paid=paid)


def true_gain(rule):
    cases = pl.DataFrame(list(product(("flag", "clear"), repeat=3)), schema=list(PRICES), orient="row")
    total = 0.0
    for case, found in zip(cases.to_dicts(), follow(rule, cases).to_dicts(), strict=True):
        for name, share in (("good", 1 - BAD), ("bad", BAD)):
            chance = np.prod([EVIDENCE[test][result][name] for test, result in case.items()])
            total += share * chance * (TABLE[name][found["action"]] - found["paid"])
    return total


def solved(**options):
    evidence = {name: EVIDENCE[name] for name in PRICES}
    return gw.solve(evidence, GAINS, given="evidence", prior={"bad": BAD}, tests=PRICES, **options)


@cache
def learned(**options):
    return gw.fit(PAST, truth="outcome", gains=GAINS, features=list(PRICES), tests=PRICES, folds=3, **options)


@pytest.mark.parametrize("never", CONDITIONS)
def test_an_exact_plan_is_the_best_that_keeps_the_override(never):
    best = best_by_recursion(CONDITIONS[never])
    assert best < float(solved().expected_gain)
    assert float(solved(never=never).expected_gain) == pytest.approx(best)
    assert true_gain(solved(never=never).to_rule()) == pytest.approx(best)
    assert true_gain(solved().to_rule().revise(never=never)) == pytest.approx(best)


@pytest.mark.parametrize("never", CONDITIONS)
def test_a_learned_plan_orders_and_pays_for_what_an_action_needs(never):
    for rule in (learned(never=never), learned().revise(never=never)):
        found = follow(rule, NEW)
        assert not any(CONDITIONS[never](x["action"], {t for t in PRICES if x[t]}) for x in found.to_dicts())
        assert true_gain(rule) > best_by_recursion(CONDITIONS[never]) - 0.02
        gains = [TABLE[truth][action] for truth, action in found.select("outcome", "action").rows()]
        assert rule.evaluate(NEW).gain.value == pytest.approx(np.mean(gains) - found["paid"].mean())
    assert learned(never=never).validation.gain.low < true_gain(rule) < learned(never=never).validation.gain.high


def test_an_action_waits_for_a_result_that_could_close_it():
    for rule in (
        learned(never="approve if bank == 'flag'"),
        solved().to_rule().revise(never="approve if bank == 'flag'"),
    ):
        approved = follow(rule, NEW).filter(action="approve")
        assert approved["bank"].unique().to_list() == ["clear"]


def test_a_condition_can_hold_only_for_a_result_that_is_known():
    rule = learned(never="approve if bank is not missing and bank == 'flag'")
    assert None in follow(rule, NEW).filter(action="approve")["bank"].to_list()


def test_a_requirement_can_apply_to_some_cases_alone():
    rule = learned(never="approve if amount > 800 and bank is missing")
    approved = follow(rule, NEW).filter(action="approve")
    assert approved.filter(pl.col("amount") > 800)["bank"].is_not_null().all()
    assert approved.filter(pl.col("amount") <= 800)["bank"].is_null().any()
    assert approved["amount"].max() > 800


def test_results_that_are_not_on_record_are_drawn_for_the_overrides_too():
    gaps = PAST.with_columns(bank=pl.when(pl.col("lot") > 0.1).then("bank"))
    never = "approve if bank == 'flag'"
    found = gw.fit(gaps, truth="outcome", gains=GAINS, features=list(PRICES), tests=PRICES, folds=3, never=never)
    assert found.validation.gain.value == pytest.approx(learned(never=never).validation.gain.value, abs=0.03)


def test_solve_cannot_ask_about_a_result():
    with pytest.raises(gw.InputError, match="add it with revise"):
        solved(never="approve if bank == 'flag'")
