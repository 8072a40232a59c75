"""A 95% interval for mean gain that holds up when a large loss is rare.

Each bound imagines one more case, of the class and gain that would move it most, lets the cases' shares vary
as in the Bayesian bootstrap, and takes a quantile of the beta distribution with the same mean and
variance. For two possible gains this is exactly the Clopper-Pearson interval.
"""

import math
from dataclasses import dataclass

from gainwise._base.arrays import FloatVector
from gainwise._base.figures import Figures
from gainwise._base.text import number

TAIL = 0.025
Z = 1.959963984540054  # the normal quantile that leaves that tail


@dataclass(frozen=True)
class Interval(Figures):
    """An estimate and its 95% interval. The bounds are None where they are undefined."""

    value: float
    low: float | None
    high: float | None

    @property
    def _side(self) -> int:
        """1 or -1 where the interval lies to one side of zero; otherwise 0."""
        return 0 if self.low is None or self.high is None else (self.low > 0) - (self.high < 0)

    def __str__(self) -> str:
        return self._text(3)

    def _text(self, digits: int) -> str:
        return f"{number(self.value, digits)} (95% interval {number(self.low)} to {number(self.high)})"


def bounded_mean_interval(
    mean: float, variance: float, cases: FloatVector, lowest: FloatVector, highest: FloatVector, widening: float = 1.0
) -> Interval:
    """`variance` is that of the mean. By class: one case weighs 1 / `cases`, and lies from `lowest` to `highest`."""
    floor = float(lowest.min())
    ceiling = float(highest.max())
    span = ceiling - floor
    if span <= 0:
        return Interval(mean, mean, mean)
    scaled = min(1.0, max(0.0, (mean - floor) / span))
    variance = variance / span**2
    low = min(
        _lower_bound(scaled, variance, *bounding) for bounding in zip(cases, (lowest - floor) / span, strict=True)
    )
    high = min(
        _lower_bound(1 - scaled, variance, *bounding)
        for bounding in zip(cases, (ceiling - highest) / span, strict=True)
    )
    if widening != 1:
        low = max(0.0, scaled - widening * (scaled - low))
        high = max(0.0, 1 - scaled - widening * (1 - scaled - high))
    return Interval(mean, min(floor + span * low, mean), max(ceiling - span * high, mean))


def _lower_bound(mean: float, variance: float, cases: float, imagined: float) -> float:
    """On a scale from 0 to 1."""
    from scipy.special import betaincinv

    centre = (mean * cases + imagined) / (cases + 1)
    squares = cases**2 * variance + cases * (mean - centre) ** 2 + (imagined - centre) ** 2
    if not 0 < centre < 1 or squares <= 1e-30:
        return float(centre)
    size = centre * (1 - centre) * (cases + 1) * (cases + 2) / squares - 1
    return float(betaincinv(centre * size, (1 - centre) * size, TAIL)) if size > 0 else 0.0


def share_interval(share: float, cases: float, tail: float = TAIL) -> Interval:
    """Clopper and Pearson's. For weighted or grouped cases, give the effective number (Korn and Graubard)."""
    from scipy.special import betaincinv

    hits = share * cases
    misses = (1 - share) * cases
    low = float(betaincinv(hits, misses + 1, tail)) if hits > 1e-9 else 0.0
    return Interval(share, low, float(betaincinv(hits + 1, misses, 1 - tail)) if misses > 1e-9 else 1.0)


def ratio_interval(top: float, top_cases: float, bottom: float, bottom_cases: float) -> Interval | None:
    """Of two independent shares, by Katz's log method; None if the lower one is zero. Half a case stands for none."""
    if bottom <= 0:
        return None
    pairs = ((top, top_cases), (bottom, bottom_cases))
    shares = [min(max(share, 0.5 / (cases + 1)), 1 - 0.5 / (cases + 1)) for share, cases in pairs]
    variance = sum((1 - share) / (share * cases) for share, (_, cases) in zip(shares, pairs, strict=True))
    centre = shares[0] / shares[1]
    reach = math.exp(Z * math.sqrt(variance))
    ratio = top / bottom
    return Interval(ratio, min(ratio, centre / reach), max(ratio, centre * reach))
