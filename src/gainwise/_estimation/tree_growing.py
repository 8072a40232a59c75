"""From cases and gains to the small tree that earns the most."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntMatrix, IntVector, Rows
from gainwise._decision.cases import WeightedCases
from gainwise._decision.constraints import Limits
from gainwise._decision.kernel import working_scale
from gainwise._decision.overrides import closed_actions, first_open, order_of_fallbacks
from gainwise._estimation.additive import fit_additive
from gainwise._estimation.boosting import Grower, Growth, growths_for
from gainwise._estimation.decision_tree import DecisionTree, Node, collapsed, with_leaves
from gainwise._estimation.folds import make_folds
from gainwise._estimation.placement import Binned, binned
from gainwise._estimation.questions import Questions, questions_for
from gainwise._estimation.sample import Sample
from gainwise._estimation.ties import NEAR_TIE
from gainwise._estimation.tree_moves import Climber
from gainwise._estimation.tree_search import Search
from gainwise._limits.cells import best_cell_actions
from gainwise._limits.margins import margins, needs_margin, safe_bounds
from gainwise._limits.pricing import Pricing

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
_MOST_TIGHTENINGS = 100
_RISK = 0.025  # for a limit's margin. It is small since the leaves' actions are picked from many choices.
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
    """`cases` are the sample's, in its shuffled order. Where no tree keeps the limits, this one comes nearest."""
    if not (limits.margin and any(map(needs_margin, limits.each))):
        return _grown(sample, cases, limits, max_leaves, seed)
    # The search finds whichever tree is luckiest on its own cases, so only other cases can show what it truly uses.
    half = make_folds(replace(sample, order=None), 2)[0]
    grown = _grown(sample.take(half.training), cases.take(half.training), limits, max_leaves, seed)
    return _with_safe_actions(grown, sample, cases, limits, half.held)


def _with_safe_actions(grown: Grown, sample: Sample, cases: WeightedCases, limits: Limits, held: IntVector) -> Grown:
    """An honest tree: the same questions, with the best actions that keep the margins on the `held` cases."""
    tree, count = grown.tree, len(grown.shares)
    leaves = tree.leaves([sample.feature(bins.name).binned(bins) for bins in tree.columns])
    classes = grown.probabilities[leaves]
    classes[held] = cases.membership[held]
    masses = _sums(leaves, cases.shares[:, None] * classes)
    shares = masses.sum(axis=1)
    probabilities = masses / shares[:, None]
    cases = replace(cases, probabilities=probabilities[leaves])
    given = _given(closed_actions(limits.overrides, cases.amounts, len(grown.fallbacks), len(cases)), grown.fallbacks)

    def by_leaf(values: FloatMatrix, rows: Rows) -> FloatMatrix:
        return _sums(leaves[rows], np.take_along_axis(values, given[rows], axis=1), count)

    unseen, everyone = Pricing(cases.take(held), limits), Pricing(cases, limits)
    loads = [
        by_leaf(on_held, held) if needs_margin(limit) else by_leaf(on_all, slice(None))
        for limit, on_held, on_all in zip(limits.each, _loads(unseen), _loads(everyone), strict=True)
    ]
    bounds = limits.bounds
    gains = by_leaf(cases.shares[:, None] * cases.expected, slice(None))
    # Unless it is on an error rate, a margin depends on the actions. So those that fail are ruled out one by one.
    fixed = np.array([limit.true_class is not None for limit in limits.each])
    for _ in range(_MOST_TIGHTENINGS):
        if (actions := best_cell_actions(gains, loads, bounds)) is None:
            break
        used = np.array([load[np.arange(count), actions].sum() for load in loads])
        safe = limits.bounds - margins(unseen, given[held, actions[leaves[held]]], _RISK)
        if not (over := used > safe + unseen.allowance(limits.bounds)).any():
            tree = replace(tree, root=with_leaves(tree.root, iter(actions.tolist())))
            return replace(grown, tree=tree, shares=shares, probabilities=probabilities)
        bounds = np.where(over, np.where(fixed, safe, used - 0.02 * np.abs(safe - limits.bounds)), bounds)
    return replace(grown, has_margin=False)


