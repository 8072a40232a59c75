"""A solution in plain sentences and small tables."""

import math
from collections.abc import Iterator
from fractions import Fraction

from gainwise._base.errors import listed, quoted
from gainwise._base.text import counted, number, percent
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label
from gainwise._core.limit_report import LimitReport
from gainwise._core.rational import readable
from gainwise._report.blocks import Block, Grid, Lines
from gainwise._report.text.money import total_sentences
from gainwise._report.text.policy import limit_blocks, limit_sentences, range_blocks
from gainwise._report.text.stated_knowledge import evidence_grid
from gainwise._stated.outcomes import OutcomeFigures
from gainwise._stated.solution import Named, Number, SolutionFigures, Thresholds

MOST_COMBINATIONS = 32
_MOST_BRIEF = 10
_MOST_ROC_POINTS = 20
_LONGEST = 10**20


def solution_brief(solution: SolutionFigures) -> list[Block]:
    """One screen. The arithmetic refers to every table, so asking for it brings them too."""
    if solution.steps:
        return solution_blocks(solution)
    problem = solution._problem
    rule = rule_in_full(solution)
    if len(solution.rule) > _MOST_BRIEF:
        rule = (
            [rule[0].first(_MOST_BRIEF)]
            if problem.evidence.is_table and isinstance(rule[0], Grid)
            else [_rule_in_words(solution)]
        )
    elif isinstance(grid := rule[0], Grid) and len(problem.evidence.tests) > 1:
        rule = [Grid("The rule", grid.header[:2], [row[:2] for row in grid.rows]), *rule[1:]]
    limits = [] if problem.detects else limit_sentences(solution._report, problem.table)
    return [
        " ".join([conclusion(solution), footing(solution)]).strip(),
        *rule,
        rates_grid(solution).first(_MOST_BRIEF),
        *filter(None, [" ".join([*limits, *([] if problem.detects else [problem.table.sentence()])])]),
    ]


def given_grids(solution: SolutionFigures) -> list[Grid]:
    evidence = solution._problem.evidence
    classes = solution._problem.table.classes
    if evidence.as_given is None:
        return [evidence_grid(evidence, classes)]
    kind, cells = evidence.as_given
    what = {"joint": "P(class, measurement)", "likelihood": "P(measurement | class)"}.get(kind, kind)
    names = evidence.discrete[0].results
    rows = [[name, *map(shown, column)] for name, column in zip(names, zip(*cells, strict=True), strict=True)]
    return [Grid(f"What was given: {what}", ["measurement", *classes], rows)]


def solution_blocks(solution: SolutionFigures) -> list[Block]:
    problem = solution._problem
    limits = solution._report
    steps = solution.steps
    table = problem.table
    evidence = problem.evidence
    blocks: list[Block] = [conclusion(solution), *filter(None, [footing(solution)]), *rule_in_full(solution)]
    if has_shares(solution):
        blocks.append(confusion_grid(solution))
    blocks.append(rates_grid(solution))
    if solution.thresholds:
        blocks.append(_thresholds(solution.thresholds, table))
    if solution.versus and has_shares(solution):
        blocks.append(_by_class("The given rule's confusion matrix", solution.versus.confusion, table))
    if solution.rule and not evidence.normal and solution.roc:
        many = f"The ROC curve has {len(solution.roc):,} points; --json and --report hold them."
        blocks.append(roc_grid(solution) if len(solution.roc) <= _MOST_ROC_POINTS else many)
    blocks += [] if problem.detects else limit_blocks(limits)
    blocks += range_blocks(LimitReport(ranges=solution._ranges))
    blocks += given_grids(solution)
    return [*blocks, *([Lines(steps)] if steps else ()), *([] if problem.detects else [table.sentence()])]


def confusion_grid(solution: SolutionFigures) -> Grid:
    return _by_class("Confusion matrix: P(class, action)", solution.confusion, solution._problem.table)


def rates_grid(solution: SolutionFigures) -> Grid:
    return _by_class("Rates: P(action | class)", solution.class_rates, solution._problem.table)


def shown(value: Number) -> str:
    """Exact where that is short. A fraction may have more digits than Python will write."""
    if isinstance(value, Fraction) and value.denominator < _LONGEST:
        return readable(value)
    return "infinite" if value == math.inf else number(float(value), 4)


def has_shares(solution: SolutionFigures) -> bool:
    """Whether the class shares mean something. If not, no figure that rests on them is shown."""
    return solution._problem.prior_known or solution._limits.minimax


