"""Sums from which an evaluation follows. They add up, so chunks and machines can each tally their own cases."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntMatrix, IntVector, sums_by
from gainwise._base.sums import Sums
from gainwise._core.cases import WeightedCases, case_weights
from gainwise._evaluation.group_sums import GroupSums, products_by_group
from gainwise._evaluation.intervals import TAIL, Interval, bounded_mean_interval
from gainwise._evaluation.testing import BASELINES


@dataclass(frozen=True, eq=False, kw_only=True)
class EvaluationCases(WeightedCases):
    """The weights are sampling weights, before any prior."""

    truth: IntVector = field()
    actions: IntVector
    scattered: bool = False  # the groups are keys, and have cases in other chunks too
    versus: IntVector | None = None  # the other policy's actions
    segments: IntMatrix | None = None  # by case and --by column
    widening: float = 1.0  # of the intervals, where the cases also trained the models
    costs: FloatVector | None = None  # paid for tests
    versus_costs: FloatVector | None = None  # paid by the other policy; None if it had the same results
    testing: FloatMatrix | None = None  # under a plan, each case's record; testing.py names the columns

    @property
    def as_done(self) -> IntVector:
        """For `versus`: what was done, which the last column of the scores is for."""
        return np.full(len(self), len(self.table.actions))

    @property
    def compares_actions(self) -> bool:
        return self.versus is not None and bool((self.versus < len(self.table.actions)).all())


@dataclass(frozen=True, eq=False)
class MeanSums:
    """Enough to give a value's weighted mean and interval, under the sample's class shares or any others."""

    units: int  # groups, or cases where there are none
    totals: FloatMatrix  # [weight, weight x value] by class
    by_case: FloatMatrix  # products of those 2 x classes figures, summed over cases
    by_unit: FloatMatrix  # the same, with each group's cases added up first
    lowest: FloatVector  # by class, the extremes that a value could take
    highest: FloatVector
    widening: float
    by_group: GroupSums | None = None  # for scattered groups; `units` and `by_unit` then wait for `closed`

    @classmethod
    def of(
        cls,
        values: FloatVector,
        judged: EvaluationCases,
        weights: FloatVector,
        possible: tuple[FloatVector, FloatVector],
    ) -> "MeanSums":
        truth = judged.truth.astype(np.intp)
        classes = len(judged.table.classes)
        groups = judged.groups
        figures = (weights, weights * values)
        totals = np.array([np.bincount(truth, figure, classes) for figure in figures], dtype=np.float64)
        by_case = np.block([[np.diag(np.bincount(truth, a * b, classes)) for b in figures] for a in figures])
        if groups is None:
            return cls(len(truth), totals, by_case, by_case, *possible, judged.widening)
        if judged.scattered:
            by_group = GroupSums.of(groups, truth, np.array(figures), classes)
            return cls(0, totals, by_case, 0 * by_case, *possible, judged.widening, by_group)
        units, by_unit = products_by_group(groups, truth, np.array(figures), classes)
        return cls(units, totals, by_case, by_unit, *possible, judged.widening)

    def __add__(self, other: "MeanSums") -> "MeanSums":
        return MeanSums(
            self.units + other.units,
            self.totals + other.totals,
            self.by_case + other.by_case,
            self.by_unit + other.by_unit,
            np.minimum(self.lowest, other.lowest),
            np.maximum(self.highest, other.highest),
            self.widening,
            self.by_group + other.by_group if self.by_group and other.by_group else None,
        )

    def closed(self) -> "MeanSums":
        """Once every chunk has been added."""
        if self.by_group is None:
            return self
        units, by_unit = self.by_group.products()
        return replace(self, units=units, by_unit=by_unit, by_group=None)

    def reweighed(self, scale: FloatVector) -> "MeanSums":
        """As if each class's cases had weighed so many times as much."""
        both = np.outer(*[np.tile(scale, 2)] * 2)
        return replace(self, totals=self.totals * scale, by_case=self.by_case * both, by_unit=self.by_unit * both)

    def effective_cases(self, classes: slice = slice(None)) -> float:
        """For a share among these classes' cases. A group counts as one case, since its rows may move as one."""
        weights = self.totals[0]
        squares = self.by_unit[: len(weights), : len(weights)][classes, classes].sum()
        return float(weights[classes].sum() ** 2 / squares) if squares else 0.0

    def interval(self, prior: FloatVector | None) -> Interval:
        from scipy.special import ndtri, stdtrit

        weight, total = self.totals
        scale = class_scale(weight, prior)
        mean = float(scale @ total)
        if self.units < 2:
            return Interval(mean, None, None)
        # A prior fixes the class totals, so only the spread within each class is left to chance.
        centre = mean if prior is None else total / weight
        residual = np.r_[-scale * centre, scale]
        variance, if_independent = (max(0.0, residual @ sums @ residual) for sums in (self.by_unit, self.by_case))
        squares = scale**2 * self.by_case.diagonal()[: len(scale)]
        cases = alone = 1 / float(squares.sum())
        if not np.array_equal(self.by_unit, self.by_case):
            # As Korn and Graubard do: groups that move together, and few groups, count as fewer cases.
            few = float(stdtrit(self.units - 1, TAIL) / ndtri(TAIL)) ** 2
            variance = max(variance * few * self.units / (self.units - 1), if_independent)
            spread = if_independent > 1e-12 * (self.highest.max() - self.lowest.min()) ** 2 / cases**2
            cases = cases * if_independent / variance if spread else min(cases, self.units)
        # An imagined case weighs as its class's cases do: little, where a prior makes that class rare.
        by_class = np.divide(scale * weight, squares, out=np.full(len(scale), alone), where=squares > 0) * cases / alone
        # Under a prior it takes weight from its own class only, so its distance from that class's mean counts.
        offset = mean - centre
        return bounded_mean_interval(
            mean, variance, by_class, self.lowest + offset, self.highest + offset, self.widening
        )


