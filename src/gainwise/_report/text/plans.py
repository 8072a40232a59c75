"""Plans of tests, in sentences, outlines and small tables."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from gainwise._base.errors import listed, quoted
from gainwise._base.text import counted, number, of_interest, percent
from gainwise._core.gains import GainTable
from gainwise._core.price_list import PriceList
from gainwise._core.rational import brief, readable
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.testing import Route, TestingFigures
from gainwise._explain.next_test import Advice
from gainwise._policies.sequential.planner import Plan
from gainwise._policies.sequential.steps import Branching, PlanStep, PlanSteps
from gainwise._report.blocks import Block, Flow, Grid
from gainwise._report.text.money import total_sentences
from gainwise._stated.plan import PlanFigures

_MOST_BOXES = 13
_MOST_IF_WHOLE = 17
_MOST_STEPS = 2_000
_MOST_OPTIONS = 8
_BASELINES = ("no test", "every test", "the best fixed set")


def exact_plan_brief(solved: PlanFigures) -> list[Block]:
    return [
        " ".join(exact_plan_sentences(solved)),
        *outline_blocks(solved._chart),
        exact_comparison(solved),
        solved._table.sentence(),
    ]


def exact_plan_blocks(solved: PlanFigures) -> list[Block]:
    table = solved._table
    rates = [
        [name, *(percent(float(share / whole)) if whole else "undefined" for share in row.values())]
        for (name, row), whole in zip(solved.confusion.items(), solved._prior, strict=True)
    ]
    return [
        " ".join(exact_plan_sentences(solved)),
        *outline_blocks(solved._chart, full=True),
        exact_comparison(solved),
        prices_grid(solved._prices, {name: float(share) for name, share in solved.tests.items()}),
        Grid("Rates: share of each class", ["true class", *table.actions], rates),
        table.sentence(),
    ]


def exact_plan_sentences(solved: PlanFigures) -> list[str]:
    table = solved._table
    first = solved._steps[0]
    gain = solved.expected_gain
    earns = f"{table.verb} {table.units.label(readable(-gain if table.sense == 'loss' else gain))}"
    if not any(solved.tests.values()):
        action = (
            f"The best action is {quoted(first.action)}, which" if first.test is None else "Acting on what is known"
        )
        return ["No test is worth its price.", f"{action} {earns} a case."]
    start = f"Start with {quoted(first.test)}." if not first.known else "The first test depends on what is known."
    result = f"The plan {earns} a case, {_with_prices(table, float(solved.test_cost))}."
    return [start, result, *total_sentences(table, float(gain))]


def _with_prices(table: GainTable, cost: float) -> str:
    return (
        f"{'of which' if table.sense == 'loss' else 'after'} {number(cost)} {'is ' * (table.sense == 'loss')}for tests"
    )


def exact_comparison(solved: PlanFigures) -> Grid:
    table = solved._table
    names = ["this plan", *_named([baseline.tests for baseline in solved._baselines])]
    gains = [solved.expected_gain, *(baseline.gain for baseline in solved._baselines)]
    rows = [[name, number(table.in_sense(float(gain)), 5)] for name, gain in zip(names, gains, strict=True)]
    return Grid(f"{table.sense.capitalize()} per case, with the tests' prices", ["", table.sense], rows)


def _named(sets: Sequence[Sequence[str]]) -> list[str]:
    runs = [(name, len(list(run))) for name, run in groupby(sets[-1])]
    members = listed(name if count == 1 else f"{name} x {count}" for name, count in runs) or "no test"
    return [*_BASELINES[:-1], f"{_BASELINES[-1]} ({members})"]


def step_words(step: PlanStep) -> str:
    return str(step.action) if step.test is None else f"{'look at' if step.known else 'order'} {step.test}"


def risk_words(plan: PlanSteps, step: PlanStep) -> str:
    """The rarer of two classes' probability, or the likeliest of more."""
    posterior = step.posterior
    c = of_interest(plan.prior) if len(posterior) == 2 else posterior.index(max(posterior))
    return f"{plan.table.classes[c]} {percent(posterior[c])}"


