"""The answer to a decision problem whose probabilities are stated."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Literal, TypeAlias

from gainwise._base.errors import listed, quoted
from gainwise._base.notes import note
from gainwise._base.text import number
from gainwise._core.labels import Label
from gainwise._core.limit_report import LimitReport, RangeUse
from gainwise._core.limit_set import Limits
from gainwise._stated.combinations import Combinations, best_at, ratio_edges
from gainwise._stated.listing import Listing, listing_of, without_lots
from gainwise._stated.normal import NormalLine
from gainwise._stated.problem import Problem, absent_classes, rates_of
from gainwise._stated.roc import RocPoint, roc_points
from gainwise._stated.simplex import ONE, ZERO, Matrix, total
from gainwise._stated.simulation import CONFIDENCE, Simulation
from gainwise._stated.solver import LinearProgramme, OptimalRule, best_rule, is_exact
from gainwise._stated.stated_policy import override_figures, range_figures
from gainwise._stated.steps import working

# A fraction wherever the figure is exact.
Number: TypeAlias = Fraction | float
Named = dict[Label, dict[Label, Number]]

# How far a class rate from the normal distribution function may be off, with room to spare.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Thresholds:
    """Three equivalent tests: `action` is best where the statistic for `true_class` is above its threshold.

    They are None where no threshold exists, as when the action is never worse than another.
    """

    true_class: Label
    action: Label
    posterior: Fraction | None
    odds: Fraction | None
    likelihood_ratio: Fraction | None


@dataclass(frozen=True)
class Boundary:
    """A value of a continuous measurement, and the action on each side of it."""

    at: float
    below: Label
    above: Label


@dataclass(frozen=True)
class Approximation:
    """How far the expected gain, and any one class rate, may be from what the stated knowledge implies."""

    method: Literal["integration", "simulation"]
    gain_error: float
    rate_error: float
    confidence: float | None  # with which a simulation's errors hold


@dataclass(frozen=True)
class Scored:
    """What some rule achieves. Accuracy is None unless each class has an action of the same name."""

    expected_gain: Number
    accuracy: Number | None
    confusion: Named
    class_rates: Named


@dataclass(frozen=True, eq=False, repr=False)
class SolutionFigures:
    """The best rule and what it earns: in exact fractions, unless there is an `approximation`."""

    expected_gain: Number
    accuracy: Number | None
    rule: Named  # measurement -> action -> probability; empty where there are too many to list
    ties: dict[Label, list[Label]]  # only the measurements where several actions are equally good
    posterior: dict[Label, dict[Label, Number] | None]  # None where the measurement never occurs
    confusion: Named
    class_rates: Named
    gain_without_measurement: Fraction
    worth_of_knowing_class: Fraction  # over the best single action, before any limits
    thresholds: Thresholds | None
    boundaries: list[Boundary] | None  # only where one continuous measurement is all there is
    versus: Scored | None
    approximation: Approximation | None
    steps: tuple[str, ...] | None
    notes: tuple[str, ...]
    _problem: Problem
    _limits: Limits
    _best: OptimalRule
    _listing: Listing | None
    _cautions: tuple[str, ...]  # the notes that bear on any use of the rule
    _ranges: tuple[RangeUse, ...] = ()

    @property
    def worth_of_measurement(self) -> Number:
        return self.expected_gain - self.gain_without_measurement

    @cached_property
    def roc(self) -> list[RocPoint] | None:
        """With two classes: the error rates of each threshold on the first class's likelihood ratio."""
        problem = self._problem
        if len(problem.prior) != 2 or absent_classes(problem.evidence):
            return None
        points = roc_points(problem.space)
        if self.approximation is None:
            return points
        return [
            replace(point, **{key: float(x) for key, x in vars(point).items() if x is not None}) for point in points
        ]

    @property
    def _report(self) -> LimitReport | None:
        return self._best.report

    @cached_property
    def _edges(self) -> list[Fraction]:
        """With two classes: the first one's likelihood ratios at which the action changes, after any prices."""
        return ratio_edges(self._best.compared) if len(self._problem.prior) == 2 else []

    @cached_property
    def _bands(self) -> list[Label]:
        """With two classes: the action below the first of `_edges`, and then above each."""
        ends = [ZERO, *self._edges, 1 + max(self._edges, default=ZERO)]
        between = (best_at(self._best.compared, (low + high) / 2, ONE) for low, high in pairwise(ends))
        return [self._problem.table.actions[a] for a in between]


