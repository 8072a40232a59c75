"""An exact plan as a rule: its stated knowledge is the source, and the plan is worked out again when first used."""

import numpy as np

from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.text import counted
from gainwise._base.version import __version__
from gainwise._models.stated_knowledge import StatedKnowledge
from gainwise._policies.bayes import BayesPolicy
from gainwise._policies.sequential.planner import Plan
from gainwise._policies.sequential.policy import SequentialPolicy
from gainwise._rule.data import Recipe, RuleData
from gainwise._rule.from_solution import as_floats
from gainwise._stated.plan import PlanFigures


def stated_plan_rule(solved: PlanFigures) -> RuleData:
    table = solved._table
    prices = solved._prices
    tests = solved._evidence.tests
    if again := [quoted(test.name) for test in prices.tests if test.repeats > 1]:
        raise InputError(
            f"A saved rule reads one result of each test, and {listed(again)} can be repeated. "
            "To save it, state each repeat as a test with a name of its own."
        )
    if never := [name for name, share in zip(table.classes, solved._prior, strict=True) if not share]:
        raise InputError(
            f"A rule needs every class to be possible, and {listed(never)} has a share of 0. "
            "Give it a small share, or leave it out."
        )
    source = StatedKnowledge(tuple(map(as_floats, tests)), np.array(solved._prior, dtype=np.float64))
    plan = Plan(prices, "exact", tuple(map(prices.names.index, solved._baselines[-1].tests)))
    description = f"{counted(len(tests), 'stated test')}, taken to be independent given the class"
    promise = (
        f"By what was stated, the plan {table.earns(float(solved.expected_gain))} a case, its tests' prices included. "
        "No cases have validated that."
    )
    recipe = Recipe(None, "stated", description, 0, 0, 0, __version__)
    policy = SequentialPolicy.of(BayesPolicy(table, solved._limits), plan, source.as_mixture(len(prices)))
    return RuleData(source, policy, recipe, notes=(promise,))
