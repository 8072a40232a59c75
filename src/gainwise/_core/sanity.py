"""Signs that a gain table is not what its author meant."""

from collections.abc import Sequence

import numpy as np

from gainwise._base.arrays import FloatMatrix
from gainwise._core.labels import Label, LabelIndex

_NOTHING = 1e-9
_PROHIBITIVE = 1e6  # times the most that a class loses by its second-best action


# In a table that names these, the welcome action has to be worth more for the harmless class than for the harmful one.
_HARMLESS = {"good", "well", "healthy", "benign", "genuine", "legitimate", "legit", "repaid", "paid", "honest"}
_HARMFUL = {"bad", "ill", "sick", "malignant", "fraud", "fraudulent", "default", "defaulted", "attacker"}
_WELCOME = {"approve", "accept", "allow", "grant", "lend", "discharge"}
_UNWELCOME = {"decline", "reject", "deny", "refuse", "block", "ban", "treat", "admit"}


def is_total(label: Label) -> bool:
    return str(label).strip(" :").casefold() in ("total", "totals", "sum", "grand total")


def regrets(gains: FloatMatrix) -> FloatMatrix:
    """The same decisions on a standard scale: 0 for each class's best action, and -1 for the worst cell."""
    regret: FloatMatrix = gains - gains.max(axis=1, keepdims=True)
    # A penalty that only keeps an action from use would make every other difference look like nothing.
    runner_up = float(np.sort(regret, axis=1)[:, -2].min())
    regret = np.maximum(regret, _PROHIBITIVE * runner_up) if runner_up else regret
    return regret / (-float(regret.min()) or 1.0)


def never_best(gains: FloatMatrix) -> list[int]:
    """The actions that no probabilities make the single best."""
    regret = regrets(gains)
    probes = _probes(len(gains)) @ regret
    ordered = np.sort(probes, axis=1)
    sometimes = set(probes.argmax(axis=1)[ordered[:, -1] - ordered[:, -2] > _NOTHING].tolist())
    sometimes |= {int(row.argmax()) for row in gains if np.count_nonzero(row == row.max()) == 1}
    return [a for a in range(gains.shape[1]) if a not in sometimes and _largest_lead(regret, a) <= _NOTHING]


def _probes(classes: int) -> FloatMatrix:
    """Probabilities that clear most actions without a linear programme: from each class to the centre."""
    steps = np.linspace(0, 1, 41 if classes < 30 else 2)[:, None, None]
    return (steps * np.eye(classes) + (1 - steps) / classes).reshape(-1, classes)


def _largest_lead(gains: FloatMatrix, action: int) -> float:
    """How far ahead of every other action this one can get."""
    leads = gains[:, [action]] - np.delete(gains, action, axis=1)
    if (ceiling := float(leads.max(axis=0).min())) <= 0:
        return ceiling
    from scipy.optimize import linprog

    classes, others = leads.shape
    solved = linprog(
        np.r_[np.zeros(classes), -1.0],
        A_ub=np.c_[-leads.T, np.ones(others)],
        b_ub=np.zeros(others),
        A_eq=np.r_[np.ones(classes), 0.0][None],
        b_eq=[1.0],
        bounds=[(0, 1)] * classes + [(None, None)],
    )
    return -float(solved.fun)


def looks_reversed(classes: Sequence[Label], actions: Sequence[Label], gains: FloatMatrix) -> bool:
    """Whether losses seem to have been given as gains, or gains as losses."""

    def among(labels: Sequence[Label], words: set[str]) -> int | None:
        return next((at for at, label in enumerate(labels) if str(label).strip().casefold() in words), None)

    harmless = among(classes, _HARMLESS)
    harmful = among(classes, _HARMFUL)
    welcome = among(actions, _WELCOME)
    unwelcome = among(actions, _UNWELCOME)
    if None not in (harmless, harmful, welcome, unwelcome):
        leads = gains[:, welcome] - gains[:, unwelcome]
        return bool(leads[harmless] < 0 < leads[harmful])
    index = LabelIndex(actions, "action")
    namesakes = [index.get(name) for name in classes]
    # True and False often say whether to act, and then they do not name the classes 1 and 0.
    if None not in namesakes and isinstance(actions[0], bool) == isinstance(classes[0], bool):
        return all(row[a] == row.min() < row.max() for row, a in zip(gains, namesakes, strict=True))
    # Loss tables are usually written with one zero in each class, for its right action.
    one_zero_each = bool((gains >= 0).all() and ((gains == 0).sum(axis=1) == 1).all())
    different_zeros = len(set(gains.argmin(axis=1).tolist())) > 1
    # Gain tables are usually written with each class's reward on the diagonal.
    rewards = all(row[at] == row.max() for at, row in enumerate(gains[: gains.shape[1]]))
    return one_zero_each and different_zeros and not rewards
