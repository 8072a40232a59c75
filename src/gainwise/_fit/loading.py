"""Reading the training cases: all of them or, of very many, a stratified sample that knows how to reach the rest."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from gainwise._base.arrays import FloatVector
from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import muted, note
from gainwise._core.gains import GainTable
from gainwise._data.cases import Cases
from gainwise._data.options import ReadOptions
from gainwise._data.population import Population, TablePopulation, random_rows
from gainwise._fit.learners.base import Learner
from gainwise._fit.memory import DEFAULT_MEMORY, Memory, Room
from gainwise._fit.out_of_core.folds import FoldAssignment
from gainwise._fit.out_of_core.members import MOST_IN_FOLDS, ChunkedCases
from gainwise._fit.preparing import prepare
from gainwise._fit.training_cases import Roles, TrainingCases
from gainwise._models.outcomes import OutcomeReader, sampling_rates
from gainwise._models.sample import shares_of
from gainwise._models.training import inner_folds, tunable

# The sample's size, where the learner goes on to all the cases, or where more would cost too much time.
MOST_CASES = 500_000


@dataclass(frozen=True, eq=False)
class Sampling:
    """Where a sample came from."""

    by_class: FloatVector  # the usable cases in all
    room: Room
    assignment: FoldAssignment | None  # None if only the sample can be validated on


@dataclass(frozen=True, eq=False)
class Loaded:
    """The cases that are in memory."""

    population: Population
    cases: Cases | None  # as they were read, if that was asked for
    reading: ReadOptions
    training: TrainingCases
    roles: Roles  # as the checks have mended them
    folds: int
    sampling: Sampling | None = None

    @property
    def total(self) -> int:
        """The usable cases in all."""
        return len(self.training.sample) if self.sampling is None else int(self.sampling.by_class.sum())


def load_cases(
    population: Population,
    table: GainTable,
    roles: Roles,
    learner: Learner,
    *,
    keep: bool = False,
    memory: Memory | None = None,
    in_full: bool = False,
) -> Loaded:
    """With `in_full`, a sample reaches the other cases where it can, and is otherwise as large as memory allows."""
    folds = learner.options.folds
    seed = learner.options.seed
    in_memory = isinstance(population, TablePopulation) and not population.source.is_file
    outcomes = OutcomeReader(table, roles.truth, roles.weight)
    validated = bool(folds) or not learner.only_counts
    in_full = in_full and not roles.measured
    reaches = in_full and roles.limits.confidence is None and not (roles.time and roles.group and folds)
    reaches = reaches and not (table.afterwards or table.changes_outcome or roles.limits.per_period)
    room = _room(memory or Memory.of(DEFAULT_MEMORY), len(population.names), table, roles, learner)
    fills = (in_full and not (reaches and learner.uses_all_cases)) or bool(roles.limits.per_period)
    most = room.as_read if fills else min(room.as_read, MOST_CASES)
    census = None if in_memory and learner.only_counts else population.total(outcomes.census, outcomes.columns)
    if census is None or census[0].sum() <= most:
        training, roles = prepare(cases := population.keep(None)[0], table, roles, validated=validated)
        return Loaded(population, cases if keep else None, cases.conventions.options, training, roles, folds)

    for limit in roles.limits.per_period:
        raise InputError(
            f"{quoted(limit.text)} needs each {limit.period}'s cases whole, and there is room for {most:,} of "
            f"{int(census[0].sum()):,}. Give the most recent ones, or raise --memory."
        )
    if table.changes_outcome:
        # Drawing by class would distort how the actions were chosen.
        cases = population.keep(partial(random_rows, most / census[0].sum()))[0]
        training, roles = prepare(cases, table, roles, population.kind, validated=validated)
        sampling = Sampling(census[0], room, None)
        return Loaded(population, cases if keep else None, cases.conventions.options, training, roles, folds, sampling)
    by_class, weights = census[:, :-1]
    cases, positions = population.keep(partial(outcomes.sampled, sampling_rates(by_class, most), seed))
    training, roles = prepare(cases, table, roles, population.kind, validated=validated)
    # Rare classes are kept whole, so the class shares of all the cases act as the prior.
    shares = tuple(shares_of(weights * by_class.sum() / weights.sum())) if by_class.all() else None
    training = replace(training, unknown=int(census[0, -1]), sampled_from=shares)

    if not reaches:
        return Loaded(
            population,
            cases if keep else None,
            cases.conventions.options,
            training,
            roles,
            folds,
            Sampling(by_class, room, None),
        )
    room_as_bins = room.as_bins(len(cases))
    inner = inner_folds(learner.name, folds)
    if learner.name in ("auto", "boosted"):
        inner = max(2, min(inner, 1 + MOST_IN_FOLDS // min(room_as_bins, int(by_class.sum()))))
    with muted():
        sample = training.sample if folds else tunable(training.sample)
        assignment = FoldAssignment.of(cases, sample, roles, table, inner, seed)
    if assignment is not None:
        if inner < folds:
            note(f"With so many cases, validation used {inner} folds rather than {folds}, to save time.")
        folds = min(folds, inner)
        more = (
            ChunkedCases(population, assignment, by_class, room_as_bins, room.cure) if learner.uses_all_cases else None
        )
        sample = replace(training.sample, folds=assignment.of_cases(cases, positions))
        training = replace(training, sample=sample, more=more)
    sampling = Sampling(by_class, room, assignment)
    return Loaded(population, cases if keep else None, cases.conventions.options, training, roles, folds, sampling)


def tell_of_sample(loaded: Loaded) -> None:
    if (sampling := loaded.sampling) is None:
        return
    total = loaded.total
    sampled = len(loaded.training.sample)
    part = f"a {'random' if loaded.roles.taken else 'stratified'} sample of {sampled:,}"
    more = sampling.room.cure if sampled > 0.9 * sampling.room.as_read else ""
    if sampling.assignment is None:
        note(f"There are {total:,} cases, so the rule was fitted and validated on {part}.{more}")
    elif loaded.training.more is None:
        judged = ", and was validated on them all" if loaded.folds else ""
        note(f"There are {total:,} cases. The model learned from {part}{judged}.{more}")
    else:
        note(f"All {total:,} cases were used. The bins, checks, calibration and prices come from {part}.")


def _room(memory: Memory, columns: int, table: GainTable, roles: Roles, learner: Learner) -> Room:
    named = roles.source.inputs if roles.source else roles.features if roles.score is None else [roles.score]
    features = max(1, columns - 1 - len(roles.ignore) if named is None else len(named))
    single = sum(role is not None for role in (roles.weight, roles.group, roles.versus))
    others = len(roles.further) + len(roles.by) + single
    return Room(memory, columns, features, others, len(table.classes), learner.readable)
