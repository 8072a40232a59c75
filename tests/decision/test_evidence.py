"""`solve --given evidence` on discrete tests."""

import itertools
import json
import math
from fractions import Fraction

import numpy as np
import pytest

import gainwise as gw
from tests.stated import CLINIC, LOSSES, binary, expanded, random_evidence, random_gains, random_limits, random_prior

pytestmark = pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")


def clinic(*names, **options):
    return gw.solve({name: CLINIC[name] for name in names}, LOSSES, given="evidence", prior={"ill": 0.1}, **options)


def test_one_published_test():
    found = clinic("strip")
    assert found.posterior["strip positive"]["ill"] == Fraction(1, 4)
    assert found.expected_gain == -(Fraction("0.01") * 1000 + Fraction("0.27") * 200)
    assert found.class_rates["well"] == {"treat": Fraction("0.3"), "discharge": Fraction("0.7")}
    assert (found.gain_without_measurement, found.worth_of_knowing_class) == (-100, 100)
    assert (found.approximation, found.boundaries, found.exact_expected_gain) == (None, None, "-64")


def test_the_best_fixed_set_of_tests_and_no_test():
    prices = {"strip": 2, "blood": 10, "scan": 60}
    sets = [names for size in (1, 2, 3) for names in itertools.combinations(prices, size)]
    assert min(sum(map(prices.get, names)) - clinic(*names).expected_gain for names in sets) == Fraction("45.4")


def test_two_tests_that_are_worth_something_only_together():
    tests = {name: binary(0.8, 0.15) for name in "ab"}
    one, both = (gw.solve(x, LOSSES, given="evidence", prior={"ill": 0.03}) for x in ({"a": tests["a"]}, tests))
    assert (one.expected_gain, one.worth_of_measurement) == (-30, 0)
    assert both.expected_gain == -(
        Fraction("0.03") * Fraction("0.36") * 1000 + Fraction("0.97") * Fraction("0.0225") * 200
    )


def test_independence_is_said_to_be_assumed():
    assert "independent given the class" in str(clinic("strip", "blood"))
    assert any("independent given the class" in note for note in clinic("strip", "blood").to_dict()["notes"])


def test_a_specificity_in_the_positive_row_is_remarked_on():
    found = gw.solve({"strip": binary(0.9, 0.7)}, LOSSES, given="evidence", prior={"ill": 0.1})
    assert 'is "positive" in most cases of both classes (0.9 and 0.7)' in found.notes[0]
    assert clinic("strip").notes == ()


def test_small_evidence_agrees_exactly_with_the_expanded_table():
    random = np.random.default_rng(0)
    for trial in range(60):
        gains = random_gains(random)
        tests, prior = random_evidence(random, gains.classes), random_prior(random, gains.classes)
        joint = {c: {d: prior[c] * p for d, p in row.items()} for c, row in expanded(tests, gains.classes).items()}
        at_most = random_limits(random, gains) if trial % 2 else None
        found = gw.solve(tests, gains, given="evidence", prior=prior, at_most=at_most)
        wanted = gw.solve(joint, gains, given="joint", at_most=at_most)
        for name in ("expected_gain", "rule", "posterior", "confusion", "class_rates", "ties", "roc", "limits"):
            assert getattr(found, name) == getattr(wanted, name)
        if at_most is None:
            cells = {c: {a: Fraction(x) for a, x in row.items()} for c, row in gains.to_dict().items()}
            each = ([sum(joint[c][d] * cells[c][a] for c in joint) for a in gains.actions] for d in found.rule)
            assert found.expected_gain == sum(map(max, each))


@pytest.mark.parametrize("classes", [2, 3])
def test_results_that_are_not_listed_give_the_same_fractions(classes, monkeypatch):
    """Two classes then meet in the middle, and three merge equal likelihood ratios. Coarse numbers make many ties."""
    random = np.random.default_rng(classes)
    for trial in range(40):
        gains = random_gains(random, classes)
        tests = random_evidence(random, gains.classes, 5)
        options = {"given": "evidence", "prior": random_prior(random, gains.classes)}
        options |= [{}, {"at_most": random_limits(random, gains)}, {"prior": None, "minimax": True}][trial % 3]
        wanted = gw.solve(tests, gains, **options)
        with monkeypatch.context() as patch:
            patch.setattr("gainwise._stated.spaces._MOST_LISTED", 1)
            found = gw.solve(tests, gains, **options)
        assert (found.rule, found.approximation) == ({}, None)
        assert (found.expected_gain, found.class_rates, found.limits) == (
            wanted.expected_gain,
            wanted.class_rates,
            wanted.limits,
        )


