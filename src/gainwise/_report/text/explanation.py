"""Why one case gets its action, in sentences and small tables."""

import numpy as np

from gainwise._base.errors import listed, quoted
from gainwise._base.text import number, percent
from gainwise._explain.case_gains import CaseGains
from gainwise._explain.reasoning import Reasoning
from gainwise._policies.policy import Policy
from gainwise._report.blocks import Block, Grid
from gainwise._report.text.cells import cell_wording
from gainwise._report.text.plans import advice_grids, advice_sentences
from gainwise._report.text.precision import odds, percent_apart, probability, sides_of, signed

_MOST_ROWS_SHOWN = 12
_MOST_BRIEF = 4
_MOST_CLASSES_SIDE_BY_SIDE = 4
_LONGEST_VALUE_SHOWN = 40


def explanation_brief(why: Reasoning) -> list[Block]:
    """One screen: the sentences, each action's worth or a plan's next steps, and the columns that weigh most."""
    table = why._rule.table
    stakes = advice_grids(why._advice)[:1] if why._advice and why.next_test else [_action_grid(why)]
    columns = [] if cell_wording(why._rule.policy).route else _points_grids(why) or [_evidence_grid(why, _MOST_BRIEF)]
    return [" ".join([_place(why), *explanation_sentences(why)]), *stakes, *columns, table.sentence()]


def _place(why: Reasoning) -> str:
    in_file = "" if why._row_in_file is None else f" (row {why._row_in_file:,} of the file)"
    return f"Row {why._row:,}{in_file}."


def explanation_blocks(why: Reasoning) -> list[Block]:
    conclusion, *rest = explanation_sentences(why)
    return [
        f"{_place(why)} {conclusion}",
        *rest,
        *(advice_grids(why._advice) if why._advice else ()),
        _action_grid(why),
        *_probability_grids(why),
        *_points_grids(why),
        # A tree's evidence includes columns that the case was never asked about.
        *(() if cell_wording(why._rule.policy).route else [_evidence_grid(why)]),
        why._rule.table.sentence(),
    ]


def explanation_sentences(why: Reasoning) -> list[str]:
    stakes = why._stakes
    table = why._rule.table
    other = quoted(table.actions[stakes.best_other])
    if stakes.is_tied:
        comparison = f"the same as {other}"
        if not stakes.has_prices and not stakes.overrides and stakes.policy.by_probability:
            comparison += "; a tie goes to the action listed first"
    else:
        comparison = f"{number(abs(why.margin))} {'worse' if stakes.is_held_back else 'better'} than {other}"
    conclusion = (
        f"{'If you stop now, the' if why.next_test else 'The'} action is {quoted(why.action)}. "
        f"Its expected {table.sense} is {table.money(table.in_sense(why.expected_gain))}, {comparison}."
    )
    if why._advice and why._rule.plan:
        # Where the action would flip is left out: near there, the plan would order a test instead.
        return [" ".join(advice_sentences(why._advice, why._rule.plan)), conclusion]
    if not stakes.policy.by_probability:
        route = cell_wording(stakes.policy).route
        cell = route(stakes.amounts) if route else _flip_sentence(why, None)
        return [conclusion, *filter(None, [cell, _override_sentence(stakes)])]
    flips = [_flip_sentence(why, c) for c in dict.fromkeys(flip.true_class for flip in why._flips)]
    unmoved = f"No probability of {quoted(why.for_class)} would change the action."
    return [
        conclusion,
        *filter(
            None, [_override_sentence(stakes), _minimax_sentence(why), _price_sentence(stakes), _draw_sentence(stakes)]
        ),
        *(flips or [unmoved] * (not table.changes_outcome)),
    ]


def _flip_sentence(why: Reasoning, true_class: int | None) -> str:
    table = why._rule.table
    flips = [flip for flip in why._flips if flip.true_class == true_class]
    if true_class is None:
        now = f"Thresholds decide, and {quoted(why._rule.columns[0])} is {_shown(why, why._rule.columns[0])}"
        places = [f"if it were {sides_of(flip.threshold)[flip.direction == 'above']}" for flip in flips]
    else:
        share = float(why._stakes.probabilities[true_class])
        shown = probability(share, [flip.threshold for flip in flips])
        now = f"The probability of {quoted(table.classes[true_class])} is {shown}"
        places = [f"{flip.direction} {percent_apart(flip.threshold, [share])}" for flip in flips]
    changes = [
        f"{place} the action would be {quoted(table.actions[flip.action])}"
        for place, flip in zip(places, flips, strict=True)
    ]
    return f"{now}; {', and '.join(changes)}." if changes else f"{now}."


