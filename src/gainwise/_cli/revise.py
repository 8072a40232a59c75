"""`gainwise revise`."""

from typing import Annotated

import typer

from gainwise._api.rule import load
from gainwise._base.notes import note
from gainwise._cli import options as o
from gainwise._cli.history import cases_and_outcomes
from gainwise._cli.reading import reads_files
from gainwise._cli.reporting import write_report
from gainwise._cli.terminal import show
from gainwise._data.atomic import check_outputs
from gainwise._data.options import ReadOptions


@reads_files
def revise(
    cases: Annotated[
        str | None, typer.Argument(metavar="[CASES]", help="Cases to validate on, and to set the limits' prices on.")
    ] = None,
    *,
    rule: Annotated[str, o.option("FILE", "The rule to start from. It is left as it is.", "--rule")],
    output: Annotated[str, o.option("NEW", "Save the revised rule here.", "--output", "-o")],
    gains: o.GainsPath = None,
    losses: o.LossesPath = None,
    prior: Annotated[str | None, o.option("CLASS=SHARE,...", "New class shares, or: estimate.")] = None,
    let: o.LetTexts = None,
    limit: o.LimitTexts = None,
    always: o.AlwaysTexts = None,
    never: o.NeverTexts = None,
    at_most: o.AtMostTexts = None,
    confidence: o.Confidence = None,
    minimax: o.Minimax = False,
    on_average: o.OnAverage = False,
    otherwise: o.Otherwise = None,
    no_limits: Annotated[bool, typer.Option("--no-limits", help="Drop the rule's own limits first.")] = False,
    no_overrides: Annotated[bool, typer.Option("--no-overrides", help="Drop the rule's own overrides first.")] = False,
    truth: Annotated[
        str | None, o.option("COL", "The true class; by default the column the rule was fitted on.")
    ] = None,
    weight: o.Weight = None,
    count: o.Count = None,
    group: o.Group = None,
    time: o.Dates = None,
    outcomes: o.Outcomes = None,
    id_column: o.Id = None,
    versus: o.Versus = None,
    taken: o.Taken = None,
    propensity: o.Propensity = None,
    by: o.By = None,
    report: o.Report = None,
    currency: o.Currency = None,
    volume: o.Volume = None,
    full: o.Full = False,
    as_json: o.Json = False,
    reading: ReadOptions,
) -> None:
    """Keep a rule's model, and change its gains, class shares or limits.

    What is not given stays as it is. Cases with outcomes recalibrate the model as far as they justify, and validate
    the new rule. Without them it has no validation.

    Examples:
      gainwise revise --rule rule.json --gains new-gains.csv -o new.json
      gainwise revise --rule rule.json --let lgd=0.7 -o new.json
      gainwise revise later.csv --rule rule.json --at-most review=5% -o new.json
    """
    check_outputs([output, report], inputs := [cases, rule, gains, losses, outcomes])
    old = load(rule)
    source, later = (None, outcomes) if cases is None else cases_and_outcomes(cases, outcomes, reading)
    new = old.revise(
        source,
        gains=o.load_gains(gains, losses, reading, lambda: old.gains.classes) if gains or losses else None,
        prior=o.prior_from(prior),
        at_most=o.at_most_from(at_most),
        confidence=confidence,
        minimax=minimax,
        let=o.let_from(let),
        limit=limit,
        always=always,
        never=never,
        no_limits=no_limits,
        no_overrides=no_overrides,
        currency=currency,
        volume=volume,
        otherwise=otherwise,
        on_average=on_average,
        truth=truth,
        weight=weight,
        count=count,
        group=group,
        time=time,
        outcomes=later,
        id=id_column,
        versus=versus,
        taken=taken,
        propensity=propensity,
        by=o.column_names(by, source),
    )
    write_report(new, report, inputs)
    new.save(output)
    note(f"Saved the revised rule to {output}.")
    show(new, as_json=as_json, full=full, then=o.deciding_with(output))
