"""A gain table as cuts on a score: the actions in order, what each cut earns, and the best cuts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import Amounts, FloatMatrix, FloatVector, IntMatrix, amounts_at
from gainwise._base.errors import InputError, listed, quoted
from gainwise._core.gains import GainTable
from gainwise._core.kernel import TIE_TOLERANCE, working_scale
from gainwise._core.sanity import never_best
from gainwise._data.roles import read_amounts
from gainwise._evaluation.roc.study import Score, Study


@dataclass(frozen=True, eq=False)
class Stakes:
    table: GainTable
    classes: tuple[int, int]  # the table's rows for the positive and the negative class
    ladder: tuple[int, ...]  # the actions, from the one that suits positive cases most to the one for the unflagged
    amounts: Amounts  # for every row that was given
    gains: tuple[FloatMatrix, ...]  # by class: [case, rung]; a single row where the table has no formulas
    means: FloatVector  # what each rung earns if everybody gets it

    @classmethod
    def of(cls, study: Study, table: GainTable) -> "Stakes":
        classes = classes_in(table, study)
        amounts: Amounts = {}
        gains = [table.constants[[c]] for c in classes]
        slopes = table.constants[list(classes)]
        means = np.array(study.shares) @ slopes
        if table.formulas:
            amounts = _amounts(study, table)
            # [class that the cases have][class imagined for them]: each action's gain for each case
            both = [
                [table.realised(np.full(side.count, c), amounts_at(amounts, side.rows)) for c in classes]
                for side in study.sides
            ]
            weights = [share * side.shares() for share, side in zip(study.shares, study.sides, strict=True)]
            gains = [both[0][0], both[1][1]]
            slopes = weights[0] @ np.array(both[0]) + weights[1] @ np.array(both[1])
            means = weights[0] @ gains[0] + weights[1] @ gains[1]
        ladder = np.argsort(slopes[1] - slopes[0], kind="stable").tolist()
        if len(ladder) > 2 and not table.formulas:
            useless = never_best(table.constants)
            ladder = [a for a in ladder if a not in useless] if len(ladder) - len(useless) > 1 else ladder
        return cls(table, classes, tuple(ladder), amounts, tuple(gain[:, ladder] for gain in gains), means[ladder])

    @property
    def steps(self) -> list[FloatMatrix]:
        """By class: [case, cut], what a case adds by being inside a cut, one rung up, rather than outside it."""
        return [gains[:, :-1] - gains[:, 1:] for gains in self.gains]

    @property
    def tolerance(self) -> float:
        return TIE_TOLERANCE * max(map(working_scale, self.gains))


def classes_in(table: GainTable, study: Study) -> tuple[int, int]:
    require_two_classes(table)
    positive = table.class_index.find(study.positive, "--positive")
    for name in study.negatives:
        table.class_index.find(name, "The outcomes")
    return positive, 1 - positive


def require_two_classes(table: GainTable) -> None:
    if len(table.classes) != 2:
        raise InputError(
            f"{table.source} has {len(table.classes)} classes ({listed(table.classes)}), and a threshold "
            "separates two. For more, use fit --score."
        )


def best_cuts(score: Score, stakes: Stakes) -> tuple[FloatVector, float]:
    """The cuts with the highest gain on the cases, one between each two rungs, and that gain."""
    shares = score.study.shares
    steps = stakes.steps
    if stakes.table.formulas:
        cuts = score.sweep.everywhere().cuts
        added = np.zeros((len(stakes.ladder) - 1, len(cuts)))
        for share, side, keys, step in zip(shares, score.study.sides, score.keys, steps, strict=True):
            places = np.searchsorted(cuts, keys)
            weights = share * side.shares()
            added += np.cumsum([np.bincount(places, weights * column, len(cuts)) for column in step.T], axis=1)
    else:
        worths = np.c_[shares[0] * steps[0][0], shares[1] * steps[1][0]]
        corners = score.sweep.contenders(worths, stakes.tolerance)
        cuts = corners.cuts
        added = worths @ [corners.hits, corners.alarms]
    # A tie goes to the action that the table lists first.
    widest = [upper < lower for upper, lower in zip(stakes.ladder, stakes.ladder[1:], strict=False)]
    chosen = best_places(added[:, None, :], stakes.tolerance, widest)[:, 0]
    return cuts[chosen], float(stakes.means[-1] + added[np.arange(len(chosen)), chosen].sum())


def best_places(added: FloatMatrix, tolerance: float, widest: Sequence[bool] | None = None) -> IntMatrix:
    """For `added[cut, problem, place]`, each cut's place in each problem: in order, and with the highest total.

    Among equal totals a cut takes its first place, or its last where `widest` says so.
    """
    totals = [added[0]]
    for gains in added[1:]:
        totals.append(gains + np.maximum.accumulate(totals[-1], axis=1))
    places = np.empty(added.shape[:2], dtype=np.intp)
    for cut in reversed(range(len(added))):
        total = totals[cut]
        if cut + 1 < len(added):
            total = np.where(np.arange(total.shape[1]) <= places[cut + 1][:, None], total, -np.inf)
        good = total >= total.max(axis=1, keepdims=True) - tolerance
        places[cut] = (
            good.shape[1] - 1 - good[:, ::-1].argmax(axis=1) if widest and widest[cut] else good.argmax(axis=1)
        )
    return places


def _amounts(study: Study, table: GainTable) -> Amounts:
    cases = study.origin.cases
    truth = study.origin.truth
    if cases is None:
        raise InputError(f"There is no table to read the column {quoted(table.columns[0])} from. Pass cases= to roc.")
    if truth is not None and truth in map(cases.find, table.columns):
        raise InputError(f"A formula in {table.source} reads {quoted(truth)}, which is unknown when deciding.")
    return read_amounts(cases, table)
