"""What a case lost on each column, against the best real value of it. A missing value or a special code is not real."""

from collections.abc import Mapping, Sequence

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector
from gainwise._models.binning.bins import FIRST_BIN
from gainwise._models.model import Model
from gainwise._models.terms import Codes

_BACKGROUND = 64  # cases


class Shortfalls:
    """`weights[class, case]` say how each class's score counts toward a case's action."""

    def __init__(self, model: Model, usual: Codes | None, specials: Mapping[str, Sequence[float]]) -> None:
        """`usual` are cases like those of training, among which a column's effect is averaged if it depends on them."""
        self._model = model
        self._real = [
            np.setdiff1d(np.arange(FIRST_BIN, bins.size), bins.of_numbers(np.array(codes, dtype=np.float64)))
            for bins in model.columns
            for codes in [(*bins.specials, *specials.get(bins.name, ()))]
        ]
        form = model.additive_form()
        self._is_additive = form is not None
        self._tables = form.tables if form else _partial_dependence(model, usual)

    def of(self, codes: Codes, weights: FloatMatrix, favoured: int) -> list[FloatVector]:
        """By column: how much weaker the case for the action would be, with the value that best suits that class."""
        model = self._model
        contrast = np.eye(len(model.prior))[favoured] - model.prior
        scores = None if self._is_additive else model.scores(codes)
        found = []
        for at, (table, real) in enumerate(zip(self._tables, self._real, strict=True)):
            if not len(real) or not np.ptp(table, axis=0).any():
                found.append(np.zeros(weights.shape[1]))
                continue
            best = real[(table[real] @ contrast).argmax()]
            if scores is None:
                gaps = (table - table[best]).T.take(codes[at], axis=1)
            else:
                gaps = (scores - model.scores([*codes[:at], np.full_like(codes[at], best), *codes[at + 1 :]])).T
            found.append(np.einsum("kc,kc->c", gaps, weights).clip(0))
        return found

    def could_differ(self, at: int, codes: IntVector, weights: FloatMatrix) -> BoolVector | bool:
        """Of two classes: whether some real value of a column would speak less for each case's action."""
        table, real = self._tables[at], self._real[at]
        if table.shape[1] > 2 or not len(real):
            return True
        odds = table[:, 0] - table[:, 1]
        above, below = odds > odds[real].min(), odds < odds[real].max()
        return np.asarray(np.where(weights[0] > 0, above.take(codes), below.take(codes)))


def _partial_dependence(model: Model, usual: Codes | None) -> list[FloatMatrix]:
    """By column, `[bin, class]`: the mean scores of some cases, were they all in that bin."""
    random = np.random.default_rng(0)
    anywhere = [random.integers(1, x.size, _BACKGROUND, dtype=np.min_scalar_type(x.size)) for x in model.columns]
    background = [codes[:_BACKGROUND] for codes in usual or anywhere]
    tables = []
    for at, bins in enumerate(model.columns):
        swept = [np.tile(codes, bins.size) for codes in background]
        swept[at] = np.arange(bins.size, dtype=swept[at].dtype).repeat(len(background[at]))
        tables.append(model.scores(swept).reshape(bins.size, len(background[at]), -1).mean(axis=1))
    return tables
