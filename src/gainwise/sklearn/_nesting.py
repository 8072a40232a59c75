"""Looking inside scikit-learn's pipelines, searches and ensembles."""

# ruff: noqa: N803, N806  (scikit-learn calls the features X)

from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline


def _unwrapped(estimator: Any) -> Any:
    """The model inside a `FrozenEstimator` or a fitted search."""
    if isinstance(estimator, FrozenEstimator):
        return _unwrapped(estimator.estimator)
    return _unwrapped(estimator.best_estimator_) if hasattr(estimator, "best_estimator_") else estimator


def last_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The estimator that acts, and its input: neither a pipeline nor a search passes `decide` on."""
    if not isinstance(estimator := _unwrapped(estimator), Pipeline):
        return estimator, X
    for _, step in estimator.steps[:-1]:
        if step not in (None, "passthrough") and not _is_sampler(step):
            X = step.transform(X)
    return last_step(estimator[-1], X)


def _is_sampler(step: Any) -> bool:
    """imbalanced-learn's samplers act only while fitting."""
    return hasattr(step, "fit_resample")


def is_reweighted(estimator: Any) -> bool:
    if isinstance(estimator := _unwrapped(estimator), Pipeline):
        return any(_is_sampler(step) for _, step in estimator.steps) or is_reweighted(estimator[-1])
    if isinstance(estimator, CalibratedClassifierCV) or not hasattr(estimator, "get_params"):
        return False
    settings = estimator.get_params(deep=False)
    if "final_estimator" in settings:  # a stack learns its probabilities afresh
        return is_reweighted(settings["final_estimator"])
    members = [settings.get("estimator"), *(member[1] for member in settings.get("estimators") or ())]
    return (
        any(settings.get(name) for name in ("class_weight", "is_unbalance", "sampling_strategy"))
        or settings.get("scale_pos_weight") not in (None, 1)
        or any(map(is_reweighted, members))
    )
