"""Reading which action each case got, a chunk at a time, to judge a rule where the action changes the outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gainwise._base.arrays import FloatMatrix, IntVector
from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import muted, note
from gainwise._base.text import name_key
from gainwise._checks.experiment import check_both_outcomes, check_experiment
from gainwise._core.assignment import Assignment
from gainwise._core.draws import uniform_draws
from gainwise._core.gains import GainTable
from gainwise._data.cases import Cases, absent_from
from gainwise._data.population import Population, random_rows
from gainwise._data.remembered import added_by_decide, as_fitted
from gainwise._data.roles import read_propensities, read_taken, read_weights
from gainwise._evaluation.tally import EvaluationCases
from gainwise._models.cross_fitting import Folding
from gainwise._models.effects.propensity import PastPolicy
from gainwise._models.sample import Sample, read_feature
from gainwise._rule.data import RuleData
from gainwise._rule.runner import Runner

AS_DONE = "what was done"
USUAL = "usual_action"  # in a ledger that explored, what each case would otherwise have got
_MOST_LEARNED = 100_000  # cases
_FEWEST_LEARNED = 30
_FOLDS = 3


@dataclass(frozen=True, eq=False)
class PastActions:
    table: GainTable
    taken: str
    propensity: str | None
    policy: PastPolicy
    # Actions that include the draws of exploring are no policy of the columns, and their scores would be biased.
    usual: str | None = None

    @classmethod
    def learn(
        cls,
        rule: RuleData,
        population: Population,
        truth: str,
        taken: str,
        propensity: str | None,
        weight: str | None,
        *,
        recorded: bool,
    ) -> "PastActions":
        """From the rule's own columns, on a sample of very many cases."""
        table = rule.table
        cases, positions = population.keep(partial(random_rows, _MOST_LEARNED / max(1, population.total(len, [taken]))))
        if len(cases) < _FEWEST_LEARNED:
            raise InputError(f"Comparing actions takes at least {_FEWEST_LEARNED} cases, and there are {len(cases)}.")
        cases = as_fitted(cases, rule.reading, rule.fitted_columns)
        features = tuple(read_feature(cases.noting([]), column.name, column.kind) for column in rule.inputs)
        actions = read_taken(cases, taken, table)
        stated = None if propensity is None else read_propensities(cases, propensity)
        weights = None if weight is None else read_weights(cases, weight).clip(1e-300)
        sample = Sample(features, actions, len(table.actions), weights)
        count = len(table.actions)
        if stated is None and ((recorded and taken == "action") or _follow_the_rule(rule, cases, actions)):
            policy, chances = PastPolicy.followed(count), np.eye(count)[actions]
        else:
            policy, chances = PastPolicy.learn(sample, actions, stated, count, Folding(_folds(positions)), 0)
        classes = cases.labels(truth, table.class_index)
        check_both_outcomes(table, classes, actions)
        assignment = policy.assignment(table, actions, stated, chances, classes >= 0, chances)
        check_experiment(table, sample, assignment, policy.design)
        return cls(table, taken, propensity, policy, USUAL if recorded and USUAL in population.names else None)

    @property
    def columns(self) -> list[str]:
        return [self.taken, *filter(None, [self.propensity, self.usual])]

    def judged(self, cases: Cases, judged: EvaluationCases) -> EvaluationCases:
        """Every case counts, with or without an outcome. By default, the rule is compared with what was done."""
        versus = judged.as_done if judged.versus is None else judged.versus
        assignment = self._assignment(cases, judged.truth, judged.probabilities)
        actions = judged.actions if self.usual is None else cases.labels(self.usual, self.table.action_index)
        return replace(judged, truth=judged.truth.clip(0), actions=actions, versus=versus, assignment=assignment)

    def _assignment(self, cases: Cases, truth: IntVector, modelled: FloatMatrix) -> Assignment:
        chances = np.tile(self.policy.shares, (len(cases), 1))
        folds = _folds(cases.start + np.arange(len(cases)))
        for fold, model in enumerate(self.policy.by_fold):
            chances[folds == fold] = model.probabilities([x[folds == fold] for x in model.encode(cases.noting([]))])
        stated = None if self.propensity is None else read_propensities(cases, self.propensity)
        stated = np.ones(len(cases)) if self.policy.design.basis == "followed" else stated
        taken = read_taken(cases, self.taken, self.table)
        return self.policy.assignment(self.table, taken, stated, chances, truth >= 0, modelled)


def _follow_the_rule(rule: RuleData, cases: Cases, taken: IntVector) -> bool:
    with muted():
        return np.array_equal(Runner(rule.unchecked(), stops=False).decide(cases.noting([])).actions, taken)


def _folds(positions: IntVector) -> IntVector:
    return (uniform_draws(~6, positions) * _FOLDS).astype(np.intp)


def action_roles(
    rule: RuleData, columns: Sequence[str], taken: str | None, propensity: str | None
) -> tuple[str | None, str | None]:
    """The columns of actions and of propensities: as they are given, as in the fit, or as `decide` wrote them."""
    recipe = rule.recipe
    if taken is None and recipe.taken is not None:
        options = [*(name for name in added_by_decide(columns) if name == "action"), recipe.taken]
        present = [name for name in options if not absent_from(columns, [name])]
        if not present:
            raise InputError(
                f"The action changes the outcome, and there is no column {quoted(recipe.taken)}. "
                "Give --taken COL: the action that each case got."
            )
        taken = present[-1]
        note(f"{quoted(taken)} is used as --taken.")
    if taken is None and propensity is not None:
        raise InputError("--propensity is the chance of the action that each case got. Give --taken COL too.")
    if taken is not None and propensity is None:
        own = name_key(taken) == name_key(recipe.taken or "") and recipe.propensity
        if own and not absent_from(columns, [own]):
            note(f"{quoted(own)} is used as --propensity, as it was when the rule was fitted.")
            return taken, own
        propensity = recorded_propensity(columns, taken)
    return taken, propensity


def recorded_propensity(columns: Sequence[str], taken: str) -> str | None:
    """The column that `decide --explore` wrote beside its actions, if those are the ones taken."""
    if name_key(taken) == "action" and "propensity" in added_by_decide(columns):
        note('"propensity", which decide --explore wrote, is used as --propensity.')
        return "propensity"
    return None
