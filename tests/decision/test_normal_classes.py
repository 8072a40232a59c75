"""`solve --given evidence` on continuous measurements."""

import math
from statistics import NormalDist

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import gainwise as gw
from tests.stated import CLINIC, LOSSES, binary, expanded, random_evidence, random_gains, random_prior

pytestmark = pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")

MARKER = {"marker": {"ill": "normal(2, 1)", "well": "normal(0, 1)"}}
COSTS = gw.Gains.from_losses({"ill": {"ill": 0, "well": 5}, "well": {"ill": 1, "well": 0}})
ERRORS = gw.Gains.from_losses({"ill": {"ill": 0, "well": 1}, "well": {"ill": 1, "well": 0}})


def six(value):
    return pytest.approx(value, abs=5e-7)


def test_two_classes_with_one_spread():
    found = gw.solve(MARKER, COSTS, given="evidence", prior={"well": 0.8}).to_dict()
    assert found["boundaries"] == [{"at": six(0.888428), "below": "well", "above": "ill"}]
    assert (found["class_rates"]["ill"]["well"], found["class_rates"]["well"]["ill"]) == (six(0.133161), six(0.187155))
    assert (found["expected_gain"], found["exact_expected_gain"]) == (six(-0.282885), None)
    assert list(found["rule"]) == ["marker below 0.888428", "marker above 0.888428"]


@pytest.mark.parametrize(("gains", "prior"), [(COSTS, {"well": 0.8}), (None, {"ill": 0.001}), (None, None)])
def test_false_alarms_at_most_five_per_cent(gains, prior):
    found = gw.solve(MARKER, gains, given="evidence", prior=prior, at_most={"well:ill": 0.05})
    assert [(each.at, each.above) for each in found.boundaries] == [(six(1.644854), "ill")]
    assert (found.class_rates["ill"]["ill"], found.class_rates["well"]["ill"]) == (six(0.638760), 0.05)


def test_the_wider_class_takes_both_tails():
    found = gw.solve(
        {"x": {"ill": NormalDist(0, 2), "well": NormalDist(0, 1)}}, ERRORS, given="evidence", prior={"ill": 0.5}
    )
    assert [(x.at, x.below, x.above) for x in found.boundaries] == [
        (six(-1.359556), "ill", "well"),
        (six(1.359556), "well", "ill"),
    ]
    assert found.expected_gain == six(-0.338663)


def test_a_rule_that_turns_back_says_so():
    found = gw.solve(
        {"x": {"ill": NormalDist(2, 1), "well": NormalDist(0, 1.5)}}, ERRORS, given="evidence", prior={"ill": 0.5}
    )
    assert [each.above for each in found.boundaries] == ["ill", "well"]
    assert 'Above 3.6, a higher "x" speaks more for "well" again' in found.notes[0]


def test_three_classes_in_a_row():
    gains = gw.Gains({c: {a: int(a == c) for a in "zam"} for c in "zam"})
    marker = {"x": {"z": NormalDist(0, 1), "a": NormalDist(3, 1), "m": NormalDist(6, 1)}}
    found = gw.solve(marker, gains, given="evidence", prior=dict.fromkeys("zam", "1/3"))
    assert [(each.at, each.below, each.above) for each in found.boundaries] == [(1.5, "z", "a"), (4.5, "a", "m")]
    assert found.accuracy == pytest.approx(1 - 4 / 3 * stats.norm.sf(1.5), abs=1e-12)


def test_minimax_evens_out_the_classes():
    found = gw.solve(MARKER, COSTS, given="evidence", minimax=True)
    cut = optimize.brentq(lambda x: 5 * stats.norm.cdf(x - 2) - stats.norm.sf(x), -5, 5)
    assert (found.boundaries[0].at, found.worst_gain) == (six(cut), six(-stats.norm.sf(cut)))


def test_random_problems_agree_with_numerical_integration():
    random = np.random.default_rng(0)
    for trial in range(30):
        gains = random_gains(random)
        classes, cells = gains.classes, np.array([[*row.values()] for row in gains.to_dict().values()])
        curves = {name: NormalDist(round(random.normal(0, 2), 2), round(random.uniform(0.5, 2), 2)) for name in classes}
        tests, prior = random_evidence(random, classes, 2) if trial % 2 else {}, random_prior(random, classes)
        found = gw.solve(tests | {"x": curves}, gains, given="evidence", prior=prior)
        x = np.linspace(-25, 25, 200_001)
        densities = np.array([stats.norm.pdf(x, curves[c].mean, curves[c].stdev) for c in classes])
        shares, rates, gain = np.array([float(prior[c]) for c in classes]), np.zeros(cells.shape), 0
        for chances in np.array([[*row.values()] for row in expanded(tests, classes).values()], dtype=float).T:
            values = (cells.T * shares * chances) @ densities
            gain += integrate.trapezoid(values.max(axis=0), x)
            best = (values >= values.max(axis=0) - 1e-13 * np.abs(values).max(axis=0)).argmax(axis=0)
            rates += [np.bincount(best, own * (x[1] - x[0]), len(values)) for own in chances[:, None] * densities]
        assert found.expected_gain == pytest.approx(gain, abs=1e-6)
        assert np.array([[*row.values()] for row in found.class_rates.values()]) == pytest.approx(rates, abs=5e-4)


