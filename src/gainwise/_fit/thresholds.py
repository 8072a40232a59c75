"""The best threshold or bands of one score, as a rule."""

from dataclasses import replace

import numpy as np

from gainwise._base.errors import InputError, quoted
from gainwise._base.version import __version__
from gainwise._checks.profile import profile_of
from gainwise._data.options import NO_OPTIONS
from gainwise._evaluation.roc.best import BestCuts, used_rungs
from gainwise._evaluation.roc.study import Score
from gainwise._fit.fit import fingerprint_of
from gainwise._models.additive.monotone import fit_monotone
from gainwise._models.binning.bins import FIRST_BIN, Bins
from gainwise._models.model import Model
from gainwise._models.sample import NumberFeature, Sample
from gainwise._models.terms import Lookup
from gainwise._policies.bands import Bands
from gainwise._rule.data import Recipe, RuleData

_MOST_BINS = 100
_FEWEST_IN_A_BIN = 10  # cases, on average, since the edges are saved with the rule
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def threshold_rule(best: BestCuts, instruction: str) -> RuleData:
    """Its source is the calibrated score, in fine bins, so that its thresholds can move with new gains or limits."""
    score = best._score
    stakes = best._stakes
    study = score.study
    table = stakes.table
    if not score.sweep.defined:
        raise InputError("A rule needs cases of both classes, and these have only one. Add cases of the other.")
    cuts = best._cuts[used_rungs(best._cuts)]
    ascending = slice(None, None, 1 if score.low else -1)
    actions = [table.actions.index(band.action) for band in best.bands]
    if score.column.boolean:
        keys = np.sort(score.turned(np.array([0.0, 1.0])))
        actions = [actions[band] for band in np.searchsorted(cuts, keys)]
        cuts = keys[:1]
        bins = Bins(score.column.name, "boolean", edges=(0.5,))
    else:
        bins = Bins(score.column.name, "number", edges=tuple(_edge(score, cut) for cut in cuts.tolist())[ascending])

    missing_as = score.column.missing_as
    scores = score.turned(np.concatenate(score.keys))
    values = NumberFeature(bins.name, bins.kind, np.where(scores == missing_as, np.nan, scores))
    truth = np.repeat(stakes.classes, [side.count for side in study.sides])
    sample = Sample((values,), truth, 2, np.concatenate([side.total * side.shares() for side in study.sides]))
    curve = fit_monotone(sample)
    edges = curve.columns[0].edges
    step = len(edges) // max(1, min(_MOST_BINS, len(sample) // _FEWEST_IN_A_BIN)) + 1
    edges = edges[step - 1 :: step]
    fine = bins if score.column.boolean else replace(bins, edges=tuple(sorted({*bins.edges, *edges})))
    lowest = np.r_[np.nan, np.nan, -np.inf, fine.edges]
    middles = np.r_[lowest[:-1] / 2 + lowest[1:] / 2, lowest[-1]]
    model = Model((fine,), np.zeros(2), (Lookup(0, curve.scores([curve.columns[0].of_numbers(middles)])),), curve.prior)
    model = model.with_prior(sample.class_shares())
    if best._prior is not None:
        model = model.with_prior(best._prior)

    description = f"thresholds on {quoted(bins.name)}: {instruction}"
    origin = study.origin
    prior_given = study.prior is not None
    reading = NO_OPTIONS if origin.cases is None else origin.cases.conventions.options
    recipe = Recipe(
        origin.truth,
        "roc",
        description,
        study.cases,
        0,
        study.seed,
        __version__,
        origin.weight,
        origin.group,
        prior_given=prior_given,
        fingerprint=fingerprint_of(model, sample),
        missing=tuple(reading.missing),
        decimal=reading.decimal,
    )
    missing = f"A case with no {quoted(bins.name)} gets {quoted(best.missing_action)}" + (
        ", the best single action." if missing_as is None else "."
    )
    promise = f"On new cases like those that chose it, expect that the rule {table.earns(best.unseen_gain)} a case."
    bands = (*[table.actions.index(best.missing_action)] * FIRST_BIN, *actions[ascending])
    shares = np.concatenate([share * side.shares() for share, side in zip(study.shares, study.sides, strict=True)])
    policy = Bands.of(table, model, fine, np.array(bands)[bins.of_numbers(lowest)].tolist())
    by_name = {name: np.concatenate([x[side.rows] for side in study.sides]) for name, x in stakes.amounts.items()}
    amounts = {name: NumberFeature(name, "number", x) for name, x in by_name.items()}
    profile = profile_of(policy.inputs, [bins.name], amounts | {bins.name: values}, shares, slice(None))
    return RuleData(model, policy, recipe, notes=(missing, promise), profile=profile)


def _edge(score: Score, cut: float) -> float:
    """The bin edge at which a threshold's own score is still flagged, even after storage as a 32-bit float.

    That moves the edge by about one part in ten million at most, and never as far as the next score that was seen.
    """
    reach = cut
    if not cut.is_integer() and abs(cut) < _LARGEST_FLOAT32:
        # Databases widen a 32-bit float exactly, and text files by its shortest decimal.
        widest = max(float(np.float32(cut)), float(str(np.float32(cut))))
        keys = (score.sweep.positives.keys, score.sweep.negatives.keys)
        following = min((key[key.searchsorted(cut, side="right")] for key in keys if key[-1] > cut), default=np.inf)
        reach = widest if cut < widest < following else cut
    # A bin holds its lower edge, so a low score's bin must end just past the threshold.
    return float(np.nextafter(reach, np.inf)) if score.low else -reach + 0.0
