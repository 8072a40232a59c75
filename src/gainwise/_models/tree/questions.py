"""The questions that a tree may ask of some cases, and what each would send to its yes side."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntMatrix, IntVector
from gainwise._data.spellings import ANY_MISSING, aliases, category_key
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, Bins
from gainwise._models.binning.placement import Binned, Column, even_gaps
from gainwise._models.binning.round_cuts import roundest
from gainwise._models.sample import Feature, Sample
from gainwise._models.tree.structure import Question
from gainwise._models.tree.ties import NEAR_TIE, descending

_CUTS = 110  # for each column, beside its breaks
_ALL_SUBSETS = 6  # of so many categories or fewer
_MOST_NAMED = 40  # categories of a column, the commonest; the rest always go with "any other"
_FEWEST_OF_A_NAMED = 5  # cases
_MOST_LISTED = 12  # in one question
# What a longer question adds to the price of a leaf.
_FOR_A_DIGIT = 0.15
_FOR_A_CATEGORY = 0.1


@dataclass(frozen=True, eq=False)
class Questions:
    columns: tuple[Bins, ...]
    codes: IntMatrix  # by column and case
    offered: tuple[Question, ...]  # in order of their columns
    lengths: FloatVector  # 1 for the shortest questions to read

    @cached_property
    def position(self) -> dict[Question, int]:
        return {question: at for at, question in enumerate(self.offered)}

    @cached_property
    def column_of(self) -> IntVector:
        return np.array([question.column for question in self.offered], dtype=np.intp)

    def take(self, rows: IntVector) -> "Questions":
        return replace(self, codes=self.codes[:, rows])

    def sums(self, rows: IntVector, values: FloatMatrix) -> FloatMatrix:
        """`[question, figure]`: the sum of `values[row, figure]` over the rows that answer yes."""
        from scipy.sparse import csc_array

        width = len(self.columns)
        cells = self._cells[rows].ravel()
        starts = np.arange(0, len(cells) + 1, width, dtype=cells.dtype)
        one_hot = csc_array((np.ones(len(cells)), cells, starts), shape=(self._starts[-1], len(rows)))
        sums: FloatMatrix = self._members @ (one_hot @ values)
        return sums

    @cached_property
    def _starts(self) -> IntVector:
        starts: IntVector = np.cumsum([0, *(bins.size for bins in self.columns)])
        return starts

    @cached_property
    def _cells(self) -> IntMatrix:
        """By case and column, the bin's position among all columns' bins."""
        index = np.int32 if self.codes.size < 2**31 else np.int64
        cells: IntMatrix = np.ascontiguousarray(self.codes.T, dtype=index) + self._starts[:-1].astype(index)
        return cells

    @cached_property
    def _members(self) -> Any:
        from scipy.sparse import csr_array

        cells = np.array(
            [self._starts[q.column] + code for q in self.offered for code in sorted(q.bins)], dtype=np.intp
        )
        starts = np.cumsum([0, *(len(question.bins) for question in self.offered)])
        return csr_array((np.ones(len(cells)), cells, starts), shape=(len(self.offered), self._starts[-1]))


def questions_for(sample: Sample, data: Binned, gains: FloatMatrix) -> Questions:
    """`gains[case, action]` put a column's categories in order, where there are too many to try every subset."""
    columns = tuple(map(_round_bins, sample.features, data.columns))
    codes = np.array(sample.codes(columns))
    found = dict[Question, float]()
    for at, (bins, column) in enumerate(zip(columns, codes, strict=True)):
        has_missing = bool((column == MISSING_BIN).any())
        # In the language, "is missing" also holds for a category such as "none".
        missing = frozenset(bins.bin_by_key[key] for key in ANY_MISSING)
        for members, length in _of_text(bins, column, gains) if bins.kind == "text" else _of_numbers(bins):
            found[Question(at, _with_aliases(bins, members))] = length
            if has_missing:
                found[Question(at, _with_aliases(bins, members) | missing)] = length + _FOR_A_CATEGORY
        if has_missing:
            found[Question(at, missing)] = 1.0
    return Questions(columns, codes, tuple(found), np.array([*found.values()]))


def _with_aliases(bins: Bins, members: frozenset[int]) -> frozenset[int]:
    """In the language, '007' matches '7' too, even where both are categories."""
    if bins.kind != "text":
        return members
    others = aliases({category_key(bins.categories[code - FIRST_BIN]) for code in members})
    return members | {bins.bin_by_key[key] for key in others if key in bins.bin_by_key}


def _round_bins(feature: Feature, column: Column) -> Bins:
    """A round number between each two of some quantiles, and one in each gap where the class clearly changes."""
    bins = column.bins
    if bins.kind != "number" or not bins.edges:
        return bins
    distinct = np.unique(feature.values[~np.isnan(feature.values)])
    above = np.searchsorted(distinct, bins.edges)
    # The fine bins hold about equal numbers of cases, with rare classes counting for more.
    marks = above[even_gaps(np.ones(len(above) + 1), _CUTS)].tolist()
    spans = [*pairwise([0, *marks]), *((at - 1, at) for at in above[column.breaks].tolist())]
    ends = ((float(distinct[low]), float(distinct[high])) for low, high in spans)
    cuts = {roundest(low, high, low / 2 + high / 2) for low, high in ends}
    by_gap = {int(np.searchsorted(distinct, cut)): cut for cut in sorted(cuts, key=lambda cut: (-_digits(cut), cut))}
    return replace(bins, edges=tuple(sorted(by_gap.values())))


def _digits(cut: float) -> float:
    """Significant digits, of which a last 5 counts as half."""
    digits = f"{abs(cut):.15e}".partition("e")[0].replace(".", "").rstrip("0")
    return max(1.0, len(digits) - 0.5 * digits.endswith("5"))


def _of_numbers(bins: Bins) -> Iterator[tuple[frozenset[int], float]]:
    for at, edge in enumerate(bins.edges):
        yield frozenset(range(FIRST_BIN, FIRST_BIN + at + 1)), 1 + _FOR_A_DIGIT * (_digits(edge) - 1)


def _of_text(bins: Bins, codes: IntVector, gains: FloatMatrix) -> Iterator[tuple[frozenset[int], float]]:
    counts = np.bincount(codes, minlength=bins.size)
    commonest = FIRST_BIN + np.argsort(-counts[FIRST_BIN:], kind="stable")[:_MOST_NAMED]
    named = [code for code in commonest.tolist() if counts[code] >= _FEWEST_OF_A_NAMED]
    if len(named) <= _ALL_SUBSETS:
        subsets = [frozenset(some) for size in range(len(named)) for some in combinations(named, size + 1)]
    else:
        subsets = [frozenset({code}) for code in named]
        for lead in (gains - gains.mean(axis=1, keepdims=True)).T:
            means = np.bincount(codes, lead, bins.size)[named] / counts[named]
            order = np.array(named)[descending(-means, NEAR_TIE * np.abs(lead).max())].tolist()
            subsets += [frozenset(part) for at in range(1, len(order)) for part in (order[:at], order[at:])]
    known = counts.sum() - counts[MISSING_BIN]
    for some in dict.fromkeys(subsets):
        # Where either side could be named, name the shorter list, or else the rarer cases.
        rest = (len(named) - len(some), known - counts[list(some)].sum())
        if len(some) <= _MOST_LISTED and (counts[named].sum() < known or (len(some), known - rest[1]) <= rest):
            yield some, 1 + _FOR_A_CATEGORY * (len(some) - 1)
