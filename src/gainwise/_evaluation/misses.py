"""The mistakes that cost a policy most."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gainwise._core.labels import Label
from gainwise._evaluation.findings import EvaluationFigures


@dataclass(frozen=True)
class Miss:
    """Cases of one class that got an action which is not the best for it."""

    true_class: Label
    action: Label
    rate: float  # within the class
    cost: float | None  # per case of any class, against the best action for each of these cases


def misses_of(findings: EvaluationFigures, typical: Mapping[str, float]) -> list[Miss]:
    """The dearest first. Without cases, formulas are read at `typical` amounts, which only ranks the mistakes."""
    table = findings._setting.table
    shares = findings._shares
    judged = findings._judged
    if findings._effects:
        return []
    if judged is not None:
        regrets = judged.realised.max(axis=1) - judged.realised[np.arange(len(judged)), judged.actions]
        cells = judged.truth.astype(np.intp) * len(table.actions) + judged.actions
        sums, weights = (np.bincount(cells, x * judged.shares, shares.size) for x in (regrets, 1))
        regret = (sums / np.maximum(weights, 1e-300)).reshape(shares.shape)
    elif all(x.name in typical and not x.readings for x in table.inputs("")) and not table.afterwards:
        classes = np.arange(len(table.classes))
        gains = table.realised(classes, {name: np.full(len(classes), x) for name, x in typical.items()})
        regret = gains.max(axis=1, keepdims=True) - gains
    else:
        return []
    costs = shares * regret
    is_priced = judged is not None or not table.formulas
    dearest = (divmod(at, len(table.actions)) for at in np.argsort(-costs, axis=None, kind="stable").tolist())
    return [
        Miss(table.classes[c], table.actions[a], shares[c, a] / shares[c].sum(), costs[c, a] if is_priced else None)
        for c, a in dearest
        if costs[c, a] > 0
    ]
