"""A source of probabilities in the rule file."""

from dataclasses import astuple, replace
from itertools import pairwise
from typing import Annotated, Literal, cast

import numpy as np
from msgspec import Meta

from gainwise._base.arrays import FloatMatrix
from gainwise._core.densities import LARGEST_PARAMETER, SMALLEST_DEVIATION
from gainwise._core.gains import GainTable
from gainwise._export.storage.record import Record, require
from gainwise._models.binning.bins import FIRST_BIN, Bins
from gainwise._models.effects.source import ByAction
from gainwise._models.estimates import Estimate
from gainwise._models.external.outputs import Outputs
from gainwise._models.latent.mixture import LatentClasses
from gainwise._models.model import Model
from gainwise._models.network.network import Network, Signal
from gainwise._models.scorecard.points import CardOptions, PointsModel, Scale
from gainwise._models.source import Source
from gainwise._models.stated_knowledge import StatedKnowledge, StatedNormal, StatedResults
from gainwise._models.terms import MAX_LEAVES, Cells, Lookup, Split, Term, Tree

Score = Annotated[float, Meta(ge=-1e100, le=1e100)]
Position = Annotated[int, Meta(ge=0, lt=2**31)]


class ColumnRecord(Record):
    name: str
    kind: Literal["number", "boolean", "text"]
    edges: tuple[float, ...]
    categories: tuple[str, ...]
    flag: bool
    specials: tuple[float, ...] = ()


class LookupRecord(Record, tag="lookup"):
    column: Position
    values: list[list[Score]]


class CellsRecord(Record, tag="cells"):
    columns: tuple[Position, ...]
    keys: list[list[Position]]
    values: list[list[Score]]


class TreeRecord(Record, tag="tree"):
    true_class: Position
    splits: list[tuple[Position, Position, tuple[Position, ...], int, int]]  # column, up_to, also, left, right
    leaves: tuple[Score, ...]
    leaf_shares: tuple[Annotated[float, Meta(ge=0, le=1)], ...]


Weight = Annotated[float, Meta(ge=-1e20, le=1e20)]


class NetworkRecord(Record, tag="network"):
    signals: list[tuple[Position, list[Weight]]]  # a column, and a value for each bin
    weights: list[list[Weight]]  # by signal and unit
    biases: list[Weight]
    outputs: list[list[Weight]]  # by unit and class


TermRecord = LookupRecord | CellsRecord | TreeRecord | NetworkRecord


class ModelRecord(Record, tag="model"):
    columns: list[ColumnRecord]
    prior: list[Annotated[float, Meta(gt=0, le=1)]]
    intercept: list[Score]
    terms: list[TermRecord]


def model_record(model: Model) -> ModelRecord:
    columns = [*map(column_record, model.columns)]
    return ModelRecord(columns, model.prior.tolist(), model.intercept.tolist(), [*map(_term_record, model.terms)])


def model_from(record: ModelRecord, classes: int) -> Model:
    columns = tuple(map(bins_from, record.columns))
    require(columns, "the model has no columns")
    require(len(record.prior) == len(record.intercept) == classes, "the model and the gains differ in their classes")
    terms = tuple(_term_from(term, columns, classes) for term in record.terms)
    return Model(columns, np.array(record.intercept), terms, np.array(record.prior))


def _term_record(term: Term) -> TermRecord:
    if isinstance(term, Lookup):
        return LookupRecord(term.column, term.values.tolist())
    if isinstance(term, Cells):
        return CellsRecord(term.columns, term.keys.tolist(), term.values.tolist())
    if isinstance(term, Network):
        signals = [(column, values.tolist()) for column, values in term.signals]
        return NetworkRecord(signals, term.weights.tolist(), term.biases.tolist(), term.outputs.tolist())
    splits = [(split.column, split.up_to, split.also, split.left, split.right) for split in term.splits]
    return TreeRecord(term.true_class, splits, term.leaves, term.leaf_shares)


def column_record(bins: Bins) -> ColumnRecord:
    return ColumnRecord(bins.name, bins.kind, bins.edges, bins.categories, bins.flag, bins.specials)


