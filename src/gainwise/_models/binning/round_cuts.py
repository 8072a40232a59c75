"""Round numbers at which a scorecard may cut a column."""

import math
from decimal import Decimal

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._models.binning.placement import even_gaps

_EVEN_CUTS = 32
# The share of the cases that rounding may carry across a cut: less at a break, where the class clearly changes.
_LEEWAY = 0.5 / _EVEN_CUTS
_LEEWAY_AT_BREAK = 0.002


def round_cuts(values: FloatVector, breaks: FloatVector) -> tuple[float, ...]:
    """About evenly spread over the cases, and near each of `breaks`. Some case lies between any two."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    sizes = counts.astype(np.float64)
    below = np.cumsum(sizes)[:-1] / max(sizes.sum(), 1e-300)
    cuts: dict[int, float] = {}
    even = even_gaps(sizes, _EVEN_CUTS)
    at_breaks = distinct.searchsorted(breaks) - 1
    at_breaks = at_breaks[(at_breaks >= 0) & (at_breaks < len(below))]  # the others only set a special code apart
    for gaps, leeway in ((even, _LEEWAY), (at_breaks, _LEEWAY_AT_BREAK)):
        for gap in gaps.tolist():
            # A tail is not rounded away.
            room = min(leeway, below[gap] / 4, (1 - below[gap]) / 4)
            first = below.searchsorted(below[gap] - room)
            last = below.searchsorted(below[gap] + room, side="right")
            cut = roundest(float(distinct[first]), float(distinct[last]), float(distinct[gap + 1]))
            cuts.setdefault(int(distinct.searchsorted(cut)), cut)
    return tuple(sorted(cuts.values()))


def awkwardness(cut: float) -> float:
    """Significant digits after the first. A last 5 counts as half of one."""
    digits = Decimal(repr(cut)).normalize().as_tuple().digits
    return max(len(digits) - 1 - (digits[-1] == 5) / 2, 0)


def roundest(above: float, up_to: float, near: float) -> float:
    """Of the numbers in that range, a multiple of the largest of ... 100, 50, 10, 5, 1, 0.5 ..."""
    if above < 0 <= up_to:
        return 0.0
    top = math.floor(math.log10(max(abs(above), abs(up_to))))
    for power in range(top, top - 15, -1):
        for step in (Decimal(5).scaleb(power), Decimal(1).scaleb(power)):
            count = math.floor(Decimal(near) / step)
            inside = [cut for cut in (float(count * step), float((count + 1) * step)) if above < cut <= up_to]
            if inside:
                return min(inside, key=lambda cut: abs(cut - near))
    return near
