"""Reading the training cases: all of them or, of very many, a stratified sample. `_fitting/whole` goes on from that."""

from dataclasses import dataclass, replace
from functools import partial

from gainwise._base.arrays import FloatVector, IntVector
from gainwise._decision.gains import GainTable
from gainwise._estimation.outcomes import OutcomeReader, sampling_rates
from gainwise._estimation.sample import shares_of
from gainwise._fitting.memory import DEFAULT_MEMORY, Memory, Room
from gainwise._fitting.trainer import Trainer
from gainwise._fitting.training_cases import Roles, TrainingCases, prepare
from gainwise._tables.cases import Cases
from gainwise._tables.options import ReadOptions
from gainwise._tables.population import Population, TablePopulation

# The sample's size, where it only places the bins and starts the fit, or where more cases would cost too much time.
MOST_CASES = 500_000


@dataclass(frozen=True, eq=False)
class Sampling:
    """Where a sample came from."""

    population: Population
    cases: Cases  # as they were read
    positions: IntVector  # of its cases there, ascending
    by_class: FloatVector  # the usable cases in all
    room: Room
    prior: FloatVector | None  # the user's


@dataclass(frozen=True, eq=False)
class Loaded:
    """The cases that are in memory."""

    cases: Cases | None  # as they were read, if that was asked for
    reading: ReadOptions
    past: TrainingCases
    roles: Roles  # as the checks have mended them
    trainer: Trainer  # for a sample, its prior is the user's or else the class shares of all the cases
    total: int  # usable cases in all
    shares: FloatVector | None = None  # if these are a sample, the class shares of all
    sampling: Sampling | None = None


def load_cases(
    population: Population,
    table: GainTable,
    roles: Roles,
    trainer: Trainer,
    *,
    keep: bool = False,
    memory: Memory | None = None,
    fill: bool = False,
) -> Loaded:
    """With `fill`, a sample is as large as the memory allows."""
    in_memory = isinstance(population, TablePopulation) and not population.source.is_file
    outcomes = OutcomeReader(table, roles.truth, roles.weight)
    roles = replace(roles, has_prior=trainer.prior is not None)
    validated = bool(trainer.folds) or not trainer.only_counts
    room = _room(memory or Memory.of(DEFAULT_MEMORY), len(population.names), table, roles, trainer)
    most = room.as_read if fill else min(room.as_read, MOST_CASES)
    census = None if in_memory and trainer.only_counts else population.total(outcomes.census, outcomes.columns)
    if census is None or census[0].sum() <= most:
        past, roles = prepare(cases := population.keep(None)[0], table, roles, validated=validated)
        return Loaded(cases if keep else None, cases.conventions.options, past, roles, trainer, len(past.sample))
    by_class, weights = census[:, :-1]
    sample, positions = population.keep(partial(outcomes.sampled, sampling_rates(by_class, most), trainer.seed))
    past, roles = prepare(sample, table, roles, population.kind, validated=validated)
    past = replace(past, unknown=int(census[0, -1]))
    sampling = Sampling(population, sample, positions, by_class, room, trainer.prior)
    # Rare classes are kept whole, so the class shares of all the cases act as the prior.
    shares = shares_of(weights * by_class.sum() / weights.sum())
    prior = trainer.prior if trainer.prior is not None or not by_class.all() else shares
    trainer = replace(trainer, prior=prior, assumed=shares)
    kept, reading = sample if keep else None, sample.conventions.options
    return Loaded(kept, reading, past, roles, trainer, int(by_class.sum()), shares, sampling)


def _room(memory: Memory, columns: int, table: GainTable, roles: Roles, trainer: Trainer) -> Room:
    named = roles.source.inputs if roles.source else roles.features if roles.score is None else [roles.score]
    features = max(1, columns - 1 - len(roles.ignore) if named is None else len(named))
    single = sum(role is not None for role in (roles.weight, roles.group, roles.versus))
    others = len(roles.further) + len(roles.by) + single
    return Room(memory, columns, features, others, len(table.classes), trainer.readable)
