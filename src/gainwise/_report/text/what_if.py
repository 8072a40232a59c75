"""What-if figures as a sentence, a table and a chart."""

from fractions import Fraction
from typing import Any

from gainwise._base.errors import quoted
from gainwise._base.text import number, percent
from gainwise._evaluation.scenarios import Contender
from gainwise._evaluation.what_if import WhatIfFigures
from gainwise._report.blocks import Block, Grid
from gainwise._report.charts.style import ACROSS, COLOURS, GUIDE, Axes, axes, legend, plain, wrapped

_TIMES = "\N{MULTIPLICATION SIGN}"
_STYLES: tuple[dict[str, Any], ...] = (
    {"color": COLOURS[0], "linewidth": 2.2},
    {"color": COLOURS[1], "linewidth": 1.8, "linestyle": "--"},
    {"color": GUIDE, "linewidth": 1.5, "linestyle": ":"},
)


class Words:
    """How to speak of what is varied, in the user's own names and sense."""

    def __init__(self, result: WhatIfFigures) -> None:
        cases = result._basis.population
        self.true_class = result._varied.true_class
        self.action = result._varied.action
        self.named = result._varied.named
        self.table = cases.table
        self.versus = None if cases.versus is None else result._basis.versus
        if cases.rivals:
            self.versus = quoted(cases.rivals[0][0]) if len(cases.rivals) == 1 else "best other score"
        modelled = cases.has_probabilities
        self.current, self.best = ("this rule", "best rule") if modelled else ("this policy", "best single action")
        self.best = self.best if cases.ranks is None else "best threshold"

    @property
    def subject(self) -> str:
        if self.named:
            return f"The value {self.named.name}"
        name = quoted(self.table.classes[self.true_class])
        if self.action is None:
            return f"Share of {name}"
        return f"{self.table.sense.capitalize()} of {quoted(self.table.actions[self.action])} when {name}"

    def short(self, value: float) -> str:
        if self.named:
            return f"{value:g}{_TIMES}" if self.named.is_range else f"{float(self.named.low) * value:,.6g}"
        if self.action is None:
            return percent(value)
        cell = self.table.cells[self.true_class][self.action]
        return (
            f"{self.table.in_sense(float(cell) * value):,.6g}" if isinstance(cell, Fraction) else f"{value:g}{_TIMES}"
        )

    def full(self, value: float) -> str:
        """As `short`, but with any formula spelled out."""
        if self.named and self.named.is_range:
            return f"from {float(self.named.low) * value:,.6g} to {float(self.named.high) * value:,.6g}"
        if self.action is None or isinstance(self.table.cells[self.true_class][self.action], Fraction):
            return self.short(value)
        text = self.table.texts[self.true_class][self.action]
        return text if value == 1 else f"{value:g} {_TIMES} ({text})"

    def between(self, ends: tuple[float, float]) -> str:
        """From the lower figure to the higher, which for a negative cell is the smaller multiple."""
        if self.named:
            low, *_, high = sorted(float(x) * end for x in (self.named.low, self.named.high) for end in ends)
            return f"{low:,.6g} only" if low == high else f"{low:,.6g} to {high:,.6g}"
        cell = None if self.action is None else self.table.cells[self.true_class][self.action]
        ends = ends[::-1] if isinstance(cell, Fraction) and self.table.in_sense(float(cell)) < 0 else ends
        return f"{self.short(ends[0])} only" if ends[0] == ends[1] else " to ".join(map(self.short, ends))

    def contender(self, contender: Contender) -> str:
        return {
            "best": f"the {self.best}",
            "single": f"{quoted(contender.name)} for everyone",
            "versus": str(self.versus),
            "score": f"the score {quoted(contender.name)}, at its best threshold,",
        }[contender.kind]


def gains_by_policy(result: WhatIfFigures) -> dict[str, list[float]]:
    words = Words(result)
    scenarios = result.scenarios
    gains = {
        words.current: [scenario.gain for scenario in scenarios],
        words.best: [scenario.best_gain for scenario in scenarios],
    }
    if words.versus is not None:
        gains[words.versus] = [scenario.versus_gain for scenario in scenarios if scenario.versus_gain is not None]
    return gains


def what_if_verdict(result: WhatIfFigures) -> str:
    words = Words(result)
    given = f"{words.subject} is taken to be {words.full(result.given)}."
    if (kept := result._kept_at) is None:
        now = next(scenario for scenario in result.scenarios if scenario.value == result.given)
        return f"{given} Even there, {words.contender(now._leader)} is clearly better than {words.current}."
    behind = f"at most {number(result.tolerance, 2)} a case behind" if result.tolerance else "never behind"
    near = f"stays near the {words.best} at {words.between(kept)}"
    if kept == result.near_best:
        return f"{given} {words.current.capitalize()} {near}: {behind}."
    return f"{given} At {words.between(kept)}, these cases show no clear reason to change {words.current}."


def what_if_blocks(result: WhatIfFigures) -> list[Block]:
    words = Words(result)
    columns = gains_by_policy(result)
    rows = [
        [words.short(scenario.value), *(number(words.table.in_sense(gain)) for gain in gains)]
        for scenario, *gains in zip(result.scenarios, *columns.values(), strict=True)
    ]
    return [what_if_verdict(result), Grid(f"{words.table.sense.capitalize()} per case", ["", *columns], rows)]


def plot_what_if(result: WhatIfFigures, ax: Axes | None) -> Axes:
    words = Words(result)
    values = [scenario.value for scenario in result.scenarios]
    lines = {name: list(map(words.table.in_sense, gains)) for name, gains in gains_by_policy(result).items()}
    ticks = {value: words.short(value) for value in {*values[::4], values[-1]}}
    ax = axes(ax)
    for (name, gains), style in zip(lines.items(), _STYLES, strict=False):
        ax.plot(values, gains, label=plain(name), **style)
    if (kept := result._kept_at) is not None:
        ax.axvspan(*kept, color=COLOURS[0], alpha=0.1, linewidth=0, label="no clear reason to change")
    ax.set_xscale("logit" if result._varied.is_share else "log")
    ax.minorticks_off()
    ax.set_xticks(list(ticks), list(ticks.values()))
    ax.set(
        xlim=(values[0], values[-1]),
        xlabel=wrapped(words.subject, ACROSS),
        ylabel=f"{words.table.sense.capitalize()} per case",
    )
    ax.yaxis.set_major_formatter("{x:,.6g}")
    legend(ax)
    return ax
