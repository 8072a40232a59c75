"""Regions are checked against the decisions themselves, point by point."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.path import Path

import gainwise as gw
from tests.support import loan_gains, loans

CARE = {
    "well": {"discharge": 0, "monitor": 2, "treat": 8, "refer": 1},
    "mild": {"discharge": 10, "monitor": 0, "treat": 4, "refer": 2},
    "ill": {"discharge": 40, "monitor": 15, "treat": 0, "refer": 4},
}


def solved(gains):
    return gw.solve({name: {"d": at + 1} for at, name in enumerate(reversed(gains.classes))}, gains, given="counts")


def bands(regions):
    return [(band["action"], band["low"], band["high"]) for band in regions.to_dict()["bands"]]


def test_two_classes_are_cut_where_the_expected_gains_cross():
    # 2 - 8p = 1.5 - 2.5p at 1/11, and 1.5 - 2.5p = 0 at 0.6
    assert bands(solved(loan_gains()).regions) == [
        ("approve", 0, pytest.approx(1 / 11)),
        ("review", pytest.approx(1 / 11), pytest.approx(0.6)),
        ("decline", pytest.approx(0.6), 1),
    ]


def test_an_action_that_only_ties_has_no_region():
    gains = gw.Gains({"a": {"x": 1, "twin": 1, "edge": 0.5, "y": 0}, "b": {"x": 0, "twin": 0, "edge": 0.5, "y": 1}})
    assert [action for action, _, _ in bands(solved(gains).regions)] == ["x", "y"]


def test_the_drawn_triangle_agrees_with_decide():
    gains = gw.Gains.from_losses(CARE)
    points = np.random.default_rng(0).dirichlet([0.5] * 3, 2000)
    actions = gw.decide(points, gains, classes=gains.classes).action.to_numpy()
    ax = solved(gains).regions.plot(Figure().add_subplot())
    flat = points @ [[0, 0], [1, 0], [0.5, 3**0.5 / 2]]
    assert len(ax.patches) == 4
    for patch, action in zip(ax.patches, gains.actions, strict=True):
        assert np.array_equal(Path(patch.get_xy()).contains_points(flat), actions == action)


def test_a_limits_price_narrows_the_band_as_it_does_the_decisions():
    cases = loans(1500)
    rule = gw.fit(cases, truth="outcome", gains=loan_gains(), model="additive", ignore="risk", at_most={"review": 0.1})
    decisions = rule.decide(cases, on_average=True).to_frame()
    found = bands(rule.validation.regions)
    assert found[1][0] == "review"
    assert found[1][2] - found[1][1] < 0.2
    for action, low, high in found:
        inside = decisions.filter(decisions["p_bad"].is_between(low + 1e-9, high - 1e-9))
        assert inside["action"].unique().to_list() == [action]


def test_formulas_give_a_strip_for_each_of_three_amounts():
    gains = gw.Gains({"good": {"approve": 100, "decline": 0}, "bad": {"approve": "-0.1 * amount", "decline": 0}})
    regions = gw.fit(loans(), truth="outcome", gains=gains, model="naive", ignore="risk").validation.regions
    cuts = {band["amounts"]["amount"]: band["high"] for band in regions.to_dict()["bands"] if band["low"] == 0}
    assert len(cuts) == 3
    assert cuts == pytest.approx({amount: 100 / (100 + 0.1 * amount) for amount in cuts})
    assert "amount" in repr(regions)


def test_actions_without_probabilities_have_no_regions():
    with pytest.raises(gw.InputError, match="not chosen from probabilities"):
        _ = gw.evaluate(["good", "bad"], ["approve", "decline"], loan_gains()).regions
