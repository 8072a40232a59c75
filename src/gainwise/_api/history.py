"""Past decisions as a table: those of a ledger, and any cases joined by id to outcomes that came later."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note
from gainwise._base.text import counted, name_key
from gainwise._data.cases import Cases
from gainwise._data.options import ReadOptions
from gainwise._data.retyping import passed_through
from gainwise._data.table import CHUNK_ROWS, Table, Tabular, open_table
from gainwise._export.ledger import Entry, is_ledger, reading
from gainwise._export.storage.rule_file import rule_fingerprint
from gainwise._rule.data import RuleData
from gainwise._rule.fields import fields_of
from gainwise._rule.past_actions import USUAL

_TYPES: dict[str, Any] = {"number": pl.Float64, "boolean": pl.Boolean, "text": pl.String}


def open_history(rule: RuleData, cases: Tabular, outcomes: Tabular | None, id_column: str | None) -> tuple[Table, bool]:
    """And whether the cases are a ledger's. Its actions then stand in the column `action`."""
    if id_column is not None and outcomes is None:
        raise InputError("--id names the column that joins --outcomes to the cases. Give --outcomes FILE too.")
    if recorded := is_ledger(cases):
        frame = _ledger_frame(rule, cases)
        own_id = frame.columns[0]
        table = Table(frame, str(cases), ReadOptions())
    else:
        table = open_table(cases)
        own_id = id_column or ""
    if outcomes is None:
        return table, recorded
    if not own_id:
        raise InputError("--outcomes needs --id COL: the column that names each case in both tables.")
    return _joined(table, own_id, open_table(outcomes), id_column or own_id, rule), recorded


def _ledger_frame(rule: RuleData, path: Any) -> pl.DataFrame:
    """The id comes first. The columns that `decide` would have added come last, so that they are known as such."""
    inputs = {field.name: _TYPES[field.kind] for field in fields_of(rule, None)}
    schema = dict.fromkeys(Entry._fields, pl.String) | {"draw": pl.Float64, "propensity": pl.Float64}
    if taken := [name for name in inputs if name_key(name) in (USUAL, "action", "propensity", "expected_gain")]:
        raise InputError(
            f"The rule reads a column {quoted(taken[0])}, and a ledger's table has one of its own. Rename it, and fit "
            "again."
        )

    def frames(id_field: str | None, rows: Any) -> Iterator[pl.DataFrame]:
        times = {rule.recipe.time or "time": pl.coalesce("time", "decided_at"), "decided_at": pl.col("decided_at")}
        while True:
            chunk = pl.DataFrame(rows.fetchmany(CHUNK_ROWS), schema, orient="row")
            values = chunk["inputs"].str.json_decode(pl.Struct(inputs)).struct.unnest()
            named = chunk.select(
                **{
                    name: value
                    for name, value in {id_field or "id": pl.col("id"), **times}.items()
                    if name not in inputs
                }
            )
            gain = pl.col("answer").str.json_path_match("$.expected_gain").cast(pl.Float64).alias("expected_gain")
            yield pl.DataFrame([*named, *values, *chunk.select(USUAL, "action", "propensity", gain)])
            if len(chunk) < CHUNK_ROWS:
                return

    with reading(path, rule_fingerprint(rule)) as (id_field, rows):
        try:
            frame = pl.concat(frames(id_field, rows))
        except (pl.exceptions.PolarsError, TypeError):
            raise InputError(
                f"The ledger {path} is damaged: a decision's values cannot be read. Restore a copy."
            ) from None
    explored = frame["propensity"].null_count() < len(frame)
    frame = frame.with_columns(pl.col("propensity").fill_null(1)) if explored else frame.drop(USUAL, "propensity")
    return frame.select(id_field or "id", pl.exclude(id_field or "id"))


def _joined(table: Table, own_id: str, outcomes: Table, their_id: str, rule: RuleData) -> Table:
    """A case without an outcome stays, with its outcome empty."""
    cases, later = table.read(), outcomes.read()
    names = set(map(name_key, cases.columns)) - {
        name_key(rule.recipe.truth or ""),
        *map(name_key, rule.table.afterwards),
    }
    added = [name for name in later.columns if name != later.find(their_id) and name_key(name) not in names]
    if not added:
        raise InputError(f"{outcomes.name} has no column to add. It needs {quoted(their_id)} and the outcome.")
    for name in (name for name in added if name_key(name) == name_key(rule.recipe.truth or "")):
        later.labels(name, rule.table.class_index)  # so that a bad outcome's error names its own file and row
    key = "id " + max([*cases.columns, *added], key=len)
    theirs = (
        passed_through(later)
        .select(added)
        .with_columns(_ids(later, their_id).alias(key))
        .drop_nulls(key)
        .unique(maintain_order=True)
    )
    if len(twice := theirs[key].filter(theirs[key].is_duplicated())):
        raise InputError(
            f"{outcomes.name} has different rows for the id {quoted(twice[0])}. Keep the right one.",
            column=their_id,
        )
    ours = passed_through(cases).drop(name for name in cases.columns if name_key(name) in map(name_key, added))
    ours = ours.with_columns(_ids(cases, own_id).alias(key))
    matched = int(theirs[key].is_in(ours[key].implode()).sum())
    if not matched and len(theirs):
        raise InputError(
            f"No id in {outcomes.name} is that of a case in {table.name}. Check --id, and how the ids are written.",
            column=their_id,
        )
    if strays := len(theirs) - matched:
        note(f"Left out: {counted(strays, 'outcome')} whose id no case has.")
    return Table(
        ours.join(theirs, on=key, how="left", maintain_order="left").drop(key), table.name, cases.conventions.options
    )


def _ids(cases: Cases, column: str) -> pl.Series:
    """A whole number is the same id however its column is typed."""
    distinct = cases.distinct(column)
    return pl.Series([id_text(text) if text else None for text in distinct.spellings], dtype=pl.String).gather(
        distinct.codes
    )


def id_text(value: object) -> str:
    text = str(value).strip()
    return text.removesuffix(".0") if text.removesuffix(".0").isdecimal() else text


def row_with_id(cases: Tabular, table: Table, wanted: object) -> int:
    """`wanted` is {column: value}, "column=value", or a label of a pandas index."""
    if isinstance(wanted, dict) and len(wanted) == 1:
        ((column, value),) = wanted.items()
    elif hasattr(cases, "iloc") and wanted in cases.index:
        column, value = None, wanted
    elif isinstance(wanted, str) and "=" in wanted:
        column, _, value = wanted.partition("=")
    else:
        cure = "Give a label of the pandas index, or name a column: --id claim=A17."
        raise InputError(f"--id: no case is known as {quoted(wanted)}. {cure}")
    if column is None:
        rows = [row for row, label in enumerate(cases.index) if label == value]
    else:
        rows = [x.start + row for x in table.chunks([column]) for row in (_ids(x, column) == id_text(value)).arg_true()]
    if len(rows) != 1:
        cure = f"Choose one with --row: {listed(rows)}." if rows else "Check how it is written."
        raise InputError(f"--id: {'several cases have' if rows else 'no case has'} the id {quoted(value)}. {cure}")
    return rows[0]
