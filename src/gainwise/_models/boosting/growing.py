"""Boosted trees: LightGBM grows them on our bins, and they are copied into our own terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from gainwise._base.arrays import FloatVector, IntVector
from gainwise._base.errors import InputError
from gainwise._base.notes import progress
from gainwise._base.threads import in_threads
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN, Bins
from gainwise._models.binning.placement import Binned, effective_weights
from gainwise._models.boosting.class_boosters import ClassBoosters
from gainwise._models.boosting.from_lightgbm import Coding, copied_trees, neutral_lookups
from gainwise._models.folds import Fold
from gainwise._models.merging import source_bins
from gainwise._models.model import Model
from gainwise._models.sample import Sample
from gainwise._models.stopping import stopping_points
from gainwise._models.terms import MAX_LEAVES, Lookup

_STRIDE = 10  # rounds between looks at the held-out loss
_MOST_ROUNDS = 400
_MOST_TREES = 1_800  # keeps a rule with many classes small and quick
_FEWEST_ROUNDS = 40
_OVERSHOOT = 1.6
_HEAD_START = 0.7
PLENTIFUL = 20_000  # cases
_TREE_CATEGORIES = 250
QUIET = {"verbosity": -1, "num_threads": 1}


def load_lightgbm() -> ModuleType:
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        raise InputError(
            f"Boosted trees need LightGBM, which could not load: {str(error).strip().splitlines()[0][:200]}. "
            "Usually its OpenMP library is missing: run `brew install libomp` on macOS, `apt install libgomp1` on "
            "Debian or Ubuntu, or `dnf install libgomp` on Fedora. Or use --model additive, which needs none."
        ) from error
    library: ModuleType = lightgbm
    return library


@dataclass(frozen=True)
class Growth:
    """How trees are grown. It follows from the sample's size and shape alone."""

    rounds: int
    settings: dict[str, Any]
    overshoot: float = 1.0  # how far it goes on, as a multiple of the rounds with the least held-out loss


