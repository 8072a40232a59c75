"""Refitting a source's intercepts on recent outcomes, which is calibration in the large.

A new prior is right only if each class looks as it did. If the cases have changed too, the source has already followed
them, and the new class shares would count that change twice. Refitted intercepts are right either way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._base.errors import quoted
from gainwise._base.text import percent
from gainwise._checks.rows import FEWEST_CASES
from gainwise._core.calibrator import fit_logistic, softmax
from gainwise._core.cases import WeightedCases, case_weights, spread_of_sum
from gainwise._core.labels import Label
from gainwise._data.population import TablePopulation, random_rows
from gainwise._data.roles import read_groups, read_weights, usable
from gainwise._data.table import Table
from gainwise._fit.training_cases import Roles
from gainwise._models.source import Source
from gainwise._rule.data import RuleData
from gainwise._rule.runner import Runner

_MOST_SAMPLED = 200_000
_CHANCE = 0.01  # that outcomes which fit the source move it at all
_FIXED = 1e9  # as a precision, it keeps the slope at one


@dataclass(frozen=True, eq=False)
class Recalibration:
    shares: FloatVector  # of the classes among the cases
    expected: FloatVector  # by the source
    factors: FloatVector  # for each class's odds

    def applied(self, source: Source) -> Source:
        """With the cases' shares as those that it assumes."""
        prior = source.prior * self.factors
        return source.with_prior(prior / prior.sum()).assuming(self.shares)

    def sentence(self, classes: Sequence[Label]) -> str:
        c = int(np.abs(np.log(self.shares / self.expected)).argmax())
        return (
            f"The probabilities are recalibrated: {percent(self.shares[c])} of the cases are {quoted(classes[c])}, "
            f"where the model expected {percent(self.expected[c])}."
        )


def recent_outcomes(
    rule: RuleData, source: Source, cases: Table, roles: Roles, count: int
) -> tuple[WeightedCases, float]:
    """A sample of the cases with outcomes, and the weight of those still to come as a multiple of theirs."""
    sample = TablePopulation(cases).keep(partial(random_rows, _MOST_SAMPLED / max(count, 1)))[0]
    choice = Runner(rule).decide(sample)
    truth = sample.labels(roles.truth, rule.table.class_index)
    weights = np.ones(len(truth)) if roles.weight is None else read_weights(sample, roles.weight)
    rows = usable(truth, weights)
    groups = None if roles.group is None else read_groups(sample, roles.group)
    pending = weights @ ((truth < 0) & choice.awaits_outcome()) / (weights[rows].sum() or 1)
    probabilities = source.probabilities(choice.encoded)
    every = WeightedCases(
        table=rule.table, amounts={}, probabilities=probabilities, truth=truth, weights=weights, groups=groups
    )
    return every.take(rows), float(pending)


def recalibration_for(cases: WeightedCases, pending: float, prior: FloatVector | None) -> Recalibration | None:
    """As far as the outcomes justify: the shift is shrunk by its likelihood ratio test, and is None if that fails."""
    from scipy.special import chdtri

    truth = np.asarray(cases.truth)
    seen = cases.class_shares
    if len(cases) < FEWEST_CASES or not seen.all():
        return None
    target = seen if prior is None else prior
    if prior is None and pending:
        # Some outcomes come sooner than others, so those still to come are taken to agree with the source.
        lacking = ((1 + pending) * (cases.shares @ cases.probabilities) - seen).clip(0)
        target = (seen + lacking * pending / lacking.sum()) / (1 + pending)
    weights = case_weights(truth, cases.weights, target)
    residuals = weights[:, None] * (cases.membership - cases.probabilities)
    alone, together = (
        sum(spread_of_sum(residual - residual.mean(), groups) for residual in residuals.T)
        for groups in (None, cases.groups)
    )
    counts = cases.membership.T * weights / (weights @ weights) * (alone / together if together else 1) ** 2
    logs = np.log(np.maximum(cases.probabilities, 1e-12))
    shift = fit_logistic(logs.T[None], counts, np.zeros(len(seen)), np.ones(1), np.array([[_FIXED]])).intercept
    statistic = 2 * float((counts.T * (np.log(softmax(logs + shift)) - logs)).sum())
    if statistic <= (critical := float(chdtri(len(seen) - 1, _CHANCE))):
        return None
    return Recalibration(target, weights @ cases.probabilities, np.exp(shift * (1 - (critical / statistic) ** 2)))
