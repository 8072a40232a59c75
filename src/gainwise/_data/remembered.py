"""Reading cases with the options that a rule was fitted with, besides their own."""

from copy import copy
from dataclasses import dataclass, replace

from gainwise._base.errors import InputError
from gainwise._data.cases import Cases
from gainwise._data.conventions import Conventions
from gainwise._data.options import NO_OPTIONS, ReadOptions
from gainwise._data.table import Table


@dataclass(eq=False)
class _Remembering(Conventions):
    fitted: ReadOptions = NO_OPTIONS

    def _settle_mark(self, column: str) -> str:
        """A new file may have another decimal mark than the old one, so the rule's only settles a doubt."""
        try:
            return super()._settle_mark(column)
        except InputError:
            if self.fitted.decimal is None:
                raise
            return self.fitted.decimal


def as_fitted(cases: Cases, fitted: ReadOptions) -> Cases:
    given = cases.conventions
    if fitted == NO_OPTIONS or (isinstance(given, _Remembering) and given.fitted == fitted):
        return cases
    options = replace(given.options, missing=(*given.options.missing, *fitted.missing))
    conventions = _Remembering(given.name, given.scan, options, given.separator, given.head, fitted=fitted)
    return Cases(cases.frame, cases.name, start=cases.start, row_numbers=cases._row_numbers, conventions=conventions)


def table_as_fitted(table: Table, fitted: ReadOptions) -> Table:
    """Its chunks share what is settled about the file, as `as_fitted` on each would not."""
    table = copy(table)
    table._first = as_fitted(table._first, fitted)
    table._conventions = table._first.conventions
    return table
