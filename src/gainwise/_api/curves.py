"""What `roc` returns: a curve for one score, a comparison for several, and the further curves of either."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from gainwise._api.gains import Gains, table_of
from gainwise._api.result import Result
from gainwise._base.errors import InputError
from gainwise._base.notes import notes_dict
from gainwise._evaluation.roc.best import BestCuts, Range, RateCut, find_best, operating_point
from gainwise._evaluation.roc.curves import CurveSet, ScoreCurve, Tables
from gainwise._evaluation.roc.verdict import Pair
from gainwise._report.blocks import Block
from gainwise._report.charts.roc import draw_cost, draw_hull, draw_net_benefit, draw_precision_recall, draw_roc
from gainwise._report.charts.style import Axes
from gainwise._report.text.roc import NO_GUARANTEE, best_blocks, point_sentence, points_grid, roc_blocks, roc_brief


@dataclass(frozen=True, eq=False, repr=False)
class Best(BestCuts, Result):
    """The threshold or bands with the highest gain. Figures that need resampling are computed when first read.

    A case is flagged if it gets any action but the final band's. `gain` is on the cases that chose the threshold.
    """

    _make_rule: Callable[[BestCuts], Any] | None = None

    def to_rule(self) -> Any:
        """A `Rule` that applies these thresholds, for `decide`, `save` and `to_sql`."""
        if self._make_rule is None:
            raise InputError("This curve is of a rule's probabilities, which no column holds. Use the rule itself.")
        return self._make_rule(self)

    def to_dict(self) -> dict[str, Any]:
        ranges = [*map(_named_range, self._band_ranges()), None]
        return {
            "threshold": self.threshold,
            "gain": self.gain,
            "false_negative_rate": self.false_negative_rate,
            "false_positive_rate": self.false_positive_rate,
            "unseen_gain": self.unseen_gain,
            "unseen_gain_range": dict(zip(("low", "high"), self.unseen_gain_range, strict=True)),
            "threshold_range": _named_range(self.threshold_range),
            "bands": [asdict(band) | {"threshold_range": ends} for band, ends in zip(self.bands, ranges, strict=True)],
            "missing_action": self.missing_action,
        }

    def _blocks(self) -> list[Block]:
        return [*best_blocks(self), self._stakes.table.sentence()]


class OperatingPoint(RateCut, Result):
    """Flag every score beyond `threshold`, and a score equal to it with `probability_at_threshold`."""

    def _blocks(self) -> list[Block]:
        return [point_sentence(self), NO_GUARANTEE]


@dataclass(frozen=True, eq=False, repr=False)
class DerivedCurve(Result):
    """A curve that follows from the same sweep as the ROC curve."""

    _title: str
    _frame: pl.DataFrame
    _draw: Callable[[Axes | None], Axes]

    def to_frame(self) -> pl.DataFrame:
        return self._frame.clone()

    def plot(self, ax: Axes | None = None) -> Axes:
        return self._draw(ax)

    def to_dict(self) -> dict[str, Any]:
        return self._frame.with_columns(pl.col(pl.Float64).replace(np.inf, None)).to_dict(as_series=False)

    def _blocks(self) -> list[Block]:
        return [points_grid(self._title, self._frame)]


class Analysis(Result):
    """What one score and several have in common."""

    notes: tuple[str, ...]

    @property
    @abstractmethod
    def _curves(self) -> Sequence[ScoreCurve]: ...

    @cached_property
    def _set(self) -> CurveSet:
        return CurveSet(self._curves)

    def to_frame(self) -> pl.DataFrame:
        """The rates at every threshold, from "flag nobody" (a null threshold) to "flag everybody"."""
        return self._joined(self._set.rates)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the ROC curve with its hull and, where there are gains, the best threshold."""
        self._set.require_both_classes()
        return draw_roc(self._set.curves, ax)

    def hull(self) -> DerivedCurve:
        """The convex hull's vertices: the only thresholds that are best for some costs."""
        return self._curve_of("Convex hull", self._set.hulls, draw_hull)

    def precision_recall(self) -> DerivedCurve:
        return self._curve_of("Precision and recall", self._set.precision_recall, draw_precision_recall)

    def cost_curve(self) -> DerivedCurve:
        """The lowest cost on these cases at each balance of class shares and costs."""
        return self._curve_of("Cost curve", self._set.costs, partial(draw_cost, self._set.study.shares))

    def net_benefit(self, risks: Sequence[float] | None = None) -> DerivedCurve:
        """The decision curve, at the risks from which someone would act; by default 1% to 99%.

        `net_benefit` reads the score as a probability, and is null if it cannot be one. `best_net_benefit`
        cuts the score wherever is best on these cases. Each has a 95% band, as `_low` and `_high`.
        """
        return self._curve_of("Net benefit", self._set.net_benefit(risks), draw_net_benefit)

    def to_dict(self) -> dict[str, Any]:
        study = self._set.study
        return {
            "cases": study.cases,
            "positive": str(study.positive),
            "positive_cases": study.sides[0].count,
            "positive_share": study.shares[0],
            "unknown_outcomes": study.origin.unknown_outcomes,
            "missing_scores": study.origin.missing_scores,
            "scores": {curve.name: _summary(curve) for curve in self._set.curves},
            "pairs": [pair.to_dict() for pair in self._set.pairs],
            **notes_dict(self.notes),
        }

    def _brief(self) -> list[Block]:
        return roc_brief(self._set)

    def _blocks(self) -> list[Block]:
        return roc_blocks(self._set)

    def _joined(self, tables: Tables) -> pl.DataFrame:
        return pl.concat(table.select(pl.lit(name).alias("score"), pl.all()) for name, table in tables.items())

    def _curve_of(self, title: str, tables: Tables, draw: Callable[[Tables, Axes | None], Axes]) -> DerivedCurve:
        return DerivedCurve(title, self._joined(tables), partial(draw, tables))


