"""A rule as plain data: what is saved, explained and translated to SQL."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from gainwise._base.arrays import Amounts, FloatVector
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.refusals import refuse
from gainwise._base.version import __version__
from gainwise._checks.feed import watched
from gainwise._checks.profile import PossibleValues, Profile, Vocabulary
from gainwise._checks.rows import FEWEST_CASES
from gainwise._checks.score_profile import ScoreProfile
from gainwise._checks.sketch import Sketch
from gainwise._core.constraints import Constraint
from gainwise._core.gains import GainTable
from gainwise._core.inputs import Input, Reading, merged_inputs
from gainwise._core.labels import Label
from gainwise._core.limit_report import LimitReport
from gainwise._core.limit_set import Limits, formula_inputs
from gainwise._core.overrides import Override
from gainwise._core.priors import Prior, read_prior
from gainwise._core.stated_limits import Budget
from gainwise._core.units import Units
from gainwise._data.cases import absent_from
from gainwise._data.options import ReadOptions
from gainwise._data.population import TablePopulation, random_rows
from gainwise._evaluation.bin_counts import BinCounts
from gainwise._evaluation.findings import EvaluationFigures
from gainwise._evaluation.intervals import Interval
from gainwise._models.binning.bins import read_inputs
from gainwise._models.effects.source import NO_PRIOR
from gainwise._models.estimates import Estimate, read_estimates
from gainwise._models.external.outputs import OutputColumns, Outputs
from gainwise._models.source import Encoded, Source
from gainwise._policies.bayes import BayesPolicy
from gainwise._policies.policy import Change, Policy
from gainwise._policies.sequential.planner import Plan
from gainwise._rule.safeguards import Safeguards
from gainwise._rule.samples import simulated


@dataclass(frozen=True)
class Recipe:
    """How a rule was made."""

    truth: str | None
    model: str  # as asked for: "auto", "naive", "score", "roc", ...
    description: str  # what came of it, in words
    cases: int
    folds: int
    seed: int
    version: str
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    prior_given: bool = False  # the model's prior is the user's, not the training cases'
    fingerprint: int | None = None  # of the training cases, to notice when they are evaluated again
    held_out: int = 0  # of the cases, those that only set a guarantee's prices
    # How the training cases were read, where the user said.
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    monotone: tuple[tuple[str, Label], ...] = ()  # more of the column never makes the class less likely
    options: dict[str, Any] = field(default_factory=dict)  # the learner's other options, where they were given
    special: tuple[tuple[str, tuple[float, ...]], ...] = ()  # each column's stated codes
    count: str | None = None  # the column that said how many cases each row stood for
    taken: str | None = None  # the column of actions, where they change the outcome
    propensity: str | None = None


RULE_BEFORE = "the rule before"
_MOST_REPRICED = 200_000  # cases
_NO_EVIDENCE = 1e-4  # in log odds
UNFITTED = Recipe(None, "given", "an outside model's probabilities, as they stand", 0, 0, 0, __version__)


@dataclass(frozen=True)
class Effect:
    """The mean weight of evidence for each class, among the training cases with some values of one column."""

    values: str  # in words: a category, a range, or "missing"
    share: float  # of the training cases
    evidence: tuple[float, ...]  # natural logs, centred so that they sum to zero over the classes


@dataclass(frozen=True)
class Importance:
    """How much a column moves the log odds: its mean absolute weight of evidence over the training cases."""

    column: str
    evidence: float
    effects: tuple[Effect, ...] = ()  # about a dozen at most, each from at least 10 cases; numbers in ascending order


@dataclass(frozen=True)
class Revision:
    """How a rule differs from the one that it was revised from."""

    parent: str  # that rule's fingerprint
    changes: tuple[str, ...]  # in sentences
    cases: int | None = None  # that both rules decided
    moves: tuple[tuple[Label, Label, int], ...] = ()  # from, to and how many; the most first
    advantage: Interval | None = None  # over the parent, under the new gains

    @property
    def moved(self) -> int | None:
        return None if self.cases is None else sum(count for _, _, count in self.moves)

    def to_dict(self) -> dict[str, Any]:
        moves = [{"from": old, "to": new, "cases": count} for old, new, count in self.moves]
        return {
            "parent": self.parent,
            "changes": list(self.changes),
            "cases": self.cases,
            "moved": self.moved,
            "moves": moves,
            "advantage": self.advantage and self.advantage.to_dict(),
        }


@dataclass(frozen=True, eq=False)
class RuleData:
    source: Source
    policy: Policy
    recipe: Recipe = UNFITTED
    report: LimitReport | None = None
    validation: EvaluationFigures | None = None
    notes: tuple[str, ...] = ()
    importance: tuple[Importance, ...] = ()  # largest first
    calibration_worth: Interval | None = None  # for an outside model
    revision: Revision | None = None
    profile: Profile | None = None

    readability_cost: Interval | None = None  # what `auto` earns more than a scorecard or a tree
    bin_counts: tuple[BinCounts, ...] = ()  # for each of an additive model's columns
    safeguards: Safeguards = field(default_factory=Safeguards)
    bins_cost: Interval | None = None  # what the automatic card earns more than one with stated bins
    estimates: tuple[Estimate, ...] = ()  # for the gains and the overrides
    # That of the file it was opened from, by which revised rules name it in every release. `replace` drops it.
    fingerprint: str | None = field(default=None, init=False)

    @property
    def table(self) -> GainTable:
        return self.policy.table

    @cached_property
    def reading(self) -> ReadOptions:
        return ReadOptions(missing=self.recipe.missing, decimal=self.recipe.decimal)

    @property
    def fitted_columns(self) -> tuple[str, ...]:
        """Those that it names itself. Columns that a user names for one call are read as they are named."""
        return () if self.recipe.model == "given" else (*self.columns, *filter(None, [self.recipe.truth]))

    @property
    def plan(self) -> Plan | None:
        return self.policy.plan

    @property
    def sketch(self) -> Sketch | None:
        return self.profile.sketch if self.profile else None

    @property
    def score_profile(self) -> ScoreProfile | None:
        return self.profile.score if self.profile else None

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        """Every column that deciding reads."""
        inputs = merged_inputs([*self.source.inputs, *self.policy.inputs, *self.estimated_from])
        return tuple(replace(column, optional=True) if column.name in self.measured else column for column in inputs)

    @property
    def estimated_from(self) -> list[Input]:
        return [column for estimate in self.estimates for column in estimate.inputs]

    @property
    def measured(self) -> tuple[str, ...]:
        """The columns that tests measure, which cases may lack."""
        return self.plan.prices.columns if self.plan else ()

    @cached_property
    def typical(self) -> dict[str, float]:
        """A middling training value of each number that the gains or the limits read."""
        names = (*self.table.columns, *(x.name for limit in self.policy.limits.constraints for x in limit.inputs))
        known = self.profile.columns if self.profile else {}
        estimated = {name: x for estimate in self.estimates for name, x in estimate.typical.items()}
        typical = {name: known[name].median for name in names if name in known and known[name].medians}
        return typical | {name: estimated[name] for name in self.table.expectations}

    def require_estimates(self, table: GainTable) -> None:
        """For other gains than its own."""
        known = {name for estimate in self.estimates for name in estimate.names}
        if lacking := [name for name in table.expectations if name not in known]:
            raise InputError(f"These gains need the {listed(lacking)}, which the rule has not learned. Fit it again.")

    def columns_among(self, names: Sequence[str]) -> list[str]:
        """What to read of a table with these columns."""
        absent = absent_from(names, self.measured)
        return [name for name in self.columns if name not in absent]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.inputs)

    def guarded(self, otherwise: Label | None = None, on_average: bool = False) -> "RuleData":
        """With one call's choices, and the checks that are being accepted now, on top of the rule's own."""
        safeguards = self.safeguards | Safeguards.of(self.table, otherwise, on_average)
        return self if safeguards == self.safeguards else replace(self, safeguards=safeguards)

    def in_units(self, units: Units) -> "RuleData":
        """Under a limit per period, its volume has to be about that of the cases that priced the limit."""
        for limit in self.policy.limits.per_period[:1]:
            if isinstance(limit, Budget) and limit.traffic:
                units = units.under_quota(limit.text, limit.traffic.mean, str(limit.period))
        if units == self.table.units:
            return self
        policy = replace(self.policy, table=replace(self.table, units=units))
        return replace(self, policy=policy, validation=self.validation and self.validation._in_units(units))

    def unchecked(self) -> "RuleData":
        """For work that looks at cases and acts on none: it takes their values as they are."""
        return replace(self, safeguards=self.safeguards | Safeguards(("range", "category", "override", "spelling")))

    @cached_property
    def otherwise(self) -> int | None:
        action = self.safeguards.otherwise
        return None if action is None else self.table.action_index.find(action, "--otherwise")

    @property
    def batch_limits(self) -> list[Constraint]:
        """The limits that have to be kept exactly on the cases of each call."""
        return [] if self.safeguards.on_average else [x for x in self.policy.limits.stated if x.kept_in_batch]

    def require_no_batch(self, engine: str, *, ledger: bool = False) -> None:
        """For an engine that decides each case by itself."""
        if limits := [limit for limit in self.batch_limits if not (ledger and limit.period)]:
            cure = "decide or serve --ledger" if limits[0].period else "decide"
            raise InputError(
                f"{engine} decides each case by itself, so it cannot keep {listed(quoted(x.text) for x in limits)} "
                f"exactly. Use {cure}, which does. If it is enough to keep that on average, for cases like the past "
                "ones, add --on-average.",
                kind="limits",
            )

    @cached_property
    def possible_values(self) -> dict[str, PossibleValues]:
        """For each column of numbers that can sway a decision, what a value can be if it is not an error."""
        idle = {entry.column for entry in self.importance if entry.evidence < _NO_EVIDENCE}
        idle -= {column.name for column in (*self.policy.inputs, *self.estimated_from)}
        found = {column.name: profiled.possible for column, profiled in watched(self.profile, self.inputs)}
        if self.profile is None or self.profile.cases < FEWEST_CASES:
            found = {}
        found |= {column.name: PossibleValues(*column.plausible) for column in self.source.inputs if column.plausible}
        return {name: values for name, values in found.items() if values is not None and name not in idle}

    @cached_property
    def vocabularies(self) -> dict[str, Vocabulary]:
        """For the columns whose categories an override names, and a plan's tests: those that training had."""
        if self.profile is None:
            return {}
        # Where the profile keeps none, the source's categories serve if it knows every one that it met.
        complete = {
            column.name: Vocabulary(column.categories, complete=True)
            for column, profiled in watched(self.profile, self.source.inputs)
            if column.kind == "text" and not profiled.zones.get("unseen")
        }
        return complete | dict(self.profile.vocabularies)

    @cached_property
    def closed_readings(self) -> dict[Reading, tuple[str, ...]]:
        """The overrides' questions about a column that had only certain categories in training, with those.

        Any other category may be a new spelling of one that is named, so it leaves the question open.
        """
        limits = self.policy.limits
        elsewhere = {x for column in formula_inputs(self.table, Limits(limits.constraints)) for x in column.readings}
        asked = (x for column in Limits(overrides=limits.overrides).inputs for x in column.readings)
        known = {name: vocabulary.categories for name, vocabulary in self.vocabularies.items() if vocabulary.complete}
        return {x: known[x.column] for x in asked if x.values and x.column in known and x not in elsewhere}

    def with_prior(self, prior: Prior | FloatVector | None, *, batch: bool = False) -> "RuleData":
        """With `batch`, capacities will be priced again on the cases themselves."""
        if prior is None:
            return self
        if self.table.changes_outcome:
            raise InputError(NO_PRIOR)
        shares = prior if isinstance(prior, np.ndarray) else read_prior(prior, self.table.class_index)
        recipe = replace(self.recipe, prior_given=True)
        if np.allclose(shares, self.source.prior, rtol=1e-9, atol=0):
            return replace(self, recipe=recipe)
        if self.policy.limits.by_class:
            raise InputError(
                "A new --prior would void this rule's error-rate limit or minimax choice. "
                "Revise the rule with cases and that --prior."
            )
        if self.policy.limits and self.safeguards.on_average and not batch:
            refuse(
                "The rule's prices were set for other class shares, so under this --prior its limits would not hold, "
                "even on average. Revise it with cases and the new --prior, or decide with --batch.",
                "limits",
            )
        source = self.source.with_prior(shares)
        policy = self.repriced(self.table, self.policy.limits, source, shares / self.source.prior)
        profile = self.profile and self.profile.with_odds_times(shares / self.source.prior)
        return replace(self, source=source, policy=policy, recipe=recipe, profile=profile)

    def repriced(
        self,
        table: GainTable,
        limits: Limits,
        source: Source,
        factors: FloatVector,
        cases: TablePopulation | None = None,
    ) -> Policy:
        """The best policy of its form after a change. Without `cases`, any that it needs are simulated."""

        def sample() -> tuple[Encoded, Amounts]:
            further = replace(self.policy, table=table, limits=limits).inputs
            inputs = merged_inputs([*source.inputs, *further, *self.estimated_from])
            some = None
            if cases is not None:
                some = cases.keep(partial(random_rows, _MOST_REPRICED / max(cases.total(len, None), 1)))[0]
            some = some.with_empty(self.measured) if some else simulated(self.profile, inputs, source)
            return source.encode(some), {**read_inputs(some, table, further), **read_estimates(self.estimates, some)}

        return self.policy.reprice(Change(table, limits, source, factors, sample))


def outside_rule(
    table: GainTable, columns: OutputColumns, trained: FloatVector | None, overrides: tuple[Override, ...] = ()
) -> RuleData:
    """The Bayes rule on another model's probabilities, as they stand."""
    return RuleData(Outputs.of(table, columns, trained), BayesPolicy(table, Limits(overrides=overrides)))
