"""Which columns matter to a whole rule, in tables and charts."""

import numpy as np

from gainwise._base.errors import listed, quoted
from gainwise._base.text import counted, number, of_interest, percent
from gainwise._models.external.outputs import Outputs
from gainwise._models.stated_knowledge import StatedKnowledge
from gainwise._report.blocks import Block, Grid
from gainwise._report.charts.bars import draw_evidence_grid, draw_odds, draw_ranking
from gainwise._report.charts.style import Axes
from gainwise._report.text.cells import cell_wording
from gainwise._report.text.precision import signed
from gainwise._report.text.stated_knowledge import source_grid
from gainwise._rule.data import Effect, Importance, RuleData

MOST_DRAWN = 12
_MOST_CLASSES = 8
_MOST_RANKED = 20
_MOST_IN_DETAIL = 5


def importance_blocks(rule: RuleData, *, full: bool) -> list[Block]:
    if (cells := cell_wording(rule.policy)).bands:
        return [*cells.blocks, rule.table.sentence()]
    if isinstance(source := rule.source, Outputs):
        figures = zip(source.labels, source.scale, source.bias - source.bias.mean(), strict=True)
        lines = [
            [name, source.columns.get(c, "(the rest)"), number(scale), signed(bias)]
            for c, (name, scale, bias) in enumerate(figures)
        ]
        title = "Each class's log probability is multiplied by its scale, and its bias is added"
        return [
            f"This rule decides on {source.description}.",
            Grid(title, ["class", "column", "scale", "bias"], lines),
            *_formulas(rule),
        ]
    if isinstance(source, StatedKnowledge):
        return [f"This rule decides on {rule.recipe.description}.", source_grid(source, rule.table.classes)]
    if not rule.importance:
        return [f"This rule reads {listed(map(quoted, rule.columns))}. It holds no record of which matter most."]
    used = [entry for entry in rule.importance if entry.evidence > 0]
    if not used:
        return ["No column changes the probabilities: the model gives every case the same ones.", *_formulas(rule)]
    total = sum(entry.evidence for entry in used)
    ranked = rule.importance[: _MOST_RANKED if full else MOST_DRAWN]
    rows = [[entry.column, f"{entry.evidence:.2f}", percent(entry.evidence / total)] for entry in ranked]
    if rest := rule.importance[len(ranked) :]:
        size = sum(entry.evidence for entry in rest)
        rows.append([f"({counted(len(rest), 'other column')})", f"{size:.2f}", percent(size / total)])
    return [
        f"The column that matters most is {quoted(used[0].column)}, "
        f"with {percent(used[0].evidence / total)} of the evidence.",
        Grid("How far each column moves the log odds, on average", ["column", "evidence", "share"], rows),
        *(_effects_grid(rule, entry) for entry in used[:_MOST_IN_DETAIL] if entry.effects and full),
        *_formulas(rule),
        "This describes the model on its training cases, not causes. Columns that carry the same information "
        "share the credit. To learn whether a column is worth measuring, use worth.",
    ]


def _effects_grid(rule: RuleData, entry: Importance) -> Grid:
    classes = rule.table.classes
    if len(classes) == 2:
        rarer = of_interest(rule.source.prior)
        title = f"Weight of evidence for {quoted(classes[rarer])} by {quoted(entry.column)}"
        header = ["log odds"]
        cells = [[signed(effect.evidence[rarer] - effect.evidence[1 - rarer])] for effect in entry.effects]
    else:
        title = f"Weight of evidence by {quoted(entry.column)}"
        header = ["most for", "most against", "log odds"]
        cells = [_extremes(rule, effect) for effect in entry.effects]
    rows = [[effect.values, percent(effect.share), *row] for effect, row in zip(entry.effects, cells, strict=True)]
    return Grid(title, [entry.column, "cases", *header], rows)


def _extremes(rule: RuleData, effect: Effect) -> list[str]:
    classes = rule.table.classes
    evidence = np.array(effect.evidence)
    return [str(classes[evidence.argmax()]), str(classes[evidence.argmin()]), signed(float(np.ptp(evidence)))]


def _formulas(rule: RuleData) -> list[str]:
    columns = rule.table.columns
    return [f"The gains' formulas also shape each action, through {listed(map(quoted, columns))}."] * bool(columns)


def plot_ranking(rule: RuleData, ax: Axes | None) -> Axes:
    ranking = [(entry.column, entry.evidence) for entry in rule.importance[:MOST_DRAWN]]
    return draw_ranking(ranking, "Mean weight of evidence (log odds)", ax)


def plot_effects(rule: RuleData, entry: Importance, ax: Axes | None) -> Axes:
    values = [effect.values for effect in entry.effects]
    evidence = np.array([effect.evidence for effect in entry.effects])
    # One scale for all the columns, so that their charts can be compared.
    everything = np.array([effect.evidence for entry in rule.importance for effect in entry.effects])
    classes = rule.table.classes
    strongest = float(np.abs(everything).max())
    if len(classes) == 2:
        c = of_interest(rule.source.prior)
        label = f"Effect on the odds of {classes[c]}"
        return draw_odds(values, evidence[:, c] - evidence[:, 1 - c], label, 2 * strongest, ax)
    moved = np.sort(np.argsort(-np.ptp(evidence, axis=0), kind="stable")[:_MOST_CLASSES])
    return draw_evidence_grid(values, [classes[c] for c in moved], evidence[:, moved], strongest, ax)
