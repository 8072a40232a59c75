"""A plan in the rule file, and what its tests came to in validation."""

from fractions import Fraction
from typing import Annotated, Literal

from msgspec import Meta

from gainwise._core.gains import GainTable
from gainwise._core.price_list import MOST_MEASURED, PricedTest, PriceList
from gainwise._core.rational import exact
from gainwise._export.storage.record import Record, require
from gainwise._export.storage.source_schema import Position
from gainwise._models.latent.mixture import LatentClasses
from gainwise._models.source import Source
from gainwise._models.stated_knowledge import StatedKnowledge
from gainwise._policies.bayes import BayesPolicy
from gainwise._policies.policy import Policy
from gainwise._policies.sequential.graph import Graph
from gainwise._policies.sequential.induction import Axis, check_size
from gainwise._policies.sequential.planner import Plan
from gainwise._policies.sequential.policy import SequentialPolicy


class PricedTestRecord(Record):
    name: str
    price: str  # an exact fraction
    columns: tuple[str, ...]
    setup: str | None = None
    setup_price: str = "0"


class PlanRecord(Record):
    tests: list[PricedTestRecord]
    kind: Literal["exact", "learned", "panel", "none"]
    panel: tuple[Position, ...]
    nodes: tuple[tuple[Position, tuple[Position, ...]], ...] = ()  # the column, and the node after each result
    entries: tuple[tuple[tuple[Position, ...], tuple[Position, ...]], ...] = ()  # known columns, and their nodes
    learned_from: Position = 0
    margin: Annotated[float, Meta(ge=0, le=1e100)] = 0.0


def plan_record(plan: Plan) -> PlanRecord:
    tests = [PricedTestRecord(x.name, str(x.price), x.columns, x.setup, str(x.setup_price)) for x in plan.prices.tests]
    graph = plan.graph or Graph((), {})
    every = range(len(plan.prices.columns))
    entries = tuple((tuple(at for at in every if known >> at & 1), nodes) for known, nodes in graph.entries.items())
    return PlanRecord(tests, plan.kind, plan.panel, graph.nodes, entries, plan.learned_from, plan.margin)


def with_plan(record: PlanRecord | None, source: Source, policy: Policy) -> Policy:
    if record is None:
        require(not isinstance(source, LatentClasses), "the model of the tests has no plan")
        return policy
    require(isinstance(policy, BayesPolicy), "a plan of tests has to end in the Bayes rule")
    plan = _plan_from(record, source, policy.table)
    return SequentialPolicy.of(policy, plan, source.as_mixture(len(plan.prices)))


def _plan_from(record: PlanRecord, source: Source, table: GainTable) -> Plan:
    prices = PriceList(
        tuple(PricedTest(x.name, _price(x.price), x.columns, x.setup, _price(x.setup_price)) for x in record.tests)
    )
    count = len(prices.columns)
    require(len(set(prices.names)) == len(prices) and all(x.columns for x in prices.tests), "the tests do not fit")
    require(0 < count <= MOST_MEASURED and all(at < len(prices) for at in record.panel), "the plan names no such test")
    if isinstance(source, StatedKnowledge):
        tests = source.discrete
        fits = (
            record.kind == "exact" and len(tests) == len(source.tests) and count == len(prices) and not table.formulas
        )
        require(fits and tuple(test.name for test in tests[:count]) == prices.columns, "the plan and the tests differ")
        check_size([Axis(test.likelihood, 1) for test in tests], max(table.constants.shape), "the plan")
        return Plan(prices, record.kind, record.panel)
    names = tuple(bins.name for bins in source.columns[: source.measured]) if isinstance(source, LatentClasses) else ()
    require(names == prices.columns and record.kind != "exact", "the plan and the model differ in their columns")
    graph = _graph(record, source, len(table.actions)) if isinstance(source, LatentClasses) else None
    graph = graph if record.kind == "learned" else None
    return Plan(prices, record.kind, record.panel, graph, record.learned_from, record.margin)


def _price(text: str) -> Fraction:
    require(0 <= (price := exact(text, "a test's price")) <= 10**100, "a test's price is out of range")
    return price


def _graph(record: PlanRecord, source: LatentClasses, actions: int) -> Graph:
    uses = [0] * actions
    require(len(set(record.nodes)) == len(record.nodes), "a step of the plan stands twice")
    for column, after in record.nodes:
        fits = column < source.measured and len(after) == len(source.likelihoods[column]) and max(after) < len(uses)
        require(fits and not any(uses[node] >> column & 1 for node in after), "the plan's steps do not join up")
        uses.append(1 << column)
        for node in after:
            uses[-1] |= uses[node]
    entries = {}
    for columns, nodes in record.entries:
        require(all(at < source.measured for at in columns), "the plan names a column that is not there")
        entries[known := sum(1 << at for at in set(columns))] = nodes
        require(
            all(actions <= node < len(uses) and not uses[node] & known for node in nodes), "the plan repeats a test"
        )
    return Graph(record.nodes, entries)
