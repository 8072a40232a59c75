"""Learning a small tree, which is the source and the policy at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._base.errors import InputError, listed, quoted, refuse_beside
from gainwise._base.notes import note, progress
from gainwise._base.threads import in_threads
from gainwise._checks.values import note_rare_categories
from gainwise._core.gains import GainTable
from gainwise._core.limit_set import Limits
from gainwise._core.payoffs import side_by_side
from gainwise._core.policy_tally import came_to, ratio_caveats
from gainwise._fit.fitted import Fitted
from gainwise._fit.learners.base import Learner
from gainwise._fit.learners.models import with_importance
from gainwise._fit.prices import report_of
from gainwise._fit.training_cases import Roles, TrainingCases
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, Bins
from gainwise._models.effects.source import ByAction
from gainwise._models.folds import make_folds
from gainwise._models.ordering import shuffled
from gainwise._models.out_of_fold import OutOfFold, gather_folds
from gainwise._models.source import Source
from gainwise._models.tree.growing import Grown, grow_tree
from gainwise._models.tree.structure import Node, Question
from gainwise._optimize.margins import WITHOUT_MARGIN, require_enough_cases
from gainwise._optimize.pricing import Pricing
from gainwise._policies.tree import Leaf, Query, Route, TreePolicy
from gainwise._rule.data import RuleData

_LEAVES = 8


@dataclass(frozen=True, eq=False)
class TreeLearner(Learner):
    # Where the action changes the outcome: some rows' probabilities, by a model that learned from just those.
    teacher: Callable[[IntVector], FloatMatrix] | None = None

    @property
    def _leaves(self) -> int:
        return self.options.max_leaves or _LEAVES

    def roles(self, roles: Roles, table: GainTable) -> Roles:
        cause = "a tree may ask about a column differently in each branch"
        refuse_beside("--model tree", cause, {"--monotone": roles.monotone})
        return roles

    def learn(self, training: TrainingCases, limits: Limits) -> Fitted:
        """The search itself keeps ordinary limits. Minimax and a guarantee then choose the leaves' actions again."""
        note_rare_categories(training.sample.features)
        folds = self.options.folds
        seed = self.options.seed
        mixed = shuffled(training.sample, seed)
        plan = make_folds(mixed.sample, folds) if folds else []
        priced_later = limits.minimax or limits.confidence is not None
        searched = replace(limits, confidence=None, minimax=False, margin=limits.margin and not priced_later)

        def grow(rows: IntVector) -> Grown:
            taught = self.teacher(mixed.rows[rows]) if self.teacher else np.empty((len(rows), 0))
            cases = training.weighted(OutOfFold(mixed.rows[rows], taught, rows, ""))
            return grow_tree(mixed.sample.take(rows), cases, searched, self._leaves, seed)

        reported = [k for k, fold in enumerate(plan) if fold.reported]
        trainings = [*(plan[k].training for k in reported), np.arange(len(mixed.sample))]
        trees: list[Grown] = []
        for grown in in_threads(grow, trainings, size=len(mixed.sample) * len(mixed.sample.features)):
            trees.append(grown)
            progress("Searching for the tree", len(trees), len(trainings))

        prior = training.with_outcomes.class_shares() if training.prior is None else training.prior
        sources = [_source(grown, prior) for grown in trees]
        *by_fold, policy = (
            TreePolicy.of(training.table, limits, [*_leaves(x, x.tree.numbered, ())], x.fallbacks) for x in trees
        )
        if not policy.queries:
            note("No question earned clearly more than asking none, so the tree gives every case the same action.")
        fitted = Fitted(
            training.reading(column for tree in (*by_fold, policy) for column in tree.questions),
            sources[-1],
            policy,
            policy.description,
            gather_folds(mixed, plan, lambda k: sources[reported.index(k)], folds) if folds else None,
            seed,
            dict(enumerate(by_fold)),
        )
        return self._within_limits(fitted, trees[-1]) if limits.constraints and not priced_later else fitted

    def described(self, rule: RuleData, fitted: Fitted) -> RuleData:
        return with_importance(self, rule, fitted)

    def _within_limits(self, fitted: Fitted, grown: Grown) -> Fitted:
        """With the report of what the limits used; an error if the search could not keep them."""
        cases = fitted.training.weighted(fitted.in_sample)
        pricing = Pricing(cases, limits := fitted.policy.limits)
        actions = fitted.policy.choose(cases.probabilities, cases.amounts)
        report = report_of(pricing, [(1.0, actions)], grown.prices, [])
        margin = ", with a margin for their luck" * bool(limits.with_margins)
        names = listed(quoted(limit.text) for limit in limits.stated)
        over = pricing.used(actions) > limits.bounds + pricing.allowance(limits.bounds)
        if over.any() and not (margin and grown.has_margin):
            broken = [use for use in report.stated if not use.is_kept] or report.stated
            raise InputError(
                f"No tree of {self._leaves} leaves was found that keeps {names}. In the nearest, {came_to(broken)}. "
                "Loosen a limit, raise --max-leaves, or use another model."
            )
        require_enough_cases(pricing, actions)
        if not grown.has_margin:
            raise InputError(
                f"A tree of {self._leaves} leaves keeps {names} on these cases, but none was found that does{margin}. "
                f"Add cases, or loosen a limit. {WITHOUT_MARGIN}",
                kind="limits",
            )
        kept = f"The tree was chosen to keep the limits on the cases that it was fitted on{margin}."
        if fitted.out_of_fold:
            unseen = Pricing(fitted.training.weighted(fitted.out_of_fold), limits)
            uses = report_of(unseen, [(1.0, fitted.actions)], grown.prices, []).stated
            kept += f" In validation, which says more of new cases, {came_to(uses)}."
        rough = "The prices are rough, since a tree moves in steps. They guided the search, and decide nothing."
        report = replace(report, sentences=(*report.sentences, kept, rough, *ratio_caveats(limits)))
        return replace(fitted, policy=fitted.policy.under(cases.table, pricing.limits), report=report)


def _source(grown: Grown, prior: FloatVector) -> Source:
    if grown.probabilities.ndim == 2:
        return grown.tree.model(grown.probabilities, grown.shares.tolist(), prior)
    count = grown.probabilities[0].size
    model = grown.tree.model(side_by_side(grown.probabilities), grown.shares.tolist(), np.full(count, 1 / count))
    return ByAction(model, np.eye(count), prior)


def _leaves(grown: Grown, node: Node, route: Route) -> Iterator[Leaf]:
    if isinstance(node, int):
        yield Leaf(route, int(grown.tree.actions[node]), float(grown.shares[node]), grown.probabilities[node])
        return
    query, opposite = _query(node.question, grown.tree.columns[node.question.column])
    yes, no = (node.no, node.yes) if opposite else (node.yes, node.no)
    yield from _leaves(grown, yes, (*route, (query, True)))
    yield from _leaves(grown, no, (*route, (query, False)))


def _query(question: Question, bins: Bins) -> tuple[Query, bool]:
    """A missing number has to answer no, which may take the opposite question. The flag says whether it did."""
    known = sorted(question.bins - {MISSING_BIN})
    missing = MISSING_BIN in question.bins
    if not known:
        return Query(bins.name, "missing"), False
    if bins.kind == "text":
        categories = tuple(bins.categories[code - FIRST_BIN].strip() for code in known)
        return Query(bins.name, "among", categories=categories, or_missing=missing), False
    if bins.kind == "boolean":
        return Query(bins.name, "true" if missing else "false"), missing
    return Query(bins.name, ">=" if missing else "<", bins.edges[known[-1] - FIRST_BIN]), missing
