"""`gainwise explain`."""

from typing import Annotated

import typer

from gainwise._api.explanation import ColumnImportance, Explanation
from gainwise._api.history import row_with_id
from gainwise._base.errors import InputError, refuse_beside
from gainwise._base.notes import note
from gainwise._cli import options as o
from gainwise._cli.reading import reads_files
from gainwise._cli.terminal import show
from gainwise._data.options import ReadOptions
from gainwise._data.table import open_table
from gainwise._explain.reasoning import explain_row
from gainwise._export.storage.rule_file import read_rule


@reads_files
def explain(
    cases: Annotated[
        str | None, typer.Argument(metavar="[CASES]", help="A table of cases, or - for standard input.")
    ] = None,
    *,
    rule: Annotated[str, o.option("FILE", "A saved rule.", "--rule")],
    row: Annotated[int | None, o.option("N", "The case to explain. The first is row 0, as in Python.")] = None,
    case_id: Annotated[
        str | None, o.option("COL=VALUE", "The case to explain, by its id, such as claim=A17.", "--id")
    ] = None,
    prior: Annotated[str | None, o.option("CLASS=SHARE,...", "These cases' class shares, or: estimate.")] = None,
    draw: o.Draw = None,
    on_average: o.OnAverage = False,
    full: o.Full = False,
    as_json: o.Json = False,
    reading: ReadOptions,
) -> None:
    """Say why a case gets its action, or which columns matter to a rule.

    For one case: each action's expected gain, each column's weight of evidence, and the probability at which the
    action would change. Without --row: which columns matter, and how.

    Examples:
      gainwise explain new.csv --rule rule.json --row 0
      gainwise explain --rule rule.json
    """
    if row is not None or case_id is not None:
        refuse_beside("--id", "each picks the case", {"--row": row is not None and case_id})
        if cases is None:
            raise InputError("Give the table that holds the case: gainwise explain CASES --rule FILE --row N.")
        source = open_table(cases, reading)
        row = row_with_id(source, source, case_id) if row is None else row
        why = explain_row(
            read_rule(rule).guarded(on_average=on_average), source, row, prior=o.prior_from(prior), draw=draw
        )
        show(Explanation._of(why), as_json=as_json, full=full)
        return
    if prior or draw:
        raise InputError(f"{'--prior' if prior else '--draw'} applies to one case. Add --row N, or leave it out.")
    overview = ColumnImportance(read_rule(rule))
    if cases is not None:
        note(f"This is about the whole rule. To explain a case of {cases}, add --row N.")
    show(overview, as_json=as_json, full=full)
