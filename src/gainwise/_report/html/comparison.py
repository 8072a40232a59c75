"""The sections that set a rule's development beside a later sample."""

from collections.abc import Callable

from gainwise._base.text import percent
from gainwise._evaluation.findings import EvaluationFigures
from gainwise._report.blocks import Grid
from gainwise._report.html.parts import Panel, Section
from gainwise._report.html.sections import full_panels
from gainwise._report.text.breakdown import ranged, ranged_share
from gainwise._report.text.characteristics import characteristic_grids
from gainwise._report.text.evaluation import stability_sentences
from gainwise._rule.card import PointsCard


def comparison_section(before: EvaluationFigures, after: EvaluationFigures) -> Section:
    table = after._setting.table
    figures: dict[str, Callable[[EvaluationFigures], str]] = {"Cases with outcomes": lambda x: f"{x.cases:,}"}
    rare = int(after._shares.sum(axis=1).argmin())
    figures[f"Share of {table.classes[rare]}"] = lambda x: percent(float(x._shares[rare].sum()))
    if before._setting.table.cells == table.cells:
        figures[f"{table.sense.capitalize()} per case"] = lambda x: ranged(x._known_gain, table)
    if after.discrimination:
        figures["AUC"] = lambda x: ranged(x.discrimination.auc if x.discrimination else None)
        figures["Gini"] = lambda x: ranged(x.discrimination.gini if x.discrimination else None)
        figures["KS"] = lambda x: ranged(x.discrimination.ks if x.discrimination else None)
    rows = [[name, figure(before), figure(after)] for name, figure in figures.items()]
    panels = [Panel("", [Grid("", ["", "development", "these cases"], rows)], "full")]
    for title, sample in (("in development", before), ("in these cases", after)):
        points = (
            [x for x in sample.calibration.reliability if x.true_class == table.classes[rare]]
            if sample.calibration
            else []
        )
        bands = [[percent(x.predicted), f"{x.cases:,}", ranged_share(x._interval())] for x in points]
        grid = Grid("", ["predicted", "cases", "observed"], bands)
        panels += [Panel(f"Share of {table.classes[rare]} by band, {title}", [grid])] if bands else []
    lead = "The figures for development are from cases that the model had not seen. Brackets hold 95% intervals."
    return Section(
        "Development", "Development and now", " ".join([lead, *stability_sentences(after.score_psi)]), panels
    )


def characteristics_section(before: PointsCard, after: PointsCard) -> Section:
    lead = (
        "Each bin in development (then) and in these cases (now). WoE is the weight of evidence, and IV the bin's part "
        "of the column's information value. A bin of under 10 cases shows neither."
    )
    return Section("Bins", "Each column's bins", lead, full_panels([*characteristic_grids(before, after)]))
