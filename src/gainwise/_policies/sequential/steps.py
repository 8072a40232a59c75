"""A plan written out as steps that a person can follow, and the route that one case took through a plan."""

import heapq
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainwise._base.arrays import FloatVector, IntVector
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label

# A route's first tests are the digits of one whole number, which a float holds exactly.
_BASE = 64
_LONGEST_ROUTE = 8


@dataclass(frozen=True)
class PlanStep:
    """A state that the plan can reach. Steps are shared by the paths that lead to the same results."""

    test: str | None  # None to stop
    action: Label  # the best on stopping here
    posterior: tuple[float, ...]
    results: tuple[tuple[Label, float, int], ...] = ()  # each possible one, its chance, and the next step
    known: bool = False  # the result is there at the start, and costs nothing


@dataclass(eq=False)
class Branching:
    """A step on one path. Where the tree was cut short, a step that orders a test has no branches."""

    at: int
    step: PlanStep
    result: Label | None
    share: float  # of all cases
    branches: list["Branching"]

    @property
    def is_cut_short(self) -> bool:
        return any(x.is_cut_short for x in self.branches) if self.branches else self.step.test is not None


@dataclass(frozen=True, eq=False)
class PlanSteps:
    table: GainTable
    prior: tuple[float, ...]
    steps: tuple[PlanStep, ...]  # each leads only to later ones

    def unfolded(self, most: int) -> Branching:
        """The plan as a tree of at most about so many nodes, the likeliest paths first."""
        root = Branching(0, self.steps[0], None, 1.0, [])
        waiting = [(-1.0, 0, root)]
        count = 1
        while waiting and (count == 1 or count + len(waiting[0][2].step.results) <= most):
            node = heapq.heappop(waiting)[2]
            for result, chance, to in node.step.results:
                node.branches.append(branch := Branching(to, self.steps[to], result, node.share * chance, []))
                count += 1
                if branch.step.results:
                    heapq.heappush(waiting, (-branch.share, count, branch))
        return root

    @cached_property
    def numbers(self) -> dict[int, int]:
        """A number, from 1, for each step that orders a test. Steps from which the plan goes on alike share one."""
        kinds: dict[object, int] = {}
        kind_of = [0] * len(self.steps)
        for at, step in reversed(list(enumerate(self.steps))):
            onward = tuple((result, kind_of[to]) for result, _, to in step.results)
            kind_of[at] = kinds.setdefault((step.test, onward) if onward else (None, step.action), len(kinds))
        numbers: dict[int, int] = {}
        return {
            at: numbers.setdefault(kind_of[at], len(numbers) + 1) for at, step in enumerate(self.steps) if step.results
        }


def with_next_tests(routes: FloatVector, tests: IntVector, done: int) -> FloatVector:
    """Routes of `done` tests, each with one more."""
    return np.asarray(routes + (tests + 1.0) * _BASE**done) if done < _LONGEST_ROUTE else routes


def tests_on(route: int) -> list[int]:
    """In the order in which they were done. A long route has only its first tests."""
    digits = (route // _BASE**place % _BASE for place in range(_LONGEST_ROUTE))
    return [digit - 1 for digit in digits if digit]
