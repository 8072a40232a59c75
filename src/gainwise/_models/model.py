"""Every built-in model has one form: cut each column into bins, add up terms, normalise."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector, blocks
from gainwise._core.inputs import Input
from gainwise._data.cases import Cases
from gainwise._models.attribution import Attribution
from gainwise._models.binning.bins import UNSEEN_BIN, Bins
from gainwise._models.boosting.forest import Forest
from gainwise._models.network.network import Network
from gainwise._models.sample import Sample
from gainwise._models.source import FINGERPRINT_COLUMNS, AdditiveForm, Contributions, Encoded, Source
from gainwise._models.terms import Cells, Codes, Lookup, Term, Tree

# Laying out thousands of trees takes far longer than explaining a case with them.
_attribution_of = lru_cache(maxsize=1)(Attribution)


@dataclass(frozen=True, eq=False)
class Model(Source):
    """P(class | case) = softmax(intercept + the terms' scores). Calibration is folded into both."""

    columns: tuple[Bins, ...]  # at least one
    intercept: FloatVector
    terms: tuple[Term, ...]
    prior: FloatVector  # the class shares that the probabilities assume; all above zero

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(bins.input for bins in self.columns)

    def encode(self, cases: Cases) -> Codes:
        cases.prefetch(bins.name for bins in self.columns if bins.kind == "text")
        return [bins.read(cases) for bins in self.columns]

    def encode_sample(self, sample: Sample) -> Codes:
        return [sample.feature(bins.name).binned(bins) for bins in self.columns]

    def unknown(self, codes: Codes) -> dict[str, IntVector]:
        pairs = zip(self.columns, codes, strict=True)
        return {
            bins.name: np.flatnonzero(binned == UNSEEN_BIN)
            for bins, binned in pairs
            if bins.kind == "text" or bins.flag
        }

    def scores(self, codes: Codes) -> FloatMatrix:
        """Log probabilities, up to a constant for each case."""
        scores = np.empty((len(codes[0]), len(self.intercept)))
        lookups = [term for term in self.terms if isinstance(term, Lookup)]
        for rows in blocks(len(scores)):
            block = scores[rows]
            block[:] = self.intercept
            for lookup in lookups:
                block += lookup.values.take(codes[lookup.column][rows], axis=0)
        for term in self.terms:
            if isinstance(term, Cells | Network):
                scores += term.scores(codes)
        if self.forest:
            scores += self.forest.scores(codes)
        return scores

    def contributions(self, encoded: Encoded, *, shapley: bool = False) -> tuple[FloatVector, Contributions]:
        parts = _attribution_of(self)
        return parts.baseline, [*(parts.of_case(encoded)[:, :, None] if shapley else parts.by_column(encoded))]

    def additive_form(self) -> AdditiveForm | None:
        tables = [np.zeros((bins.size, len(self.prior))) for bins in self.columns]
        for term in self.terms:
            if isinstance(term, Lookup):
                tables[term.column] += term.values
            elif isinstance(term, Cells) and len(term.columns) == 1:
                tables[term.columns[0]][term.keys[:, 0]] += term.values
            else:
                return None
        return AdditiveForm(self.columns, self.intercept, tables)

    @property
    def model_part(self) -> tuple[Self, slice]:
        return self, slice(None)

    @property
    def fingerprinted(self) -> tuple[Bins, ...]:
        return self.columns[:FINGERPRINT_COLUMNS]

    def with_prior(self, prior: FloatVector) -> Self:
        return replace(self, intercept=self.intercept + np.log(prior / self.prior), prior=prior)

    @cached_property
    def forest(self) -> Forest | None:
        trees = [term for term in self.terms if isinstance(term, Tree)]
        return Forest(trees, self.columns, len(self.intercept)) if trees else None
