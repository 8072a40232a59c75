"""Stated knowledge for tests: small synthetic problems, their full tables, and cases drawn from them."""

import itertools
import math
from fractions import Fraction
from statistics import NormalDist

import numpy as np
import polars as pl

import gainwise as gw
from tests.support import without_warnings

LOSSES = gw.Gains.from_losses({"ill": {"treat": 0, "discharge": 1000}, "well": {"treat": 200, "discharge": 0}})


def binary(sensitivity, false_positive_rate):
    hit, alarm = Fraction(str(sensitivity)), Fraction(str(false_positive_rate))
    return {"positive": {"ill": hit, "well": alarm}, "negative": {"ill": 1 - hit, "well": 1 - alarm}}


CLINIC = {"strip": binary(0.9, 0.3), "blood": binary(0.8, 0.1), "scan": binary(0.95, 0.02)}


def random_gains(random, classes=None):
    cells = random.integers(-5, 3, (classes or random.integers(2, 4), random.integers(2, 5)))
    for c, row in enumerate(cells):
        row[(c + 1) % len(row)] += 4
    with without_warnings():
        return gw.Gains({f"c{c}": {f"a{a}": cell for a, cell in enumerate(row)} for c, row in enumerate(cells)})


def random_shares(random, size, least=0):
    counts = random.integers(least, 5, size)
    counts[random.integers(size)] += 1
    return [Fraction(int(count), int(counts.sum())) for count in counts]


def random_prior(random, classes):
    return dict(zip(classes, random_shares(random, len(classes), 1), strict=True))


def random_evidence(random, classes, tests=None):
    """With zeros, and with the classes in another order than the gains'."""
    found = {}
    for test in range(tests or random.integers(1, 4)):
        size = random.integers(2, 4)
        shares = {name: random_shares(random, size) for name in reversed(classes)}
        found[f"t{test}"] = {f"r{r}": {name: row[r] for name, row in shares.items()} for r in range(size)}
    return found


def random_limits(random, gains):
    """They leave the first action free, so they can always be met."""
    keys = [key for action in gains.actions[1:] for key in (action, *((name, action) for name in gains.classes))]
    return {keys[at]: int(random.integers(0, 5)) / 10 for at in random.integers(len(keys), size=random.integers(1, 4))}


def expanded(tests, classes):
    """{class: {combination: likelihood}}"""
    combinations = list(itertools.product(*([(name, result) for result in rows] for name, rows in tests.items())))
    return {
        c: {", ".join(map(" ".join, each)): math.prod(tests[t][r][c] for t, r in each) for each in combinations}
        for c in classes
    }


def simulated(tests, prior, rows, seed=0):
    """Synthetic cases, with their class in the column `outcome`. A normal test is {class: NormalDist}."""
    random, classes = np.random.default_rng(seed), list(prior)
    truth = random.choice(len(classes), rows, p=[float(share) for share in prior.values()])
    columns = {"outcome": np.array(classes)[truth]}
    for name, stated in tests.items():
        if isinstance(next(iter(stated.values())), NormalDist):
            means, deviations = np.array([(stated[c].mean, stated[c].stdev) for c in classes])[truth].T
            columns[name] = random.normal(means, deviations)
        else:
            ends = np.array([[row[c] for row in stated.values()] for c in classes], dtype=float).cumsum(axis=1)
            columns[name] = np.array(list(stated))[(random.random((rows, 1)) >= ends[truth, :-1]).sum(axis=1)]
    return pl.DataFrame(columns)