def solve_problem(
    problem: Problem, limits: Limits, versus: Matrix | None, *, steps: bool, notes: list[str]
) -> SolutionFigures:
    best = without_lots(problem, best_rule(problem, limits))
    table = problem.table
    if best.worst_prior is not None and not problem.prior_known:
        problem = replace(problem, prior=best.worst_prior)
        note("No prior is known, so the posteriors and the confusion matrix use the worst one.")
    elif not problem.prior_known:
        note(
            "No prior is known. The rule and its class rates need none; "
            "any posterior, confusion matrix or expected gain assumes that the classes are equally likely."
        )
    if best.report and limits.overrides:
        best = replace(best, report=replace(best.report, overrides=override_figures(problem, limits)))
    if len(problem.evidence.tests) > 1:
        note("The tests are assumed to be independent given the class. Tests that err together tell less than this.")
    figure: Callable[[Fraction], Number] = Fraction if is_exact(problem.space) else float
    listing = listing_of(problem, best)
    if listing and not listing.ranges and not all(problem.prior):
        best = replace(best, rates=rates_of(listing.likelihood, listing.rule))
    names = listing.names if listing else []
    posteriors = [listing.posterior(problem.prior, d) for d in range(len(names))] if listing else []
    never = dict.fromkeys(name for name, posterior in zip(names, posteriors, strict=True) if posterior is None)
    if never and not problem.evidence.normal:
        note(f"These measurements never occur, so they have no posterior: {listed(map(_quoted_if_long, never))}.")
    for caution in (cautions := tuple(_turning_back(problem))):
        note(caution)
    scored = _scored(problem, best.rates, figure)
    ties = listing.ties if listing else {}
    return SolutionFigures(
        expected_gain=scored.expected_gain,
        accuracy=scored.accuracy,
        rule=_named(names, table.actions, listing.rule if listing else [], figure),
        ties={names[d]: [table.actions[a] for a in tied] for d, tied in ties.items() if names[d] not in never},
        posterior={
            name: None if row is None else dict(zip(table.classes, map(figure, row), strict=True))
            for name, row in zip(names, posteriors, strict=True)
        },
        confusion=scored.confusion,
        class_rates=scored.class_rates,
        gain_without_measurement=_blind_gain(problem, limits),
        worth_of_knowing_class=sum(map(max, problem.objective), ZERO) - max(problem.expected(problem.prior)),
        thresholds=None if limits else _thresholds(problem),
        boundaries=_boundaries(problem, listing),
        versus=None if versus is None else _scored(problem, versus, Fraction),
        approximation=_approximation(problem, best),
        steps=tuple(working(problem, best, listing)) if steps else None,
        notes=tuple(notes),
        _problem=problem,
        _limits=limits,
        _best=best,
        _listing=listing,
        _cautions=cautions,
        _ranges=range_figures(problem, limits, best),
    )


def _quoted_if_long(name: Label) -> str:
    return quoted(name) if "," in str(name) else str(name)


def _scored(problem: Problem, rates: Matrix, figure: Callable[[Fraction], Number]) -> Scored:
    table = problem.table
    confusion = problem.weighed(rates)
    namesakes = [table.action_index.get(name) for name in table.classes]
    correct = [row[a] for row, a in zip(confusion, namesakes, strict=True) if a is not None]
    accuracy = figure(sum(correct, ZERO)) if len(correct) == len(namesakes) else None
    matrices = (_named(table.classes, table.actions, matrix, figure) for matrix in (confusion, rates))
    return Scored(figure(total(problem.objective, rates)), accuracy, *matrices)


def _blind_gain(problem: Problem, limits: Limits) -> Fraction:
    """The best that can be done without measuring: under the same limits, where they can be kept at all."""
    if limits:
        blind = replace(problem, space=Combinations.of([], len(problem.prior)))
        if optimum := LinearProgramme.of(blind, limits).solve():
            return total(problem.objective, optimum.rates)
        note("Without the measurement the limits cannot be met, so the gain without it is for no limits.")
    return max(problem.expected(problem.prior))


def _thresholds(problem: Problem) -> Thresholds | None:
    if len(problem.prior) != 2:
        return None
    table = problem.table
    columns = list(zip(*problem.gains, strict=True))
    named = (table.classes[0], table.actions[columns.index(max(columns))])
    if not (edges := ratio_edges(problem.gains)):
        return Thresholds(*named, None, None, None)
    odds = edges[-1]
    ratio = odds * problem.prior[1] / problem.prior[0] if problem.prior[0] else None
    return Thresholds(*named, odds / (1 + odds), odds, ratio)


def _boundaries(problem: Problem, listing: Listing | None) -> list[Boundary] | None:
    if listing is None or listing.ranges is None or problem.evidence.discrete:
        return None
    actions = [problem.table.actions[a] for a in listing.ranges.action]
    return list(map(Boundary, listing.ranges.low[1:].tolist(), actions, actions[1:]))


def _turning_back(problem: Problem) -> Iterator[str]:
    """A class with a wider spread takes both tails, so a value beyond one class can count for the other."""
    table = problem.table
    for test in problem.evidence.normal if len(table.classes) == 2 else ():
        (m, n) = test.means
        (s, t) = test.deviations
        if s != t and m != n:
            turn = float((m * t**2 - n * s**2) / (t**2 - s**2))
            wider = int(t > s)
            side, more = ("Above", "higher") if test.means[wider] < test.means[1 - wider] else ("Below", "lower")
            yield (
                f"{side} {number(turn, 4)}, a {more} {quoted(test.name)} speaks more for "
                f"{quoted(table.classes[wider])} again, because that class has the larger standard deviation. "
                "If the normal curves do not hold so far out, neither does the rule."
            )


def _approximation(problem: Problem, best: OptimalRule) -> Approximation | None:
    if isinstance(problem.space, Simulation):
        return Approximation("simulation", *problem.space.errors(best.mixture, problem.objective), CONFIDENCE)
    if isinstance(problem.space, NormalLine):
        stakes = float(sum(max(map(abs, row)) for row in problem.objective))
        return Approximation("integration", _ROUNDING * stakes, _ROUNDING, None)
    return None


def _named(
    rows: Sequence[Label], columns: Sequence[Label], matrix: Matrix, figure: Callable[[Fraction], Number]
) -> Named:
    return {name: dict(zip(columns, map(figure, row), strict=True)) for name, row in zip(rows, matrix, strict=True)}