def test_thirty_like_tests_follow_the_binomial():
    found = gw.solve({f"t{n}": binary(0.6, 0.3) for n in range(30)}, LOSSES, given="evidence", prior={"ill": 0.1})

    def binomial(p, k):
        return math.comb(30, k) * p**k * (1 - p) ** (30 - k)

    costs = (min(100 * binomial(Fraction("0.6"), k), 180 * binomial(Fraction("0.3"), k)) for k in range(31))
    assert found.expected_gain == -sum(costs)
    assert len(found.roc) == 32


def test_thirty_unlike_tests_agree_with_simulated_cases():
    random = np.random.default_rng(1)
    hits, alarms = random.uniform(0.45, 0.6, 30).round(3), random.uniform(0.3, 0.45, 30).round(3)
    tests = {f"t{n}": binary(*pair) for n, pair in enumerate(zip(hits, alarms, strict=True))}
    found = gw.solve(tests, LOSSES, given="evidence", prior={"ill": 0.1}, steps=True)
    assert (type(found.expected_gain), found.approximation, found.rule) == (Fraction, None, {})
    for name, chances in (("ill", hits), ("well", alarms)):
        positive = random.random((200_000, 30)) < chances
        treated = np.where(positive, hits / alarms, (1 - hits) / (1 - alarms)).prod(axis=1) > 1.8
        assert float(found.class_rates[name]["treat"]) == pytest.approx(treated.mean(), abs=0.004)
    assert 'Take "treat" above 1.8; otherwise "discharge"' in str(found)


@pytest.mark.parametrize("at_most", [None, {"a1": 0.1}])
def test_a_simulation_stays_within_its_stated_error(at_most, monkeypatch):
    random = np.random.default_rng(5)
    gains = gw.Gains(
        {"c0": {"a0": 3, "a1": 2, "a2": -1}, "c1": {"a0": -2, "a1": 4, "a2": 0}, "c2": {"a0": -5, "a1": 0, "a2": 1}}
    )
    options = {"given": "evidence", "prior": random_prior(random, gains.classes), "at_most": at_most}
    tests = random_evidence(random, gains.classes, 7)
    wanted = gw.solve(tests, gains, **options)
    monkeypatch.setattr("gainwise._stated.spaces._MOST_LISTED", 1)
    monkeypatch.setattr("gainwise._stated.spaces._MOST_MERGED_CELLS", 1)
    found = gw.solve(tests, gains, **options)
    assert (found.approximation.method, found.exact_expected_gain) == ("simulation", None)
    assert abs(found.expected_gain - wanted.expected_gain) < found.approximation.gain_error < 0.01
    for name, rates in found.class_rates.items():
        assert rates == pytest.approx(
            {a: float(x) for a, x in wanted.class_rates[name].items()}, abs=found.approximation.rate_error
        )
    assert "approximate, from simulated results: with 99.9% confidence" in str(found)


def test_a_fraction_too_long_to_write_is_still_printed():
    tests = {f"t{n}": binary(Fraction(6 * 10**80 + 1, 10**81), 0.3) for n in range(60)}
    found = gw.solve(tests, LOSSES, given="evidence", prior={"ill": 0.1}, steps=True)
    assert len(found.to_dict()["exact_expected_gain"]) > 9_000
    assert f"costs {-float(found.expected_gain):.4g} a case" in str(found)


def test_a_rule_on_one_test_can_be_scored():
    found = clinic("strip", "blood", versus={"blood positive": "treat", "blood negative": "discharge"})
    assert found.versus.expected_gain == clinic("blood").expected_gain
    assert clinic("strip", "blood", versus=found.rule).versus.expected_gain == found.expected_gain
    with pytest.raises(gw.InputError, match='"blood unclear" is not a result in the test "blood"'):
        clinic("strip", "blood", versus={"blood positive": "treat", "blood unclear": "discharge"})


def test_a_result_that_settles_the_class_has_an_infinite_ratio():
    found = gw.solve({"biopsy": binary(0.7, 0)}, LOSSES, given="evidence", prior={"ill": 0.1})
    assert [point.likelihood_ratio for point in found.roc] == [None, math.inf, Fraction("0.3")]
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["roc"][1]["false_negative_rate"] == 0.3


def test_the_working_multiplies_the_likelihoods():
    steps = clinic("strip", "blood", steps=True).steps
    assert "  P(strip positive, blood negative | ill) = 0.9 x 0.2 = 0.18" in steps
    assert "  P(ill, strip positive, blood negative) = 0.1 x 0.18 = 0.018" in steps
    assert "  P(ill | strip positive, blood positive) = 0.072 / 0.099 = 8/11 (0.7273)" in steps
    assert "  strip positive, blood positive, treat: (8/11) x 0 + (3/11) x 200 = 600/11 (54.55)  <- chosen" in steps


