"""`gainwise evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from gainwise._api import evaluation as judging
from gainwise._api.rule import load
from gainwise._base.errors import InputError, refuse_beside
from gainwise._cli import options as o
from gainwise._cli.history import cases_and_outcomes
from gainwise._cli.reading import reads_files
from gainwise._cli.reporting import write_report
from gainwise._cli.terminal import show
from gainwise._data.atomic import check_outputs
from gainwise._data.options import ReadOptions


@reads_files
def evaluate(
    cases: o.CasesPath,
    *,
    truth: Annotated[
        str | None, o.option("COL", "The true class; by default the column the rule was fitted on.")
    ] = None,
    rule: o.RulePath = None,
    action: Annotated[str | None, o.option("COL", "A column of actions to evaluate, instead of a rule.")] = None,
    probability: o.Probability = None,
    logit: o.Logit = None,
    gains: o.GainsPath = None,
    losses: o.LossesPath = None,
    let: o.LetTexts = None,
    outcomes: o.Outcomes = None,
    id_column: o.Id = None,
    time: Annotated[str | None, o.option("COL", "Each case's date, for figures by period.")] = None,
    every: o.Every = None,
    versus: o.Versus = None,
    taken: o.Taken = None,
    propensity: o.Propensity = None,
    versus_rule: Annotated[str | None, o.option("FILE", "Another saved rule, to compare with case by case.")] = None,
    prior: o.PriorText = None,
    keep_actions: Annotated[
        bool, typer.Option("--keep-actions", help="With --prior: reweigh the cases, but do not decide again.")
    ] = False,
    trained_prior: o.TrainedPrior = None,
    weight: o.Weight = None,
    count: o.Count = None,
    group: o.Group = None,
    by: o.By = None,
    draw: o.Draw = None,
    otherwise: o.Otherwise = None,
    on_average: o.OnAverage = False,
    report: o.Report = None,
    currency: o.Currency = None,
    volume: o.Volume = None,
    full: o.Full = False,
    as_json: o.Json = False,
    reading: ReadOptions,
) -> None:
    """Measure what a rule, a model's outputs or a column of actions earns on known outcomes.

    Use cases that the rule was not fitted on; fit itself reports on its own cases honestly.

    Examples:
      gainwise evaluate later.csv --truth outcome --rule rule.json --versus today
      gainwise evaluate later.csv --rule rule.json --let lgd=0.8
      gainwise evaluate later.csv --truth outcome --action today --gains gains.csv
      gainwise evaluate scored.csv --truth outcome --probability 'p_{class}' --gains gains.csv
    """
    check_outputs([report], inputs := [cases, rule, versus_rule, gains, losses, outcomes])
    source, later = cases_and_outcomes(cases, outcomes, reading)
    shares = o.prior_from(prior)
    columns = o.column_names(by, source)
    outputs: dict[str, object] = {"--probability": probability, "--logit": logit, "--trained-prior": trained_prior}
    if rule is not None:
        refuse_beside("--rule", "a rule carries its own model", outputs)
        refuse_beside("--rule", "judge one policy at a time, and name the other with --versus", {"--action": action})
        if versus_rule is not None:
            refuse_beside("--versus-rule", "compare with one policy at a time", {"--versus": versus})
        if versus is not None and versus.lower().endswith(".json") and Path(versus).is_file():
            raise InputError(f"--versus names a column. To compare with the rule in {versus}, use --versus-rule.")
        other = versus if versus_rule is None else load(versus_rule)
        saved = load(rule)
        result = saved.evaluate(
            source,
            gains=o.load_gains(gains, losses, reading, lambda: saved.gains.classes) if gains or losses else None,
            let=o.let_from(let),
            count=count,
            truth=truth,
            versus=other,
            outcomes=later,
            id=id_column,
            time=time,
            every=every,
            taken=taken,
            propensity=propensity,
            weight=weight,
            group=group,
            prior=shares,
            draw=draw,
            keep_actions=keep_actions,
            otherwise=otherwise,
            on_average=on_average,
            by=columns,
            currency=currency,
            volume=volume,
        )
    elif (action is not None or probability or logit) and truth is not None:
        if action is not None:
            refuse_beside("--action", "judge one policy at a time, and name the other with --versus", outputs)
        refuse_beside(
            "--action" if action else "a model's outputs",
            "it goes with --rule",
            {"--versus-rule": versus_rule, "--draw": draw, "--otherwise": otherwise, "--on-average": on_average},
        )
        if outcomes or id_column or isinstance(source, str):
            raise InputError("A ledger, --outcomes and --id go with --rule. Give the rule that made the decisions.")
        if taken or propensity:
            raise InputError("--taken needs a rule's model. Give --rule, and name a column of actions with --versus.")
        if keep_actions:
            refuse_beside("--keep-actions", "it would decide again", {"--trained-prior": trained_prior})
        table = o.load_gains(gains, losses, reading, o.classes_in(source, truth), let)
        result = judging.evaluate(
            truth,
            action,
            table,
            cases=source,
            time=time,
            every=every,
            count=count,
            versus=versus,
            weight=weight,
            group=group,
            prior=shares,
            by=columns,
            currency=currency,
            volume=volume,
            probability=o.output_columns(probability),
            logit=o.output_columns(logit, "--logit"),
            trained_prior=o.prior_from(trained_prior, "--trained-prior"),
        )
    else:
        raise InputError("Give --rule FILE, or --action COL (or --probability, or --logit) with --truth and --gains.")
    write_report(result, report, inputs)
    show(result, as_json=as_json, full=full)