def test_limits_on_three_classes_agree_with_a_fine_table():
    gains = gw.Gains({"z": {"p": 2, "q": 0, "r": 1}, "a": {"p": -1, "q": 3, "r": 1}, "m": {"p": -4, "q": -1, "r": 1}})
    curves = {"z": NormalDist(0, 1), "a": NormalDist(1.5, 0.7), "m": NormalDist(2, 2)}
    options = {"prior": {"z": 0.5, "a": 0.3}, "at_most": {"r": 0.1, "m:p": 0.1}}
    edges = [-math.inf, *np.linspace(-6, 8, 700), math.inf]
    table = {c: dict(enumerate(np.diff(stats.norm.cdf(edges, x.mean, x.stdev)).round(12))) for c, x in curves.items()}
    found, coarse = (
        gw.solve({"x": curves}, gains, given="evidence", **options),
        gw.solve(table, gains, given="likelihood", **options),
    )
    assert 0 <= found.expected_gain - coarse.expected_gain < 1e-4
    assert [limit["used"] for limit in found.limits] == [0.1, 0.1]
    assert len(found.boundaries) >= 2


def test_several_measurements_are_within_their_stated_error():
    """With equal spreads, they add up to one whose separation is the root of the sum of squares."""
    markers = {
        name: {"ill": NormalDist(shift * sd, sd), "well": NormalDist(0, sd)}
        for name, shift, sd in (("a", 0.6, 2), ("b", -0.8, 1), ("c", 2.4, 0.5))
    }
    one = {"x": {"ill": NormalDist(2.6, 1), "well": NormalDist(0, 1)}}
    found, wanted = (gw.solve(x | CLINIC, LOSSES, given="evidence", prior={"ill": 0.1}) for x in (markers, one))
    assert (found.approximation.method, wanted.approximation.method) == ("simulation", "integration")
    assert (
        abs(found.expected_gain - wanted.expected_gain) < found.approximation.gain_error < 0.03 * -wanted.expected_gain
    )
    assert found.class_rates["ill"] == pytest.approx(wanted.class_rates["ill"], abs=found.approximation.rate_error)
    assert (found.boundaries, found.rule) == (None, {})


def test_the_roc_curve_is_the_binormal_one():
    _, *inner, last = gw.solve(MARKER, COSTS, given="evidence", prior={"well": 0.8}).roc
    assert len(inner) > 30
    assert (last.false_positive_rate, last.false_negative_rate) == (1, 0)
    for point in inner:
        cut = 1 + math.log(point.likelihood_ratio) / 2
        assert (point.false_positive_rate, point.false_negative_rate) == pytest.approx(
            (stats.norm.sf(cut), stats.norm.cdf(cut - 2))
        )


def test_a_measurement_that_tells_nothing():
    flat = {"x": {"ill": NormalDist(5, 2), "well": NormalDist(5, 2)}}
    found = gw.solve(flat, LOSSES, given="evidence", prior={"ill": 0.1})
    assert (found.boundaries, found.expected_gain, found.rule["any x"]["discharge"]) == ([], -100, 1)
    limited = gw.solve(flat | {"t": binary(0.9, 0.3)}, given="evidence", at_most={"well:ill": 0.1})
    assert limited.class_rates["ill"]["ill"] == pytest.approx(0.3)


def test_a_limit_of_nothing_closes_the_action():
    gains = gw.Gains({"ill": {"home": -9, "ward": -1, "scan": 0}, "well": {"home": 0, "ward": -3, "scan": -1}})
    without = gw.Gains({"ill": {"home": -9, "ward": -1}, "well": {"home": 0, "ward": -3}})
    found = gw.solve(MARKER, gains, given="evidence", prior={"ill": 0.3}, at_most={"scan": 0})
    assert found.expected_gain == pytest.approx(
        gw.solve(MARKER, without, given="evidence", prior={"ill": 0.3}).expected_gain
    )


def test_limits_that_no_cut_can_meet():
    with pytest.raises(gw.InputError, match=r"cannot be met together.*ill:well=36.2%"):
        gw.solve(MARKER, COSTS, given="evidence", prior={"ill": 0.2}, at_most={"well:ill": 0.05, "ill:well": 0.05})


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_makes_no_difference(unit):
    marker = {"x": {"ill": NormalDist(1002 * unit, unit), "well": NormalDist(1000 * unit, unit)}}
    found = gw.solve(marker, COSTS, given="evidence", prior={"well": 0.8})
    assert (found.boundaries[0].at / unit, found.expected_gain) == (six(1000.888428), six(-0.282885))


def test_the_working_derives_the_cut():
    text = "\n".join(gw.solve(MARKER, COSTS, given="evidence", prior={"well": 0.8}, steps=True).steps)
    assert "ln(p(x | ill) / p(x | well)) = 2 x - 2." in text
    assert "t = (v / u) x P(well) / P(ill) = 0.2 x 0.8 / 0.2 = 0.8" in text
    assert "P(marker above 0.888428 | well) = 1 - Phi(0.88843) = 0.1872" in text
