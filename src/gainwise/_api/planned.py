"""`solve --tests`: its options and its result."""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any

from gainwise._api.problems import is_nested, name_of
from gainwise._api.result import Result
from gainwise._api.rule import Rule
from gainwise._base.errors import InputError
from gainwise._base.figures import as_plain
from gainwise._base.notes import notes_dict
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label
from gainwise._core.limits import read_limits
from gainwise._core.priors import Prior, exact_prior
from gainwise._data.cells import read_cells
from gainwise._data.evidence import evidence_in
from gainwise._data.options import NO_OPTIONS, ReadOptions
from gainwise._data.price_list import read_price_list, with_columns_of
from gainwise._data.table import Tabular
from gainwise._evaluation.testing import BASELINES
from gainwise._policies.sequential.steps import Branching
from gainwise._report.blocks import Block
from gainwise._report.charts.flow import plot_flow
from gainwise._report.charts.style import Axes
from gainwise._report.text.plans import exact_plan_blocks, exact_plan_brief
from gainwise._rule.from_plan import stated_plan_rule
from gainwise._stated.evidence import read_evidence
from gainwise._stated.plan import PlanFigures, solve_plan

_MOST_NESTED = 20_000


class PlanSolution(PlanFigures, Result):
    """The best order of tests, and what it earns net of their prices, in exact fractions."""

    @property
    def exact_expected_gain(self) -> str:
        """The fraction as text."""
        gain = self.expected_gain
        return f"{Decimal(gain.numerator)}/{Decimal(gain.denominator)}".removesuffix("/1")

    @cached_property
    def plan(self) -> dict[str, Any]:
        """`{"test": name, "results": {result: plan}}`, or `{"action": name}`. Paths that meet share their plan."""
        built: dict[int, dict[str, Any]] = {}
        for at, step in reversed(list(enumerate(self._steps))):
            results = {result: built[to] for result, _, to in step.results}
            built[at] = {"action": step.action} if step.test is None else {"test": step.test, "results": results}
        return built[0]

    @property
    def baselines(self) -> dict[str, dict[str, Any]]:
        """The `tests` and net `gain` of `no_test`, `every_test` and `best_fixed_set`."""
        pairs = zip(BASELINES, self._baselines, strict=True)
        return {name: {"tests": list(panel.tests), "gain": panel.gain} for name, panel in pairs}

    @property
    def class_rates(self) -> dict[Label, dict[Label, Fraction | None]]:
        """The share of each class that gets each action; None for a class that never occurs."""
        return {
            name: {action: share / whole if whole else None for action, share in row.items()}
            for (name, row), whole in zip(self.confusion.items(), self._prior, strict=True)
        }

    def to_rule(self) -> Rule:
        """A rule to decide with, save and serve. It reads a column for each test, empty until that is done."""
        return Rule(stated_plan_rule(self))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the plan as a flow chart."""
        return plot_flow(self._chart, ax)

    def to_dict(self) -> dict[str, Any]:
        names = ("expected_gain", "exact_expected_gain", "tests", "test_cost", "baselines", "confusion", "class_rates")
        steps = [
            {"action": step.action}
            if step.test is None
            else {"test": step.test, "results": {result: to for result, _, to in step.results}}
            for step in self._steps
        ]
        content = {name: getattr(self, name) for name in names}
        content |= {"plan": _nested(self._chart.unfolded(_MOST_NESTED)), "plan_steps": steps}
        return dict(as_plain(content)) | notes_dict(self.notes)

    def _brief(self) -> list[Block]:
        return exact_plan_brief(self)

    def _blocks(self) -> list[Block]:
        return exact_plan_blocks(self)


def _nested(node: Branching) -> dict[str, Any]:
    if node.step.test is None:
        return {"action": node.step.action}
    return {"test": node.step.test, "results": {branch.result: _nested(branch) for branch in node.branches} or None}


def solve_in_sequence(
    source: Any,
    table: GainTable | None,
    given: str,
    reading: ReadOptions | None,
    tests: Tabular,
    prior: Prior | None,
    overrides: Mapping[str, Any],
    notes: list[str],
) -> PlanSolution:
    if given != "evidence":
        raise InputError("--tests needs each test's own results. State them in a table for --given evidence.")
    if table is None:
        raise InputError("--tests weighs prices against what each action is worth. Give --gains FILE or --losses FILE.")
    if prior is None:
        raise InputError(f"A plan needs the class shares. Add --prior {table.classes[0]}=...")

    name = name_of(source)
    options = reading or NO_OPTIONS
    cells = (
        source if is_nested(source) else evidence_in(read_cells(source, options), table.class_index, options.decimal)
    )
    evidence = read_evidence(cells, table.class_index, name)
    prices = with_columns_of(read_price_list(tests, reading), [test.name for test in evidence.tests], "test", name)
    shares = exact_prior(prior, table.class_index)
    return PlanSolution._of(solve_plan(table, evidence, shares, prices, read_limits(table, **overrides), notes))
