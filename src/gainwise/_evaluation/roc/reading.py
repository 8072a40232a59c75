"""From a table to a study and its scores: which cases are positive, and which cannot be used."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from gainwise._base.arrays import BoolVector, FloatVector
from gainwise._base.errors import InputError, listed, quoted, suggestion
from gainwise._base.notes import note
from gainwise._base.refusals import refuse
from gainwise._base.text import counted, number
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label, LabelIndex, label_key
from gainwise._core.priors import Prior, read_prior
from gainwise._data.cases import Cases
from gainwise._data.distinct import Distinct
from gainwise._data.roles import read_groups, read_weights
from gainwise._data.spellings import MISSING, MISSING_UNLESS_KNOWN, category_key, is_no_result
from gainwise._evaluation.roc.area import Auc
from gainwise._evaluation.roc.stakes import require_two_classes
from gainwise._evaluation.roc.study import Origin, Score, Study, grouped, split

_FEW = 10
_WELL_UNDER_HALF = 0.4
_IMAGINED = 10  # cases


def read_study(
    origin: Origin, scores: Mapping[str, FloatVector], positive: Label, table: GainTable | None, prior: Prior | None
) -> Study:
    """Every case with an outcome is used, whether or not it has each score."""
    cases = origin.cases
    truth = origin.truth
    if cases is None or truth is None:
        raise TypeError("a study is read from a table")
    is_positive, is_negative, negatives = _outcomes(cases, truth, positive, table)
    known = is_positive | is_negative
    if unknown := len(cases) - int(np.count_nonzero(known)):
        note(
            f"Left out: {counted(unknown, 'case')} with no known outcome. If outcomes are missing because of "
            "the action taken, as with declined loans, the figures hold only for cases like the rest."
        )
    gaps = {name: missing for name, values in scores.items() if (missing := np.isnan(values) & known).any()}
    if empty := [name for name, missing in gaps.items() if np.array_equal(missing, known)]:
        raise cases.error(empty[0], None, "no case has both an outcome and this score. Fill it in, or leave it out.")
    unscored = np.logical_or.reduce(list(gaps.values()))
    sides = split(is_positive, is_negative, None if origin.weight is None else read_weights(cases, origin.weight))
    sides = sides if origin.group is None else grouped(sides, read_groups(cases, origin.group))
    study = Study(
        positive, negatives, sides, origin=replace(origin, unknown_outcomes=unknown, missing_scores=int(unscored.sum()))
    )
    if not study.cases:
        raise cases.error(None, None, "no case has a known outcome and a weight above zero. Add some.")
    return study if prior is None else replace(study, prior=_positive_share(prior, study, table))


def place_missing(study: Study, name: str, values: FloatVector, *, low: bool) -> float | None:
    """The value at which the cases without a score rank, as a band of their own; None if there are none.

    It lies between two real scores, at the point of the ROC curve's convex hull whose slope is the band's own.
    """
    scores = np.concatenate([values[side.rows] for side in study.sides]) if np.isnan(values).any() else np.empty(0)
    if not (missing := np.isnan(scores)).any() or missing.all():
        return None
    weights = np.concatenate([side.shares() * side.total for side in study.sides])
    positive = np.arange(len(scores)) < study.sides[0].count
    imagined = _IMAGINED * weights.mean()
    # Imagined cases at the overall rate keep a handful of outcomes from setting the band's action.
    overall = weights @ positive / weights.sum()
    rate = (weights @ (positive & missing) + imagined * overall) / (weights @ missing + imagined)
    keys, level = np.unique(scores[~missing] * (1 if low else -1), return_inverse=True)
    surplus = np.r_[0, np.bincount(level, (weights * (positive - rate))[~missing]).cumsum()]
    gap = max(1.0, float(np.ptp(keys)) / 100)
    ends = np.r_[keys[0] - 2 * gap, keys, keys[-1] + 2 * gap]
    at = int(surplus.argmax())
    place = float(ends[at] / 2 + ends[at + 1] / 2) * (1 if low else -1)
    note(
        f"{quoted(name)} is missing in {counted(int(missing.sum()), 'case')}, of which "
        f"{int((positive & missing).sum()):,} "
        f"are {quoted(study.positive)}. They form a band of their own, which ranks like a score of {number(place, 4)}."
    )
    return place


def read_score(cases: Cases, column: str) -> tuple[FloatVector, bool]:
    """A score's values, and whether it is a test that says true or false: a score with one threshold."""
    try:
        return cases.numbers(column), cases.frame[cases.find(column)].dtype == pl.Boolean
    except InputError:
        if cases.kind(column) != "boolean":
            raise
        return cases.booleans(column), True


