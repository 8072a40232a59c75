"""Past cases as the arrays that fitting needs, and which column does what."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from gainwise._base.arrays import Amounts, BoolVector, FloatVector, IntMatrix, IntVector, Rows, amounts_at
from gainwise._core.assignment import Assignment
from gainwise._core.cases import WeightedCases, case_weights
from gainwise._core.gains import GainTable
from gainwise._core.inputs import READING, Input
from gainwise._core.limit_set import NO_LIMITS, Limits
from gainwise._data.roles import read_answers
from gainwise._data.table import open_table
from gainwise._evaluation.tally import EvaluationCases
from gainwise._evaluation.testing import COST
from gainwise._models.effects.propensity import Design
from gainwise._models.estimates import Estimate
from gainwise._models.external.outputs import Outputs
from gainwise._models.members import AllCases
from gainwise._models.out_of_fold import OutOfFold
from gainwise._models.sample import Feature, NumberFeature, Sample
from gainwise._models.segmenting import Segmenter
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
    special: tuple[tuple[str, tuple[float, ...]], ...] = ()  # a column, and its codes
    finds_codes: bool = False  # the learner looks for further special codes itself
    prior: FloatVector | None = None  # as the user stated it
    outputs: Outputs | None = None  # the source, if it is another model's outputs
    revising: bool = False  # the source is fixed, and so are its columns
    taken: str | None = None  # the column of actions, where they change the outcome
    propensity: str | None = None
    estimates: tuple[Estimate, ...] = ()  # of a rule that is revised

    @property
    def jobs(self) -> dict[str, str]:
        """By flag, the columns that are no features unless they are named so."""
        flags = ("truth", "weight", "group", "time", "versus", "taken", "propensity")
        return {f"--{flag}": name for flag in flags if (name := getattr(self, flag)) is not None}


@dataclass(frozen=True, eq=False)
class TrainingCases:
    """The past cases that have a weight above zero, and a known class unless the action changes it."""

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
    estimates: tuple[Estimate, ...] = ()  # `amounts` hold their values out of fold
    # Where the action changes the outcome. A case without one then stands as class 0, and is not `known`.
    taken: IntVector | None = None
    propensities: FloatVector | None = None  # if they were stated
    known: BoolVector | None = None
    assignment: Assignment | None = None
    design: Design | None = None
    times: FloatVector | None = None  # in days, where the column of times holds dates
    # For a limit per period, one array: the times of all the cases that were read.
    arrivals: tuple[FloatVector, ...] = ()
    without_outcomes: "TrainingCases | None" = None  # they use their share of the limits too

    @property
    def with_outcomes(self) -> Sample:
        return self.sample if self.known is None else self.sample.take(self.known)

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
        arrays: dict[str, Any] = {
            name: array[rows] for name, array in vars(self).items() if isinstance(array, np.ndarray)
        }
        arrays["assignment"] = self.assignment and self.assignment.take(rows)
        return replace(self, sample=self.sample.take(rows), amounts=amounts_at(self.amounts, rows), **arrays)

    @property
    def columns(self) -> dict[str, Feature]:
        """The features, and the further columns that the policy reads."""
        estimated = {name for estimate in self.estimates for name in estimate.names}
        amounts = {
            name: NumberFeature(name, "number", values)
            for name, values in self.amounts.items()
            if not (name.startswith(READING) or name in estimated)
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
            times=None if self.times is None else self.times[predictions.rows],
            assignment=self.assignment and self.assignment.take(predictions.rows),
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
            times=None if self.times is None else self.times[rows],
            assignment=self.assignment and self.assignment.take(rows),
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
