"""Stated directions: more of a column never makes one class less likely.

That holds if each step up the column adds at least as much to the favoured class's score as to any other's. Sums with
weights that are not negative keep this, so it survives blending and calibration.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector
from gainwise._base.errors import InputError, quoted
from gainwise._core.labels import Label, LabelIndex
from gainwise._models.binning.bins import FIRST_BIN, Bins
from gainwise._models.binning.placement import Binned, Column
from gainwise._models.model import Model
from gainwise._models.terms import Lookup

Monotone: TypeAlias = str | Sequence[str] | Mapping[str, Label] | None

_REFITS = 2


def read_directions(given: Monotone, classes: LabelIndex) -> tuple[tuple[str, int], ...]:
    """Each column, and the class that more of it favours."""
    if isinstance(given, Mapping):
        return tuple((str(column), classes.find(label, "--monotone")) for column, label in given.items())
    return tuple(_direction(str(text), classes) for text in ([given] if isinstance(given, str) else given or ()))


def _direction(text: str, classes: LabelIndex) -> tuple[str, int]:
    # Either name may hold a colon.
    cuts = [(text[:at].strip(), text[at + 1 :].strip()) for at, letter in enumerate(text) if letter == ":"]
    if not cuts or not all(cuts[-1]):
        raise InputError(
            f"--monotone: {quoted(text)} needs a column and the class that more of it makes likelier, "
            f"as in income:{classes.labels[0]}."
        )
    column, label = next((cut for cut in cuts if classes.get(cut[1]) is not None), cuts[-1])
    return column, classes.find(label, f"--monotone {quoted(text)}")


def projected(model: Model, sizes: Sequence[FloatVector]) -> Model:
    """With the nearest lookups that keep the directions. `sizes` are the weights of each column's bins."""
    terms = [
        replace(term, values=_isotonic(term.values, model.columns[term.column], favoured, sizes[term.column]))
        if isinstance(term, Lookup) and (favoured := model.columns[term.column].favours) is not None
        else term
        for term in model.terms
    ]
    return replace(model, terms=tuple(terms))


def _isotonic(values: FloatMatrix, bins: Bins, favoured: int, sizes: FloatVector) -> FloatMatrix:
    """The favoured class scores 0 throughout, so that rounding the others cannot reverse a flat stretch."""
    from scipy.optimize import isotonic_regression

    relative: FloatMatrix = values - values[:, [favoured]]
    ordered = np.setdiff1d(np.arange(FIRST_BIN, bins.size), bins.of_numbers(np.array(bins.unordered)))
    for scores in relative.T if len(ordered) else ():
        weights = np.maximum(sizes[ordered], 1e-9)
        scores[ordered] = isotonic_regression(scores[ordered], weights=weights, increasing=False).x
    return relative


def refitted(fit: Callable[[Binned], Model], data: Binned) -> Model:
    """A model of lookups under the directions.

    Bins that run the wrong way are joined and the model is fitted again, so that related columns make up for them.
    """
    for _ in range(_REFITS + 1):
        free = fit(data)
        binned = [_in_bins_of(column, bins.edges) for column, bins in zip(data.columns, free.columns, strict=True)]
        model = projected(free, [column.sizes for column in binned])
        joined = {}
        for term in model.terms:
            if (
                isinstance(term, Lookup)
                and (column := binned[term.column]).bins.favours is not None
                and column.has_scale
            ):
                steps = np.diff(term.values[FIRST_BIN:], axis=0).any(axis=1)
                if not steps.all():
                    joined[term.column] = column.coarsened(np.flatnonzero(steps))
        if not joined:
            break
        data = replace(data, columns=tuple(joined.get(at, column) for at, column in enumerate(data.columns)))
    return model


def _in_bins_of(column: Column, edges: tuple[float, ...]) -> Column:
    if column.bins.favours is None or edges == column.bins.edges:
        return column
    return column.coarsened(np.searchsorted(column.bins.edges, edges))