def bins_from(record: ColumnRecord) -> Bins:
    require(all(low < high for low, high in pairwise(record.edges)), "a column's edges are not in order")
    require(
        len({text.strip().lower() for text in record.categories}) == len(record.categories), "a category stands twice"
    )
    require(record.kind != "boolean" or len(record.edges) == 1, "a boolean column needs one edge")
    require(record.kind == "number" or not record.specials, "only a column of numbers can have special codes")
    return Bins(record.name, record.kind, record.edges, record.categories, record.flag, specials=record.specials)


def _term_from(record: TermRecord, columns: tuple[Bins, ...], classes: int) -> Term:
    if isinstance(record, TreeRecord):
        return _tree_from(record, columns, classes)
    if isinstance(record, NetworkRecord):
        return _network_from(record, columns, classes)
    if isinstance(record, LookupRecord):
        require(record.column < len(columns), "a lookup names a column that is not there")
        return Lookup(record.column, _matrix(record.values, columns[record.column].size, classes))
    require(record.columns and max(record.columns) < len(columns), "a table names a column that is not there")
    keys = _matrix(record.keys, len(record.keys), len(record.columns)).astype(np.uint32)
    require((keys < [columns[column].size for column in record.columns]).all(), "a cell names a bin that is not there")
    require(len(set(map(tuple, record.keys))) == len(keys), "a cell stands twice")
    return Cells(record.columns, keys, _matrix(record.values, len(keys), classes))


def _tree_from(record: TreeRecord, columns: tuple[Bins, ...], classes: int) -> Tree:
    splits = tuple(Split(*split) for split in record.splits)
    leaves = len(record.leaves)
    require(record.true_class < classes, "a tree names a class that is not there")
    require(2 <= leaves <= MAX_LEAVES and leaves == len(splits) + 1 == len(record.leaf_shares), "a tree's sizes differ")
    children = sorted(child for split in splits for child in (split.left, split.right))
    require(children == [*range(-leaves, 0), *range(1, len(splits))], "a tree's branches do not join up")
    for position, split in enumerate(splits):
        require(all(child < 0 or child > position for child in (split.left, split.right)), "a tree loops")
        require(split.column < len(columns), "a tree names a column that is not there")
        require(max((split.up_to, *split.also)) < columns[split.column].size, "a tree names a bin that is not there")
    return Tree(record.true_class, splits, record.leaves, record.leaf_shares)


def _network_from(record: NetworkRecord, columns: tuple[Bins, ...], classes: int) -> Network:
    require(all(at < len(columns) for at, _ in record.signals), "a network names a column that is not there")
    signals = tuple(Signal(at, _matrix([values], 1, columns[at].size)[0]) for at, values in record.signals)
    units = len(record.biases)
    weights = _matrix(record.weights, len(signals), units)
    outputs = _matrix(record.outputs, units, classes)
    return Network(signals, weights, np.array(record.biases), outputs)


def _matrix(rows: list[list[float]] | list[list[int]], height: int, width: int) -> FloatMatrix:
    require(len(rows) == height and all(len(row) == width for row in rows), "a table of the model has the wrong shape")
    return np.array(rows, dtype=np.float64).reshape(height, width)


Points = Annotated[int, Meta(ge=-(10**7), le=10**7)]


class ScorecardRecord(Record, tag="scorecard"):
    """The points alone: the lookups follow from them."""

    columns: list[ColumnRecord]
    prior: tuple[Annotated[float, Meta(gt=0, le=1)], Annotated[float, Meta(gt=0, le=1)]]
    favoured: Literal[0, 1]
    base: Points
    points: list[list[Points]]  # by column and bin
    means: tuple[Annotated[float, Meta(ge=-1e7, le=1e7)], ...]
    scale: tuple[Score, Annotated[float, Meta(gt=0)], Annotated[float, Meta(ge=1)]]  # as asked: points, odds, pdo
    odds: Annotated[float, Meta(gt=0)]  # at those points, under the prior
    max_bins: Annotated[int, Meta(ge=2)]
    max_columns: Annotated[int, Meta(ge=1)] | None
    offered: tuple[str, ...]


def _scorecard_record(card: PointsModel) -> ScorecardRecord:
    return ScorecardRecord(
        columns=[*map(column_record, card.columns)],
        prior=tuple(card.prior.tolist()),
        favoured=1 if card.favoured else 0,
        base=card.base,
        points=[point.tolist() for point in card.points],
        means=card.means,
        scale=astuple(card.options.scale),
        odds=card.scale.odds,
        max_bins=card.options.max_bins,
        max_columns=card.options.max_columns,
        offered=card.offered,
    )


