"""A rule from `roc` decides as its stated thresholds do."""

import sqlite3
from itertools import product

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.support import loan_gains, loans


def losses(miss, alarm=1):
    return gw.Gains.from_losses({0: {"pass": 0, "flag": alarm}, 1: {"pass": miss, "flag": 0}})


def in_sqlite(rule, scores):
    database = sqlite3.connect(":memory:")
    database.execute("create table cases (score real)")
    database.executemany("insert into cases values (?)", [(score,) for score in scores])
    actions = [row[-1] for row in database.execute(rule.to_sql("sqlite", table="cases"))]
    database.close()
    return actions


@pytest.mark.parametrize("low", [False, True])
@pytest.mark.parametrize("prior", [None, {"bad": 0.2}])
def test_a_saved_rule_earns_the_stated_gain(tmp_path, low, prior):
    cases = loans().with_columns(pl.col("debt") * (-1 if low else 1))
    best = gw.roc("outcome", "debt", positive="bad", cases=cases, low=low, prior=prior).best(loan_gains())
    assert [band.action for band in best.bands] == ["decline", "review", "approve"]
    best.to_rule().save(tmp_path / "rule.json")
    evaluation = gw.load(tmp_path / "rule.json").evaluate(cases, prior=prior, accept="overlap")
    assert evaluation.gain.value == pytest.approx(best.gain)
    assert evaluation.class_rates["bad"]["approve"] == pytest.approx(best.false_negative_rate)
    assert evaluation.promised_gain == pytest.approx(best.gain, abs=0.05)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("threshold", [0.7, 0.1, 0.123456789012345, 16_777_217])
def test_the_threshold_itself_is_flagged_and_the_gap_below_is_not(sign, threshold):
    scores = sign * np.array([threshold + 1, threshold, threshold - 1, threshold - 2], dtype=float)
    rule = gw.roc([1, 1, 0, 0], scores, positive=1, low=sign < 0).best(losses(1)).to_rule()
    new = [sign * float(threshold), sign * (threshold - 1e-6), sign * 1e30, sign * -1e30]
    assert (
        rule.decide({"score": new}, accept="range").action.to_list()
        == in_sqlite(rule, new)
        == ["flag", "pass", "flag", "pass"]
    )


@pytest.mark.parametrize("low", [False, True])
@pytest.mark.parametrize(
    ("threshold", "trained_as"),
    [*product([0.7, 0.1, -0.7], [np.float32, np.float64]), (0.123456789012345, np.float64), (-1 / 3, np.float64)],
)
def test_either_precision_gets_the_same_actions(low, threshold, trained_as):
    scores = threshold + np.array([0.01, 0, -0.01]) * (-1 if low else 1)
    rule = gw.roc([1, 1, 0], scores.astype(trained_as), positive=1, low=low).best(losses(1)).to_rule()
    for precision in (np.float32, np.float64):
        assert rule.decide({"score": scores.astype(precision)}).action.to_list() == ["flag", "flag", "pass"]
        assert in_sqlite(rule, scores.astype(precision).tolist()) == ["flag", "flag", "pass"]


@pytest.mark.parametrize("low", [False, True])
def test_neighbouring_floats_stay_apart(low):
    scores = [0.7, np.nextafter(0.7, 1 if low else 0)]
    rule = gw.roc([1, 0], scores, positive=1, low=low).best(losses(1)).to_rule()
    assert rule.decide({"score": scores}).action.to_list() == ["flag", "pass"]


@pytest.mark.filterwarnings("ignore:.*far outside its range")
def test_flag_nobody_survives_saving_and_sql(tmp_path):
    gw.roc([0, 1, 0, 0], [0.9, 0.6, 0.4, 0.1], positive=1).best(losses(1, 10)).to_rule().save(tmp_path / "rule.json")
    rule, new = gw.load(tmp_path / "rule.json"), [1e300, 0.9, -1e300, None]
    assert rule.decide({"score": new}).action.to_list() == in_sqlite(rule, new) == ["pass"] * 4


@pytest.mark.parametrize(("miss", "action"), [(1, "pass"), (5, "flag")])
def test_a_missing_score_gets_the_best_single_action(miss, action):
    rule = gw.roc([1, 0, 0], [3, 2, 1], positive=1).best(losses(miss)).to_rule()
    assert rule.decide({"score": [None, 3.0]}).action.to_list() == in_sqlite(rule, [None, 3.0]) == [action, "flag"]
    assert f'gets "{action}"' in rule.notes[0]


@pytest.mark.parametrize("low", [False, True])
@pytest.mark.parametrize(("miss", "flagged"), [(0.1, []), (1, [0]), (10, [0, 1])])
def test_a_true_or_false_test_is_a_score(low, miss, flagged):
    cases = {"ill": [1, 1, 0, 1, 0, 0], "swab": np.repeat([not low, low], 3)}
    best = gw.roc("ill", {"the test": "swab"}, positive=1, cases=cases, low=low).scores["the test"].best(losses(miss))
    actions = best.to_rule().decide({"swab": [str(not low), str(low)]}).action
    assert (actions == "flag").arg_true().to_list() == flagged
