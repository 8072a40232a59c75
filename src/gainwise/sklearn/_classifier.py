"""gainwise's own models as a scikit-learn classifier."""

# mypy: allow-subclassing-any
# ruff: noqa: N803, N806  (scikit-learn calls the features X)
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gainwise._api.gains import Gains, table_of
from gainwise._api.scorecard import Scorecard
from gainwise._base.arrays import FloatMatrix
from gainwise._base.errors import InputError, listed
from gainwise._core.limit_set import NO_LIMITS
from gainwise._core.priors import Prior
from gainwise._data.cases import Cases
from gainwise._data.roles import read_amounts, read_groups, read_weights, usable
from gainwise._data.table import open_table
from gainwise._fit.features import directed
from gainwise._fit.learners.choosing import learner_for
from gainwise._fit.options import ModelOptions, known_prior, read_options
from gainwise._fit.training_cases import Roles, TrainingCases
from gainwise._models.sample import Sample
from gainwise._policies.bayes import BayesPolicy
from gainwise._report.blocks import as_text
from gainwise._report.text.cells import cell_wording
from gainwise._rule.card_figures import card_figures
from gainwise._rule.data import UNFITTED, RuleData
from gainwise.sklearn._inputs import check_length, feature_of, is_frame, one_column, plain_values, with_classes
from gainwise.sklearn._targets import accuracy_table, read_targets


@dataclass(eq=False, repr=False, kw_only=True)
class DiscreteBayesClassifier(ClassifierMixin, BaseEstimator, ModelOptions):
    """gainwise's calibrated models. `X` may hold text and missing values, and needs no encoding or scaling.

    It takes the model's options from `gainwise.fit`, such as `model`, `folds`, `seed` and `monotone`, and these two.

    Args:
        prior: The class shares where the model will be used, if they differ from those in `y`.
        gains: What a tree is chosen to earn: by default those of a `BayesDecisionClassifier` around it, or accuracy.
    """

    prior: Prior | None = None
    gains: Gains | None = None

    def fit(self, X: Any, y: Any, *, weight: Any = None, group: Any = None) -> Self:
        """`weight` holds sampling weights. Rows that share a `group` stay together in the calibration's folds.

        A sampling weight of 2 is not two cases, as scikit-learn's `sample_weight` is; hence the other name.
        """
        classes, truth = np.unique(read_targets(y), return_inverse=True)
        cases = self._cases(X, reset=True)
        weights = None if weight is None else read_weights(one_column("weight", weight, len(cases)), "weight")
        groups = None if group is None else read_groups(one_column("group", group, len(cases)), "group")
        check_length("y", len(truth), len(cases))
        rows = usable(truth, weights)
        table = accuracy_table(classes, truth[rows])
        if self.gains is not None:
            if self.model != "tree":
                raise InputError('Only model="tree" learns from gains. Give them to a BayesDecisionClassifier.')
            table = with_classes(table_of(self.gains), classes.tolist())
        options = read_options(vars(self))
        # Folds would only validate a readable model, and nobody reads that here.
        learner = learner_for(replace(options, folds=0) if learner_for(options).readable else options)
        roles = learner.roles(learner.with_shapes(Roles("y"), table), table)
        features = directed([feature_of(cases, name) for name in cases.columns], cases, roles)
        training = TrainingCases(
            table, Sample(features, truth, len(classes), weights, groups), read_amounts(cases, table), None, 0
        )
        prior = known_prior(self.prior, table)
        fitted = learner.learn(
            replace(training, stated_prior=None if prior is None else tuple(prior)).take(rows), NO_LIMITS
        )
        self._model = fitted.source
        self._policy = fitted.policy
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> FloatMatrix:
        """Each class's probability, in the order of `classes_`."""
        check_is_fitted(self, "classes_")
        return self._model.probabilities(self._model.encode(self._cases(X, reset=False)))

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class. To weigh the mistakes, wrap this in a `BayesDecisionClassifier`."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def scorecard(self) -> Scorecard:
        """An additive model's points, with the cut-off of `predict`."""
        check_is_fitted(self, "classes_")
        policy = BayesPolicy(accuracy_table(self.classes_, self.classes_))
        return Scorecard(card_figures(RuleData(self._model, policy, replace(UNFITTED, description=self.model))))

    def tree(self) -> str:
        """A tree as an indented list, with each leaf's best action."""
        check_is_fitted(self, "classes_")
        if not (blocks := cell_wording(self._policy).blocks):
            raise InputError('This classifier is not a tree. Fit it with model="tree".')
        return as_text(blocks)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_class = self.model != "scorecard"
        return tags

    def _cases(self, X: Any, *, reset: bool) -> Cases:
        if reset:
            self._frame_columns = list(X.columns) if is_frame(X) else None
        if is_frame(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            # Older releases of scikit-learn do not see a polars frame's names.
            if self._frame_columns not in (None, list(X.columns)):
                raise InputError(
                    f"X must have the same columns in the same order as in fit: {listed(self._frame_columns or ())}."
                )
            columns = [X.iloc[:, at] if hasattr(X, "iloc") else X[:, at] for at in range(X.shape[1])]
        else:
            # Left to itself, numpy would turn a list of numbers and text into text.
            mixed = isinstance(X, list) and np.asarray(X).dtype.kind == "U"
            X = np.array(X, dtype=object) if mixed else X
            array = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
            columns = [plain_values(column) for column in array.T]
        names = self._frame_columns
        if names is None or not all(isinstance(name, str) for name in names):
            names = [f"x{at}" for at in range(len(columns))]
        return open_table(dict(zip(names, columns, strict=True))).read()
