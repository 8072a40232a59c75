"""Fitting a tree, which is the source and the policy at once; and giving its leaves new actions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from gainwise._base.arrays import Amounts, FloatVector, amounts_at
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note
from gainwise._decision.cases import WeightedCases
from gainwise._decision.constraints import Limits
from gainwise._decision.gains import GainTable
from gainwise._decision.limit_report import LimitReport
from gainwise._decision.overrides import order_of_fallbacks
from gainwise._decision.policy_tally import came_to, ratio_caveats
from gainwise._decision.priors import shifted
from gainwise._estimation.bins import FIRST_BIN, MISSING_BIN, Bins
from gainwise._estimation.decision_tree import Node, Question
from gainwise._estimation.out_of_fold import Trained
from gainwise._estimation.sample import Feature, NumberFeature, Sample
from gainwise._estimation.tree_growing import Grown
from gainwise._fitting.policies import Priced, report_of, with_figures
from gainwise._fitting.tied_blocks import probabilities_of
from gainwise._fitting.trainer import Trainer
from gainwise._fitting.training_cases import TrainingCases
from gainwise._fitting.tree_training import TrainedTree, actions_of
from gainwise._limits.margins import WITHOUT_MARGIN, needs_margin, require_enough_cases
from gainwise._limits.pricing import Pricing
from gainwise._rule.data import RuleData
from gainwise._rule.runner import spread_sample
from gainwise._rule.tree_policy import Leaf, Query, Route, TreePolicy, leaf_positions
from gainwise._tables.roles import read_answers
from gainwise._tables.table import Table, open_table


def refuse_for_a_tree(limits: Limits, *, monotone: bool, tests: bool) -> None:
    reasons = {
        "--confidence": (limits.confidence is not None, "has no prices to tighten for a guarantee"),
        "--minimax": (limits.minimax, "is chosen for one set of class shares"),
        "--monotone": (monotone, "may ask about a column differently in each branch"),
        "--tests": (tests, "asks its questions without regard to their prices"),
    }
    for flag, (given, reason) in reasons.items():
        if given:
            raise InputError(f"--model tree {reason}, so it cannot take {flag}. Leave it out, or use another model.")


def fit_tree(past: TrainingCases, trainer: Trainer, limits: Limits) -> tuple[Trained, Priced]:
    found = trainer.train_tree(past, limits)
    grown, predictions = found.grown, found.trained.out_of_fold
    report, limits = _kept(past, trainer, limits, found) if limits.each else (None, limits)
    policy = TreePolicy(past.table, limits, tuple(_leaves(grown, grown.tree.numbered, ())), grown.fallbacks)
    if not policy.queries:
        note("No question earned clearly more than asking none, so the tree gives every case the same action.")
    priced = Priced(policy, report, (predictions, found.tested[predictions.rows]) if predictions else None)
    if limits.overrides or past.table.ranges:
        past = replace(past, amounts={**past.amounts, **_asked(policy, past.sample)})
        priced = with_figures(priced, past, trainer, found.trained, where=None)
    if priced.report and limits.overrides:
        caveat = "The tree was grown around the overrides. Each cost is against its leaves, not a tree grown without."
        priced = replace(priced, report=replace(priced.report, sentences=(*priced.report.sentences, caveat)))
    return found.trained, priced


def _kept(past: TrainingCases, trainer: Trainer, limits: Limits, found: TrainedTree) -> tuple[LimitReport, Limits]:
    """What the limits used, and the limits with what they take from the cases."""
    rows, prices = np.arange(len(past.sample)), found.grown.prices
    pricing = Pricing(past.weighted(rows, probabilities_of(found.trained.model, past.sample), trainer.prior), limits)
    actions = actions_of(found.grown, past, rows, limits)
    over = pricing.used(actions) > limits.bounds + pricing.allowance(limits.bounds)
    report = report_of(pricing, [(1.0, actions)], prices, [])
    margin = ", with a margin for their luck" * (limits.margin and any(map(needs_margin, limits.each)))
    if over.any() and not (margin and found.grown.has_margin):
        broken = [use for use in report.stated if not use.is_kept] or report.stated
        raise InputError(
            f"No tree of {trainer.max_leaves} leaves was found that keeps "
            f"{listed(quoted(limit.text) for limit in limits.stated)}. In the nearest, {came_to(broken)}. "
            "Loosen a limit, raise --max-leaves, or use another model."
        )
    require_enough_cases(pricing, actions)
    if not found.grown.has_margin:
        raise InputError(
            f"A tree of {trainer.max_leaves} leaves keeps {listed(quoted(limit.text) for limit in limits.stated)} on "
            f"these cases, but none was found that does{margin}. Add cases, or loosen a limit. {WITHOUT_MARGIN}",
            kind="limits",
        )
    sentences = [f"The tree was chosen to keep the limits on the cases that it was fitted on{margin}."]
    if predictions := found.trained.out_of_fold:
        unseen = Pricing(past.weighted(predictions.rows, predictions.probabilities, trainer.prior), limits)
        uses = report_of(unseen, [(1.0, found.tested[predictions.rows])], prices, []).stated
        sentences[0] += f" In validation, which says more of new cases, {came_to(uses)}."
    sentences.append("The prices are rough, since a tree moves in steps. They guided the search, and decide nothing.")
    return replace(report, sentences=(*report.sentences, *sentences, *ratio_caveats(limits))), pricing.limits


def _leaves(grown: Grown, node: Node, route: Route) -> Iterator[Leaf]:
    if isinstance(node, int):
        yield Leaf(route, int(grown.tree.actions[node]), float(grown.shares[node]), grown.probabilities[node])
        return
    query, turned = _query(node.question, grown.tree.columns[node.question.column])
    yes, no = (node.no, node.yes) if turned else (node.yes, node.no)
    yield from _leaves(grown, yes, (*route, (query, True)))
    yield from _leaves(grown, no, (*route, (query, False)))


def _query(question: Question, bins: Bins) -> tuple[Query, bool]:
    """And whether it is the opposite question, so that a missing number answers no."""
    known, missing = sorted(question.bins - {MISSING_BIN}), MISSING_BIN in question.bins
    if not known:
        return Query(bins.name, "missing"), False
    if bins.kind == "text":
        categories = tuple(bins.categories[code - FIRST_BIN].strip() for code in known)
        return Query(bins.name, "among", categories=categories, or_missing=missing), False
    if bins.kind == "boolean":
        return Query(bins.name, "true" if missing else "false"), missing
    return Query(bins.name, ">=" if missing else "<", bins.edges[known[-1] - FIRST_BIN]), missing


def _asked(policy: TreePolicy, sample: Sample) -> Amounts:
    """What the tree's questions read of the training cases."""

    def cells(feature: Feature) -> pl.Series:
        if isinstance(feature, NumberFeature):
            return pl.Series(feature.values, nan_to_null=True)
        return pl.Series([None, *feature.categories], dtype=pl.String).gather(feature.values)

    features = [sample.feature(name) for name in dict.fromkeys(query.column for query in policy.queries)]
    if not features:
        return {}
    inputs = (each for query in policy.queries for each in query.inputs)
    answers = read_answers(open_table({each.name: cells(each) for each in features}).read(), inputs)
    return answers | {each.name: each.values for each in features if isinstance(each, NumberFeature)}


