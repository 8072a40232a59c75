"""`evaluate`, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, cast

import polars as pl

from gainwise._api.curves import Curve
from gainwise._api.gains import Gains, table_of
from gainwise._api.result import Result
from gainwise._api.views import Regions, WhatIf
from gainwise._base.errors import InputError
from gainwise._base.figures import Figures
from gainwise._base.notes import note
from gainwise._base.refusals import Accept
from gainwise._core.gains import checking, with_let
from gainwise._core.labels import Label
from gainwise._core.named_values import Let
from gainwise._core.priors import Prior, read_trained_prior
from gainwise._data.gathering import gathered
from gainwise._data.population import TablePopulation
from gainwise._data.table import Tabular
from gainwise._evaluation.calibration import CalibrationFigures
from gainwise._evaluation.findings import EvaluationFigures
from gainwise._evaluation.misses import misses_of
from gainwise._evaluation.views import basis_of, compared, regions_of, roc_of
from gainwise._evaluation.what_if import what_if
from gainwise._models.external.outputs import OutputColumns, read_outputs
from gainwise._report.blocks import Block
from gainwise._report.charts.style import Axes
from gainwise._report.text.calibration import plot_reliability
from gainwise._report.text.characteristics import characteristic_dicts
from gainwise._report.text.evaluation import evaluation_blocks, evaluation_brief, plot_gains
from gainwise._rule.card import PointsCard, card_of
from gainwise._rule.data import RuleData
from gainwise._rule.evaluating import column_evaluator, outputs_evaluator


class Calibration(CalibrationFigures, Figures):
    """The reliability curve, the log loss, and the gain a case that recalibrating would add."""

    def to_frame(self) -> pl.DataFrame:
        """The reliability curve: for each class, the mean predicted and the observed share in bands of cases."""
        return pl.DataFrame(self.to_dict()["reliability"], strict=False)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the reliability curve."""
        return plot_reliability(self, ax)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(EvaluationFigures, Result):
    """Gain per case with its 95% interval, beside what was promised and what simpler policies earn."""

    calibration: Calibration | None
    _rule: RuleData | None = None

    _derived = (
        "tests",
        "test_cost",
        "baselines",
        "class_rates",
        "characteristics",
        "effects",
        "hidden_cause",
        "periods",
    )

    @property
    def characteristics(self) -> list[dict[str, Any]] | None:
        """For a scorecard: each bin's cases, class shares, weight of evidence and information value, then and now."""
        return characteristic_dicts(*cards) if (cards := self._cards) else None

    @property
    def _cards(self) -> tuple[PointsCard, PointsCard] | None:
        """With the counts of the training cases, and with those of these."""
        if self._rule is None or not self._bin_counts:
            return None
        return card_of(self._rule), card_of(replace(self._rule, bin_counts=self._bin_counts))

    @property
    def segments(self) -> dict[str, dict[str, dict[str, Any]]]:
        """For each `by` column and each of its values: the cases, gain, action shares and error rates."""
        return dict(self._breakdown.to_dict(self._setting.table)["segments"])

    @property
    def swaps(self) -> list[dict[str, Any]] | None:
        """With `versus`: who moves from which action to which, and what each move earns."""
        return cast("list[dict[str, Any]] | None", self._breakdown.to_dict(self._setting.table)["swaps"])

    @property
    def regions(self) -> Regions:
        """Which probabilities lead to which action."""
        return Regions._of(regions_of(self))

    def compared_with(self, other: "Evaluation", name: str = "the other rule") -> "Evaluation":
        """With the other's actions as `versus`, judged case by case under this one's gains and class shares.

        Both must be of the same cases, as the validations of two fits on one table are.
        """
        return as_evaluation(compared(self, other, name), self._rule)

    def what_if(
        self, true_class: Label | None = None, action: Label | None = None, *, let: str | None = None
    ) -> WhatIf:
        """The gain, and the best rule, as one number varies.

        That is the class's share; or, with an action, that cell of the gains; or the named value `let`.
        """
        return WhatIf._of(what_if(basis_of(self), true_class, action, let))

    def roc(self, positive: Label | None = None) -> Curve:
        """The ROC curve of the rule's probability for a class, by default the rarer of two."""
        return Curve._of(roc_of(self, positive))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the gain with its interval, beside the other policy's and the best single action's."""
        return plot_gains(self, ax)

    def to_dict(self) -> dict[str, Any]:
        table = self._setting.table
        prior = self._setting.prior
        bounds = self.advantage_bounds
        return {
            **super().to_dict(),
            **(bounds.to_dict() if bounds else {"break_even": None}),
            **self._breakdown.to_dict(table),
            "prior": None if prior is None else dict(zip(map(str, table.classes), prior.tolist(), strict=True)),
        }

    @classmethod
    def _keys(cls) -> list[str]:
        """Those of its JSON, for a rule that has no validation."""
        public = (field.name for field in fields(cls) if field.name[0] != "_")
        return [*public, *cls._derived, "break_even", "segments", "segment_ratios", "swaps"]

    def _brief(self) -> list[Block]:
        return evaluation_brief(self, misses_of(self, self._rule.typical if self._rule else {}))

    def _blocks(self) -> list[Block]:
        return evaluation_blocks(self)


def as_evaluation(findings: EvaluationFigures, rule: RuleData | None = None) -> Evaluation:
    calibration = findings.calibration and Calibration(**vars(findings.calibration))
    return Evaluation._of(findings, calibration=calibration, _rule=rule)


def evaluate(
    truth: Any,
    actions: Any = None,
    gains: Gains | None = None,
    *,
    cases: Tabular | None = None,
    versus: Any = None,
    weight: Any = None,
    count: Any = None,
    group: Any = None,
    prior: Prior | None = None,
    probability: OutputColumns | None = None,
    logit: OutputColumns | None = None,
    trained_prior: Prior | None = None,
    by: str | Sequence[str] | None = None,
    time: str | None = None,
    every: str | None = None,
    let: Let | None = None,
    currency: str | None = None,
    volume: str | None = None,
    accept: Accept = None,
) -> Evaluation:
    """What the given actions earned per case, with a 95% interval.

    `truth`, `actions`, `versus`, `weight`, `count` and `group` are each a sequence of values or the name of
    a column of `cases`. Formulas in the gains read `cases` too. `by` names columns for whose
    values to give the figures as well. `let` gives named values for the gains' formulas. `time` names a column of
    dates, for figures in `every` period. `currency` and `volume` are as in `fit`.

    In place of `actions`, `probability` or `logit` names a model's columns in `cases`, as in `fit`, and the Bayes
    rule on them is judged. A `prior` reweighs the cases, and with `trained_prior` it moves the probabilities too.

    >>> gains = Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -5, "decline": 0}})
    >>> evaluate(["good", "good", "bad", "bad"], ["approve", "approve", "approve", "decline"], gains).gain.value
    -0.75
    """
    table = with_let(table_of(gains), let).in_units(currency, volume)
    by_model = probability is not None or logit is not None
    if truth is None or (actions is None) != by_model:
        raise InputError(
            "evaluate needs both the true classes and the actions, as values or as column names. "
            "In place of the actions, give probability= or logit=."
        )
    if by_model and cases is None:
        raise InputError("probability= and logit= name columns. Pass the table that holds them as cases=.")
    if trained_prior is not None and not by_model:
        raise InputError("--trained-prior is about a model's outputs. Use it with --probability or --logit.")
    with checking(table, accept) as notes:
        given = {"truth": truth, "actions": actions, "versus": versus, "weight": weight, "group": group, "count": count}
        source, names = gathered({role: value for role, value in given.items() if value is not None}, cases, table)
        source = source.repeated(names.get("count"))
        evaluator = column_evaluator(
            table,
            names["truth"],
            names.get("actions", ""),
            names.get("versus"),
            names.get("weight"),
            names.get("group"),
            prior,
        )
        if (outputs := read_outputs(table, source, probability, logit)) is not None:
            if trained_prior is not None:
                trained = read_trained_prior(prior, trained_prior, table.class_index)
                outputs = replace(outputs, prior=trained).with_prior(evaluator.setting.prior)  # type: ignore[arg-type]
            elif prior is not None:
                note("--prior only reweighs the cases. To move the probabilities too, add --trained-prior.")
            evaluator = outputs_evaluator(evaluator, outputs, source)
        evaluator = evaluator.broken_down(TablePopulation(source), by).by_period(time, every)
        if not isinstance(versus, str):
            evaluator = replace(evaluator, setting=replace(evaluator.setting, versus="the other policy"))
        return as_evaluation(evaluator.findings(evaluator.over(source), TablePopulation(source), notes))
