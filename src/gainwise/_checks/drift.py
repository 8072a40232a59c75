"""How far a column has moved from its profile, and whether chance could explain that."""

from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector
from gainwise._checks.profile import ColumnProfile
from gainwise._checks.score_profile import LEAST_SHARE, stability_index
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN

_RARE = 0.01  # categories with less of the reference are pooled
_FEWEST_EXPECTED = 5


@dataclass(frozen=True)
class ColumnDrift:
    psi: float  # the population stability index
    missing: float
    outside: float  # the share beyond the reference's range, or with a category that the rule does not know
    p_value: float
    divergence: float  # chi-squared: the reference speaks for these cases as 1 + this times fewer cases would

    def to_dict(self) -> dict[str, float]:
        return {"psi": self.psi, "missing": self.missing, "outside": self.outside}


def drift_of(profiled: ColumnProfile, counts: IntVector | FloatVector, reference_cases: float) -> ColumnDrift:
    """`counts` are by bin, with the cases outside the range last."""
    cases = float(counts[:-1].sum())
    shares = np.array([profiled.shares, counts[:-1] / cases])
    shares = _pooled(
        shares, (shares[0] < _RARE) & (np.arange(len(profiled.shares)) >= FIRST_BIN) & (not profiled.medians)
    )
    old, new = np.maximum(shares, LEAST_SHARE)
    return ColumnDrift(
        psi=stability_index(old, new),
        missing=float(counts[MISSING_BIN] / cases),
        outside=float(counts[-1] / cases),
        p_value=_p_value(shares, reference_cases, cases),
        divergence=float(((new - old) ** 2 / np.maximum(old, _RARE)).sum()),
    )


def _pooled(shares: FloatMatrix, together: BoolVector) -> FloatMatrix:
    return np.column_stack([shares[:, ~together], shares[:, together].sum(axis=1)])


def _p_value(shares: FloatMatrix, reference_cases: float, cases: float) -> float:
    """Pearson's test of homogeneity. The reference is a sample too, so a large batch does not make every gap real."""
    from scipy.special import chdtrc

    sizes = np.array([reference_cases, cases])
    expected = sizes @ shares / sizes.sum() * sizes.min()
    order = np.argsort(expected, kind="stable")
    # The rarest bins are pooled until each has enough cases for the approximation.
    sparse = max(int((expected < _FEWEST_EXPECTED).sum()), int((expected[order].cumsum() < _FEWEST_EXPECTED).sum()) + 1)
    shares = _pooled(shares[:, order], np.arange(len(order)) < sparse)
    both = sizes @ shares / sizes.sum()
    statistic = float(((shares[0] - shares[1]) ** 2 / both).sum() / (1 / sizes).sum())
    return float(chdtrc(len(both) - 1, statistic)) if len(both) > 1 else 1.0
