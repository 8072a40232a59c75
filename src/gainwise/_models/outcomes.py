"""Sums and samples of chunks of cases with outcomes, for work on more cases than memory holds."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._core.draws import uniform_draws
from gainwise._core.gains import GainTable
from gainwise._data.cases import Cases
from gainwise._data.population import Population
from gainwise._data.roles import read_weights, usable
from gainwise._models.additive.counting import Counts, count, fingerprint
from gainwise._models.binning.bins import Bins
from gainwise._models.source import Source

# A class keeps all of its cases up to this many, however small its share.
_FEWEST_OF_A_CLASS = 10_000


@dataclass(frozen=True, eq=False)
class OutcomeReader:
    """Reads each chunk's classes and weights, and makes from them the sums and samples that fitting needs."""

    table: GainTable
    truth: str
    weight: str | None

    @property
    def columns(self) -> list[str]:
        return [self.truth] if self.weight is None else [self.truth, self.weight]

    def census(self, cases: Cases) -> FloatMatrix:
        """The usable cases and their weight, by class; a last column counts the unknown outcomes."""
        truth, weights, rows = self.read(cases)
        size = len(self.table.classes) + 1
        by_class = [
            np.bincount(truth[rows], summed, size) for summed in (None, None if weights is None else weights[rows])
        ]
        result = np.array(by_class, dtype=np.float64)
        result[:, -1] = (truth < 0).sum()
        return result

    def sampled(self, rates: FloatVector, seed: int, cases: Cases) -> IntVector:
        truth, _, rows = self.read(cases)
        # The complement keeps these draws apart from a randomised rule's, which use the seed itself.
        return rows[uniform_draws(~seed, cases.start + rows) < rates[truth[rows]]]

    def counts(self, columns: tuple[Bins, ...], cells: bool, cases: Cases, *, weighted: bool = True) -> Counts:
        truth, weights, rows = self.read(cases)
        weights = weights if weighted else None
        codes = [bins.read(cases)[rows] for bins in columns]
        return count(
            columns,
            codes,
            truth[rows],
            None if weights is None else weights[rows],
            len(self.table.classes),
            cells=cells,
        )

    def fingerprint(self, source: Source, cases: Population) -> int:
        columns = source.fingerprinted
        names = [*self.columns, *(bins.name for bins in columns)]
        return fingerprint(cases.total(partial(self.counts, columns, False, weighted=False), names))

    def read(self, cases: Cases) -> tuple[IntVector, FloatVector | None, IntVector]:
        """Every case's class and weight, and the usable rows."""
        truth = cases.labels(self.truth, self.table.class_index)
        weights = None if self.weight is None else read_weights(cases, self.weight)
        return truth, weights, usable(truth, weights)


def sampling_rates(by_class: FloatVector, most: int) -> FloatVector:
    """The share of each class to keep, for a sample of about `most` cases."""
    floor = min(_FEWEST_OF_A_CLASS, most / len(by_class) / 2)
    rates: FloatVector = np.maximum(most / by_class.sum(), floor / np.maximum(by_class, 1))
    return rates.clip(max=1)
