"""Synthetic models with every kind of term, built by hand so that tests know what is in them."""

from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from gainwise import Rule
from gainwise._api.gains import table_of
from gainwise._core.limit_report import LimitReport
from gainwise._core.limits import read_limits
from gainwise._models.binning.bins import FIRST_BIN, Bins
from gainwise._models.model import Model
from gainwise._models.network.network import Network, Signal, on_grid
from gainwise._models.terms import Cells, Lookup, Split, Tree
from gainwise._optimize.pricing import Branch
from gainwise._policies.bands import Bands
from gainwise._policies.bayes import BayesPolicy
from gainwise._rule.data import Recipe, RuleData

COLUMNS = (
    Bins("debt", "number", edges=(-1.0, -0.25, 0.25, 1.0)),
    Bins("owner", "boolean", edges=(0.5,)),
    Bins("region", "text", categories=("north", "south", "west")),
    Bins("amount", "number", edges=(1050.0, 2550.0, 4050.0)),
)


def random_tree(random, columns, class_count, leaf_count):
    children = [[None, None]]
    for position in range(1, leaf_count - 1):
        free = [(pair, side) for pair in children for side in (0, 1) if pair[side] is None]
        pair, side = free[random.integers(len(free))]
        pair[side] = position
        children.append([None, None])
    leaves, splits = iter(random.permutation(leaf_count).tolist()), []
    for pair in children:
        column = int(random.integers(len(columns)))
        size = columns[column].size
        up_to = 0 if columns[column].kind == "text" else int(random.integers(FIRST_BIN, size - 1))
        also = np.flatnonzero(random.random(FIRST_BIN if up_to else size) < 0.5).tolist()
        splits.append(Split(column, up_to, tuple(also), *(~next(leaves) if side is None else side for side in pair)))
    values, shares = random.normal(0, 0.3, leaf_count), random.dirichlet(np.ones(leaf_count))
    return Tree(int(random.integers(class_count)), tuple(splits), tuple(values.tolist()), tuple(shares.tolist()))


def random_network(random, columns, class_count, units=5):
    read = [*range(len(columns)), 0]
    signals = tuple(Signal(at, on_grid(random.normal(size=columns[at].size), 7)) for at in read)
    shapes = (len(read), units), units, (units, class_count)
    return Network(signals, *(on_grid(random.normal(0, 0.5, shape), 8) for shape in shapes))


def random_model(seed=0, class_count=2, trees=6):
    random = np.random.default_rng(seed)
    lookups = [Lookup(column, random.normal(0, 0.5, (COLUMNS[column].size, class_count))) for column in (0, 2, 0, 1)]
    cells = Cells((1, 2), np.array([[2, 2], [2, 4], [3, 3]]), random.normal(size=(3, class_count)))
    forest = [random_tree(random, COLUMNS, class_count, int(random.integers(2, 33))) for _ in range(trees)]
    prior = random.dirichlet(np.full(class_count, 5.0))
    network = random_network(random, COLUMNS, class_count)
    return Model(COLUMNS, np.log(prior), (*lookups, cells, *forest, network), prior)


def random_codes(seed, cases, columns=COLUMNS):
    random = np.random.default_rng(seed)
    return [random.integers(bins.size, size=cases).astype(np.uint8) for bins in columns]


def rule_of(model, gains, *branches, at_most=None, worst_prior=None, bands=None):
    """`branches` are (until, each limit's price) or (until, prices, class weights); without any, the Bayes rule."""
    table = table_of(gains)
    limits = read_limits(table, at_most=at_most, minimax=worst_prior is not None)
    ways = [
        Branch(until, np.array(prices, float), np.array(weights[0] if weights else np.ones(len(table.classes))))
        for until, prices, *weights in branches
    ]
    policy = BayesPolicy(table, limits, tuple(ways)) if ways else BayesPolicy(table)
    policy = policy if bands is None else Bands.of(table, model, model.columns[0], bands)
    report = replace(LimitReport.of(limits, limits.bounds, ways[0].prices), worst_prior=worst_prior) if ways else None
    return Rule(RuleData(model, policy, Recipe("outcome", "auto", "made by hand", 600, 0, 7, "0"), report))


def scorecard(*columns_and_log_odds):
    """Two classes, with each bin's log odds for the second."""
    columns = tuple(bins for bins, _ in columns_and_log_odds)
    tables = (np.column_stack([np.zeros(len(odds)), odds]) for _, odds in columns_and_log_odds)
    return Model(columns, np.zeros(2), tuple(Lookup(*entry) for entry in enumerate(tables)), np.full(2, 0.5))


def awkward_cases():
    """Every combination of missing values, unseen categories and values on and beside bin edges."""
    debts = [None, float("nan"), -1.0, np.nextafter(-1.0, -2).item(), 0.25, np.nextafter(0.25, 0).item(), 1e300]
    rows = product(debts, [True, False, None], ["south", " NORTH ", "mars", "", None], [1050, 1049, 9000])
    return pl.DataFrame(list(rows), schema=[bins.name for bins in COLUMNS], orient="row")
