"""Checks on cases in which the action changes the outcome."""

from collections.abc import Iterable

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector, sums_by
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note
from gainwise._base.refusals import refuse
from gainwise._base.text import counted, percent
from gainwise._core.assignment import Assignment
from gainwise._core.cases import case_weights
from gainwise._core.gains import GainTable
from gainwise._data.spellings import TRUTH_VALUES, category_key
from gainwise._models.additive.counting import counting_bins
from gainwise._models.effects.propensity import Design, is_plain_experiment
from gainwise._models.sample import Feature, Sample, TextFeature

_FEWEST_OUTCOMES = 20  # for an action
_FEWEST_COMPARABLE = 100  # cases
_LEAST_COMPARABLE = 0.05  # of the cases
_DETERMINED = 0.1  # of the errors that guessing the commonest action makes
_BY_CHANCE = 1e-6  # of a false refusal, over all columns
_OFF = 0.15  # of the cases that the stated propensities should add up to
MOST_UNTRIED = 0.1  # of the cases that judge a rule
_EXPERIMENT = "Run an experiment: give some cases each action at random, as decide --explore does."


def check_no_actions(features: Iterable[Feature], table: GainTable) -> None:
    """For a plain fit. Words that any column might hold, or that name the classes too, show nothing."""
    for feature in features:
        if not isinstance(feature, TextFeature) or len(feature.categories) < 2:
            continue
        texts = feature.categories
        telling = (category_key(x) not in TRUTH_VALUES and table.class_index.get(x) is None for x in texts)
        if all(table.action_index.get(text) is not None for text in texts) and any(telling):
            name = quoted(feature.name)
            refuse(
                f"{name} holds the actions of {table.title}, which new cases will not have yet. If the action changes "
                f"the outcome, give --taken {name}. To compare with those actions, give --versus {name}. "
                "Otherwise, --ignore it.",
                "taken",
                [feature.name],
            )


def check_outcomes_by_action(table: GainTable, taken: IntVector, known: BoolVector, column: str) -> None:
    counts = np.bincount(taken[known], minlength=len(table.actions))
    for a in np.flatnonzero(table.needs_outcome & (counts < _FEWEST_OUTCOMES)):
        raise InputError(
            f"In {quoted(column)}, the action {quoted(table.actions[a])} has {counted(int(counts[a]), 'case')} with an "
            f"outcome, and learning its effect takes at least {_FEWEST_OUTCOMES}. Give it to more cases at random, "
            "or remove it from the gains.",
            column=column,
        )


def check_both_outcomes(table: GainTable, truth: IntVector, taken: IntVector) -> None:
    """Missing outcomes are taken to be like the known ones, which cannot hold if only one class gets reported."""
    known = truth[truth >= 0]
    is_pending = (truth < 0) & table.needs_outcome[taken]
    if len(known) >= _FEWEST_OUTCOMES and is_pending.any() and not np.ptp(known):
        raise InputError(
            f"Every known outcome is {quoted(table.classes[known[0]])}, and {counted(int(is_pending.sum()), 'case')} "
            "have none. If only that class gets reported, fill in the class of the others."
        )


def check_versus(versus: IntVector, assignment: Assignment, name: str) -> None:
    """A policy of the columns agrees with the actions taken just as often as their propensities say.

    One that agrees more often knew how they were drawn, and its scores would count each case's luck several times.
    """
    stands_for = (versus == assignment.taken) / assignment.propensities
    if stands_for.mean() - 1 > _OFF + 5 * stands_for.std() / np.sqrt(len(versus)):
        refuse(
            f"--versus {name} agrees with the actions taken far more often than their propensities allow, so it helped "
            "to choose them and cannot be judged by them. Leave out --versus, to compare with what was done.",
            "propensity",
        )


def check_experiment(table: GainTable, sample: Sample, assignment: Assignment, design: Design) -> None:
    if pending := int(((assignment.follow_up == 0) & table.needs_outcome[assignment.taken]).sum()):
        note(
            f"No outcome is known for {counted(pending, 'case')} whose gain depends on it. They are taken to be like "
            "the other cases with their action. If some outcomes arrive sooner than others, the figures are biased."
        )
    if design.basis == "stated":
        _check_totals(table, assignment, case_weights(sample.truth, sample.weights, None), of_all=True)
        _check_balance(sample, assignment.taken, assignment.propensities, assignment.tried)
        _check_totals(table, assignment, case_weights(sample.truth, sample.weights, None), of_all=False)


