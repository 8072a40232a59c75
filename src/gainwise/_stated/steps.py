"""The arithmetic behind a solution, written out as a teacher would."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise

from gainwise._stated.arithmetic import factor, products, result, term
from gainwise._stated.combinations import Combinations
from gainwise._stated.likelihood_steps import examples, multiplied, normal_working
from gainwise._stated.listing import Listing
from gainwise._stated.problem import Problem, absent_classes
from gainwise._stated.roc import roc_points
from gainwise._stated.simplex import ZERO, total
from gainwise._stated.solver import OptimalRule

_MOST_WORKED = 64


def working(problem: Problem, best: OptimalRule, listing: Listing | None) -> Iterator[str]:
    table = problem.table
    evidence = problem.evidence
    shares = ", ".join(f"P({name}) = {term(p)}" for name, p in zip(table.classes, problem.prior, strict=True))
    yield f"The prior: {shares}."
    in_full = listing is not None and (evidence.is_table or len(listing.names) <= _MOST_WORKED)
    if listing is None or not in_full:
        listing, lines = examples(problem, best)
        yield from lines
    elif listing.ranges:
        yield from normal_working(problem, best, listing, listing.ranges)
    elif len(evidence.tests) > 1:
        yield from multiplied(problem, listing)
    yield from _choices(problem, best, listing)
    yield from _totals(problem, best, listing if in_full else None)
    two_classes = len(table.classes) == 2 and not absent_classes(evidence)
    if two_classes and in_full and isinstance(problem.space, Combinations):
        yield from _roc(problem, problem.space, listing)


def _choices(problem: Problem, best: OptimalRule, listing: Listing) -> Iterator[str]:
    table = problem.table
    prior = problem.prior
    names = listing.names
    sign, word = (-1, "lowest") if table.sense == "loss" else (1, "highest")
    joints = [listing.joint(prior, d) for d in range(len(names))]
    yield "Step 1. Each class's prior times the likelihood gives the joint probability: P(c, d) = P(c) x P(d | c)."
    for c, name in enumerate(table.classes):
        for d, measurement in enumerate(names):
            product = products([(prior[c], listing.likelihood[c][d])])
            yield f"  P({name}, {measurement}) = {product} = {term(joints[d][c])}"
    posteriors = {d: posterior for d in range(len(names)) if (posterior := listing.posterior(prior, d))}
    yield "Step 2. Bayes' theorem gives the posterior: P(c | d) = P(c, d) / P(d)."
    for d, posterior in posteriors.items():
        evidence = sum(joints[d], ZERO)
        yield f"  P({names[d]}) = {' + '.join(map(term, joints[d]))} = {term(evidence)}"
        for name, part, value in zip(table.classes, joints[d], posterior, strict=True):
            yield f"  P({name} | {names[d]}) = {factor(part)} / {factor(evidence)} = {result(value)}"
    yield f"Step 3. Weigh each action's {table.sense} in each class by the posterior, and take the {word}."
    for d, posterior in posteriors.items():
        for a, (action, value) in enumerate(zip(table.actions, problem.expected(posterior), strict=True)):
            terms = products((p, sign * row[a]) for p, row in zip(posterior, problem.gains, strict=True))
            chance = listing.rule[d][a]
            mark = "" if not chance else "  <- chosen" if chance == 1 else f"  <- chosen {term(chance)} of the time"
            yield f"  {names[d]}, {action}: {terms} = {result(sign * value)}{mark}"
    if best.worst_prior is not None:
        yield "  Minimax chooses under the worst prior, and shares out ties so that no class does worse than it must."
    elif best.report:
        yield "  The limits move some choices away from that: first those that lose least for the room they free."


def _totals(problem: Problem, best: OptimalRule, listing: Listing | None) -> Iterator[str]:
    table = problem.table
    sign = -1 if problem.table.sense == "loss" else 1
    yield f"Step 4. Add up P(class, action) x {table.sense} over the confusion matrix."
    cells = zip(problem.weighed(best.rates), problem.gains, strict=True)
    terms = products((p, sign * gain) for row, gains in cells for p, gain in zip(row, gains, strict=True) if p)
    yield f"  expected {table.sense} = {terms} = {result(sign * total(problem.objective, best.rates))}"
    yield "Step 5. Each class's rates: P(a | c) adds up P(d | c) over the measurements that get the action."
    for c, name in enumerate(table.classes):
        for a, action in enumerate(table.actions):
            pairs = zip(listing.likelihood[c], listing.rule, strict=True) if listing else ()
            parts = [term(p) if row[a] == 1 else products([(p, row[a])]) for p, row in pairs if p and row[a]]
            sums = f"{' + '.join(parts)} = " if parts and parts != [term(best.rates[c][a])] else ""
            yield f"  P(action {action} | {name}) = {sums}{result(best.rates[c][a])}"
    yield "Step 6. Compare one action for everyone with knowing each case's class."
    blind = problem.expected(problem.prior)
    perfect = sum(map(max, problem.objective), ZERO)
    for a, action in enumerate(table.actions):
        terms = products((p, sign * row[a]) for p, row in zip(problem.prior, problem.gains, strict=True))
        yield f"  always {action}: {terms} = {result(sign * blind[a])}"
    terms = products((p, sign * max(row)) for p, row in zip(problem.prior, problem.gains, strict=True))
    yield f"  knowing the class: {terms} = {result(sign * perfect)}, which is better by {result(perfect - max(blind))}"


def _roc(problem: Problem, space: Combinations, listing: Listing) -> Iterator[str]:
    first, second = problem.table.classes
    yield f"Step 7. For the ROC curve, flag {first} by falling likelihood ratio, P(d | {first}) / P(d | {second})."
    for name, hits, alarms in zip(listing.names, *listing.likelihood, strict=True):
        if hits or alarms:
            yield f"  {name}: {factor(hits)} / {factor(alarms)} = {result(hits / alarms) if alarms else 'infinite'}"
    points = roc_points(space)
    yield "  flagging nothing: false positives 0, false negatives 1."
    for before, point in pairwise(points):
        old, new = ([Fraction(x.false_positive_rate), Fraction(x.false_negative_rate)] for x in (before, point))
        ratio = term(point.likelihood_ratio) if isinstance(point.likelihood_ratio, Fraction) else "infinite"
        yield (
            f"  down to {ratio}: false positives {term(old[0])} + {term(new[0] - old[0])} = {term(new[0])}, "
            f"false negatives {term(old[1])} - {term(old[1] - new[1])} = {term(new[1])}"
        )
