"""Learning a plan of tests: a model before any test, a model of the results, and the way of testing that earns most."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector, amounts_at
from gainwise._base.errors import InputError, listed, quoted, refuse_beside
from gainwise._base.notes import muted, note, progress
from gainwise._base.text import counted, name_key
from gainwise._base.threads import in_threads
from gainwise._checks.rows import is_missing
from gainwise._core.gains import GainTable
from gainwise._core.inputs import Reading
from gainwise._core.limit_set import NO_LIMITS, Limits
from gainwise._core.price_list import PriceList
from gainwise._evaluation.testing import COST
from gainwise._fit.fitted import Fitted
from gainwise._fit.learners.base import Learner
from gainwise._fit.learners.latent import Task, best_mixtures, closes_better
from gainwise._fit.learners.models import ModelLearner, flagged
from gainwise._fit.training_cases import Roles, TrainingCases
from gainwise._models.folds import comparable, make_folds
from gainwise._models.latent.related import related_columns
from gainwise._models.ordering import shuffled
from gainwise._models.out_of_fold import gather_folds
from gainwise._models.sample import Feature, Sample
from gainwise._models.training import TUNING_FOLDS, ModelName, tunable
from gainwise._policies.bayes import BayesPolicy
from gainwise._policies.policy import Seen
from gainwise._policies.sequential.planner import Plan, PlanKind
from gainwise._policies.sequential.policy import MOST_PLANNED, SequentialPolicy
from gainwise._policies.sequential.requirements import measured_inputs


@dataclass(frozen=True, eq=False)
class PlanLearner(Learner):
    prices: PriceList

    @property
    def only_counts(self) -> bool:
        return False

    @property
    def readable(self) -> bool:
        return False

    def roles(self, roles: Roles, table: GainTable) -> Roles:
        refuse_beside("--tests", "a plan's model of test results has no directions", {"--monotone": roles.monotone})
        whole = {f"--model {self.name}": self.name in ("scorecard", "tree")}
        refuse_beside("--tests", "a card or a tree asks its questions without regard to their prices", whole)
        jobs: dict[str, Sequence[str | None]] = {
            "is the true class": [roles.truth],
            f"is read by a formula in {table.source}, so every case needs it at the start": table.columns,
            "is also in --ignore": roles.ignore,
            "is also the column for --weight, --group, --time or --versus": [
                *(roles.weight, roles.group, roles.time, roles.versus)
            ],
        }
        for test in self.prices.tests:
            place = f"{self.prices.source}, test {quoted(test.name)}"
            if test.repeats > 1:
                raise InputError(
                    f"{place}: cases hold one result a column, so repeats are for solve. Give each its own test."
                )
            for complaint, names in jobs.items():
                taken = {name_key(name) for name in names if name is not None}
                for column in (column for column in test.columns if name_key(column) in taken):
                    raise InputError(
                        f"{place}: {quoted(column)} {complaint}. Remove the test, or change the other use."
                    )
        features = None if roles.features is None else [*roles.features, *self.prices.columns]
        return replace(roles, features=features, measured=self.prices.columns)

    def learn(self, training: TrainingCases, limits: Limits) -> Fitted:
        """Each fold's model and way of testing are chosen by its inner folds, and the rule's by all the folds."""
        self._check_results(training.sample)
        # An override that reads a result also asks whether there is one yet.
        gaps = {name_key(name): is_missing(training.sample.feature(name)) for name in self.prices.columns}
        awaited = {
            Reading(x.name, "missing").key: np.where(gaps[name_key(x.name)], 1.0, 0.0)
            for _, x in measured_inputs(limits.inputs, self.prices)
        }
        training = replace(training, amounts={**awaited, **training.amounts})
        asked = self.options.folds
        seed = self.options.seed
        mixed = shuffled(training.sample, seed)
        opening = self._opening(training, mixed.rows)
        before = None if opening is None else _unseen_probabilities(opening)[mixed.rows]
        measured = tuple(map(mixed.sample.feature, self.prices.columns))
        known = tuple(feature for feature in mixed.sample.features if feature.name not in self.prices.columns)
        sample = replace(mixed.sample, features=(*measured, *related_columns(mixed.sample, measured, known)))
        folds = make_folds(sample if asked else tunable(sample), asked or TUNING_FOLDS)
        task = Task(sample, self.prices, training.prior, before, seed)
        trainings = [*(fold.training for fold in folds), np.arange(len(sample))]
        inner: list[Sequence[int]] = [
            *(fold.inner_folds for fold in folds),
            comparable(folds, range(len(folds)), len(sample)),
        ]
        mixtures, informative = best_mixtures(task, folds, trainings, inner)

        closing = self._plain_fit(training, training.sample.features, mixed.rows, "auto")
        complete = mixtures[-1].is_complete(mixtures[-1].encode_sample(sample))
        closed = replace(task, closing=_unseen_probabilities(closing)[mixed.rows] * complete[:, None])
        closes = closes_better(closed, task, folds, mixtures)
        task = closed if closes else task
        amounts = amounts_at(training.amounts, mixed.rows)

        def grown(k: int) -> SequentialPolicy:
            progress("Planning", k, len(trainings))
            rows = np.random.default_rng(seed).choice(trainings[k], MOST_PLANNED, p=task.weights(trainings[k]))
            plan = Plan(self.prices, "none", (), learned_from=len(trainings[k]))
            policy = SequentialPolicy.of(BayesPolicy(training.table, limits), plan, mixtures[k])
            return policy.grown(task.encoded(mixtures[k], rows), amounts_at(amounts, rows), seed)

        def played(k: int) -> Seen:
            rows = folds[k].held
            return policies[k].play(
                task.encoded(mixtures[k], rows), amounts_at(amounts, rows), sample.truth[rows], seed + k
            )

        policies = list(in_threads(grown, range(len(trainings)), size=len(sample)))
        seen = list(in_threads(played, range(len(folds)), size=len(sample)))
        trials = [_Trial.of(policies[k], seen[k], sample.truth, fold.held) for k, fold in enumerate(folds)]
        kinds = _kinds(task, [[trials[k] for k in some] for some in inner], informative, policies[-1].plan)
        for k, kind in enumerate(kinds):
            if kind != "learned":
                policies[k] = policies[k].with_plan(replace(policies[k].plan, kind=kind, graph=None))
                seen[k : k + 1] = [played(k)] if k < len(folds) else []

        final = mixtures[-1]
        source = replace(final, columns=flagged(final.columns, sample), opening=opening.source if opening else None)
        source = replace(source, closing=closing.source if closes else None)
        description = f"a latent class model of the tests' results, with {counted(len(final.owners), 'component')}"
        if opening is not None:
            description = f"before any test, {opening.description}; then {description}"
        if closes:
            description += f"; and once every result is known, {closing.description}"
        if not asked:
            if any(is_missing(feature).any() for feature in measured):
                note(
                    "Some cases lack a test's result. "
                    "It is assumed that the choice not to test depended only on the record."
                )
            return Fitted(training, source, policies[-1], description, None, seed)

        found = gather_folds(mixed, folds, mixtures.__getitem__, asked, lambda k: mixtures[k].scores(seen[k].encoded))
        reported = [k for k, fold in enumerate(folds) if fold.reported]
        order = np.argsort(np.concatenate([mixed.rows[folds[k].held] for k in reported]))
        shown = {key: np.concatenate([seen[k].amounts[key] for k in reported])[order] for key in seen[0].amounts}
        testing = np.concatenate([np.asarray(seen[k].testing) for k in reported])
        found = replace(found, source_of=None, amounts=shown, testing=testing[order])
        return Fitted(
            training, source, policies[-1], description, found, seed, dict(enumerate(policies[k] for k in reported))
        )

    def _check_results(self, sample: Sample) -> None:
        features = {feature.name: feature for feature in sample.features}
        for test in self.prices.tests:
            for column in test.columns:
                if column not in features or is_missing(features[column]).all():
                    raise InputError(
                        f"{self.prices.source}, test {quoted(test.name)}: no case with a known outcome has a "
                        f"number or a category in {quoted(column)}, so its worth cannot be learned. "
                        "Remove the test, or add cases.",
                        column=column,
                    )

    def _opening(self, training: TrainingCases, order: IntVector) -> Fitted | None:
        """The model before any test, on the plan's own folds."""
        known = tuple(feature for feature in training.sample.features if feature.name not in self.prices.columns)
        if not known:
            if self.name != "auto":
                raise InputError(
                    "With --tests, --model is for the columns known at the start, and there are none. Leave it out."
                )
            return None
        note(f"Known at the start and free, as no test measures them: {listed(quoted(x.name) for x in known)}.")
        return self._plain_fit(training, known, order, self.options.model)

    def _plain_fit(
        self, training: TrainingCases, features: tuple[Feature, ...], order: IntVector, model: ModelName
    ) -> Fitted:
        sample = replace(training.sample, features=features, shuffled_as=order)
        learner = ModelLearner(replace(self.options, model=model, folds=self.options.folds or TUNING_FOLDS))
        with muted():
            return learner.learn(replace(training, sample=sample if self.options.folds else tunable(sample)), NO_LIMITS)


