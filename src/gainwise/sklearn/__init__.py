"""gainwise in scikit-learn: its models as a classifier, any classifier with gains, and a scorer."""

# mypy: allow-subclassing-any
# ruff: noqa: N803  (scikit-learn calls the features X)
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

try:
    from sklearn import get_config
    from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
    from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
    from sklearn.pipeline import Pipeline
    from sklearn.utils import Tags, get_tags
    from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter, MethodMapping, process_routing
    from sklearn.utils.validation import check_is_fitted
except ImportError as error:
    raise ImportError('gainwise.sklearn needs scikit-learn 1.6 or later: pip install "gainwise[sklearn]"') from error

from gainwise._api.decide import decide
from gainwise._api.decisions import Decisions
from gainwise._api.gains import Gains, as_gains, table_of
from gainwise._base.arrays import FloatMatrix, IntVector
from gainwise._base.errors import InputError, listed
from gainwise._base.refusals import Accept, accepting, refuse, refusing_together
from gainwise._checks.rows import FEWEST_CASES
from gainwise._checks.values import balances_classes
from gainwise._core.gains import GainTable, check_gains
from gainwise._core.labels import Label
from gainwise._core.priors import Prior, read_prior, read_trained_prior
from gainwise._data.roles import read_amounts, read_weights
from gainwise._data.table import Tabular, open_table
from gainwise.sklearn._classifier import DiscreteBayesClassifier
from gainwise.sklearn._inputs import action_positions, formula_source, is_frame, one_column, weights_under_prior
from gainwise.sklearn._nesting import is_reweighted, last_step
from gainwise.sklearn._targets import accuracy_table, read_targets

__all__ = ["BayesDecisionClassifier", "DiscreteBayesClassifier", "gain_scorer"]


class BayesDecisionClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Any classifier's probabilities, turned into the action with the highest expected gain.

    Args:
        estimator: A classifier or pipeline with `predict_proba`. It is cloned; wrap a fitted one in `FrozenEstimator`.
        gains: What each action is worth in each class. None means accuracy: 1 for the right class, else 0.
        prior: The class shares where decisions are made, or "estimate". It needs `trained_prior`.
        trained_prior: The class shares that the estimator learned, after any rebalancing.
        otherwise: The action for a case that cannot be decided, such as one without an amount that the gains read.
        accept: Checks to overrule, such as "weights".
    """

    def __init__(
        self,
        estimator: Any,
        gains: Gains | None = None,
        *,
        prior: Prior | str | None = None,
        trained_prior: Prior | None = None,
        otherwise: Label | None = None,
        accept: Accept = None,
    ) -> None:
        self.otherwise = otherwise
        self.accept = accept
        self.estimator = estimator
        self.gains = gains
        self.prior = prior
        self.trained_prior = trained_prior

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """`params`, such as `sample_weight`, go to the estimator."""
        y = read_targets(y)
        # A stack gets predict_proba only when fitting makes its default final estimator.
        if not hasattr(self.estimator, "predict_proba") and getattr(self.estimator, "final_estimator", ...) is not None:
            raise InputError(
                f"{type(self.estimator).__name__} has no predict_proba. Wrap it in CalibratedClassifierCV."
            )
        weights = next((value for name, value in params.items() if name.endswith("sample_weight")), None)
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "fit", **params).estimator.fit
        estimator = clone(self.estimator)
        last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        if isinstance(last, DiscreteBayesClassifier) and last.model == "tree" and last.gains is None:
            if last is not estimator and self.gains is not None and table_of(self.gains).columns:
                raise InputError("A pipeline may rescale the columns that the gains read. Use the tree without one.")
            last.set_params(gains=self.gains)
        estimator = estimator.fit(X, y, **params)
        classes = np.asarray(estimator.classes_)
        table = accuracy_table(classes, classes) if self.gains is None else table_of(self.gains)
        positions = table.class_index.find_each_once(classes.tolist(), "y")
        # A bad prior is refused now, not when deciding.
        if (
            read_trained_prior(self.prior, self.trained_prior, table.class_index) is not None
            and self.prior != "estimate"
        ):
            read_prior(self.prior, table.class_index)  # type: ignore[arg-type]
        with accepting(self.accept), refusing_together():
            check_gains(table)
            if absent := [name for at, name in enumerate(table.classes) if at not in positions]:
                refuse(f"No case has the class {listed(absent)}, so its probability would always be 0.", "class")
            if self.trained_prior is None and (is_reweighted(estimator) or _are_balancing(y, weights)):
                refuse(
                    "The estimator reweights or resamples its classes, which distorts its probabilities; the gains "
                    "already say what mistakes cost. Remove its class weights, sample weights or sampler, or give "
                    "prior= and trained_prior=.",
                    "weights",
                )
        self.estimator_ = estimator
        self.classes_ = classes
        self._table = table
        self._positions = positions
        return self

    def decide(self, X: Any, *, cases: Tabular | None = None, **options: Any) -> Decisions:
        """An action for each row. Formulas read `cases`, or else `X`.

        `options` are those of `gainwise.decide`, such as `at_most`, `places`, `limit`, `always` and `never`.
        """
        reads_cases = is_frame(X) and bool(options.keys() & {"limit", "always", "never", "draw"})
        probabilities = self._probabilities(X)
        return decide(
            probabilities,
            as_gains(self._table),
            classes=self._table.classes,
            cases=cases if cases is not None else X if reads_cases else formula_source(self._table, X),
            prior=self.prior,
            trained_prior=self.trained_prior,
            otherwise=options.pop("otherwise", self.otherwise),
            accept=options.pop("accept", self.accept),
            **options,
        )

    def predict(self, X: Any) -> NDArray[Any]:
        """The class whose action gains most, which need not be the most probable. Every action must be a class."""
        check_is_fitted(self)
        table = self._table
        by_position = dict(zip(self._positions, self.classes_, strict=True))
        named = [table.class_index.get(action) for action in table.actions]
        if others := [action for action, at in zip(table.actions, named, strict=True) if at is None]:
            raise InputError(f"predict gives classes, and these actions are not classes: {listed(others)}. Use decide.")
        labels = [by_position.get(at, table.classes[at]) for at in named if at is not None]
        in_own_type = np.array(labels, dtype=None if self.classes_.dtype.kind == "U" else self.classes_.dtype)
        return in_own_type[action_positions(self.decide(X).action, table)]

    def predict_proba(self, X: Any) -> FloatMatrix:
        """The probabilities that are decided on, after any `prior`, in the order of `classes_`."""
        probabilities = self._probabilities(X)
        if self.prior is not None:
            table = accuracy_table(np.array(self._table.classes, dtype=object), self.classes_)
            priors: dict[str, Any] = {"prior": self.prior, "trained_prior": self.trained_prior}
            shifted = decide(probabilities, as_gains(table), classes=table.classes, **priors)
            probabilities = shifted.probabilities.to_numpy()
        return probabilities[:, self._positions]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean gain a case, rather than accuracy; a search maximises it by default."""
        check_is_fitted(self)
        return _GainScorer(as_gains(self._table), None)(self, X, y, sample_weight)

    @property
    def n_features_in_(self) -> int:
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        return np.asarray(self.estimator_.feature_names_in_)

    def get_metadata_routing(self) -> MetadataRouter:
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        tags.non_deterministic = inner.non_deterministic
        if inner.classifier_tags is not None:
            tags.classifier_tags.multi_class = inner.classifier_tags.multi_class
            tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
        return tags

    def _probabilities(self, X: Any) -> FloatMatrix:
        check_is_fitted(self)
        return _in_table_order(self.estimator_, X, self._table)


def gain_scorer(gains: Gains, *, prior: Prior | None = None) -> "_GainScorer":
    """A `scoring=` for searches and cross-validation: the mean gain a case, so higher is better.

    It judges what an estimator would do: `decide` for a `BayesDecisionClassifier`, `predict` for another classifier
    if every class is also an action, and otherwise the best action under its `predict_proba`.
    `prior` weighs the cases to the real class shares; by default it is the estimator's own, if it has one.
    """
    if prior is not None:
        read_prior(prior, table_of(gains).class_index)
    return _GainScorer(as_gains(table_of(gains)), prior)