@dataclass(frozen=True, eq=False, repr=False)
class Curve(ScoreCurve, Analysis):
    """One score's ROC curve."""

    _make_rule: Callable[[BestCuts], Any] | None = None  # given by `roc`, since rules are made above this module

    def best(self, gains: Gains | None = None) -> Best:
        """The threshold, or with more than two actions the bands, with the highest gain on these cases.

        `gains` are by default those given to `roc`. Where thresholds tie, the action listed first gets the cases.
        """
        best = self._best if gains is None else find_best(self._score, table_of(gains))
        if best is None:
            raise InputError("The best threshold depends on the gains. Pass them to best() or to roc().")
        return Best._of(best, _make_rule=self._make_rule)

    def at(
        self, *, false_positive_rate: float | str | None = None, false_negative_rate: float | str | None = None
    ) -> OperatingPoint:
        """The threshold that keeps one error rate at most this on these cases, and makes the other lowest."""
        return OperatingPoint._of(operating_point(self._score, false_positive_rate, false_negative_rate))

    @property
    def _curves(self) -> Sequence[ScoreCurve]:
        return [self]

    def _joined(self, tables: Tables) -> pl.DataFrame:
        return tables[self.name]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Analysis):
    """Several scores on the same cases: each one's curve, and a verdict on each pair."""

    scores: Mapping[str, Curve]
    notes: tuple[str, ...] = ()

    @property
    def pairs(self) -> tuple[Pair, ...]:
        """Resampled when first read. The chance that any pair names a false winner is held to 5%."""
        return self._set.pairs

    @property
    def _curves(self) -> Sequence[ScoreCurve]:
        return list(self.scores.values())


def _summary(curve: ScoreCurve) -> dict[str, Any]:
    return {
        "low": curve._score.low,
        "auc": curve.auc.to_dict(),
        "hull_auc": curve.hull_auc,
        "best": curve._best and Best._of(curve._best).to_dict(),
        "at": curve._point and OperatingPoint._of(curve._point).to_dict(),
        "at_threshold": curve.at_threshold and curve.at_threshold.to_dict(),
        **_segments(curve),
    }


def _segments(curve: ScoreCurve) -> dict[str, Any]:
    priced = curve._breakdown.to_dict(curve._best._stakes.table) if curve._best else {}
    segments = priced.get("segments", {})
    for segment in curve._segments:
        figures = segments.setdefault(segment.column, {}).setdefault(
            segment.value, {"cases": segment.cases, "small": segment.small}
        )
        figures |= {"auc": segment.auc.to_dict(), "at_threshold": segment.accuracy and segment.accuracy.to_dict()}
    return {"segments": segments, "segment_ratios": priced.get("segment_ratios", {})}


def _named_range(ends: Range) -> dict[str, float | None]:
    return {"strictest": ends[0], "loosest": ends[1]}