def _unseen_probabilities(fitted: Fitted) -> FloatMatrix:
    """For every case: out of fold, but for the earliest cases in time order, which no fold holds."""
    probabilities = fitted.in_sample.probabilities.copy()
    probabilities[fitted.predictions.rows] = fitted.predictions.probabilities
    return probabilities


@dataclass(frozen=True, eq=False)
class _Trial:
    """One fold's held cases, under a plan that was grown without them."""

    rows: IntVector
    testing: FloatMatrix
    net: FloatVector

    @classmethod
    def of(cls, policy: SequentialPolicy, seen: Seen, truth: IntVector, rows: IntVector) -> Self:
        testing = np.asarray(seen.testing)
        actions = policy.choose(policy.planner.mixture.probabilities(seen.encoded), seen.amounts)
        gains = policy.table.realised(truth[rows], seen.amounts)[np.arange(len(rows)), actions]
        return cls(rows, testing, gains - testing[:, COST])


def _kinds(task: Task, trials: list[list[_Trial]], informative: BoolVector, plan: Plan) -> list[PlanKind]:
    """For each fold, and last for the rule, whose grown `plan` this is."""
    *kinds, final = (_kind(task, some, informative=useful) for some, useful in zip(trials, informative, strict=True))
    if not {"panel": plan.panel, "learned": plan.graph and plan.graph.nodes}.get(final):
        # Such a rule has learned nothing from the tests, so the figures without them are its own.
        return ["none"] * len(trials)
    if others := sum(kind != final for kind in kinds):
        note(
            f"With so few cases the way of testing is a close call: {others} of {len(kinds)} folds chose another "
            "than the rule did. Any figures from validation mix them."
        )
    return [*kinds, final]


def _kind(task: Task, trials: list[_Trial], *, informative: bool) -> PlanKind:
    """The plan can do all that a fixed set does, so it gives way only to a lead of two standard errors.

    Not testing needs a lead of one. Where the results predicted no better than chance, it is testing that needs that
    lead, or one as large as the tests' cost, which is about all that useless tests can lose.
    """
    if not trials:
        return "learned"
    weights = task.weights(np.concatenate([trial.rows for trial in trials]))

    def leads(one: FloatVector, other: FloatVector, errors: float = 2, enough: float = np.inf) -> bool:
        lead = float(weights @ (one - other))
        return lead > min(errors * float(np.sqrt(weights**2 @ (one - other - lead) ** 2)), enough)

    learned = np.concatenate([trial.net for trial in trials])
    nothing, _, panel, cost = np.concatenate([trial.testing[:, : COST + 1] for trial in trials]).T
    kind: PlanKind = "panel" if leads(panel, learned) else "learned"
    testing = panel if kind == "panel" else learned
    pays = not leads(nothing, testing, 1) if informative else leads(testing, nothing, 1, cost.mean())
    return kind if pays else "none"
