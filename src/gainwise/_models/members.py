"""The models that a method puts forward, each with what it said of cases that it had not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Protocol, TypeVar

from gainwise._base.arrays import Rows
from gainwise._base.notes import progress
from gainwise._base.threads import in_threads
from gainwise._models.additive.counting import Counts, count, counted_model, counting_bins
from gainwise._models.additive.fitting import fit_additive
from gainwise._models.additive.monotone import fit_monotone
from gainwise._models.binning.bins import Bins
from gainwise._models.binning.placement import Binned, binned
from gainwise._models.boosting.growing import PLENTIFUL, boost, growths_for, load_lightgbm
from gainwise._models.directions import refitted
from gainwise._models.folds import Fold
from gainwise._models.model import Model
from gainwise._models.network.training import MOST_SIGNALS, signals_of, train_network
from gainwise._models.sample import Sample
from gainwise._models.screening import screened

T = TypeVar("T")

NAMES = {
    "naive": "naive Bayes",
    "table": "the full table",
    "additive": "an additive model",
    "boosted": "boosted trees",
    "network": "a small network",
    "score": "the score",
}
# With fewer cases than this, `auto` tries neither trees nor a network: they would add nothing to the additive model.
_FEWEST_FOR_TREES = 50


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    folds: Sequence[Model]
    final: Callable[[], Model]  # trains on every case


class AllCases(Protocol):
    """More cases than the sample holds, in the same folds. Only these two kinds of member gain much from them."""

    def counted(self, name: str, columns: tuple[Bins, ...], *, cells: bool) -> Member: ...

    def boosted(self, name: str, data: Binned, plan: Sequence[Fold], seed: int) -> Member: ...


def members_for(method: str, sample: Sample, plan: Sequence[Fold], seed: int, more: AllCases | None) -> list[Member]:
    size = len(sample) * len(sample.features)

    def member(name: str, fit: Callable[[T], Model], part: Callable[[int], T], whole: T) -> Member:
        models: list[Model] = []
        for model in in_threads(lambda k: fit(part(k)), range(len(plan)), size=size):
            models.append(model)
            progress(f"Fitting {NAMES[name]}", len(models), len(plan))
        return Member(NAMES[name], models, cache(lambda: fit(whole)))

    def counted(part: Sample) -> Model:
        return counted_model(*counts_of(part, cells=method == "table"))

    if more is not None and method in ("naive", "table"):
        columns = tuple(counting_bins(feature, every_value=method == "table") for feature in sample.features)
        return [more.counted(NAMES[method], columns, cells=method == "table")]
    if method in ("naive", "table", "score"):
        fit = fit_monotone if method == "score" else counted
        return [member(method, fit, lambda k: sample.take(plan[k].training), sample)]
    with_trees = method == "boosted" or (method == "auto" and len(sample) >= _FEWEST_FOR_TREES)
    if with_trees:
        load_lightgbm()  # if it fails, better before the other work
    progress("Placing bins")
    trainings: list[Rows] = [slice(None), *(fold.training for fold in plan)]
    whole, *parts = in_threads(lambda rows: binned(sample.take(rows)), trainings, size=size)
    members = []
    if method != "boosted":
        members.append(member("additive", partial(refitted, fit_additive), parts.__getitem__, whole))

    if more is not None and with_trees:
        return [*members, more.boosted(NAMES["boosted"], whole, plan, seed)]

    held = [sample.take(fold.held) for fold in plan]
    strong, *strong_parts = map(screened, (whole, *parts)) if with_trees else (whole,)
    for at, growth in enumerate(growths_for(whole, seed, in_blend=method == "auto") if with_trees else ()):
        # The random trees then have only what the additive model misses left to learn.
        starts = [*members[0].folds, members[0].final()] if at and method == "auto" else []
        members.append(Member(NAMES["boosted"], *boost(strong, strong_parts, held, plan, growth, starts)))
    if method == "auto" and with_trees and len(sample) < PLENTIFUL and 2 <= len(signals_of(whole)) <= MOST_SIGNALS:
        members.append(Member(NAMES["network"], *train_network(whole, parts, held, plan, seed)))
    return members


def counts_of(sample: Sample, *, cells: bool) -> tuple[tuple[Bins, ...], Counts]:
    columns = tuple(counting_bins(feature, every_value=cells) for feature in sample.features)
    return columns, count(columns, sample.codes(columns), sample.truth, sample.weights, sample.class_count, cells=cells)