def growths_for(data: Binned, seed: int, *, in_blend: bool = False) -> list[Growth]:
    """Trees that take the best cut; and, unless cases are plentiful, larger trees that cut at random.

    The first find sharp thresholds. The second add up to smooth boundaries, which few cases cannot pin down.
    In a blend, whose other members are smooth, the first are grown larger and for longer.
    """
    rows = len(data.outcomes.labels)
    classes = len(data.outcomes.present)
    rate = float(np.clip(0.06 * (rows / 2_000) ** 0.2, 0.06, 0.2))

    def growth(trees: int, rate: float, **settings: Any) -> Growth:
        rounds = int(np.clip(trees // classes, _FEWEST_ROUNDS, _MOST_ROUNDS))
        shared = {
            "learning_rate": min(max(rate, 20 / rounds), 0.3),
            "lambda_l2": 1.0,
            "max_delta_step": 4.0,
            "feature_fraction_bynode": 0.5 if len(data.columns) > 3 else 1.0,
            "min_data_per_group": int(np.clip(rows // 20, 1, 50)),
            "max_bin": 255,
            "min_data_in_bin": 1,
            "feature_pre_filter": False,
            "deterministic": True,
            "force_row_wise": True,
            "seed": seed,
        }
        return Growth(rounds, shared | settings | QUIET)

    leaves = 8 if rows < 1_000 else 16 if rows < 100_000 else MAX_LEAVES
    greedy = growth(_MOST_TREES, rate, num_leaves=leaves, min_data_in_leaf=int(np.clip(rows // 20, 1, 10)))
    if rows >= PLENTIFUL:
        return [greedy]
    if in_blend:
        larger = {"num_leaves": 2 * leaves, "feature_fraction_bynode": 0.8 if len(data.columns) > 3 else 1.0}
        greedy = Growth(greedy.rounds, greedy.settings | larger, _OVERSHOOT)
    # One category against the rest: sorting many weak categories by their outcomes would fit noise.
    at_random = {"extra_trees": True, "max_cat_to_onehot": _TREE_CATEGORIES + 2}
    return [greedy, growth(_MOST_TREES // 2, 1.7 * rate, num_leaves=2 * leaves, min_data_in_leaf=3, **at_random)]


class Grower:
    """One sequence of trees, and its loss on held-out cases. They start from part of an `additive` model, if given."""

    def __init__(self, data: Binned, growth: Growth, held: Sample | None = None, additive: Model | None = None) -> None:
        self._data = data
        self._start = _start_from(None, data)
        self._held_weight = 0.0
        self._booster: Any = None
        self._codings = [coding_of(column.bins, column.sizes) for column in data.columns]
        outcomes = data.outcomes
        lightgbm = load_lightgbm()
        classes = len(outcomes.present)
        if classes < 2 or not any(codes.min() < codes.max() for codes in data.codes):
            return
        aim = {"objective": "multiclass", "num_class": classes} if classes > 2 else {"objective": "binary"}
        self._settings = growth.settings | aim
        signs = [[_sign(bins, true_class) for bins in data.bins] for true_class in outcomes.present]
        directed = bool(np.any(signs))
        self._by_class = directed and classes > 2
        if directed and not self._by_class:
            self._settings |= {"monotone_constraints": signs[1]}
        if not self._by_class:
            self._start = _start_from(additive, data)
        training = self._dataset(data.codes, outcomes.labels, outcomes.weights)
        if self._by_class:
            start = np.log(outcomes.prior[outcomes.present])
            self._booster = ClassBoosters(lightgbm, self._settings, training, signs, start)
        else:
            self._booster = lightgbm.Booster(self._settings, training)
        if held is not None and (known := np.isin(held.truth, outcomes.present)).any():
            held = held.take(known)
            order = np.argsort(outcomes.present)
            labels = order[np.searchsorted(outcomes.present, held.truth, sorter=order)]
            weights = effective_weights(held.truth, held.weights)
            self._booster.add_valid(self._dataset(held.codes(data.bins), labels, weights, training), "held")
            self._held_weight = float(weights.sum())

    def grow(self, rounds: int) -> float:
        """Add trees, and return the total held-out log loss."""
        if self._booster is None:
            return 0.0
        # LightGBM keeps its verbosity for each thread, and would otherwise print from this one.
        load_lightgbm().Dataset(np.zeros((1, 1)), params=QUIET).construct()
        for _ in range(rounds):
            self._booster.update()
        return float(self._booster.eval_valid()[0][2]) * self._held_weight if self._held_weight else 0.0

    def model(self, rounds: int) -> Model:
        data = self._data
        prior = self._data.outcomes.prior
        if self._booster is None:
            return self._start
        classes = data.outcomes.present[1:] if len(data.outcomes.present) == 2 else data.outcomes.present
        if self._by_class:
            texts = zip(self._booster.texts(rounds), classes.tolist(), strict=True)
            trees = [tree for text, true_class in texts for tree in copied_trees(text, self._codings, [true_class])]
        else:
            trees = copied_trees(self._booster.model_to_string(rounds), self._codings, classes.tolist())
        lookups = neutral_lookups(trees, self._codings, len(prior))
        return replace(self._start, terms=(*self._start.terms, *lookups, *trees))

    def _dataset(self, codes: Sequence[IntVector], labels: IntVector, weights: FloatVector, like: Any = None) -> Any:
        outcomes = self._data.outcomes
        values = np.empty((len(labels), len(codes)), dtype=np.float32)
        for column, coding in enumerate(self._codings):
            values[:, column] = coding.values[codes[column]]
        start = self._start.scores(codes)[:, outcomes.present]
        start = start if start.shape[1] > 2 else np.diff(start)
        return load_lightgbm().Dataset(
            values,
            labels,
            weight=None if (weights == 1).all() else weights,
            init_score=None if self._by_class else start.ravel("F"),
            categorical_feature=[column for column, coding in enumerate(self._codings) if coding.categorical],
            reference=like,
            params=self._settings,
        )


def _start_from(additive: Model | None, data: Binned) -> Model:
    """The class shares, moved part of the way toward the additive model, on the trees' own finer bins."""
    prior = data.outcomes.prior
    if additive is None:
        return Model(data.bins, np.log(prior), (), prior)
    lookups = (
        Lookup(x.column, _HEAD_START * x.values[source_bins(data.bins[x.column], additive.columns[x.column])])
        for x in additive.terms
        if isinstance(x, Lookup) and np.count_nonzero(data.columns[x.column].sizes) > 1
    )
    return Model(data.bins, _HEAD_START * additive.intercept + (1 - _HEAD_START) * np.log(prior), tuple(lookups), prior)


def boost(
    whole: Binned,
    parts: Sequence[Binned],
    held: Sequence[Sample],
    folds: Sequence[Fold],
    growth: Growth,
    additive: Sequence[Model] = (),
) -> tuple[list[Model], "Regrowth"]:
    """Each fold's trees, stopped where its inner folds did best; and the way to grow the final ones.

    `additive` are models to start from: each fold's, and then the final one.
    """
    starts: Sequence[Model | None] = additive or [None] * (len(folds) + 1)
    size = len(whole.outcomes.labels) * len(whole.columns)
    growers = list(in_threads(lambda k: Grower(parts[k], growth, held[k], starts[k]), range(len(folds)), size=size))
    growing = [partial(grower.grow, _STRIDE) for grower in growers]
    most = -(-growth.rounds // _STRIDE)
    stops, final = stopping_points(growing, folds, whole, most=most, doing="Growing trees", overshoot=growth.overshoot)
    models = [grower.model(_STRIDE * stop) for grower, stop in zip(growers, stops, strict=True)]
    return models, Regrowth(whole, growth, _STRIDE * final, starts[-1])


@dataclass(frozen=True, eq=False)
class Regrowth:
    data: Binned
    growth: Growth
    rounds: int
    additive: Model | None = None

    def __call__(self) -> Model:
        grower = Grower(self.data, self.growth, None, self.additive)
        for done in range(0, self.rounds, _STRIDE):
            progress("Growing the final trees", done, self.rounds)
            grower.grow(_STRIDE)
        return grower.model(self.rounds)


def _sign(bins: Bins, true_class: int) -> int:
    """Which way a class's trees may go as the column rises."""
    return 0 if bins.favours is None else 1 if bins.favours == true_class else -1


def coding_of(bins: Bins, counts: FloatVector) -> Coding:
    blank = (UNSEEN_BIN,) if counts[MISSING_BIN] else (UNSEEN_BIN, MISSING_BIN)
    if bins.kind != "text":
        values = np.arange(bins.size, dtype=np.float32)
        values[:FIRST_BIN] = np.nan
        return Coding(values, False, blank)
    common = 1 + np.argsort(-counts[1:], kind="stable")[:_TREE_CATEGORIES]
    common = common[counts[common] > 0]
    values = np.full(bins.size, np.nan, dtype=np.float32)
    values[common] = np.arange(len(common))
    return Coding(values, True, blank)
