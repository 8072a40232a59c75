"""The sections that a validator reads: the promise, the score bands, the ROC curves and the unknown outcomes."""

from functools import partial

from gainwise._base.errors import listed, quoted
from gainwise._base.text import counted, number, percent
from gainwise._evaluation.calibration import CalibrationFigures
from gainwise._evaluation.findings import EvaluationFigures
from gainwise._evaluation.views import Review
from gainwise._report.blocks import Grid
from gainwise._report.html.figures import figure
from gainwise._report.html.parts import Caption, Panel, Section
from gainwise._report.html.sections import area_interval, cost_panel, roc_panel
from gainwise._report.text.breakdown import ranged_share
from gainwise._report.text.calibration import calibration_verdict, plot_reliability
from gainwise._report.text.evaluation import bounds_sentences, discrimination_sentences, open_bounds, span

_MOST_ACTIONS = 4


def promise_sections(evaluation: EvaluationFigures) -> list[Section]:
    table = evaluation._setting.table
    gain = evaluation._known_gain
    promised = evaluation.promised_gain
    calibration = evaluation.calibration
    if promised is None or calibration is None:
        return []
    lead = (
        f"By its own probabilities the rule {table.earns(promised)} a case; on these cases it "
        f"{table.earns(gain.value)}. {calibration_verdict(evaluation)}"
    )
    rows = [
        [f"Promised {table.sense} per case", number(table.in_sense(promised)), ""],
        [f"Delivered {table.sense} per case", number(table.in_sense(gain.value)), span(gain, table)],
        ["Worth of recalibrating", number(calibration.gain_lost.value), span(calibration.gain_lost)],
        ["Log loss", number(calibration.log_loss), ""],
    ]
    panels = [reliability_panel(calibration), Panel("In figures", [Grid("", ["", "value", "95% interval"], rows)])]
    return [Section("Promise", "Does it keep its promise?", lead, panels)]


def reliability_panel(calibration: CalibrationFigures) -> Panel:
    bars = "" if calibration._off is None else ", with its 95% interval"
    caption = f"Each point is a band of cases{bars}. On the dotted line, probabilities mean what they say."
    return Panel("Predicted and observed", [figure(partial(plot_reliability, calibration), caption)])


def band_sections(review: Review) -> list[Section]:
    findings = review.findings
    panels = []
    table = findings._setting.table
    actions = table.actions if len(table.actions) <= _MOST_ACTIONS else ()
    for name, bands in review.bands.items():
        rows = [
            [
                " to ".join(dict.fromkeys(map(percent, (band.low, band.high)))),
                f"{band.cases:,}",
                percent(band.predicted),
                ranged_share(band.observed),
                percent(band.caught),
                number(table.in_sense(band.gain)),
                *map(percent, band.actions[: len(actions)]),
            ]
            for band in bands
        ]
        header = ["probability", "cases", "predicted", "observed (95% interval)", "found so far", table.sense, *actions]
        panels.append(Panel(f"By the probability of {name}", [Grid("", header, rows)], "full"))
    lead = (
        'The cases in bands, the likeliest first. "Found so far" is the share of the class that lies in this band or '
        f"above it. The {table.sense} is per case{', and each action has its share of the band' * bool(actions)}."
    )
    if findings._judged is not None and len(findings._judged) < findings.cases:
        lead += f" The table is of a sample of {counted(len(findings._judged), 'case')}."
    return [Section("Bands", "Outcomes by score band", lead, panels)] if panels else []


def separation_sections(review: Review) -> list[Section]:
    curves = review.curves
    shown = review.classes_that_matter
    if not curves or not shown:
        return []
    areas = {name: curve.curves[0].auc for name, curve in curves.items()}
    figures = listed(f"{areas[name].value:.4f} for {quoted(name)}" for name in shown)
    lead = (
        "Take one case of a class and one that is not. The chance that the rule ranks them correctly, the AUC, is "
        f"{figures}. That measures ranking, and not what the rule {review.findings._setting.table.verb}."
    )
    lead = " ".join([lead, *discrimination_sentences(review.findings.discrimination)])
    panels = [roc_panel(curves[name], f"Finding {name}") for name in shown]
    if len(curves) == 1:
        panels.append(cost_panel(curves[shown[0]]))
    else:
        rows = [[name, f"{auc.value:.4f}", area_interval(auc, 4)] for name, auc in areas.items()]
        chosen = Caption("Curves are drawn for the classes in which the choice of action matters most.")
        panels.append(Panel("Each class against the rest", [Grid("", ["class", "AUC", "95% interval"], rows), chosen]))
    return [Section("ROC", "How well it separates the classes", lead, panels)]


def unknown_sections(evaluation: EvaluationFigures, subject: str) -> list[Section]:
    if not (unknown := evaluation.unknown_outcomes):
        return []
    share = percent(unknown / (unknown + evaluation.cases))
    lead = (
        f"The outcome is unknown for {counted(unknown, 'case')}, {share} of all, and the other figures leave those "
        "out. If it is unknown because of the action taken, as with declined loans, the figures hold only for cases "
        "like the rest."
    )
    bounds = open_bounds(evaluation)
    panels = [Panel("", [" ".join(bounds_sentences(evaluation, bounds, subject))], "full")] if bounds else []
    return [Section("Unknown outcomes", "Where the outcome is unknown", lead, panels)]
