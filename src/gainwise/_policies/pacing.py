"""The price of a place while a period is under way, when its later cases are not yet known.

If cases arrive at random, the worth V(k, n) of k places with n cases expected to come follows
dV(k, n)/dn = E[max(0, worth of a case - price)], where the price is V(k, n) - V(k - 1, n). This is the dynamic
stochastic knapsack problem (Kleywegt and Papastavrou, 1998). How busy the period is stays uncertain, so the price is
averaged over the past periods' volumes, each as far as it fits the cases seen so far.
"""

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector
from gainwise._core.periods import Traffic
from gainwise._core.stated_limits import Demand

_PLACES = 64  # with more, the price depends only on the cases to come for each place
_GROWTH = 1.01  # from one row of the table to the next
_FEWEST = 0.01  # cases to come
_MOST = 1e9
# A period may be far quieter or busier than any before it. These are multiples of the volumes, and their weights.
_SURPRISES = {1.0: 1.0, 0.5: 0.05, 2.0: 0.05, 5.0: 0.002, 25.0: 1e-4}
_BUNCHING = 2.0  # cases arrive in bursts, so each counts as only a part of one in telling how busy the period is


class Pacer:
    def __init__(self, traffic: Traffic, demand: Demand) -> None:
        self._place = demand.place
        self._volumes = np.outer([*_SURPRISES], traffic.volumes).ravel()
        self._prior = np.log([*_SURPRISES.values()]).repeat(len(traffic.volumes))
        self._logs = np.log(self._volumes)
        self._arrived = np.array(traffic.arrived)
        self._steps = np.linspace(0, 1, len(traffic.arrived))
        self._prices = _prices(demand)

    def price(self, left: float, seen: int, elapsed: float) -> float:
        """Of one unit, with so much `left`, when `seen` cases have come, this one included, in that share of the
        period.
        """
        if len(self._arrived) and elapsed:
            arrived = max(float(np.interp(elapsed, self._steps, self._arrived)), 0.002)
            logs = self._prior + (seen * self._logs - arrived * self._volumes) / _BUNCHING
            to_come: FloatVector = self._volumes * (1 - arrived)
        else:
            # Without a time of day, only this is known: the period has at least so many cases.
            to_come = self._volumes - seen
            logs = self._prior + np.minimum(to_come, 0)
        places = max(1.0, left / self._place)
        to_come = np.maximum(to_come * min(1.0, _PLACES / places), _FEWEST)
        rows = (np.log(to_come / _FEWEST) / np.log(_GROWTH)).astype(np.intp)
        weights = np.exp(logs - logs.max())
        return float(weights @ self._prices[min(round(places), _PLACES) - 1].take(rows, mode="clip") / weights.sum())


def _prices(demand: Demand) -> FloatMatrix:
    """By the places left, less one, and the step of the cases to come."""
    # Now and then a case is worth more than any on record.
    prices = np.r_[demand.prices[::-1], 2 * demand.prices[0] + 1e-300]
    wanted = np.r_[demand.uses[::-1], 0] / demand.place
    surplus = np.r_[(np.diff(prices) * (wanted[1:] + wanted[:-1]) / 2)[::-1].cumsum()[::-1], 0]
    worth = np.zeros(_PLACES + 1)
    table = []
    for step in np.diff(_FEWEST * _GROWTH ** np.arange(np.log(_MOST / _FEWEST) / np.log(_GROWTH)), prepend=0):
        table.append(price := np.diff(worth).clip(0, prices[-1]))
        worth[1:] += np.minimum(step * np.interp(price, prices, surplus), prices[-1] - price)
    return np.array(table).T.copy()