def flow_of(plan: PlanSteps) -> Flow:
    """The likeliest paths. The others end with the number of a step in `step_blocks`."""

    def flow(node: Branching, answer: str) -> Flow:
        step = node.step
        is_cut = step.test is not None and not node.branches
        return Flow(
            answer=answer,
            text=f"{step_words(step)}, at step {plan.numbers[node.at]}" if is_cut else step_words(step),
            detail=f"{percent(node.share)} of cases; {risk_words(plan, step)}",
            action=plan.table.actions.index(step.action) if step.test is None else None,
            branches=[flow(branch, f"{step.test} {branch.result}:") for branch in node.branches],
        )

    return flow(_shown(plan), "")


def _shown(plan: PlanSteps) -> Branching:
    """A plan that is only a little too long is shown whole."""
    whole = plan.unfolded(_MOST_IF_WHOLE)
    return plan.unfolded(_MOST_BOXES) if whole.is_cut_short else whole


def is_cut_short(plan: PlanSteps) -> bool:
    return _shown(plan).is_cut_short


def outline_blocks(plan: PlanSteps, *, full: bool = False) -> list[Block]:
    blocks: list[Block] = [flow_of(plan).as_lines()]
    if not is_cut_short(plan):
        return blocks
    return [
        *blocks,
        *(step_blocks(plan) if full else ["To go on from a numbered step, add --full or read the report."]),
    ]


def step_blocks(plan: PlanSteps) -> list[Block]:
    def onward(at: int) -> str:
        return f"step {plan.numbers[at]}" if at in plan.numbers else str(plan.steps[at].action)

    by_number = {number: plan.steps[at] for at, number in plan.numbers.items()}
    rows = [
        [number, step_words(step), "; ".join(f"{result}: {onward(to)}" for result, _, to in step.results)]
        for number, step in sorted(by_number.items())[:_MOST_STEPS]
    ]
    rest = f"These are the first {len(rows):,} of {len(by_number):,} steps. For the others, use explain."
    return [Grid("Every step of the plan", ["step", "test", "then"], rows), *[rest] * (len(rows) < len(by_number))]


def routes_flow(routes: Sequence[Route], table: GainTable) -> Flow:
    """The commonest routes that cases took, as a tree of their tests."""

    def flow(some: Sequence[Route], depth: int) -> Flow:
        onward: dict[str, list[Route]] = {}
        ends = []
        for route in some:
            if len(route.tests) > depth:
                onward.setdefault(route.tests[depth], []).append(route)
            else:
                text = f"{'further tests, then ' * route.goes_on}{table.actions[route.action]}"
                ends.append(Flow("", text, f"{percent(route.share)} of cases", route.action))
        branches = [*ends, *(flow(further, depth + 1) for further in onward.values())]
        tests = some[0].tests[:depth]
        share = sum(route.share for route in routes if route.tests[:depth] == tests)
        return (
            Flow("", f"order {tests[-1]}", f"{percent(share)} of cases", None, branches)
            if tests
            else (Flow("", "start", "", None, branches))
        )

    charts = (flow(routes[:count], 0) for count in range(len(routes), 0, -1))
    root = next(chart for chart in charts if len(chart.as_lines().lines) <= _MOST_BOXES)
    return root.branches[0] if len(root.branches) == 1 else root


def prices_grid(prices: PriceList, shares: Mapping[str, float] | None = None) -> Grid:
    columns = {"price": [brief(test.price) for test in prices.tests]}
    if prices.setups:
        columns["set-up, paid once"] = [
            "" if test.setup is None else f"{test.setup} ({brief(test.setup_price)})" for test in prices.tests
        ]
    if shares is not None:
        columns["cases that get it"] = [percent(shares[name]) for name in prices.names]
    return Grid("Tests", ["test", *columns], [list(row) for row in zip(prices.names, *columns.values(), strict=True)])


