"""`group`: all of a unit's records meet in one partition, where the single machine's kernel runs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gainwise._data.records.partials import merged_stream
from gainwise._data.records.specification import Grouping
from gainwise._data.spellings import BLANKS
from gainwise.spark._partitions import Batch, Partitions, as_batches, not_empty, read_batches, spark_schema, unpickled

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

_ROWS_TO_CHECK = 1_000


def group_partitions(records: Partitions, options: dict[str, Any]) -> "DataFrame":
    grouping = Grouping.of(records.head(_ROWS_TO_CHECK), **options)
    records = records.only(grouping.columns)
    example = grouping.units([records.head(0)])
    names = records.names

    def from_records(batches: Iterator[Batch]) -> Iterator[Batch]:
        if chunks := not_empty(cases for _, cases in read_batches(batches, names)):
            yield from as_batches(grouping.units(chunks))

    def from_partials(batches: Iterator[Batch]) -> Iterator[Batch]:
        if partials := not_empty(outcome.opened() for outcome in unpickled(batches)):
            yield from as_batches(grouping.finish(merged_stream(partials, grouping.gap)))

    if grouping.by:
        together = records.frame.repartition(*(_key(records, name) for name in grouping.by))
        units = together.mapInArrow(from_records, spark_schema(example))
    else:
        # With no key to spread the records by, each partition sums up its own and one task merges the sums.
        partials = records.results(lambda chunks: merged_stream(map(grouping.partial, chunks), grouping.gap))
        units = partials.repartition(1).mapInArrow(from_partials, spark_schema(example))
    return units.toDF(*example.columns)


def evenly_spaced_column(text: "Column") -> "Column":
    """`evenly_spaced` in Spark, so that the spellings of one key reach one partition."""
    from pyspark.sql import functions

    return functions.translate(functions.btrim(text, functions.lit(BLANKS)), "\N{NO-BREAK SPACE}", " ")


def _key(records: Partitions, name: str) -> "Column":
    """Empty text and NaN are the same key as null."""
    from pyspark.sql import functions

    column = records.column(name)
    kind = records.frame.dtypes[records.names.index(name)][1]
    if kind in ("float", "double"):
        return functions.when(~functions.isnan(column), column)
    return functions.nullif(evenly_spaced_column(column), functions.lit("")) if kind == "string" else column
