"""How each action moves the log odds, given a model of the outcome that pays no heed to the action.

The action enters less its propensity, as in Robinson's partially linear model and the R-learner (Nie and Wager, 2021),
so that neither the baseline risk nor the way in which actions were chosen passes for an effect. Every action has terms
of its own, and those of the one that differs from the rest say what the rest have in common.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector, Rows
from gainwise._base.reuse import reusable
from gainwise._core.calibrator import softmax
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN
from gainwise._models.boosting.forest import Forest
from gainwise._models.effects.boosting import boosted_effect
from gainwise._models.effects.shapes import Shapes
from gainwise._models.effects.single_effects import SingleEffect, common_effect
from gainwise._models.model import Model
from gainwise._models.terms import Codes, Lookup, Split, Tree

# These were chosen on synthetic worlds other than the benchmark's.
_MOST_EFFECTS = 16
_SWEEPS = 4  # before pairs of columns are tried, and again after
_LEAST_EVIDENCE = np.log(3)  # a Bayes factor, without which effects are the same for all
_BASELINE_PRIOR = 0.15  # that an effect grows or shrinks with the baseline's log odds
_ANCHORS = 4  # columns whose effect may depend on a second column
_PAIR_PRIOR = 0.25  # against 1 for single columns
_SMALLEST_PAIR = 0.005  # in log odds; a smaller term is not worth its tree
_TREES_GAIN = {True: 2.0, False: 5.0}  # in log likelihood, by whether effects are known to differ
_RIDGE = 20.0  # cases, in the projection of the baseline's correction


@dataclass(frozen=True, eq=False)
class Experience:
    """Cases with an outcome."""

    columns: Sequence[Shapes]
    baseline: FloatMatrix  # log probabilities by a model that had not seen the case, less their mean over the classes
    taken: IntVector
    propensities: FloatMatrix
    truth: IntVector
    weights: FloatVector  # they add up to the effective number of cases

    def take(self, rows: Rows) -> "Experience":
        columns = [replace(column, codes=column.codes[rows]) for column in self.columns]
        arrays = (self.baseline, self.taken, self.propensities, self.truth, self.weights)
        return Experience(columns, *(array[rows] for array in arrays))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Effects:
    """Each action's scores are `model`'s, plus the baseline's times `mixing`. Outputs run by action, then by class."""

    model: Model
    mixing: FloatMatrix
    modifiers: tuple[str, ...] | None  # the columns with which the effects differ most; None if they do not differ

    def probabilities(self, codes: Codes, baseline: FloatMatrix) -> FloatMatrix:
        """By case, action and class."""
        scores = self.model.scores(codes) + baseline @ self.mixing
        return softmax(scores.reshape(len(scores), -1, len(self.mixing)))


@dataclass(frozen=True, eq=False)
class _Anchor:
    """One column's effect, which a step in another column may scale."""

    block: int
    column: int
    table: FloatVector


@reusable
def fit_effects(cases: Experience) -> Effects:
    search = _EffectSearch(cases)
    search.run()
    if all(effect.log_evidence < _LEAST_EVIDENCE for effect in search.effects):
        search = _EffectSearch(cases, most=0)
    search.anchor()
    search.run()
    return search.result()


