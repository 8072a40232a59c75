"""Keeping a limit in each period as its cases arrive, by what the ledger says has been used."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

import numpy as np

from gainwise._base.errors import InputError, quoted
from gainwise._core.periods import EPOCH, period_name, period_numbers, period_starts
from gainwise._core.stated_limits import Budget
from gainwise._export.ledger import Ledger
from gainwise._policies.pacing import Pacer
from gainwise._rule.short_path import Assessment, SingleCaseGains

_RECENT = 5  # decisions
_ZONES = timedelta(hours=26)  # the most by which two clocks on Earth differ


@dataclass(frozen=True)
class Offer:
    """What one limit has for one case."""

    period: int
    usage: list[float]  # by action
    fits: list[bool]
    price: float

    def price_met(self, case: Assessment, action: int) -> float:
        """A limit with no room for the case's own action charges just enough to turn it to the one that it got."""
        if self.fits[case.action] or not (saved := self.usage[case.action] - self.usage[action]) > 0:
            return self.price
        return max(self.price, (case.values[case.action] - case.values[action]) / saved * (1 + 1e-6))


class Quota:
    def __init__(self, limit: Budget) -> None:
        if limit.traffic is None or limit.demand is None or limit.period is None:
            raise TypeError("a limit per period is saved with its traffic and its demand")
        self.limit = limit
        self._every = limit.period
        self._usage = SingleCaseGains(limit.usage, by_action=limit.table.changes_outcome)
        self._pacer = Pacer(limit.traffic, limit.demand)
        self._bound = float(limit.target)

    def offer(self, ledger: Ledger, case: Assessment, time: datetime) -> Offer:
        period, start, length = _period(time.toordinal(), self._every)
        self._check_order(ledger, time, period)
        seen, used = ledger.usage(self.limit.text, period) or (0, 0.0)
        # Rounding keeps probabilities that add up to a hair over one from costing the last place.
        usage = [float(f"{x:.13g}") for x in self._usage(case.probabilities, case.amounts)]
        fits = [x <= 0 or used + x <= self._bound * (1 + 1e-13) for x in usage]
        if not usage[case.action] > 0 or not any(x > 0 and fit for x, fit in zip(usage, fits, strict=True)):
            return Offer(period, usage, fits, 0.0)
        elapsed = (time - start).total_seconds() / length
        return Offer(period, usage, fits, self._pacer.price(self._bound - used, seen + 1, elapsed))

    def _check_order(self, ledger: Ledger, time: datetime, period: int) -> None:
        """A mistyped date must not shut out real cases. So the future is refused, and a median marks the present."""
        if time > datetime.now() + _ZONES:
            raise InputError(f"the time is out of order: {time.date()} is still to come. Correct it.")
        recent = sorted(ledger.latest_times(_RECENT))
        latest = datetime.fromisoformat(recent[(len(recent) - 1) // 2]) if recent else time
        current = _period(latest.toordinal(), self._every)[0]
        if period < current and latest - time > _ZONES:
            raise InputError(
                f"the time is out of order: it is in {period_name(period, self._every)}, and the cases of "
                f"{period_name(current, self._every)} have begun. Correct it, or decide late cases with decide."
            )


@lru_cache(maxsize=64)
def _period(ordinal: int, every: str) -> tuple[int, datetime, float]:
    """Its number, its start and its length in seconds."""
    number = period_numbers(np.array([ordinal - EPOCH.toordinal()], dtype=np.float64), every)
    start, end = period_starts(number + np.arange(2), every).tolist()
    return int(number[0]), datetime.fromordinal(max(1, start + EPOCH.toordinal())), (end - start) * 86_400.0


def read_time(given: Any) -> datetime:
    """As the case's own clock showed it, which is how `decide` reads a time too."""
    if given is None or given == "":
        raise InputError("the time is missing, and a limit per period needs it. Add it, like 2026-03-01T14:30:00.")
    try:
        return datetime.fromisoformat(given.strip()).replace(tzinfo=None)
    except (AttributeError, ValueError):
        raise InputError("the time cannot be read. Write it in ISO 8601, like 2026-03-01T14:30:00.") from None


def paced(case: Assessment, quotas: list[Quota], offers: list[Offer]) -> tuple[int, list[bool]]:
    """The best action at the offers' prices, and the actions that fit."""
    fits = [all(some) for some in zip(*(offer.fits for offer in offers), strict=True)]
    if fits[case.action] and (case.pinned or not any(offer.price for offer in offers)):
        return case.action, fits
    values = [
        value - sum(offer.price * offer.usage[a] for offer in offers) if fits[a] and not case.pinned else -math.inf
        for a, value in enumerate(case.values)
    ]
    if max(values) == -math.inf:
        full = next(quota.limit for quota, offer in zip(quotas, offers, strict=True) if not offer.fits[case.action])
        raise InputError(
            f"{quoted(full.text)} is used up, and an override or --otherwise leaves the case no other action."
        )
    return values.index(max(values)), fits