def revised_tree(
    parent: RuleData, old: TreePolicy, table: GainTable, prior: FloatVector, limits: Limits, cases: Table | None
) -> TreePolicy:
    """The same questions. Each leaf gets its best action, unless only the overrides change."""
    if limits:
        raise InputError(
            "A tree keeps a limit by its choice of questions, which revise does not change. "
            "Fit again with the limits, or drop them with --no-limits. To check the tree on new cases, run evaluate."
        )
    before = np.array([leaf.probabilities for leaf in old.grown])
    shares = np.array([leaf.share for leaf in old.grown]) * (before @ (prior / parent.source.prior))
    probabilities, shares = shifted(before, parent.source.prior, prior), shares / shares.sum()
    same_prior = np.allclose(prior, parent.source.prior, rtol=1e-9, atol=0)
    unchanged = same_prior and not old.limits and (table.actions, table.cells) == (old.table.actions, old.table.cells)
    actions, fallbacks = np.array([leaf.action for leaf in old.grown]), old.fallbacks
    closed = [each.action for each in limits.overrides if not each.always]
    needs_order = len(table.actions) > 2 and closed and limits.overrides != old.limits.overrides
    if not unchanged or needs_order:
        gains = probabilities @ table.constants
        if table.formulas:
            sample = _amounts_for(replace(parent, policy=replace(old, table=table, limits=limits)), cases)
            leaves = leaf_positions(old.grown, sample.amounts, len(sample))
            for at, own in enumerate(probabilities):
                rows = np.flatnonzero(leaves == at if (leaves == at).any() else leaves >= 0)
                gains[at] = table.expected(np.tile(own, (len(rows), 1)), amounts_at(sample.amounts, rows)).mean(axis=0)
        actions = actions if unchanged else gains.argmax(axis=1)
        fallbacks = order_of_fallbacks(shares[:, None] * gains, np.isin(actions, closed))
    if not unchanged:
        note("The tree keeps its questions, and each leaf gets its best action. A tree fitted afresh may earn more.")
    grown = map(Leaf, (leaf.route for leaf in old.grown), actions.tolist(), shares.tolist(), probabilities)
    return TreePolicy(table, limits, tuple(grown), fallbacks)


def _amounts_for(rule: RuleData, cases: Table | None) -> WeightedCases:
    if cases is None or not len(sample := spread_sample(rule, cases)):
        raise InputError(
            "These gains vary by case, so the tree's actions depend on the amounts in each leaf. "
            "Give cases like those that the rule will meet."
        )
    return sample
