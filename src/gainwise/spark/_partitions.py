"""Running a function on each partition's cases, and handing back what it makes of them."""

import operator
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import polars as pl
import polars.selectors as cs

from gainwise._base.errors import InputError
from gainwise._base.notes import collecting, listening, note
from gainwise._base.text import name_key
from gainwise._data.cases import Cases, find_column
from gainwise._data.remembered import displaced

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

T = TypeVar("T")
Batch: TypeAlias = Any  # a pyarrow.RecordBatch

NAME = "the DataFrame"
PICKLED = "part long, content binary"
# As in Spark's monotonically_increasing_id, a row's number is its partition's, shifted, plus its place there.
_ROW_BITS = 33
_MERGING_TASKS = 8
if TYPE_CHECKING:
    from pyspark.sql.types import StructType


@dataclass(frozen=True, eq=False)
class Partitions:
    """A DataFrame with its columns named c0, c1 and so on, since mapInArrow misreads dots and backticks."""

    frame: "DataFrame"
    names: list[str]

    @classmethod
    def of(cls, frame: "DataFrame") -> "Partitions":
        if not hasattr(frame, "mapInArrow"):
            raise InputError(
                f"gainwise.spark takes a Spark DataFrame, not a {type(frame).__module__}.{type(frame).__name__}. "
                "For other tables, use gainwise itself."
            )
        if frame.isStreaming:
            raise InputError(
                "gainwise.spark takes a DataFrame that is complete, and this is a stream. "
                "Call it on each batch, inside writeStream.foreachBatch."
            )
        return cls(frame.toDF(*numbered(len(frame.columns))), frame.columns)

    def find(self, column: str) -> str:
        found = find_column(column, self.names, NAME)
        if self.names.count(found) > 1:
            raise InputError(f"{NAME} has several columns named {found!r}. Drop or rename all but one.", column=found)
        if former := displaced(self.names).get(name_key(found)):
            raise InputError(
                f"{NAME} was decided before, so {found!r} is decide's and {former!r} is the column that came in. "
                f"Keep the one that you mean, under the name {found!r}.",
                column=found,
            )
        return found

    def column(self, name: str) -> "Column":
        return self.frame[f"c{self.names.index(self.find(name))}"]

    def only(self, columns: Iterable[str]) -> "Partitions":
        names = list(dict.fromkeys(map(self.find, columns)))
        return Partitions(self.frame.select(*map(self.column, names)).toDF(*numbered(len(names))), names)

    def head(self, rows: int) -> Cases:
        return Cases(as_polars(self.frame.limit(rows).toArrow(), self.names), NAME)

    def results(self, work: Callable[[Iterator[Cases]], object]) -> "DataFrame":
        """A pickled `Outcome` of `work` for each partition that has rows."""
        names = self.names

        def run(batches: Iterator[Batch]) -> Iterator[Batch]:
            if chunks := not_empty(cases for _, cases in read_batches(batches, names)):
                yield Outcome.of(lambda: work(chunks)).batch()

        return self.frame.mapInArrow(run, PICKLED)

    def stream(self, work: Callable[[Cases], T]) -> Iterator[T]:
        """Each batch's result, in order. Executors work at once, and the driver fetches a partition at a time."""
        from pyspark import StorageLevel

        names = self.names

        def run(batches: Iterator[Batch]) -> Iterator[Batch]:
            return (Outcome.of(partial(work, cases)).batch() for _, cases in read_batches(batches, names))

        # A checkpoint is stored row by row, where a cache would gather thousands of these large rows in memory.
        results = self.frame.mapInArrow(run, PICKLED)
        stored = results.localCheckpoint(eager=True, storageLevel=StorageLevel.DISK_ONLY)
        rows = not_empty(stored.toLocalIterator())
        yield from (pickle.loads(row.content).opened() for row in rows) if rows else [work(self.head(0))]

    def total(self, work: Callable[[Iterator[Cases]], T]) -> T:
        """The sum of the partitions' results. Executors add them first, so the driver gets a few, however many."""

        def add(batches: Iterator[Batch]) -> Iterator[Batch]:
            if outcomes := not_empty(unpickled(batches)):
                yield Outcome.of(lambda: reduce(operator.add, (outcome.opened() for outcome in outcomes))).batch()

        spread = self.results(work).repartition(_MERGING_TASKS, "part").sortWithinPartitions("part")
        sums: list[T] = _collected(spread.mapInArrow(add, PICKLED)) or [work(iter([self.head(0)]))]
        return reduce(operator.add, sums)


