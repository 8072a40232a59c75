"""How the columns went together in training, so that lost values can be imputed from those that are left.

It is a latent class model: within each component the columns' bins are independent.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector
from gainwise._base.bounds import FEWEST_UNITS
from gainwise._core.calibrator import softmax

_MOST_COMPONENTS = 16
_CASES_A_COMPONENT = 40
_ROUNDS = 12
_DIGITS = 3


@dataclass(frozen=True, eq=False)
class Dependence:
    shares: FloatVector  # by component
    tables: Mapping[str, FloatMatrix]  # by column: [bin, component]

    @classmethod
    def of(
        cls, codes: Mapping[str, IntVector], sizes: Mapping[str, int], truth: IntVector, weights: FloatVector
    ) -> "Dependence":
        """By expectation-maximisation. Each class starts with components of its own, so that rare ones keep some."""
        random = np.random.default_rng(0)
        flags = np.hstack([np.eye(sizes[name], dtype=np.float32)[binned] for name, binned in codes.items()])
        weights = weights / weights.mean()
        pooled = weights @ flags / len(flags)
        counts = np.bincount(truth)
        each = np.minimum(counts // _CASES_A_COMPONENT, _MOST_COMPONENTS // np.count_nonzero(counts)).clip(1)
        owners = np.repeat(np.arange(len(counts)), each * (counts > 0))
        allowed = np.where(truth[:, None] == owners, 0, -np.inf)
        beliefs = softmax(allowed + random.normal(size=allowed.shape))
        for _ in range(_ROUNDS):
            masses = beliefs * weights[:, None]
            totals = masses.sum(axis=0)
            # Each component is blended with some average cases, so that no share rests on one person.
            table = (flags.T @ masses.astype(np.float32) + FEWEST_UNITS * pooled[:, None]) / (totals + FEWEST_UNITS)
            beliefs = softmax(allowed + flags @ np.log(table + 1e-6).astype(np.float32) + np.log(totals + 1e-9))
        kept = totals >= min(2 * FEWEST_UNITS, totals.max())
        parts = np.split(
            table[:, kept].astype(np.float64).round(_DIGITS), np.cumsum([sizes[name] for name in codes])[:-1]
        )
        return cls((totals[kept] / totals[kept].sum()).round(_DIGITS + 1), dict(zip(codes, parts, strict=True)))

    def drawn(self, codes: Mapping[str, IntVector], lost: Mapping[str, BoolVector]) -> dict[str, IntVector]:
        """For each column that is `lost` in some rows, a bin for every case, given its other columns."""
        random = np.random.default_rng(0)
        scores = np.log(self.shares + 1e-9)
        for name, binned in codes.items():
            evidence = np.log(self.tables[name] + 10.0**-_DIGITS)[binned]
            scores = scores + (evidence * ~lost[name][:, None] if name in lost else evidence)
        components = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
        logs = {name: np.log(self.tables[name].T + 1e-9)[components] for name in lost if name in codes}
        return {name: (chances + random.gumbel(size=chances.shape)).argmax(axis=1) for name, chances in logs.items()}
