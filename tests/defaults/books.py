"""Two synthetic businesses, so that each mistake is tried on one that its check was not written for."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

import gainwise as gw
from tests.checks.books import GAINS, book

ROW = pl.int_range(pl.len())


def patients(rows, seed=0, worse=0.0):
    random = np.random.default_rng(seed)
    age, marker = random.integers(20, 90, rows), random.lognormal(0, 0.5, rows).round(3)
    ward, smoker = random.choice(["east", "west", "acute"], rows), random.random(rows) < 0.3
    log_odds = -2.4 + worse + 0.03 * (age - 55) + 2.2 * np.log(marker) + (ward == "acute") + 0.7 * smoker
    ill = random.random(rows) < 1 / (1 + np.exp(-log_odds))
    columns = {"age": age, "marker": marker, "ward": ward, "smoker": smoker}
    return pl.DataFrame(
        columns | {"pulse": random.normal(75, 9, rows).round(1), "outcome": np.where(ill, "ill", "well")}
    )


@dataclass(frozen=True, eq=False)
class Business:
    cases: object
    gains: gw.Gains
    rare: str
    common: str
    lenient: str  # the action that is best for the common class
    strict: str
    number: str  # its strongest column, in which more means riskier
    text: str

    @property
    def is_rare(self):
        return pl.col("outcome") == self.rare

    def fit(self, cases=None, **options):
        cases = self.cases(3000) if cases is None else cases
        return gw.fit(cases, **{"truth": "outcome", "gains": self.gains, "model": "additive"} | options)

    @cache  # noqa: B019
    def rule(self):
        return self.fit()

    def earned(self, rule, cases, **options):
        """By a recount of what `decide` does."""
        return gw.evaluate("outcome", rule.decide(cases, **options).action, self.gains, cases=cases).gain.value


LENDER = Business(book, GAINS, "bad", "good", "approve", "decline", "debt_ratio", "purpose")
CLINIC = Business(
    patients,
    gw.Gains.from_losses(
        {"well": {"discharge": 0, "admit": 2, "review": 0.6}, "ill": {"discharge": 10, "admit": 0, "review": 3}}
    ),
    *("ill", "well", "discharge", "admit", "marker", "ward"),
)
