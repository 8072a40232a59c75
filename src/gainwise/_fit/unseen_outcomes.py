"""Kinds of case for which no outcome was ever seen, such as the applicants whom a lender has always declined.

A model could only guess at those, so they get the action whose worst gain is best (Wald's maximin). Each kind
becomes an ordinary override, which people can read and every engine can run. The kinds are found by greedy covering:
the condition on one or two columns that holds for the most cases without an outcome, and for none with one.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gainwise._base.arrays import BoolVector
from gainwise._base.errors import quoted
from gainwise._base.notes import note
from gainwise._base.refusals import is_accepted, overruling
from gainwise._base.text import percent
from gainwise._checks.rows import is_missing
from gainwise._core.expression import compute
from gainwise._core.formula_text import formula_text, name_text
from gainwise._core.inputs import Reading
from gainwise._core.limit_set import Limits
from gainwise._core.overrides import Override
from gainwise._core.statements import parse_override
from gainwise._data.population import Population, random_rows
from gainwise._data.roles import read_amounts
from gainwise._fit.training_cases import TrainingCases
from gainwise._models.additive.counting import counting_bins
from gainwise._models.binning.round_cuts import roundest
from gainwise._models.sample import Feature, NumberFeature, TextFeature, read_feature

_MOST_SAMPLED = 20_000
_MOST_KINDS = 8
_MOST_COLUMNS = 10  # those in which the cases without outcomes differ most
_FEWEST_CASES = 20
_LEAST_SHARE = 0.02  # of the cases without outcomes
_CHANCE = 1e-7  # for one condition, of the thousands that are tried
_WORTH_A_SECOND_COLUMN = 1.2  # times the cases


@dataclass(frozen=True, eq=False)
class _Condition:
    text: str
    rows: BoolVector


def overrides_for_the_unseen(
    population: Population, training: TrainingCases, truth: str, limits: Limits
) -> list[Override]:
    if training.unknown < _FEWEST_CASES or is_accepted("unknown_outcomes"):
        return []
    table = training.table
    rate = _MOST_SAMPLED / (training.unknown + len(training.sample))
    cases = population.keep(partial(random_rows, rate))[0]
    unknown = cases.labels(truth, table.class_index) < 0
    kinds = ((x.name, "text" if isinstance(x, TextFeature) else x.kind) for x in training.sample.features)
    features = [read_feature(cases, name, kind) for name, kind in kinds]
    features = sorted(features, key=lambda feature: -_association(feature, unknown))[:_MOST_COLUMNS]
    amounts = {**read_amounts(cases, table), **{name: np.full(len(cases), x) for name, x in _usual(training).items()}}
    allowed = limits.open_actions(table) or [*range(len(table.actions))]
    worst = np.min([table.realised(np.full(len(cases), c), amounts) for c in range(len(table.classes))], axis=0)
    found = []
    for condition in _kinds(features, unknown):
        action = table.actions[max(allowed, key=lambda a: worst[condition.rows, a].mean())]
        override = parse_override(f"{name_text(str(action))} if {condition.text}", table, always=True)
        found.append(replace(override, untried=True))
        note(
            f"No outcome was ever seen where {condition.text}, in {percent(condition.rows.mean())} of "
            f"the cases. Such cases get {quoted(action)}, whose worst gain is best. To trust the model there, add "
            f"{overruling('unknown_outcomes')}."
        )
    return found


def _usual(training: TrainingCases) -> dict[str, float]:
    """The mean of each part of the gains that comes afterwards."""
    parts = training.table.expectations.items()
    values = (
        (name, np.asarray(compute(part, training.amounts))[training.sample.truth == c]) for name, (part, c, _) in parts
    )
    return {name: float(np.nansum(some) / max(1, np.isfinite(some).sum())) for name, some in values}


def _association(feature: Feature, unknown: BoolVector) -> float:
    """Pearson's statistic, less what chance would give."""
    codes = feature.binned(counting_bins(feature))
    sizes = np.bincount(codes)
    gaps = np.bincount(codes, unknown - unknown.mean())
    return float((gaps[sizes > 0] ** 2 / sizes[sizes > 0]).sum() / max(unknown.var(), 1e-12) - (sizes > 0).sum())


