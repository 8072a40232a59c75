"""What it takes to state a rule as an instruction: its cut-offs, its card or its steps."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from gainwise._base.errors import InputError
from gainwise._core.kernel import best_actions
from gainwise._core.labels import Label
from gainwise._evaluation.regions import RegionFigures, find_regions
from gainwise._evaluation.views import has_regions
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, read_inputs
from gainwise._models.external.outputs import Outputs
from gainwise._models.model import Model
from gainwise._policies.policy import Policy
from gainwise._policies.sequential.steps import PlanSteps
from gainwise._rule.card_figures import CardFigures, card_figures
from gainwise._rule.data import RuleData
from gainwise._rule.plan_steps import plan_steps
from gainwise._rule.samples import simulated


@dataclass(frozen=True)
class ScoreCuts:
    """The actions along one raw score, for one example of whatever else the gains read."""

    case: str
    bands: tuple[tuple[Label, float | None, float | None], ...]  # the action for low <= score < high
    missing: Label


@dataclass(frozen=True, eq=False)
class Instruction:
    policy: Policy
    regions: RegionFigures | None = None
    card: CardFigures | None = None
    steps: PlanSteps | None = None
    score: str | None = None  # the one column that the rule calibrates
    score_cuts: tuple[ScoreCuts, ...] = ()
    prices_each_batch: bool = False
    corrects_outputs: bool = False  # its probabilities are not those of the other model


def instruction_of(rule: RuleData, regions: RegionFigures | None = None) -> Instruction:
    """Without `regions` from real cases, they are found for cases like those of training."""
    source = rule.source
    regions = regions or _usual_regions(rule)
    cuts = (
        _score_cuts(source, regions) if rule.recipe.model == "score" and isinstance(source, Model) and regions else ()
    )
    return Instruction(
        policy=rule.policy,
        regions=regions,
        card=card_figures(rule) if source.card else None,
        steps=plan_steps(rule),
        score=source.inputs[0].name if cuts else None,
        score_cuts=cuts,
        prices_each_batch=bool(rule.batch_limits),
        corrects_outputs=isinstance(source, Outputs) and bool((source.scale != 1).any() or np.ptp(source.bias)),
    )


def _usual_regions(rule: RuleData) -> RegionFigures | None:
    policy = rule.policy
    if rule.plan or not has_regions(policy):
        return None
    inputs = policy.with_overrides(()).inputs
    if not inputs:
        return find_regions(policy, rule.source.prior, {})
    try:
        cases = simulated(rule.profile, rule.inputs, rule.source)
    except InputError:
        # An old rule keeps no record of the amounts on which its cut-offs depend.
        return None
    return find_regions(policy, rule.source.prior, read_inputs(cases, rule.table, inputs))


def _score_cuts(model: Model, regions: RegionFigures) -> tuple[ScoreCuts, ...]:
    if [bins.kind for bins in model.columns] != ["number"]:
        return ()
    (bins,) = model.columns
    probabilities = model.probabilities([np.arange(bins.size)])
    edges = [None, *bins.edges, None]
    examples = {strip.case: strip.values for strip in regions._strips if strip.bands or len(regions._classes) > 2}
    found = []
    for case, values in [*examples.items()][: None if regions._moved_by else 1]:
        amounts = {name: np.full(bins.size, value) for name, value in values.items()}
        actions = [regions._actions[a] for a in best_actions(probabilities, regions._payoffs, amounts)]
        runs = ((action, [*run]) for action, run in groupby(range(len(edges) - 1), actions[FIRST_BIN:].__getitem__))
        bands = tuple((action, edges[run[0]], edges[run[-1] + 1]) for action, run in runs)
        found.append(ScoreCuts(case if regions._moved_by else "", bands, actions[MISSING_BIN]))
    return tuple(found)
