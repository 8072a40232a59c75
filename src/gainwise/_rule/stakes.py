"""What a change in some columns is worth: decide a sample again, with those columns put back as they were."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, IntVector
from gainwise._base.notes import muted
from gainwise._checks.feed import watched
from gainwise._checks.profile import ColumnProfile, Zone
from gainwise._core.inputs import Input
from gainwise._core.limit_set import Limits, formula_inputs
from gainwise._core.payoffs import following
from gainwise._data.roles import read_draws
from gainwise._models.binning.bins import as_positions
from gainwise._rule.choice import Choice
from gainwise._rule.data import RuleData
from gainwise._rule.samples import ValueSample, as_cases, distribution_of
from gainwise._rule.screening import choice_for, screen

_FEWEST_DECIDED = 1_000  # a small batch is repeated, so that the figures do not hang on a few draws
_SWAYED = 0.025  # of the decisions that differ from the commonest one
_LEAST_WORTH = 0.05  # of what knowing the class would add


@dataclass(frozen=True)
class Stake:
    """Each figure is a mean over all the cases, changed or not."""

    regret: float  # what the decisions lose, if the change is an error in the data
    shift: float  # what the change does to the expected gain, if it is real
    moved: float  # the share of decisions that differ
    exceptions: float  # the share of decisions that differ from the commonest one, with the columns put back


@dataclass(frozen=True, eq=False)
class Appraiser:
    rule: RuleData
    sample: ValueSample

    @cached_property
    def values(self) -> Mapping[str, FloatVector]:
        times = -(-_FEWEST_DECIDED // len(self.sample))
        return {name: np.tile(values, times) for name, values in self.sample.values.items()}

    @cached_property
    def _now(self) -> Choice:
        return self._decided(self.values)

    @cached_property
    def worth(self) -> float:
        """What the rule adds to the best single action: the yardstick for what matters."""
        now = self._now
        validation = self.rule.validation
        table = self.rule.table
        expected = now.expected_gains()
        classes = range(len(table.classes))
        best = np.column_stack([table.realised(np.full(len(expected), c), now.amounts).max(axis=1) for c in classes])
        single = float(expected.mean(axis=0).max())
        foresight = float((best * following(now.actions, now.distributions())).sum(axis=1).mean())
        if table.changes_outcome:
            foresight = single + float(np.ptp(expected, axis=1).mean())
        if validation is not None:
            return max(
                validation._known_gain.value - validation.best_single_action.gain,
                _LEAST_WORTH * abs(foresight - single),
            )
        return max(float(now.expected_gain().mean()) - single, _LEAST_WORTH * (foresight - single))

    def matters(self, name: str, zone: Zone | None) -> bool:
        """Whether a fault in a column changes decisions or their worth. Without a zone, all its values are faulty."""
        rule = self.rule
        profiled = {column.name: (column, trained) for column, trained in watched(rule.profile, rule.inputs)}
        amounts = {column.name for column in formula_inputs(rule.table, Limits(rule.policy.limits.constraints))}
        if zone == "missing" and name not in amounts | {
            column.name for column in (*rule.source.inputs, *rule.estimated_from)
        }:
            # Only overrides read the column, and a case whose action its gap could change is left undecided.
            return False
        if name in amounts or name not in profiled or rule.plan is not None:
            return True
        stake = self.stake(self.mended({name: zone}))
        broken = 1.0 if zone is None else _in_zone(self.values[name], profiled[name][1], zone).mean()
        return bool(stake.moved > _SWAYED * stake.exceptions * broken)

    def mended(self, zones: Mapping[str, Zone | None]) -> dict[str, FloatVector]:
        """These columns with usual values in place of those in a zone, or of all.

        Numbers that still vary keep their order. Lost values are ordered by what the case's other columns suggest.
        """
        profile = self.rule.profile
        profiled = {column.name: (column, trained) for column, trained in watched(profile, self.rule.inputs)}
        broken = {name: _broken(self.values[name], profiled[name][1], zone) for name, zone in zones.items()}
        hints: Mapping[str, IntVector] = {}
        if profile and (dependence := profile.dependence):
            bins = {name: trained.bins_with_tails(column) for name, (column, trained) in profiled.items()}
            modelled = (
                name for name, table in dependence.tables.items() if name in bins and bins[name].size == len(table)
            )
            if codes := {name: bins[name].of_values(self.values[name]) for name in modelled}:
                hints = dependence.drawn(codes, broken)
        return {
            name: self._mended(*profiled[name], zone, broken[name], hints.get(name)) for name, zone in zones.items()
        }

    def _mended(
        self, column: Input, profiled: ColumnProfile, zone: Zone | None, broken: BoolVector, hints: IntVector | None
    ) -> FloatVector:
        values = self.values[column.name]
        usual, shares = distribution_of(column, profiled)
        if column.kind == "text":
            # A renamed category is the one that the other cases are short of.
            intact = np.bincount(profiled.bins(column).of_values(values[~broken]), None, len(shares))
            short = (shares - np.r_[intact[1::-1], intact[2:]] / len(values)).clip(0)
            shares = short if short.any() else shares
        elif zone == "missing":
            shares = np.r_[shares[0], shares[1:] * max(broken.mean() - shares[0], 0) / shares[1:].sum()]
        else:
            shares = np.r_[0, shares[1:]]
        return _by_rank(values, broken, usual, shares, column.name, hints)

    def unshifted(self, column: Input, profiled: ColumnProfile) -> FloatVector:
        """The column after the fewest moves that bring back its old shares. Numbers keep their order."""
        values = self.values[column.name]
        codes = profiled.bins(column).of_values(values)
        if column.kind == "text":
            return as_positions(_by_surplus(codes, np.array(profiled.shares)))
        usual, shares = distribution_of(column, profiled)
        ranked = _by_rank(values, ~np.isnan(values), usual, np.r_[0, shares[1:]], column.name)
        return np.where(profiled.bins(column).of_values(ranked) == codes, values, ranked)

    def stake(
        self, restored: Mapping[str, FloatVector], among: Collection[str] | None = None, unusable: Collection[str] = ()
    ) -> Stake:
        """Of the columns that are `restored`, or of some `among` them while the rest are restored throughout.

        A case that lacks a value in an `unusable` column gets --otherwise or the best single action.
        """
        among = restored if among is None else among
        then = self._decided({**self.values, **restored})
        others = {name: values for name, values in restored.items() if name not in among}
        now = self._decided({**self.values, **others}) if others else self._now
        gains = then.expected_gains()
        actions = now.actions
        for name in (name for name in unusable if name in among):
            lost = np.isnan(self.values[name]) & ~np.isnan(restored[name])
            instead = int(gains.mean(axis=0).argmax()) if self.rule.otherwise is None else self.rule.otherwise
            actions = np.where(lost, instead, actions)
        # A rule under limits leaves gain on the table on purpose, so breaking them must not pass for a profit.
        regret = np.abs(then.expected_gain() - gains[np.arange(len(actions)), actions]).mean()
        shift = now.expected_gain().mean() - then.expected_gain().mean()
        exceptions = 1 - np.bincount(then.actions).max() / len(actions)
        return Stake(float(regret), float(shift), float((then.actions != actions).mean()), float(exceptions))

    def _decided(self, values: Mapping[str, FloatVector]) -> Choice:
        cases = as_cases(self.rule.source.made_valid(values), self.rule.inputs)
        with muted():
            return choice_for(self.rule, screen(self.rule, cases), read_draws(cases, None, self.rule.recipe.seed))


def _in_zone(values: FloatVector, profiled: ColumnProfile, zone: Zone) -> BoolVector:
    if zone in ("missing", "unseen"):
        broken: BoolVector = np.isnan(values) if zone == "missing" else values < 0
        return broken
    return profiled.far(values) if zone == "far" else profiled.by_size(values)[zone][0]


def _broken(values: FloatVector, profiled: ColumnProfile, zone: Zone | None) -> BoolVector:
    known = ~np.isnan(values)
    found = known if zone is None else _in_zone(values, profiled, zone)
    # Where other units have moved most values out of their range, they have moved the rest too.
    is_rescaled = zone in ("small", "large", "far") and len(np.unique(values[found])) > 1
    return known if is_rescaled and 2 * found.sum() > np.count_nonzero(values[known]) else found


def _by_rank(
    values: FloatVector,
    rows: BoolVector,
    usual: FloatVector,
    shares: FloatVector,
    name: str,
    hints: IntVector | None = None,
) -> FloatVector:
    """With the usual values in these rows, in their present order. Ties go by the hints, and then at random."""
    restored = values.copy()
    if rows.any() and shares.any():
        lots = np.random.default_rng(list(name.encode())).random(np.count_nonzero(rows))
        order = np.flatnonzero(rows)[np.lexsort((lots if hints is None else lots + hints[rows], values[rows]))]
        ends = shares.cumsum()
        restored[order] = usual[np.searchsorted(ends, (np.arange(len(order)) + 0.5) / len(order) * ends[-1])]
    return restored


def _by_surplus(codes: IntVector, shares: FloatVector) -> IntVector:
    """The fewest moves between categories that bring back the old shares."""
    random = np.random.default_rng(0)
    now = np.bincount(codes, minlength=len(shares)) / len(codes)
    if not (short := (shares - now).clip(0)).any():
        return codes
    leaving = random.random(len(codes)) * now[codes] > shares[codes]
    return np.where(leaving, random.choice(len(shares), len(codes), p=short / short.sum()), codes)