def _given(closed: BoolVector, fallbacks: Sequence[int]) -> IntMatrix:
    """By case and a leaf's action, what the case would get once the overrides have had their say."""
    return np.column_stack([first_open(np.full(closed.shape[1], a), closed, fallbacks) for a in range(len(closed))])


def _grown(sample: Sample, cases: WeightedCases, limits: Limits, max_leaves: int, seed: int) -> Grown:
    data = binned(sample)
    cases = replace(cases, probabilities=_taught(sample, data, cases.class_shares, seed))
    table, weights = cases.table, len(cases) * cases.shares[:, None]
    surprise = _trust(cases)[:, None] * (cases.membership - cases.probabilities)
    blend = cases.probabilities + (1 - _TEACHER_SHARE) * surprise
    gains = weights * table.expected(blend, cases.amounts)
    # A penalty that only forbids an action would drown the others in rounding.
    gains = np.maximum(gains, -_PROHIBITIVE * working_scale(gains))
    closed = closed_actions(limits.overrides, cases.amounts, len(table.actions), len(cases))
    fallbacks = order_of_fallbacks(gains, closed[cases.expected.argmax(axis=1), np.arange(len(cases))])
    given = _given(closed, fallbacks)

    def as_given(values: FloatMatrix) -> FloatMatrix:
        return np.take_along_axis(values, given, axis=1)

    contenders = np.argsort(as_given(cases.expected), axis=1, kind="stable")[:, -2:]
    luck = np.take_along_axis(as_given(weights * table.expected(surprise, cases.amounts)), contenders, axis=1)
    questions, price = questions_for(sample, data, as_given(gains)), _PRICE * _spread(luck)
    search = partial(_searched, questions, price, max_leaves)
    pricing = Pricing(cases, limits)
    # Where other cases will check the limits, the teacher's probabilities guide the search better than the outcomes.
    loads = _loads(Pricing(replace(cases, truth=None), limits) if limits.margin else pricing)
    figures = np.stack([*map(as_given, [gains, *loads])], axis=2)
    climber = Climber(questions, figures, safe_bounds(pricing, _RISK_IN_SEARCH), price, max_leaves)
    expected = _loads(Pricing(replace(cases, probabilities=blend, truth=None), limits))
    starts, multipliers = _starts(climber, search, [*map(as_given, expected)])
    prices = multipliers / len(cases) / np.where(pricing.scope_shares > 0, pricing.scope_shares, 1)
    root = climber.best(climber.best_of([climber.climbed(start) for start in dict.fromkeys(starts)]))
    tree = DecisionTree(questions.columns, root)
    if not limits.each:
        # Where a leaf has many cases, they know better than the teacher.
        leaves = tree.leaves(list(questions.codes))
        values = as_given(weights * table.expected(_in_leaves(cases, leaves, surprise), cases.amounts))
        totals = _sums(leaves, values)
        kept: BoolVector = totals[np.arange(len(totals)), tree.actions] >= totals.max(axis=1) - NEAR_TIE * np.ptp(
            totals
        )
        actions = np.where(kept, tree.actions, totals.argmax(axis=1))
        tree = replace(tree, root=collapsed(with_leaves(root, iter(actions.tolist()))))
    leaves = tree.leaves(list(questions.codes))
    masses = _sums(leaves, cases.shares[:, None] * _in_leaves(cases, leaves, cases.membership - cases.probabilities))
    shares = masses.sum(axis=1)
    return Grown(
        tree.ready_for_gaps(list(questions.codes)).trimmed(), shares, masses / shares[:, None], fallbacks, prices
    )


