import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

import gainwise as gw
from gainwise.sklearn import BayesDecisionClassifier, DiscreteBayesClassifier, gain_scorer
from tests.support import loan_gains, loans, refused

CASES = loans().drop("risk")
FRAME, OUTCOME = CASES.drop("outcome"), CASES["outcome"].to_numpy()
NUMBERS = FRAME.select("debt", "owner").to_numpy()
BALANCED = LogisticRegression(class_weight="balanced")
SAMPLER = RandomUnderSampler(random_state=0)
NAMING = gw.Gains.from_losses({"good": {"good": 0, "bad": 1}, "bad": {"good": 5, "bad": 0}})
BY_AMOUNT = gw.Gains({"good": {"approve": "0.2 * amount", "decline": 0}, "bad": {"approve": -900, "decline": 0}})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        DiscreteBayesClassifier(folds=2),
        DiscreteBayesClassifier("naive"),
        DiscreteBayesClassifier("tree"),
        BayesDecisionClassifier(LogisticRegression()),
    ],
    ids=["auto", "naive", "tree", "decision"],
)
def test_scikit_learns_own_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    assert [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"] == []


@pytest.mark.parametrize("form", ["polars", "pandas", "objects", "lists"])
def test_the_classifier_gives_fits_probabilities_from_text_and_gaps(form):
    frame = FRAME.with_columns(FRAME["debt"].clone().scatter([1, 5], None), FRAME["region"].clone().scatter([2], None))
    extras = {"w": np.arange(600) % 3, "g": np.arange(600) // 4}
    gains = gw.Gains({"bad": {"x": 1, "y": 0}, "good": {"x": 0, "y": 1}})
    options = {"model": "naive", "prior": {"bad": 0.1}, "seed": 3}
    rule = gw.fit(frame.to_dict() | extras | {"y": OUTCOME}, truth="y", gains=gains, weight="w", group="g", **options)
    given = {
        "polars": frame,
        "pandas": pd.DataFrame(frame.to_dict(as_series=False)),
        "objects": np.array(frame.rows(), dtype=object),
        "lists": [list(row) for row in frame.rows()],
    }[form]
    classifier = DiscreteBayesClassifier(**options).fit(given, OUTCOME, weight=extras["w"], group=extras["g"])
    found = pickle.loads(pickle.dumps(classifier)).predict_proba(given)
    np.testing.assert_allclose(found, rule.decide(frame).probabilities.to_numpy(), atol=1e-9)


@pytest.mark.parametrize("gains", [loan_gains(), BY_AMOUNT], ids=["fixed", "by amount"])
def test_a_tree_is_the_one_that_fit_finds_for_the_gains_around_it(gains):
    rule = gw.fit(CASES, truth="outcome", gains=gains, model="tree", max_leaves=4, folds=0)
    fitted = BayesDecisionClassifier(DiscreteBayesClassifier("tree", max_leaves=4), gains).fit(FRAME, OUTCOME)
    assert fitted.estimator_.tree() in repr(rule)
    assert fitted.estimator.gains is None
    decisions = rule.decide(FRAME)
    np.testing.assert_allclose(fitted.predict_proba(FRAME), decisions.probabilities["bad", "good"].to_numpy())
    assert (fitted.decide(FRAME).action == decisions.action).all() == (gains is not BY_AMOUNT)


def test_a_trees_options_are_refused_elsewhere():
    piped = make_pipeline(StandardScaler(), DiscreteBayesClassifier("tree"))
    for estimator, message in [
        (DiscreteBayesClassifier("naive", gains=NAMING), "Only model"),
        (DiscreteBayesClassifier("naive", max_leaves=3), "shapes a tree"),
        (BayesDecisionClassifier(piped, BY_AMOUNT), "may rescale"),
    ]:
        with pytest.raises(gw.InputError, match=message):
            estimator.fit(NUMBERS, OUTCOME)
    assert "review" in BayesDecisionClassifier(piped, loan_gains()).fit(NUMBERS, OUTCOME).estimator_[-1].tree()


def test_reordered_columns_are_refused():
    classifier = DiscreteBayesClassifier("naive").fit(FRAME, OUTCOME)
    with pytest.raises(ValueError, match="same order"):
        classifier.predict(FRAME.select(reversed(FRAME.columns)))


def test_predict_weighs_mistakes_and_matches_classes_by_name():
    classifier = BayesDecisionClassifier(LogisticRegression(), NAMING).fit(NUMBERS, OUTCOME)
    probabilities = classifier.predict_proba(NUMBERS)
    np.testing.assert_allclose(probabilities, LogisticRegression().fit(NUMBERS, OUTCOME).predict_proba(NUMBERS))
    said = classifier.predict(NUMBERS)
    assert said.tolist() == np.where(probabilities[:, 0] > 1 / 6, "bad", "good").tolist()
    losses = 5 * ((OUTCOME == "bad") & (said == "good")) + ((OUTCOME == "good") & (said == "bad"))
    weights = np.arange(600)
    assert classifier.score(NUMBERS, OUTCOME, weights) == pytest.approx(-np.average(losses, weights=weights))


def test_the_best_action_may_be_a_class_that_training_lacked():
    losses = gw.Gains.from_losses({str(c): {str(a): (a - c) ** 2 for a in range(3)} for c in range(3)})
    with refused("class", "No case has the class 1"):
        BayesDecisionClassifier(DummyClassifier(), losses).fit([[0], [0]], [0, 2])
    classifier = BayesDecisionClassifier(DummyClassifier(), losses, accept="class").fit([[0], [0]], [0, 2])
    assert classifier.predict([[0]]).tolist() == [1]
    assert classifier.predict_proba([[0]]).tolist() == [[0.5, 0.5]]


def test_actions_that_are_not_classes_need_decide():
    classifier = BayesDecisionClassifier(LogisticRegression(), loan_gains()).fit(NUMBERS, OUTCOME)
    best = (classifier.predict_proba(NUMBERS) @ [[0, -6, -1], [0, 2, 1.5]]).argmax(axis=1)
    assert classifier.decide(NUMBERS).action.to_list() == [loan_gains().actions[at] for at in best]
    with pytest.raises(gw.InputError, match="Use decide"):
        classifier.predict(NUMBERS)


def test_a_prior_corrects_both_the_probabilities_and_the_score():
    ill = FrozenEstimator(DummyClassifier().fit([[0]] * 10, ["ill"] * 9 + ["well"]))
    losses = gw.Gains.from_losses({"well": {"well": 0, "ill": 1}, "ill": {"well": 4, "ill": 0}})
    classifier = BayesDecisionClassifier(ill, losses, prior={"ill": 0.02}, trained_prior={"ill": 0.5})
    classifier.fit([[0]] * 2, ["ill", "well"])
    assert classifier.predict_proba([[0]])[0, 0] == pytest.approx(9 / 58)
    assert classifier.score([[0]] * 2, ["ill", "well"]) == pytest.approx(-4 * 0.02)


@pytest.mark.parametrize(
    ("classifier", "complaint"),
    [
        (BayesDecisionClassifier(LinearSVC(), NAMING), "CalibratedClassifierCV"),
        (BayesDecisionClassifier(DummyClassifier(), [[0, 1], [5, 0]]), "gains or losses"),
        (BayesDecisionClassifier(DummyClassifier(), NAMING, prior={"bad": 0.1}), "trained"),
        (BayesDecisionClassifier(DummyClassifier(), gw.Gains({1: {1: 1, 0: 0}, 0: {1: 0, 0: 1}})), "is not a class"),
        (DiscreteBayesClassifier("bosted"), "not a model"),
    ],
    ids=range(5),
)
def test_bad_settings_are_refused_by_fit(classifier, complaint):
    with pytest.raises(gw.InputError, match=complaint):
        classifier.fit(NUMBERS, OUTCOME)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        BALANCED,
        make_pipeline(StandardScaler(), BALANCED),
        GridSearchCV(LogisticRegression(), {"class_weight": ["balanced"]}, cv=2),
        VotingClassifier([("a", GaussianNB()), ("b", BALANCED)], voting="soft"),
        make_sampling_pipeline(SAMPLER, GaussianNB()),
        BalancedRandomForestClassifier(2, sampling_strategy="all", replacement=True, bootstrap=False, random_state=0),
    ],
    ids=["plain", "pipeline", "search", "vote", "sampler", "forest"],
)
def test_class_weights_beside_gains_are_refused(estimator, frozen):
    estimator = FrozenEstimator(sklearn.clone(estimator).fit(NUMBERS, OUTCOME)) if frozen else estimator
    with refused("weights", "reweights"):
        BayesDecisionClassifier(estimator, NAMING).fit(NUMBERS, OUTCOME)