def remark_on(score: Score, auc: Auc) -> None:
    """Say what would otherwise pass for a finding."""
    name = quoted(score.name)
    if auc.value is None:
        return
    clear = auc.high is not None and auc.high < 0.5 and min(side.count for side in score.study.sides) >= _FEW
    if auc.value < _WELL_UNDER_HALF or clear:
        ends, cure = ("high", "leave out :low") if score.low else ("low", f"use {score.name}:low")
        text = (
            f"{name} has an AUC of {auc.value:.3f}, under 0.5, so its {ends} values point to "
            f"{quoted(score.study.positive)}. If that is the right positive class, {cure} "
            f"(low={not score.low} in Python)."
        )
        if clear:
            refuse(text, "direction", [score.name])
        else:
            note(f"{text} With so few cases, it could also be chance.")
    elif auc.value == 1:
        note(f"{name} separates these cases perfectly, so DeLong's interval has no width and understates the doubt.")
    if (fewest := min(side.count for side in score.study.sides)) < _FEW:
        note(f"One class has only {counted(fewest, 'case')}, so intervals and the gain on new cases are rough.")


def _outcomes(
    cases: Cases, column: str, positive: Label, table: GainTable | None
) -> tuple[BoolVector, BoolVector, tuple[Label, ...]]:
    """Which rows are positive, which are negative, and what the negative ones are called."""
    if table is not None:
        require_two_classes(table)
        at = table.class_index.find(positive, "--positive")
        truth = cases.labels(column, table.class_index)
        return truth == at, truth == 1 - at, (table.classes[1 - at],)
    distinct = _distinct(cases, column)
    index = LabelIndex([positive], "class")
    texts = {code: text for code, text in enumerate(distinct.spellings) if text is not None}
    positives = [code for code, text in texts.items() if index.get(text) is not None]
    others = {code: text for code, text in texts.items() if code not in positives and category_key(text) not in MISSING}
    # "none" is a gap beside "good" and "bad", but the other class beside "severe" alone.
    others = {code: text for code, text in others.items() if category_key(text) not in MISSING_UNLESS_KNOWN} or others
    names = tuple({label_key(text): text.strip() for text in sorted(others.values())}.values())
    if len(names) > 1 and not positives:
        cure = suggestion(positive, names) or " Give one of them as --positive."
        raise cases.error(column, None, f"no case is {quoted(positive)}. The outcomes are {listed(names)}.{cure}")
    if len(names) > 1:
        text = f"Every outcome other than {quoted(positive)} counts as negative: {listed(names)}."
        if suggestion(positive, names) or any(map(is_no_result, names)):
            refuse(f"{text} Correct a misspelt one, and leave an outcome that is not known empty.", "class")
        else:
            note(text)
    return _among(distinct, positives), _among(distinct, list(others)), names


def _distinct(cases: Cases, column: str) -> Distinct:
    """Outcomes usually come as 0 and 1, which need no hashing."""
    series = cases.frame[cases.find(column)]
    if (series.dtype.is_integer() or series.dtype == pl.Boolean) and len(series) and not series.has_nulls():
        values = series.to_numpy()
        low = values.min()
        high = values.max()
        if int(high) - int(low) == 1:
            return Distinct([str(low), str(high)], (values == high).view(np.uint8))
    return cases.distinct(column)


def _among(distinct: Distinct, codes: list[int]) -> BoolVector:
    return np.equal(distinct.codes, codes[0]) if len(codes) == 1 else np.isin(distinct.codes, codes)


def _positive_share(prior: Prior, study: Study, table: GainTable | None) -> float:
    if not all(side.count for side in study.sides):
        raise InputError("The prior gives a share to each class, but these cases have only one. Add the other's cases.")
    if isinstance(prior, str) and prior == "estimate":
        raise InputError("--prior estimate infers shares from new cases. Use it with decide, not here.")
    negative = study.negatives[0] if len(study.negatives) == 1 else "the rest"
    index = table.class_index if table else LabelIndex([study.positive, negative], "class", "the outcomes")
    return float(read_prior(prior, index)[index.find(study.positive, "--positive")])