def _scorecard_from(record: ScorecardRecord, classes: int) -> PointsModel:
    columns = tuple(map(bins_from, record.columns))
    points = [np.array(point, dtype=np.int64) for point in record.points]
    require(classes == 2, "the scorecard and the gains differ in their classes")
    fits = [*map(len, points)] == [bins.size for bins in columns] and len(record.means) == len(columns) > 0
    require(fits, "the scorecard's points do not match its bins")
    options = CardOptions(record.max_bins, record.max_columns, Scale(*record.scale))
    card = PointsModel.of(
        columns,
        points,
        record.means,
        base=record.base,
        favoured=record.favoured,
        prior=np.array(record.prior),
        options=options,
    )
    return replace(card.with_odds(record.odds), offered=record.offered)


class OutputsRecord(Record, tag="outputs"):
    columns: list[str | None]  # by class
    logits: bool
    calibration: Literal["none", "temperature", "bias", "scale"]
    scale: list[Annotated[float, Meta(ge=0, le=1e9)]]
    bias: list[Annotated[float, Meta(ge=-500, le=500)]]
    floor: list[Annotated[float, Meta(gt=0, le=1)]]
    prior: list[Annotated[float, Meta(gt=0, le=1)]]


class ResultsRecord(Record, tag="results"):
    name: str
    results: tuple[str, ...]
    likelihood: list[list[Annotated[float, Meta(ge=0, le=1)]]]  # by result, then class


class NormalRecord(Record, tag="normal"):
    name: str
    means: list[Annotated[float, Meta(ge=-LARGEST_PARAMETER, le=LARGEST_PARAMETER)]]
    deviations: list[Annotated[float, Meta(ge=SMALLEST_DEVIATION, le=LARGEST_PARAMETER)]]


class StatedRecord(Record, tag="stated"):
    tests: list[ResultsRecord | NormalRecord]
    prior: list[Annotated[float, Meta(gt=0, le=1)]]


class MixtureRecord(Record, tag="mixture"):
    columns: list[ColumnRecord]
    measured: Position
    owners: list[Position]
    shares: list[Annotated[float, Meta(gt=0, le=1)]]
    likelihoods: list[list[list[Annotated[float, Meta(ge=0, le=1)]]]]  # by column, bin and component
    prior: list[Annotated[float, Meta(gt=0, le=1)]]
    opening: ModelRecord | None
    closing: ModelRecord | None = None


class ByActionRecord(Record, tag="by_action"):
    model: ModelRecord
    mixing: list[list[Weight]]  # by the model's output, and by action and class
    prior: list[Annotated[float, Meta(gt=0, le=1)]]
    unobserved: tuple[Position, ...] = ()


class EstimateRecord(Record):
    names: tuple[str, ...]
    model: ModelRecord | None
    values: list[list[Score]]  # by the model's class, and by name


def estimate_record(estimate: Estimate) -> EstimateRecord:
    return EstimateRecord(
        tuple(map(str, estimate.names)),
        model_record(estimate.model) if estimate.model else None,
        estimate.values.tolist(),
    )


def estimate_from(record: EstimateRecord) -> Estimate:
    levels = len(record.model.intercept) if record.model else 1
    require(levels and record.names, "an estimate is empty")
    model = model_from(record.model, levels) if record.model else None
    return Estimate(record.names, model, _matrix(record.values, levels, len(record.names)))


def _by_action_from(record: ByActionRecord, table: GainTable) -> ByAction:
    fits = len(record.prior) == len(table.classes) and max(record.unobserved, default=0) < len(table.actions)
    require(fits, "the model and the gains differ in their classes or actions")
    model = model_from(record.model, len(record.mixing))
    mixing = _matrix(record.mixing, len(record.mixing), len(table.outcome_names))
    return ByAction(model, mixing, np.array(record.prior), record.unobserved)


SourceRecord = ByActionRecord | ModelRecord | ScorecardRecord | OutputsRecord | StatedRecord | MixtureRecord


def _mixture_record(source: LatentClasses) -> MixtureRecord:
    columns = [*map(column_record, source.columns)]
    tables = [table.tolist() for table in source.likelihoods]
    models = (model_record(cast(Model, model)) if model else None for model in (source.opening, source.closing))
    owners, shares, prior = (array.tolist() for array in (source.owners, source.shares, source.prior))
    return MixtureRecord(columns, source.measured, owners, shares, tables, prior, *models)


