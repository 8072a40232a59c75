"""`gainwise frontier`."""

from typing import Annotated

from gainwise._api.rule import load
from gainwise._cli import options as o
from gainwise._cli.reading import reads_files
from gainwise._cli.terminal import show
from gainwise._data.options import ReadOptions
from gainwise._data.table import open_table


@reads_files
def frontier(
    cases: o.CasesPath,
    *,
    rule: Annotated[str, o.option("FILE", "A saved rule with limits.", "--rule")],
    limit: Annotated[str | None, o.option("TEXT", "Which limit to move: any part of its text.")] = None,
    at: Annotated[o.Texts, o.option("A,B", "The bounds to try; by default from half to 1.5 times its own.")] = None,
    time: o.Dates = None,
    count: o.Count = None,
    full: o.Full = False,
    as_json: o.Json = False,
    reading: ReadOptions,
) -> None:
    """Show what tightening or loosening one of a rule's limits would earn.

    The cases stand for those that the rule will meet, and need no outcomes.

    Example:
      gainwise frontier new.csv --rule rule.json --limit amount --at 2400,2625
    """
    bounds = [bound for text in at or () for bound in text.split(",")]
    show(
        load(rule).frontier(open_table(cases, reading), limit=limit, at=bounds, time=time, count=count),
        as_json=as_json,
        full=full,
    )
