"""From cases and gains to the small tree that earns the most."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector, sums_by
from gainwise._core.cases import WeightedCases
from gainwise._core.kernel import working_scale
from gainwise._core.limit_set import Limits
from gainwise._core.overrides import closed_actions, given_actions, order_of_fallbacks
from gainwise._core.payoffs import side_by_side
from gainwise._models.additive.fitting import fit_additive
from gainwise._models.binning.placement import Binned, binned
from gainwise._models.boosting.growing import Grower, Growth, growths_for
from gainwise._models.folds import make_folds
from gainwise._models.sample import Sample
from gainwise._models.tree.local_search import LocalSearch
from gainwise._models.tree.questions import Questions, questions_for
from gainwise._models.tree.search import Search
from gainwise._models.tree.structure import DecisionTree, Node, collapsed, with_leaves
from gainwise._models.tree.ties import NEAR_TIE
from gainwise._optimize.cell_search import CellSearch
from gainwise._optimize.lagrangian import FloatMaster, generate_columns
from gainwise._optimize.price_search import PriceSearch
from gainwise._optimize.pricing import Pricing, Trial
from gainwise._optimize.programme import Mix

# These were chosen on other data than the benchmark's.
# A search for gain fits luck, so each outcome is blended with the probabilities of a teacher: the mean of
# an additive model and boosted trees.
_TEACHER_SHARE = 0.6
_TEACHER = {"num_leaves": 8, "learning_rate": 0.15, "lambda_l2": 5.0, "feature_fraction_bynode": 0.5}
_TEACHER_ROUNDS = 50
_TEACHER_CASES = 30  # what the teacher counts for in a leaf's own figures
_PRICE = 0.08  # of a question, in standard errors of the total gain: clearer outcomes justify finer questions
_EFFORT = 16
_CLIMBED = 2  # of the trees that each search finds

_PROHIBITIVE = 1e3
_MOST_SEARCHED = 30_000  # cases; local moves then use them all
_PRICING_ROUNDS = 8
_RISK_IN_SEARCH = 0.001  # smaller still, so that the tree is likely to pass on other cases


@dataclass(frozen=True, eq=False)
class Grown:
    tree: DecisionTree
    shares: FloatVector  # by leaf
    probabilities: FloatMatrix  # by leaf and class
    fallbacks: tuple[int, ...]  # the order of the actions for a case whose leaf's action is overridden
    prices: FloatVector  # of the limits, at about which the best tree keeps them
    has_margin: bool = True  # or else one was wanted, and no choice of actions leaves it


def grow_tree(sample: Sample, cases: WeightedCases, limits: Limits, max_leaves: int, seed: int) -> Grown:
    """`cases` are the sample's, in its shuffled order, and any probabilities of theirs are the teacher's.

    Where no tree keeps the limits, this one comes nearest.
    """
    if not limits.with_margins:
        return _grown(sample, cases, limits, max_leaves, seed)
    # The search finds whichever tree is luckiest on its own cases, so only other cases can show what it truly uses.
    half = make_folds(replace(sample, order=None, folds=None), 2)[0]
    grown = _grown(sample.take(half.training), cases.take(half.training), limits, max_leaves, seed)
    return _with_safe_actions(grown, sample, cases, limits, half.held)


def _with_safe_actions(grown: Grown, sample: Sample, cases: WeightedCases, limits: Limits, held: IntVector) -> Grown:
    """An honest tree: the same questions, with the best actions that keep the margins on the `held` cases."""
    tree = grown.tree
    leaves = tree.leaves([sample.feature(bins.name).binned(bins) for bins in tree.columns])
    classes = grown.probabilities[leaves]
    classes[held] = cases.membership[held]
    shares, probabilities = _by_leaf(cases, leaves, classes)
    unseen = replace(cases, probabilities=probabilities[leaves]).take(held)
    closed = closed_actions(limits.overrides, unseen.amounts, len(grown.fallbacks), len(unseen))
    search = CellSearch(unseen, limits, leaves[held], given_actions(closed, grown.fallbacks), tuple(tree.actions))
    if (found := search.within(search.safe_bounds())) is None:
        return replace(grown, has_margin=False)
    tree = replace(tree, root=with_leaves(tree.root, iter(found.trials[0].by_cell)))
    return replace(grown, tree=tree, shares=shares, probabilities=probabilities)


def _grown(sample: Sample, cases: WeightedCases, limits: Limits, max_leaves: int, seed: int) -> Grown:
    data = binned(sample)
    if not cases.has_probabilities:
        cases = replace(cases, probabilities=_taught(sample, data, cases.class_shares, seed))
    table = cases.table
    weights = len(cases) * cases.shares[:, None]
    surprise = _times(_trust(cases), cases.membership - cases.probabilities)
    # An action's effect is so weak beside the luck of its outcomes that they would only lead the search astray.
    heeded = surprise * (cases.assignment is None)
    blend = cases.probabilities + (1 - _TEACHER_SHARE) * heeded
    gains = weights * table.expected(blend, cases.amounts)
    # A penalty that only forbids an action would drown the others in rounding.
    gains = np.maximum(gains, -_PROHIBITIVE * working_scale(gains))
    closed = closed_actions(limits.overrides, cases.amounts, len(table.actions), len(cases))
    fallbacks = order_of_fallbacks(gains, closed[cases.expected.argmax(axis=1), np.arange(len(cases))])
    given = given_actions(closed, fallbacks)

    def as_given(values: FloatMatrix) -> FloatMatrix:
        return np.take_along_axis(values, given, axis=1)

    contenders = np.argsort(as_given(cases.expected), axis=1, kind="stable")[:, -2:]
    luck = np.take_along_axis(as_given(weights * table.expected(surprise, cases.amounts)), contenders, axis=1)
    questions = questions_for(sample, data, as_given(gains))
    price = _PRICE * _spread(luck)
    search = partial(_searched, questions, price, max_leaves)
    pricing = PriceSearch(cases, limits)
    # Where other cases will check the limits, the teacher's probabilities guide the search better than the outcomes.
    loads = (Pricing(replace(cases, truth=None), limits) if limits.margin else pricing).dense_loads()
    figures = np.stack([*map(as_given, [gains, *loads])], axis=2)
    local = LocalSearch(questions, figures, pricing.safe_bounds(_RISK_IN_SEARCH), price, max_leaves)
    expected = Pricing(replace(cases, probabilities=blend, truth=None), limits).dense_loads()
    starts, multipliers = _starts(local, search, [*map(as_given, expected)])
    prices = multipliers / len(cases) / np.where(pricing.scope_shares > 0, pricing.scope_shares, 1)
    root = local.best(local.best_of([local.climbed(start) for start in dict.fromkeys(starts)]))
    tree = DecisionTree(questions.columns, root)
    if not limits.constraints:
        # Where a leaf has many cases, they know better than the teacher.
        leaves = tree.leaves(list(questions.codes))
        values = as_given(weights * table.expected(_in_leaves(cases, leaves, heeded), cases.amounts))
        totals = sums_by(leaves, values)
        kept: BoolVector = totals[np.arange(len(totals)), tree.actions] >= totals.max(axis=1) - NEAR_TIE * np.ptp(
            totals
        )
        actions = np.where(kept, tree.actions, totals.argmax(axis=1))
        tree = replace(tree, root=collapsed(with_leaves(root, iter(actions.tolist()))))
    leaves = tree.leaves(list(questions.codes))
    errors = (cases.membership - cases.probabilities) * (cases.assignment is None)
    by_leaf = _by_leaf(cases, leaves, _in_leaves(cases, leaves, errors))
    return Grown(tree.ready_for_gaps(list(questions.codes)).trimmed(), *by_leaf, fallbacks, prices)


def _by_leaf(cases: WeightedCases, leaves: IntVector, classes: FloatMatrix) -> tuple[FloatVector, FloatMatrix]:
    """Each leaf's share of the cases, and its probabilities."""
    masses = sums_by(leaves, side_by_side(_times(cases.shares, classes))).reshape(-1, *classes.shape[1:])
    shares = np.bincount(leaves, cases.shares).astype(np.float64)
    if cases.assignment:
        # A mean of doubly robust scores can be negative.
        masses = np.maximum(masses, 1e-4 * shares[:, None, None])
    return shares, masses / masses.sum(axis=-1, keepdims=True)


