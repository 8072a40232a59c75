"""Names that a statistics program gives to a column's codes, such as 1 for "male"."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from gainwise._base.errors import listed, quoted
from gainwise._base.notes import note
from gainwise._data.distinct import spelled


class ValueLabels:
    """A file's values decide whether a column is shown as codes or as labels, and so how `fit` reads it.

    A rule must not depend on that choice, so `as_text` and `as_codes` give either view of either form.
    """

    def __init__(self, labels: Mapping[str, Mapping[Any, str]]) -> None:
        self._labels = {
            name: {str(code).removesuffix(".0"): text for code, text in by_code.items()}
            for name, by_code in labels.items()
        }
        self._seen: dict[str, set[str]] = {name: set() for name in labels}
        self._shown = set[str]()

    def see(self, frame: pl.DataFrame) -> None:
        for name, values in self._seen.items():
            values.update(spelled(frame[name].drop_nulls().unique()[: 2 * len(self._labels[name]) + 1]))

    def settle(self, file: str) -> None:
        for name, values in self._seen.items():
            labels = self._labels[name]
            if self._can_name(name) and 2 * len(values - set(labels)) <= len(values):
                self._shown.add(name)
            elif used := [f"{code} for {quoted(text)}" for code, text in labels.items() if code in values]:
                note(f"{file}, column {quoted(name)} keeps its codes, such as {listed(used)}. See --missing.")

    def applied(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(self._named(name, frame[name]).cast(pl.Categorical) for name in self._shown)

    def as_text(self, name: str, series: pl.Series) -> pl.Series:
        return self._named(name, series) if self._can_name(name) and name not in self._shown else series

    def as_codes(self, name: str, series: pl.Series) -> pl.Series:
        if name not in self._shown:
            return series
        return spelled(series).replace({text: code for code, text in self._labels[name].items()})

    def _can_name(self, name: str) -> bool:
        labels = self._labels.get(name, {})
        return len(set(labels.values())) == len(labels) > 1

    def _named(self, name: str, series: pl.Series) -> pl.Series:
        return spelled(series).replace(self._labels[name])


NO_LABELS = ValueLabels({})