@pytest.mark.parametrize("at_most", [None, {"treat": 0.08}])
def test_what_if_figures_for_unlisted_results(at_most, monkeypatch):
    tests = {f"t{n}": binary(0.5 + n / 50, 0.4 - n / 70) for n in range(8)}

    def solve(share):
        return gw.solve(tests, LOSSES, given="evidence", prior={"ill": share}, at_most=at_most)

    monkeypatch.setattr("gainwise._stated.spaces._MOST_LISTED", 1)
    for each in solve(0.1).what_if("ill").scenarios[::4]:
        assert each.best_gain == pytest.approx(float(solve(each.value).expected_gain), rel=2e-3)


HEADER = "test,result,ill,well\n"
STRIP = "strip,positive,0.9,0.3\nstrip,negative,0.1,0.7\n"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + STRIP + 'marker,,"normal(2.5, 1)","normal(0, 1.5)"\n',
        HEADER + STRIP + "marker,,normal(2.5, 1),Normal(0,1.5)\n",
        "Test,Result,Well,Ill,Source\nstrip,positive,30%,45/50,a\n"
        ",negative,70%,5/50,\nmarker,,normal(0; 1.5),normal(2.5; 1),b\n",
        "test;result;ill;well\nstrip;positive;0,9;0,3\nmarker;;normal(2,5; 1);normal(0, 1,5)\nStrip;negative;0,1;0,7\n",
    ],
)
def test_files_as_people_type_them(text, tmp_path):
    (tmp_path / "tests.csv").write_text(text)
    stated = {"strip": CLINIC["strip"], "marker": {"ill": "normal(2.5, 1)", "well": "normal(0, 1.5)"}}
    found, wanted = (
        gw.solve(x, LOSSES, given="evidence", prior={"ill": 0.1}) for x in (tmp_path / "tests.csv", stated)
    )
    assert (found.expected_gain, found.rule) == (wanted.expected_gain, wanted.rule)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            "strip,positive,0.9,1/3\nstrip,negative,0.1,3/7\n",
            r'test "strip", class "well": .* add up to 0.761905, not 1',
        ),
        ("strip,positive,0.9,0.3\n", 'add up to 0.9, not 1. Give every result a row, not only "positive"'),
        ("strip,positive,90,30\nstrip,negative,10,70\n", "add up to 100, not 1. .* 90%"),
        ("strip,positive,1.1,0.3\nstrip,negative,-0.1,0.7\n", 'class "ill", result "negative": -0.1 is negative'),
        ("strip,positive,0.9,\nstrip,negative,0.1,0.7\n", 'column "well", row 2: the cell is empty'),
        (STRIP + "strip,positive,0.9,0.3\n", 'row 4: the test "strip" has the result "positive" twice'),
        ("strip,,0.9,0.3\n", 'row 2: the test "strip" has no result here'),
        ("strip,positive,high,0.3\nstrip,negative,0.1,0.7\n", '"high" is not a number'),
        ('marker,,"normal(2, 0)","normal(0, 1)"\n', 'test "marker", class "ill": the standard deviation is 0'),
        ('marker,,"normal(2, 1)","normal(0, -1.5)"\n', 'class "well": the standard deviation is -1.5'),
        ('marker,,"N(2, 4)","N(0, 1)"\n', 'column "ill", row 2: .* not the variance'),
        ('marker,,"normal(2)","normal(0, 1)"\n', r"Write normal\(mean, standard deviation\)"),
        ('marker,high,"normal(2, 1)","normal(0, 1)"\n', 'is continuous, so it has no result "high"'),
        ('marker,,"normal(2, 1)",0.3\n', "in every class"),
        (STRIP + 'strip,,"normal(2, 1)","normal(0, 1)"\n', "row 4: .* has an earlier row"),
    ],
)
def test_bad_evidence_is_refused(rows, message, tmp_path):
    (tmp_path / "tests.csv").write_text(HEADER + rows)
    with pytest.raises(gw.InputError, match=message):
        gw.solve(tmp_path / "tests.csv", LOSSES, given="evidence", prior={"ill": 0.1})


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (CLINIC, {}, "Evidence needs the class shares"),
        ({"name": ["a"], "ill": [1], "well": [1]}, {"prior": {"ill": 0.1}}, 'has no column "test"'),
        ({"test": ["a"], "result": ["x"], "sick": [1], "well": [1]}, {"prior": {"ill": 0.1}}, '"sick" is not a class'),
        ({"a": {"x": {"ill": 1}}}, {"prior": {"ill": 0.1}}, "nothing is stated for the class well"),
        ({"a": {"ill": 0.9, "well": 0.3}}, {"prior": {"ill": 0.1}}, "name the result"),
    ],
)
def test_evidence_that_does_not_fit_the_problem(table, options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.solve(table, LOSSES, given="evidence", **options)