class _EffectSearch:
    """A block is one action's effect on one class. Coefficients are by candidate, then by block and anchor."""

    def __init__(self, cases: Experience, most: int = _MOST_EFFECTS) -> None:
        self.cases = cases
        self.effects: list[SingleEffect] = []
        self._most = most
        self._anchors: list[_Anchor] = []
        tried = np.flatnonzero(np.bincount(cases.taken))
        classes = range(cases.baseline.shape[1])
        # Of two actions or two classes, the second says all.
        pairs = [(a, c) for a in tried[len(tried) <= 2 :] for c in classes[len(classes) == 2 :]]
        self._actions, self._classes = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        self._contrasts = (cases.taken[:, None] == self._actions) - cases.propensities[:, self._actions]
        self._starts = np.cumsum([0, *(column.bins.size for column in cases.columns)])
        self._centre = cases.weights @ cases.baseline / cases.weights.sum()
        self._spread = np.sqrt(cases.weights @ (cases.baseline - self._centre) ** 2 / cases.weights.sum()).clip(0.05)
        self._constants = np.zeros(len(pairs))
        self._values = np.zeros(self._contrasts.shape)  # each block's effect on each case

    @cached_property
    def _design(self) -> tuple[Any, Any]:
        """From cases to bins, with the baseline after them; and from those to candidates."""
        from scipy import sparse

        cases = self.cases
        bins = np.column_stack([x.codes + start for x, start in zip(cases.columns, self._starts, strict=False)])
        ends = np.arange(0, bins.size + 1, bins.shape[1])
        binned = sparse.csr_array((np.ones(bins.size), bins.ravel(), ends), shape=(len(bins), self._starts[-1]))
        scaled = sparse.csr_array((cases.baseline - self._centre) / self._spread)
        tables = [*(column.tables for column in cases.columns), np.eye(len(self._centre))]
        return sparse.hstack([binned, scaled], format="csr"), sparse.csr_array(sparse.block_diag(tables))

    def _priors(self) -> FloatMatrix:
        columns = self.cases.columns
        single = np.concatenate([x.priors for x in columns]) / len(columns)
        own_baseline = np.eye(len(self._centre))[:, self._classes] * _BASELINE_PRIOR
        priors = [np.vstack([np.tile(single[:, None], len(self._classes)), own_baseline]) / len(self._classes)]
        for anchor in self._anchors:
            steps = [x.is_step / (x.is_step.sum() or 1) * (at != anchor.column) for at, x in enumerate(columns)]
            paired = np.concatenate([*steps, np.zeros(len(self._centre))]) / len(columns)
            priors.append(paired[:, None] * _PAIR_PRIOR / len(self._anchors))
        return np.hstack(priors)

    def anchor(self) -> None:
        """From here on, the columns with the largest effects may pair with others."""
        found = []
        for at, tables in enumerate(self._tables(self._total())):
            codes = self.cases.columns[at].codes
            sizes = np.sqrt(np.bincount(codes, minlength=len(tables)) @ tables**2 / len(codes))
            found += [(size, _Anchor(b, at, tables[:, b] / size)) for b, size in enumerate(sizes) if size > 0.02]
        self._anchors = [anchor for _, anchor in sorted(found, key=lambda pair: -pair[0])[:_ANCHORS]]
        wider = ((0, 0), (0, len(self._anchors)))
        self.effects = [replace(x, coefficients=np.pad(x.coefficients, wider)) for x in self.effects]

    def run(self) -> None:
        """Each sweep is a Newton step: the likelihood is replaced by its quadratic at the present effects."""
        if not len(self._classes):
            return
        cases = self.cases
        binned, shapes = self._design
        blocks = np.array([*range(len(self._classes)), *(anchor.block for anchor in self._anchors)])
        scales = np.column_stack(
            [np.ones(self._contrasts.shape), *(x.table[cases.columns[x.column].codes] for x in self._anchors)]
        )
        into_blocks = np.eye(len(self._classes))[blocks]
        into_classes = np.eye(len(self._centre))[self._classes]
        multipliers = self._contrasts[:, blocks] * scales
        priors = self._priors()
        squares = binned.power(2).T, shapes.power(2).T
        for _ in range(_SWEEPS):
            chances, residuals = self._fit()
            curvature = (cases.weights[:, None] * chances * (1 - chances))[:, self._classes[blocks]] * multipliers**2
            information = squares[1] @ (squares[0] @ curvature)

            def move(change: FloatMatrix, chances: FloatMatrix = chances, residuals: FloatMatrix = residuals) -> None:
                self._values += change
                moves = (change * self._contrasts) @ into_classes
                moves -= np.einsum("nc,nc->n", chances, moves)[:, None]
                residuals -= cases.weights[:, None] * chances * moves

            for block, total in enumerate(curvature.sum(axis=0)[: len(self._classes)]):
                gradient = residuals[:, self._classes[block]] @ multipliers[:, block] + total * self._constants[block]
                change = (common_effect(gradient, total) - self._constants[block]) * into_blocks[block]
                self._constants += change
                move(change)
            for at in range(self._most):
                if at < len(self.effects):
                    move(-(binned @ (shapes @ self.effects[at].mean) * scales) @ into_blocks)
                gradients = shapes.T @ (binned.T @ (residuals[:, self._classes[blocks]] * multipliers))
                self.effects[at : at + 1] = [effect := SingleEffect.of(gradients, information, priors)]
                move((binned @ (shapes @ effect.mean) * scales) @ into_blocks)
                if effect.log_evidence < 0 and at == len(self.effects) - 1:
                    break

    def _fit(self) -> tuple[FloatMatrix, FloatMatrix]:
        """The probabilities under the action that was taken, and the weighted residuals."""
        cases = self.cases
        scores = self._corrected(by_action := self._by_action(self._values))
        chances = softmax(scores + by_action[np.arange(len(scores)), cases.taken])
        return chances, cases.weights[:, None] * ((cases.truth[:, None] == np.arange(chances.shape[1])) - chances)

    def _boosted(self) -> Iterator[Tree]:
        cases = self.cases
        columns = tuple(column.bins for column in cases.columns)
        for block, (a, c) in enumerate(zip(self._actions.tolist(), self._classes.tolist(), strict=True)):
            chances, residuals = self._fit()
            contrasts = self._contrasts[:, block]
            curvature = cases.weights * chances[:, c] * (1 - chances[:, c]) * contrasts**2
            if trees := boosted_effect(
                cases.columns, residuals[:, c] * contrasts, curvature, _TREES_GAIN[bool(self.effects)]
            ):
                self._values[:, block] += Forest(trees, columns, 1).scores([x.codes for x in cases.columns])[:, 0]
            yield from (replace(tree, true_class=a * len(self._centre) + c) for tree in trees)

    def _by_action(self, by_block: FloatMatrix) -> FloatMatrix:
        found = np.zeros((len(by_block), self.cases.propensities.shape[1], len(self._centre)))
        found[:, self._actions, self._classes] = by_block
        return found

    def _corrected(self, effects: FloatMatrix) -> FloatMatrix:
        """The scores to which the effects are added, so that over the actions that were taken the baseline holds."""
        cases = self.cases
        scores = cases.baseline - np.einsum("na,nac->nc", cases.propensities, effects)
        for _ in range(2):
            chances = softmax(scores[:, None] + effects)
            scores += cases.baseline - np.log(np.einsum("na,nac->nc", cases.propensities, chances).clip(1e-300))
        return np.asarray(scores - scores.mean(axis=1, keepdims=True))

    def _total(self) -> FloatMatrix:
        empty = np.zeros((self._design[1].shape[1], len(self._classes) + len(self._anchors)))
        return sum((effect.mean for effect in self.effects), empty)

    def _tables(self, coefficients: FloatMatrix) -> list[FloatMatrix]:
        """For each column, by bin and block."""
        return np.split(self._design[1] @ coefficients[:, : len(self._classes)], self._starts[1:])[:-1]

    def result(self) -> Effects:
        cases = self.cases
        coefficients = self._total()
        trees = [*self._pairs(coefficients), *self._boosted()]
        classes = len(self._centre)
        slopes = coefficients[-classes:, : len(self._classes)] / self._spread[:, None]
        level, slope, shared = self._projected(self._corrected(self._by_action(self._values)) - cases.baseline)
        mixing = self._by_action(slopes) + (np.eye(classes) + slope)[:, None]
        intercept = self._by_action((self._constants - self._centre @ slopes)[None])[0] + level
        tables = (
            self._by_action(own) + common[:, None]
            for own, common in zip(self._tables(coefficients), shared, strict=True)
        )
        lookups = [Lookup(at, table.reshape(len(table), -1)) for at, table in enumerate(tables)]
        columns = tuple(column.bins for column in cases.columns)
        model = Model(columns, intercept.ravel(), (*lookups, *trees), np.ones(intercept.size))
        named = [anchor.column for anchor in self._anchors] or [tree.splits[0].column for tree in trees[:_ANCHORS]]
        modifiers = tuple(dict.fromkeys(columns[at].name for at in named)) if self.effects or trees else None
        return Effects(model, mixing.reshape(classes, -1), modifiers)

    def _projected(self, correction: FloatMatrix) -> tuple[FloatVector, FloatMatrix, list[FloatMatrix]]:
        """The correction as a constant, a multiple of the baseline and a table for each column, by backfitting.

        A rule then needs no model of how actions used to be chosen.
        """
        cases = self.cases
        regressors = np.column_stack([np.ones(len(correction)), cases.baseline - self._centre])
        inverse = np.linalg.inv(regressors.T @ regressors + _RIDGE * np.diag(np.arange(regressors.shape[1]) > 0))
        line = np.zeros((regressors.shape[1], correction.shape[1]))
        tables = [np.zeros((column.bins.size, correction.shape[1])) for column in cases.columns]
        for _ in range(3):
            line += (step := inverse @ (regressors.T @ correction))
            correction = correction - regressors @ step
            for column, table in zip(cases.columns, tables, strict=True):
                sums = np.column_stack([np.bincount(column.codes, part, len(table)) for part in correction.T])
                table += (step := sums / (np.bincount(column.codes, minlength=len(table)) + _RIDGE)[:, None])
                correction -= step[column.codes]
        return line[0] - self._centre @ line[1:], line[1:], tables

    def _pairs(self, coefficients: FloatMatrix) -> Iterator[Tree]:
        """A step times an anchor's table, as a tree on each side of the step."""
        columns = self.cases.columns
        firsts = np.cumsum([0, *(len(column.priors) for column in columns)])
        for anchor, found in zip(self._anchors, coefficients[:, len(self._classes) :].T, strict=True):
            output = int(self._actions[anchor.block] * len(self._centre) + self._classes[anchor.block])
            for candidate in np.flatnonzero(np.abs(found) > _SMALLEST_PAIR).tolist():
                at = int(firsts.searchsorted(candidate, side="right")) - 1
                step = found[candidate] * columns[at].tables[:, candidate - firsts[at]]
                for value in np.unique(step[step != 0]) if np.ptp(anchor.table) else ():
                    yield _tree(output, columns, (at, step == value), anchor, value * anchor.table)