def _action_grid(why: Reasoning) -> Grid:
    stakes = why._stakes
    table = why._rule.table
    columns = {}
    if len(table.classes) <= _MOST_CLASSES_SIDE_BY_SIDE and not table.changes_outcome:
        by_class = zip(table.classes, stakes.probabilities, stakes.gains, strict=True)
        columns = {f"if {name} ({probability(share)})": gains for name, share, gains in by_class}
    columns["expected"] = stakes.expected
    if stakes.has_prices:
        columns["after prices"] = stakes.expected_after_prices
    order = sorted(range(len(table.actions)), key=lambda a: (a != stakes.action, -stakes.expected[a]))
    rows = [
        [table.actions[a], *(number(table.in_sense(gains[a])) for gains in columns.values())]
        for a in order[:_MOST_ROWS_SHOWN]
    ]
    amounts = listed(
        f"{name} {stakes.amounts[name][0]:,.10g}"
        for name in (column.name for column in table.inputs("") if column.kind == "number")
    )
    amounts = ", ".join(filter(None, [amounts, *(f"{x} {number(stakes.amounts[x][0])}" for x in table.expectations)]))
    title = f"Each action's {table.sense}" + (f", with {amounts}" if amounts else "")
    # A limit on a share pays a case that makes room for others.
    if stakes.has_prices and (stakes.expected_after_prices > stakes.expected + 1e-9 * np.abs(stakes.expected)).any():
        title += " (a price is a credit where the action eases a limit)"
    return Grid(title + _cut_short(len(order), "best"), ["action", *columns], rows)


def _probability_grids(why: Reasoning) -> list[Grid]:
    if (table := why._rule.table).changes_outcome:
        by_action = enumerate(why._stakes.probabilities.reshape(len(table.actions), -1)[:_MOST_ROWS_SHOWN])
        chances = [
            [table.actions[a], *map(probability, row)] for a, row in by_action if a not in why._rule.source.unobserved
        ]
        return [Grid("What follows from each action", ["action", *table.classes], chances)]
    if len(why.probabilities) <= _MOST_CLASSES_SIDE_BY_SIDE:
        return []
    likeliest = sorted(why.probabilities.items(), key=lambda entry: -entry[1])
    rows = [[name, probability(share)] for name, share in likeliest[:_MOST_ROWS_SHOWN]]
    return [Grid("The classes" + _cut_short(len(likeliest), "likeliest"), ["class", "probability"], rows)]


def _points_grids(why: Reasoning) -> list[Grid]:
    if why._points is None or not (card := why._rule.source.card):
        return []
    rows = [[name, _shown(why, name), points] for name, points in why._points.items()]
    total = ["(total)", "", card.base + sum(why._points.values())]
    return [Grid("Points", ["column", "value", "points"], [["(base)", "", card.base], *rows, total])]


def _evidence_grid(why: Reasoning, most: int = _MOST_ROWS_SHOWN) -> Grid:
    lines = [(name, _shown(why, name), weight) for name, weight in why.evidence.items()]
    if len(lines) > most + 1:
        rest = lines[most:]
        lines[most:] = [(f"({len(rest):,} other columns)", "", sum(line[2] for line in rest))]
    start = "the prior" if why._rule.recipe.model == "stated" else "a typical case"
    rows = [
        ["(baseline)", start, signed(why.baseline), odds(why.baseline)],
        *([name, value, signed(weight), odds(weight)] for name, value, weight in lines),
        ["(total)", "", signed(why.log_odds), odds(why.log_odds)],
    ]
    title = f"Weight of evidence for {quoted(why.for_class)} against {quoted(why.against_class)}"
    table = why._rule.table
    actions = [why._stakes.action, why._stakes.runner_up]
    if table.changes_outcome and table.needs_outcome[actions].all():
        first, second = (quoted(table.actions[a]) for a in actions)
        title = f"What {first} does to the odds of {quoted(why.for_class)}, against {second}"
    return Grid(title, ["column", "value", "log odds (add)", "odds (multiply)"], rows)


