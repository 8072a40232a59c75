"""What a change in one column is worth: decide a sample again, with that column put back as it was."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, IntVector
from gainwise._base.notes import muted
from gainwise._checks.feed import watched
from gainwise._checks.profile import ColumnProfile, Zone
from gainwise._core.constraints import Limits, formula_inputs
from gainwise._core.inputs import Input
from gainwise._data.roles import read_draws
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN
from gainwise._rule.choice import Choice
from gainwise._rule.data import RuleData
from gainwise._rule.samples import ValueSample, as_cases, typical_values
from gainwise._rule.screening import choice_for, screen

_FEWEST_DECIDED = 1_000  # a small batch is repeated, so that the figures do not hang on a few draws
_SWAYED = 0.025  # of the decisions that differ from the commonest one
_LEAST_WORTH = 0.05  # of what knowing the class would add


@dataclass(frozen=True)
class Stake:
    """A case, over all the cases."""

    regret: float  # what the decisions lose, if the change is an error in the data
    shift: float  # what the change does to the expected gain, if it is real
    moved: float  # the share of decisions that differ
    # Whether those are many, among the cases that were put back and for a rule that treats so many cases differently.
    sways: bool


@dataclass(frozen=True, eq=False)
class Appraiser:
    rule: RuleData
    sample: ValueSample

    @cached_property
    def _values(self) -> Mapping[str, FloatVector]:
        times = -(-_FEWEST_DECIDED // len(self.sample))
        return {name: np.tile(values, times) for name, values in self.sample.values.items()}

    @cached_property
    def _now(self) -> Choice:
        return self._decided(self._values)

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
        foresight = float((best * now.distributions()).sum(axis=1).mean())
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
        if zone == "missing" and name not in amounts | {column.name for column in rule.source.inputs}:
            # Only overrides read the column, and a case whose action its gap could change is left undecided.
            return False
        if name in amounts or name not in profiled or rule.plan is not None:
            return True
        return self.stake(*profiled[name], zone, everywhere=zone is None).sways

    def stake(self, column: Input, profiled: ColumnProfile, zone: Zone | None, *, everywhere: bool = False) -> Stake:
        """With a zone, the values in it are taken for broken, and drawn afresh. Without, all keep their order."""
        values = self._values[column.name]
        random = np.random.default_rng(0)
        codes = profiled.bins(column).of_values(values)
        shares = np.array(profiled.shares)
        if zone is not None or everywhere:
            moved = np.ones(len(values), dtype=bool) if zone is None else _broken(values, profiled, zone)
            wanted = np.where(moved, random.choice(len(shares), len(codes), p=shares / shares.sum()), codes)
        else:
            wanted = (_by_surplus if column.kind == "text" else _by_rank)(values, codes, shares, random)
            moved = wanted != codes
        typical = typical_values(column, profiled)
        then = self._decided({**self._values, column.name: np.where(moved, typical[wanted], values)})
        now = self._now
        instead = np.take_along_axis(then.expected_gains(), now.actions[:, None], axis=1)[:, 0]
        # A rule under limits leaves gain on the table on purpose, so breaking them must not pass for a profit.
        regret = np.abs(then.expected_gain() - instead).mean()
        shift = now.expected_gain().mean() - then.expected_gain().mean()
        differ = then.actions != now.actions
        exceptions = 1 - np.bincount(then.actions).max() / len(differ)
        sways = differ.sum() > _SWAYED * exceptions * moved.sum()
        return Stake(float(regret), float(shift), float(differ.mean()), bool(sways))

    def _decided(self, values: Mapping[str, FloatVector]) -> Choice:
        cases = as_cases(self.rule.source.made_valid(values), self.rule.inputs)
        with muted():
            return choice_for(self.rule, screen(self.rule, cases), read_draws(cases, None, self.rule.recipe.seed))


def _broken(values: FloatVector, profiled: ColumnProfile, zone: Zone) -> BoolVector:
    if zone in ("missing", "unseen"):
        broken: BoolVector = np.isnan(values) if zone == "missing" else values < 0
        return broken
    return profiled.far(values) if zone == "far" else profiled.by_size(values)[zone][0]


def _by_rank(values: FloatVector, codes: IntVector, shares: FloatVector, random: np.random.Generator) -> IntVector:
    """The bins that the numbers would have, in their present order, under the old shares."""
    known = np.flatnonzero(codes != MISSING_BIN)
    wanted = codes.copy()
    if len(known) and shares[FIRST_BIN:].any():
        order = known[np.lexsort((random.random(len(known)), values[known]))]
        ends = shares[FIRST_BIN:].cumsum()
        wanted[order] = FIRST_BIN + np.searchsorted(ends, (np.arange(len(known)) + 0.5) / len(known) * ends[-1])
    return wanted


def _by_surplus(values: FloatVector, codes: IntVector, shares: FloatVector, random: np.random.Generator) -> IntVector:
    """The fewest moves between categories that bring back the old shares."""
    now = np.bincount(codes, minlength=len(shares)) / len(codes)
    leaving = random.random(len(codes)) * now[codes] > shares[codes]
    short = (shares - now).clip(0)
    return (
        np.where(leaving, random.choice(len(shares), len(codes), p=short / short.sum()), codes)
        if short.any()
        else codes
    )
