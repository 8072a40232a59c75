"""Point-based value iteration (Pineau, Gordon and Thrun, 2003): grow a policy graph where cases are likely to be."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from gainwise._base.arrays import IntMatrix, IntVector
from gainwise._models.latent.mixture import normalise
from gainwise._policies.sequential.graph import Alphas, BeliefPoints, Graph

_PASSES = 3
_POINTS = 32  # that are backed up at each depth, in each pass
_WALKERS = 600
_EXPLORING = 0.15  # the chance that a walker orders a test at random
_OVERSHOOT = 2  # how many tests a walker orders after the plan would stop, to find those that pay only together
_MOST_ENTRIES = 32
_FEWEST_FOR_ENTRY = 10


def grow_graph(alphas: Alphas, start: BeliefPoints, results: IntMatrix, order: Sequence[int], seed: int) -> Graph:
    """`results[case, column]` are the bins that the tests would give, and `order` ranks the tests for a first plan."""
    random = np.random.default_rng(seed)
    ranked = np.concatenate([np.flatnonzero(alphas.prices.test_of == test) for test in order])
    if not len(open_cases := np.flatnonzero(alphas.undecided(start))):
        return Graph((), {})
    for number in range(_PASSES + 1):
        rows = random.permutation(open_cases)[:_WALKERS]
        levels = _walk(alphas, start.take(rows), results[rows], ranked, random, follow=number > 0)
        for points in reversed(levels):
            _improve(alphas, _distinct(points, random))
    rows = open_cases[: 3 * _WALKERS]
    return _finished(alphas, start.take(rows), results[rows], ranked)


def _walk(
    alphas: Alphas,
    points: BeliefPoints,
    results: IntMatrix,
    ranked: IntVector,
    random: np.random.Generator | None,
    *,
    follow: bool,
) -> list[BeliefPoints]:
    """The undecided cases after each number of columns. Without `random`, they keep strictly to the graph."""
    levels = []
    beyond = np.zeros(len(points), dtype=np.intp)
    test_of = alphas.prices.test_of
    firsts = alphas.prices.first_columns
    column = np.full(len(points), len(test_of) - 1)
    while len(points):
        levels.append(points)
        is_open = points.known[:, None] >> ranked & 1 == 0
        in_order = ranked[is_open.argmax(axis=1)]
        chosen = alphas.columns[alphas.best_nodes(points)] if follow else in_order
        unfinished = np.append(np.diff(test_of) == 0, False)[column]
        beyond += (chosen < 0) & ~unfinished
        chosen = np.where(chosen < 0, in_order, chosen)
        if random is not None and follow:
            any_open = ranked[(random.random(is_open.shape) * is_open).argmax(axis=1)]
            chosen = np.where(random.random(len(points)) < _EXPLORING, any_open, chosen)
        # A test gives all of its columns, one after the other.
        column = np.where(unfinished, column + 1, firsts[test_of[chosen]])
        points = _told(alphas, points, results, column)
        going = alphas.undecided(points) & (beyond <= (0 if random is None else _OVERSHOOT))
        points = points.take(going)
        results = results[going]
        column = column[going]
        beyond = beyond[going]
    return levels


def _told(alphas: Alphas, points: BeliefPoints, results: IntMatrix, columns: IntVector) -> BeliefPoints:
    beliefs = points.beliefs.copy()
    for column in np.unique(columns):
        rows = columns == column
        beliefs[rows] *= alphas.mixture.tables[column][results[rows, column]]
    return replace(points, beliefs=normalise(beliefs), known=points.known | 1 << columns)


def _distinct(points: BeliefPoints, random: np.random.Generator) -> BeliefPoints:
    """A few, of which no two are alike. The common ones are the likeliest to be kept."""
    features = points.features().reshape(len(points), -1)
    keys = (features @ random.random(features.shape[1])).astype(np.float32).view(np.int32) + points.known * 1_000_003
    return points.take(np.sort(np.unique(keys, return_index=True)[1])[:_POINTS])


def _improve(alphas: Alphas, points: BeliefPoints) -> None:
    for known, rows in points.by_known():
        values, after = alphas.backup(points.take(rows), known, _orderable(alphas, known))
        for row, column in enumerate(values.argmax(axis=1).tolist()):
            if len(set(successors := after[column][row].tolist())) > 1:
                alphas.add((column, tuple(successors)))


def _orderable(alphas: Alphas, known: int) -> list[int]:
    return [column for column in range(len(alphas.direct_fees)) if not known >> column & 1]


def _finished(alphas: Alphas, start: BeliefPoints, results: IntMatrix, ranked: IntVector) -> Graph:
    """Keep the nodes that some case takes, and for the commonest sets of known columns, note which."""
    levels = _walk(alphas, start, results, ranked, None, follow=True)
    met = [(known, points.take(rows)) for points in levels for known, rows in points.by_known()]
    met.sort(key=lambda entry: -len(entry[1]))
    entries = {}
    some = slice(_WALKERS // 2)
    for known, points in met[:_MOST_ENTRIES]:
        if len(points) >= _FEWEST_FOR_ENTRY:
            # A user may bring these results for a case that the plan would have sent elsewhere.
            others = start.take(some)
            for column in np.flatnonzero(known >> np.arange(len(alphas.direct_fees)) & 1):
                others = _told(alphas, others, results[some], np.full(len(others), column))
            nodes = alphas.usable(known)
            best = [alphas.values(point_set, known, nodes).argmax(axis=1) for point_set in (points, others)]
            entries[known] = [
                node for node in nodes[np.unique(np.concatenate(best))].tolist() if node >= alphas.actions
            ]
    taken = [node for points in levels for node in np.unique(alphas.best_nodes(points)).tolist()]
    # Nodes that stop after one result suit any case, whatever else it has.
    short = [at for at, (_, after) in enumerate(alphas.nodes, start=alphas.actions) if max(after) < alphas.actions]
    kept = _reachable(alphas, [*taken, *short, *(node for nodes in entries.values() for node in nodes)])
    number = {old: new for new, old in enumerate([*range(alphas.actions), *kept])}
    listed = (alphas.nodes[old - alphas.actions] for old in kept)
    return Graph(
        tuple((column, tuple(number[node] for node in after)) for column, after in listed),
        {known: tuple(number[node] for node in nodes) for known, nodes in sorted(entries.items())},
    )


def _reachable(alphas: Alphas, roots: Iterable[int]) -> list[int]:
    found = set(roots)
    for at in range(len(alphas) - 1, alphas.actions - 1, -1):
        if at in found:
            found.update(alphas.nodes[at - alphas.actions][1])
    return sorted(at for at in found if at >= alphas.actions)
