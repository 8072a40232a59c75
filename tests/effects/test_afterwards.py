"""`--afterwards`: a rule decides by what it can expect, and is judged by what came."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.campaigns import campaign, fit

ROUTES = {"right": {"accept": 0, "larger": "0.2 + 5 * (1 - larger_right)", "person": 1.5}}
ROUTES["wrong"] = ROUTES["right"] | {"accept": 5}


def answers(rows, seed):
    """And each case's true expected loss of accepting, of the larger model and of a person."""
    random = np.random.default_rng(seed)
    sure, topic = random.uniform(0.3, 1, rows).round(3), random.choice(["maths", "law"], rows)
    right = random.random(rows) < sure
    rescue = np.where(topic == "maths", 0.85, 0.2)
    larger = random.random(rows) < np.where(right, 0.97, rescue)
    losses = [5 * (1 - sure), 0.2 + 5 * (1 - sure * 0.97 - (1 - sure) * rescue), np.full(rows, 1.5)]
    cases = {"sure": sure, "topic": topic, "larger_right": 1 * larger, "answer": np.where(right, "right", "wrong")}
    return pl.DataFrame(cases), np.column_stack(losses)


@cache
def router(**options):
    gains = gw.Gains.from_losses(ROUTES)
    return gw.fit(answers(6_000, 1)[0], truth="answer", gains=gains, afterwards="larger_right", folds=3, **options)


NEW, LOSSES = answers(20_000, 2)


def loss_of(rule):
    given = rule.decide(NEW.drop("larger_right", "answer")).action.to_physical().to_numpy()
    return LOSSES[np.arange(len(NEW)), given].mean()


@pytest.mark.parametrize("model", ["additive", "tree", "scorecard"])
def test_validation_cannot_cheat_and_new_cases_do_not_need_the_column(model, tmp_path):
    rule = router(model=model)
    assert loss_of(rule) < 1.04 * LOSSES.min(axis=1).mean()
    assert rule.validation.gain.low < -loss_of(rule) < rule.validation.gain.high
    assert set(rule.columns) == {"sure", "topic"}
    assert "It estimates larger_right" in str(rule)
    rule.save(tmp_path / "rule.json")
    assert (
        gw.load(tmp_path / "rule.json").decide(NEW, reasons=2).to_frame().equals(rule.decide(NEW, reasons=2).to_frame())
    )
    gw.report(rule, tmp_path / "page.html")
    assert "expected larger_right if wrong" in str(rule.explain(NEW))


def test_evaluating_and_monitoring_use_the_real_values():
    rule = router(model="additive")
    given = rule.decide(NEW).action.to_physical().to_numpy()
    real = np.choose(given, [5 * (NEW["answer"] == "wrong").to_numpy(), 5.2 - 5 * NEW["larger_right"].to_numpy(), 1.5])
    assert rule.evaluate(NEW).gain.value == pytest.approx(-real.mean())
    assert rule.monitor(NEW).evaluation.gain.value == pytest.approx(-real.mean())
    with pytest.raises(gw.InputError, match="larger_right"):
        rule.evaluate(NEW.drop("larger_right"))


def test_revising_keeps_what_was_learned_or_says_what_is_lacking():
    rule = router(model="additive")
    cheap = gw.Gains.from_losses({name: row | {"person": 0.1} for name, row in ROUTES.items()})
    for cases in (None, NEW, answers(6_000, 1)[0]):
        assert rule.revise(cases, gains=cheap).decide(NEW).actions["larger"] == 0
    other = gw.Gains.from_losses({name: row | {"larger": "5 - 5 * larger_right^2"} for name, row in ROUTES.items()})
    with pytest.raises(gw.InputError, match="has not learned"):
        rule.revise(gains=other)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("-amount * (1 - recovered)", lambda amount, top: -amount * (1 - top / 2)),
        # The expectation of the cell is not the cell at the expected value.
        (
            "-amount * max(0, 0.5 - recovered)",
            lambda amount, top: -amount * np.where(top > 0.5, 0.125 / top, 0.5 - top / 2),
        ),
        ("if(recovered > 0.2, 0, -amount)", lambda amount, top: -amount * 0.2 / top),
    ],
)
def test_the_expected_cell_is_the_true_one(cell, expected):
    random = np.random.default_rng(3)
    secured, amount = random.random(8_000) < 0.5, random.uniform(100, 900, 8_000).round()
    bad, top = random.random(8_000) < 0.4, np.where(secured, 1, 0.4)
    recovered = pl.Series(np.where(bad, random.uniform(0, top), np.nan), nan_to_null=True)
    cases = pl.DataFrame(
        {"secured": secured, "amount": amount, "recovered": recovered, "outcome": np.where(bad, "bad", "good")}
    )
    gains = gw.Gains({"good": {"approve": 0, "decline": -50}, "bad": {"approve": cell, "decline": 0}})
    found = gw.fit(cases, truth="outcome", gains=gains, afterwards="recovered", model="additive", folds=2).decide(cases)
    cells = (found.expected_gains["approve"] / found.probabilities["bad"]).to_numpy()
    assert np.abs(cells / expected(amount, top) - 1).mean() < 0.06


def test_an_amount_that_the_action_changes():
    """The offer keeps nobody, but those of the first group who stay spend 40 more."""
    past = campaign(8_000, 4, lambda columns: np.full((len(columns["age"]), 2), 0.5)).cases
    more = 40 * ((pl.col("got") == "offer") & (pl.col("group") == "first"))
    noise = np.random.default_rng(5).gamma(4, 10, len(past))
    past = past.with_columns(spent=pl.when(pl.col("outcome") == "stay").then(more + noise))
    gains = gw.Gains({"stay": {"none": "spent", "offer": "spent - 8"}, "leave": {"none": 0, "offer": -8}})
    rule = fit(past, gains=gains, afterwards="spent", model="additive")
    assert ((rule.decide(past.drop("spent")).action == "offer") == (past["group"] == "first")).all()
    assert rule.validation.gain.low < 26 < rule.validation.gain.high


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"afterwards": "larger_rigth"}, 'Did you mean "larger_right"'),
        ({"never": "larger if larger_right == 0"}, "unknown when deciding"),
        ({"features": ["sure", "larger_right"]}, "cannot be a feature"),
    ],
)
def test_bad_input(options, words):
    with pytest.raises(gw.InputError, match=words):
        gw.fit(NEW, truth="answer", gains=gw.Gains.from_losses(ROUTES), **{"afterwards": "larger_right"} | options)
