"""Whether two gain tables always have the same best actions."""

from collections.abc import Iterator

import numpy as np

from gainwise._base.arrays import FloatMatrix
from gainwise._core.gains import GainTable
from gainwise._core.sanity import never_best, regrets

_NOTHING = 1e-9
_PROBES = 200


def decide_alike(first: GainTable, second: GainTable) -> bool:
    classes = [second.class_index.get(name) for name in first.classes]
    if None in classes or len(second.classes) != len(classes):
        return False
    for mine, theirs in _as_numbers(first, second):
        mine = regrets(mine)
        theirs = regrets(theirs[np.array(classes)])
        if first.actions == second.actions and np.allclose(mine, theirs, rtol=0, atol=1e-12):
            continue
        used = _sometimes_best(mine)
        their_used = _sometimes_best(theirs)
        matched = [second.action_index.get(first.actions[a]) for a in used]
        if set(matched) != set(their_used) or not _same_regions(mine[:, used], theirs[:, np.array(matched)]):
            return False
    return True


def _as_numbers(first: GainTable, second: GainTable) -> Iterator[tuple[FloatMatrix, FloatMatrix]]:
    """Both tables as they are; or, with formulas, at many positive values of the columns."""
    columns = sorted({*first.columns, *second.columns})
    random = np.random.default_rng(0)
    readings = sorted({x.key for table in (first, second) for column in table.inputs("") for x in column.readings})
    for values in 10 ** random.uniform(-3, 9, (_PROBES if columns else 1, len(columns))):
        amounts = {name: np.full(len(first.classes), value) for name, value in zip(columns, values, strict=True)}
        amounts |= {key: np.full(len(first.classes), float(random.integers(2))) for key in readings}
        mine, theirs = (
            table.in_hindsight.realised(np.arange(len(table.classes)), amounts) for table in (first, second)
        )
        if np.isfinite(mine).all() and np.isfinite(theirs).all():
            yield mine, theirs


def _sometimes_best(gains: FloatMatrix) -> list[int]:
    """Of identical actions, only the first is ever taken."""
    distinct = np.sort(np.unique(gains, axis=1, return_index=True)[1])
    never = never_best(gains[:, distinct]) if len(distinct) > 1 else []
    return [int(action) for action in np.delete(distinct, never)]


def _same_regions(mine: FloatMatrix, theirs: FloatMatrix) -> bool:
    """Whether, wherever one of my actions is best, no other beats it in their table."""
    from scipy.optimize import linprog

    classes, actions = mine.shape
    for action in range(actions):
        region = {
            "A_ub": (mine - mine[:, [action]]).T,
            "b_ub": np.zeros(actions),
            "A_eq": np.ones((1, classes)),
            "b_eq": [1],
        }
        if any(linprog(theirs[:, action] - rival, **region).fun < -_NOTHING for rival in theirs.T):
            return False
    return True
