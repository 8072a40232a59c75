"""What else a solution can show: where each action is taken, and cases that stand for it in what-if figures."""

from fractions import Fraction

import numpy as np

from gainwise._base.arrays import FloatMatrix
from gainwise._base.errors import InputError
from gainwise._base.text import counted
from gainwise._core.kernel import best_actions
from gainwise._core.payoffs import Payoffs
from gainwise._evaluation.regions import RegionFigures, find_regions
from gainwise._evaluation.scenarios import ScenarioCases
from gainwise._evaluation.what_if import Basis
from gainwise._policies.bayes import BayesPolicy
from gainwise._stated.combinations import ratio_edges, unit_floats
from gainwise._stated.roc import point_at
from gainwise._stated.simulation import Simulation
from gainwise._stated.solution import SolutionFigures

# Every scenario decides all the cases again, and under limits it solves a linear programme over them.
_MOST_POINTS = 32_768
_MOST_POINTS_WITH_LIMITS = 512
# Multiples of the rule's own thresholds on the likelihood ratio. What-if figures move those by up to 4 times or so.
_SLICES = [Fraction(2 ** (step / 16)) for step in range(-48, 49)]


def solution_regions(solution: SolutionFigures) -> RegionFigures:
    if solution._limits:
        raise InputError("Under limits the rule is not the gain table's alone. Read it from .rule, or drop the limits.")
    problem = solution._problem
    return find_regions(BayesPolicy(problem.table), np.array(problem.prior, dtype=np.float64), {})


def solution_basis(solution: SolutionFigures) -> Basis:
    """One weighted case for each measurement, class and action that occur together."""
    problem = solution._problem
    listing = solution._listing
    most = _MOST_POINTS_WITH_LIMITS if solution._limits else _MOST_POINTS
    if listing and not listing.ranges and (problem.evidence.is_table or len(listing.names) <= most):
        likelihood = np.array(listing.likelihood, dtype=np.float64).T
        rule = np.array(listing.rule, dtype=np.float64)
        return Basis(_cases(solution, likelihood, rule))
    if len(problem.prior) == 2:
        likelihood = _slices(solution)
        how = "thin slices of the likelihood ratio"
    else:
        likelihood = Simulation(problem.evidence, len(problem.prior), most).first(most)
        how = counted(len(likelihood), "simulated case")
    rule = np.zeros((len(likelihood), len(problem.table.actions)))
    relative = likelihood / likelihood.sum(axis=1)[:, None]
    for share, payoffs in solution._best.mixture:
        rule[np.arange(len(rule)), best_actions(relative, Payoffs(unit_floats(payoffs)), {})] += float(share)
    note = f"The changes are approximate: they are measured on {how}."
    return Basis(_cases(solution, likelihood, rule), (note,), whole=(float(solution.expected_gain), None))


def _slices(solution: SolutionFigures) -> FloatMatrix:
    """`[slice, class]`: the likelihood between one threshold and the next."""
    edges = {edge for _, payoffs in solution._best.mixture for edge in ratio_edges(payoffs)}
    around = solution._edges or [Fraction(1)]
    # Mass that lies right on a threshold gets a slice of its own, since a tie may go either way.
    cuts = (
        {edge * factor for edge in around for factor in _SLICES} | edges | {x * (1 + Fraction(1, 10**9)) for x in edges}
    )
    points = [point_at(solution._problem.space, cut) for cut in sorted(cuts)]
    below = [(0, 0), *((point.false_negative_rate, 1 - point.false_positive_rate) for point in points), (1, 1)]
    slices = np.diff(np.array(below, dtype=object), axis=0).astype(np.float64).clip(0)
    kept: FloatMatrix = slices[slices.sum(axis=1) > 1e-14]
    return kept


def _cases(solution: SolutionFigures, likelihood: FloatMatrix, rule: FloatMatrix) -> ScenarioCases:
    measured, actions = np.nonzero(rule)
    masses = (likelihood * np.array(solution._problem.prior, dtype=np.float64))[measured] * rule[
        measured, actions, None
    ]
    pairs, truth = np.nonzero(masses)
    return ScenarioCases(
        table=solution._problem.table,
        amounts={},
        probabilities=masses[pairs] / masses[pairs].sum(axis=1, keepdims=True),
        truth=truth,
        weights=masses[pairs, truth],
        actions=actions[pairs],
        limits=solution._limits,
        report=solution._report,
        exact=True,
    )
