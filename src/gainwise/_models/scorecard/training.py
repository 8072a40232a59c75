"""From a sample to a scorecard. Each fold chooses its own columns, bins and whole points."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gainwise._base.arrays import FloatVector, IntVector, Rows
from gainwise._base.notes import note, progress
from gainwise._base.text import of_interest
from gainwise._base.threads import in_threads
from gainwise._models.additive.fitting import fit_additive
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN, Bins
from gainwise._models.binning.placement import Column, binned
from gainwise._models.binning.round_cuts import round_cuts
from gainwise._models.directions import refitted
from gainwise._models.folds import make_folds
from gainwise._models.model import Model
from gainwise._models.ordering import shuffled
from gainwise._models.out_of_fold import Trained, gather_folds
from gainwise._models.sample import Feature, NumberFeature, Sample
from gainwise._models.scorecard.points import CardOptions, PointsModel
from gainwise._models.scorecard.search import CardBudget, CardSearch, Characteristic, clear_trends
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


def train_scorecard(sample: Sample, options: CardOptions, prior: FloatVector | None, folds: int, seed: int) -> Trained:
    """The points, and the out-of-fold probabilities, are for `prior` if there is one."""
    mixed = shuffled(sample, seed)
    favoured = 1 - of_interest(sample.class_shares() if prior is None else prior)
    plan = make_folds(mixed.sample, folds) if folds else []
    cards = []
    trainings: list[Rows] = [slice(None), *(fold.training for fold in plan)]
    size = len(sample) * len(sample.features)
    for card in in_threads(
        lambda rows: fit_scorecard(mixed.sample.take(rows), options, favoured, prior), trainings, size=size
    ):
        cards.append(card)
        progress("Fitting a scorecard", len(cards), len(trainings))

    out_of_fold = gather_folds(mixed, plan, cards[1:].__getitem__, folds) if folds else None
    if not any(points.any() for points in cards[0].points):
        note("No column earned a whole point, so every case gets the same points.")
    final = replace(cards[0], offered=tuple(feature.name for feature in sample.features))
    return Trained(final, out_of_fold, "a scorecard")


def fit_scorecard(sample: Sample, options: CardOptions, favoured: int, prior: FloatVector | None) -> PointsModel:
    data = binned(sample)
    prior = sample.class_shares() if prior is None else prior
    smooth = refitted(fit_additive, data)
    weights = data.outcomes.weights
    chances = smooth.probabilities(smooth.encode_sample(sample))[:, favoured].clip(1e-9, 1 - 1e-9)
    errors = (sample.truth == favoured) - chances
    slope = weights * errors
    curvature = weights * chances * (1 - chances)
    columns = [
        _characteristic(feature, column, (_log_odds(smooth, feature, favoured), slope, curvature), favoured)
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
    search.round_to(options.scale.unit)

    tables = [_in_points(column, options.scale.unit, sample.weights) for column in search.chosen]
    tables = sorted((table for table in tables if table[1].any()), key=lambda table: -np.ptp(table[1]))
    idle = replace(columns[0], has_missing=False)  # a model reads at least one column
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


def _characteristic(feature: Feature, fine: Column, by_case: Sequence[FloatVector], favoured: int) -> Characteristic:
    """`by_case` is what `clear_trends` needs by bin."""
    bins = fine.bins
    if isinstance(feature, NumberFeature) and bins.kind == "number":
        bins = replace(bins, edges=round_cuts(feature.values, np.array(bins.edges)[fine.breaks]))
    codes = feature.binned(bins)
    counts = np.bincount(codes, minlength=bins.size).astype(np.float64)
    cases = counts[FIRST_BIN:]
    levels = np.arange(bins.size - FIRST_BIN)
    luck = 0.0
    trends: tuple[Trend, ...] = ()
    if not isinstance(feature, NumberFeature):
        levels = np.unique(np.where(cases < _FEWEST_IN_BIN, -1, levels), return_inverse=True)[1]
        luck = _LUCK_OF_A_CATEGORY * float(levels.max(initial=0))
    elif feature.favours is not None:
        trends = ("rising" if feature.favours == favoured else "falling",)
    else:
        scores, slope, curvature = (np.bincount(codes, x, bins.size)[FIRST_BIN:].astype(np.float64) for x in by_case)
        trends = clear_trends(scores / np.maximum(cases, 1), slope, curvature)
    sizes = np.bincount(levels, cases).astype(np.float64)
    return Characteristic(bins, codes, levels, sizes, trends, bool(counts[MISSING_BIN] >= _FEWEST_IN_BIN), luck)


def _in_points(column: Characteristic, unit: float, weights: FloatVector | None) -> tuple[Bins, IntVector, float]:
    """The bins without idle cuts, their points from 0 up, and the mean points."""
    bins = column.bins
    points = np.round(column.values / unit).astype(np.int64)
    # What is too rare to learn from is no evidence, so it gets the mean.
    blank = [UNSEEN_BIN] if column.has_missing else [UNSEEN_BIN, MISSING_BIN]
    points[blank] = round(np.average(points.take(column.codes), weights=weights))
    points -= points.min()
    mean = float(np.average(points.take(column.codes), weights=weights))
    if bins.kind == "number":
        gaps = np.flatnonzero(np.diff(points[FIRST_BIN:]))
        bins = replace(bins, edges=tuple(bins.edges[gap] for gap in gaps.tolist()))
        points = np.append(points[: FIRST_BIN + 1], points[FIRST_BIN + 1 + gaps])
    return bins, points, mean
