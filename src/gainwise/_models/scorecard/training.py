"""From a sample to a scorecard. Each fold chooses its own columns, bins and whole points."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from gainwise._base.arrays import FloatVector, IntVector
from gainwise._base.errors import listed, quoted
from gainwise._base.notes import note, progress
from gainwise._base.reuse import reusable
from gainwise._base.threads import in_threads
from gainwise._data.stated_bins import BinRow
from gainwise._models.additive.fitting import fit_additive
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN, Bins
from gainwise._models.binning.placement import Column, binned
from gainwise._models.binning.round_cuts import round_cuts
from gainwise._models.binning.special_codes import with_found_codes
from gainwise._models.directions import refitted
from gainwise._models.folds import make_folds
from gainwise._models.model import Model
from gainwise._models.ordering import shuffled
from gainwise._models.out_of_fold import Trained, gather_folds
from gainwise._models.sample import Feature, NumberFeature, Sample
from gainwise._models.scorecard.points import CardOptions, PointsModel
from gainwise._models.scorecard.search import CardBudget, CardSearch, Characteristic, clear_trends
from gainwise._models.scorecard.stated import StatedColumn, stated_columns
from gainwise._models.scorecard.step_functions import Trend
from gainwise._models.terms import Lookup

_FEWEST_IN_BIN = 10
_LEAST_SHARE_IN_BIN = 0.01
# The log likelihood that a bin must add: so much, and so large a share of what the additive model gains in all.
_LEAST_PRICE = 0.05
_PRICE_AS_SHARE = 0.0005
_COLUMN_PRICE_AS_SHARE = 0.004
# The card is fitted to the additive model's probabilities, moved this far toward the outcomes. The outcomes alone
# would put cuts in noise, and the probabilities alone would pass on that model's shrinking of strong columns.
_TOWARD_OUTCOMES = 0.3
_LUCK_OF_A_CATEGORY = 0.2  # in log likelihood, so that a column of many categories does not enter by chance


@reusable
def train_scorecard(
    sample: Sample,
    options: CardOptions,
    favoured: int,
    prior: FloatVector | None,
    folds: int,
    seed: int,
    rows: Sequence[BinRow] = (),
) -> Trained:
    """The points, and the out-of-fold probabilities, are for `prior` if there is one. `rows` state some bins."""
    mixed = shuffled(sample, seed)
    fit = partial(fit_scorecard, options=options, favoured=favoured, prior=prior)
    stated = stated_columns(rows, mixed.sample)
    automatic = fit(mixed.sample, {})
    # Bins that nobody edited were learned from all the cases, so each fold has to find its own.
    edited = {name: column for name, column in stated.items() if not column.is_as_in(automatic)}
    final = fit(mixed.sample, stated) if edited else automatic
    plan = make_folds(mixed.sample, folds) if folds else []
    cards = []
    size = len(sample) * len(sample.features)
    for card in in_threads(lambda fold: fit(mixed.sample.take(fold.training), edited), plan, size=size):
        cards.append(card)
        progress("Fitting a scorecard", len(cards), len(plan))
    out_of_fold = gather_folds(mixed, plan, cards.__getitem__, folds) if folds else None
    _remark(final, sample, stated, edited)
    return Trained(replace(final, offered=tuple(x.name for x in sample.features)), out_of_fold, "a scorecard")


def _remark(card: PointsModel, sample: Sample, stated: Collection[str], edited: Collection[str]) -> None:
    if not any(points.any() for points in card.points):
        note("No column earned a whole point, so every case gets the same points.")
    for bins in (bins for bins in card.columns if bins.specials and bins.name not in stated):
        if found := sorted({*bins.specials} - {*cast(NumberFeature, sample.feature(bins.name)).specials}):
            codes = listed(f"{code:.15g}" for code in found)
            note(f"Taken as special codes in {quoted(bins.name)}, with a bin each, outside any order: {codes}.")
    if edited:
        note(
            f"Edited by hand: {listed(map(quoted, edited))}. If those bins were chosen by looking at these cases, "
            "validation flatters them a little."
        )
    elif stated:
        note("The stated bins are the automatic card's. Cuts are read from low and high, and pins from fixed_points.")


def fit_scorecard(
    sample: Sample,
    stated: Mapping[str, StatedColumn],
    *,
    options: CardOptions,
    favoured: int,
    prior: FloatVector | None,
) -> PointsModel:
    coded = (
        replace(x, specials=stated[x.name].bins.specials)
        if x.name in stated and isinstance(x, NumberFeature)
        else with_found_codes(x, sample.truth)
        for x in sample.features
    )
    sample = replace(sample, features=tuple(coded))
    data = binned(sample)
    prior = sample.class_shares() if prior is None else prior
    smooth = refitted(fit_additive, data)
    weights = data.outcomes.weights
    chances = smooth.probabilities(smooth.encode_sample(sample))[:, favoured].clip(1e-9, 1 - 1e-9)
    errors = (sample.truth == favoured) - chances
    slope = weights * errors
    curvature = weights * chances * (1 - chances)
    columns = [
        _characteristic(
            feature,
            column,
            (_log_odds(smooth, feature, favoured), slope, curvature),
            favoured,
            stated.get(feature.name),
        )
        for feature, column in zip(sample.features, data.columns, strict=True)
    ]
    share = np.average(chances, weights=weights)
    information = weights @ (chances * np.log(chances / share) + (1 - chances) * np.log((1 - chances) / (1 - share)))
    budget = CardBudget(
        bins=options.max_bins,
        columns=options.max_columns or len(columns),
        smallest=max(_FEWEST_IN_BIN, _LEAST_SHARE_IN_BIN * len(sample)),
        price=max(_LEAST_PRICE, _PRICE_AS_SHARE * information),
        column_price=_COLUMN_PRICE_AS_SHARE * information,
    )
    search = CardSearch(chances + _TOWARD_OUTCOMES * errors, weights, budget)
    search.select(columns)
    search.round_to(unit := options.scale.unit)
    if pinned := [x for x in search.chosen if x.is_stated and stated[x.bins.name].fixed]:
        # The column's other bins keep the points that they would have had. The other columns make up for the pins.
        for column in pinned:
            sizes = np.bincount(column.codes, minlength=column.bins.size)
            direction = ("rising" in column.trends) - ("falling" in column.trends)
            free = _in_points(column, unit, sample.weights)[1]
            search.pin(column, stated[column.bins.name].pinned(free, sizes, direction), unit)
        search.round_to(unit)

    tables = [_in_points(column, unit, sample.weights) for column in search.chosen]
    tables = sorted((x for x in tables if x[1].any() or x[0].name in stated), key=lambda table: -np.ptp(table[1]))
    idle = replace(columns[0], apart=[])  # a model reads at least one column
    bins, points, means = zip(*tables or [_in_points(idle, 1.0, None)], strict=True)
    shift = np.log(prior / data.outcomes.prior)
    typical = np.average(search.scores, weights=sample.weights) + shift[favoured] - shift[1 - favoured]
    base = round(options.scale.points_at(float(typical)) - sum(means))
    return PointsModel.of(bins, points, means, base=base, favoured=favoured, prior=prior, options=options)


def _log_odds(model: Model, feature: Feature, favoured: int) -> FloatVector:
    """What the column adds for each case."""
    log_odds = np.zeros(len(feature.values))
    for term in model.terms:
        if isinstance(term, Lookup) and (bins := model.columns[term.column]).name == feature.name:
            log_odds += (term.values[:, favoured] - term.values[:, 1 - favoured]).take(feature.binned(bins))
    return log_odds


def _characteristic(
    feature: Feature, fine: Column, by_case: Sequence[FloatVector], favoured: int, stated: StatedColumn | None
) -> Characteristic:
    """`by_case` is what `clear_trends` needs by bin."""
    bins = stated.bins if stated else fine.bins
    if not stated and isinstance(feature, NumberFeature) and bins.kind == "number":
        cuts = round_cuts(feature.ordinary, np.array(bins.edges)[fine.breaks])
        bins = replace(bins, edges=cuts, specials=feature.specials)
    codes = feature.binned(bins)
    counts = np.bincount(codes, minlength=bins.size).astype(np.float64)
    ordinary = slice(FIRST_BIN, bins.special_bins.start)
    cases = counts[ordinary]
    levels = stated.groups if stated else np.arange(len(cases))
    luck = 0.0
    trends: tuple[Trend, ...] = ()
    if isinstance(feature, NumberFeature) and feature.favours is not None:
        trends = ("rising" if feature.favours == favoured else "falling",)
    elif isinstance(feature, NumberFeature) and not stated:
        scores, slope, curvature = (np.bincount(codes, x, bins.size)[ordinary].astype(np.float64) for x in by_case)
        trends = clear_trends(scores / np.maximum(cases, 1), slope, curvature)
    elif not stated:
        levels = np.unique(np.where(cases < _FEWEST_IN_BIN, -1, levels), return_inverse=True)[1]
        luck = _LUCK_OF_A_CATEGORY * float(levels.max(initial=0))
    sizes = np.bincount(levels, cases).astype(np.float64)
    apart = [code for code in (MISSING_BIN, *bins.special_bins) if counts[code] >= _FEWEST_IN_BIN]
    return Characteristic(bins, codes, levels, sizes, trends, apart, luck, stated is not None)


def _in_points(column: Characteristic, unit: float, weights: FloatVector | None) -> tuple[Bins, IntVector, float]:
    """The bins without idle cuts, their points from 0 up, and the mean points."""
    bins = column.bins
    if (points := column.pinned) is None:
        points = np.round(column.values / unit).astype(np.int64)
        # What is too rare to learn from is no evidence, so it gets the mean.
        blank = [code for code in (UNSEEN_BIN, MISSING_BIN, *bins.special_bins) if code not in column.apart]
        if column.is_stated and not column.trends:
            blank += (FIRST_BIN + np.flatnonzero(column.sizes[column.levels] == 0)).tolist()
        points[blank] = round(np.average(points.take(column.codes), weights=weights))
        points -= points.min()
    mean = float(np.average(points.take(column.codes), weights=weights))
    if bins.kind == "number" and not column.is_stated:
        gaps = np.flatnonzero(np.diff(points[FIRST_BIN : bins.special_bins.start]))
        points = np.r_[points[: FIRST_BIN + 1], points[FIRST_BIN + 1 + gaps], points[bins.special_bins.start :]]
        bins = replace(bins, edges=tuple(bins.edges[gap] for gap in gaps.tolist()))
    return bins, points, mean