def _mixture_from(record: MixtureRecord, classes: int) -> LatentClasses:
    columns = tuple(map(bins_from, record.columns))
    count = len(record.owners)
    require(0 < record.measured <= len(columns) == len(record.likelihoods), "the model lacks a test's column")
    fits = set(record.owners) == set(range(classes)) and len(record.shares) == count and len(record.prior) == classes
    require(fits, "the model and the gains differ in their classes")
    pairs = zip(record.likelihoods, columns, strict=True)
    tables = tuple(_matrix(rows, bins.size - FIRST_BIN, count) for rows, bins in pairs)
    require(all(np.allclose(table.sum(axis=0), 1) for table in tables), "a test's probabilities do not add up to 1")
    owners, shares, prior = map(np.array, (record.owners, record.shares, record.prior))
    models = (model_from(model, classes) if model else None for model in (record.opening, record.closing))
    return LatentClasses(columns, record.measured, owners, shares, tables, prior, *models)


def _test_record(test: StatedResults | StatedNormal) -> ResultsRecord | NormalRecord:
    if isinstance(test, StatedResults):
        return ResultsRecord(test.name, test.bins.categories, test.likelihood.tolist())
    return NormalRecord(test.name, test.means.tolist(), test.deviations.tolist())


def _test_from(record: ResultsRecord | NormalRecord, classes: int) -> StatedResults | StatedNormal:
    if isinstance(record, NormalRecord):
        return StatedNormal(record.name, *_matrix([record.means, record.deviations], 2, classes))
    likelihood = _matrix(record.likelihood, len(record.results), classes)
    require(np.allclose(likelihood.sum(axis=0), 1), "a test's probabilities do not add up to 1")
    return StatedResults(bins_from(ColumnRecord(record.name, "text", (), record.results, False)), likelihood)


def _stated_from(record: StatedRecord, classes: int) -> StatedKnowledge:
    require(len({test.name for test in record.tests}) == len(record.tests) > 0, "a test is missing or stands twice")
    require(len(record.prior) == classes, "the tests and the gains differ in their classes")
    return StatedKnowledge(tuple(_test_from(test, classes) for test in record.tests), np.array(record.prior))


def source_record(source: Source) -> SourceRecord:
    if isinstance(source, ByAction):
        return ByActionRecord(
            model_record(source.model), source.mixing.tolist(), source.prior.tolist(), source.unobserved
        )
    if isinstance(source, LatentClasses):
        return _mixture_record(source)
    if isinstance(source, StatedKnowledge):
        return StatedRecord([*map(_test_record, source.tests)], source.prior.tolist())
    if isinstance(source, PointsModel):
        return _scorecard_record(source)
    if isinstance(source, Model):
        return model_record(source)
    if not isinstance(source, Outputs):
        raise TypeError(f"the rule file has no form for a {type(source).__name__}")
    columns = [source.columns.get(c) for c in range(len(source.labels))]
    return OutputsRecord(
        columns,
        source.logits,
        source.calibration,
        *(x.tolist() for x in (source.scale, source.bias, source.floor, source.prior)),
    )


def source_from(record: SourceRecord, table: GainTable) -> Source:
    require(
        table.changes_outcome == isinstance(record, ByActionRecord), "the model and the gains are of different kinds"
    )
    if isinstance(record, ByActionRecord):
        return _by_action_from(record, table)
    if isinstance(record, MixtureRecord):
        return _mixture_from(record, len(table.classes))
    if isinstance(record, StatedRecord):
        return _stated_from(record, len(table.classes))
    if isinstance(record, ScorecardRecord):
        return _scorecard_from(record, len(table.classes))
    if isinstance(record, ModelRecord):
        return model_from(record, len(table.classes))
    sizes = {len(record.columns), *map(len, (record.scale, record.bias, record.floor, record.prior))}
    require(sizes == {len(table.classes)}, "the outputs and the gains differ in their classes")
    columns = {label: name for label, name in zip(table.classes, record.columns, strict=True) if name is not None}
    scale, bias, floor, prior = map(np.array, (record.scale, record.bias, record.floor, record.prior))
    outputs = Outputs.of(table, columns, prior, logits=record.logits)
    return replace(outputs, scale=scale, bias=bias, floor=floor, calibration=record.calibration)
