"""A rule's profile in the rule file: a few figures for each column, and the sketch."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated

import numpy as np
from msgspec import Meta, structs

from gainwise._checks.dependence import Dependence
from gainwise._checks.profile import QUANTILE_SHARES, ColumnProfile, Profile, Vocabulary, Zone
from gainwise._checks.score_profile import ScoreProfile
from gainwise._checks.sketch import Sketch
from gainwise._core.inputs import Input
from gainwise._export.storage.record import Record, require

Share = Annotated[float, Meta(ge=0, le=1.001)]


class ColumnProfileRecord(Record):
    name: str
    zones: dict[Zone, Share]
    edges: tuple[float, ...] = ()
    shares: tuple[Share, ...] = ()
    medians: tuple[float, ...] = ()
    low: float | None = None
    high: float | None = None
    size: float | None = None
    quantiles: tuple[float, ...] = ()


class SketchRecord(Record):
    columns: Annotated[tuple[str, ...], Meta(min_length=1)]
    lead: Annotated[int, Meta(ge=1)]
    rate: Share
    bits: Annotated[bytes, Meta(min_length=1)]
    alone: Share
    chance: Share


class DependenceRecord(Record):
    shares: Annotated[list[Share], Meta(min_length=1)]
    tables: dict[str, list[list[Share]]]  # by column, bin and component


class ProfileRecord(Record):
    cases: Annotated[int, Meta(ge=1)]
    columns: list[ColumnProfileRecord]
    sketch: SketchRecord | None
    effective_cases: Annotated[float, Meta(gt=0)]
    vocabularies: tuple[tuple[str, tuple[str, ...], bool], ...] = ()  # column, categories, whether they were all
    dependence: DependenceRecord | None = None
    score: tuple[tuple[float, ...], tuple[Share, ...]] | None = None  # the edges of its bands, and their shares


def profile_record(profile: Profile) -> ProfileRecord:
    columns = [ColumnProfileRecord(**asdict(column)) for column in profile.columns.values()]
    fields = SketchRecord.__struct_fields__
    sketch = SketchRecord(*(getattr(profile.sketch, name) for name in fields)) if profile.sketch else None
    vocabularies = tuple(
        (name, vocabulary.categories, vocabulary.complete) for name, vocabulary in profile.vocabularies.items()
    )
    record = ProfileRecord(profile.cases, columns, sketch, profile.effective_cases, vocabularies)
    record.score = (profile.score.edges, profile.score.shares) if profile.score else None
    if (found := profile.dependence) is None:
        return record
    tables = {name: table.tolist() for name, table in found.tables.items()}
    return structs.replace(record, dependence=DependenceRecord(found.shares.tolist(), tables))


def profile_from(record: ProfileRecord, inputs: Sequence[Input]) -> Profile:
    columns = {column.name: ColumnProfile(**structs.asdict(column)) for column in record.columns}
    require(all("missing" in column.zones for column in record.columns), "a column's profile lacks its missing share")
    require(all(len(c.medians) in (0, len(c.edges) + 1) for c in record.columns), "a profile has the wrong shape")
    require(all(len(c.quantiles) in (0, len(QUANTILE_SHARES)) for c in record.columns), "a profile has the wrong shape")
    # A column whose categories were changed by hand is no longer the one that was profiled.
    for wanted in inputs:
        if wanted.name in columns and columns[wanted.name].bins(wanted).size != len(columns[wanted.name].shares):
            del columns[wanted.name]
    sketch = Sketch(**structs.asdict(record.sketch)) if record.sketch else None
    # After a column was renamed by hand, the sketch cannot be read.
    readable = sketch is not None and set(sketch.columns) <= {column.name for column in inputs}
    vocabularies = {name: Vocabulary(categories, complete) for name, categories, complete in record.vocabularies}
    dependence = None
    if stored := record.dependence:
        rows = (row for table in stored.tables.values() for row in table)
        require(all(len(row) == len(stored.shares) for row in rows), "a profile has the wrong shape")
        dependence = Dependence(np.array(stored.shares), {name: np.array(x) for name, x in stored.tables.items()})
    score = ScoreProfile(*record.score) if record.score else None
    require(score is None or len(score.shares) == len(score.edges) + 1, "the score's profile has the wrong shape")
    return Profile(
        record.cases, columns, sketch if readable else None, record.effective_cases, vocabularies, dependence, score
    )
