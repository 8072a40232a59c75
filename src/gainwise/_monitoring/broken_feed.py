"""Alarms for a broken feed, and what it costs: the cases are decided again with all the broken columns put back."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._base.errors import quoted
from gainwise._base.text import counted, percent
from gainwise._checks.drift import ColumnDrift
from gainwise._checks.feed import FeedFault, watched
from gainwise._checks.profile import ColumnProfile, Profile, Zone
from gainwise._core.inputs import Input
from gainwise._models.binning.bins import FIRST_BIN
from gainwise._monitoring.alarms import Alarm, has_drifted
from gainwise._monitoring.tallies import Watch
from gainwise._rule.samples import distribution_of
from gainwise._rule.stakes import Appraiser

# What must be at stake, as a share of what the rule adds to the best single action.
_FOR_A_FAULT = 0.001
_MORE_GAPS = 0.15  # of the cases, in a column that always had many
_MIRRORED = 3  # standard errors
_CURE = "Mend the feed, and decide these cases again."


@dataclass(frozen=True, eq=False)
class _Break:
    kind: str
    column: str | None
    finding: str
    zone: Zone | None = None  # where the broken values lie, if the column has a profile
    restored: FloatVector | None = None  # the sample's values as they were, if that is known


def feed_alarms(
    watch: Watch, appraiser: Appraiser, faults: Sequence[FeedFault], drifts: Mapping[str, ColumnDrift], looks: int
) -> list[Alarm]:
    """Their `at_stake` add up to what all the faults cost together."""
    breaks = list(_breaks(watch, appraiser, faults, drifts, looks))
    if not breaks:
        return []
    restored = appraiser.mended({found.column or "": found.zone for found in breaks if found.zone})
    restored |= {found.column or "": found.restored for found in breaks if found.restored is not None}
    unusable = [found.column or "" for found in breaks if found.kind == "undecidable"]
    alone = {name: appraiser.stake(restored, [name], unusable) for name in restored}
    together = appraiser.stake(restored, None, unusable).regret if restored else 0.0
    each = sum(stake.regret for stake in alone.values())
    alarms = []
    for found in breaks:
        stake = alone.get(found.column or "")
        money = 0.0 if stake is None else together * (stake.regret / each if each else 1 / len(alone))
        # Wrong amounts can leave every action as it was, and still make the estimate false.
        misleads = abs(stake.shift) if stake and found.column in appraiser.rule.table.columns else 0.0
        if found.kind == "undecidable" or max(money, misleads) > _FOR_A_FAULT * appraiser.worth:
            text = found.finding
            price = appraiser.rule.table.money(money, 2)
            if found.kind == "undecidable":
                # What is done with a case that gets no action is unknown, so the cost can only be a supposition.
                text += f" Acting without that value would cost about {price} a case." * (money > 0)
            elif stake is not None:
                text += f" That changes about {percent(stake.moved)} of decisions, "
                text += f"and costs about {price} a case."
            alarms.append(Alarm(found.kind, found.column, text, _CURE, money))
    return alarms


def _breaks(
    watch: Watch, appraiser: Appraiser, faults: Sequence[FeedFault], drifts: Mapping[str, ColumnDrift], looks: int
) -> Iterator[_Break]:
    """At most one for each column."""
    rule = appraiser.rule
    profiled = {column.name: (column, known) for column, known in watched(rule.profile, rule.inputs)}
    told = set[str | None]()
    for (name, cause), cases in watch.undecidable.most_common():
        if name not in told:
            told.add(name)
            finding = f"{counted(cases, 'case')} cannot be decided. {cause}."
            yield _Break("undecidable", name, finding, "missing" if name in profiled else None)
    for name in (name for name in profiled if name not in told):
        if clear := [fault for fault in faults if fault.column == name and fault.clear]:
            fault = max(clear, key=lambda fault: fault.cases)
            finding = f"{quoted(name)} {' and '.join(fault.text for fault in clear)}."
            yield _Break(fault.kind, name, finding, fault.zone)
        elif rule.profile and name in drifts and has_drifted(drifts[name], len(drifts) * looks):
            was = profiled[name][1].zones["missing"]
            if (now := drifts[name].missing) > was + _MORE_GAPS:
                finding = f"{quoted(name)} is empty in {percent(now)} of the cases ({percent(was)} in training)."
                yield _Break("missing", name, finding, "missing")
            else:
                yield from _inverted(watch, appraiser, rule.profile, *profiled[name])


def _inverted(
    watch: Watch, appraiser: Appraiser, profile: Profile, column: Input, known: ColumnProfile
) -> Iterator[_Break]:
    """A column of two values, each of which now has the share that the other had."""
    old = np.array(known.shares[FIRST_BIN:])
    counts = watch.as_counts(watch.bins[column.name])[FIRST_BIN:-1]
    if len(old) != 2 or not old.all() or not counts.any():
        return
    was = old[1] / old.sum()
    now = counts[1] / counts.sum()
    pair = distribution_of(column, known)[0][-2:]
    values = appraiser.values[column.name]
    error = math.sqrt(was * (1 - was) * (1 / counts.sum() + 1 / profile.effective_cases))
    if abs(now - (1 - was)) <= _MIRRORED * error and np.isin(values[~np.isnan(values)], pair).all():
        finding = f"{quoted(column.name)} seems to have its two values swapped: one had {percent(was)} of the cases, "
        yield _Break("inverted", column.name, finding + f"and now has {percent(now)}.", None, pair.sum() - values)
