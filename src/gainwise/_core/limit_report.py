"""What a rule's limits turned out to use and cost. It only informs: no decision reads it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gainwise._base.arrays import FloatVector, IntVector
from gainwise._base.errors import quoted
from gainwise._base.notes import note
from gainwise._base.text import number, percent
from gainwise._core.constraints import Constraint
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label
from gainwise._core.limit_set import Limits
from gainwise._core.overrides import Override


@dataclass(frozen=True)
class LimitUse:
    limit: Constraint
    used: float | None  # in the user's units; None for a share of no cases
    price: float  # the Lagrange multiplier, or shadow price: what the limit's `price_unit` would earn
    batch: tuple[float, int | None] | None = None  # on one batch, the share and the whole places that it came to

    @property
    def at_most(self) -> float:
        return float(self.limit.level) if self.batch is None else self.batch[0]

    @property
    def excess(self) -> float:
        """How far it is past its bound, in the user's units."""
        return -np.inf if self.used is None else (self.used - self.at_most) * (-1 if self.limit.at_least else 1)

    @property
    def is_kept(self) -> bool:
        return self.excess <= 1e-9 * abs(self.at_most)

    def to_dict(self) -> dict[str, Any]:
        places = self.batch and self.batch[1]
        return self.limit.to_dict() | {
            "text": self.limit.text,
            "at_most": None if self.limit.at_least else self.at_most,
            "at_least": self.at_most if self.limit.at_least else None,
            "places": places,
            "used": self.used,
            "price": self.price,
            "price_of": self.limit.price_unit,
        }


@dataclass(frozen=True)
class OverrideUse:
    override: Override
    share: float  # of the cases, those that it matched
    changed: float  # and those whose action it changed
    cost: float  # the gain given up, a case
    margin: float | None = None  # half the cost's 95% interval, where it was observed on outcomes

    @property
    def priced(self) -> str:
        ends = self.margin and f" ({number(self.cost - self.margin)} to {number(self.cost + self.margin)})"
        return number(self.cost) + (ends or "")

    def to_dict(self) -> dict[str, Any]:
        kind = "always" if self.override.always else "never"
        return {
            "text": self.override.text,
            "kind": kind,
            "share": self.share,
            "changed": self.changed,
            "cost": self.cost,
        }


@dataclass(frozen=True)
class RangeUse:
    """What it costs, a case, to know a value only as a range."""

    name: str
    low: float
    high: float
    worst_regret: float
    worth_of_knowing: float

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "name"}


@dataclass(frozen=True)
class LimitReport:
    uses: tuple[LimitUse, ...] = ()
    confidence: float | None = None
    guarantee_cost: float | None = None  # gain a case given up for the guarantee
    worst_prior: tuple[tuple[Label, float], ...] | None = None  # minimax only
    worst_gain: float | None = None
    sentences: tuple[str, ...] = ()  # how far each limit can be trusted
    overrides: tuple[OverrideUse, ...] = ()
    ranges: tuple[RangeUse, ...] = ()
    margin_cost: float | None = None  # gain a case given up for the margin that estimated rates get by default

    @property
    def stated(self) -> tuple[LimitUse, ...]:
        """One use for each limit as it was written: of a ratio, its worst pair's, at the price of them all."""
        by_key: dict[object, list[LimitUse]] = {}
        for use in self.uses:
            by_key.setdefault(use.limit.key, []).append(use)
        return tuple(
            replace(max(uses, key=lambda use: use.excess), price=sum(use.price for use in uses))
            for uses in by_key.values()
        )

    @classmethod
    def of(cls, limits: Limits, used: Iterable[Any], prices: Iterable[Any], sentences: Iterable[str] = ()) -> Self:
        uses = tuple(map(LimitUse, limits.constraints, map(float, used), map(float, prices)))
        return cls(uses, limits.confidence, sentences=tuple(sentences))

    def to_dict(self) -> dict[str, Any]:
        """Keys that join a result's own."""
        return {
            "limits": [use.to_dict() for use in self.stated],
            "overrides": [use.to_dict() for use in self.overrides],
            "ranges": {use.name: use.to_dict() for use in self.ranges},
            "confidence": self.confidence,
            "guarantee_cost": self.guarantee_cost,
            "margin_cost": self.margin_cost,
            "worst_prior": self.worst_prior and {str(name): value for name, value in self.worst_prior},
            "worst_gain": self.worst_gain,
        }


def with_worst_case(
    report: LimitReport, table: GainTable, prior: FloatVector, gain: float, actions: IntVector
) -> LimitReport:
    """Add what minimax found. `actions` holds every action that the rule gave."""
    shares = tuple(zip(table.classes, (prior / prior.sum()).tolist(), strict=True))
    if actions.min() == actions.max():
        note(
            f"Minimax gives everyone the action {quoted(table.actions[int(actions[0])])}, so the columns play no "
            "part. It compares the classes' gains as given: if one class is worse off whatever is done, only that "
            "class counts. To guard against regret instead, make each class's best action worth 0."
        )
    sentence = (
        f"Minimax: whatever the class shares, the rule {table.earns(gain)} a case or better. The worst prior is "
        f"{', '.join(f'{name} {percent(share)}' for name, share in shares)}."
    )
    return replace(report, worst_prior=shares, worst_gain=gain, sentences=(*report.sentences, sentence))
