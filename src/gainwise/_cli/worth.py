"""`gainwise worth`."""

from typing import Annotated, Any

from gainwise._api import worth as valuing
from gainwise._base.errors import InputError
from gainwise._base.notes import note
from gainwise._cli import options as o
from gainwise._cli.reading import reads_files
from gainwise._cli.terminal import show
from gainwise._data.atomic import check_outputs
from gainwise._data.options import ReadOptions
from gainwise._data.table import open_table
from gainwise._data.writing import beside, write_table


@reads_files
@o.model_options
def worth(
    cases: o.CasesPath,
    *,
    truth: o.Truth,
    test: Annotated[list[str], o.option("COL[,COL]", "The columns that the test measures.")],
    price: Annotated[str, o.option("X", "What the test costs for one case, in the unit of the gains (0).")] = "0",
    gains: o.GainsPath = None,
    losses: o.LossesPath = None,
    let: o.LetTexts = None,
    select: Annotated[str | None, o.option("CASES", "New cases: mark the ones that are worth measuring.")] = None,
    output: Annotated[str | None, o.option("FILE", "Write the marked cases here.", "--output", "-o")] = None,
    features: Annotated[o.Texts, o.option("A,B", "Only these columns are known without the test.")] = None,
    ignore: o.Ignore = None,
    prior: o.PriorText = None,
    weight: o.Weight = None,
    count: o.Count = None,
    group: o.Group = None,
    time: o.Time = None,
    currency: o.Currency = None,
    volume: o.Volume = None,
    full: o.Full = False,
    as_json: o.Json = False,
    reading: ReadOptions,
    **options: Any,
) -> None:
    """Say whether a further measurement is worth its price, and for which cases.

    Example:
      gainwise worth loans.csv --truth outcome --gains gains.csv --test late_payments --price 15
    """
    if (select is None) != (output is None) or output == "-":
        raise InputError("--select CASES and -o FILE go together: the cases are written there with a column, measure.")
    check_outputs([output], [cases, gains, losses, select])
    source = open_table(cases, reading)
    new = None if select is None else open_table(select, reading)

    result = valuing.worth(
        source,
        truth=truth,
        gains=o.load_gains(gains, losses, reading, o.classes_in(source, truth), let),
        test=o.column_names(test, source) or [],
        price=price,
        features=o.column_names(features, source),
        ignore=o.column_names(ignore, source),
        prior=o.prior_from(prior),
        weight=weight,
        count=count,
        group=group,
        time=time,
        currency=currency,
        volume=volume,
        **options,
    )
    if new is not None:
        write_table((beside(chunk, result._selector(chunk).to_frame(), output) for chunk in new.chunks()), output)
        note(f"Wrote the marked cases to {output}.")
    show(result, as_json=as_json, full=full)