@dataclass(eq=False, repr=False)
class _GainScorer:
    _gains: Gains
    _prior: Prior | None
    _weight_request: bool | str | None = True

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        table = table_of(self._gains)
        (last, inputs) = last_step(estimator, X)
        is_ours = isinstance(last, BayesDecisionClassifier | DiscreteBayesClassifier)
        prior = last.prior if self._prior is None and is_ours else self._prior
        return self._mean_gain(self._actions(last, inputs, X), formula_source(table, X), y, sample_weight, prior)

    # `TunedThresholdClassifierCV` takes a scorer apart by these three names, and passes it labels without `X`.
    _sign = 1

    @property
    def _kwargs(self) -> dict[str, Any]:
        return {}

    def _score_func(self, y: Any, predicted: Any, sample_weight: Any = None) -> float:
        return self._mean_gain(self._for_classes(predicted), None, y, sample_weight, self._prior)

    def _for_classes(self, predicted: Any) -> IntVector:
        """The best action for each predicted class."""
        table = table_of(self._gains)
        if table.formulas or len(table.actions) > 2:
            raise InputError(
                "One threshold cannot follow gains that have formulas or over two actions. "
                "Use BayesDecisionClassifier in place of a tuned or fixed threshold."
            )
        classes = one_column("y", predicted, len(predicted)).labels("y", table.class_index, needed_for="a score")
        return np.asarray(table.constants.argmax(axis=1)[classes])

    def _mean_gain(self, actions: IntVector, source: Any, y: Any, sample_weight: Any, prior: Any) -> float:
        table = table_of(self._gains)
        truth = one_column("y", read_targets(y), len(actions)).labels("y", table.class_index, needed_for="a score")
        amounts = {} if source is None else read_amounts(open_table(source).read(), table)
        earned = table.realised(truth, amounts)[np.arange(len(truth)), actions]
        weights = np.ones(len(truth))
        if sample_weight is not None:
            weights = read_weights(one_column("sample_weight", sample_weight, len(truth)), "sample_weight")
        if prior is not None and not isinstance(prior, str):
            weights = weights_under_prior(weights, truth, prior, table)
        return float(np.average(earned, weights=weights))

    def __repr__(self) -> str:
        return "gain_scorer(...)"

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Under metadata routing: False to score without the weights, or the name under which they are passed."""
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    # scikit-learn 1.6 asks by this name when it tunes a threshold.
    _get_metadata_request = get_metadata_routing

    def _accept_sample_weight(self) -> bool:
        """Without routing, a search on several metrics asks this of each scorer."""
        return True

    def _actions(self, last: Any, inputs: Any, X: Any) -> IntVector:
        table = table_of(self._gains)
        if isinstance(last, BayesDecisionClassifier):
            return action_positions(last.decide(inputs, cases=X if is_frame(X) else None).action, table)
        if all(table.action_index.get(name) is not None for name in table.classes):
            return action_positions(last.predict(inputs), table)
        if isinstance(last, FixedThresholdClassifier | TunedThresholdClassifierCV):
            return self._for_classes(last.predict(inputs))
        probabilities = _in_table_order(last, inputs, table)
        decisions = decide(probabilities, self._gains, classes=table.classes, cases=formula_source(table, X))
        return action_positions(decisions.action, table)


def _are_balancing(y: NDArray[Any], weights: Any) -> bool:
    if weights is None or np.shape(weights) != y.shape or len(y) < FEWEST_CASES:
        return False
    return balances_classes(np.unique(y, return_inverse=True)[1], np.asarray(weights, dtype=np.float64))


def _in_table_order(estimator: Any, X: Any, table: GainTable) -> FloatMatrix:
    given = np.asarray(estimator.predict_proba(X))
    probabilities = np.zeros((len(given), len(table.classes)))
    probabilities[:, table.class_index.find_each_once(list(estimator.classes_), "classes_")] = given
    return probabilities
