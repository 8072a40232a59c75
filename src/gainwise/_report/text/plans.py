"""Plans of tests, in sentences, outlines and small tables."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from gainwise._base.errors import listed, quoted
from gainwise._base.text import counted, number, of_interest, percent
from gainwise._core.gains import GainTable
from gainwise._core.price_list import PriceList
from gainwise._core.rational import brief, readable
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.testing import TestingFigures
from gainwise._explain.next_test import Advice
from gainwise._policies.sequential.planner import Plan
from gainwise._report.blocks import Block, Grid, Lines
from gainwise._stated.plan import Branching, PlanFigures, PlanStep

_MOST_LINES = 63
_MOST_OPTIONS = 8
_BASELINES = ("no test", "every test", "the best fixed set")


def exact_plan_blocks(solved: PlanFigures) -> list[Block]:
    table = solved._table
    root = solved._unfolded(_MOST_LINES)
    rates = [
        [name, *(percent(float(share / whole)) if whole else "undefined" for share in row.values())]
        for (name, row), whole in zip(solved.confusion.items(), solved._prior, strict=True)
    ]
    return [
        " ".join(exact_plan_sentences(solved)),
        Lines(outline(solved, root)),
        exact_comparison(solved),
        prices_grid(solved._prices, {name: float(share) for name, share in solved.tests.items()}),
        Grid("Rates: share of each class", ["true class", *table.actions], rates),
        table.sentence(),
    ]


def exact_plan_sentences(solved: PlanFigures) -> list[str]:
    table = solved._table
    first = solved._steps[0]
    gain = solved.expected_gain
    earns = f"{'costs' if table.sense == 'loss' else 'earns'} {readable(-gain if table.sense == 'loss' else gain)}"
    if not any(solved.tests.values()):
        action = (
            f"The best action is {quoted(first.action)}, which" if first.test is None else "Acting on what is known"
        )
        return ["No test is worth its price.", f"{action} {earns} a case."]
    start = f"Start with {quoted(first.test)}." if not first.known else "The first test depends on what is known."
    return [start, f"The plan {earns} a case, {_with_prices(table, float(solved.test_cost))}."]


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


def risk_words(solved: PlanFigures, step: PlanStep) -> str:
    """The rarer of two classes' probability, or the likeliest of more."""
    posterior = step.posterior
    c = of_interest(solved._prior) if len(posterior) == 2 else posterior.index(max(posterior))
    return f"{solved._table.classes[c]} {percent(posterior[c])}"


def outline(solved: PlanFigures, root: Branching) -> list[str]:
    def lines(node: Branching, depth: int, test: str | None) -> Iterator[str]:
        reached = "" if test is None else f"{test} {node.result}: "
        more = ", and go on" if node.step.test is not None and not node.branches else ""
        figures = f"{percent(node.share)} of cases; {risk_words(solved, node.step)}"
        yield f"{'  ' * depth}- {reached}{step_words(node.step)}{more}  ({figures})"
        for branch in node.branches:
            yield from lines(branch, depth + 1, node.step.test)

    found = list(lines(root, 0, None))
    cut = ["The rarer paths are cut short. --json has every step, under plan_steps."]
    return found + cut * is_cut_short(root)


def is_cut_short(node: Branching) -> bool:
    return any(map(is_cut_short, node.branches)) if node.branches else node.step.test is not None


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
        f"The tests' prices are counted in, and come to {number(testing.cost)} a case{under}. "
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
    }.get(plan.kind, "The rule orders tests one at a time, and stops when no more would pay. decide gives next_test.")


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
