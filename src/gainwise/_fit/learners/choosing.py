"""Which learner a user's options ask for, and which one made a saved rule."""

from __future__ import annotations

from typing import Any, get_args

from gainwise._core.price_list import PriceList
from gainwise._fit.learners.base import Learner
from gainwise._fit.learners.effects import EffectLearner
from gainwise._fit.learners.models import ModelLearner, OutputsLearner, ScorecardLearner, ScoreLearner
from gainwise._fit.learners.plan import PlanLearner
from gainwise._fit.learners.tree import TreeLearner
from gainwise._fit.options import ModelOptions
from gainwise._models.external.outputs import Outputs
from gainwise._models.training import ModelName
from gainwise._rule.data import RuleData

_BY_MODEL: dict[str, type[ModelLearner | TreeLearner]] = {"scorecard": ScorecardLearner, "tree": TreeLearner}


def learner_for(
    options: ModelOptions,
    *,
    score: bool = False,
    outputs: Outputs | None = None,
    calibrate: bool = True,
    prices: PriceList | None = None,
    taken: bool = False,
) -> Learner:
    if taken:
        return EffectLearner(options)
    if prices is not None:
        return PlanLearner(options, prices)
    if outputs is not None:
        return OutputsLearner(options, outputs, calibrate)
    return ScoreLearner(options) if score else _BY_MODEL.get(options.model, ModelLearner)(options)


def learner_of(rule: RuleData, folds: int) -> Learner:
    recipe = rule.recipe
    source = rule.source
    model: Any = recipe.model if recipe.model in get_args(ModelName) else "auto"
    options = ModelOptions(model, folds=folds, seed=recipe.seed, **recipe.options)
    if isinstance(source, Outputs):
        raw = Outputs.of(
            rule.table, {source.labels[c]: name for c, name in source.columns.items()}, logits=source.logits
        )
        return learner_for(options, outputs=raw, calibrate=source.calibration != "none")
    prices = rule.plan.prices if rule.plan else None
    return learner_for(options, score=recipe.model == "score", prices=prices, taken=rule.table.changes_outcome)
