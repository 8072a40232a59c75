"""Margins on the limits whose use is only estimated from the training cases, so that they hold on new ones too.

A rule that just meets such a limit on its training cases truly breaks it about half of the time. So the bound is
tightened until a one-sided test would pass: the exact binomial test for a rate, and the normal one for the rest.
"""

import math
from bisect import bisect_right
from statistics import NormalDist

import numpy as np

from gainwise._base.arrays import FloatVector, IntVector
from gainwise._base.errors import InputError, quoted
from gainwise._core.cases import WeightedCases, spread_of_sum
from gainwise._core.constraints import Constraint
from gainwise._optimize.pricing import Pricing

# The aim is that a limit holds in nine fits of ten. The other half of that risk is spent on the gap between the
# folds' models, which set the prices, and the final one. benchmarks/margins.py measures the result.
RISK = 0.05
_PROMISED_RISK = 0.1


def cases_needed(rate: float, risk: float) -> int:
    """The fewest cases among which no error at all shows that the error rate is within `rate`."""
    return 1 if rate >= 1 else math.ceil(math.log(risk) / math.log1p(-rate) - 1e-9)


def errors_allowed(cases: int, rate: float, risk: float) -> int:
    """The most errors that a rule whose true rate is over `rate` would keep to with probability at most `risk`."""
    from scipy.special import bdtr

    within = bisect_right(range(cases), risk * (1 + 1e-9), key=lambda errors: bdtr(errors, cases, rate))
    return cases if rate >= 1 else within - 1


def margins(pricing: Pricing, actions: IntVector, risk: float) -> FloatVector:
    """For each limit, in the units of its mean usage."""
    cases = pricing.cases
    found = []
    for limit, scope in zip(pricing.limits.constraints, pricing.scope_shares, strict=True):
        if limit.rate is not None:
            size, share = _effective_trials(limit, cases, actions)
            allowed = max(0, errors_allowed(size, float(limit.rate), risk)) / size if size else 0.0
            found.append(max(0.0, float(limit.rate) - allowed) * share / (scope or 1))
        elif limit.is_estimated:
            found.append(NormalDist().inv_cdf(1 - risk) * limit.standard_error(cases, actions))
        else:
            found.append(0.0)
    return np.array(found)


def _effective_trials(limit: Constraint, cases: WeightedCases, actions: IntVector) -> tuple[int, float]:
    """How many independent, equally weighted trials these are worth, and their share of the cases."""
    errors, among = limit.trials(cases, actions)
    weights = cases.shares * among
    if not (share := float(weights.sum())):
        return 0, 0.0
    residuals = weights * (errors - weights @ errors / share)
    alone, together = (spread_of_sum(residuals, groups) for groups in (None, cases.groups))
    return int(share**2 / (weights @ weights) * (alone / together if together else 1) ** 2 + 1e-6), share


def require_enough_cases(pricing: Pricing, actions: IntVector) -> None:
    """With too few, even a rule that makes no error on them may well break the limit."""
    for limit in pricing.limits.rates if pricing.limits.margin else ():
        rate = float(limit.rate or 0)
        (size, _) = _effective_trials(limit, pricing.cases, actions)
        if size and (not rate or size < cases_needed(rate, _PROMISED_RISK)):
            needed = f"at least {cases_needed(rate, _PROMISED_RISK):,} cases" if rate else "a rate above zero"
            raise InputError(
                f"To show that {quoted(limit.text)} holds on new cases takes {needed}, and it rests on {size:,}. "
                f"Add cases, or loosen the limit. {WITHOUT_MARGIN}",
                kind="limits",
            )


WITHOUT_MARGIN = (
    "To meet it on these cases alone, and so break it on new ones about half of the time, add --on-average."
)