def spending_sentence(testing: TestingFigures, table: GainTable, under: str = "") -> str:
    """What the tests cost, and whether they clearly paid."""
    if not any(testing.shares.values()):
        return "It ordered no test."
    nothing = testing.baselines[0]
    verdict = {1: "clearly pays", 0: "may not pay: the difference could be chance", -1: "did not pay"}
    return (
        f"The tests' prices are counted in, and come to {table.money(testing.cost)} a case{under}. "
        f"With no test it {table.earns(nothing.gain)}, so testing {verdict[nothing.advantage._side]}."
    )


def testing_grids(testing: TestingFigures, table: GainTable, gain: Interval) -> list[Grid]:
    names = _named([baseline.tests for baseline in testing.baselines])
    rows = [["this plan", number(table.in_sense(gain.value)), ""]]
    rows += [
        [name, number(table.in_sense(baseline.gain)), str(baseline.advantage)]
        for name, baseline in zip(names, testing.baselines, strict=True)
    ]
    header = ["", table.sense, "the plan is better by"]
    shares = [[name, percent(share)] for name, share in sorted(testing.shares.items(), key=lambda pair: -pair[1])]
    return [
        Grid(f"Ways of testing: {table.sense} per case, with the tests' prices", header, rows),
        Grid("Tests", ["test", "cases that get it"], shares),
    ]


def plan_sentence(plan: Plan) -> str:
    panel = listed(quoted(plan.prices.names[at]) for at in plan.panel)
    return {
        "none": "The rule orders no test: on these cases, none could be shown to be worth its price.",
        "panel": f"The rule orders the same tests for every case ({panel}): in validation that beat choosing by case.",
    }.get(plan.kind, "The rule orders tests one at a time, and stops when no more would pay.")


def next_tests_sentence(waiting: Mapping[str, int], cases: int) -> str:
    if not (count := sum(waiting.values())):
        return "No case needs a further test."
    tests = listed(
        f"{name} {number_waiting:,}" for name, number_waiting in sorted(waiting.items(), key=lambda tests: -tests[1])
    )
    return (
        f"Of {counted(cases, 'case')}, {count:,} should first get the test in next_test ({tests}). "
        "For those, the action is only the best if no more is measured."
    )


def advice_sentences(advice: Advice, plan: Plan) -> list[str]:
    if advice.next_test is None:
        if plan.kind == "none":
            return [plan_sentence(plan)]
        return ["Stop: no further test is worth its price." if advice.options else "Every test is done."]
    best = advice.options[0]
    order = f"Order {quoted(advice.next_test)} next."
    if best.net is None:
        return [order, plan_sentence(plan)]
    sentences = [
        order,
        f"With any tests that follow it, it is expected to be worth {number(best.net)} more than acting now, "
        f"after its price of {number(best.price)} and theirs.",
    ]
    if best.alone is not None and best.alone <= best.price:
        sentences.append("It would not pay by itself: its result shows which further test is needed, or adds to it.")
    return sentences


def advice_grids(advice: Advice) -> list[Block]:
    rows = [
        [
            option.test,
            number(option.price),
            *("-" if x is None else number(round(x, 9)) for x in (option.alone, option.net)),
        ]
        for option in advice.options[:_MOST_OPTIONS]
    ]
    header = ["test", "price", "worth alone", "net worth, with later tests"]
    sequels = [
        [
            sequel.results,
            percent(sequel.chance),
            sequel.action if sequel.next_test is None else f"order {sequel.next_test}",
        ]
        for sequel in advice.sequels
    ]
    grids = [
        Grid(f"What {quoted(advice.next_test)} may show", ["result", "chance", "then"], sequels),
        Grid("Tests not done" + (f" (the best {len(rows)})" if len(rows) < len(advice.options) else ""), header, rows),
    ]
    return [grid for grid in grids if grid.rows]
