"""`gainwise monitor`."""

from typing import Annotated

import typer

from gainwise._api.rule import load
from gainwise._cli import options as o
from gainwise._cli.reading import reads_files
from gainwise._cli.reporting import write_report
from gainwise._cli.terminal import show
from gainwise._data.atomic import check_outputs
from gainwise._data.options import ReadOptions
from gainwise._data.table import open_table

_ALARM_STATUS = 3


@reads_files
def monitor(
    cases: o.CasesPath,
    *,
    rule: Annotated[str, o.option("FILE", "The saved rule.", "--rule")],
    reference: Annotated[str | None, o.option("CASES", "Compare with these, not with the rule's profile.")] = None,
    truth: Annotated[
        str | None, o.option("COL", "The outcomes so far; by default the column the rule was fitted on.")
    ] = None,
    time: Annotated[str | None, o.option("COL", "Each case's date, for figures by period.")] = None,
    every: Annotated[str | None, o.option("PERIOD", "day, week, month (the default), quarter or year.")] = None,
    by: o.By = None,
    draw: o.Draw = None,
    report: o.Report = None,
    as_json: o.Json = False,
    reading: ReadOptions,
) -> None:
    """Check a rule at work: is the feed intact, have the cases changed, is it still earning?

    Outcomes are optional. The exit status is 3 if there is an alarm.

    Examples:
      gainwise monitor march.csv --rule rule.json
      gainwise monitor year.csv --rule rule.json --time applied --every month --by region --report watch.html
    """
    check_outputs([report], inputs := [cases, rule, reference])
    source = open_table(cases, reading)
    earlier = None if reference is None else open_table(reference, reading)
    columns = o.column_names(by, source)
    result = load(rule).monitor(source, reference=earlier, truth=truth, time=time, every=every, by=columns, draw=draw)
    write_report(result, report, inputs)
    show(result, as_json=as_json)
    if result.alarms:
        raise typer.Exit(_ALARM_STATUS)