def _shown(why: Reasoning, column: str) -> str:
    value = why._values[column]
    if value is None and column in why._rule.measured:
        return "no result"
    if isinstance(value, str):
        text = value if len(value) <= _LONGEST_VALUE_SHOWN else f"{value[:_LONGEST_VALUE_SHOWN]}..."
    else:
        text = "missing" if value is None else str(value).lower() if isinstance(value, bool) else f"{value:,.10g}"
    return f"{text} (unknown to the rule)" if column in why._unknown else text


def _override_sentence(stakes: CaseGains) -> str | None:
    if not stakes.overrides:
        return None
    names = " and ".join(quoted(override.name) for override in stakes.overrides)
    many = len(stakes.overrides) > 1
    shut = listed(
        quoted(name) for name, closed in zip(stakes.policy.table.actions, stakes.closed, strict=True) if closed
    )
    effect = "no other action is open" if stakes.is_forced else f"{shut} is ruled out"
    return f"The {'overrides' if many else 'override'} {names} {'apply' if many else 'applies'}, so {effect}."


def _price_sentence(stakes: CaseGains) -> str | None:
    if stakes.hurdle is None:
        return None
    (first, second, lead, needed) = stakes.hurdle
    table = stakes.policy.table
    better = quoted(table.actions[first])
    worse = quoted(table.actions[second])
    price = number(needed)
    noun = "saving" if table.sense == "loss" else "gain"
    cause = _cause(stakes.policy, [first, second])
    if first != stakes.action:
        rule = f"{cause or 'a place'} requires a {noun} above {price}"
        return f"{better} would be best, but {rule}. This case's {noun} over {worse} is {number(lead)}."
    asked = f"what {cause} asks for" if cause else "the price of a place"
    return f"The {noun} of {better} over {worse}, {number(lead)}, covers {asked}, {price}."


def _cause(policy: Policy, actions: list[int]) -> str | None:
    """What sets these actions' prices, or None if it is capacity alone."""
    limits = policy.limits
    if limits.has_stated and policy.by_probability:
        prices = np.max([branch.prices for branch in policy.branches], axis=0)
        priced = (limit for limit, price in zip(limits.constraints, prices, strict=True) if price)
        touching = (
            x
            for x in priced
            if x.usage.constants[:, actions].any() or any(a in actions for _, a, _ in x.usage.formulas)
        )
        return "keeping " + " and ".join(dict.fromkeys(quoted(limit.text) for limit in touching))
    if limits.minimax:
        return "guarding against the worst prior"
    bearing = [limit for limit in limits.constraints if limit.usage.constants[:, actions].any()]
    if all(limit.counts_cases for limit in bearing):
        return None
    return "keeping " + listed(f"{limit.name} within {percent(float(limit.bound))}" for limit in bearing)


def _minimax_sentence(why: Reasoning) -> str | None:
    report = why._rule.report
    whose = "rule's own" if why._rule.recipe.model == "stated" else "training cases'"
    if not report or not report.worst_prior:
        return None
    shares = listed(f"{name} {percent(share)}" for name, share in report.worst_prior)
    return (
        f"This minimax rule acts as if the class shares were the worst possible ({shares}). "
        f"The probabilities here assume the {whose} shares."
    )


def _draw_sentence(stakes: CaseGains) -> str | None:
    if stakes.draw is None:
        return None
    possible = {
        name: chance for name, chance in zip(stakes.policy.table.actions, stakes.chances, strict=True) if chance
    }
    if len(possible) == 1:
        return "The rule is randomised, but every draw gives this case the same action."
    chances = listed(f"{quoted(name)} {percent(chance)}" for name, chance in possible.items())
    return f"The rule is randomised for cases like this one ({chances}), and this one drew {number(stakes.draw)}."


def _cut_short(rows: int, kept: str) -> str:
    return f" (the {_MOST_ROWS_SHOWN} {kept} of {rows})" if rows > _MOST_ROWS_SHOWN else ""
