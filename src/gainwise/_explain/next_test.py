"""Why a plan orders this test, or stops; and how much each result that it has weighed."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from gainwise._base.arrays import Amounts, amounts_at
from gainwise._base.text import name_key
from gainwise._core.inputs import Reading
from gainwise._core.labels import Label
from gainwise._models.binning.bins import FIRST_BIN, Bins
from gainwise._models.source import Encoded
from gainwise._policies.policy import Policy
from gainwise._policies.sequential.planner import Planner


@dataclass(frozen=True)
class Option:
    """A test that is not done yet."""

    test: str
    price: float  # with any set-up that is still to pay
    alone: float | None  # what its result would add if no test could follow, before the price
    net: float | None  # what it and the tests after it add, net of all their prices; None if it was not weighed


@dataclass(frozen=True)
class Sequel:
    """What some results of the next test would lead to."""

    results: str
    chance: float
    next_test: str | None
    action: Label


@dataclass(frozen=True)
class Advice:
    next_test: str | None
    done: tuple[str, ...]
    options: tuple[Option, ...]  # the next test first, then the best
    sequels: tuple[Sequel, ...]


def advice_for(policy: Policy, planner: Planner, encoded: Encoded, amounts: Amounts, chosen: int) -> Advice:
    """For one case, and the test that the runner chose."""
    prices = planner.plan.prices
    done = planner.plan.done(encoded)
    nets = planner.worths(encoded, amounts)[0]
    alone = planner.worths_alone(encoded, amounts)
    costs = prices.further_cost(done)[0]
    single = [len(test.columns) == 1 for test in prices.tests]
    if planner.plan.kind == "learned":
        # The graph has no node for a test that does not pay, so one step stands in for it.
        nets = np.where(np.isinf(nets) & single & (alone <= costs), alone - costs, nets)
        if chosen >= 0 and single[chosen]:
            nets[chosen] = max(nets[chosen], alone[chosen] - costs[chosen])
    options = tuple(
        Option(prices.names[t], float(costs[t]), float(alone[t]) if single[t] else None, _finite(nets[t]))
        for t in sorted(np.flatnonzero(~done[0]).tolist(), key=lambda t: (t != chosen, -nets[t]))
    )
    names = tuple(name for name, is_done in zip(prices.names, done[0], strict=True) if is_done)
    if chosen < 0:
        return Advice(None, names, options, ())
    sequels = _sequels(policy, planner, encoded, amounts, int(prices.first_columns[chosen])) if single[chosen] else ()
    return Advice(prices.names[chosen], names, options, sequels)


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _sequels(policy: Policy, planner: Planner, encoded: Encoded, amounts: Amounts, column: int) -> tuple[Sequel, ...]:
    mixture = planner.mixture
    names = planner.plan.prices.names
    chances = mixture.likelihoods[column] @ mixture.beliefs(encoded)[0]
    possible = np.flatnonzero(chances > 0)
    copies = np.zeros(len(possible), dtype=np.intp)
    imagined = [FIRST_BIN + possible if at == column else codes[copies] for at, codes in enumerate(encoded)]
    tested = {
        Reading(x.name, "missing").key: np.zeros(1)
        for x in policy.inputs
        if name_key(x.name) == name_key(mixture.columns[column].name)
    }
    amounts = amounts_at({**amounts, **tested}, copies)
    tests = planner.next_tests(imagined, amounts)
    actions = policy.choose(mixture.probabilities(imagined), amounts, np.zeros(len(copies)))
    sequels = []
    for (test, action), run in groupby(range(len(possible)), lambda at: (int(tests[at]), int(actions[at]))):
        results = possible[list(run)]
        words = _described(mixture.columns[column], results.tolist())
        sequels.append(
            Sequel(
                words, float(chances[results].sum()), None if test < 0 else names[test], planner.table.actions[action]
            )
        )
    return tuple(sequels)


def _described(bins: Bins, positions: list[int]) -> str:
    if bins.flag and len(positions) == 1 and bins.edges:
        return str(positions[0])
    if bins.kind != "number":
        return ", ".join(bins.describe(FIRST_BIN + at) for at in positions)
    edges = (*bins.edges[max(positions[0] - 1, 0) : positions[0]], *bins.edges[positions[-1] : positions[-1] + 1])
    return Bins(bins.name, "number", edges).describe(FIRST_BIN + bool(positions[0]))