def measured(solution: SolutionFigures) -> str:
    evidence = solution._problem.evidence
    return "the measurement" if evidence.is_table else "the test" if len(evidence.tests) == 1 else "the tests"


def conclusion(solution: SolutionFigures) -> str:
    problem = solution._problem
    if problem.detects:
        return " ".join(_detection(solution, *problem.detects))
    return " ".join(_conclusion(solution, problem.table, solution._report))


def footing(solution: SolutionFigures) -> str:
    """What the figures for evidence rest on, and how far they may be off."""
    evidence = solution._problem.evidence
    rough = solution.approximation
    if evidence.is_table:
        return ""
    sentences = ["These figures follow from what was stated, not from cases."]
    if len(evidence.tests) > 1:
        sentences.append("They assume that every test is done, and that the tests are independent given the class.")
    if rough and rough.confidence:
        gain = (
            ""
            if solution._problem.detects
            else f"the {solution._problem.table.sense} by {number(rough.gain_error, 2)}, and "
        )
        sentences.append(
            f"They are approximate, from simulated results: with {percent(rough.confidence)} confidence, they miss "
            f"{gain}a class rate by {number(rough.rate_error, 2)} at most."
        )
    return " ".join(sentences)


def rule_in_full(solution: SolutionFigures) -> list[Block]:
    problem = solution._problem
    limits = solution._report
    if not is_written_out(solution):
        return [_rule_in_words(solution)]
    blocks: list[Block] = [_rule(solution, problem.table)]
    if problem.evidence.normal and has_shares(solution):
        blocks.append("A range's posterior is the mean over its cases. One case's own depends on its value.")
    if solution.ties:
        tied = "; ".join(f"{listed(actions)} for {name}" for name, actions in solution.ties.items())
        where = (
            ", in any mixture" if not limits else " at the worst prior" if limits.worst_prior else " at these prices"
        )
        blocks.append(f"These actions are equally good{where}: {tied}.")
    return blocks


def is_written_out(solution: SolutionFigures) -> bool:
    return solution._problem.evidence.is_table or 0 < len(solution.rule) <= MOST_COMBINATIONS


def roc_grid(solution: SolutionFigures) -> Grid:
    first, second = solution._problem.table.classes
    rows = [
        [
            "(flag nothing)" if point.likelihood_ratio is None else shown(point.likelihood_ratio),
            shown(point.false_positive_rate),
            shown(point.false_negative_rate),
        ]
        for point in solution.roc or ()
    ]
    header = ["ratio at least", f"false positives ({second} flagged)", f"false negatives ({first} missed)"]
    return Grid(
        f"ROC points: flag {quoted(first)} by the likelihood ratio P(d | {first}) / P(d | {second})", header, rows
    )


def detection_sentence(rates: Named, table: GainTable, sought: int, flag: int, *, subject: str) -> str:
    action = table.actions[flag]
    names = (table.classes[sought], table.classes[1 - sought])
    found, wrong = (f"{percent(float(rates[name][action]))} of {quoted(name)} cases" for name in names)
    return f"{subject} gives {quoted(action)} to {found} and {wrong}"


def _detection(solution: SolutionFigures, sought: int, flag: int) -> Iterator[str]:
    table = solution._problem.table
    bound = percent(float(solution._limits.constraints[0].bound))
    yield detection_sentence(solution.class_rates, table, sought, flag, subject="The best rule") + "."
    yield f"No rule that gives it to at most {bound} of {quoted(table.classes[1 - sought])} cases finds more."
    if solution.versus:
        yield detection_sentence(solution.versus.class_rates, table, sought, flag, subject="The given rule") + "."


