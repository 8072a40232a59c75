"""Stated knowledge as a source: Bayes' theorem over tests that are independent given the class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector, blocks
from gainwise._base.errors import listed, quoted, suggestion
from gainwise._core.densities import FARTHEST, log_densities
from gainwise._core.inputs import Input
from gainwise._core.labels import Label
from gainwise._data.cases import Cases
from gainwise._data.problems import CaseProblem
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN, Bins
from gainwise._models.latent.mixture import LatentClasses
from gainwise._models.sample import Sample
from gainwise._models.source import AdditiveForm, Contributions, Encoded, Source

# How far a class that is ruled out scores below the best. Its probability is then exactly 0, and every figure finite.
CERTAINTY = 1_000.0
# In standard deviations. One honest value in 500 million lies further out.
_IMPLAUSIBLE = 6


@dataclass(frozen=True, eq=False)
class StatedResults:
    bins: Bins
    likelihood: FloatMatrix  # [result, class]

    @property
    def name(self) -> str:
        return self.bins.name

    @property
    def input(self) -> Input:
        return self.bins.input

    @cached_property
    def logs(self) -> FloatMatrix:
        """`[bin, class]`. A missing result is no evidence."""
        with np.errstate(divide="ignore"):
            return np.vstack([np.zeros((FIRST_BIN, self.likelihood.shape[1])), np.log(self.likelihood)])

    def read(self, cases: Cases) -> IntVector:
        codes = self.bins.read(cases)
        if (unstated := codes == UNSEEN_BIN).any():
            row = int(unstated.argmax())
            distinct = cases.distinct(self.name)
            results = self.bins.categories
            text = distinct.spellings[distinct.codes[row]]
            raise cases.error(
                self.name,
                row,
                f"{quoted(text)} is not one of the stated results ({listed(results)}).{suggestion(text, results)} "
                "Correct it, or leave it empty if there is no result.",
            )
        return codes

    def of_sample(self, sample: Sample) -> IntVector:
        return sample.feature(self.name).binned(self.bins)

    def log_likelihood(self, codes: NDArray[Any]) -> FloatMatrix:
        logs: FloatMatrix = self.logs.take(codes, axis=0)
        return logs


@dataclass(frozen=True, eq=False)
class StatedNormal:
    name: str
    means: FloatVector  # by class
    deviations: FloatVector

    @property
    def input(self) -> Input:
        return Input(self.name, plausible=self._within(_IMPLAUSIBLE))

    @property
    def span(self) -> tuple[float, float]:
        """Values are clipped to this."""
        return self._within(FARTHEST)

    def read(self, cases: Cases) -> FloatVector:
        return cases.numbers(self.name)

    def of_sample(self, sample: Sample) -> NDArray[Any]:
        return sample.feature(self.name).values

    def log_likelihood(self, values: NDArray[Any]) -> FloatMatrix:
        logs = log_densities(np.clip(values, *self.span), self.means, self.deviations)
        return np.where(np.isnan(values)[:, None], 0.0, logs)

    def _within(self, reach: float) -> tuple[float, float]:
        return float((self.means - reach * self.deviations).min()), float((self.means + reach * self.deviations).max())


@dataclass(frozen=True, eq=False)
class StatedKnowledge(Source):
    """P(class | results) is in proportion to P(class) times each P(result | class)."""

    tests: tuple[StatedResults | StatedNormal, ...]
    prior: FloatVector

    @property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(test.input for test in self.tests)

    def encode(self, cases: Cases) -> Encoded:
        encoded: Encoded = [test.read(cases) for test in self.tests]
        pairs = zip(self.tests, encoded, strict=True)
        ruling = [(test, seen) for test, seen in pairs if isinstance(test, StatedResults) and not test.likelihood.all()]
        excluded = np.zeros((len(cases) if ruling else 0, len(self.prior)), dtype=np.bool_)
        for test, seen in ruling:
            excluded |= np.isinf(test.logs).take(seen, axis=0)
        if not (impossible := np.asarray(excluded.all(axis=1))).any():
            return encoded

        def detail(row: int) -> str:
            blamed = [(test.bins, int(seen[row])) for test, seen in ruling if np.isinf(test.logs[seen[row]]).any()]
            results = " together with ".join(f"{bins.name} {quoted(bins.describe(code))}" for bins, code in blamed)
            return (
                f"by what was stated, {results} is impossible in every class. "
                "Check the case, or state a small probability in place of a 0."
            )

        cases.reject(CaseProblem(None, impossible, "the results are impossible in every class", detail=detail))
        # A rejected case counts as untested, so that it still has probabilities.
        return [np.where(impossible, MISSING_BIN, codes) if codes.dtype.kind != "f" else codes for codes in encoded]

    def encode_sample(self, sample: Sample) -> Encoded:
        return [test.of_sample(sample) for test in self.tests]

    def scores(self, encoded: Encoded) -> FloatMatrix:
        scores = np.empty((len(encoded[0]), len(self.prior)))
        for rows in blocks(len(scores)):
            block = scores[rows]
            block[:] = np.log(self.prior)
            for test, codes in zip(self.tests, encoded, strict=True):
                block += test.log_likelihood(codes[rows])
            if (excluded := np.isinf(block)).any():
                np.copyto(block, np.nan_to_num(block.max(axis=1, keepdims=True), neginf=0) - CERTAINTY, where=excluded)
        return scores

    def contributions(self, encoded: Encoded, *, shapley: bool = False) -> tuple[FloatVector, Contributions]:
        """The log likelihoods, which with the log prior add up to the scores."""
        logs = np.array([test.log_likelihood(codes) for test, codes in zip(self.tests, encoded, strict=True)])
        excluded = np.isinf(logs)
        rest = self.scores(encoded) - np.log(self.prior) - np.where(excluded, 0, logs).sum(axis=0)
        finite = np.where(excluded, rest / np.maximum(1, excluded.sum(axis=0)), logs)
        return np.log(self.prior), [*finite.transpose(0, 2, 1)]

    def remarks(self, encoded: Encoded, classes: Sequence[Label]) -> Iterator[str]:
        for test, result in zip(self.tests, encoded, strict=True):
            if excluded := [classes[c] for c in np.flatnonzero(np.isinf(test.log_likelihood(result)[0])).tolist()]:
                yield (
                    f"This result of {quoted(test.name)} rules out {listed(map(quoted, excluded))}. "
                    f"That weight of evidence is infinite, and is shown as {CERTAINTY:,.0f} or so."
                )

    @property
    def discrete(self) -> list[StatedResults]:
        return [test for test in self.tests if isinstance(test, StatedResults)]

    def additive_form(self) -> AdditiveForm | None:
        tests = [test for test in self.discrete if test.likelihood.all()]
        form = AdditiveForm(tuple(test.bins for test in tests), np.log(self.prior), [test.logs for test in tests])
        return form if len(tests) == len(self.tests) else None

    def as_mixture(self, tests: int) -> LatentClasses:
        columns = tuple(test.bins for test in self.discrete)
        tables = tuple(test.likelihood for test in self.discrete)
        return LatentClasses(columns, tests, np.arange(len(self.prior)), np.ones(len(self.prior)), tables, self.prior)

    def assuming(self, shares: FloatVector) -> Self:
        """It has no intercept but its prior, so that stays."""
        return self

    def with_prior(self, prior: FloatVector) -> Self:
        return replace(self, prior=prior)
