"""Actions that change the outcome: whether the intervals hold, whether no effect passes for one, and the speed."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

import gainwise as gw
from benchmarks.harness import seconds, show
from tests.campaigns import GAINS, by_age, campaign, crossed, fit, no_effect, two_groups

RUNS = 100
CASES = 2_000
# Both actions cost the same, so that luck alone decides between them.
FREE = gw.Gains({"stay": {"none": 100, "offer": 100}, "leave": {"none": 0, "offer": 0}})


def mixed(columns):
    """The risk follows age, as do selective offers, and the effect follows other columns."""
    return (no_effect(columns) + (crossed(columns) + two_groups(columns)) / 2) / 2


def covered(seed, selective):
    offered = by_age if selective else lambda columns: 0.5
    rule = fit(campaign(CASES, seed, mixed, offered), folds=5)
    new = campaign(40_000, 10_000 + seed, mixed, offered)
    gain = new.worth(rule)
    truths = gain, gain - new.earned(new.cases["got"]), np.diff(new.gains.mean(axis=0))[0]
    intervals = rule.validation.gain, rule.validation.advantage, rule.validation.effects["offer"]
    return [interval.low <= truth <= interval.high for interval, truth in zip(intervals, truths, strict=True)]


def claimed(seed):
    """Half of the runs have selective actions."""
    rule = fit(campaign(CASES, seed, no_effect, by_age if seed % 2 else lambda columns: 0.5), gains=FREE, folds=5)
    return "The rule beats" in str(rule)


def main():
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for selective in (False, True):
            held = np.mean(list(pool.map(covered, range(RUNS), [selective] * RUNS)), axis=0)
            for name, share in zip(("gain", "advantage", "effect"), held, strict=True):
                show(f"{'selective' if selective else 'random'} actions: coverage of the {name}", share, at_least=0.93)
        show("no effect: share of runs that claim a lead", np.mean(list(pool.map(claimed, range(RUNS)))), at_most=0.05)
    for name, offered in (("random", lambda columns: 0.5), ("selective", by_age)):
        cases = campaign(50_000, 0, mixed, offered).cases.drop("chance")
        new = campaign(1_000_000, 1).cases
        fits = [lambda x=cases: fit(x, folds=5), lambda x=cases: gw.fit(x.drop("got"), truth="outcome", gains=GAINS)]
        show(f"{name} actions: fit, times a plain fit", seconds(fits[0], 2) / seconds(fits[1], 2), at_most=3)
        ours, plain = (seconds(partial(make().decide, new)) for make in fits)
        show(f"{name} actions: decide, times a plain decide", ours / plain, at_most=2)


if __name__ == "__main__":
    main()
