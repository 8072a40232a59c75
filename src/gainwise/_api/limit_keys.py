"""The JSON keys about limits, as attributes."""

from abc import ABC, abstractmethod
from typing import Any

from gainwise._core.labels import Label
from gainwise._core.limit_report import LimitReport


class LimitKeys(ABC):
    @abstractmethod
    def _limit_report(self) -> LimitReport: ...

    @property
    def limits(self) -> list[dict[str, Any]]:
        """Each limit, how much of it is used, and its price."""
        return [use.to_dict() for use in self._limit_report().stated]

    @property
    def overrides(self) -> list[dict[str, Any]]:
        """Each override: the share of cases that it matched, the share that it changed, and its cost a case."""
        return [use.to_dict() for use in self._limit_report().overrides]

    @property
    def ranges(self) -> dict[str, dict[str, Any]]:
        """For each value known only as a range: the worst regret, and the worth of knowing it, a case."""
        return {use.name: use.to_dict() for use in self._limit_report().ranges}

    @property
    def confidence(self) -> float | None:
        """With which the limits on classes are guaranteed, if they are."""
        return self._limit_report().confidence

    @property
    def guarantee_cost(self) -> float | None:
        """The gain a case given up for that guarantee."""
        return self._limit_report().guarantee_cost

    @property
    def margin_cost(self) -> float | None:
        """The gain a case given up for the margin that a limit on an estimated rate gets by default."""
        return self._limit_report().margin_cost

    @property
    def worst_prior(self) -> dict[Label, Any] | None:
        """Under minimax, the class shares at which the best rule earns least."""
        shares = self._limit_report().worst_prior
        return None if shares is None else dict(shares)

    @property
    def worst_gain(self) -> Any:
        """Under minimax, the least that the rule earns a case, whatever the class shares; otherwise None."""
        return self._limit_report().worst_gain
