"""The frontier of one limit, as users hold it."""

from typing import Any

from gainwise._api.result import Result
from gainwise._report.blocks import Block
from gainwise._report.charts.style import Axes
from gainwise._report.text.frontier import frontier_blocks, plot_frontier
from gainwise._rule.frontier import FrontierFigures


class Frontier(FrontierFigures, Result):
    """The best expected gain at each bound of one limit, while the other limits and the overrides stay."""

    @property
    def limit(self) -> str:
        """As it was written."""
        return self._limit.text

    @property
    def points(self) -> list[dict[str, Any]]:
        """Each `bound`, with the `gain` a case and the share of cases for each of the `actions`; None if not met."""
        names = [str(name) for name in self._table.actions]
        return [
            {"bound": x.bound, "gain": x.gain, "actions": x.shares and dict(zip(names, x.shares, strict=True))}
            for x in self._points
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        return plot_frontier(self, ax)

    _derived = ("limit", "points")

    def _blocks(self) -> list[Block]:
        return frontier_blocks(self)
