"""One case per unit, from tables of records or from logs."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import note, progress
from gainwise._base.refusals import refuse
from gainwise._base.text import counted
from gainwise._data.cases import Cases
from gainwise._data.records.specification import Grouping
from gainwise._data.records.sshd.log import read_log, sshd_grouping
from gainwise._data.table import Table, Tabular, open_table


@dataclass(frozen=True, eq=False)
class Grouped:
    units: pl.DataFrame
    lines: dict[str, Any] | None = None  # how much of a log was understood


def group_sources(
    sources: Sequence[Tabular],
    options: dict[str, Any],
    *,
    format: str | None = None,
    year: int | None = None,
) -> Grouped:
    refuse_repeats(sources)
    if format == "sshd":
        grouping = sshd_grouping(**options)
        units, lines = read_log(sources, year, grouping.units)
        return Grouped(_finished(grouping, units), lines.to_dict())
    if format is not None:
        raise InputError(f"--format: {quoted(format)} is not known. Use sshd for OpenSSH logs; tables need no format.")
    if year is not None:
        raise InputError("--year is for logs whose lines have no year. Add --format sshd, or leave it out.")
    tables = [open_table(source) for source in sources]
    grouping = Grouping.of(_sample(tables), **options)
    units = _finished(grouping, grouping.units(_chunks(tables, grouping.columns)))
    _check_spellings(grouping, units)
    return Grouped(units)


def refuse_repeats(sources: Sequence[Tabular]) -> None:
    seen = set()
    for source in sources:
        if isinstance(source, str | os.PathLike):
            if (path := Path(source).resolve()) in seen:
                raise InputError(f"{source} is given twice, so its records would count twice. Give it once.")
            seen.add(path)


def _sample(tables: Sequence[Table]) -> Cases:
    firsts = (next(iter(table.chunks())) for table in tables)
    first = next(firsts)
    return next((cases for cases in chain([first], firsts) if len(cases)), first)


def _chunks(tables: Sequence[Table], columns: Sequence[str]) -> Iterator[Cases]:
    done = 0
    for table in tables:
        found = [table.find(name) for name in columns]
        for cases in table.chunks(found):
            yield cases
            done += len(cases)
            progress("Grouping records", done)


def _finished(grouping: Grouping, units: pl.DataFrame) -> pl.DataFrame:
    for name in grouping.by:
        if lacking := int(units.filter(pl.col(name).is_null())["records"].sum()):
            note(f"{quoted(name)} is missing in {counted(lacking, 'record')}, which are grouped under an empty value.")
    return grouping.in_order(units)


def _check_spellings(grouping: Grouping, units: pl.DataFrame) -> None:
    for name in grouping.by:
        if units[name].dtype == pl.String:
            keys = units[name].drop_nulls().unique().sort()
            folded = keys.str.to_lowercase().str.strip_suffix(".0")
            if (alike := folded.is_duplicated()).any():
                first, second = keys.filter(folded == folded.filter(alike)[0])[:2]
                refuse(
                    f"In {quoted(name)}, {quoted(first)} and {quoted(second)} are spelled nearly alike, "
                    "and would be separate units. If they are the same, give them one spelling.",
                    "spelling",
                    [name],
                )
    for measure in grouping.measures:
        if measure.test == "=" and units.height and not units[measure.name].sum():
            note(
                f"No record has {quoted(measure.value)} in {quoted(measure.column)}, so that count is 0 in every unit."
            )