@pytest.mark.parametrize(
    "repair", [CalibratedClassifierCV(BALANCED, cv=2), StackingClassifier([("a", BALANCED)], cv=2)]
)
def test_class_weights_under_a_calibration_are_not_questioned(repair):
    classifier = BayesDecisionClassifier(repair, NAMING).fit(NUMBERS, OUTCOME)  # a warning would fail the test
    assert classifier.predict_proba(NUMBERS)[:, 0].mean() == pytest.approx(np.mean(OUTCOME == "bad"), abs=0.02)


@pytest.mark.parametrize("before", [[], [StandardScaler(), "passthrough"]])
def test_the_scorer_passes_over_a_sampler(before):
    pipeline = make_sampling_pipeline(*before, SAMPLER, LogisticRegression()).fit(NUMBERS, OUTCOME)
    said = pipeline.predict(NUMBERS)
    losses = 5 * ((OUTCOME == "bad") & (said == "good")) + ((OUTCOME == "good") & (said == "bad"))
    assert gain_scorer(NAMING)(pipeline, NUMBERS, OUTCOME) == pytest.approx(-losses.mean())


def test_the_scorer_judges_a_frozen_classifier_by_its_own_decisions():
    cautious = BayesDecisionClassifier(GaussianNB(), loan_gains(), prior={"bad": 0.9}, trained_prior={"bad": 0.3})
    cautious, scorer = cautious.fit(NUMBERS, OUTCOME), gain_scorer(loan_gains())
    assert scorer(FrozenEstimator(cautious), NUMBERS, OUTCOME) == cautious.score(NUMBERS, OUTCOME)


