"""Curves and areas against published values, scikit-learn, and sums over every pair of cases."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy.spatial import ConvexHull
from sklearn import metrics

import gainwise as gw
from tests.support import noted, refused, shared

FAWCETT = list("ppnpppnnpnpnpnnnpnpn")
FAWCETT_SCORES = np.array(
    [0.9, 0.8, 0.7, 0.6, 0.55, 0.54, 0.53, 0.52, 0.51, 0.505, 0.4, 0.39, 0.38, 0.37, 0.36, 0.35, 0.34, 0.33, 0.3, 0.1]
)


def sample(seed, rows=80):
    """Every mix of tied or not and weighted or not, by seed."""
    random = np.random.default_rng(seed)
    truth = random.random(rows) < 0.35
    scores = (random.normal(size=rows) + 1.5 * truth).round([0, 1, 12][seed % 3])
    return truth, scores, random.lognormal(size=rows) if seed % 2 else None


def test_proc_on_asah():
    result = gw.roc("outcome", ["wfns", "s100b", "ndka"], positive="Poor", cases=shared("reference/asah.csv"))
    areas = {name: curve.auc.value for name, curve in result.scores.items()}
    assert areas == pytest.approx({"s100b": 0.7313685637, "ndka": 0.6119579946, "wfns": 0.8236788618}, abs=1e-10)
    ndka = result.scores["ndka"].auc
    assert (ndka.low, ndka.high) == pytest.approx((0.5012449993, 0.7226709899), abs=1e-10)
    assert result.pairs[0].auc_p_value == pytest.approx(0.0271757822, abs=1e-10)


def test_fawcetts_twenty_cases():
    curve = gw.roc(FAWCETT, FAWCETT_SCORES, positive="p")
    best = curve.best(gw.Gains({"p": {"p": 1, "n": 0}, "n": {"p": 0, "n": 1}}))
    assert (curve.auc.value, curve.hull_auc, best.gain, best.threshold) == pytest.approx((0.68, 0.755, 0.7, 0.54))


def test_dcurves_net_benefit():
    counts = [24, 91, 81, 554]
    curve = gw.roc(np.repeat([1, 0, 1, 0], counts), np.repeat([1, 1, 0, 0], counts), positive=1)
    frame = curve.net_benefit([0.1, 0.2, 0.3]).to_frame()
    assert frame["net_benefit"].to_list() == pytest.approx([0.0185185, 0.0016667, -0.02], abs=1e-7)
    assert frame["best_net_benefit"].to_list() == pytest.approx([frame["flag_everybody"][0], 0.0016667, 0], abs=1e-7)


def test_a_raw_score_is_not_read_as_a_risk():
    frame = gw.roc(FAWCETT, FAWCETT_SCORES * 100, positive="p").net_benefit().to_frame()
    assert frame["net_benefit"].null_count() == frame.height == 99


@pytest.mark.parametrize(("seed", "rows"), [*((seed, 80) for seed in range(18)), *((s, 60_000) for s in (1, 2, 5))])
def test_curves_agree_with_scikit_learn(seed, rows):
    truth, scores, weights = sample(seed, rows)
    curve = gw.roc(truth, scores, positive=True, weight=weights)
    alarms, hits, thresholds = metrics.roc_curve(truth, scores, sample_weight=weights, drop_intermediate=False)
    frame = curve.to_frame()
    assert frame["threshold"].to_list() == [None, *thresholds[1:]]
    np.testing.assert_allclose(frame["false_positive_rate"], alarms, atol=1e-12)
    np.testing.assert_allclose(frame["false_negative_rate"], 1 - hits, atol=1e-12)
    assert curve.auc.value == pytest.approx(metrics.roc_auc_score(truth, scores, sample_weight=weights), abs=1e-12)
    precision, recall, _ = metrics.precision_recall_curve(truth, scores, sample_weight=weights)
    ours = curve.precision_recall().to_frame()[1:].reverse()
    np.testing.assert_allclose(ours.select("precision", "recall"), np.c_[precision, recall][:-1], atol=1e-12)
    hull = ConvexHull(np.c_[np.r_[alarms, 1], np.r_[hits, 0]])
    assert curve.hull_auc == pytest.approx(hull.volume)
    assert curve.hull().to_frame().height == len(hull.vertices) - 1


@pytest.mark.parametrize("seed", range(6))
def test_delongs_interval_from_every_pair(seed):
    truth, scores, weights = sample(seed)
    each = np.ones(len(truth)) if weights is None else weights
    right = (np.sign(scores[truth][:, None] - scores[~truth]) + 1) / 2
    p, n = each[truth] / each[truth].sum(), each[~truth] / each[~truth].sum()
    area = p @ right @ n
    variance = sum(w**2 @ (own - area) ** 2 * len(w) / (len(w) - 1) for w, own in [(p, right @ n), (n, p @ right)])
    low = gw.roc(truth, scores, positive=True, weight=weights).auc.low
    assert low == pytest.approx(area - 1.959963985 * variance**0.5)


@pytest.mark.parametrize("seed", range(6))
def test_the_cost_curve_is_the_lowest_cost_of_any_threshold(seed):
    truth, scores, weights = sample(seed)
    frame = gw.roc(truth, scores, positive=True, weight=weights).cost_curve().to_frame()
    alarms, hits, _ = metrics.roc_curve(truth, scores, sample_weight=weights)
    where = np.linspace(0, 1, 101)[:, None]
    drawn = np.interp(where[:, 0], frame["probability_cost"], frame["normalised_cost"])
    np.testing.assert_allclose(drawn, (where * (1 - hits) + (1 - where) * alarms).min(axis=1), atol=1e-12)


def test_the_cost_curves_thresholds_are_best_at_its_ratios():
    curve = gw.roc(*sample(2)[:2], positive=True)
    for ratio, threshold in curve.cost_curve().to_frame()[1:-1].select("cost_ratio", "threshold").rows():
        gains = gw.Gains.from_losses({True: {"pass": ratio * 1.001, "flag": 0}, False: {"pass": 0, "flag": 1}})
        assert curve.best(gains).threshold == threshold


@pytest.mark.parametrize("seed", range(5))
def test_no_cut_falls_inside_tied_scores(seed):
    order = np.random.default_rng(seed).permutation(6)
    curve = gw.roc(np.array([1, 1, 0, 1, 0, 0])[order], np.array([0.8, 0.5, 0.5, 0.5, 0.5, 0.2])[order], positive=1)
    assert curve.auc.value == pytest.approx(7 / 9)
    assert curve.to_frame()["threshold"].to_list() == [None, 0.8, 0.5, 0.2]


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ({"false_positive_rate": "1/3"}, (0.5, 0.5, 1 / 3, 1 / 3)),
        ({"false_negative_rate": 1 / 3}, (0.5, 0.5, 1 / 3, 1 / 3)),
        ({"false_positive_rate": 0}, (0.8, 1, 2 / 3, 0)),
        ({"false_positive_rate": "90%"}, (0.5, 1, 0, 2 / 3)),
        ({"false_negative_rate": 0}, (0.5, 1, 0, 2 / 3)),
        ({"false_negative_rate": 1}, (0.8, 1, 2 / 3, 0)),
    ],
)
def test_a_limit_inside_a_tie_flags_the_block_at_random(limit, expected):
    point = gw.roc([1, 1, 0, 1, 0, 0], [0.8, 0.5, 0.5, 0.5, 0.5, 0.2], positive=1).at(**limit)
    assert tuple(point.to_dict().values()) == pytest.approx(expected)


@pytest.mark.parametrize(("outcome", "undefined"), [(0, "false_negative_rate"), (1, "false_positive_rate")])
def test_one_class_leaves_figures_undefined(outcome, undefined):
    gains = gw.Gains.from_losses({0: {"pass": 0, "flag": 1}, 1: {"pass": 5, "flag": 0}})
    result = gw.roc([outcome] * 3, {"a": [1, 2, 3], "b": [3, 1, 2]}, positive=1, gains=gains)
    assert noted(result, "only one class")
    summary = result.to_dict()["scores"]["a"]
    assert summary["auc"] == {"value": None, "low": None, "high": None}
    assert (summary["hull_auc"], summary["best"][undefined], result.pairs[0].better) == (None, None, None)
    assert result.to_frame()[undefined].null_count() == 8
    assert "are undefined" in repr(result)
    with pytest.raises(gw.InputError, match="only one class"):
        result.plot()


def test_the_positive_class_is_never_guessed():
    assert gw.roc(["bad", "good"], [0.9, 0.1], positive="bad").auc.value == 1
    reversed_score = gw.roc(["bad", "good"], [0.9, 0.1], positive="good")
    assert reversed_score.auc.value == 0
    assert noted(reversed_score, "use score:low")
    with pytest.raises(gw.InputError, match='Did you mean "bad"'):
        gw.roc(["bad", "good"], [0.9, 0.1], positive="baad")


def test_further_outcomes_count_as_negative_only_if_accepted():
    cases = ["bad", "baad", "good", " BAD"], [4, 2, 1, 3]
    with refused("class", "counts as negative: baad, good"):
        gw.roc(*cases, positive="bad")
    assert gw.roc(*cases, positive="bad", accept="class").auc.value == 1


def test_none_is_an_outcome_only_where_it_is_the_other_one():
    assert gw.roc(["severe", "none"], [2, 1], positive="severe").to_dict()["cases"] == 2
    assert gw.roc(["bad", "none", "good"], [2, 3, 1], positive="bad").to_dict()["unknown_outcomes"] == 1


def test_every_way_to_say_low():
    truth, scores, _ = sample(1)
    cases = pd.DataFrame({"y": truth, "s": -scores, "up": scores})
    curves = [
        gw.roc(truth, -scores, positive=True, low=True),
        gw.roc("y", "s:low", positive=True, cases=cases),
        gw.roc(cases["y"], cases[["s", "up"]], positive=True, low="s").scores["s"],
        gw.roc(truth, {"s:low": -scores}, positive=True).scores["s"],
    ]
    expected = gw.roc(truth, scores, positive=True).to_frame().with_columns(-pl.col("threshold"))
    assert all(curve.to_frame().equals(expected) for curve in curves)


def test_missing_values_are_counted_and_every_score_uses_the_same_cases():
    scores = {"a": [5, 4, None, 2, 1, 9], "b": [None, 4, 3, 2, 1, None]}
    result = gw.roc([1, 1, 0, 0, 0, None], scores, positive=1)
    summary = result.to_dict()
    assert (summary["cases"], summary["missing_scores"], summary["unknown_outcomes"]) == (5, 2, 1)
    # The one case without "a" is negative, so it joins the lowest scores, and the ranking stays perfect.
    assert summary["scores"]["a"]["auc"]["value"] == 1


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ([1, 2], {}, "one value per case"),
        (np.ones((3, 2)), {}, "shape"),
        ([1, np.inf, 2], {}, "infinite"),
        ([np.nan] * 3, {}, "no case has"),
        ({}, {}, "from 1 to"),
        ([3, 2, 1], {"low": "other"}, "not one of the scores"),
        ([3, 2, 1], {"weight": [1, -1, 1]}, "negative"),
        ([3, 2, 1], {"resamples": 5}, "--resamples"),
        ([3, 2, 1], {"prior": {7: 0.5}}, "not a class"),
        ([3, 2, 1], {"false_positive_rate": 5}, "Did you mean 5%"),
        ([3, 2, 1], {"false_positive_rate": 0.1, "false_negative_rate": 0.1}, "Give one of"),
    ],
)
def test_bad_input_is_refused(scores, options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.roc([1, 0, 0], scores, positive=1, **options)


def test_charts_draw_the_frames_numbers():
    result = gw.roc(FAWCETT, {"$_a": FAWCETT_SCORES}, positive="p")
    for curve, columns in [
        (result, ["false_positive_rate", "true_positive_rate"]),
        (result.hull(), ["false_positive_rate", "true_positive_rate"]),
        (result.precision_recall(), ["recall", "precision"]),
        (result.cost_curve(), ["probability_cost", "normalised_cost"]),
        (result.net_benefit(), ["risk", "net_benefit"]),
    ]:
        ax = Figure().subplots()
        assert curve.plot(ax) is ax
        (line,) = (line for line in ax.lines if line.get_label().startswith(r"\$_a"))
        np.testing.assert_allclose(line.get_xydata(), curve.to_frame().select(columns).drop_nulls())
        assert "$_a" in repr(curve)
