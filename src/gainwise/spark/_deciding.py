"""`decide`: the input's columns pass through as Arrow, untouched, and ours are added."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import polars as pl

from gainwise._data.cases import Cases
from gainwise._data.remembered import making_way
from gainwise._explain.reason_codes import ReasonCodes
from gainwise._explain.reasons import Reasons
from gainwise._export.storage.rule_file import decode_rule, encode_rule
from gainwise._rule.data import RuleData
from gainwise._rule.runner import Runner
from gainwise.spark._partitions import Batch, Partitions, as_batches, read_batches, spark_schema

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def decide_partitions(
    cases: Partitions,
    rule: RuleData,
    draw: str | None,
    seed: int | None,
    *,
    reasons: int | None,
    codes: ReasonCodes | None,
) -> "DataFrame":
    read = cases.only([*(rule.columns_among(cases.names) or cases.names[:1]), *([draw] if draw else [])])
    shipped = Shipped.of(rule)

    why = None if reasons is None else Reasons(shipped.opened(), codes, columns=cases.names)

    def decided(chunk: Cases) -> pl.DataFrame:
        choice = Runner(shipped.opened(), draw, seed, alone=True, stops=False).decide(chunk)
        return choice.frame() if why is None or reasons is None else choice.frame().hstack(why.of(choice, reasons))

    # Deciding no cases gives the schema, and raises at once whatever does not depend on a row.
    example = decided(read.head(0))
    names = cases.names
    needed = read.names

    def run(batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch, chunk in read_batches(batches, names, needed):
            yield from as_batches(decided(chunk), after=batch)

    result = cases.frame.mapInArrow(run, spark_schema(example, after=cases.frame.schema))
    return result.toDF(*_out_of_the_way(names, example.columns), *example.columns)


def _out_of_the_way(names: list[str], added: list[str]) -> Iterator[str]:
    """An input column that clashes is renamed, as in `beside`; to Spark, letter case makes no difference."""
    ours = {name.lower() for name in making_way(names, added)}
    taken = {name.lower() for name in (*names, *added)}
    for name in names:
        if name.lower() in ours:
            while name.lower() in taken:
                name += "_input"
            taken.add(name.lower())
        yield name


@dataclass(frozen=True)
class Shipped:
    """The rule file's bytes, so that no training case travels, and a release too old to read them says so."""

    content: bytes

    @classmethod
    def of(cls, rule: RuleData) -> "Shipped":
        return cls(encode_rule(rule))

    def opened(self) -> RuleData:
        return _decoded(self.content)


# Spark reuses its Python workers from task to task.
@lru_cache(maxsize=2)
def _decoded(content: bytes) -> RuleData:
    return decode_rule(content, "the rule")
