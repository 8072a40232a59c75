"""How past cases came by their actions: each action's chance, and the cases for which it was never tried."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector
from gainwise._base.notes import muted
from gainwise._core.assignment import Assignment
from gainwise._core.gains import GainTable
from gainwise._models.cross_fitting import Folding
from gainwise._models.model import Model
from gainwise._models.sample import Sample, shares_of
from gainwise._models.training import train

# The propensities were stated; no column predicts the action; some do; or every case got the rule's own action.
Basis: TypeAlias = Literal["stated", "random", "selective", "followed"]

_RAREST = 0.02  # an action that fewer of some cases got counts as untried there, unless it is rare everywhere
_LEAST_EVIDENCE = 4.0  # log likelihood out of fold, that the columns predict the action
_FEWEST_UNTRIED = 30  # cases
_SURPRISE = 7  # how many of them would have got the action by its usual chance
_MOST_NAMED = 3
_MOST_SHOWN = 2_000


@dataclass(frozen=True)
class Design:
    """What an evaluation's figures rest on."""

    basis: Basis
    columns: tuple[str, ...] = ()  # those that say most of which action a case got


@dataclass(frozen=True, eq=False)
class PastPolicy:
    design: Design
    shares: FloatVector  # by action
    rarest: FloatVector  # by action, the least chance that counts as trying it
    cutoffs: FloatVector  # by action: it was not tried where a fold's model gives it less
    model: Model | None = None  # None if the actions look random
    by_fold: tuple[Model, ...] = ()

    @classmethod
    def learn(
        cls, sample: Sample, taken: IntVector, stated: FloatVector | None, actions: int, folding: Folding, seed: int
    ) -> tuple["PastPolicy", FloatMatrix]:
        """And each case's propensities, by a model that had not seen it."""
        weights = np.ones(len(taken)) if sample.weights is None else sample.weights / sample.weights.mean()
        counts = np.bincount(taken, weights, actions).astype(np.float64)
        shares = shares_of(counts)
        usual = shares if stated is None else np.array([_low(stated[taken == a]) for a in range(actions)])
        rarest = np.minimum(_RAREST, usual / 4)
        policy = cls(Design("random" if stated is None else "stated"), shares, rarest, np.where(counts > 0, 0, np.inf))
        even = np.tile(shares, (len(taken), 1))
        if np.count_nonzero(counts) < 2 or (stated is not None and is_plain_experiment(taken, stated)):
            return policy, even
        learned = replace(sample.undirected(), truth=taken, class_count=actions, order=None, folds=folding.folds)
        with muted():
            trained = train(learned, "auto", folds=int(folding.folds.max()) + 1, seed=seed)
        found = trained.out_of_fold
        if found is None or found.source_of is None or not isinstance(model := trained.model, Model):
            raise TypeError("folds were asked for")
        chances = found.probabilities
        if weights @ np.log(chances[np.arange(len(taken)), taken].clip(1e-9) / shares[taken]) < _LEAST_EVIDENCE:
            return policy, even
        cutoffs = [_cutoff(chances[:, a], taken == a, rarest[a], usual[a]) for a in range(actions)]
        design = Design("selective" if stated is None else "stated", _telling(model, sample))
        by_fold = tuple(x for k in range(found.folds.max() + 1) if isinstance(x := found.source_of(k), Model))
        return replace(
            policy, design=design, cutoffs=np.maximum(policy.cutoffs, cutoffs), model=model, by_fold=by_fold
        ), chances

    @classmethod
    def followed(cls, actions: int) -> "PastPolicy":
        """Each case was sure of its action, so its propensity is to be stated as one."""
        return cls(Design("followed"), np.full(actions, 1 / actions), np.zeros(actions), np.zeros(actions))

    def assignment(
        self,
        table: GainTable,
        taken: IntVector,
        stated: FloatVector | None,
        chances: FloatMatrix,
        known: BoolVector,
        modelled: FloatMatrix,
    ) -> Assignment:
        """Outcomes that have yet to come are taken to be like those that have, among the cases with one action."""
        actions = len(table.actions)
        seen = np.bincount(taken[known], minlength=actions)
        given = np.bincount(taken, minlength=actions)
        tried = (chances >= self.cutoffs) & ((seen > 0) | (given == 0))
        if stated is not None:
            # A case that was sure of its action had no chance of any other.
            tried &= (stated < 1)[:, None] | (taken[:, None] == np.arange(actions))
        follow_up = known * (given / seen.clip(1))[taken]
        propensities = chances[np.arange(len(taken)), taken].clip(self.rarest[taken]) if stated is None else stated
        if modelled.ndim == 2:
            modelled = modelled[:, None].repeat(actions, axis=1)
        return Assignment(taken, propensities, tried | ~table.needs_outcome, follow_up, modelled)


def is_plain_experiment(taken: IntVector, stated: FloatVector) -> bool:
    """Whether every case had the same chances."""
    by_action = [stated[taken == a] for a in np.unique(taken)]
    return all(np.ptp(chances) < 1e-9 for chances in by_action) and sum(x[0] for x in by_action) < 1.02


def _low(stated: FloatVector) -> float:
    return float(np.quantile(stated, 0.002)) if len(stated) else 1.0


def _cutoff(chances: FloatVector, got: BoolVector, rarest: float, usual: float) -> float:
    """Below which, by isotonic regression, fewer than `rarest` of the cases got the action; 0 if too few are."""
    distinct, levels = np.unique(chances, return_inverse=True)
    last = int(np.cumsum(np.bincount(levels, got - rarest)).argmin())
    below = levels <= last
    if below.sum() < max(_FEWEST_UNTRIED, _SURPRISE / usual) or got[below].mean() >= rarest or below.all():
        return 0.0
    return float(distinct[last : last + 2].mean())


def cutoff_for(chances: FloatVector, share: float) -> float:
    """Between two of these values, with as near to this share of them below it as ties allow."""
    distinct, counts = np.unique(chances.round(9), return_counts=True)
    at = int(np.abs(counts.cumsum()[:-1] / len(chances) - share).argmin()) if len(distinct) > 1 else 0
    return float(distinct[at : at + 2].mean())


def _telling(model: Model, sample: Sample) -> tuple[str, ...]:
    some = sample.take(slice(None, None, 1 + len(sample) // _MOST_SHOWN))
    sizes = np.array([np.ptp(part, axis=0).mean() for part in model.contributions(model.encode_sample(some))[1]])
    order = np.argsort(-sizes, kind="stable")[:_MOST_NAMED]
    return tuple(model.columns[at].name for at in order if sizes[at] > 0.15 * sizes.max())
