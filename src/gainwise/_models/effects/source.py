"""Probabilities that depend on the action."""

from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._base.errors import InputError
from gainwise._core.inputs import Input
from gainwise._data.cases import Cases
from gainwise._models.binning.bins import Bins
from gainwise._models.effects.fitting import Effects
from gainwise._models.merging import merged
from gainwise._models.model import Model
from gainwise._models.network.network import Network
from gainwise._models.sample import Sample
from gainwise._models.source import Contributions, Encoded, Source
from gainwise._models.terms import Term, Tree


@dataclass(frozen=True, eq=False)
class ByAction(Source):
    """P(class | case, action).

    One model has outputs for the shared risk and for the effects, and `mixing` adds them.
    """

    model: Model
    mixing: FloatMatrix  # by output, and by action and class side by side
    prior: FloatVector  # the class shares under the actions that were taken
    unobserved: tuple[int, ...] = ()

    @classmethod
    def of(cls, baseline: Model, effects: Effects, unobserved: tuple[int, ...]) -> "ByAction":
        classes, outcomes = effects.mixing.shape
        parts = [(1.0, _moved(baseline, 0, outcomes)), (1.0, _moved(effects.model, classes, 0))]
        intercept = np.r_[baseline.intercept, effects.model.intercept]
        model = merged(parts, intercept, np.full(len(intercept), 1 / len(intercept)), range(len(baseline.columns)))
        mixing = np.vstack([effects.mixing - effects.mixing.mean(axis=0), np.eye(outcomes)])
        return cls(model, mixing, baseline.prior, unobserved)

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.model.inputs

    def encode(self, cases: Cases) -> Encoded:
        return self.model.encode(cases)

    def encode_sample(self, sample: Sample) -> Encoded:
        return self.model.encode_sample(sample)

    def unknown(self, encoded: Encoded) -> dict[str, IntVector]:
        return self.model.unknown(encoded)

    def scores(self, encoded: Encoded) -> FloatMatrix:
        """By case, action and class."""
        scores = np.einsum("no,ok->nk", self.model.scores(encoded), self.mixing)
        return np.asarray(scores.reshape(len(scores), self.mixing.shape[1] // len(self.prior), len(self.prior)))

    def contributions(self, encoded: Encoded, *, shapley: bool = False) -> tuple[FloatVector, Contributions]:
        """Their classes are each action's, side by side."""
        baseline, parts = self.model.contributions(encoded, shapley=shapley)
        return baseline @ self.mixing, [self.mixing.T @ part for part in parts]

    def with_prior(self, prior: FloatVector) -> NoReturn:
        raise InputError(NO_PRIOR)

    @property
    def fingerprinted(self) -> tuple[Bins, ...]:
        return self.model.fingerprinted


NO_PRIOR = (
    "--prior cannot be used where the action changes the outcome, since the class shares then depend on the rule. To "
    "reweigh the cases, use --weight."
)


def _moved(model: Model, before: int, after: int) -> Model:
    """With so many idle outputs before and after its own."""
    padding = ((0, 0), (before, after))

    def moved(term: Term) -> Term:
        if isinstance(term, Tree):
            return replace(term, true_class=before + term.true_class)
        if isinstance(term, Network):
            return replace(term, outputs=np.pad(term.outputs, padding))
        return replace(term, values=np.pad(term.values, padding))

    return replace(model, terms=tuple(map(moved, model.terms)))
