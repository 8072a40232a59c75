"""`gainwise monitor`."""

from functools import reduce
from pathlib import Path
from typing import Annotated, Any

import typer

from gainwise._api.rule import load
from gainwise._base.errors import InputError
from gainwise._cli import options as o
from gainwise._cli.history import cases_and_outcomes
from gainwise._cli.reading import reads_files
from gainwise._cli.reporting import write_report
from gainwise._cli.terminal import show
from gainwise._data.atomic import check_outputs, replacing
from gainwise._data.options import ReadOptions
from gainwise._data.table import open_table
from gainwise._report.blocks import as_html

_ALARM_STATUS = 3


@reads_files
def monitor(
    cases: o.CasesPath,
    *,
    rule: Annotated[str, o.option("FILE", "The saved rule.", "--rule")],
    outcomes: o.Outcomes = None,
    id_column: o.Id = None,
    reference: Annotated[str | None, o.option("CASES", "Compare with these, not with the rule's profile.")] = None,
    truth: Annotated[
        str | None, o.option("COL", "The outcomes so far; by default the column the rule was fitted on.")
    ] = None,
    time: Annotated[str | None, o.option("COL", "Each case's date, for figures by period.")] = None,
    every: Annotated[str | None, o.option("PERIOD", "day, week, month (the default), quarter or year.")] = None,
    by: o.By = None,
    count: o.Count = None,
    draw: o.Draw = None,
    taken: o.Taken = None,
    propensity: o.Propensity = None,
    report: o.Report = None,
    full: o.Full = False,
    as_json: o.Json = False,
    reading: ReadOptions,
) -> None:
    """Check a rule at work: is the feed intact, have the cases changed, is it still earning?

    Outcomes are optional. The exit status is 3 if there is an alarm.

    Examples:
      gainwise monitor march.csv --rule rule.json
      gainwise monitor ledger.db --rule rule.json --outcomes settled.csv --id claim
      gainwise monitor year.csv --rule rule.json --time applied --every month --by region --report watch.html
    """
    check_outputs([report], inputs := [cases, rule, reference, outcomes])
    try:
        source, later = cases_and_outcomes(cases, outcomes, reading)
        earlier = None if reference is None else open_table(reference, reading)
        roles: dict[str, Any] = {"truth": truth, "time": time, "by": o.column_names(by, source), "draw": draw}
        result = load(rule).monitor(
            source,
            outcomes=later,
            id=id_column,
            reference=earlier,
            every=every,
            count=count,
            taken=taken,
            propensity=propensity,
            **roles,
        )
    except InputError as error:
        # An earlier run's page would go on saying that all is well.
        if report is not None and Path(report).is_file():
            folders = {str(Path(path).parent / "_")[:-1] for path in inputs if path} - {""}
            causes = [reduce(lambda text, folder: text.replace(folder, ""), folders, line) for line in error.lines]
            page = as_html(["Monitoring failed, so nothing is known of these cases.", *causes])
            with replacing(report) as file:
                file.write(f'<!doctype html><meta charset="utf-8"><title>Monitoring failed</title>{page}'.encode())
        raise
    write_report(result, report, inputs)
    # Revising on a broken feed would learn from its broken values.
    is_curable = result.alarms and all(alarm.kind in ("gain", "calibration", "limit") for alarm in result.alarms)
    then = ["revise", "RECENT_CASES", "--rule", rule, "-o", "revised.json"] if is_curable else []
    show(result, as_json=as_json, full=full, then=then)
    if result.alarms:
        raise typer.Exit(_ALARM_STATUS)
