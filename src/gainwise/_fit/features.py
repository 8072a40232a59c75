"""Which columns a rule learns from, and in which direction."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import muted, note
from gainwise._base.text import name_key
from gainwise._checks.dates import holds_dates, may_name_dates
from gainwise._core.gains import GainTable
from gainwise._core.inputs import InputKind
from gainwise._data.cases import Cases
from gainwise._data.kinds import Kind, opens_with_words
from gainwise._data.remembered import added_by_decide, displaced
from gainwise._fit.training_cases import Roles
from gainwise._models.sample import Feature, NumberFeature, read_feature


def read_features(
    cases: Cases, table: GainTable, roles: Roles, kind_of: Callable[[str], Kind]
) -> tuple[list[Feature], list[str]]:
    """The columns to learn from, and those that hold dates."""
    kinds, dates = _feature_kinds(cases, table, roles, kind_of)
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
    cases: Cases, table: GainTable, roles: Roles, kind_of: Callable[[str], Kind]
) -> tuple[dict[str, InputKind], list[str]]:
    taken = set(map(cases.find, (*roles.jobs.values(), *table.afterwards)))
    truth = cases.find(roles.truth)
    ignored = {cases.find(name) for name in roles.ignore}
    if roles.score is not None and (roles.features is not None or ignored):
        raise InputError("--score fits on that one column. Leave out --features and --ignore.")
    moved = {} if roles.revising else displaced(cases.columns)
    for name in [column.name for column in roles.source.inputs] if roles.source else [roles.score or ""]:
        if name_key(name) in moved:
            raise cases.error(
                name,
                None,
                f"decide wrote this column, and renamed the one that came in to {quoted(moved[name_key(name)])}. "
                "Fit on the file that was decided, so that the rule reads what new cases will have.",
            )
    if roles.source is not None:
        fixed = {column.name: column.kind for column in roles.source.inputs}
        if truth not in map(cases.find, fixed):
            return fixed, []
    asked = [roles.score] if roles.score is not None else list(fixed) if roles.source else roles.features
    names = [name for name in cases.columns if name not in taken] if asked is None else [*map(cases.find, asked)]
    if truth in names:
        raise InputError(f"{quoted(truth)} is the true class, which is unknown when deciding. It cannot be a feature.")
    for name in filter(None, (roles.taken, roles.propensity, *table.afterwards)):
        if cases.find(name) in names:
            raise InputError(f"{quoted(name)} is known only after acting, so it cannot be a feature. Leave it out.")
    # A column that one reports or balances by, such as sex, must not sway decisions unasked.
    ratios = roles.limits.group_columns
    for name in map(cases.find, [*(segmenter.bins.name for segmenter in roles.by), *ratios]) if asked is None else ():
        if name in names and name not in ignored and name_key(name) not in map(name_key, roles.measured):
            ignored.add(name)
            note(
                f"{quoted(name)} is in --by or a ratio, so it is not a feature. To make it one, name it in --features."
            )
    if asked is None and (added := [name for name in added_by_decide(cases.columns) if name in {*names} - ignored]):
        ignored.update(added)
        note(f"decide added {listed(map(quoted, added))} to these cases, so those are not features.")
    texts = (name for name in names if name not in ignored and cases.frame[name].dtype == pl.String)
    cases.prefetch(name for name in texts if opens_with_words(cases.series(name)))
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


def directed(features: list[Feature], cases: Cases, roles: Roles) -> tuple[Feature, ...]:
    by_name = {feature.name: feature for feature in features}

    def numbers(column: str, flag: str) -> NumberFeature:
        try:
            feature = by_name.get(cases.find(column))
        except InputError as error:
            raise InputError(f"{flag}: {error}") from error
        place = f"{flag}: {quoted(column)}"
        if feature is None:
            raise InputError(f"{place} is not a column that the rule learns from. Make it one, or leave this out.")
        if not isinstance(feature, NumberFeature):
            raise InputError(
                f"{place} holds text ({listed(map(quoted, feature.categories[:3]))}), which has no more or less. "
                "Code it as numbers in the order that you mean, or leave this out."
            )
        return feature

    for column, codes in roles.special:
        feature = numbers(column, "--special")
        if feature.kind != "number":
            raise InputError(f"--special: {quoted(column)} holds true and false, and no codes. Leave this out.")
        if absent := [f"{code:.15g}" for code in codes if code not in feature.values]:
            note(f"No case has {listed(absent)} in {quoted(column)}, so the rule has learned nothing about it.")
        by_name[feature.name] = replace(feature, specials=codes)
    for column, favoured in roles.monotone:
        feature = numbers(column, "--monotone")
        place = f"--monotone: {quoted(column)}"
        if feature.favours not in (None, favoured):
            raise InputError(f"{place} is given two classes. Name the one that more of it makes likelier.")
        by_name[feature.name] = replace(feature, favours=favoured)
    return tuple(by_name.values())
