"""The cases of the commands that read a ledger. It is apart from the options so that others need not load SQLite."""

from gainwise._data.options import ReadOptions
from gainwise._data.table import Table, open_table
from gainwise._export.ledger import is_ledger


def cases_and_outcomes(cases: str, outcomes: str | None, reading: ReadOptions) -> tuple[str | Table, Table | None]:
    """A ledger stays a path, since only its rule can read it."""
    later = None if outcomes is None else open_table(outcomes, reading)
    return cases if is_ledger(cases) else open_table(cases, reading), later
