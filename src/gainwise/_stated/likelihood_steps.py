"""The working that leads from several tests, or from normal curves, to each measurement's likelihood."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import product
from statistics import NormalDist

from gainwise._base.text import number
from gainwise._stated.arithmetic import factor, products, result, term
from gainwise._stated.combinations import best_at, ratio_edges
from gainwise._stated.evidence import DiscreteTest, NormalTest
from gainwise._stated.listing import Listing, digits_for
from gainwise._stated.normal import Ranges
from gainwise._stated.problem import Problem
from gainwise._stated.simplex import ONE, ZERO
from gainwise._stated.solver import OptimalRule

_INDEPENDENT = "The tests are independent given the class, so P(d | c) is the product of each result's P(result | c)."
_MOST_EXAMPLES = 4


def multiplied(problem: Problem, listing: Listing) -> Iterator[str]:
    yield _INDEPENDENT
    for c, name in enumerate(problem.table.classes):
        by_measurement = product(*(test.likelihood[c] for test in problem.evidence.discrete))
        for measurement, chances, value in zip(listing.names, by_measurement, listing.likelihood[c], strict=True):
            yield f"  P({measurement} | {name}) = {' x '.join(map(factor, chances))} = {term(value)}"


def examples(problem: Problem, best: OptimalRule) -> tuple[Listing, list[str]]:
    """A few cases to work through, each with one class's likeliest results, and the lines that introduce them."""
    classes = problem.table.classes
    tests = problem.evidence.tests
    lines = ["There are too many combinations of results to show, so steps 1 to 3 work through some likely ones."]
    lines.append(_INDEPENDENT + (" For a continuous measurement that is a density." if problem.evidence.normal else ""))
    names = [f"case {at + 1}" for at in range(min(len(classes), _MOST_EXAMPLES))]
    likelihoods = []
    for true_class, case in enumerate(names):
        results, by_test = zip(*(_likeliest(test, true_class) for test in tests), strict=True)
        lines.append(f"  {case}: {', '.join(results)}")
        likelihoods.append([math.prod(chances, start=ONE) for chances in zip(*by_test, strict=True)])
        for name, chances, value in zip(classes, zip(*by_test, strict=True), likelihoods[-1], strict=True):
            lines.append(f"  P({case} | {name}) = {' x '.join(map(factor, chances))} = {term(value)}")
    rule = [[ZERO] * len(problem.table.actions) for _ in names]
    for chances_of_actions, likelihood in zip(rule, likelihoods, strict=True):
        for share, payoffs in best.mixture:
            chances_of_actions[best_at(payoffs, *likelihood)] += share
    return Listing(names, list(zip(*likelihoods, strict=True)), rule), lines


def normal_working(problem: Problem, best: OptimalRule, listing: Listing, ranges: Ranges) -> Iterator[str]:
    table = problem.table
    test = problem.evidence.normal[0]
    digits = digits_for(problem)
    yield f"With x for {test.name}, its density in a class is p(x | c) = exp(-((x - mean) / sd)^2 / 2) / (sd x 2.5066)."
    for name, mean, deviation in zip(table.classes, test.means, test.deviations, strict=True):
        yield f"  {name}: mean {term(mean)}, sd {term(deviation)}"
    results = problem.evidence.combinations()
    discrete = problem.evidence.discrete
    # [class][combination]: each discrete result's probability
    others = [list(product(*(test.likelihood[c] for test in discrete))) for c in range(len(table.classes))]
    if discrete:
        yield _INDEPENDENT
    if len(table.classes) == 2:
        yield from _equation(problem, best, test)
    for at, low in enumerate(ranges.low.tolist()):
        if math.isfinite(low):
            combination = ranges.combination[at]
            sides = ranges.action[at - 1 : at + 1].tolist()
            yield f"A boundary lies at x = {number(low, digits)}{f', with {results[combination]}' if discrete else ''}:"
            yield from _at_boundary(problem, best, test, low, [other[combination] for other in others], sides)
    yield "Each range is now one measurement d. With Phi for the standard normal distribution function:"
    for c, name in enumerate(table.classes):
        centre = float(test.means[c])
        spread = float(test.deviations[c])
        for d, measurement in enumerate(listing.names):
            low, high = (number((float(ends[d]) - centre) / spread, 5) for ends in (ranges.low, ranges.high))
            area = ("1" if high == "inf" else f"Phi({high})") + ("" if low == "-inf" else f" - Phi({low})")
            chances = [*map(factor, others[c][ranges.combination[d]]), f"({area})" if discrete else area]
            yield f"  P({measurement} | {name}) = {' x '.join(chances)} = {term(listing.likelihood[c][d])}"


