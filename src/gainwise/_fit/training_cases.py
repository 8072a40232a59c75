"""From a table of past cases to the arrays that fitting needs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from gainwise._base.arrays import Amounts, BoolVector, FloatVector, IntMatrix, IntVector, Rows, amounts_at
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import muted, note
from gainwise._base.refusals import refuse, refusing_together
from gainwise._base.text import name_key
from gainwise._checks.copies import check_copies, is_original, with_copies_grouped
from gainwise._checks.dates import holds_dates, may_name_dates, outcomes_drift
from gainwise._checks.figures import check_groups
from gainwise._checks.outputs import screen_outputs
from gainwise._checks.rows import bare_columns
from gainwise._checks.training import check_training
from gainwise._checks.values import balances_classes, check_amounts, check_results
from gainwise._core.cases import WeightedCases, case_weights
from gainwise._core.constraints import NO_LIMITS, Limits
from gainwise._core.gains import GainTable, check_gains
from gainwise._core.inputs import READING, Input, InputKind
from gainwise._data.cases import Cases
from gainwise._data.kinds import Kind
from gainwise._data.policy_columns import check_cases, check_spellings
from gainwise._data.roles import read_answers, read_groups, read_order, read_weights, usable
from gainwise._data.table import open_table
from gainwise._evaluation.tally import EvaluationCases
from gainwise._evaluation.testing import COST
from gainwise._models.binning.bins import read_inputs
from gainwise._models.external.outputs import Outputs
from gainwise._models.members import AllCases
from gainwise._models.out_of_fold import OutOfFold
from gainwise._models.sample import Feature, NumberFeature, Sample, TextFeature, read_feature
from gainwise._models.segmenting import Segmenter, read_segments
from gainwise._models.source import Source
from gainwise._policies.policy import Policy


@dataclass(frozen=True)
class Roles:
    """Which column does what."""

    truth: str
    features: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    score: str | None = None
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    versus: str | None = None
    source: Source | None = None  # if it is given, its columns are the features
    further: tuple[Input, ...] = ()  # what policies read beyond the gains' formulas
    by: tuple[Segmenter, ...] = ()
    measured: tuple[str, ...] = ()  # the columns of tests that have a price
    limits: Limits = NO_LIMITS  # to check the cases against
    monotone: tuple[tuple[str, int], ...] = ()  # a column, and the class that more of it favours
    prior: FloatVector | None = None  # as the user stated it
    outputs: Outputs | None = None  # the source, if it is another model's outputs
    revising: bool = False  # the source is fixed, and so are its columns


@dataclass(frozen=True, eq=False)
class TrainingCases:
    """The past cases that have a known class and a weight above zero."""

    table: GainTable
    sample: Sample
    amounts: Amounts
    versus: IntVector | None
    unknown: int  # how many were left out for want of an outcome
    distinct: BoolVector | None = None  # where there are copies, the first of each
    segments: IntMatrix | None = None
    rows: IntVector | None = None  # where each stood among the cases that were read
    versus_costs: FloatVector | None = None  # what the other policy paid for tests, in the order of the judged cases
    # These have one value for each class, so they are tuples where each case's figures are arrays.
    stated_prior: tuple[float, ...] | None = None
    sampled_from: tuple[float, ...] | None = None  # if these are a sample drawn by class, the class shares of all
    more: AllCases | None = None  # the cases that these are a sample of

    @property
    def prior(self) -> FloatVector | None:
        """The class shares of the cases that these stand for, if they are not their own."""
        shares = self.stated_prior or self.sampled_from
        return None if shares is None else np.array(shares)

    def reading(self, inputs: Iterable[Input]) -> "TrainingCases":
        """With the amounts for a policy that asks about features."""
        inputs = [x for x in inputs if any(key not in self.amounts for key in (x.name, *(r.key for r in x.readings)))]
        features = [self.sample.feature(name) for name in dict.fromkeys(column.name for column in inputs)]
        if not features:
            return self
        answers = read_answers(open_table({x.name: _cells(x) for x in features}).read(), inputs)
        numbers = {x.name: x.values for x in features if isinstance(x, NumberFeature)}
        return replace(self, amounts={**answers, **numbers, **self.amounts})

    def predicted(self, source: Source, policy: Policy, seed: int) -> OutOfFold:
        """Every case by one source, as if it were a single fold. A plan sees only what it asks for."""
        seen = policy.play(source.encode_sample(self.sample), self.amounts, self.sample.truth, seed)
        rows = np.arange(len(self.sample))
        probabilities = source.probabilities(seen.encoded)
        return OutOfFold(rows, probabilities, 0 * rows, "new cases", amounts=seen.amounts, testing=seen.testing)

    def amounts_of(self, predictions: OutOfFold) -> Amounts:
        return predictions.amounts or amounts_at(self.amounts, predictions.rows)

    def take(self, rows: Rows) -> "TrainingCases":
        arrays: dict[str, Any] = {name: own[rows] for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        return replace(self, sample=self.sample.take(rows), amounts=amounts_at(self.amounts, rows), **arrays)

    @property
    def columns(self) -> dict[str, Feature]:
        """The features, and the further columns that the policy reads."""
        amounts = {
            name: NumberFeature(name, "number", values)
            for name, values in self.amounts.items()
            if not name.startswith(READING)
        }
        return {**amounts, **{feature.name: feature for feature in self.sample.features}}

    def weighted(self, predictions: OutOfFold) -> WeightedCases:
        """Those rows, standing for new cases under the prior."""
        sample = replace(self.sample, features=()).take(predictions.rows)
        return WeightedCases(
            table=self.table,
            amounts=self.amounts_of(predictions),
            probabilities=predictions.probabilities,
            truth=sample.truth,
            weights=case_weights(sample.truth, sample.weights, self.prior),
            groups=sample.groups,
        )

    def judged(self, predictions: OutOfFold, actions: IntVector) -> EvaluationCases:
        rows = predictions.rows
        sample = replace(self.sample, features=()).take(rows)
        return EvaluationCases(
            table=self.table,
            amounts=self.amounts_of(predictions),
            probabilities=predictions.probabilities,
            truth=sample.truth,
            weights=sample.weights,
            actions=actions,
            groups=sample.groups,
            versus=None if self.versus is None else self.versus[rows],
            segments=None if self.segments is None else self.segments[rows],
            widening=predictions.widening,
            testing=predictions.testing,
            costs=None if predictions.testing is None else predictions.testing[:, COST],
        )


def _cells(feature: Feature) -> pl.Series:
    if isinstance(feature, NumberFeature):
        return pl.Series(feature.values, nan_to_null=True)
    return pl.Series([None, *feature.categories], dtype=pl.String).gather(feature.values)


def names_in(given: str | Sequence[str] | None) -> list[str] | None:
    return None if given is None else [given] if isinstance(given, str) else list(given)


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
        training, roles = _checked(cases, training, roles, validated=validated)
    if not training.sample.features:
        raise InputError(
            f"{cases.name} has no column left to learn from, once those that look like IDs or dates are left out. "
            f"Its columns are {listed(cases.columns)}. To keep one, name it in --features."
        )
    if validated and roles.time is None and not roles.revising:
        training, roles = _in_time_order(cases, training, roles, dates)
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
    if name_key(roles.truth) in map(name_key, table.columns):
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
    training = TrainingCases(table, sample, read_inputs(cases, table, roles.further), versus, int((truth < 0).sum()))
    check_cases(cases, table, roles.limits, training.amounts)
    check_spellings(cases, table, roles.limits)
    prior = None if roles.prior is None else tuple(roles.prior)
    training = replace(
        training, segments=read_segments(cases, roles.by), rows=np.arange(len(truth)), stated_prior=prior
    )
    return training if len(rows) == len(truth) else training.take(rows), dates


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
    if roles.outputs:
        screen_outputs(roles.outputs, roles.outputs.encode(cases.take(rows)), training.sample.truth)
    elif roles.score is not None and np.isnan(training.sample.features[0].values).all():
        raise cases.error(
            roles.score, None, "no case with a known outcome has a score. Fill it in, or name another column."
        )
    names = {cases.find(feature.name) for feature in training.sample.features}
    amounts = [column for name, column in training.columns.items() if cases.find(name) not in names]
    jobs = (roles.truth, roles.weight, roles.group, roles.time, roles.versus, *training.columns)
    others = partial(bare_columns, cases, rows, {cases.find(name) for name in jobs if name is not None})
    # A model's outputs are meant to tell the class, and have checks of their own. So is a test that one pays for.
    exempt = [*roles.measured, *(feature.name for feature in sample.features if roles.outputs)]
    chosen = roles.revising or roles.features is not None or roles.score is not None
    mends = check_training(sample, table.classes, amounts, others, validated=validated, chosen=chosen, exempt=exempt)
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


def directed(features: list[Feature], cases: Cases, roles: Roles) -> tuple[Feature, ...]:
    by_name = {feature.name: feature for feature in features}
    for column, favoured in roles.monotone:
        try:
            feature = by_name.get(cases.find(column))
        except InputError as error:
            raise InputError(f"--monotone: {error}") from error
        place = f"--monotone: {quoted(column)}"
        if feature is None:
            raise InputError(f"{place} is not a column that the rule learns from. Make it one, or leave this out.")
        if not isinstance(feature, NumberFeature):
            raise InputError(
                f"{place} holds text ({listed(map(quoted, feature.categories[:3]))}), which has no more or less. "
                "Code it as numbers in the order that you mean, or leave this out."
            )
        if feature.favours not in (None, favoured):
            raise InputError(f"{place} is given two classes. Name the one that more of it makes likelier.")
        by_name[feature.name] = replace(feature, favours=favoured)
    return tuple(by_name.values())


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


def read_features(
    cases: Cases, table: GainTable, roles: Roles, kind_of: Callable[[str], Kind]
) -> tuple[list[Feature], list[str]]:
    """The columns to learn from, and those that hold dates."""
    kinds, dates = _feature_kinds(cases, roles, kind_of)
    features = [read_feature(cases, name, kind) for name, kind in kinds.items()]
    if roles.source is None and roles.score is None and roles.features is None:
        amounts = {name_key(name) for name in (*table.columns, *roles.measured)}
        dates += [
            feature.name for feature in features if name_key(feature.name) not in amounts and holds_dates(feature)
        ]
        for name in dates:
            note(f"{quoted(name)} holds dates, so it is not a feature.")
        return [feature for feature in features if feature.name not in dates], dates
    for name in (name for name in cases.columns if name not in kinds and not roles.revising):
        if cases.frame.schema[name] in (pl.Date, pl.Datetime) or (
            may_name_dates(name) and _is_dated(cases, name, kind_of)
        ):
            dates.append(name)
    return features, dates


def _is_dated(cases: Cases, name: str, kind_of: Callable[[str], Kind]) -> bool:
    """For a column that has no job, and so must not stop the fit."""
    if not ((dtype := cases.frame.schema[name]).is_numeric() or dtype == pl.String):
        return False
    with muted():
        kind = kind_of(name)
        return kind == "time" or (kind == "number" and holds_dates(read_feature(cases.noting([]), name, kind)))


def _feature_kinds(
    cases: Cases, roles: Roles, kind_of: Callable[[str], Kind]
) -> tuple[dict[str, InputKind], list[str]]:
    jobs = {"--truth": roles.truth, "--weight": roles.weight, "--group": roles.group, "--time": roles.time}
    taken = {cases.find(name): job for job, name in (jobs | {"--versus": roles.versus}).items() if name is not None}
    truth = cases.find(roles.truth)
    ignored = {cases.find(name) for name in roles.ignore}
    if roles.score is not None and (roles.features is not None or ignored):
        raise InputError("--score fits on that one column. Leave out --features and --ignore.")
    if roles.source is not None:
        fixed = {column.name: column.kind for column in roles.source.inputs}
        if truth not in map(cases.find, fixed):
            return fixed, []
    asked = [roles.score] if roles.score is not None else list(fixed) if roles.source else roles.features
    names = [name for name in cases.columns if name not in taken] if asked is None else [*map(cases.find, asked)]
    if truth in names:
        raise InputError(f"{quoted(truth)} is the true class, which is unknown when deciding. It cannot be a feature.")
    # A column that one reports or balances by, such as sex, must not sway decisions unasked.
    ratios = roles.limits.group_columns
    for name in map(cases.find, [*(each.bins.name for each in roles.by), *ratios]) if asked is None else ():
        if name in names and name not in ignored and name_key(name) not in map(name_key, roles.measured):
            ignored.add(name)
            note(
                f"{quoted(name)} is in --by or a ratio, so it is not a feature. To make it one, name it in --features."
            )
    kinds: dict[str, InputKind] = {}
    dates = []
    for name in (name for name in names if name not in ignored):
        kind = "number" if roles.score is not None else kind_of(name)
        if kind != "time":
            kinds[name] = kind
        elif asked is not None:
            raise cases.error(
                name, None, "dates cannot be a feature. Derive a number from them, such as an age in days."
            )
        else:
            dates.append(name)
    if not kinds:
        raise InputError(f"{cases.name} has no column left to learn from. Its columns are {listed(cases.columns)}.")
    return kinds, dates
