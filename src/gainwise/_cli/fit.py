"""`gainwise fit`."""

from typing import Annotated, Any, cast

from gainwise._api import fit as fitting
from gainwise._base.errors import InputError
from gainwise._base.notes import note
from gainwise._cli import options as o
from gainwise._cli.reading import reads_files
from gainwise._cli.reporting import write_report
from gainwise._cli.terminal import show
from gainwise._data.atomic import check_outputs
from gainwise._data.options import ReadOptions
from gainwise._data.price_list import read_price_list
from gainwise._data.stated_bins import read_stated_bins
from gainwise._data.table import open_table
from gainwise._fit.memory import DEFAULT_MEMORY


@reads_files
@o.model_options
def fit(
    cases: o.CasesPath,
    *,
    truth: o.Truth,
    gains: o.GainsPath = None,
    losses: o.LossesPath = None,
    output: Annotated[str | None, o.option("RULE", "Save the rule here, as JSON.", "--output", "-o")] = None,
    features: o.Features = None,
    ignore: o.Ignore = None,
    score: Annotated[str | None, o.option("COL", "Learn from this one raw score, by calibrating it.")] = None,
    probability: o.Probability = None,
    logit: o.Logit = None,
    calibrate: Annotated[
        str, o.option("auto|none", "Whether to calibrate those as far as the cases justify (auto).")
    ] = "auto",
    prior: o.PriorText = None,
    weight: o.Weight = None,
    count: o.Count = None,
    group: o.Group = None,
    time: o.Time = None,
    versus: o.Versus = None,
    taken: o.Taken = None,
    propensity: o.Propensity = None,
    afterwards: Annotated[
        o.Texts, o.option("COL", "A column in the gains that is known only after acting. Repeatable.")
    ] = None,
    let: o.LetTexts = None,
    limit: o.LimitTexts = None,
    always: o.AlwaysTexts = None,
    never: o.NeverTexts = None,
    at_most: o.AtMostTexts = None,
    confidence: o.Confidence = None,
    minimax: o.Minimax = False,
    on_average: o.OnAverage = False,
    otherwise: o.Otherwise = None,
    by: o.By = None,
    decisions: Annotated[
        str | None, o.option("FILE", "Write each case with the action that it got in validation.")
    ] = None,
    tests: o.Tests = None,
    memory: Annotated[
        str, o.option("SIZE", f"How much memory to use at most ({DEFAULT_MEMORY}). More holds more of a large file.")
    ] = DEFAULT_MEMORY,
    report: o.Report = None,
    currency: o.Currency = None,
    volume: o.Volume = None,
    full: o.Full = False,
    as_json: o.Json = False,
    reading: ReadOptions,
    **options: Any,
) -> None:
    """Learn a rule from past cases, and measure what it earns.

    Examples:
      gainwise fit loans.csv --truth outcome --gains gains.csv -o rule.json
      gainwise fit trial.csv --truth outcome --gains gains.csv --taken offer -o rule.json
      gainwise fit patients.csv --truth diagnosis --losses losses.csv --tests prices.csv -o plan.json
      gainwise fit scored.csv --truth outcome --gains gains.csv --probability 'p_{class}' -o rule.json
    """
    check_outputs([output, report, decisions], inputs := [cases, gains, losses, tests, options["bins"]])
    if decisions == "-":
        raise InputError("--decisions needs a file name, since the summary goes to standard output.")
    source = open_table(cases, reading)
    if options["bins"] is not None:
        options["bins"] = read_stated_bins(options["bins"], reading)
    rule = fitting.fit(
        source,
        truth=truth,
        gains=o.load_gains(gains, losses, reading, o.classes_in(source, truth)),
        features=o.column_names(features, source),
        ignore=o.column_names(ignore, source),
        score=score,
        probability=o.output_columns(probability),
        logit=o.output_columns(logit, "--logit"),
        calibrate=cast(Any, calibrate),
        prior=o.prior_from(prior),
        weight=weight,
        count=count,
        group=group,
        time=time,
        versus=versus,
        taken=taken,
        propensity=propensity,
        afterwards=o.column_names(afterwards, source),
        at_most=o.at_most_from(at_most),
        confidence=confidence,
        minimax=minimax,
        let=o.let_from(let),
        limit=limit,
        always=always,
        never=never,
        by=o.column_names(by, source),
        decisions=decisions,
        memory=memory,
        currency=currency,
        volume=volume,
        otherwise=otherwise,
        on_average=on_average,
        tests=None if tests is None else cast(Any, read_price_list(tests, reading)),
        **options,
    )
    write_report(rule, report, inputs)
    if output is not None:
        rule.save(output)
        note(f"Saved the rule to {output}.")
    elif not as_json:
        note("The rule was not saved. To keep it, add -o rule.json.")
    then = o.deciding_with(output)
    if output is not None and options["model"] == "scorecard":
        then = ["export", "--rule", output, "--scorecard", "card.xlsx"]
    show(rule, as_json=as_json, full=full, then=then)