def _tree(
    output: int, columns: Sequence[Shapes], side: tuple[int, BoolVector], anchor: _Anchor, table: FloatVector
) -> Tree:
    """Zero outside some bins of one column. Within them, a chain of splits looks the anchor's bin up in the table."""
    at, within = side
    column = columns[anchor.column]
    inside = within[columns[at].codes]
    sizes = np.bincount(column.codes[inside], minlength=len(table)) / len(inside)
    if column.bins.kind == "text":
        groups = [np.flatnonzero(table == value) for value in np.unique(table)]
    else:
        groups = np.split(np.arange(len(table)), np.union1d(np.flatnonzero(np.diff(table)) + 1, [FIRST_BIN]))
    last = len(groups) - 1
    # A split can only send a number's lowest bins to the left.
    if columns[at].bins.kind == "text" or within[FIRST_BIN]:
        splits = [_split(at, columns[at], np.flatnonzero(within), 1, ~len(groups))]
    else:
        splits = [_split(at, columns[at], np.flatnonzero(~within), ~len(groups), 1)]
    splits += [_split(anchor.column, column, groups[n], ~n, n + 2 if n < last - 1 else ~last) for n in range(last)]
    shares = (*(float(sizes[group].sum()) for group in groups), float(1 - inside.mean()))
    return Tree(output, tuple(splits), (*(float(table[group[0]]) for group in groups), 0.0), shares)


def _split(at: int, column: Shapes, bins: IntVector, left: int, right: int) -> Split:
    """Of a number, the bins below these go left too."""
    if column.bins.kind == "text":
        return Split(at, MISSING_BIN, tuple(bins.tolist()), left, right)
    return Split(at, max(MISSING_BIN, int(bins.max())), tuple(bins[bins < FIRST_BIN].tolist()), left, right)
