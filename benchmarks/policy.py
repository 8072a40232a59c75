"""A stated policy: four mixed limits on a large batch against HiGHS, and a ratio on adult against two peers.

Run: python -m benchmarks.policy [batch | fairness]      The second needs fairlearn and oxonfair.
"""

import sys
import warnings
from importlib.util import find_spec

import numpy as np
import polars as pl

import gainwise as gw
from benchmarks.harness import process_peak_mb, seconds, show, show_speedup
from tests.support import shared_task

SLOPES = np.array([[0.2, 0, 0.19], [-0.6, 0, -0.1]])
FEES = np.array([0, 0, 40])
LIMITS = [
    "sum(amount if approve) <= 1500 per case",
    "share(bad if approve) <= 6%",
    "ratio(approve by sex) >= 80%",
    "share(review) <= 10%",
]
SPLITS = 5
BOUNDS = (0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0)


def synthetic_batch(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    female = random.random(rows) < 0.4
    sex = pl.Series(["male", "female"]).gather(female.astype(int))
    return pl.DataFrame({"bad": random.beta(1 + female / 2, 8), "amount": random.lognormal(8, 0.6, rows), "sex": sex})


def decide(cases: pl.DataFrame) -> gw.Decisions:
    cells = [[f"{slope} * amount - {fee}" for slope, fee in zip(row, FEES, strict=True)] for row in SLOPES]
    rows = (dict(zip(("approve", "decline", "review"), row, strict=True)) for row in cells)
    return gw.decide(
        cases.select("bad"), gw.Gains(dict(zip(("good", "bad"), rows, strict=True))), cases=cases, limit=LIMITS
    )


def highs_bound(cases: pl.DataFrame) -> float:
    """The whole programme's optimum a case, by HiGHS's quickest settings for it."""
    from scipy.optimize import linprog
    from scipy.sparse import csr_array, eye_array, kron

    bad, amount, female = cases["bad"].to_numpy(), cases["amount"].to_numpy(), (cases["sex"] == "female").to_numpy()
    gains = amount[:, None] * (np.column_stack([1 - bad, bad]) @ SLOPES) - FEES
    f, m, rows = female / female.mean(), ~female / (~female).mean(), len(bad)
    usage = [np.outer(own, [1, 0, 0]) for own in (amount, bad - 0.06, 0.8 * m - f, 0.8 * f - m)]
    usage = csr_array(np.array([*usage, np.outer(np.ones(rows), [0, 0, 1])]).reshape(5, -1))
    once, quotas = kron(eye_array(rows), np.ones((1, 3))), [1500 * rows, 0, 0, 0, rows // 10]
    found = linprog(-gains.ravel(), usage, quotas, once, np.ones(rows), method="highs-ipm", options={"presolve": False})
    return -found.fun / rows


def batch() -> None:
    cases, bounds = synthetic_batch(100_000), []
    found, ours = decide(cases), seconds(lambda: decide(cases))
    highs = seconds(lambda: bounds.append(highs_bound(cases)), 1)
    binding = f"{sum(each['price'] > 0 for each in found.limits)} of the limits bind"
    show_speedup("four mixed limits: 100,000 cases against HiGHS", ours, highs, at_least=10)
    show(
        "four mixed limits: % short of its bound",
        100 * (1 - found.expected_gain.mean() / bounds[0]),
        binding,
        at_most=0.1,
    )
    peak = process_peak_mb([sys.executable, "-m", "benchmarks.policy", "million"])
    show("four mixed limits: peak MB for 1,000,000 cases", peak, at_most=1000)


def one_split(cases: pl.DataFrame, seed: int, cells: np.ndarray) -> dict[str, tuple[float, ...]]:
    """By peer: its ratio and gain on the test third, then ours at that ratio, from the same model.

    The model learns from one third, and thresholds or prices are set on another. `cells[class, action]` are the gains.
    """
    from fairlearn.postprocessing import ThresholdOptimizer
    from oxonfair import DataDict, FairPredictor, group_metrics
    from sklearn.ensemble import HistGradientBoostingClassifier

    columns = cases.drop("y").with_columns(pl.col(pl.String).rank("dense")).to_numpy().astype(float)
    texts = [kind == pl.String for kind in cases.drop("y").dtypes]
    y, sex = cases["y"].to_numpy(), cases["sex"].to_numpy()
    train, tune, test = np.array_split(np.random.default_rng(seed).permutation(len(y)), 3)
    model = HistGradientBoostingClassifier(categorical_features=texts, random_state=0).fit(columns[train], y[train])

    def judged(actions: np.ndarray) -> tuple[float, float]:
        rates = [actions[sex[test] == name].mean() for name in ("Female", "Male")]
        return rates[0] / rates[1], cells[y[test], actions.astype(int)].mean()

    fair = FairPredictor(model, DataDict(y[tune], columns[tune], sex[tune]))
    utility = group_metrics.Utility(
        [cells[1, 1], cells[0, 1], cells[1, 0], cells[0, 0]], "gain", greater_is_better=True
    )
    fair.fit(utility, group_metrics.disparate_impact, 0.8)
    peers = {"OxonFair": judged(np.asarray(fair.predict(DataDict(y[test], columns[test], sex[test]))))}
    if np.array_equal(cells, np.eye(2)):
        # It maximises accuracy alone, and bounds a difference of shares: 0.04 is a ratio near 80% here.
        options = {"estimator": model, "prefit": True, "predict_method": "predict_proba", "tol": 0.04}
        chosen = ThresholdOptimizer(**options).fit(columns[tune], y[tune], sensitive_features=sex[tune])
        peers["fairlearn"] = judged(chosen.predict(columns[test], sensitive_features=sex[test], random_state=0))
    gains = gw.Gains({c: {a: float(cells[c, a]) for a in (0, 1)} for c in (0, 1)})
    scored = cases.with_columns(p=model.predict_proba(columns)[:, 1])
    rule = gw.fit(scored[tune], truth="y", gains=gains, probability={1: "p"})
    limited = (
        rule.revise(scored[tune].drop("y"), limit=f"ratio(action == 1 by sex) >= {x}", on_average=True) for x in BOUNDS
    )
    curve = np.array(sorted(judged(each.decide(scored[test]).action.to_numpy()) for each in limited)).T
    return {name: (ratio, gain, np.interp(ratio, *curve)) for name, (ratio, gain) in peers.items()}


def fairness() -> None:
    if not all(map(find_spec, ("fairlearn", "oxonfair"))):
        print("Skipped: install fairlearn and oxonfair.")
        return
    warnings.simplefilter("ignore")
    cases, truth, _ = shared_task("adult")
    cases = cases.with_columns(pl.col(pl.String).fill_null("?"), y=pl.col(truth).str.contains(">").cast(int)).drop(
        truth
    )
    for aim, cells in {
        "accuracy": np.eye(2),
        "a miss costs 3, a false alarm 1": np.array([[0.0, -1], [-3, 0]]),
    }.items():
        splits = [one_split(cases, seed, cells) for seed in range(SPLITS)]
        for peer in splits[0]:
            ratio, theirs, gain = np.array([split[peer] for split in splits]).T
            error = (gain - theirs).std(ddof=1) / SPLITS**0.5
            detail = f"{gain.mean():.4f} against {theirs.mean():.4f} at ratio {ratio.mean():.3f}; error {error:.2g}"
            show(f"adult, {aim}: lead over {peer}", (gain - theirs).mean(), detail, at_least=0)


if __name__ == "__main__":
    if "million" in sys.argv:
        decide(synthetic_batch(1_000_000))
    else:
        for part in (batch, fairness):
            if part.__name__ in sys.argv or not {"batch", "fairness"} & set(sys.argv):
                part()