@dataclass(frozen=True, eq=False)
class Tally(Sums):
    """Two tallies may be added only if no group has cases in both, or if the groups are marked as scattered."""

    cases: int
    counts: IntMatrix  # cases by class and action
    confusion: FloatMatrix  # weight by class and action
    single_action: FloatMatrix  # weight x gain by class, had every case got the action
    gain: MeanSums
    promised: FloatVector | None  # weight x expected gain by class
    advantage: MeanSums | None
    # By the other policy's action and this one's; then for each class the cases, weight x the lead, and weight.
    moves: FloatMatrix | None
    testing: FloatMatrix | None = None  # weight x record, by class
    leads: tuple[MeanSums, ...] = ()  # over a plan's baselines
    exposures: Mapping[str, FloatMatrix] = field(default_factory=dict)
    # Where the action changes the outcome, for each action: the lead over giving it to everyone for whom it was tried;
    # its effect against the first, where both were tried; and the weight of the cases that get it untried.
    over_single: tuple[MeanSums, ...] = ()
    effects: tuple[MeanSums, ...] = ()
    untried: FloatVector | None = None

    @classmethod
    def of(cls, judged: EvaluationCases) -> "Tally":
        table = judged.table
        truth = judged.truth.astype(np.intp)
        actions = judged.actions
        classes = len(table.classes)
        positions = np.arange(len(truth))
        weights = np.ones(len(truth)) if judged.weights is None else judged.weights
        realised = judged.scores()
        cells = truth * len(table.actions) + actions
        counts, confusion = (
            np.bincount(cells, summed, table.constants.size).reshape(classes, -1) for summed in (None, weights)
        )
        single_action = np.array(
            [np.bincount(truth, weights * column, classes) for column in realised.T[: len(table.actions)]], np.float64
        ).T

        def sums(versus: IntVector | None) -> MeanSums:
            values = _difference(realised, actions, versus) - _paid(judged, versus)
            return MeanSums.of(values, judged, weights, _possible(judged, versus))

        promised = None
        if judged.has_probabilities:
            expected = table.expected(judged.probabilities, judged.amounts)[positions, actions] - _paid(judged, None)
            promised = np.bincount(truth, weights * expected, classes).astype(np.float64)
        advantage = moves = None
        if judged.versus is not None:
            advantage = sums(judged.versus)
        if judged.versus is not None and judged.compares_actions:
            size = len(table.actions)
            pairs = judged.versus.astype(np.intp) * size + actions
            lead = _difference(realised, actions, judged.versus)
            totals = (
                np.bincount(pairs * classes + truth, summed, size**2 * classes)
                for summed in (None, weights * lead, weights)
            )
            moves = np.dstack([total.reshape(size, size, classes) for total in totals]).astype(np.float64)
        tally = cls(
            len(truth), counts, confusion.astype(np.float64), single_action, sums(None), promised, advantage, moves
        )
        tally = replace(tally, exposures=exposures_of(judged))
        if judged.assignment is not None:
            return _with_effects(tally, judged, judged.assignment.tried, weights)
        if judged.testing is None:
            return tally
        net = realised[positions, actions] - _paid(judged, None)
        (lowest, highest) = _possible(judged, None)
        leads = []
        for lead in (net - other for other in judged.testing.T[: len(BASELINES)]):
            # Where the two never differ, no unseen case could make them.
            reach = (highest - lowest).clip(0) * bool(lead.any())
            extremes = np.minimum(-reach, lead.min(initial=0)), np.maximum(reach, lead.max(initial=0))
            leads.append(MeanSums.of(lead, judged, weights, extremes))
        totals_by_class = np.array(
            [np.bincount(truth, weights * figure, classes) for figure in judged.testing.T], np.float64
        )
        return replace(tally, testing=totals_by_class.T, leads=tuple(leads))

    def closed(self) -> "Tally":
        advantage = self.advantage and self.advantage.closed()
        parts: dict[str, Any] = {
            name: tuple(sums.closed() for sums in getattr(self, name)) for name in ("leads", "over_single", "effects")
        }
        return replace(self, gain=self.gain.closed(), advantage=advantage, **parts)

    def action_shares(self, prior: FloatVector | None) -> FloatVector:
        class_weights = self.confusion.sum(axis=1)
        by_class = class_weights if prior is None else prior
        shares: FloatVector = (by_class / np.where(class_weights > 0, class_weights, np.inf)) @ self.confusion
        return shares / (shares.sum() or 1)


