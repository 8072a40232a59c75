"""Comparisons in which near ties go to whatever is listed first.

The last digits of a sum depend on the processor, so a search that followed them would find different trees on
different machines.
"""

import numpy as np
from numpy.typing import ArrayLike

from gainwise._base.arrays import IntVector

# Values that differ by less than this share of their scale are tied.
NEAR_TIE = 1e-10


def first_max(values: ArrayLike, tolerance: float) -> int:
    """The first flat position whose value is within the tolerance of the largest."""
    flat = np.ravel(values)
    return int((flat >= flat.max() - tolerance).argmax())


def descending(values: ArrayLike, tolerance: float) -> IntVector:
    """The positions from the largest value to the smallest. Neighbours within the tolerance keep their order."""
    flat = np.ravel(values)
    order = np.argsort(-flat, kind="stable")
    ranks = np.cumsum(np.diff(flat[order], prepend=flat[order[:1]]) < -tolerance)
    return order[np.lexsort((order, ranks))]