def _kinds(features: Sequence[Feature], unknown: BoolVector) -> Iterator[_Condition]:
    left = unknown.copy()
    everyone = np.ones(len(unknown), dtype=bool)
    singles = [condition for feature in features for condition in _without_outcomes(feature, everyone, unknown)]
    pairs = [
        _Condition(f"{first.text} and {second.text}", second.rows)
        for feature in features
        for first in _splits(feature)
        for other in features
        if other is not feature
        for second in _without_outcomes(other, first.rows, unknown)
    ]
    candidates = [(single, _WORTH_A_SECOND_COLUMN) for single in singles] + [(pair, 1.0) for pair in pairs]
    for _ in range(_MOST_KINDS if candidates else 0):
        best = max(candidates, key=lambda pair: pair[1] * np.count_nonzero(pair[0].rows & left))[0]
        covered = np.count_nonzero(best.rows & left)
        share = left.sum() / (left.sum() + (~unknown).sum())
        if covered < max(_FEWEST_CASES, _LEAST_SHARE * unknown.sum()) or covered * math.log(share) > math.log(_CHANCE):
            return
        left &= ~best.rows
        yield best


def _splits(feature: Feature) -> Iterator[_Condition]:
    if isinstance(feature, TextFeature):
        common = np.flatnonzero(feature.counts() >= 0.05 * len(feature.values))
        yield from (_among(feature, [code + 1]) for code in common.tolist())
        return
    distinct = np.unique(feature.values[~np.isnan(feature.values)])
    for above in np.searchsorted(distinct, counting_bins(feature).edges).tolist():
        if 0 < above < len(distinct):
            yield from (_beyond(feature, distinct[above - 1], distinct[above], sign) for sign in ("<", ">="))


def _without_outcomes(feature: Feature, rows: BoolVector, unknown: BoolVector) -> Iterator[_Condition]:
    """The widest conditions on one column under which none of these rows has an outcome."""
    missing = is_missing(feature)
    seen = rows & ~unknown
    unseen = rows & unknown
    found = [] if (missing & seen).any() else [_Condition(f"{name_text(feature.name)} is missing", missing)]
    known = feature.values[seen & ~missing]
    others = feature.values[unseen & ~missing]
    if isinstance(feature, TextFeature):
        codes = np.setdiff1d(np.flatnonzero(np.bincount(others) >= _FEWEST_CASES), known)
        found += [_among(feature, codes.tolist())] if len(codes) else []
    elif len(known):
        if len(higher := others[others > known.max()]):
            found.append(_beyond(feature, known.max(), higher.min(), ">="))
        if len(lower := others[others < known.min()]):
            found.append(_beyond(feature, lower.max(), known.min(), "<"))
    yield from (
        _Condition(condition.text, kept)
        for condition in found
        if (kept := condition.rows & rows).sum() >= _FEWEST_CASES
    )


def _beyond(feature: NumberFeature, low: float, high: float, sign: str) -> _Condition:
    """One side of a round cut between two neighbouring values. A missing value is on neither."""
    name = name_text(feature.name)
    cut = roundest(float(low), float(high), float(low / 2 + high / 2))
    test = (
        f"{name} == {str(sign == '>=').lower()}"
        if feature.kind == "boolean"
        else f"{name} {sign} {repr(cut).removesuffix('.0')}"
    )
    return _Condition(
        f"{name} is not missing and {test}", feature.values >= cut if sign == ">=" else feature.values < cut
    )


def _among(feature: TextFeature, codes: list[int]) -> _Condition:
    test = formula_text(Reading(feature.name, "among", tuple(feature.categories[code - 1].strip() for code in codes)))
    return _Condition(f"{name_text(feature.name)} is not missing and {test}", np.isin(feature.values, codes))