@dataclass(frozen=True)
class Outcome:
    """A value or a refusal, with its notes. Raised on an executor, a refusal would be retried and lose its type."""

    value: Any
    error: InputError | None
    notes: list[str]

    @classmethod
    def of(cls, work: Callable[[], object]) -> "Outcome":
        with listening(_Silence()), collecting() as notes:
            try:
                return cls(work(), None, notes)
            except InputError as error:
                return cls(None, error, notes)

    def opened(self) -> Any:
        if self.error is not None:
            raise self.error
        for text in self.notes:
            note(text)
        return self.value

    def batch(self) -> Batch:
        import pyarrow as pa

        return pa.RecordBatch.from_pydict({"part": [_partition()], "content": [pickle.dumps(self)]})


class _Silence:
    def note(self, text: str) -> None: ...
    def progress(self, step: str, done: int, total: int | None) -> None: ...


def numbered(count: int) -> list[str]:
    return [f"c{position}" for position in range(count)]


def as_polars(arrow: Any, names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame(arrow.rename_columns(names))


def read_batches(
    batches: Iterable[Batch], names: list[str], needed: list[str] | None = None
) -> Iterator[tuple[Batch, Cases]]:
    """Each batch that has rows, and its needed columns as cases."""
    partition = _partition()
    needed = needed or names
    first = start = partition << _ROW_BITS
    for batch in batches:
        if batch.num_rows:
            frame = as_polars(batch.select([names.index(name) for name in needed]), needed)
            yield batch, Cases(frame, f"{NAME}, partition {partition}", start=start, first_row=-first)
            start += batch.num_rows


def unpickled(batches: Iterable[Batch]) -> Iterator[Outcome]:
    return (pickle.loads(content.as_py()) for batch in batches for content in batch["content"])


def not_empty(items: Iterator[T]) -> Iterator[T] | None:
    for first in items:
        return chain([first], items)
    return None


def _collected(results: "DataFrame") -> list[Any]:
    return [pickle.loads(row.content).opened() for row in sorted(results.collect(), key=lambda row: row.part)]


def _partition() -> int:
    from pyspark import TaskContext

    context = TaskContext.get()
    return context.partitionId() if context else 0


def spark_schema(example: pl.DataFrame, *, after: "StructType | None" = None) -> "StructType":
    """The columns of `after`, then the example's, named c0, c1 and so on."""
    from pyspark.sql.pandas.types import from_arrow_type
    from pyspark.sql.types import StructField, StructType

    kinds = [from_arrow_type(field.type, prefer_timestamp_ntz=True) for field in _as_arrow(example.clear()).schema]
    earlier = after.fields if after else []
    names = numbered(len(earlier) + len(kinds))[len(earlier) :]
    return StructType([*earlier, *map(StructField, names, kinds)])


def as_batches(frame: pl.DataFrame, *, after: Batch | None = None) -> list[Batch]:
    """Batches that match `spark_schema`."""
    import pyarrow as pa

    table = _as_arrow(frame)
    columns = [*([] if after is None else after.columns), *table.columns]
    batches: list[Batch] = pa.table(columns, names=numbered(len(columns))).to_batches()
    return batches


def _as_arrow(frame: pl.DataFrame) -> Any:
    """In the types that Spark has: no unsigned integers, categories or 64-bit offsets."""
    import pyarrow as pa

    plain = frame.cast({cs.unsigned_integer(): pl.Int64, cs.enum() | cs.categorical(): pl.String})
    table = plain.to_arrow(compat_level=pl.CompatLevel.oldest())
    small = {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}
    return table.cast(pa.schema(field.with_type(small.get(field.type, field.type)) for field in table.schema))
