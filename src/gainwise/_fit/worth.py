"""`worth`: what measuring further columns adds to the ones already known, and for which cases it pays."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector, amounts_at
from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import muted, note
from gainwise._base.text import counted, percent
from gainwise._core.cases import case_weights
from gainwise._core.gains import GainTable
from gainwise._core.kernel import best_actions
from gainwise._core.limit_set import NO_LIMITS
from gainwise._data.cases import Cases
from gainwise._data.roles import read_amounts
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.tally import EvaluationCases, advantage_of
from gainwise._fit.learners.base import Learner
from gainwise._fit.preparing import prepare
from gainwise._fit.segments import Segment, Segmentation, choose_segments
from gainwise._fit.tied_blocks import TiedBlocks
from gainwise._fit.training_cases import Roles, TrainingCases
from gainwise._models.ordering import shuffled
from gainwise._models.out_of_fold import OutOfFold
from gainwise._models.source import Source


@dataclass(frozen=True, eq=False)
class _Selector:
    """Tells, from the columns already known, whether a case is worth measuring."""

    model: Source | None  # None where nothing is known beforehand
    prior: FloatVector
    segmentation: Segmentation
    chosen: IntVector

    def __call__(self, cases: Cases) -> pl.Series:
        model = self.model
        amounts = read_amounts(cases, self.segmentation.table)
        known = np.tile(self.prior, (len(cases), 1)) if model is None else model.probabilities(model.encode(cases))
        return pl.Series("measure", np.isin(self.segmentation.place(known, amounts).segments, self.chosen))


@dataclass(frozen=True, eq=False, repr=False)
class WorthFigures:
    """What a test adds per case before its price, from cases that the models had not seen."""

    test: tuple[str, ...]
    price: float
    cases: int
    worth: Interval
    ceiling: Interval  # what knowing the true class would add
    gain_without: float
    gain_with: float
    changed: float  # the share of cases whose action the test changes
    segments: tuple[Segment, ...]
    selective_net: Interval  # after the price, when only the chosen segments are measured
    notes: tuple[str, ...]
    _known: tuple[str, ...]
    _method: str
    _selector: _Selector

    @property
    def beats_price(self) -> bool | None:
        """Whether measuring every case pays; None if the price lies inside the interval."""
        low = self.worth.low
        high = self.worth.high
        if low is None or high is None or low <= self.price < high:
            return None
        return low > self.price


def measure_worth(
    cases: Cases, table: GainTable, roles: Roles, learner: Learner, test: list[str], cost: float, notes: list[str]
) -> WorthFigures:
    training, tested = _prepared(cases, table, learner.roles(roles, table), test)
    known = tuple(feature for feature in training.sample.features if feature.name not in tested)
    informed = learner.learn(training, NO_LIMITS).predictions
    # On the same folds, the luck of the split cancels in the difference.
    order = shuffled(training.sample, learner.options.seed).rows
    with muted():
        before = replace(training, sample=replace(training.sample, features=known, shuffled_as=order))
        base, blind, described = _known_beforehand(before, learner, informed)
    amounts = amounts_at(training.amounts, informed.rows)
    judged = training.judged(informed, best_actions(informed.probabilities, table, amounts))
    without = best_actions(blind, table, amounts)
    positions = np.arange(len(judged))
    judged, realised = replace(judged, versus=without), table.realised(judged.truth, amounts)
    weights = _weights(judged, training.prior)
    segmentation = Segmentation.of(table, described, amounts)
    places = segmentation.place(described, amounts)
    segments, chosen, net = choose_segments(judged, segmentation, places, informed.folds, cost, training.prior)
    if training.unknown:
        note(f"Left out: {counted(training.unknown, 'case')} with no known outcome.")
    shares = training.sample.class_shares() if training.prior is None else training.prior
    return WorthFigures(
        test=tested,
        price=cost,
        cases=len(judged),
        worth=advantage_of(judged, training.prior),
        ceiling=advantage_of(replace(judged, actions=realised.argmax(axis=1)), training.prior),
        gain_without=float(weights @ realised[positions, without]),
        gain_with=float(weights @ realised[positions, judged.actions]),
        changed=float(weights @ (judged.actions != without)),
        segments=segments,
        selective_net=net,
        notes=tuple(notes),
        _known=tuple(feature.name for feature in known),
        _method=informed.method,
        _selector=_Selector(base, shares, segmentation, chosen),
    )


def _prepared(cases: Cases, table: GainTable, roles: Roles, test: list[str]) -> tuple[TrainingCases, tuple[str, ...]]:
    """The past cases with the test's columns among the features, and those columns' names."""
    tested = tuple(dict.fromkeys(map(cases.find, test)))
    if not tested:
        raise InputError("--test names no column. Name the ones that the test would measure.")
    jobs = {
        "is the true class. The ceiling, which is always reported, is what knowing that is worth": [roles.truth],
        f"is read by a formula in {table.source}, so no case can be decided without it": table.columns,
        "is also in --features, which names what is known without the test": roles.features or (),
        "is also in --ignore": roles.ignore,
        "is also the column for --weight, --group or --time": filter(None, (roles.weight, roles.group, roles.time)),
    }
    for complaint, names in jobs.items():
        if clashes := [name for name in map(cases.find, names) if name in tested]:
            raise InputError(f"--test: {quoted(clashes[0])} {complaint}. Test another column, or change the other use.")
    for name in tested:
        if cases.kind(name) == "time":
            raise cases.error(name, None, "dates cannot be a test. Derive a number from them, such as an age in days.")
    features = None if roles.features is None else [*roles.features, *tested]
    training, _ = prepare(cases, table, replace(roles, features=features, measured=tested))
    for feature in (feature for feature in training.sample.features if feature.name in tested):
        gaps = np.isnan(feature.values) if feature.values.dtype.kind == "f" else feature.values == 0
        if gaps.any():
            note(
                f"{quoted(feature.name)} is missing in {percent(gaps.mean())} of cases. They count as tests with no "
                "result, and if someone chose whom to test, that choice is counted in the test's worth."
            )
    return training, tested


def _known_beforehand(
    training: TrainingCases, learner: Learner, informed: OutOfFold
) -> tuple[Source | None, FloatMatrix, FloatMatrix]:
    """The model without the test, and its probabilities: out of fold, and with tied blocks kept whole."""
    sample = training.sample
    if sample.features:
        fitted = learner.learn(training, NO_LIMITS)
        found = fitted.predictions
        final = fitted.source.of_sample(sample.take(found.rows))
        return fitted.source, found.probabilities, TiedBlocks.of(final).as_seen_by(found.probabilities, final, None)
    overall = np.tile(sample.class_shares() if training.prior is None else training.prior, (len(informed.rows), 1))
    probabilities = overall.copy()
    for fold in np.unique(informed.folds) if training.prior is None else ():
        rows = informed.rows[informed.folds == fold]
        others = np.ones(len(sample), dtype=bool)
        others[rows] = False
        earlier = others if sample.order is None else sample.order < sample.order[rows].min()
        probabilities[informed.folds == fold] = sample.take(earlier).class_shares()
    return None, probabilities, overall


def _weights(judged: EvaluationCases, prior: FloatVector | None) -> FloatVector:
    counts = np.bincount(judged.truth, minlength=len(judged.table.classes))
    if prior is not None and not counts.all():
        absent = quoted(judged.table.classes[int(counts.argmin())])
        raise InputError(f"The prior gives a share to {absent}, but no judged case has that class. Add some.")
    return case_weights(judged.truth, judged.weights, prior)
