"""The section that asks what happens if the numbers are off. The slider only looks up what is written here."""

from gainwise._base.errors import listed, quoted
from gainwise._base.text import harmless, number, percent
from gainwise._core.labels import Label
from gainwise._evaluation.scenarios import Scenario
from gainwise._evaluation.what_if import MOST_CELLS, MOST_SHARES, NEAR, WhatIfFigures
from gainwise._report.blocks import Grid
from gainwise._report.html.figures import canvas, drawn
from gainwise._report.html.parts import Caption, Dial, Panel, Section, Slider
from gainwise._report.text.precision import printed_gap
from gainwise._report.text.what_if import Words, plot_what_if, what_if_verdict

NAME = "What if"
TITLE = "What if the numbers are off?"
_MOST_ACTIONS = 4


def what_if_section(results: list[WhatIfFigures]) -> Section:
    if not results:
        return Section(NAME, TITLE, "There is only one class here, and no figure in the table that could vary.")
    words = Words(results[0])
    verb = words.table.verb
    outputs = [("gain", f"{words.current.capitalize()} {verb}"), ("best", f"The {words.best} {verb}")]
    outputs += [("versus", f"{words.versus} {verb}")] if words.versus else []
    rows = min(len(words.table.actions), _MOST_ACTIONS)
    slider = Slider([_dial(result) for result in results], outputs, (words.current, words.best), rows)
    ranges = Grid(
        "", ["assumption", "taken to be", "no clear reason to change at", "tried"], [_row(result) for result in results]
    )
    panels = [
        Panel("", [slider], "full"),
        Panel("How far each number can be off", [ranges, Caption(_small_print(results))], "full"),
    ]
    lead = (
        f"Class shares and {'losses' if words.table.sense == 'loss' else 'gains'} are estimates. Change one, and "
        f"compare {words.current}, left as it is, with the {words.best} for the changed number."
    )
    return Section(NAME, TITLE, lead, panels, is_open=True)


def _row(result: WhatIfFigures) -> list[str]:
    words = Words(result)
    tried = (result.scenarios[0].value, result.scenarios[-1].value)
    near = "-" if result._kept_at is None else words.between(result._kept_at)
    return [words.subject, words.full(result.given), near, words.between(tried)]


def _small_print(results: list[WhatIfFigures]) -> str:
    population = results[0]._basis.population
    table = population.table
    limits = population.limits
    near = "is better at all"
    if results[0].tolerance:
        near = (
            f"is better by more than {number(results[0].tolerance, 2)} a case, which is {percent(NEAR)} of the lead "
            "over the best single action, or of what mistakes cost if that is less"
        )
    sentences = [
        f"There is reason to change where another rule {near}.",
        "It is also a reason if one action for everyone, or the policy that it is compared with, is better.",
        *["The difference must also be more than chance on these cases."] * (not population.exact),
        "One number changes at a time, and each class's cases are taken to look as they did.",
    ]
    if population.has_probabilities and not population.exact:
        sentences.append(
            "The best rule uses the same model, and is judged on the same cases, so by chance it can fall behind."
        )
    if limits.constraints:
        sentences.append("It keeps the same limits, at new prices.")
    if limits.has_stated:
        sentences.append("This compares gains alone: left as it is, the rule can break a limit inside that range.")
    if limits.minimax:
        sentences.append("Unlike this minimax rule, the best rule is told the class shares.")
    if table.formulas:
        sentences.append("A formula is multiplied as a whole, for every case.")
    cells = sum(cell != 0 for row in table.cells for cell in row)
    if cells > MOST_CELLS or len(table.classes) > MOST_SHARES:
        sentences.append("These are the numbers that weigh most in the result.")
    return " ".join([*sentences, *results[0].notes])


def _dial(result: WhatIfFigures) -> Dial:
    words = Words(result)
    values = [scenario.value for scenario in result.scenarios]
    with canvas() as ax:
        plot_what_if(result, ax)
        picture = drawn(ax, what_if_verdict(result), 2.2)
        to_figure = ax.transData - ax.figure.transFigure
        offsets = to_figure.transform([(value, 0) for value in values])[:, 0].round(4).tolist()
        box = ax.get_position()
    stops = [_stop(scenario, result, words) for scenario in result.scenarios]
    return Dial(words.subject, picture, values.index(result.given), offsets, (1 - box.y1, box.y0), stops)


def _stop(scenario: Scenario, result: WhatIfFigures, words: Words) -> dict[str, str]:
    texts = {
        "value": f"{words.subject}: {words.full(scenario.value)}"
        + (" (as assumed)" if scenario.value == result.given else ""),
        "gain": number(words.table.in_sense(scenario.gain)),
        "best": number(words.table.in_sense(scenario.best_gain)),
        "advice": _advice(scenario, result, words),
    }
    for row, action in enumerate(_most_changed(scenario)):
        shares = (percent(by_action[action]) for by_action in (scenario.shares, scenario.best_shares))
        texts |= zip((f"action-{row}", f"share-{row}", f"best-share-{row}"), (str(action), *shares), strict=True)
    if scenario.versus_gain is not None:
        texts["versus"] = number(words.table.in_sense(scenario.versus_gain))
    return {key: harmless(text) for key, text in texts.items()}


def _most_changed(scenario: Scenario) -> list[Label]:
    """The actions whose shares differ most between the two rules, in the table's order."""
    now = scenario.shares
    best = scenario.best_shares
    changed = sorted(now, key=lambda action: (-round(abs(best[action] - now[action]), 4), -now[action]))
    return [action for action in now if action in changed[:_MOST_ACTIONS]]


def _advice(scenario: Scenario, result: WhatIfFigures, words: Words) -> str:
    gap = printed_gap(scenario._leader.gain, scenario.gain, words.table)
    better = words.contender(scenario._leader)
    if scenario.clearly_behind:
        advice = f"Changing to {better} would be worth {gap} a case."
    elif result._is_near(scenario):
        advice = f"{words.current.capitalize()} is near the best, or better."
    else:
        advice = f"No clear reason to change: {better} is ahead by {gap} a case, which could be chance."
    if scenario.broken_limits:
        advice += f" Left as it is, it would overrun its limit on {listed(map(quoted, scenario.broken_limits))}."
    return advice
