"""`roc`: which score is better, and where to cut it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gainwise._api.curves import Comparison, Curve
from gainwise._api.gains import Gains, in_units, table_of
from gainwise._api.rule import Rule
from gainwise._base.arrays import IntMatrix
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note, progress
from gainwise._base.refusals import Accept, refuse
from gainwise._checks.figures import check_groups
from gainwise._checks.units import unit_among
from gainwise._core.gains import checking, with_let
from gainwise._core.labels import Label, as_label
from gainwise._core.named_values import Let
from gainwise._core.priors import Prior
from gainwise._core.rational import exact
from gainwise._data.gathering import gathered
from gainwise._data.population import TablePopulation
from gainwise._data.roles import read_groups
from gainwise._data.table import Table, Tabular, open_table
from gainwise._evaluation.breakdown import Breakdown, SegmentNames
from gainwise._evaluation.roc.accuracy import accuracy_at, best_by_segment, score_segments
from gainwise._evaluation.roc.area import area_under
from gainwise._evaluation.roc.best import BestCuts, find_best, operating_point
from gainwise._evaluation.roc.reading import place_missing, read_score, read_study, remark_on
from gainwise._evaluation.roc.study import RESAMPLES, Origin, Score, ScoreColumn, grouped
from gainwise._fit.thresholds import threshold_rule
from gainwise._models.segmenting import read_segmenters, read_segments, segment_names
from gainwise._report.text.roc import instruction

_LOW = ":low"
_FEWEST_RESAMPLES = 200
_MOST_RESAMPLES = 10_000
_MOST_SCORES = 30
_CALLS = (("tp", "fp"), ("fn", "tn"))


def roc(
    truth: Any,
    scores: Any,
    *,
    positive: Label,
    cases: Tabular | None = None,
    low: bool | str | Sequence[str] = False,
    gains: Gains | None = None,
    prior: Prior | None = None,
    weight: Any = None,
    count: str | None = None,
    group: Any = None,
    false_positive_rate: float | str | None = None,
    false_negative_rate: float | str | None = None,
    threshold: float | str | Mapping[str, float | str] | None = None,
    by: str | Sequence[str] | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
    let: Let | None = None,
    currency: str | None = None,
    volume: str | None = None,
    accept: Accept = None,
) -> Curve | Comparison:
    """The ROC curve of one score, or a comparison of several on the same cases.

    Args:
        truth: Each case's outcome, or the name of a column of `cases`.
        scores: One score's values or column name; for several, a dictionary, a frame or a list of column names.
        positive: The outcome that a score is meant to flag.
        cases: The table that column names, and formulas in the gains, refer to.
        low: True, or the names of some scores, where low values point to `positive`. So does ":low" after a name.
        gains: What each action is worth in each class, for the best thresholds and the verdict.
        let: Named values for the gains' formulas.
        prior: The class shares where the score will be used, if they differ from the cases'.
        weight: Sampling weights, or the name of their column.
        count: A column of `cases` that says how many cases each row stands for.
        group: Each case's customer or patient, or the name of their column. Intervals then rest on the groups.
        false_positive_rate: Also give each score's threshold for this rate.
        false_negative_rate: The same for this rate instead.
        threshold: Give the accuracy of flagging from this score on; for several scores, one each by name.
        by: Columns of `cases` for whose values to give the figures too.
        resamples: How many resamples to take, when a figure that needs them is read.
        seed: The same seed gives the same resamples.
        currency: The unit of the gains, such as "EUR", for the text and the report.
        volume: How many cases the rule will meet, such as "12000 per year". The text then gives a total too.
        accept: Checks to overrule.

    >>> curve = roc(["bad", "bad", "good", "bad", "good"], [9, 7, 6, 4, 1], positive="bad")
    >>> round(curve.auc.value, 3)
    0.833
    >>> curve.best(Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -5, "decline": 0}})).threshold
    4.0
    """
    gains = in_units(gains, currency, volume)
    table = None if gains is None else with_let(table_of(gains), let)
    _check_whole("--resamples", resamples, _FEWEST_RESAMPLES, _MOST_RESAMPLES)
    _check_whole("--seed", seed, 0, 2**31 - 1)
    with checking(table, accept) as notes:
        if count is not None and cases is None:
            raise InputError("count= names a column. Pass the table that holds it as cases=.")
        source = None if cases is None else open_table(cases).repeated(count)
        given, several = _named_scores(scores)
        named, lows = _directions(given, low, source)
        roles = {"truth": truth} | {role: v for role, v in (("weight", weight), ("group", group)) if v is not None}
        source, columns = gathered(roles | {f"score {name}": value for name, value in named.items()}, source, table)
        rows = source.read()
        values = {}
        homes = {}
        for name, value in named.items():
            values[name], boolean = read_score(rows, columns[f"score {name}"])
            homes[name] = ScoreColumn(rows.find(value) if isinstance(value, str) else name, boolean)
        origin = Origin(rows, rows.find(columns["truth"]), columns.get("weight"), group=columns.get("group"))
        study = read_study(origin, values, as_label(positive), table, prior)
        judged = study.sides[0].rows | study.sides[1].rows
        if study.groups is None and (unit := unit_among(rows, judged, study.sides[0].rows)):
            study = replace(
                study, sides=grouped(study.sides, read_groups(rows, unit)), origin=replace(study.origin, group=unit)
            )
        study = replace(study, resamples=resamples, seed=seed)
        check_groups(study.groups, origin.group)
        segmenters = read_segmenters(TablePopulation(source), by)
        codes = read_segments(rows, segmenters)
        stated = _thresholds(threshold, list(values))
        curves: list[Curve] = []
        for name, numbers in values.items():
            progress("Sweeping scores", len(curves), len(values))
            missing_as = place_missing(study, name, numbers, low=name in lows)
            filled = numbers if missing_as is None else np.nan_to_num(numbers, nan=missing_as)
            score = Score(study, name, filled, low=name in lows, column=replace(homes[name], missing_as=missing_as))
            auc = area_under(score.sweep, score)
            remark_on(score, auc)
            rates = false_positive_rate, false_negative_rate
            point = None if rates == (None, None) else operating_point(score, *rates)
            curve = Curve(auc, score, find_best(score, table) if table else None, point)
            curves.append(_with_tables(curve, stated.get(name), codes, segment_names(segmenters)))
        if not curves[0]._score.sweep.defined:
            note(f"These cases have only one class, so AUC is undefined. Is {quoted(positive)} spelled as in the data?")
        if table and table.formulas:
            note(
                f"The stakes vary with {listed(table.columns)}, but a threshold treats all cases alike. "
                "fit --score weighs each case's own stakes, and may earn more."
            )
        curves = [replace(curve, notes=tuple(notes), _make_rule=_make_rule) for curve in curves]
        return Comparison({curve.name: curve for curve in curves}, tuple(notes)) if several else curves[0]


def _thresholds(given: float | str | Mapping[str, float | str] | None, names: list[str]) -> dict[str, float]:
    if given is not None and not isinstance(given, Mapping) and len(names) > 1:
        raise InputError(f"--threshold: each score has a scale of its own. Name them, as in {names[0]}={given}.")
    by_name = given if isinstance(given, Mapping) else {} if given is None else {names[0]: given}
    if stray := [name for name in by_name if name not in names]:
        raise InputError(f"--threshold: {quoted(stray[0])} is not one of the scores ({listed(names)}).")
    return {name: float(exact(value, "--threshold")) for name, value in by_name.items()}


def _with_tables(curve: Curve, stated: float | None, codes: IntMatrix | None, names: SegmentNames) -> Curve:
    """The accuracy at the stated threshold, or else at the one for a rate, or else at the best; and the segments."""
    score = curve._score
    best = curve._best
    point = curve._point
    threshold = stated
    if stated is None and (point is None or point.probability_at_threshold == 1):
        threshold = point.threshold if point else best.threshold if best else None
    accuracy = None if threshold is None else accuracy_at(score, threshold, chosen=stated is None)
    if stated is not None and accuracy and not all(accuracy.counts[a] + accuracy.counts[b] for a, b in _CALLS):
        refuse(
            f"--threshold {stated:g} has every case of {quoted(score.name)} on one side. Check its scale.",
            "range",
            [score.name],
        )
    if codes is None:
        return replace(curve, at_threshold=accuracy)
    breakdown = best_by_segment(best, codes, names) if best else Breakdown()
    return replace(
        curve, at_threshold=accuracy, _segments=score_segments(score, accuracy, codes, names), _breakdown=breakdown
    )


def _make_rule(best: BestCuts) -> Rule:
    return Rule(threshold_rule(best, instruction(best)))


def _check_whole(flag: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, int) or not least <= value <= most:
        raise InputError(f"{flag}: {value!r} must be a whole number from {least} to {most:,}.")


def _named_scores(scores: Any) -> tuple[list[tuple[str, Any]], bool]:
    """Each score's name with its values or its column's name, and whether they came as a collection."""
    if isinstance(scores, str):
        return [(scores, scores)], False
    if isinstance(scores, Mapping):
        return [(str(name), values) for name, values in scores.items()], True
    if hasattr(scores, "columns"):
        return [(str(name), scores[name]) for name in scores.columns], True
    if isinstance(scores, list | tuple) and scores and all(isinstance(name, str) for name in scores):
        return [(name, name) for name in scores], True
    if getattr(scores, "ndim", 1) != 1:
        raise InputError(
            f"scores has shape {scores.shape}, which does not say what each column is. Pass one column, "
            "such as the positive class's probabilities, or a dictionary of named scores."
        )
    return [(str(getattr(scores, "name", None) or "score"), scores)], False


def _directions(
    given: list[tuple[str, Any]], low: bool | str | Sequence[str], source: Table | None
) -> tuple[dict[str, Any], set[str]]:
    """The scores by their plain names, and the names of those whose low values are flagged."""
    if not 1 <= len(given) <= _MOST_SCORES:
        raise InputError(f"Give from 1 to {_MOST_SCORES} scores, not {len(given):,}.")

    def plain(text: str) -> str:
        return text if source is not None and text in source.columns else text.removesuffix(_LOW)

    named = {}
    lows = set()
    for label, value in given:
        name = plain(label)
        if name in named:
            raise InputError(f"--score: {quoted(name)} is named twice. Name each score once.")
        named[name] = plain(value) if isinstance(value, str) else value
        if name != label or (isinstance(value, str) and named[name] != value):
            lows.add(name)
    asked = [low] if isinstance(low, str) else list(low) if isinstance(low, Sequence | set) else list(named) * bool(low)
    if stray := [name for name in asked if name not in named]:
        raise InputError(f"low: {quoted(stray[0])} is not one of the scores ({listed(named)}).")
    return named, lows | set(asked)