def _conclusion(solution: SolutionFigures, table: GainTable, limits: LimitReport | None) -> Iterator[str]:
    subject = "best rule" if not limits else "minimax rule" if limits.worst_prior else "best rule within the limits"
    rough = bool(solution.approximation and solution.approximation.confidence)
    yield f"The {subject} {_earns(solution.expected_gain, solution.accuracy, table, 'about ' * rough)}."
    yield from total_sentences(table, float(solution.expected_gain))
    blind = f"Without {measured(solution)}, the {subject} {_earns(solution.gain_without_measurement, None, table)}"
    worth = solution.worth_of_measurement
    verdict = f", so measuring is worth {shown(worth)}" if worth >= 0 else ""
    yield (
        blind + verdict + (", before its own price." if worth > 0 and not solution._problem.evidence.is_table else ".")
    )
    if not limits:
        yield f"Knowing each case's class would be worth {shown(solution.worth_of_knowing_class)}."
    if versus := solution.versus:
        gap = solution.expected_gain - versus.expected_gain
        gap = 0 if solution.approximation and abs(float(gap)) <= solution.approximation.gain_error else gap
        risky = limits and limits.worst_prior
        excuse = (
            "better at these class shares, but not in the worst case" if risky else "better only by breaking a limit"
        )
        verdict = f"{shown(gap)} worse" if gap > 0 else "just as good" if gap == 0 else excuse
        yield f"The given rule {_earns(versus.expected_gain, versus.accuracy, table)}: {verdict}."


def _earns(gain: Number, accuracy: Number | None, table: GainTable, about: str = "") -> str:
    text = f"{table.verb} {about}{table.units.label(shown(-gain if table.sense == 'loss' else gain))} a case"
    return text if accuracy is None else f"{text}, with accuracy {percent(float(accuracy))}"


def _rule(solution: SolutionFigures, table: GainTable) -> Grid:
    classes = table.classes if has_shares(solution) else ()
    rows = []
    for name, mixture in solution.rule.items():
        posterior = solution.posterior[name]
        rows.append([name, _mixture(mixture), *("-" if posterior is None else shown(posterior[c]) for c in classes)])
    title = "The rule, and the posteriors" if classes else "The rule"
    return Grid(title, ["measurement", "action", *(f"P({c} | d)" for c in classes)], rows)


def _rule_in_words(solution: SolutionFigures) -> str:
    table = solution._problem.table
    edges = solution._edges
    where = f"--json lists the rule for all {counted(len(solution.rule), 'measurement')}. " if solution.rule else ""
    where += "To decide cases, save the rule with -o."
    if len(table.classes) > 2:
        aim = "lowest expected loss" if table.sense == "loss" else "highest expected gain"
        prices = ", after prices" if solution._limits else ""
        weigh = "multiply each class's prior by its results' likelihoods"
        return f"The rule: {weigh}, and take the action with the {aim}{prices}. {where}"
    actions = [quoted(action) for action in solution._bands]
    if not edges:
        return f"The rule: {actions[0]}, unless a result rules a class out. {where}"
    bands = "; ".join(f"{action} above {shown(edge)}" for edge, action in zip(edges[::-1], actions[::-1], strict=False))
    lots = (
        " Right at a threshold it draws lots." if len(solution._best.mixture) > 1 and not solution.approximation else ""
    )
    return (
        f"The rule: multiply the results' likelihood ratios for {quoted(table.classes[0])}. "
        f"Take {bands}; otherwise {actions[0]}.{lots} {where}"
    )


def _mixture(chances: dict[Label, Number]) -> str:
    return ", ".join(
        str(a) if p == 1 else f"{a} with probability {shown(p).split()[0]}" for a, p in chances.items() if p
    )


def _by_class(title: str, figures: Named, table: GainTable) -> Grid:
    rows = [[name, *map(shown, row.values())] for name, row in figures.items()]
    return Grid(title, ["true class", *table.actions], rows)


def _thresholds(found: Thresholds, table: GainTable) -> Block:
    if found.posterior is None:
        return f"There is no threshold: {quoted(found.action)} is never worse than another action."
    first, second = table.classes
    tests = {
        f"posterior P({first} | d)": found.posterior,
        f"odds P({first} | d) / P({second} | d)": found.odds,
        f"likelihood ratio P(d | {first}) / P(d | {second})": found.likelihood_ratio,
    }
    rows = [[name, "undefined" if value is None else readable(value)] for name, value in tests.items()]
    return Grid(f"Three forms of one test for taking {quoted(found.action)}", ["statistic", "must exceed"], rows)


def outcome_blocks(best: OutcomeFigures) -> list[Block]:
    sentence = f"The best action is {quoted(best.action)}, with an expected gain of {readable(best.expected_gain)}."
    ties = f" Just as good: {listed(best.tied[1:])}." if best.tied[1:] else ""
    rows = [[action, readable(gain)] for action, gain in best.expected_gains.items()]
    return [
        sentence + ties,
        Grid("Each action", ["action", "expected gain"], rows),
        *([Lines(best.steps)] if best.steps else ()),
    ]
