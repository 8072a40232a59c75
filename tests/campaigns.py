"""Synthetic cases in which the action changes the outcome, with the chances that made them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

import gainwise as gw

TABLE = {"stay": {"none": 100, "offer": 95}, "leave": {"none": 0, "offer": -5}}
GAINS = gw.Gains(TABLE)


@dataclass
class Campaign:
    cases: pl.DataFrame
    leaves: np.ndarray  # the true chance, by case and action

    @property
    def gains(self):
        return 100 * (1 - self.leaves) - [0, 5]

    def earned(self, actions):
        offered = np.asarray(actions.cast(pl.String)) == "offer"
        return self.gains[np.arange(len(offered)), offered.astype(int)].mean()

    def worth(self, rule, **options):
        return self.earned(rule.decide(self.cases, **options).action)


def two_groups(columns):
    """30% and 50% leave if left alone, and 10% and 60% after an offer."""
    return np.where((columns["group"] == "first")[:, None], [0.3, 0.1], [0.5, 0.6])


def no_effect(columns):
    return np.tile(1 / (1 + np.exp(0.5 + (columns["age"] - 45) / 12)), (2, 1)).T


def crossed(columns):
    """The offer helps the young who spend much and the old who spend little, and it harms the others."""
    effect = -0.9 * np.sign(45 - columns["age"]) * (columns["spend"] - 50) / 29 - 0.3 * (columns["spend"] - 50) / 29
    return 1 / (1 + np.exp(0.4 - np.column_stack([0 * effect, effect])))


def by_age(columns):
    return 0.1 + 0.8 / (1 + np.exp((columns["age"] - 45) / 8))


def campaign(rows, seed, leaves=two_groups, offered=lambda columns: 0.5):
    random = np.random.default_rng(seed)
    columns = {
        "group": random.choice(["first", "second"], rows),
        "age": random.uniform(20, 70, rows).round(1),
        "spend": random.uniform(0, 100, rows).round(2),
        "region": random.choice(["north", "south", "east", "west"], rows),
    }
    chances = leaves(columns)
    chance = np.broadcast_to(offered(columns), rows)
    got = random.random(rows) < chance
    left = random.random(rows) < chances[np.arange(rows), got.astype(int)]
    columns |= {"got": np.where(got, "offer", "none"), "chance": np.where(got, chance, 1 - chance)}
    return Campaign(pl.DataFrame(columns | {"outcome": np.where(left, "leave", "stay")}), chances)


def fit(cases, **options):
    cases = cases.cases if isinstance(cases, Campaign) else cases
    ignore = [] if "propensity" in options or "chance" not in cases.columns else ["chance"]
    return gw.fit(cases, **{"truth": "outcome", "gains": GAINS, "taken": "got", "ignore": ignore, "folds": 3} | options)