def _taught(sample: Sample, data: Binned, shares: FloatVector, seed: int) -> FloatMatrix:
    """The teacher's probabilities for its own cases, under these class shares."""
    grower = Grower(data, Growth(_TEACHER_ROUNDS, growths_for(data, seed)[0].settings | _TEACHER))
    grower.grow(_TEACHER_ROUNDS)
    prior = np.where(shares > 0, shares, data.outcomes.prior)
    models = (each.with_prior(prior / prior.sum()) for each in (grower.model(_TEACHER_ROUNDS), fit_additive(data)))
    mean: FloatMatrix = np.mean([model.probabilities(sample.codes(model.columns)) for model in models], axis=0)
    return mean


def _trust(cases: WeightedCases) -> FloatVector:
    """How far each outcome counts: for no more than the mean stake, or the luck of a few would shape the tree."""
    classes = (np.full(len(cases), c) for c in range(len(cases.table.classes)))
    stakes = np.max([np.ptp(cases.table.realised(own, cases.amounts), axis=1) for own in classes], axis=0)
    trust: FloatVector = np.divide(stakes.mean(), stakes, out=np.ones(len(cases)), where=stakes > stakes.mean())
    return trust


def _spread(gains: FloatMatrix) -> float:
    return float(np.linalg.norm(np.ptp(gains, axis=1)))


def _loads(pricing: Pricing) -> list[FloatMatrix]:
    """For each limit, what each case and action adds to its use."""
    zero, actions = np.zeros(len(pricing.cases)), range(len(pricing.cases.table.actions))
    return [np.column_stack([own.get(a, zero) for a in actions]) for own in pricing.loads]


def _starts(
    climber: Climber, search: Callable[[FloatMatrix], list[Node]], loads: list[FloatMatrix]
) -> tuple[list[Node], FloatVector]:
    """The trees that are best as each limit's Lagrange multiplier is found by bisection, and those multipliers."""
    gains = climber.values[:, :, 0]
    stake = np.ptp(np.sort(gains, axis=1)[:, -2:], axis=1).sum() or 1.0
    first = np.array([stake / (np.ptp(own, axis=1).sum() or np.inf) for own in loads])
    low, high, multipliers = np.zeros(len(loads)), np.full(len(loads), np.inf), np.zeros(len(loads))
    starts: list[Node] = [*range(gains.shape[1])] if loads else []
    for _ in range(_PRICING_ROUNDS):
        found = search(gains - sum(multiplier * own for multiplier, own in zip(multipliers, loads, strict=True)))
        starts += found
        over = climber.excess(climber.totals(found[0])) > 0
        if not over.any() and not multipliers.any():
            break
        # One limit's multiplier moves the use of the others, so an end of a bracket can stop holding.
        low = np.where(over, multipliers, low)
        high = np.where(over, np.where(high > low, high, np.inf), multipliers)
        multipliers = np.where(
            np.isinf(high), np.maximum(first, 4 * low), np.where(low > 0, (low + high) / 2, high / 3)
        )
    return starts, multipliers


def _searched(questions: Questions, price: float, max_leaves: int, gains: FloatMatrix) -> list[Node]:
    step = -(-len(gains) // _MOST_SEARCHED)
    rows = np.arange(0, len(gains), step)
    some = questions if step == 1 else questions.take(rows)
    return Search(some, gains[rows], price / step).trees(max_leaves, _EFFORT)[:_CLIMBED]


def _in_leaves(cases: WeightedCases, leaves: IntVector, surprise: FloatMatrix) -> FloatMatrix:
    """The outcomes blended with the teacher's probabilities, which count for less the larger the case's leaf."""
    sizes = np.bincount(leaves, cases.shares)[leaves] ** 2 / np.bincount(leaves, cases.shares**2)[leaves]
    taught = np.minimum(_TEACHER_SHARE, _TEACHER_CASES / (sizes + _TEACHER_CASES))[:, None]
    blend: FloatMatrix = cases.probabilities + (1 - taught) * surprise
    return blend


def _sums(leaves: IntVector, values: FloatMatrix, count: int = 0) -> FloatMatrix:
    return np.column_stack([np.bincount(leaves, own, count) for own in values.T])
