from itertools import combinations, pairwise

import numpy as np
import pytest

from gainwise._models.binning.round_cuts import round_cuts, roundest
from gainwise._models.scorecard.step_functions import best_steps, with_trend


def cost(values, weights, cuts, price):
    parts = [slice(*ends) for ends in pairwise([0, *cuts, len(values)])]
    means = [np.average(values[part], weights=weights[part]) for part in parts]
    errors = (weights[part] @ (values[part] - mean) ** 2 / 2 for part, mean in zip(parts, means, strict=True))
    return sum(errors) + price * len(parts), means


@pytest.mark.parametrize("seed", range(20))
def test_steps_are_the_best_of_all_that_are_large_enough(seed):
    random = np.random.default_rng(seed)
    values, weights, sizes = random.normal(size=9), random.uniform(0.1, 3, 9), random.integers(1, 6, 9) * 1.0
    allowed = (
        cuts
        for count in range(4)
        for cuts in combinations(range(1, 9), count)
        if np.add.reduceat(sizes, [0, *cuts]).min() >= 5
    )
    found = np.flatnonzero(np.diff(best_steps(values, weights, sizes, 4, 5, np.full(9, 0.3)))) + 1
    assert tuple(found) == min(allowed, key=lambda cuts: cost(values, weights, cuts, 0.3)[0])


@pytest.mark.parametrize("seed", range(30))
def test_a_peak_is_the_best_of_all_that_turn_once(seed):
    random = np.random.default_rng(seed)
    values, weights = random.normal(size=7), random.uniform(0.1, 3, 7)
    every = (cost(values, weights, cuts, 0) for count in range(7) for cuts in combinations(range(1, 7), count))
    best = min(error for error, means in every if (np.diff(np.sign(np.diff(means))) <= 0).all())
    assert weights @ (with_trend(values, weights, ["peak"]) - values) ** 2 / 2 == pytest.approx(best)


@pytest.mark.parametrize(
    ("above", "up_to", "wanted"),
    [(23_400, 26_100, 25_000), (0.27, 0.31, 0.3), (-0.2, 3, 0), (0, 1, 1), (-7.3, -6.9, -7), (1e-9, 2.5e-9, 2e-9)],
)
def test_the_roundest_number_in_a_range(above, up_to, wanted):
    assert roundest(above, up_to, up_to) == wanted


def test_cuts_are_round_and_leave_no_bin_empty():
    values = np.random.default_rng(0).lognormal(10, 1, 5_000)
    cuts = round_cuts(values, np.empty(0))
    assert all(cut == float(f"{cut:.3g}") for cut in cuts)
    assert np.bincount(np.searchsorted(cuts, values, side="right")).min() > 0
    assert round_cuts(np.array([1.0, np.nextafter(1, 2), np.nan]), np.empty(0)) == (np.nextafter(1, 2),)
