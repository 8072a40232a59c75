"""A cache changes no rule, and two rules compare as their actions do."""

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from examples.make_loans import loan_book

LOANS = loan_book(900, np.random.default_rng(0)).with_columns(
    rare=pl.int_range(pl.len()).clip(0, 3).cast(pl.String) + "x"
)


def gains(loss):
    return gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -loss, "decline": 0}})


def fit(loss, cases=LOANS, **options):
    return gw.fit(cases, truth="outcome", gains=gains(loss), ignore="today", folds=2, **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model": "scorecard"},
        {"model": "tree"},
        {"tests": {"test": ["debt_ratio", "income"], "price": [0.01, 0.02]}},
    ],
    ids=str,
)
def test_the_rule_and_its_notes_are_those_without_it(options):
    changes = {"at_most": {"approve": 0.5}, "prior": {"good": 0.9, "bad": 0.1}}
    with gw.Cache():
        first = fit(3, **options).fingerprint
        found = fit(5, **options, **changes)
        assert fit(3, **options).fingerprint == first
    wanted = fit(5, **options, **changes)
    assert (found.fingerprint, found.notes) == (wanted.fingerprint, wanted.notes)


def test_it_trains_again_only_if_the_cases_or_the_options_differ(monkeypatch):
    other = LOANS.with_columns(LOANS["debt_ratio"].clone().scatter(7, 0.777))
    with gw.Cache():
        fit(3)
        monkeypatch.setattr("gainwise._models.training.make_folds", None)
        fit(5)
        for change in ({"cases": other}, {"seed": 1}, {"monotone": "debt_ratio:bad"}):
            with pytest.raises(TypeError, match="not callable"):
                fit(5, **change)


def test_a_refusal_is_not_forgotten():
    with gw.Cache():
        for _ in range(2):
            with pytest.raises(gw.InputError, match="gives the class away"):
                fit(3, LOANS.with_columns(leak=pl.col("outcome") == "bad"))


def test_a_comparison_is_that_of_the_two_rules_actions_in_validation(tmp_path):
    old, new = (fit(loss, decisions=tmp_path / f"{loss}.csv").validation for loss in (2, 8))
    before, after = (pl.read_csv(tmp_path / f"{loss}.csv")["action"] == "approve" for loss in (2, 8))
    worth = np.where(LOANS["outcome"] == "bad", -8, 1)
    found = new.compared_with(old)
    assert found.advantage.value == pytest.approx((worth * (after.cast(int) - before.cast(int)).to_numpy()).mean())
    assert sum(swap["cases"] for swap in found.swaps) == (before != after).sum()
    with pytest.raises(gw.InputError, match="not judged on the same cases"):
        new.compared_with(fit(2, LOANS[1:]).validation)
