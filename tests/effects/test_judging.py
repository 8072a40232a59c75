"""Judging a rule on cases that it decided itself, against the chances that made the outcomes."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.campaigns import campaign, fit
from tests.claims import serving
from tests.support import noted, refused

LATER = campaign(12_000, 2)
CASES = LATER.cases.drop("got", "chance", "outcome").with_row_index("id")


@cache
def rule():
    return fit(campaign(6_000, 1), model="additive")


def outcomes_of(actions):
    offered = (pl.Series(actions).cast(pl.String) == "offer").to_numpy().astype(int)
    left = np.random.default_rng(3).random(len(offered)) < LATER.leaves[np.arange(len(offered)), offered]
    return pl.Series("outcome", np.where(left, "leave", "stay"))


@cache
def explored():
    decided = rule().decide(CASES, explore="30%")
    return CASES.with_columns(outcomes_of(decided.action), got=decided.action, chance=decided.propensity)


def test_a_ledger_that_explored_is_judged_by_the_actions_that_the_rule_would_have_given(tmp_path):
    with serving(rule(), ledger=tmp_path / "ledger.db", id_field="id", explore="30%") as post:
        actions = [answer["action"] for answer in post(CASES.to_dicts())[0].json()]
    outcomes = CASES.select("id", outcomes_of(actions))
    found = rule().evaluate(tmp_path / "ledger.db", outcomes=outcomes, id="id")
    # The service draws afresh each time, so the tolerance is five standard errors.
    assert found.gain.value == pytest.approx(LATER.worth(rule()), abs=2.5)
    assert noted(found, "before exploring")


def test_a_copy_of_the_actions_taken_is_what_was_done():
    cases = explored().with_columns(today=pl.col("got"))
    assert rule().evaluate(cases, versus="today").advantage == rule().evaluate(cases).advantage


def test_a_column_that_helped_to_choose_the_actions_cannot_be_judged_by_them():
    cases = LATER.cases.with_columns(today=pl.when(pl.col("age") < 65).then("got").otherwise(pl.lit("none")))
    with refused("propensity", "agrees with the actions taken"):
        rule().evaluate(cases, versus="today")


def test_cases_that_all_got_the_rules_action_show_its_gain_and_nothing_of_another(tmp_path):
    actions = rule().decide(CASES).action
    cases = CASES.with_columns(outcomes_of(actions), got=actions)
    found = rule().evaluate(cases)
    earned = 100 * (cases["outcome"] == "stay").mean() - 5 * (actions == "offer").mean()
    assert found.gain.value == pytest.approx(earned)
    gw.report(found, tmp_path / "page.html")
    for text in (found.summary(full=True), (tmp_path / "page.html").read_text()):
        assert "cannot show what another would have earned" in text
        assert "always " not in text


def test_outcomes_that_are_reported_for_one_class_only_are_refused():
    cases = explored().with_columns(pl.when(pl.col("outcome") == "leave").then("outcome"))
    with pytest.raises(gw.InputError, match='Every known outcome is "leave"'):
        rule().evaluate(cases)
