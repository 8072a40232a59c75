"""A latent class model: each class is a mixture of components, within which the columns are independent.

Leaving a column out of the product marginalises it, so one model gives probabilities for any subset of results.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector, blocks
from gainwise._core.inputs import Input, merged_inputs
from gainwise._data.cases import Cases
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN, Bins
from gainwise._models.sample import Sample
from gainwise._models.source import Contributions, Encoded, Source

_TINY = 1e-300
_BLOCK = 2_048
_MOST_JOINED = 1_024  # rows in the table of a run of columns
_LONGEST_PRODUCT = 8  # of tables, before rescaling against underflow


@dataclass(frozen=True, eq=False)
class LatentClasses(Source):
    """Encoded cases hold the bins of `columns`. Any `opening` model's bins follow.

    With an `opening` or a `closing` model, the last array holds the probabilities of both, side by side.
    """

    columns: tuple[Bins, ...]  # those that tests measure, and then any known at the start that bear on their results
    measured: int
    owners: IntVector  # each component's class
    shares: FloatVector  # each component's share of its class
    likelihoods: tuple[FloatMatrix, ...]  # by column: [bin from FIRST_BIN on, component]
    prior: FloatVector
    opening: Source | None = None  # gives the classes' probabilities before any test
    closing: Source | None = None  # gives them once every result is known, where it does that better than the mixture

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return merged_inputs([*(self.opening.inputs if self.opening else ()), *(bins.input for bins in self.columns)])

    def encode(self, cases: Cases) -> Encoded:
        results = [bins.read(cases) for bins in self.columns]
        return self._with_models(
            results, lambda model, rows: model.encode(cases if rows is None else cases.take(rows).noting([]))
        )

    def encode_sample(self, sample: Sample) -> Encoded:
        results = [sample.feature(bins.name).binned(bins) for bins in self.columns]
        return self._with_models(
            results, lambda model, rows: model.encode_sample(sample if rows is None else sample.take(rows))
        )

    def _with_models(self, results: Encoded, encode: Callable[[Source, IntVector | None], Encoded]) -> Encoded:
        codes = encode(self.opening, None) if self.opening else []
        last = None
        if self.closing and len(rows := np.flatnonzero(self.is_complete(results))):
            last = np.zeros((len(results[0]), len(self.prior)))
            last[rows] = self.closing.probabilities(encode(self.closing, rows))
        first = self.opening.probabilities(codes) if self.opening else None
        return self.with_probabilities([*results, *codes], first, last)

    def with_probabilities(self, codes: Encoded, first: FloatMatrix | None, last: FloatMatrix | None) -> Encoded:
        """Those of the opening and the closing model. A case for which the latter has none has zeros."""
        if last is None:
            return codes if first is None else [*codes, first]
        return [*codes, np.hstack([np.broadcast_to(self.prior, last.shape) if first is None else first, last])]

    @property
    def model_part(self) -> tuple[Source, slice] | None:
        return (self.opening, slice(len(self.columns), -1)) if self.opening else None

    def is_complete(self, encoded: Encoded) -> BoolVector:
        return np.asarray(np.all([codes != MISSING_BIN for codes in encoded[: self.measured]], axis=0))

    def unknown(self, encoded: Encoded) -> dict[str, IntVector]:
        pairs = zip(self.columns[: self.measured], encoded, strict=False)
        strange = {
            bins.name: np.flatnonzero(codes == UNSEEN_BIN) for bins, codes in pairs if bins.kind == "text" or bins.flag
        }
        return strange | (self.opening.unknown(encoded[len(self.columns) : -1]) if self.opening else {})

    @cached_property
    def membership(self) -> FloatMatrix:
        """`[component, class]`."""
        return np.eye(len(self.prior))[self.owners]

    @cached_property
    def tables(self) -> tuple[FloatMatrix, ...]:
        """The likelihoods by bin. A missing result is no evidence."""
        return tuple(np.vstack([np.ones((FIRST_BIN, len(self.owners))), table]) for table in self.likelihoods)

    @cached_property
    def _runs(self) -> list[tuple[list[int], FloatMatrix]]:
        """Measured columns with few bins share a table, which saves passes over the cases."""
        runs: list[tuple[list[int], FloatMatrix]] = []
        for at, table in enumerate(self.tables[: self.measured]):
            if runs and len(runs[-1][1]) * len(table) <= _MOST_JOINED:
                columns, joined = runs.pop()
                runs.append(([*columns, at], (joined[:, None] * table).reshape(-1, table.shape[1])))
            else:
                runs.append(([at], table))
        return runs

    def beliefs(self, encoded: Encoded) -> FloatMatrix:
        """`[case, component]`: the posterior."""
        beliefs = np.tile(self.shares * self.prior[self.owners], (len(encoded[0]), 1))
        for at in range(self.measured, len(self.columns)):
            beliefs *= self.tables[at].take(encoded[at], axis=0)
        if len(encoded) > len(self.columns):
            scale = np.maximum(encoded[-1][:, : len(self.prior)], 1e-12) / np.maximum(beliefs @ self.membership, _TINY)
            beliefs *= scale @ self.membership.T
        for count, (columns, table) in enumerate(self._runs, start=1):
            joined = encoded[columns[0]].astype(np.intp)
            for at in columns[1:]:
                joined = joined * len(self.tables[at]) + encoded[at]
            beliefs *= table.take(joined, axis=0)
            if count % _LONGEST_PRODUCT == 0:
                normalise(beliefs)
        return normalise(beliefs)

    def probabilities(self, encoded: Encoded) -> FloatMatrix:
        result = np.empty((len(encoded[0]), len(self.prior)))
        for rows in blocks(len(result), _BLOCK):
            result[rows] = self.beliefs([codes[rows] for codes in encoded]) @ self.membership
        if len(encoded) > len(self.columns) and (last := encoded[-1][:, len(self.prior) :]).size:
            closed = self.is_complete(encoded) & last.any(axis=1)
            result[closed] = last[closed]
        return result

    def scores(self, encoded: Encoded) -> FloatMatrix:
        return np.log(np.maximum(self.probabilities(encoded), _TINY))

    def contributions(self, encoded: Encoded, *, shapley: bool = False) -> tuple[FloatVector, Contributions]:
        """Results that go together share their weight: the mean of what each adds in order and in reverse."""
        rest = [codes[:, : len(self.prior)] if codes.ndim == 2 else codes for codes in encoded[self.measured :]]
        masks = np.tri(self.measured + 1, self.measured, -1, dtype=bool)

        def scores(shown: Sequence[bool]) -> FloatMatrix:
            results = (x if seen else np.full_like(x, MISSING_BIN) for x, seen in zip(encoded, shown, strict=False))
            return self.scores([*results, *rest]).T

        forward, backward = (np.array([scores(shown) for shown in order.tolist()]) for order in (masks, masks[:, ::-1]))
        added = (np.diff(forward, axis=0) + np.diff(backward, axis=0)[::-1]) / 2
        # Whatever the closing model adds is shared among the results by their own weights.
        added += (self.scores(encoded).T - forward[-1]) * (np.abs(added) + 1e-12) / (np.abs(added) + 1e-12).sum(axis=0)
        by_name = {bins.name: part for bins, part in zip(self.columns, added, strict=False)}
        baseline = forward[0, :, 0]
        if self.opening is not None:
            known = self.opening.contributions(encoded[len(self.columns) : -1], shapley=shapley)[1]
            by_name |= {column.name: part for column, part in zip(self.opening.inputs, known, strict=True)}
            baseline = baseline - sum(part[:, 0] for part in known)
        return baseline, [by_name.get(column.name, np.zeros_like(forward[0])) for column in self.inputs]

    def as_mixture(self, tests: int) -> Self:
        return self

    def with_prior(self, prior: FloatVector) -> Self:
        opening, closing = (model and model.with_prior(prior) for model in (self.opening, self.closing))
        return replace(self, prior=prior, opening=opening, closing=closing)


def normalise(rows: FloatMatrix) -> FloatMatrix:
    """In place, so that each row adds up to one."""
    rows *= 1 / np.maximum(rows @ np.ones(rows.shape[1]), _TINY)[:, None]
    return rows
