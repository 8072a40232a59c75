"""The normal density, as both solving and deciding use it."""

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector

# Within these sizes, no engine's squared z-score overflows.
SMALLEST_DEVIATION = 1e-30
LARGEST_PARAMETER = 1e30
# A value further than this many standard deviations from every mean counts as lying just so far out.
FARTHEST = 1e6


def log_densities(values: FloatVector, means: FloatVector, deviations: FloatVector) -> FloatMatrix:
    """`[value, class]`, less the highest for each value, so that adding other tests' evidence loses no digits."""
    scores = (values - means[:, None]) / deviations[:, None]
    logs = -0.5 * scores * scores - np.log(deviations)[:, None]
    relative: FloatMatrix = (logs - logs.max(axis=0)).T
    return relative
