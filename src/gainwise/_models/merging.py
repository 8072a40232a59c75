"""Several weighted models as one compact model: one set of bins and one lookup for each column."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN, Bins
from gainwise._models.model import Model
from gainwise._models.network.network import Network, Signal
from gainwise._models.terms import Lookup, Split, Term, Tree

_DECIMALS = 6
_MOST_IDLE_CATEGORIES = 250


def merged(
    members: Sequence[tuple[float, Model]], intercept: FloatVector, prior: FloatVector, places: Sequence[int]
) -> Model:
    """`intercept` plus the members' weighted terms. Column `i` moves to `places[i]`."""
    used = [_used(model) if weight else {} for weight, model in members]
    columns = [
        _union([(model.columns[at], needs.get(at, set())) for (_, model), needs in zip(members, used, strict=True)])
        for at in range(len(places))
    ]
    tables: dict[int, FloatMatrix] = {}
    trees = []
    networks = []
    for weight, model in (member for member in members if member[0]):
        sources = [source_bins(new, old) for new, old in zip(columns, model.columns, strict=True)]
        for term in model.terms:
            if isinstance(term, Lookup):
                tables[term.column] = tables.get(term.column, 0.0) + weight * term.values[sources[term.column]]
            elif isinstance(term, Tree):
                splits = tuple(_moved(split, sources[split.column], places[split.column]) for split in term.splits)
                leaves = tuple(round(weight * value, _DECIMALS) for value in term.leaves)
                shares = tuple(float(f"{share:.4g}") for share in term.leaf_shares)
                trees.append(Tree(term.true_class, splits, leaves, shares))
            elif isinstance(term, Network) and term.biases.size:
                signals = (Signal(places[column], values[sources[column]]) for column, values in term.signals)
                networks.append(replace(term.scaled(weight), signals=tuple(signals)))
    rounded = {column: np.round(table, _DECIMALS) + 0.0 for column, table in sorted(tables.items())}
    lookups = [Lookup(places[column], table) for column, table in rounded.items() if table.any()]
    terms: tuple[Term, ...] = (*lookups, *trees, *networks)
    return Model(tuple(columns[column] for column in np.argsort(places)), intercept, terms, prior)


def _used(model: Model) -> dict[int, set[int]]:
    """For each column, the positions of the edges or categories that make some difference."""
    used: dict[int, set[int]] = defaultdict(set)

    def add_table(column: int, values: FloatMatrix) -> None:
        changes = values[FIRST_BIN:] if model.columns[column].kind == "text" else np.diff(values[FIRST_BIN:], axis=0)
        used[column].update(np.flatnonzero(changes.any(axis=1)).tolist())

    for term in model.terms:
        if isinstance(term, Lookup):
            add_table(term.column, term.values)
        elif isinstance(term, Network):
            for column, values in term.signals:
                add_table(column, values[:, None])
        elif isinstance(term, Tree):
            for split in term.splits:
                used[split.column].update(code - FIRST_BIN for code in (split.up_to, *split.also))
    return used


def _union(versions: list[tuple[Bins, set[int]]]) -> Bins:
    first = max((bins for bins, _ in versions), key=lambda bins: len(bins.categories))
    if first.kind == "text":
        # The trees have every category that any member has. Idle ones stay if they are few, lest they pass for unknown.
        keep = len(first.categories) <= _MOST_IDLE_CATEGORIES or any(used for _, used in versions)
        return first if keep else replace(first, categories=())
    if first.kind == "boolean":
        return first
    edges = {bins.edges[at] for bins, used in versions for at in used if 0 <= at < len(bins.edges)}
    return replace(first, edges=tuple(sorted(edges)))


def source_bins(new: Bins, old: Bins) -> IntVector:
    """For each new bin, an old one that scores the same."""
    if new.kind == "text":
        known = old.of_spellings([*new.categories])
        return np.arange(new.size) if new == old else np.concatenate([[UNSEEN_BIN, MISSING_BIN], known])
    return np.concatenate([[UNSEEN_BIN, MISSING_BIN], old.of_numbers(np.array([-np.inf, *new.edges]))])


def _moved(split: Split, sources: IntVector, place: int) -> Split:
    up_to = int(sources.searchsorted(split.up_to, side="right")) - 1
    return Split(place, up_to, split.also, split.left, split.right)
