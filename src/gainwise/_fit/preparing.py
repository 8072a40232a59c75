"""From a table of past cases to training cases that have passed the checks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from gainwise._base.arrays import IntVector, amounts_at
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note
from gainwise._base.refusals import refuse, refusing_together
from gainwise._base.text import name_key
from gainwise._checks.copies import check_copies, is_original, with_copies_grouped
from gainwise._checks.dates import outcomes_drift
from gainwise._checks.experiment import check_no_actions, check_outcomes_by_action
from gainwise._checks.figures import check_groups
from gainwise._checks.outputs import screen_outputs
from gainwise._checks.rows import bare_columns
from gainwise._checks.training import check_training
from gainwise._checks.values import are_counts, balances_classes, check_amounts, check_results
from gainwise._core.gains import GainTable, check_gains
from gainwise._data.cases import Cases
from gainwise._data.kinds import Kind
from gainwise._data.policy_columns import check_cases, check_spellings
from gainwise._data.roles import (
    read_afterwards,
    read_groups,
    read_order,
    read_propensities,
    read_taken,
    read_times,
    read_weights,
    usable,
)
from gainwise._fit.features import directed, read_features
from gainwise._fit.training_cases import Roles, TrainingCases
from gainwise._models.binning.bins import read_inputs
from gainwise._models.binning.special_codes import with_found_codes
from gainwise._models.estimates import read_estimates
from gainwise._models.sample import NumberFeature, Sample, TextFeature
from gainwise._models.segmenting import read_segments


def prepare(
    cases: Cases,
    table: GainTable,
    roles: Roles,
    kind_of: Callable[[str], Kind] | None = None,
    *,
    validated: bool = True,
) -> tuple[TrainingCases, Roles]:
    """The cases, and the roles as the checks have mended them. It reports every refusal at once.

    `kind_of` judges a column on the whole table, where these cases are only a sample of it.
    """
    with refusing_together():
        check_gains(table)
        training, dates = _read(cases, table, roles, kind_of or cases.kind)
        everyone = training
        training = training if training.known is None else training.take(training.known)
        training, roles = _checked(cases, training, roles, validated=validated)
    if not training.sample.features:
        raise InputError(
            f"{cases.name} has no column left to learn from, once those that look like IDs or dates are left out. "
            f"Its columns are {listed(cases.columns)}. To keep one, name it in --features."
        )
    if validated and roles.time is None and not roles.revising:
        training, roles = _in_time_order(cases, training, roles, dates)
    if everyone.known is not None:
        training = _with_the_unknown(cases, everyone, training, roles)
    if roles.time is not None and (roles.limits.per_period or cases.kind(roles.time) != "number"):
        times = read_times(cases, roles.time)
        training = replace(training, times=times[np.asarray(training.rows)], arrivals=(times,))
        if others := training.without_outcomes:
            training = replace(training, without_outcomes=replace(others, times=times[np.asarray(others.rows)]))
    if table.afterwards:
        truth = cases.labels(roles.truth, table.class_index)
        later = read_afterwards(cases, table, truth, read_taken(cases, roles.taken, table) if roles.taken else None)
        training = replace(training, amounts={**amounts_at(later, np.asarray(training.rows)), **training.amounts})
    if (groups := training.sample.groups) is not None:
        features = (x.within(groups) if isinstance(x, TextFeature) else x for x in training.sample.features)
        training = replace(training, sample=replace(training.sample, features=tuple(features)))
    return training, roles


def _read(
    cases: Cases, table: GainTable, roles: Roles, kind_of: Callable[[str], Kind]
) -> tuple[TrainingCases, list[str]]:
    """And the columns that hold dates."""
    truth = cases.labels(roles.truth, table.class_index)
    if cases.find(roles.truth) in (cases.find(column.name) for column in roles.limits.inputs):
        raise InputError(
            f"A limit or an override reads {quoted(roles.truth)}, which is unknown when deciding. "
            f"In a limit, name the class itself: share({table.classes[-1]} if {table.actions[0]})."
        )
    if name_key(roles.truth) in map(name_key, table.in_hindsight.columns):
        raise InputError(f"A formula in {table.source} reads {quoted(roles.truth)}, which is unknown when deciding.")
    weights = None if roles.weight is None else read_weights(cases, roles.weight)
    rows = usable(truth, weights)
    _check_classes(truth[rows], table, cases, roles.truth)
    versus = None if roles.versus is None else cases.labels(roles.versus, table.action_index)
    if versus is not None and (gaps := versus[rows] < 0).any():
        raise cases.error(roles.versus, int(rows[gaps.argmax()]), "the action is missing, and --versus needs it.")
    features, dates = read_features(cases, table, roles, kind_of)
    sample = Sample(
        directed(features, cases, roles),
        truth,
        len(table.classes),
        weights,
        None if roles.group is None else read_groups(cases, roles.group),
        None if roles.time is None else read_order(cases, roles.time),
    )
    amounts = {**read_inputs(cases, table, roles.further), **read_estimates(roles.estimates, cases)}
    training = TrainingCases(table, sample, amounts, versus, int((truth < 0).sum()), estimates=roles.estimates)
    if roles.taken is not None:
        training = _with_actions(cases, training, roles, roles.taken)
        rows = usable(training.sample.truth, weights)
    elif not roles.revising:
        check_no_actions(features, table)
    check_cases(cases, table, roles.limits, training.amounts)
    check_spellings(cases, table, roles.limits)
    prior = None if roles.prior is None else tuple(roles.prior)
    training = replace(
        training, segments=read_segments(cases, roles.by), rows=np.arange(len(truth)), stated_prior=prior
    )
    if training.unknown and roles.limits.constraints and len(others := usable(~truth, weights)):
        training = replace(training, without_outcomes=training.take(others))
    return training if len(rows) == len(truth) else training.take(rows), dates


def _with_actions(cases: Cases, training: TrainingCases, roles: Roles, column: str) -> TrainingCases:
    """A case without an outcome still shows who got which action, and some actions need no outcome."""
    truth = training.sample.truth
    taken = read_taken(cases, column, training.table)
    if not roles.revising:
        check_outcomes_by_action(training.table, taken, truth >= 0, column)
    as_done = training.versus is None or np.array_equal(training.versus, taken)
    return replace(
        training,
        sample=replace(training.sample, truth=truth.clip(0)),
        versus=np.full(len(taken), len(training.table.actions)) if as_done else training.versus,
        unknown=0,
        taken=taken,
        propensities=None if roles.propensity is None else read_propensities(cases, roles.propensity),
        known=truth >= 0,
    )


def _with_the_unknown(cases: Cases, everyone: TrainingCases, checked: TrainingCases, roles: Roles) -> TrainingCases:
    """All the cases again, with what the checks made of those that have outcomes."""
    if len(checked.sample) == len(everyone.sample):
        return checked
    rows = np.asarray(everyone.rows)
    groups = None if roles.group is None else read_groups(cases, roles.group)[rows]
    if groups is None and (copies := checked.sample.groups) is not None:
        groups = copies.max() + 1 + np.arange(len(rows))
        groups[everyone.known] = copies
    sample = replace(
        everyone.sample,
        features=tuple(everyone.sample.feature(feature.name) for feature in checked.sample.features),
        groups=groups,
        order=None if roles.time is None else read_order(cases, roles.time)[rows],
        grouped_by=checked.sample.grouped_by,
    )
    return replace(everyone, sample=sample)


def _checked(cases: Cases, training: TrainingCases, roles: Roles, *, validated: bool) -> tuple[TrainingCases, Roles]:
    rows = np.asarray(training.rows)
    table = training.table
    sample = training.sample
    check_amounts(training.amounts, table.columns)
    check_results(feature for feature in sample.features if feature.name in roles.measured)
    if sample.weights is not None and roles.prior is None and balances_classes(sample.truth, sample.weights):
        refuse(
            f"The weights in {quoted(roles.weight)} make the classes equally common, so the rule and its figures would "
            "be for the wrong class shares. The gains already say what a rare class is worth: leave out --weight.",
            "weights",
        )
    if are_counts(sample):
        refuse(
            f"{quoted(roles.weight)} looks like a count of cases, and --weight would take each row for just one case. "
            f"If a row stands for that many, give --count {quoted(roles.weight)} in its place.",
            "weights",
        )
    if roles.outputs:
        screen_outputs(roles.outputs, roles.outputs.encode(cases.take(rows)), training.sample.truth)
    elif roles.score is not None and np.isnan(training.sample.features[0].values).all():
        raise cases.error(
            roles.score, None, "no case with a known outcome has a score. Fill it in, or name another column."
        )
    names = {cases.find(feature.name) for feature in training.sample.features}
    amounts = [column for name, column in training.columns.items() if cases.find(name) not in names]
    jobs = (*roles.jobs.values(), *table.afterwards, *training.columns)
    others = partial(bare_columns, cases, rows, {cases.find(name) for name in jobs if name is not None})
    # A model's outputs are meant to tell the class, and have checks of their own. So is a test that one pays for.
    exempt = [*roles.measured, *(feature.name for feature in sample.features if roles.outputs)]
    chosen = roles.revising or roles.features is not None or roles.score is not None
    ordered = {x.name for x in sample.features if isinstance(x, NumberFeature) and x.favours is not None}
    coded = (
        with_found_codes(x, sample.truth) if roles.finds_codes and x.name in ordered else x for x in sample.features
    )
    checked = replace(sample, features=tuple(coded))
    mends = check_training(checked, table.classes, amounts, others, validated=validated, chosen=chosen, exempt=exempt)
    sample = replace(
        sample, features=tuple(feature for feature in sample.features if feature.name not in mends.not_features)
    )
    if mends.group is not None:
        roles = replace(roles, group=mends.group)
        sample = replace(sample, groups=read_groups(cases, mends.group)[rows])
    elif roles.group is not None and sample.groups is not None:
        check_groups(len(np.unique(sample.groups)), roles.group)
    if mends.originals is None:
        return replace(training, sample=sample), roles
    distinct = is_original(mends.originals)
    check_copies(mends.originals, sample.truth, table.classes, has_prior=roles.prior is not None)
    return replace(training, sample=with_copies_grouped(sample, mends.originals), distinct=distinct), roles


def _in_time_order(
    cases: Cases, training: TrainingCases, roles: Roles, dates: list[str]
) -> tuple[TrainingCases, Roles]:
    """Shuffled folds would let a model learn from the future of the cases that judge it."""
    sample = training.sample
    rows_each = len(sample) / len(np.unique(sample.groups)) if dates and sample.groups is not None else 1.0
    for name in dates:
        try:
            order = read_order(cases, name)[np.asarray(training.rows)]
        except InputError as error:
            note(
                f"{quoted(name)} was not searched for drift, since it cannot serve as --time: "
                f"{str(error).split(': ', 1)[-1]}"
            )
            continue
        if outcomes_drift(name, order, sample.features, sample.truth, rows_each):
            note(
                f"The outcomes drift with {quoted(name)}, so it is used as --time: the rule is "
                "validated on later cases."
            )
            return replace(training, sample=replace(sample, order=order)), replace(roles, time=name)
    return training, roles


def _check_classes(truth: IntVector, table: GainTable, cases: Cases, column: str) -> None:
    counts = np.bincount(truth, minlength=len(table.classes))
    present = [name for name, count in zip(table.classes, counts, strict=True) if count]
    if len(present) < 2:
        found = f"every known outcome is {quoted(present[0])}" if present else "no case has a known outcome"
        raise cases.error(column, None, f"{found}. Fitting needs cases of at least two classes.")
    if absent := [name for name in table.classes if name not in present]:
        refuse(
            f"No case has the class {listed(absent)}, so the rule could not learn to recognise it. "
            "Add such cases, or remove the class from the gains.",
            "class",
        )
