"""Judging every case of a large table, a chunk at a time, by the rule of its fold."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Self, cast

import numpy as np
import polars as pl

from gainwise._base.arrays import FloatVector, IntVector
from gainwise._base.notes import muted, progress
from gainwise._base.threads import in_threads
from gainwise._data.cases import Cases
from gainwise._data.writing import Output, beside
from gainwise._evaluation.sampling import SampledTally, keeping_rates
from gainwise._fit.fitted import Fitted
from gainwise._fit.loading import Loaded, Sampling
from gainwise._fit.out_of_core.folds import FoldAssignment
from gainwise._rule.data import RuleData
from gainwise._rule.evaluator import Evaluator
from gainwise._rule.runner import Runner


@dataclass(frozen=True, eq=False)
class FoldRules:
    assignment: FoldAssignment
    judges: Mapping[int, Evaluator]  # by fold; a fold without one is not judged

    @classmethod
    def of(cls, rule: RuleData, fitted: Fitted, loaded: Loaded, evaluator: Evaluator) -> Self | None:
        """None if all the cases are in memory, or if only those that are can be judged fairly."""
        found = fitted.predictions
        assignment = loaded.sampling.assignment if loaded.sampling else None
        if assignment is None or found.source_of is None:
            return None
        evaluator = replace(evaluator, scattered=True, widening=found.widening * _widening_by_copies(loaded))
        judges = {}
        for fold in np.unique(found.folds).tolist():
            theirs = replace(rule, source=found.source_of(fold), policy=fitted.policy_of(fold))
            judges[fold] = replace(
                evaluator, actor=Runner(theirs if rule.otherwise is not None else theirs.unchecked())
            )
        return cls(assignment, judges)

    def tally(self, loaded: Loaded) -> SampledTally:
        progress("Validating")
        rates = keeping_rates(cast(Sampling, loaded.sampling).by_class)
        return loaded.population.total(partial(self._tally, rates), None).closed()

    def _tally(self, rates: FloatVector, cases: Cases) -> SampledTally:
        parts = in_threads(lambda part: self.judges[part[0]](cases.take(part[1]), rates).outcomes, self._rows(cases))
        return reduce(operator.add, parts)

    def decisions(self, path: Output, cases: Cases) -> pl.DataFrame:
        with muted():
            parts = self._rows(cases)
            frames = [
                self.judges[k].actor.decide(cases.take(rows)).frame().with_columns(fold=k + 1) for k, rows in parts
            ]
        return beside_cases(cases, np.concatenate([rows for _, rows in parts]), pl.concat(frames), path)

    def _rows(self, cases: Cases) -> list[tuple[int, IntVector]]:
        rows = self.assignment.outcomes.read(cases)[2]
        folds = self.assignment.numbers[self.assignment.of_cases(cases)[rows]]
        return [(fold, rows[folds == fold]) for fold in self.judges]


def beside_cases(cases: Cases, rows: IntVector, decided: pl.DataFrame, path: Output) -> pl.DataFrame:
    """The cases as they were read, and then the columns of `decided`, which are empty outside these rows."""
    places = pl.Series([None] * len(cases), dtype=pl.Int64).scatter(rows, np.arange(len(rows)))
    return beside(cases, decided.select(pl.all().gather(places)), path)


def _widening_by_copies(loaded: Loaded) -> float:
    """A case's copies are in the sample at the sample's rate."""
    sample = loaded.training.sample
    if loaded.sampling is None or sample.groups is None or sample.grouped_by != "copies":
        return 1.0
    standing_for = loaded.sampling.by_class[sample.truth] / np.bincount(sample.truth)[sample.truth]
    others = np.bincount(sample.groups)[sample.groups] - 1
    return float(np.sqrt(1 + np.average(others * standing_for, weights=standing_for)))
