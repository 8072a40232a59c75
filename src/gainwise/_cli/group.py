"""`gainwise group`."""

import json
from typing import Annotated, Any

import typer

from gainwise._base.errors import refuse_beside
from gainwise._base.notes import collecting, note, notes_dict
from gainwise._base.text import counted, harmless
from gainwise._cli import options as o
from gainwise._cli.reading import reads_files
from gainwise._cli.terminal import print_json, print_text
from gainwise._data.atomic import check_outputs
from gainwise._data.files import expanded
from gainwise._data.options import ReadOptions
from gainwise._data.records.grouping import group_sources, refuse_repeats
from gainwise._data.table import open_table
from gainwise._data.writing import write_table

Year = Annotated[int | None, o.option("N", "The year in which a log without years starts.", "--year")]


@reads_files
def group(
    records: Annotated[list[str], typer.Argument(metavar="RECORDS...", help="Tables or logs; - is standard input.")],
    *,
    by: Annotated[o.Texts, o.option("COL[,COL]", "The columns whose values name a unit.")] = None,
    time: Annotated[str | None, o.option("COL", "Each record's time. Adds start and duration.")] = None,
    every: Annotated[str | None, o.option("SPAN", "Fixed windows, such as 10m, 1d or 1mo.")] = None,
    gap: Annotated[str | None, o.option("SPAN", "Start a new unit after more than this long with no record.")] = None,
    count: Annotated[o.Texts, o.option("CONDITION", "Count status=failed, or 'amount>100'. Repeatable.")] = None,
    distinct: Annotated[o.Texts, o.option("A,B", "Count these columns' different values.")] = None,
    sum: Annotated[o.Texts, o.option("A,B", "Add these columns up.", "--sum")] = None,
    mean: Annotated[o.Texts, o.option("A,B", "Average these columns.")] = None,
    min: Annotated[o.Texts, o.option("A,B", "These columns' least values.", "--min")] = None,
    max: Annotated[o.Texts, o.option("A,B", "These columns' greatest values.", "--max")] = None,
    commonest: Annotated[o.Texts, o.option("A,B", "These columns' most frequent values.")] = None,
    keep: Annotated[o.Texts, o.option("A,B", "Columns with one value in each unit, such as its true class.")] = None,
    format: Annotated[str | None, o.option("NAME", "sshd: read OpenSSH server logs.", "--format")] = None,
    year: Year = None,
    output: Annotated[str | None, o.option("FILE", "Write the units to this file.", "--output", "-o")] = None,
    as_json: o.Json = False,
    reading: ReadOptions,
) -> None:
    """Turn records into one case per unit, ready for fit and decide.

    An sshd log can be grouped by address, login and connection.

    Examples:
      gainwise group payments.csv --by card --every 1d --time paid --sum amount --count status=declined
      gainwise group /var/log/auth.log* --format sshd --by address --every 10m -o units.csv
    """
    check_outputs([output], records)
    records = expanded(records)
    if format is not None:
        refuse_beside("--format", "it is for tables", {"an option such as --sheet": reading != ReadOptions()})
    with collecting() as notes:
        sources: list[Any] = list(records)
        lists = {"by": by, "distinct": distinct, "sum": sum, "mean": mean, "min": min, "max": max}
        lists |= {"commonest": commonest, "keep": keep}
        options: dict[str, Any] = {"time": time, "every": every, "gap": gap, "count": count}
        if format is None:
            refuse_repeats(records)
            sources = [open_table(path, reading) for path in records]
            options |= {name: o.column_names(texts, sources[0]) for name, texts in lists.items()}
        else:
            options |= {name: ",".join(texts).replace(",", " ").split() for name, texts in lists.items() if texts}
        grouped = group_sources(sources, options, format=format, year=year)
        units = grouped.units
        to_file = output not in (None, "-")
        if to_file or not as_json:
            write_table([units], output)
    total = int(units["records"].sum())
    sentence = f"Grouped {counted(total, 'record')} into {counted(units.height, 'unit')}."
    if as_json:
        summary = {"records": total, "units": units.height, "columns": units.columns, "lines": grouped.lines}
        print_json(summary | notes_dict(notes) | ({} if to_file else {"cases": json.loads(units.write_json())}))
    elif to_file:
        print_text(harmless(f"{sentence} Wrote them to {output}."))
    else:
        note(sentence)
