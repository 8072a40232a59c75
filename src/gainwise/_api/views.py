"""Further views of an evaluation or a solution."""

from typing import Any

import polars as pl

from gainwise._api.result import Result
from gainwise._base.figures import as_plain
from gainwise._evaluation.regions import RegionFigures
from gainwise._evaluation.what_if import WhatIfFigures
from gainwise._report.blocks import Block
from gainwise._report.charts.style import Axes
from gainwise._report.text.regions import plot_regions, regions_grid
from gainwise._report.text.what_if import plot_what_if, what_if_blocks


class Regions(RegionFigures, Result):
    """Which probabilities lead to which action, after any limits' prices."""

    def to_dict(self) -> dict[str, Any]:
        bands = [
            {
                "class": strip.true_class,
                "amounts": strip.amounts,
                "case": strip.case,
                "action": action,
                "low": low,
                "high": high,
            }
            for strip in self._strips
            for action, low, high in strip.bands
        ]
        return {"bands": bands, "notes": list(self.notes)}

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw a triangle for three classes, and otherwise strips over the probability."""
        return plot_regions(self, ax)

    def _blocks(self) -> list[Block]:
        return [regions_grid(self)]


class WhatIf(WhatIfFigures, Result):
    """The rule as it stands beside the best rule, as one class's share, or a multiple of one gain, varies.

    `near_best` is the range of values, around the `given` one, in which the rule earns within
    `tolerance` of the best rule. It is None if the rule is further behind than that as things are.
    A gap beyond it can be chance: change the rule only for a scenario in which it is `clearly_behind`.
    """

    def to_dict(self) -> dict[str, Any]:
        names = ("action", "given", "tolerance", "near_best", "scenarios", "notes")
        named = self._varied.named
        return {"class": self.true_class, "let": named and named.name} | {
            name: as_plain(getattr(self, name)) for name in names
        }

    def to_frame(self) -> pl.DataFrame:
        """A row for each scenario."""
        return pl.DataFrame(self.to_dict()["scenarios"])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each policy's gain, or loss, with the range in which there is no clear reason to change the rule."""
        return plot_what_if(self, ax)

    def _blocks(self) -> list[Block]:
        return what_if_blocks(self)
