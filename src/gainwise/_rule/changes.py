"""What differs between two rules with the same classes, and carrying gains and limits from one to the other."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.text import counted, percent
from gainwise._core.constraints import Constraint
from gainwise._core.gains import GainTable, with_let
from gainwise._core.limit_set import Limits
from gainwise._core.limits import share_limit
from gainwise._core.named_values import Let
from gainwise._core.statements import parse_limit, parse_override
from gainwise._rule.data import RuleData

_MOST_CELLS = 8


def in_class_order_of(old: GainTable, new: GainTable) -> GainTable:
    """The new gains with the old table's classes, whose order the source's probabilities follow."""
    rows = [new.class_index.get(name) for name in old.classes]
    if None in rows or len(set(rows)) != len(new.classes) or len(rows) != len(new.classes):
        raise InputError(
            f"{new.source} has the classes {listed(new.classes)}, but the rule's model gives probabilities for "
            f"{listed(old.classes)}. Give those classes a row each or, to change the classes, fit again."
        )
    order = [row for row in rows if row is not None]
    return replace(
        new.like(old),
        classes=old.classes,
        cells=tuple(new.cells[c] for c in order),
        texts=tuple(new.texts[c] for c in order),
    )


def stressed(old: GainTable, new: GainTable | None, let: Let | None) -> GainTable | None:
    """Other gains or named values for a rule's own actions, in its order. None if neither is given."""
    if new is None:
        return with_let(old, let) if let else None
    new = in_class_order_of(old, new)
    order = [at for name in old.actions if (at := new.action_index.get(name)) is not None]
    if not len(set(order)) == len(old.actions) == len(new.actions):
        raise InputError(
            f"{new.source} has the actions {listed(new.actions)}, but the rule takes {listed(old.actions)}. "
            "Give those actions a column each or, to change the actions, "
            f"{'fit again' if old.changes_outcome else 'use revise'}."
        )
    cells, texts = (tuple(tuple(row[at] for at in order) for row in rows) for rows in (new.cells, new.texts))
    new = replace(new, actions=old.actions, cells=cast(Any, cells), texts=cast(Any, texts))
    return with_let(new.with_values([*(x for x in old.values if x.name in new.names), *new.values]), let)


def carried_limits(limits: Limits, table: GainTable) -> Limits:
    """A rule's limits and overrides, read again with other gains and named values."""
    constraints: list[Constraint] = []
    for limit in limits.stated:
        if not limit.written:
            action, true_class = (limit.to_dict()[key] for key in ("action", "class"))
            if table.action_index.get(action) is None:
                raise InputError(
                    f"The rule has a limit on {quoted(limit.name)}, and {table.source} has no action {quoted(action)}. "
                    "Add that action, or start afresh with --no-limits."
                )
            constraints.append(share_limit(table, action if true_class is None else (true_class, action), limit.bound))
    try:
        constraints += [parse_limit(limit.text, table) for limit in limits.stated if limit.written]
        overrides = tuple(
            x if x.yields else replace(parse_override(x.text, table, always=x.always), untried=x.untried)
            for x in limits.overrides
        )
    except InputError as error:
        raise InputError(f"The rule's own {error} Or start afresh with --no-limits or --no-overrides.") from None
    return Limits(tuple(constraints), overrides=overrides)


def changes_between(old: RuleData, new: RuleData) -> Iterator[str]:
    yield from _gain_changes(old.table, new.table)
    if (
        not np.allclose(old.source.prior, new.source.prior, rtol=1e-9, atol=0)
        or old.recipe.prior_given != new.recipe.prior_given
    ):
        shares = zip(new.table.classes, new.source.prior, old.source.prior, strict=True)
        stated = listed(f"{name} {percent(now)} (was {percent(was)})" for name, now, was in shares)
        yield f"The class shares are {stated}."
    units = new.table.units
    if units.currency != old.table.units.currency:
        yield f"The gains are in {units.currency}."
    if units.volume != old.table.units.volume:
        yield f"The volume is {units.volume}."
    before = old.policy.limits
    after = new.policy.limits
    values = {value.name: value for value in old.table.values}
    for value in new.table.values:
        if value != values.get(value.name):
            earlier = f"was {values[value.name].words}" if value.name in values else "a new value"
            yield f"The value {value.name} is {value.words} ({earlier})."
    had, has = ([override.name for override in limits.overrides] for limits in (before, after))
    yield from (f"The override {quoted(name)} is dropped." for name in had if name not in has)
    yield from (f"The override {quoted(name)} is new." for name in has if name not in had)
    if had != has and sorted(had) == sorted(has):
        yield "The overrides are in another order."
    was, now = ({limit.topic: limit for limit in limits.stated} for limits in (before, after))
    yield from (f"The limit on {quoted(name)} is dropped." for name in was if name not in now)
    for name, limit in now.items():
        if name not in was or was[name].level != limit.level:
            earlier = f"was {was[name].shown(float(was[name].level))}" if name in was else "a new limit"
            yield f"{limit.sentence} ({earlier})."
    if before.confidence != after.confidence:
        yield (
            f"Error rates are guaranteed with {percent(after.confidence)} confidence."
            if after.confidence
            else "The guarantee is dropped."
        )
    if before.minimax != after.minimax:
        yield f"The rule is {'now' if after.minimax else 'no longer'} minimax."


def _gain_changes(old: GainTable, new: GainTable) -> Iterator[str]:
    kept = {a: b for a, action in enumerate(old.actions) if (b := new.action_index.get(action)) is not None}
    yield from (f"The action {quoted(name)} is dropped." for a, name in enumerate(old.actions) if a not in kept)
    yield from (f"The action {quoted(name)} is new." for b, name in enumerate(new.actions) if b not in kept.values())
    if list(kept.values()) != sorted(kept.values()):
        yield "The actions are in another order, which settles ties."
    changes: list[str] = []
    for a, b in kept.items():
        rows = [
            c
            for c in range(len(old.classes))
            if old.cells[c][a] != new.cells[c][b] and (old.texts[c][a], old.sense) != (new.texts[c][b], new.sense)
        ]
        alike = len({(old.texts[c][a], new.texts[c][b]) for c in rows}) == 1 and len(rows) == len(old.classes)
        for c in rows[:1] if alike else rows:
            was = old.texts[c][a] if old.sense == new.sense else f"a {old.sense} of {old.texts[c][a]}"
            where = "in every class" if alike else f"when {quoted(new.classes[c])}"
            changes.append(f"The {new.sense} of {quoted(new.actions[b])} {where} is {new.texts[c][b]} (was {was}).")
    yield from changes[:_MOST_CELLS]
    if changes[_MOST_CELLS:]:
        yield f"The table differs in {counted(len(changes) - _MOST_CELLS, 'more place')}."