# It always says "good", which loses 5 on the one bad case of the two that are scored.
WEIGHED = {"X": [[0]] * 4, "y": ["good", "bad"] * 2}
WEIGHTS, SPLIT = np.array([1, 1, 1, 3]), [([0, 1], [2, 3])]


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("several", [False, True])
def test_a_weighted_search_weighs_the_gain(routing, several):
    if not routing and sklearn.__version__.startswith("1.6."):
        pytest.skip("without routing, scikit-learn 1.6 gives a search's weights to no scorer")
    with sklearn.config_context(enable_metadata_routing=routing):
        model, scorer = DummyClassifier(strategy="constant"), gain_scorer(NAMING)
        model = model.set_fit_request(sample_weight=True) if routing else model
        scoring = {"score": scorer, "other": gain_scorer(loan_gains())} if several else scorer
        search = GridSearchCV(model, {"constant": ["good"]}, scoring=scoring, cv=SPLIT, refit=False)
        assert search.fit(**WEIGHED, sample_weight=WEIGHTS).cv_results_["mean_test_score"] == [-5 * 3 / 4]


@pytest.mark.parametrize(("asked", "gain"), [(False, -5 / 2), ("exposure", -5 / 10)])
def test_the_scorers_weights_can_be_declined_or_renamed(asked, gain):
    with sklearn.config_context(enable_metadata_routing=True):
        model = DummyClassifier(strategy="constant", constant="good").set_fit_request(sample_weight=True)
        params = {"sample_weight": WEIGHTS} | ({asked: np.array([1, 1, 9, 1])} if asked else {})
        scorer = gain_scorer(NAMING).set_score_request(sample_weight=asked)
        assert cross_validate(model, **WEIGHED, scoring=scorer, cv=SPLIT, params=params)["test_score"] == [gain]