def _times(by_case: FloatVector, values: FloatMatrix) -> FloatMatrix:
    return (values.T * by_case).T


def _taught(sample: Sample, data: Binned, shares: FloatVector, seed: int) -> FloatMatrix:
    """The teacher's probabilities for its own cases, under these class shares."""
    grower = Grower(data, Growth(_TEACHER_ROUNDS, growths_for(data, seed)[0].settings | _TEACHER))
    grower.grow(_TEACHER_ROUNDS)
    prior = np.where(shares > 0, shares, data.outcomes.prior)
    models = (member.with_prior(prior / prior.sum()) for member in (grower.model(_TEACHER_ROUNDS), fit_additive(data)))
    mean: FloatMatrix = np.mean([model.probabilities(sample.codes(model.columns)) for model in models], axis=0)
    return mean


def _trust(cases: WeightedCases) -> FloatVector:
    """How far each outcome counts: for no more than the mean stake, or the luck of a few would shape the tree."""
    classes = (np.full(len(cases), c) for c in range(len(cases.table.classes)))
    stakes = np.max([np.ptp(cases.table.realised(label, cases.amounts), axis=1) for label in classes], axis=0)
    trust: FloatVector = np.divide(stakes.mean(), stakes, out=np.ones(len(cases)), where=stakes > stakes.mean())
    return trust


