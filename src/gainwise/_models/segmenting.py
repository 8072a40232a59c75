"""`--by`: a column's values, or bands of its numbers, as segments. They are settled first, so that chunks agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from gainwise._base.arrays import FloatVector, IntMatrix
from gainwise._base.errors import InputError, quoted
from gainwise._core.draws import lowest_draws, uniform_draws
from gainwise._data.cases import Cases
from gainwise._data.kinds import Kind
from gainwise._data.population import Population
from gainwise._data.spellings import MISSING, category_key
from gainwise._models.additive.counting import quantile_edges
from gainwise._models.binning.bins import Bins

_MOST_VALUES = 200
_MOST_UNBANDED = 10
_BANDS = 5
_SAMPLED = 20_000


@dataclass(frozen=True)
class Segmenter:
    bins: Bins
    labels: tuple[str, ...]  # by bin


@dataclass(frozen=True, eq=False)
class _Seen:
    """A column's first few distinct values, and a random sample of its numbers. It adds up over chunks."""

    distinct: frozenset[str]
    numbers: FloatVector
    draws: FloatVector

    def __add__(self, other: "_Seen") -> "_Seen":
        distinct = frozenset(sorted(self.distinct | other.distinct)[: 5 * _MOST_VALUES])
        return _sampled(distinct, np.r_[self.numbers, other.numbers], np.r_[self.draws, other.draws])


def _sampled(distinct: frozenset[str], numbers: FloatVector, draws: FloatVector) -> _Seen:
    kept = lowest_draws(draws, _SAMPLED)
    return _Seen(distinct, numbers[kept], draws[kept])


def _look(column: str, kind: Kind, cases: Cases) -> _Seen:
    if kind == "text":
        spellings = cases.distinct(column).spellings[: 5 * _MOST_VALUES]
        return _Seen(frozenset(text for text in spellings if text is not None), np.empty(0), np.empty(0))
    numbers = cases.numbers(column)
    distinct = np.unique(numbers[~np.isnan(numbers)])[: _MOST_UNBANDED + 1]
    draws = uniform_draws(0, cases.start + np.arange(len(cases)))
    return _sampled(frozenset(map(repr, distinct.tolist())), numbers, draws)


def read_segmenters(population: Population, by: str | Sequence[str] | None) -> tuple[Segmenter, ...]:
    return tuple(_segmenter(population, name) for name in dict.fromkeys([by] if isinstance(by, str) else by or ()))


def _segmenter(population: Population, column: str) -> Segmenter:
    kind = population.kind(column)
    if kind == "time":
        raise InputError(f"--by: {quoted(column)} holds dates. For each period, use monitor --time {quoted(column)}.")
    if kind == "boolean":
        return _labelled(Bins(column, kind, (0.5,)), ["false", "true"])
    seen = population.total(partial(_look, column, kind), [column])
    if kind == "text":
        named = {category_key(text): text.strip() for text in sorted(seen.distinct, reverse=True)}
        names = [named[key] for key in sorted(named) if key not in MISSING]
        if len(names) > _MOST_VALUES:
            raise InputError(
                f"--by: {quoted(column)} has more than {_MOST_VALUES} values, too many to report on each. Make a "
                "column of coarser groups. To keep each customer's rows together, use --group."
            )
        return _labelled(Bins(column, kind, categories=tuple(names)), names)
    if len(values := sorted(map(float, seen.distinct))) <= _MOST_UNBANDED:
        return _labelled(Bins(column, kind, tuple(values[1:])), [f"{value:.15g}" for value in values])
    edges = quantile_edges(seen.numbers, _BANDS)
    ends = [f"{edge:.15g}" for edge in edges]
    bands = [f"{low} to under {high}" for low, high in pairwise(ends)]
    return _labelled(Bins(column, kind, edges), [f"under {ends[0]}", *bands, f"{ends[-1]} and up"] if ends else ["any"])


def _labelled(bins: Bins, names: Sequence[str]) -> Segmenter:
    return Segmenter(bins, ("other", "(missing)" if "missing" in names else "missing", *names))


def read_segments(cases: Cases, segmenters: Sequence[Segmenter]) -> IntMatrix | None:
    """By case and column."""
    return np.column_stack([segmenter.bins.read(cases) for segmenter in segmenters]) if segmenters else None


def segment_names(segmenters: Sequence[Segmenter]) -> tuple[tuple[str, tuple[str, ...]], ...]:
    return tuple((segmenter.bins.name, segmenter.labels) for segmenter in segmenters)