@pytest.mark.parametrize("routing", [False, True])
def test_sample_weights_reach_the_estimator(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        inner = DummyClassifier().set_fit_request(sample_weight=True) if routing else DummyClassifier()
        classifier = BayesDecisionClassifier(inner).fit([[0], [0]], [0, 1], sample_weight=[1, 3])
    assert classifier.predict_proba([[0]]).tolist() == [[0.25, 0.75]]


def test_a_search_maximises_gain_through_a_pipeline_with_formulas():
    columns = make_column_transformer((StandardScaler(), ["debt"]))
    frame = pd.DataFrame(FRAME.to_dict(as_series=False))
    pipeline = make_pipeline(columns, BayesDecisionClassifier(GaussianNB(), BY_AMOUNT))
    grid, scorer = {"bayesdecisionclassifier__estimator__var_smoothing": [1e6, 1e-9]}, gain_scorer(BY_AMOUNT)
    search = GridSearchCV(pipeline, grid, scoring=scorer, cv=3, error_score="raise").fit(frame, OUTCOME)
    assert list(search.best_params_.values()) == [1e-9]
    actions = gw.decide(search.predict_proba(frame), BY_AMOUNT, classes=search.classes_, cases=FRAME).action
    earned = (actions == "approve").to_numpy() * np.where(OUTCOME == "good", 0.2 * FRAME["amount"].to_numpy(), -900)
    assert pickle.loads(pickle.dumps(scorer))(search, frame, OUTCOME) == pytest.approx(earned.mean())
    with pytest.raises(gw.InputError, match="no column names"):
        search.best_estimator_.score(frame, OUTCOME)


def test_the_scorer_judges_what_a_plain_classifier_would_do():
    def score(estimator, gains):
        return cross_val_score(
            estimator, NUMBERS, OUTCOME, scoring=gain_scorer(gains), cv=3, error_score="raise"
        ).mean()

    plain = DiscreteBayesClassifier("naive", folds=0)
    assert score(DummyClassifier(), NAMING) == pytest.approx(-5 * np.mean(OUTCOME == "bad"))
    assert score(plain, NAMING) < score(BayesDecisionClassifier(plain, NAMING), NAMING)
    assert score(plain, loan_gains()) == score(BayesDecisionClassifier(plain, loan_gains()), loan_gains())


def test_a_missing_extra_says_what_to_install():
    code = "import sys; sys.modules['sklearn'] = None; import gainwise.sklearn"
    assert "gainwise[sklearn]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


def test_a_direction_and_overrides_reach_the_estimators():
    cases = loans(900)
    features, y = cases.select("debt", "amount"), cases["outcome"].to_numpy()
    model = DiscreteBayesClassifier("additive", monotone={"debt": "bad"}).fit(features, y)
    rising = pl.DataFrame({"debt": np.linspace(-4, 4, 200), "amount": 1_000.0})
    assert (np.diff(model.predict_proba(rising)[:, 0]) >= -1e-12).all()
    against = DiscreteBayesClassifier("additive", monotone={"debt": "good"}).fit(features, y)
    assert (np.diff(against.predict_proba(rising)[:, 0]) <= 1e-12).all()
    decided = (
        BayesDecisionClassifier(model, loan_gains()).fit(features, y).decide(features, always="review if amount > 4000")
    )
    assert set(decided.action.filter(cases["amount"] > 4000)) == {"review"}
