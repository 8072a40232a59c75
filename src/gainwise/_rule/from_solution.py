"""A solution as a rule: its stated knowledge is the source, and its prices are the policy."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import collecting, note
from gainwise._base.text import counted, percent
from gainwise._base.version import __version__
from gainwise._core.limit_report import LimitReport
from gainwise._data.spellings import MISSING, category_key
from gainwise._models.binning.bins import Bins
from gainwise._models.stated_knowledge import StatedKnowledge, StatedNormal, StatedResults
from gainwise._rule.data import Recipe, RuleData
from gainwise._stated.branches import SavedPolicy, saved_policy
from gainwise._stated.combinations import Combinations
from gainwise._stated.evidence import DiscreteTest, Evidence, NormalTest
from gainwise._stated.listing import chances_by_combination
from gainwise._stated.problem import MEASUREMENT, Problem, absent_classes
from gainwise._stated.simplex import total
from gainwise._stated.solution import SolutionFigures
from gainwise._stated.solver import best_rule
from gainwise._stated.stated_policy import override_figures, range_figures, without_cases


def stated_rule(solution: SolutionFigures) -> RuleData:
    problem = solution._problem
    limits = solution._limits
    evidence = problem.evidence
    classes = problem.table.classes
    prior = problem.prior
    if limits.minimax and not problem.prior_known and not all(prior):
        prior = [Fraction(1, len(classes))] * len(classes)
    if never := [name for c, name in enumerate(classes) if not prior[c] or c in absent_classes(evidence)]:
        raise InputError(
            f"A rule needs every class to be possible, and {listed(never)} has a share of 0. "
            "Give it a small share, or leave it out."
        )
    source = StatedKnowledge(tuple(map(as_floats, evidence.tests)), np.array(prior, dtype=np.float64))
    saved = saved_policy(problem, limits, solution._best, prior)
    with collecting(solution._cautions) as notes:
        note(_promise(problem, saved))
        if not problem.prior_known:
            shares = ", ".join(f"{name} {percent(p)}" for name, p in zip(classes, source.prior, strict=True))
            note(
                f"No prior was stated. The rule's actions need none, but the probabilities and expected gains that "
                f"it reports assume the shares {shares}, and are not any real case's risk."
            )
        if limits and not evidence.is_table:
            note("The limits hold for cases with every result. A case that lacks some is decided at the same prices.")
        _note_other_lots(solution, saved)
    recipe = Recipe(None, "stated", _description(evidence), 0, 0, 0, __version__)
    report = (
        replace(solution._report or LimitReport(), ranges=solution._ranges) if solution._ranges else solution._report
    )
    return RuleData(source, saved.policy, recipe, report, notes=tuple(notes))


def priced_as_stated(rule: RuleData, source: StatedKnowledge) -> RuleData:
    """The rule with its limits priced on its own stated knowledge, which needs no cases."""
    evidence = Evidence(tuple(map(_as_fractions, source.tests)), "the rule")
    problem = Problem.of(rule.table, evidence, _shares(source.prior), None)
    limits = without_cases(rule.table, rule.policy.limits)
    best = best_rule(problem, limits)
    saved = saved_policy(problem, limits, best, problem.prior)
    note(_promise(problem, saved))
    figures = override_figures(problem, limits), range_figures(problem, limits, best)
    return replace(
        rule, policy=saved.policy, report=replace(best.report or LimitReport(), overrides=figures[0], ranges=figures[1])
    )


def _as_fractions(test: StatedResults | StatedNormal) -> DiscreteTest | NormalTest:
    if isinstance(test, StatedResults):
        return DiscreteTest(test.name, test.bins.categories, [*map(_shares, test.likelihood.T)])
    return NormalTest(test.name, *(tuple(map(Fraction, x.tolist())) for x in (test.means, test.deviations)))


def _shares(values: FloatVector) -> list[Fraction]:
    shares = [Fraction(str(value)) for value in values.tolist()]
    whole = sum(shares)
    return [share / whole for share in shares]


def as_floats(test: DiscreteTest | NormalTest) -> StatedResults | StatedNormal:
    if isinstance(test, NormalTest):
        return StatedNormal(test.name, *(np.array(x, dtype=np.float64) for x in (test.means, test.deviations)))
    results = tuple(map(str, test.results))
    keys = set(MISSING)
    for result in results:
        if category_key(result) in keys:
            cause = "as a missing value" if category_key(result) in MISSING else "alike with another"
            raise InputError(f"A rule would read the {test.name} {quoted(result)} {cause}. Give it another name.")
        keys.add(category_key(result))
    return StatedResults(Bins(test.name, "text", categories=results), np.array(test.likelihood, dtype=np.float64).T)


def _description(evidence: Evidence) -> str:
    if evidence.is_table:
        return f"a stated probability table, whose measurement is read from the column {quoted(MEASUREMENT)}"
    several = ", taken to be independent given the class" if len(evidence.tests) > 1 else ""
    return f"{counted(len(evidence.tests), 'stated test')}{several}"


def _promise(problem: Problem, saved: SavedPolicy) -> str:
    table = problem.table
    if problem.detects:
        c, a = problem.detects
        share = percent(float(saved.rates[c][a]))
        does = f"gives {quoted(table.actions[a])} to {share} of {quoted(table.classes[c])} cases"
    elif problem.prior_known:
        does = f"{table.earns(float(total(problem.objective, saved.rates)))} a case"
    else:
        worst = min(total([gains], [rates]) for gains, rates in zip(problem.gains, saved.rates, strict=True))
        does = f"{table.earns(float(worst))} a case at worst"
    complete = "" if len(problem.evidence.tests) == 1 else ", where every result is known"
    return f"By what was stated, the rule {does}{complete}. No cases have validated that."


def _note_other_lots(solution: SolutionFigures, saved: SavedPolicy) -> None:
    """Prices cannot tell apart measurements whose gains and usage are in proportion."""
    listing = solution._listing
    space = solution._problem.space
    if listing and isinstance(space, Combinations):
        rules = zip(listing.names, listing.rule, chances_by_combination(space, saved.mixture), strict=True)
        moved = [
            name
            for name, solved, kept in rules
            if solution.posterior[name] and any(abs(x - y) > 1e-9 for x, y in zip(solved, kept, strict=True))
        ]
        if moved:
            note(f"The saved rule shares out equally good actions in another way at {listed(map(quoted, moved))}.")