def _with_effects(tally: Tally, judged: EvaluationCases, tried: BoolVector, weights: FloatVector) -> Tally:
    """Nobody sees which class follows from an action that was not taken, so the confusion matrix is an estimate too."""
    count = len(judged.table.actions)
    supposed = [judged.scores(c) for c in (None, *range(len(judged.table.classes)))]

    def lead(actions: IntVector, versus: IntVector, among: BoolVector | bool = True) -> MeanSums:
        real, *others = (_difference(scores, actions, versus) * among for scores in supposed)
        extremes = np.min(others, axis=1, initial=np.inf), np.max(others, axis=1, initial=-np.inf)
        return MeanSums.of(real, judged, weights * among, extremes)

    everyone = [np.full(len(judged), a) for a in range(count)]
    own = np.arange(len(judged)), judged.actions
    return replace(
        tally,
        confusion=sums_by(judged.actions, weights[:, None] * judged.membership[own], count).T,
        over_single=tuple(lead(judged.actions, np.where(tried[:, a], a, judged.as_done)) for a in range(count)),
        effects=tuple(lead(everyone[a], everyone[0], tried[:, a] & tried[:, 0]) for a in range(1, count)),
        untried=np.bincount(judged.actions, weights * ~tried[own], count).astype(np.float64),
    )


def exposures_of(judged: EvaluationCases) -> dict[str, FloatMatrix]:
    """Each amount that the gains read, summed by the other policy's action and this one's."""
    if judged.versus is None or not judged.compares_actions:
        return {}
    size = len(judged.table.actions)
    pairs = judged.versus.astype(np.intp) * size + judged.actions
    names = (column.name for column in judged.table.inputs("") if column.kind == "number")
    sums = {name: np.bincount(pairs, np.nan_to_num(judged.amounts[name]), size**2) for name in names}
    return {name: total.astype(np.float64).reshape(size, size) for name, total in sums.items()}


def class_scale(class_weights: FloatVector, prior: FloatVector | None) -> FloatVector:
    """What to multiply each class's sums by, to get figures per case."""
    return np.full(len(class_weights), 1 / class_weights.sum()) if prior is None else prior / class_weights


def advantage_of(judged: EvaluationCases, prior: FloatVector | None = None) -> Interval:
    """The paired gain of `judged.actions` over `judged.versus`."""
    values = _difference(judged.scores(), judged.actions, judged.versus)
    values = values - _paid(judged, judged.versus)
    weights = case_weights(judged.truth, judged.weights, None)
    possible = _possible(judged, judged.versus)
    return MeanSums.of(values, judged, weights, possible).interval(prior)


def _difference(realised: FloatMatrix, actions: IntVector, versus: IntVector | None) -> FloatVector:
    positions = np.arange(len(actions))
    return (
        realised[positions, actions] if versus is None else realised[positions, actions] - realised[positions, versus]
    )


def _paid(judged: EvaluationCases, versus: IntVector | None) -> FloatVector | float:
    """For tests: all of it, or how much more than the other policy."""
    other = 0.0 if versus is None else judged.versus_costs
    return 0.0 if judged.costs is None or other is None else judged.costs - other


def _possible(judged: EvaluationCases, versus: IntVector | None) -> tuple[FloatVector, FloatVector]:
    """The extremes that these cases' values would have had in each class."""
    extremes = []
    for true_class in range(len(judged.table.classes)):
        values = _difference(judged.scores(true_class), judged.actions, versus) - _paid(judged, versus)
        extremes.append((values.min(initial=np.inf), values.max(initial=-np.inf)))
    lowest, highest = np.array(extremes).T
    return lowest, highest
