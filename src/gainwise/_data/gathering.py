"""One table from columns that come by name or as values."""

from typing import Any

from gainwise._base.errors import InputError, quoted
from gainwise._core.gains import GainTable
from gainwise._data.frames import as_series
from gainwise._data.table import Table, Tabular, open_table


def gathered(given: dict[str, Any], cases: Tabular | None, table: GainTable | None) -> tuple[Table, dict[str, str]]:
    """One table that holds every role's column, whether it came by name or as values, and each role's name in it."""
    named = {role: value for role, value in given.items() if isinstance(value, str)}
    if cases is None and (needed := [*named.values(), *(table.columns if table else ())]):
        raise InputError(f"There is no table to read the column {quoted(needed[0])} from. Pass cases=.")
    if len(named) == len(given):
        return open_table(cases), named
    frame = None if cases is None else open_table(cases).read().frame
    columns = {} if frame is None else frame.to_dict()
    for role in [role for role in given if role not in named]:
        name = role
        while name in columns:
            name += "="
        named[role] = name
        columns[name] = as_series(given[role], name)
    if len({len(column) for column in columns.values()}) > 1:
        lengths = [f"{role} has {len(columns[name]):,}" for role, name in named.items() if name in columns]
        lengths += [] if frame is None else [f"cases has {frame.height:,}"]
        raise InputError(f"Each input needs one value per case, but {', '.join(lengths)}.")
    return open_table(columns), named
