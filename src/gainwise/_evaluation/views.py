"""What else a result can show: what-if figures, where each action is taken, and a rule's ROC curve."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntMatrix, IntVector
from gainwise._base.errors import InputError, listed
from gainwise._base.notes import muted
from gainwise._base.text import counted, of_interest
from gainwise._core.cases import case_weights
from gainwise._core.labels import Label
from gainwise._core.limit_set import NO_LIMITS, Limits
from gainwise._evaluation.findings import EvaluationFigures, conclude
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.regions import RegionFigures, find_regions
from gainwise._evaluation.roc.area import area_under
from gainwise._evaluation.roc.best import BestCuts
from gainwise._evaluation.roc.curves import CurveSet, ScoreCurve
from gainwise._evaluation.roc.study import Score, Study, split
from gainwise._evaluation.sampling import SampledTally
from gainwise._evaluation.scenarios import Contender, ScenarioCases
from gainwise._evaluation.score_bands import ScoreBand, score_bands
from gainwise._evaluation.tally import EvaluationCases, advantage_of
from gainwise._evaluation.what_if import Basis, WhatIfFigures, main_what_ifs
from gainwise._policies.policy import Policy

# Every scenario decides all the cases again, so what-if figures use a sample: fewer cases the larger the table,
# and the fewest where limits have to be priced again.
_FEWEST_CASES = 6_000
_MOST_NUMBERS = 300_000
_MOST_MARKS = 3
_MOST_CURVES = 30
_MOST_DRAWN = 3
_SAME_CUTS = "The best rule here tells cases apart no more finely than this one. One fitted afresh could do better."


def regions_of(evaluation: EvaluationFigures) -> RegionFigures:
    policy = evaluation._setting.policy
    judged = evaluation._judged
    if policy is None or not policy.by_probability:
        raise InputError("These actions were not chosen from probabilities, so they have no regions. Fit a rule.")
    if not has_regions(policy):
        raise InputError("No cut-off on one probability decides here. To see why a case gets its action, use explain.")
    return find_regions(policy, evaluation._shares.sum(axis=1), {} if judged is None else judged.amounts)


def has_regions(policy: Policy) -> bool:
    return policy.by_probability and not (
        policy.table.changes_outcome or policy.table.afterwards or policy.limits.per_period
    )


def basis_of(evaluation: EvaluationFigures) -> Basis:
    if evaluation._testing is not None or (evaluation._judged and evaluation._judged.costs is not None):
        raise InputError(
            "Other gains or class shares would call for other tests. Fit or solve the plan again with them."
        )
    setting = evaluation._setting
    if setting.limits.per_period:
        raise InputError("What-if figures reweigh the cases, which a limit per period cannot follow. Use revise.")
    judged = cases_of(evaluation, "What-if figures need")
    population = replace(population_of(judged, evaluation._shares, setting.limits), report=setting.report)
    notes = () if setting.policy is None or setting.policy.by_probability else (_SAME_CUTS,)
    gain = evaluation._known_gain.value
    advantage = evaluation.advantage
    known = []
    if setting.unlimited_actions:
        single = evaluation.best_single_action
        lead = advantage_over(evaluation, single.action)
        known.append(Contender("single", single.action, single.gain, lead is not None and lead._side < 0))
    if advantage is not None:
        known.append(Contender("versus", None, gain - advantage.value, evaluation._verdict < 0))
    if len(population.truth) == evaluation.cases:
        return Basis(population, notes, setting.versus, known=tuple(known))
    whole = (gain, None if advantage is None else gain - advantage.value)
    sampled = f"The changes are measured on a sample of {counted(len(population.truth), 'case')}."
    return Basis(population, (sampled, *notes), setting.versus, whole, tuple(known))


def cases_of(evaluation: EvaluationFigures, needs: str) -> EvaluationCases:
    if evaluation._judged is None:
        raise InputError(
            f"{needs} cases, and a saved rule keeps none. "
            "Evaluate the rule on cases with known outcomes, and use that evaluation."
        )
    return evaluation._judged


def population_of(judged: EvaluationCases, confusion: FloatMatrix, limits: Limits = NO_LIMITS) -> ScenarioCases:
    """The cases or a sample of them, weighted to the confusion matrix's shares."""
    table = judged.table
    most = max(_FEWEST_CASES, 0 if limits else _MOST_NUMBERS // (len(table.classes) + len(table.actions)))
    if judged.assignment:
        # Doubly robust scores are noisy, so they need many cases, and no cell of the confusion matrix holds a case.
        return replace(_for_scenarios(judged.take(slice(None, None, -(-len(judged) // (5 * most))))), limits=limits)
    cells = judged.truth.astype(np.intp) * len(table.actions) + judged.actions
    if len(judged) > most:
        rows = _sample(cells, judged, most)
        judged = judged.take(rows)
        cells = cells[rows]
    weights = case_weights(cells, judged.weights, confusion.ravel())
    return replace(_for_scenarios(judged), limits=limits, weights=weights)


def _for_scenarios(judged: EvaluationCases) -> ScenarioCases:
    return ScenarioCases(**{declared.name: getattr(judged, declared.name) for declared in fields(judged)})


def _sample(cells: IntVector, judged: EvaluationCases, most: int) -> IntVector:
    """Rows from every cell of the confusion matrix, favouring the small cells, where rare and dear errors lie."""
    counts = np.bincount(cells)
    taken = np.minimum(counts, np.ceil(most * np.sqrt(counts) / np.sqrt(counts).sum())).astype(np.intp)
    # Cases evenly spaced in order of probability vary far less than a random draw.
    order = np.lexsort((judged.probabilities.max(axis=1), cells) if judged.has_probabilities else (cells,))
    spaced = [
        start + (2 * np.arange(take) + 1) * count // (2 * take)
        for start, count, take in zip(counts.cumsum() - counts, counts, taken, strict=True)
        if take
    ]
    rows: IntVector = order[np.concatenate(spaced)]
    return rows


def advantage_over(evaluation: EvaluationFigures, action: Label) -> Interval | None:
    """The paired gain over giving every case the action; None without cases."""
    if (judged := evaluation._judged) is None:
        return None
    if evaluation._effects:
        return evaluation._effects.leads[judged.table.actions.index(action)]
    at = judged.table.actions.index(action)
    weights = case_weights(judged.truth, judged.weights, evaluation._setting.prior)
    singles = Limits(overrides=evaluation._setting.limits.overrides).single_actions(replace(judged, weights=weights))
    always = singles.get(at, np.full(len(judged), at))
    return advantage_of(replace(judged, versus=always, versus_costs=np.zeros(len(judged))), evaluation._setting.prior)


def compared(evaluation: EvaluationFigures, other: EvaluationFigures, name: str) -> EvaluationFigures:
    ours, theirs = (cases_of(some, "A comparison needs") for some in (evaluation, other))
    outcomes = [np.array([*map(str, some.table.classes)])[some.truth] for some in (ours, theirs)]
    if not np.array_equal(outcomes[0], outcomes[1]) or bool(ours.assignment) != bool(theirs.assignment):
        raise InputError("The two rules were not judged on the same cases. Evaluate one with the other as versus.")
    if evaluation.gain_where_known is not None:
        raise InputError("Some kinds of case have no outcomes, so the two rules cannot be compared case by case.")
    places = [ours.table.action_index.get(action) for action in theirs.table.actions]
    if lacking := [action for action, at in zip(theirs.table.actions, places, strict=True) if at is None]:
        raise InputError(f"These gains do not say what {listed(lacking)} is worth, and {name} may take it. Add it.")
    paired = replace(ours, versus=np.array(places)[theirs.actions], versus_costs=theirs.costs, segments=None)
    with muted():
        return conclude(SampledTally.of(paired, 0), replace(evaluation._setting, versus=name, by=(), calendar=None))


def roc_of(evaluation: EvaluationFigures, positive: object = None) -> ScoreCurve:
    judged = cases_of(evaluation, "An ROC curve needs")
    shares = evaluation._shares.sum(axis=1)
    table = judged.table
    if not judged.has_probabilities:
        raise InputError("These actions came without probabilities, so they have no curve. For a score, use gw.roc.")
    if judged.assignment:
        raise InputError("The action changes the outcome, so there is no fixed class for an ROC curve to find.")
    if positive is None and len(shares) > 2:
        raise InputError(f"Say which class to set against the rest: positive= one of {listed(table.classes)}.")
    c = of_interest(shares) if positive is None else table.class_index.find(positive, "positive")
    scores = judged.probabilities[:, c].astype(np.float64)
    is_positive = judged.truth == c
    plain = judged.weights is None and evaluation._setting.prior is None
    weights = None if plain else case_weights(judged.truth, judged.weights, evaluation._setting.prior)
    score = Score(Study(table.classes[c], (), split(is_positive, ~is_positive, weights)), "the rule", scores)
    return ScoreCurve(area_under(score.sweep), score, _marks=_marks(evaluation, c))


def rocs_of(evaluation: EvaluationFigures) -> dict[Label, ScoreCurve]:
    """The curves that exist: one for two classes, and otherwise those of the commonest classes."""
    judged = evaluation._judged
    shares = evaluation._shares.sum(axis=1)
    if judged is None or not judged.has_probabilities or judged.assignment or np.count_nonzero(shares) < 2:
        return {}
    chosen = [of_interest(shares)] if len(shares) == 2 else sorted(np.argsort(-shares, kind="stable")[:_MOST_CURVES])
    return {judged.table.classes[c]: roc_of(evaluation, judged.table.classes[c]) for c in chosen if shares[c]}


def _marks(evaluation: EvaluationFigures, c: int) -> tuple[tuple[str, float, float], ...]:
    """Flag the action whose cases are most often of the class; with two classes, then the next one too, and so on."""
    confusion = evaluation._shares
    hits = confusion[c]
    totals = confusion.sum(axis=0)
    actions = evaluation._setting.table.actions
    alarms = totals - hits
    if not (hits.any() and alarms.any()):
        return ()
    ladder = sorted(np.flatnonzero(totals).tolist(), key=lambda a: -hits[a] / totals[a])
    steps = min(len(ladder) - 1, _MOST_MARKS if len(confusion) == 2 else 1)
    flagged = (ladder[: step + 1] for step in range(steps))
    return tuple(
        (
            " or ".join(str(actions[a]) for a in chosen),
            alarms[chosen].sum() / alarms.sum(),
            hits[chosen].sum() / hits.sum(),
        )
        for chosen in flagged
    )


def threshold_basis(bests: Sequence[BestCuts]) -> tuple[Basis, FloatMatrix, IntMatrix]:
    """What-if figures for the first score's thresholds, and their confusion matrix as shares and as counts."""
    best, *others = bests
    cases = best._cases()
    table = best._stakes.table
    optimism = [best.gain - best.unseen_gain for best in bests]
    scored = replace(
        _for_scenarios(cases),
        probabilities=_on_hull(best),
        rivals=tuple((other._score.name, more - optimism[0]) for other, more in zip(others, optimism[1:], strict=True)),
        ranks=np.column_stack([_ranks(np.concatenate(x._score.keys)) for x in bests]),
        flagged=best._stakes.classes[0],
    )
    confusion = np.zeros_like(table.constants)
    counts = np.zeros(table.constants.shape, dtype=np.int64)
    np.add.at(confusion, (cases.truth, cases.actions), case_weights(cases.truth, cases.weights, best._prior))
    np.add.at(counts, (cases.truth, cases.actions), 1)
    notes = ["Each new threshold is chosen on these same cases, so what it adds is a little too good."]
    population = population_of(scored, confusion)
    # A sample leaves gaps among the ranks.
    population = replace(population, ranks=np.apply_along_axis(_ranks, 0, np.asarray(population.ranks)))
    return Basis(population, tuple(notes), whole=(best.unseen_gain, None)), confusion, counts


def _ranks(values: Any) -> IntVector:
    return np.unique(values, return_inverse=True)[1]


def _on_hull(best: BestCuts) -> FloatMatrix:
    """Each case's class shares along its edge of the hull, so that the Bayes rule on them is the best cut."""
    score = best._score
    hull = best._score.sweep.hull
    masses = np.empty((len(hull.cuts) - 1, 2))
    masses[:, best._stakes.classes] = np.diff([hull.hits, hull.alarms]).T * score.study.shares
    edges = np.searchsorted(hull.cuts[1:-1], np.concatenate(score.keys))
    probabilities: FloatMatrix = (masses / masses.sum(axis=1, keepdims=True))[edges]
    return probabilities


def _classes_that_matter(judged: EvaluationCases, shares: FloatVector, among: Container[Label]) -> list[int]:
    """Those where the choice of action changes a case's gain most. A majority is only what the others differ from."""
    names = judged.table.classes
    spread = np.ptp(judged.realised, axis=1)
    stakes = np.bincount(judged.truth, spread, len(names)) / np.bincount(judged.truth, None, len(names)).clip(1)
    found = [c for c in np.argsort(-stakes, kind="stable").tolist() if names[c] in among]
    return ([c for c in found if shares[c] <= 0.5] or found)[:_MOST_DRAWN]


@dataclass(frozen=True, eq=False)
class Review:
    findings: EvaluationFigures
    lead: Interval | None  # over the best single action
    regions: RegionFigures | None
    what_ifs: list[WhatIfFigures] | None  # None without cases
    curves: dict[Label, CurveSet]  # of each class against the rest
    classes_that_matter: list[Label]
    bands: dict[Label, list[ScoreBand]]


def review(findings: EvaluationFigures, *, brief: bool = False) -> Review:
    """A `brief` one has only what a page's first screen shows."""
    policy = findings._setting.policy
    has_cases = findings._judged is not None
    lead = advantage_over(findings, findings.best_single_action.action)
    curves = {} if brief else {name: CurveSet([curve]) for name, curve in rocs_of(findings).items()}
    names = []
    bands = {}
    if (judged := findings._judged) and curves:
        chosen = _classes_that_matter(judged, findings._shares.sum(axis=1), curves)
        names = [judged.table.classes[c] for c in chosen]
        by_class = zip(names, (score_bands(judged, c, findings._setting.prior) for c in chosen), strict=True)
        bands = {name: found for name, found in by_class if found}
    if findings._testing is not None or (findings._judged and findings._judged.costs is not None):
        # Regions would tell the reader to act where the plan would test, and what-if figures would keep its tests.
        return Review(findings, lead, None, None, curves, names, bands)
    return Review(
        findings,
        lead,
        regions_of(findings) if policy and has_regions(policy) and (has_cases or not policy.inputs) else None,
        main_what_ifs(basis_of(findings)) if has_cases and not (brief or findings._setting.limits.per_period) else None,
        curves,
        names,
        bands,
    )