def _equation(problem: Problem, best: OptimalRule, test: NormalTest) -> Iterator[str]:
    (first, second) = problem.table.classes
    (m, n) = test.means
    (s, t) = test.deviations
    square = (1 / t**2 - 1 / s**2) / 2
    linear = m / s**2 - n / t**2
    constant = float(n**2 / t**2 - m**2 / s**2) / 2 + math.log(t / s)
    parts = ((float(square), " x^2"), (float(linear), " x"), (constant, ""))
    polynomial = " + ".join(f"{number(value, 6)}{power}" for value, power in parts if value).replace("+ -", "- ")
    yield f"The log likelihood ratio is ln(p(x | {first}) / p(x | {second})) = {polynomial or 0}."
    beside = ", with the other results' added," if problem.evidence.discrete else ""
    for edge in ratio_edges(best.compared):
        if best.report or not all(problem.prior):
            ratio = f"{number(float(edge), 6)}, the ratio that {'minimax' if best.worst_prior else 'the limits'} set"
        else:
            odds = edge * problem.prior[0] / problem.prior[1]
            ratio = f"(v / u) x P({second}) / P({first}) = {products([(odds, problem.prior[1])])} / "
            ratio += f"{factor(problem.prior[0])} = {term(edge)}"
        yield f"  The action changes where that{beside} is ln(t) = {number(math.log(edge), 6)}, for t = {ratio}."
    if not best.report and ratio_edges(best.compared):
        yield f"  Of the two actions there, u is how much better one is in {first}, and v the other in {second}."


def _at_boundary(
    problem: Problem,
    best: OptimalRule,
    test: NormalTest,
    x: float,
    others: list[tuple[Fraction, ...]],
    sides: list[int],
) -> Iterator[str]:
    table = problem.table
    sign = -1 if problem.table.sense == "loss" else 1
    factors = [[p, *rest, density] for p, rest, density in zip(problem.prior, others, _densities(test, x), strict=True)]
    joint = [math.prod(of_class, start=ONE) for of_class in factors]
    if not any(joint):
        yield "  It is so far out that no class ever gives such a value."
        return
    posterior = [part / sum(joint) for part in joint]
    for name, of_class, part, share in zip(table.classes, factors, joint, posterior, strict=True):
        worked = " x ".join(map(factor, of_class))
        yield f"  {name}: prior x likelihood = {worked} = {term(part)}; posterior {term(share)}"
    for side, a in zip(("below", "above"), sides, strict=True):
        terms = products((p, sign * row[a]) for p, row in zip(posterior, problem.gains, strict=True))
        yield f"  {table.actions[a]}, taken {side}: {terms} = {result(sign * problem.expected(posterior)[a])}"
    if not best.report:
        yield "  The two are equally good there."


def _likeliest(test: DiscreteTest | NormalTest, true_class: int) -> tuple[str, Sequence[Fraction]]:
    """One class's likeliest result, and its likelihood in every class."""
    if isinstance(test, NormalTest):
        return f"{test.name} {term(test.means[true_class])}", _densities(test, float(test.means[true_class]))
    at = test.likelihood[true_class].index(max(test.likelihood[true_class]))
    return f"{test.name} {test.results[at]}", [row[at] for row in test.likelihood]


def _densities(test: NormalTest, x: float) -> list[Fraction]:
    curves = (NormalDist(float(mean), float(sd)) for mean, sd in zip(test.means, test.deviations, strict=True))
    return [Fraction(curve.pdf(x)) for curve in curves]