def _check_totals(table: GainTable, assignment: Assignment, weights: FloatVector, *, of_all: bool) -> None:
    """The cases that got an action, each over its propensity, stand for all those that could have got it."""
    for a in np.unique(assignment.taken).tolist():
        stands_for = (assignment.taken == a) / assignment.propensities
        # A column that the action changed makes it look untried, so that is compared only once there is none.
        could = (
            min(1.0, weights @ stands_for) if of_all or not table.needs_outcome[a] else weights @ assignment.tried[:, a]
        )
        if abs(weights @ stands_for - could) > _OFF + 5 * np.linalg.norm(weights * (stands_for - could)):
            refuse(
                f"--propensity does not fit how often {quoted(table.actions[a])} was taken: by it, those cases "
                f"stand for {percent(weights @ stands_for)} of all. It must hold the chance of the action that each "
                "case got, so that with a 20% chance of an offer, a case without one has 0.8. Correct it, or leave "
                "out --propensity to have it estimated.",
                "propensity",
            )
            return


def _check_balance(sample: Sample, taken: IntVector, stated: FloatVector, tried: BoolVector) -> None:
    """In an experiment, a column from before the draw looks alike under every action, once propensities are undone."""
    from scipy.special import chdtrc

    actions = np.unique(taken)
    rows = stated < 1
    if len(actions) > 2 and not is_plain_experiment(taken, stated):
        rows &= tried.all(axis=1)
    signs = (taken[rows, None] == actions) / stated[rows, None]
    # Each action's total is matched first, so that only a column's own imbalance is left.
    signs = signs / signs.sum(axis=0).clip(1e-300)
    for feature in sample.features if len(actions) > 1 and signs.any(axis=0).all() else ():
        codes = feature.binned(counting_bins(feature))[rows]
        shares = sums_by(codes, signs)
        # The variance is what it would be if the action had been drawn afresh, so an empty cell is not overrated.
        pooled = shares.mean(axis=1, keepdims=True)
        variances = np.maximum(sums_by(codes, signs**2), pooled * (signs**2).sum(axis=0))
        filled = pooled[:, 0] > 0
        precision = 1 / variances[filled]
        centre = (shares[filled] * precision).sum(axis=1, keepdims=True) / precision.sum(axis=1, keepdims=True)
        statistic = ((shares[filled] - centre) ** 2 * precision).sum()
        if sample.groups is not None:
            statistic *= len(np.unique(sample.groups)) / len(sample)
        if chdtrc(max(1, filled.sum() - 1) * (len(actions) - 1), statistic) < _BY_CHANCE / len(sample.features):
            refuse(
                f"{quoted(feature.name)} differs between the actions by more than a random draw allows, so the action "
                "seems to have changed it. New cases will not have it yet: --ignore it. If the draw did depend on it, "
                "correct --propensity.",
                "leak",
                [feature.name],
            )


def check_overlap(table: GainTable, design: Design, assignment: Assignment, chances: FloatMatrix) -> None:
    """Refuses if too few cases could have got more than one action."""
    taken = assignment.taken
    comparable = assignment.tried.sum(axis=1) > 1
    scarce = comparable.sum() < max(min(_FEWEST_COMPARABLE, len(taken) / 2), _LEAST_COMPARABLE * len(taken))
    # Near the boundary of a fixed policy, a model's own doubt looks like a random draw.
    errors = np.count_nonzero(chances.argmax(axis=1) != taken) / max(1, len(taken) - np.bincount(taken).max())
    fixed = design.basis == "selective" and table.needs_outcome.all() and errors < _DETERMINED
    if scarce or fixed:
        cause = f"follows from {listed(map(quoted, design.columns))}" if design.columns else "was settled in advance"
        raise InputError(
            f"The action that a case got {cause}, so cases that got different actions cannot be compared, and no "
            f"effect can be learned. {_EXPERIMENT} If they were drawn so, give --propensity."
            + " If such a column was recorded after acting, --ignore it."
            * bool(design.columns),
            kind="untried",
            columns=design.columns,
        )


def check_tried(untried: float, table: GainTable) -> None:
    """`untried` is the share of judged cases for which the rule's action was never tried."""
    text = (
        f"The rule gives {percent(untried)} of these cases an action that cases like them never got here, so for "
        f"those the {table.sense} is only what its model expects."
    )
    if untried > MOST_UNTRIED:
        refuse(f"{text} {_EXPERIMENT}", "untried")
    elif untried:
        note(text)
