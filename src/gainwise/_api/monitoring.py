"""What `monitor` returns."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from gainwise._api.evaluation import Evaluation, as_evaluation
from gainwise._api.result import Result
from gainwise._base.notes import notes_dict
from gainwise._core.limit_report import LimitReport
from gainwise._evaluation.intervals import Interval
from gainwise._monitoring.alarms import Alarm
from gainwise._monitoring.monitor import BatchFigures, MonitorFigures
from gainwise._report.blocks import Block
from gainwise._report.charts.style import Axes
from gainwise._report.text.monitoring import monitoring_blocks, monitoring_brief, plot_monitoring

_OUTCOME_KEYS = ("gain", "promised_gain", "counts", "class_rates", "calibration", "discrimination", "effects")


@dataclass(frozen=True, eq=False, repr=False)
class Monitoring(MonitorFigures, Result):
    """Alarms, the most harmful first, and the figures behind them: for all the cases, and for each period."""

    @property
    def cases(self) -> int:
        return self._whole.cases

    @property
    def alarms(self) -> list[Alarm]:
        """Each has a `kind`, a `column` or None, a `text`, what is `at_stake` a case, and its `periods`."""
        return list(self._whole.alarms)

    @property
    def at_stake(self) -> float:
        """What a broken feed costs a case: all its columns together, and over all the cases. It is 0 if none is."""
        return self._whole.feed_cost

    @property
    def estimated_gain(self) -> Interval:
        """What these cases will earn each, if P(class | measurement) has not changed. It needs no outcomes."""
        return self._whole.estimated_gain

    @property
    def columns(self) -> dict[str, dict[str, float]]:
        """Each column's `psi`, its `missing` share, and the share `outside` what training had."""
        return {name: drift.to_dict() for name, drift in self._whole.columns.items()}

    @property
    def score_psi(self) -> float | None:
        """For two classes, the population stability index of the rule's score."""
        return self._whole.score_psi

    @property
    def evaluation(self) -> Evaluation | None:
        """What the rule delivered on the cases that have outcomes; None if none has."""
        return as_evaluation(self._whole.outcomes) if self._whole.outcomes else None

    def to_frame(self) -> pl.DataFrame:
        """A row for each period, or one for all the cases."""
        periods = self._periods or {"all": self._whole}
        rows = [
            (
                name,
                period.cases,
                period.estimated_gain.value,
                period.outcomes.gain.value if period.outcomes else None,
                len(period.alarms),
            )
            if period
            else (name, 0, None, None, 0)
            for name, period in periods.items()
        ]
        schema = {"period": str, "cases": int, "estimated_gain": float, "gain": float, "alarms": int}
        return pl.DataFrame(rows, schema, orient="row")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the estimated and the delivered gain, for each period if there are periods."""
        return plot_monitoring(self, ax)

    def to_dict(self) -> dict[str, Any]:
        whole = self._batch(self._whole)
        empty = dict.fromkeys(whole) | {"cases": 0, "alarms": []}
        periods = [
            {"period": name} | (self._batch(period) if period else empty) for name, period in self._periods.items()
        ]
        return {**whole, "periods": periods, **notes_dict(self.notes)}

    def _batch(self, figures: BatchFigures) -> dict[str, Any]:
        table = self._rule.table
        known = figures.outcomes
        delivered = as_evaluation(known).to_dict() if known else {}
        breakdown = figures.breakdown.to_dict(table)
        return {
            "cases": figures.cases,
            "alarms": [alarm.to_dict() for alarm in figures.alarms],
            "at_stake": figures.feed_cost,
            "estimated_gain": figures.estimated_gain.to_dict(),
            "actions": dict(zip(map(str, table.actions), figures.actions, strict=True)),
            "columns": {name: drift.to_dict() for name, drift in figures.columns.items()},
            "score_psi": figures.score_psi,
            "limits": [use.to_dict() for use in LimitReport(figures.limits).stated],
            "unknown_outcomes": figures.cases - (known.cases if known else 0),
            **{key: delivered.get(key) for key in _OUTCOME_KEYS},
            **{key: breakdown[key] for key in ("segments", "segment_ratios")},
        }

    def _brief(self) -> list[Block]:
        return monitoring_brief(self)

    def _blocks(self) -> list[Block]:
        return monitoring_blocks(self)
