"""`evaluate`: each partition tallies its own cases, and the tallies add up."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from gainwise._api.evaluation import Evaluation, as_evaluation
from gainwise._base.notes import collecting, muted
from gainwise._checks.units import may_name_units, unit_among
from gainwise._data.cases import Cases
from gainwise._evaluation.sampling import keeping_rates
from gainwise._models.outcomes import OutcomeReader
from gainwise._rule.evaluator import EvaluationTally, Evaluator
from gainwise.spark._grouping import evenly_spaced_column
from gainwise.spark._partitions import Partitions
from gainwise.spark._population import SparkPopulation

_MOST_CHECKED = 20_000  # rows, for a customer who has several


def evaluate_partitions(
    cases: Partitions,
    make_judge: Callable[[], Evaluator],
    columns: list[str],
    by: str | Sequence[str] | None,
    actions: tuple[str | None, str | None] | None = None,
) -> Evaluation:
    """`columns` are those that the policies read. `make_judge` is called on the driver, and again on the executors."""
    with collecting() as notes:
        evaluator = make_judge().broken_down(SparkPopulation(cases), by)
        evaluator = evaluator.with_actions(SparkPopulation(cases), *actions) if actions else evaluator
        segmenters = evaluator.by
        past = evaluator.past
        columns = [*columns, *(past.columns if past else ())]
        columns = [*columns, *(segmenter.bins.name for segmenter in evaluator.by)]
        given = cases
        outcomes = OutcomeReader(table := evaluator.setting.table, evaluator.truth, evaluator.weight)
        if evaluator.group is None and (named := [*filter(may_name_units, given.names)]):
            first = given.only([*named, evaluator.truth]).head(_MOST_CHECKED)
            truth = first.labels(evaluator.truth, evaluator.setting.table.class_index)
            evaluator = replace(evaluator, group=unit_among(first, truth >= 0, truth))
        cases = cases.only(
            [*columns, *table.in_hindsight.columns, *outcomes.columns, *([evaluator.group] if evaluator.group else [])]
        )
        rates = keeping_rates(SparkPopulation(cases).total(outcomes.census, outcomes.columns)[0, :-1])
        rates = np.full(len(rates), rates.min()) if past else rates
        as_done = evaluator.versus is None
        group = evaluator.group
        if evaluator.group:
            cases = _sorted_by_group(cases, evaluator.group)
        key = cases.names[-1] if evaluator.group else None

        def work(chunks: Iterator[Cases]) -> EvaluationTally:
            with muted():
                local = replace(make_judge(), by=segmenters, group=group, past=past)
                local = replace(local, versus=None) if as_done else local
            return reduce(
                operator.add, (local(chunk, rates) for chunk in (_with_whole_groups(chunks, key) if key else chunks))
            )

        return as_evaluation(evaluator.findings(cases.total(work), SparkPopulation(given), notes))


def _sorted_by_group(cases: Partitions, group: str) -> Partitions:
    """Each group's rows side by side in one partition, with `category_key` as a last column."""
    from pyspark.sql import functions

    text = functions.coalesce(cases.column(group).cast("string"), functions.lit(""))
    key = f"c{len(cases.names)}"
    name = max(cases.names, key=len) + " key"
    frame = cases.frame.withColumn(key, functions.lower(evenly_spaced_column(text)))
    return Partitions(frame.repartition(key).sortWithinPartitions(key), [*cases.names, name])


def _with_whole_groups(chunks: Iterator[Cases], key: str) -> Iterator[Cases]:
    """Hold back each chunk's last group, which may go on in the next."""
    held = next(chunks)
    for chunk in chunks:
        held = Cases(pl.concat([held.frame, chunk.frame]), held.name, start=held.start, first_row=_first_row(held))
        if done := int((held.frame[key] != held.frame[key][-1]).sum()):
            yield held.slice(0, done)
            held = held.slice(done, len(held) - done)
    yield held


def _first_row(cases: Cases) -> int:
    return cases.row_number(0) - cases.start
