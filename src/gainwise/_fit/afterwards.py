"""Learning what to expect of the columns that are known only after acting."""

from dataclasses import replace

import numpy as np

from gainwise._base.errors import InputError, listed, quoted, suggestion
from gainwise._base.notes import progress
from gainwise._base.text import counted, name_key
from gainwise._core.expression import compute
from gainwise._core.gains import GainTable
from gainwise._core.limit_set import Limits
from gainwise._core.named_values import NamedValue
from gainwise._fit.options import ModelOptions
from gainwise._fit.training_cases import TrainingCases
from gainwise._models.cross_fitting import Folding
from gainwise._models.estimates import fit_estimate

_FEWEST_CASES = 10


def with_afterwards(table: GainTable, columns: list[str]) -> GainTable:
    read = {name_key(name): name for name in table.columns}
    for name in columns:
        if name_key(name) not in read:
            cure = suggestion(name, table.columns) or " If it is only a column not to learn from, --ignore it."
            raise InputError(f"--afterwards: no formula in {table.source} reads {quoted(name)}.{cure}")
    return replace(table, afterwards=tuple(dict.fromkeys(read[name_key(name)] for name in columns)))


def check_afterwards(table: GainTable, limits: Limits) -> None:
    later = set(map(name_key, table.afterwards))
    if read := [quoted(column.name) for column in limits.inputs if name_key(column.name) in later]:
        raise InputError(f"A limit or an override reads {listed(read)}, which is unknown when deciding. Leave it out.")
    if later and limits.confidence is not None:
        raise InputError("--confidence needs cases that nothing was learned from, and --afterwards learns from all.")
    for value in table.ranges if later else ():
        if table.with_values([NamedValue(value.name, value.low, value.low)]).expectations != table.expectations:
            raise InputError(
                f"--let {value.name}: a range cannot stand inside what --afterwards estimates. Give one value."
            )


def with_estimates(training: TrainingCases, options: ModelOptions) -> TrainingCases:
    """With the estimates that the gains need, and each case's values of them out of fold."""
    table = training.table
    sample = training.sample
    folding = Folding.of(sample, options.folds, options.seed)
    estimates = [x for x in training.estimates if x.names[0] not in table.expectations]
    amounts = dict(training.amounts)
    for done, (name, (part, true_class, action)) in enumerate(table.expectations.items()):
        progress("Learning what comes afterwards", done, len(table.expectations))
        rows = sample.truth == true_class
        if training.known is not None:
            rows &= training.known & (training.taken == action)
        values = compute(part, training.amounts)
        rows &= np.isfinite(values)
        if rows.sum() < _FEWEST_CASES:
            raise InputError(
                f"--afterwards: the {name} would rest on {counted(int(rows.sum()), 'case')}, and needs at least "
                f"{_FEWEST_CASES}. Add cases, or put a number in that cell of the gains."
            )
        estimate, amounts[name] = fit_estimate(name, np.asarray(values), sample, rows, folding, options.seed)
        estimates.append(estimate)
    return replace(training, amounts=amounts, estimates=tuple(estimates))
