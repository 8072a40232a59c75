"""Limits: a large batch against HiGHS on the whole programme, and how often a guarantee is broken.

Run: python -m benchmarks.limits [batch | guarantee]
"""

import sys
import warnings

import numpy as np
from scipy.special import softmax

import gainwise as gw
from benchmarks.harness import process_peak_mb, seconds, show, show_speedup
from tests.programmes import whole_programme

CLASSES = ("good", "late", "bad")
ACTIONS = ("approve", "decline", "review", "secure")
SLOPES = np.array([[0.2, 0, 0.19, 0.12], [0.02, 0, 0.05, 0.08], [-0.6, 0, -0.06, -0.2]])
FEES = np.array([0, 0, 40, 25])
LIMITS = {
    "two capacities": {"review": 0.1, "secure": 0.05},
    "a capacity and an error rate": {"review": 0.1, "bad:approve": 0.05},
}


def synthetic_batch(rows: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    return softmax(random.normal([2, 0, 0], 1, (rows, 3)), axis=1), random.lognormal(8, 0.6, rows)


def decide(probabilities: np.ndarray, amount: np.ndarray, at_most: dict[str, float]) -> gw.Decisions:
    cells = [[f"{slope} * amount - {fee}" for slope, fee in zip(row, FEES, strict=True)] for row in SLOPES]
    gains = gw.Gains({name: dict(zip(ACTIONS, row, strict=True)) for name, row in zip(CLASSES, cells, strict=True)})
    return gw.decide(probabilities, gains, classes=CLASSES, cases={"amount": amount}, at_most=at_most)


def highs_bound(cases: tuple[np.ndarray, np.ndarray], at_most: dict[str, float]) -> float:
    """The whole programme's optimum, by HiGHS's quickest settings for it: with presolve it takes minutes."""
    probabilities, cells, quotas = cases[0], SLOPES * cases[1][:, None, None] - FEES, []
    for key, share in at_most.items():
        true_class, _, action = key.rpartition(":")
        c = CLASSES.index(true_class) if true_class else None
        quotas.append((ACTIONS.index(action), c, share * (len(cells) if c is None else probabilities[:, c].sum())))
    return whole_programme(probabilities, cells, quotas, method="highs-ipm", options={"presolve": False})


def batch(name: str) -> None:
    at_most, small, large = LIMITS[name], synthetic_batch(100_000), synthetic_batch(1_000_000)
    ours, bounds = seconds(lambda: decide(*small, at_most)), []
    highs = seconds(lambda: bounds.append(highs_bound(small, at_most)), 1)
    show_speedup(f"{name}: 100,000 cases against HiGHS", ours, highs, at_least=10)
    decisions = decide(*small, at_most)
    average_case = np.ptp(decisions.expected_gains.to_numpy(), axis=1).mean()
    shortfall = bounds[0] - decisions.expected_gain.sum()
    show("  short of the bound, in average cases", shortfall / average_case, at_most=2)
    million = seconds(lambda: decide(*large, at_most), 2)
    show("  time for 1,000,000 over time for 100,000", million / ours, f"{million:.3g} s", at_most=15)
    script = f"from benchmarks.limits import *; decide(*synthetic_batch(1_000_000), LIMITS[{name!r}])"
    show("  peak MB of a process that decides 1,000,000", process_peak_mb([sys.executable, "-c", script]), at_most=1000)


def true_rates(name: str, ill: int, at_most: dict[str, float], runs: int, step: float = 0.01) -> np.ndarray:
    """Fit on many synthetic samples, and work out each rule's true error rates from the known densities."""
    losses = {"ill": {"treat": 0, "discharge": 3, "refer": 0.8}, "well": {"treat": 2, "discharge": 0, "refer": 0.8}}
    gains, grid = gw.Gains.from_losses(losses), np.arange(-6, 8, 0.01)
    draws = (np.arange(50) + 0.5) / 50
    everyone = {"score": np.repeat(np.round(grid / step) * step, len(draws)), "u": np.tile(draws, len(grid))}
    density = {
        c: np.repeat(softmax(-((grid - mean) ** 2) / 2), len(draws)) / len(draws)
        for c, mean in (("ill", 1.5), ("well", 0))
    }
    limited = [key.split(":") for key in at_most if ":" in key]
    rates = np.empty((runs, len(limited)))
    for run in range(runs):
        truth = np.repeat(["ill", "well"], [2 * ill, 4 * ill])
        score = np.round(np.random.default_rng(run).normal(1.5 * (truth == "ill")) / step) * step
        options = {"score": "score", "at_most": at_most, "confidence": 0.95, "folds": 0, "seed": run}
        rule = gw.fit({"score": score, "truth": truth}, truth="truth", gains=gains, **options)
        # The grid is spread evenly on purpose, unlike the training scores.
        actions = rule.decide(everyone, draw="u", accept="range").action
        rates[run] = [density[c] @ (actions == action).to_numpy() for c, action in limited]
    broken = (rates > [share for key, share in at_most.items() if ":" in key]).any(axis=1).mean()
    error = 2 * np.sqrt(0.05 * 0.95 / runs)
    detail = f"{runs} runs; mean rates {np.round(100 * rates.mean(axis=0), 2).tolist()}%"
    show(f"{name}: % of runs that break the guarantee", 100 * broken, detail, at_most=round(100 * (0.05 + error), 1))
    return rates


def guarantee() -> None:
    miss = {"ill:discharge": 0.05}
    rates = true_rates("2,000 held-out ill", 2000, miss, 300)
    show("  mean miss rate, %", 100 * rates.mean(), at_least=3.5)
    true_rates("59 held-out ill", 59, miss, 300)
    true_rates("tied scores", 300, miss, 300, step=1)
    true_rates("two error rates", 500, miss | {"well:treat": 0.03}, 60)
    true_rates("beside a capacity", 500, miss | {"refer": 0.1}, 60)


if __name__ == "__main__":
    warnings.simplefilter("ignore", gw.GainwiseWarning)
    if "guarantee" not in sys.argv:
        for limits in LIMITS:
            batch(limits)
    if "batch" not in sys.argv:
        guarantee()
