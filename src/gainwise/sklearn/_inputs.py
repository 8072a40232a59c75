"""The arrays and frames that scikit-learn passes, as cases."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import FloatVector, IntVector
from gainwise._base.errors import InputError, listed, quoted
from gainwise._core.gains import GainTable
from gainwise._core.priors import Prior, read_prior
from gainwise._data.cases import Cases
from gainwise._data.table import Tabular, open_table
from gainwise._models.sample import Feature, read_feature


def one_column(name: str, values: Any, rows: int) -> Cases:
    cases = open_table({name: values if hasattr(values, "dtype") else np.asarray(values)}).read()
    check_length(name, len(cases), rows)
    return cases


def check_length(name: str, length: int, rows: int) -> None:
    if length != rows:
        raise InputError(f"{name} has {length:,} values for {rows:,} rows of X. Give one for each row.")


def feature_of(cases: Cases, name: str) -> Feature:
    if (kind := cases.kind(name)) == "time":
        raise cases.error(name, None, "dates cannot be a feature. Derive a number from them, such as an age in days.")
    return read_feature(cases, name, kind)


def plain_values(column: NDArray[Any]) -> Any:
    if column.dtype != object:
        return column
    if not any(isinstance(value, str) for value in column):
        column.astype(np.float64)  # raises the TypeError that scikit-learn expects for what is neither text nor number
    return column.tolist()


def is_frame(given: Any) -> bool:
    return hasattr(given, "columns") and hasattr(given, "shape")


def weights_under_prior(weights: FloatVector, truth: IntVector, prior: Prior, table: GainTable) -> FloatVector:
    totals = np.bincount(truth, weights, len(table.classes))
    if absent := [name for name, total in zip(table.classes, totals, strict=True) if not total]:
        raise InputError(f"No case has the class {listed(absent)}, so the prior cannot be applied. Stratify the folds.")
    return np.asarray(weights * (read_prior(prior, table.class_index) / totals)[truth])


def action_positions(actions: Any, table: GainTable) -> IntVector:
    return one_column("action", actions, len(actions)).labels("action", table.action_index, needed_for="a score")


def formula_source(table: GainTable, source: Any, *, is_given: bool = False) -> Tabular | None:
    if table.columns and not (is_given or is_frame(source)):
        names = listed(map(quoted, table.columns))
        raise InputError(f"The gains' formulas read {names}, and X has no column names. Pass a data frame.")
    return source if table.columns else None


def with_classes(table: GainTable, classes: Sequence[Any]) -> GainTable:
    """Only the rows of the classes in `y`, in their order."""
    rows = table.class_index.find_each_once(classes, "y")
    picked: dict[str, Any] = {
        name: tuple(getattr(table, name)[c] for c in rows) for name in ("classes", "cells", "texts")
    }
    return replace(table, **picked)