def _spread(gains: FloatMatrix) -> float:
    return float(np.linalg.norm(np.ptp(gains, axis=1)))


def _starts(
    local: LocalSearch, search: Callable[[FloatMatrix], list[Node]], loads: list[FloatMatrix]
) -> tuple[list[Node], FloatVector]:
    """The trees that column generation finds on its way to the limits' Lagrange multipliers, and those multipliers."""
    gains = local.values[:, :, 0]
    starts = search(gains)
    if not loads:
        return starts, np.empty(0)
    stake = np.ptp(np.sort(gains, axis=1)[:, -2:], axis=1).sum() or 1.0
    starts += range(gains.shape[1])

    def trial(tree: Node) -> Trial:
        # Rounding keeps the last digits of a sum, which differ between processors, from steering the search.
        gain, *used = local.totals(tree).astype(np.float32).tolist()
        return Trial(np.empty(0), np.empty(0), np.empty(0, dtype=np.intp), gain, np.array(used), np.empty(0))

    def best_responses(mix: Mix) -> Iterator[Trial]:
        charges = np.tensordot(mix.prices, loads, 1)
        # While no mixture keeps the limits, the gains only break ties.
        found = search(gains - charges * (1 if mix.gain_weight else 100 * stake / (np.ptp(charges, axis=1).sum() or 1)))
        starts.extend(found)
        return map(trial, found)

    master = FloatMaster([*map(trial, starts)], local.bounds, stake)
    mix = generate_columns(master, best_responses, _PRICING_ROUNDS)
    return starts, mix.prices * mix.gain_weight


def _searched(questions: Questions, price: float, max_leaves: int, gains: FloatMatrix) -> list[Node]:
    step = -(-len(gains) // _MOST_SEARCHED)
    rows = np.arange(0, len(gains), step)
    some = questions if step == 1 else questions.take(rows)
    return Search(some, gains[rows], price / step).trees(max_leaves, _EFFORT)[:_CLIMBED]


def _in_leaves(cases: WeightedCases, leaves: IntVector, surprise: FloatMatrix) -> FloatMatrix:
    """The outcomes blended with the teacher's probabilities, which count for less the larger the case's leaf."""
    sizes = np.bincount(leaves, cases.shares)[leaves] ** 2 / np.bincount(leaves, cases.shares**2)[leaves]
    taught = np.minimum(_TEACHER_SHARE, _TEACHER_CASES / (sizes + _TEACHER_CASES))
    blend: FloatMatrix = cases.probabilities + _times(1 - taught, surprise)
    return blend
