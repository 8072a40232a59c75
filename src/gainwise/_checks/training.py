"""The checks on training cases, in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from gainwise._base.arrays import IntVector
from gainwise._base.errors import quoted
from gainwise._base.notes import note
from gainwise._base.refusals import is_accepted, refuse
from gainwise._checks.copies import find_copies, has_twins, is_original
from gainwise._checks.directions import check_directions
from gainwise._checks.leaks import check_leaks
from gainwise._checks.rows import FEWEST_CASES, looks_like_id
from gainwise._checks.units import find_units, may_name_units, names_people
from gainwise._core.labels import Label
from gainwise._models.sample import Feature, Sample

OtherColumns: TypeAlias = Callable[[Callable[[str], bool]], list[Feature]]


@dataclass(frozen=True, eq=False)
class Mends:
    """What has to change for the cases to give honest figures."""

    originals: IntVector | None = None  # each row's first copy, if there are copies
    group: str | None = None
    not_features: tuple[str, ...] = ()


def check_training(
    sample: Sample,
    classes: Sequence[Label],
    amounts: Sequence[Feature],
    others: OtherColumns,
    *,
    validated: bool,
    chosen: bool,
    exempt: Sequence[str] = (),
) -> Mends:
    """`amounts` are the policy's further columns, and `others` gives those of the rest whose names pass a test.

    `chosen` says that the user named the features, so that none is left out unasked. `exempt` columns are meant to
    tell the class, as a model's outputs and priced tests are.
    """
    if len(sample) < FEWEST_CASES:
        return Mends()
    ids = [
        feature.name
        for feature in (*sample.features, *amounts)
        if feature.name not in exempt and looks_like_id(feature)
    ]
    read = [feature for feature in (*sample.features, *amounts) if feature.name not in ids]
    unread = others(may_name_units) if validated else []
    originals = None
    truth = sample.truth
    units = list[str]()
    if validated:
        # Where the rule's own columns are too coarse to tell a copy from a twin, the others may.
        originals = find_copies(read, truth)
        if originals is None and has_twins(read):
            rest = [feature for feature in others(lambda name: not may_name_units(name)) if not looks_like_id(feature)]
            # One column alone may only restate the rule's own.
            originals = find_copies([*read, *rest], truth) if len(rest) > 1 else None
    if originals is not None:
        once = is_original(originals)
        read, unread = ([replace(feature, values=feature.values[once]) for feature in some] for some in (read, unread))  # type: ignore[arg-type]
        truth = truth[once]
        # A column that names the copied cases shows only once the copies are gone.
        ids += [feature.name for feature in read if feature.name not in exempt and looks_like_id(feature)]
        read = [feature for feature in read if feature.name not in ids]
    money = {feature.name for feature in amounts}
    candidates = [feature for feature in (*read, *unread) if feature.name not in exempt and feature.name not in money]
    if sample.groups is None and validated:
        units = find_units(candidates, read, truth)
    ids += [
        feature.name
        for feature in read
        if feature.name not in exempt and feature.name not in units and names_people(feature)
    ]
    left_out = _left_out([feature.name for feature in sample.features], ids, units, chosen=chosen)
    check_leaks([feature for feature in read if feature.name not in (*exempt, *ids, *units)], truth, classes)
    check_directions(read, truth, classes)
    return Mends(originals, units[0] if units else None, left_out)


def _left_out(features: Sequence[str], ids: Sequence[str], units: Sequence[str], *, chosen: bool) -> tuple[str, ...]:
    left_out = []
    for name in (name for name in features if name in ids or name in units):
        found = f"{quoted(name)} looks like an ID, which says nothing about new cases"
        if chosen or is_accepted("id", name):
            refuse(f"{found}. Leave it out of the features.", "id", [name])
            continue
        left_out.append(name)
        if name not in units[:1]:
            note(f"{found}, so it is not a feature.")
    return tuple(left_out)
