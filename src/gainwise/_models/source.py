"""What every source of probabilities can do. Only storage and the exporters need to know which kind they have."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._core.calibrator import softmax
from gainwise._core.inputs import Input
from gainwise._core.labels import Label
from gainwise._data.cases import Cases
from gainwise._models.binning.bins import Bins
from gainwise._models.sample import Sample

FINGERPRINT_COLUMNS = 3

# One array for each of a source's inputs: bins for a model, numbers for outputs.
Encoded: TypeAlias = Sequence[NDArray[Any]]
# For each of a source's inputs, `[class, case]`.
Contributions: TypeAlias = Sequence[FloatMatrix]


@dataclass(frozen=True, eq=False)
class AdditiveForm:
    """Scores that are an intercept plus a table for each column, by bin and class."""

    columns: tuple[Bins, ...]
    intercept: FloatVector
    tables: list[FloatMatrix]


class Source(ABC):
    """Columns in; probabilities, and each column's contribution to them, out."""

    prior: FloatVector  # the class shares that the probabilities assume; all above zero
    unobserved: tuple[
        int, ...
    ] = ()  # the actions under which no outcome was seen, where each has its own probabilities

    @property
    @abstractmethod
    def inputs(self) -> tuple[Input, ...]: ...

    @abstractmethod
    def encode(self, cases: Cases) -> Encoded: ...

    @abstractmethod
    def encode_sample(self, sample: Sample) -> Encoded: ...

    @abstractmethod
    def scores(self, encoded: Encoded) -> FloatMatrix:
        """Log probabilities, up to a constant for each case."""

    @abstractmethod
    def contributions(self, encoded: Encoded, *, shapley: bool = False) -> tuple[FloatVector, Contributions]:
        """The scores of a typical case, and what each column adds to them. `shapley` is for one case alone."""

    @abstractmethod
    def with_prior(self, prior: FloatVector) -> Self:
        """With the probabilities moved to other class shares."""

    def probabilities(self, encoded: Encoded) -> FloatMatrix:
        return softmax(self.scores(encoded))

    def of_sample(self, sample: Sample) -> FloatMatrix:
        return self.probabilities(self.encode_sample(sample))

    def unknown(self, encoded: Encoded) -> dict[str, IntVector]:
        """By column, the rows whose category it does not know."""
        return {}

    def assuming(self, shares: FloatVector) -> Self:
        """With the same probabilities, now taken to be those of cases with these class shares."""
        return cast(Self, replace(cast(Any, self), prior=shares))

    def additive_form(self) -> AdditiveForm | None:
        return None

    def remarks(self, encoded: Encoded, classes: Sequence[Label]) -> Iterator[str]:
        """What a reader of one case's contributions should know."""
        return iter(())

    def made_valid(self, values: Mapping[str, FloatVector]) -> Mapping[str, FloatVector]:
        """Values that were made up column by column, changed as little as it takes for the source to read them."""
        return values

    @property
    def model_part(self) -> tuple[Any, slice] | None:
        """The built-in model that it is or starts from, and where that model's bins stand among the encoded inputs."""
        return None

    @property
    def card(self) -> Any:
        """The source itself, if it is a scorecard with whole points."""
        return None

    @property
    def fingerprinted(self) -> tuple[Bins, ...]:
        """The bins in which a fingerprint counts the training cases."""
        edges = tuple((np.arange(-160, 161) / 20).tolist())
        return tuple(Bins(x.name, x.kind, edges, x.categories) for x in self.inputs[:FINGERPRINT_COLUMNS])

    def as_mixture(self, tests: int) -> Any:
        """The latent class model by which a plan looks ahead. Tests measure its first columns."""
        raise TypeError(f"a plan cannot look ahead with a {type(self).__name__}")
