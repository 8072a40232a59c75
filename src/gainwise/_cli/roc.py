"""`gainwise roc`."""

from typing import Annotated

from gainwise._api import roc as analysis
from gainwise._api.curves import Comparison
from gainwise._api.rule import Rule, data_of
from gainwise._base.errors import InputError, listed, quoted, refuse_beside
from gainwise._base.notes import note
from gainwise._cli import options as o
from gainwise._cli.reading import reads_files
from gainwise._cli.reporting import write_report
from gainwise._cli.terminal import show
from gainwise._data.atomic import check_outputs
from gainwise._data.options import ReadOptions
from gainwise._data.table import open_table
from gainwise._data.writing import write_table
from gainwise._evaluation.roc.study import RESAMPLES


@reads_files
def roc(
    cases: o.CasesPath,
    *,
    truth: o.Truth,
    positive: Annotated[str, o.option("CLASS", "The outcome that a score is meant to flag.")],
    score: Annotated[list[str], o.option("COL[:low]", "A score; add :low if low values are flagged. Repeatable.")],
    gains: o.GainsPath = None,
    losses: o.LossesPath = None,
    let: o.LetTexts = None,
    prior: o.PriorText = None,
    weight: o.Weight = None,
    count: o.Count = None,
    group: o.Group = None,
    false_positive_rate: Annotated[
        str | None, o.option("SHARE", "Find the threshold for this rate, such as 5%.")
    ] = None,
    false_negative_rate: Annotated[str | None, o.option("SHARE", "Find the threshold for this rate instead.")] = None,
    threshold: Annotated[
        str | None, o.option("X", "Give the accuracy at this cut-off; for several scores, a=0.2,b=40.")
    ] = None,
    by: o.By = None,
    output: Annotated[
        str | None, o.option("RULE", "Save the best score's thresholds as a rule.", "--output", "-o")
    ] = None,
    otherwise: o.Otherwise = None,
    curve: Annotated[str | None, o.option("FILE", "Write the rates at every threshold as a table.")] = None,
    resamples: Annotated[int, o.option("N", "How many resamples to take (1000).")] = RESAMPLES,
    seed: o.Seed = 0,
    report: o.Report = None,
    currency: o.Currency = None,
    volume: o.Volume = None,
    full: o.Full = False,
    as_json: o.Json = False,
    reading: ReadOptions,
) -> None:
    """Compare scores, and find where to cut them for your gains.

    With gains, gives the best threshold or bands and says which score earns more. Without, says at
    which costs each score is better.

    Examples:
      gainwise roc cases.xlsx --truth outcome --positive fraud --score acme --score trust:low
      gainwise roc cases.xlsx --truth outcome --positive fraud --score acme --losses losses.csv -o rule.json
    """
    check_outputs([output, curve, report], inputs := [cases, gains, losses])
    priced = gains is not None or losses is not None or bool(let)
    if output is not None and not priced:
        raise InputError("-o saves the best threshold, which depends on the stakes. Add --gains FILE or --losses FILE.")
    if output is not None:
        rates: dict[str, object] = {
            "--false-positive-rate": false_positive_rate,
            "--false-negative-rate": false_negative_rate,
        }
        refuse_beside("-o", "for a rule that keeps an error rate, use fit --score with --at-most", rates)
        refuse_beside("-o", "that saves the best threshold, not a stated one", {"--threshold": threshold})
    if otherwise is not None and output is None:
        raise InputError("--otherwise is saved in a rule. Add -o FILE, or leave it out.")
    if curve == "-":
        raise InputError("--curve needs a file name, since the summary goes to standard output.")
    source = open_table(cases, reading)
    result = analysis.roc(
        truth,
        score,
        positive=positive,
        cases=source,
        gains=o.load_gains(gains, losses, reading, o.classes_in(source, truth), let) if priced else None,
        prior=o.prior_from(prior),
        weight=weight,
        count=count,
        group=group,
        false_positive_rate=false_positive_rate,
        false_negative_rate=false_negative_rate,
        threshold=o.pairs(threshold, "--threshold", "a=0.2,b=40") if "=" in (threshold or "") else threshold,
        by=o.column_names(by, source),
        resamples=resamples,
        currency=currency,
        volume=volume,
        seed=seed,
    )
    if output is not None and isinstance(result, Comparison):
        _save_best(result, output, otherwise)
    if curve is not None:
        write_table([result.to_frame()], curve)
        note(f"Wrote the rates at every threshold to {curve}.")
    write_report(result, report, inputs)
    show(result, as_json=as_json, full=full, then=o.deciding_with(output))


def _save_best(result: Comparison, path: str, otherwise: str | None) -> None:
    name = max(result.scores, key=lambda name: result.scores[name].best().unseen_gain)
    rule = Rule(data_of(result.scores[name].best().to_rule()).guarded(otherwise))
    rule.save(path)
    note(f"Saved the rule for {quoted(name)} to {path}. {rule.notes[0]}")
    undecided = [(pair.first, pair.second) for pair in result.pairs if pair.better is None]
    if rivals := [quoted(other) for names in undecided if name in names for other in names if other != name]:
        note(f"It is ahead of {listed(rivals)}, but not clearly. To save another score, give only that --score.")
