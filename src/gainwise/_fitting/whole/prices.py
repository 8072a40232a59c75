"""Prices that answer to all the cases, though the search for them runs on the sample.

At a first set of prices, what each class does and uses is summed over every case. The sample is then weighted so that
it has those same totals (the regression estimator of survey sampling), and priced again. Only the few cases whose
action changes between the two are left to chance.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._base.notes import muted
from gainwise._decision.constraints import Limits
from gainwise._decision.kernel import best_actions
from gainwise._decision.policy import BayesPolicy
from gainwise._estimation.out_of_fold import Trained
from gainwise._fitting.policies import Priced, best_policy, like_new_cases
from gainwise._fitting.trainer import Trainer
from gainwise._fitting.training_cases import TrainingCases
from gainwise._fitting.whole.chunks import AllCases, Chunk
from gainwise._fitting.whole.predictions import Predictor
from gainwise._limits.margins import safe_bounds
from gainwise._limits.mixing import nearest
from gainwise._limits.pricing import Pricing

_MOST_ADJUSTMENT = 5.0  # to a weight, either way


def priced_on_all(
    cases: AllCases,
    past: TrainingCases,
    trainer: Trainer,
    limits: Limits,
    trained: Trained,
    predictors: tuple[Predictor, Predictor],
) -> Priced:
    """`past` is weighted to stand for all the cases. The predictors are out of fold, and final."""
    with muted():
        pricing = Pricing(like_new_cases(past, trainer, trained)[0], limits)
        policy = pricing.policy(nearest(pricing, safe_bounds(pricing)))
    # A randomised rule divides a block of tied cases, and only the final source sees it as one.
    figures = partial(_figures, policy, predictors[policy.randomised])
    shape = (cases.parts.folds + 1, len(past.table.classes))
    totals = cases.total("Setting prices", partial(_totals, figures, shape))
    own, cells = figures(cases.sample), _cells(cases.sample, shape)
    weights = np.ones(len(cells)) if past.sample.weights is None else past.sample.weights.copy()
    for cell in np.unique(cells).tolist():
        rows = np.flatnonzero(cells == cell)
        weights[rows] = _calibrated(weights[rows], own[:, rows], totals[:, cell])
    return best_policy(replace(past, sample=replace(past.sample, weights=weights)), trainer, limits, trained)


def _figures(policy: BayesPolicy, predict: Predictor, chunk: Chunk) -> FloatMatrix:
    """By figure and case: under each of the policy's branches, the action taken and what it uses of each limit."""
    probabilities, figures = predict(chunk)[0], list[FloatVector]()
    usages = [usage for limit in policy.limits.each for usage in (limit.usage, *limit.parts)]
    for payoffs in policy.payoffs:
        actions = best_actions(probabilities, payoffs, chunk.amounts)
        figures += [(actions == action).astype(np.float64) for action in range(len(policy.table.actions))]
        figures += [own.of_actions(actions, chunk.amounts)[np.arange(len(chunk)), chunk.truth] for own in usages]
    return np.array(figures)


def _totals(figures: partial[FloatMatrix], shape: tuple[int, int], chunk: Chunk) -> FloatMatrix:
    cells, weights = _cells(chunk, shape), chunk.weighed(np.ones(shape[1]))
    return np.array([np.bincount(cells, weights * own, shape[0] * shape[1]) for own in figures(chunk)], np.float64)


def _cells(chunk: Chunk, shape: tuple[int, int]) -> IntVector:
    """Each part is matched by itself, so that one fold's outcomes have no say in the prices that judge it."""
    return chunk.parts.astype(np.intp) * shape[1] + chunk.truth


def _calibrated(weights: FloatVector, figures: FloatMatrix, totals: FloatVector) -> FloatVector:
    """The weights nearest to these under which the figures have those totals."""
    unit = np.sqrt(figures**2 @ weights)
    figures, totals = figures[unit > 0] / unit[unit > 0, None], totals[unit > 0] / unit[unit > 0]
    slopes = np.linalg.lstsq((figures * weights) @ figures.T, totals - figures @ weights, rcond=1e-9)[0]
    calibrated: FloatVector = weights * np.clip(1 + slopes @ figures, 1 / _MOST_ADJUSTMENT, _MOST_ADJUSTMENT)
    return calibrated
