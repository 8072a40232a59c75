import io
import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

import gainwise as gw
from tests.support import noted

# From R. M. Haralick's lecture "Discrete Bayes".
JOINT = {"c1": {"d1": 0.12, "d2": 0.18, "d3": 0.30}, "c2": {"d1": 0.20, "d2": 0.16, "d3": 0.04}}
LIKELIHOOD = {"c1": {"d1": 0.2, "d2": 0.3, "d3": 0.5}, "c2": {"d1": 0.5, "d2": 0.4, "d3": 0.1}}
GAINS = gw.Gains({"c1": {"c1": 1, "c2": 0}, "c2": {"c1": 0, "c2": 2}})
IDENTITY = gw.Gains({"c1": {"c1": 1, "c2": 0}, "c2": {"c1": 0, "c2": 1}})

ignore_doubts = pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")


def actions(solution):
    return [max(chances, key=chances.get) for chances in solution.rule.values()]


def grid(confusion):
    return [[float(share) for share in row.values()] for row in confusion.values()]


def test_the_lecture_example():
    found = gw.solve(JOINT, GAINS, given="joint")
    assert actions(found) == ["c2", "c2", "c1"]
    assert (found.expected_gain, found.accuracy) == (Fraction("1.02"), Fraction("0.66"))
    assert grid(found.confusion) == [[0.30, 0.30], [0.04, 0.36]]
    assert (found.gain_without_measurement, found.worth_of_measurement) == (Fraction("0.8"), Fraction("0.22"))
    assert found.posterior["d2"] == {"c1": Fraction(9, 17), "c2": Fraction(8, 17)}
    assert found.to_dict()["thresholds"] == {
        "class": "c1",
        "action": "c1",
        "posterior": 2 / 3,
        "odds": 2,
        "likelihood_ratio": 4 / 3,
    }


def test_a_more_accurate_rule_can_be_worse():
    versus = gw.solve(JOINT, GAINS, given="joint", versus={"d1": "c2", "d2": "c1", "d3": "c1"}).versus
    assert (versus.expected_gain, versus.accuracy) == (Fraction("0.88"), Fraction("0.68"))
    assert grid(versus.confusion) == [[0.48, 0.12], [0.20, 0.20]]


def test_a_randomised_rule_earns_the_mixture():
    mixed = {"d1": "c2", "d2": {"c1": "1/4", "c2": "3/4"}, "d3": "c1"}
    assert (
        gw.solve(JOINT, GAINS, given="joint", versus=mixed).versus.expected_gain
        == (Fraction("0.88") + 3 * Fraction("1.02")) / 4
    )


def test_losses_are_not_read_transposed():
    losses = gw.Gains.from_losses({"c1": {"c1": 0, "c2": 1}, "c2": {"c1": 5, "c2": 0}})
    found = gw.solve(JOINT, losses, given="joint")
    assert (actions(found), found.expected_gain) == (["c2", "c2", "c1"], Fraction(-1, 2))
    assert "costs 0.5 a case" in str(found)


def test_joint_likelihood_and_counts_agree():
    counts = {name: {d: round(p * 100) for d, p in row.items()} for name, row in JOINT.items()}
    expected = gw.solve(JOINT, GAINS, given="joint").to_dict()
    assert gw.solve(counts, GAINS, given="counts").to_dict() == expected
    assert gw.solve(LIKELIHOOD, GAINS, given="likelihood", prior={"c2": "40%"}).to_dict() == expected


def test_a_prior_replaces_the_tables_own():
    assert actions(gw.solve(JOINT, GAINS, given="joint", prior={"c1": 0.9, "c2": 0.1})) == ["c1", "c1", "c1"]


def test_outcomes():
    found = gw.solve({"a1": {1: 0.25, 3: 0.5, 0: 0.25}, "a2": {1: 0.5, 3: 0.2, 0: 0.3}}, given="outcomes", steps=True)
    assert (found.action, found.expected_gains) == ("a1", {"a1": Fraction("1.75"), "a2": Fraction("1.1")})
    assert "a2: 0.5 x 1 + 0.2 x 3 + 0.3 x 0 = 1.1" in str(found)


def test_ties_are_listed_and_go_to_the_first_action():
    found = gw.solve({"c1": {"x": 2, "y": 1, "z": 0}, "c2": {"x": 1, "y": 4, "z": 0}}, GAINS, given="counts")
    assert found.ties == {"x": ["c1", "c2"]}
    assert (actions(found), found.posterior["z"]) == (["c1", "c2", "c2"], None)


def test_a_capacity():
    found = gw.solve(JOINT, GAINS, given="joint", at_most={"c2": 0.5})
    assert (found.rule["d2"]["c2"], found.expected_gain) == (Fraction(9, 17), Fraction(811, 850))
    assert found.to_dict()["limits"][0]["price"] == 7 / 17


def test_an_error_rate():
    found = gw.solve(JOINT, IDENTITY, given="joint", at_most={("c2", "c1"): 0.2})
    assert (found.rule["d2"]["c1"], found.expected_gain) == (Fraction(1, 4), Fraction("0.665"))
    assert found.confusion["c1"]["c1"] / Fraction("0.6") == Fraction("0.575")


@pytest.mark.parametrize(("table", "given"), [(JOINT, "joint"), (LIKELIHOOD, "likelihood")])
def test_minimax(table, given):
    found = gw.solve(table, IDENTITY, given=given, minimax=True)
    assert (found.rule["d2"]["c1"], found.expected_gain) == (Fraction(4, 7), Fraction(47, 70))
    assert found.to_dict()["worst_prior"] == {"c1": 4 / 7, "c2": 3 / 7}


def test_minimax_tells_of_one_action_for_everyone():
    lopsided = gw.Gains({"c1": {"a": 10, "b": 9}, "c2": {"a": 0, "b": 1}})
    assert noted(gw.solve(JOINT, lopsided, given="joint", minimax=True), '"b" for everyone')


def test_limits_that_clash_name_the_nearest_that_work():
    with pytest.raises(gw.InputError, match=r'"c2:c1=10%" and "c1:c2=10%" cannot.*"c2:c1=75%", or "c1:c2=50%"'):
        gw.solve(JOINT, IDENTITY, given="joint", at_most={"c2:c1": 0.1, "c1:c2": 0.1})


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (LIKELIHOOD, {"given": "joint"}, "use --given likelihood"),
        (JOINT, {"given": "likelihood", "prior": {"c1": 0.5}}, "use --given joint"),
        (LIKELIHOOD, {"given": "likelihood"}, "needs the class shares"),
        ({"c1": {"d": 1}, "c3": {"d": 1}}, {"given": "counts"}, '"c3" is not a class'),
        ({"c1": {"d": 1, "e": 1}, "c2": {"d": 1}}, {"given": "counts"}, "the cell is empty"),
        ({"c1": {"d": -1}, "c2": {"d": 2}}, {"given": "counts"}, "negative"),
        (JOINT, {"given": "joint", "versus": {"d1": "c1"}}, "no action for d2, d3"),
        (JOINT, {"given": "joint", "prior": {"c1": 0.5, "c2": 0.7}}, "add up to 120%"),
    ],
)
def test_bad_tables_are_refused(table, options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.solve(table, GAINS, **options)


def random_problem(random):
    classes, measurements, choices = random.integers(2, [4, 5, 4], endpoint=True)
    counts = random.integers(0, 6, (classes, measurements))
    counts[:, 0] += 1
    gains = random.integers(-4, 5, (classes, choices))
    named = gw.Gains({f"c{c}": {f"a{a}": value for a, value in enumerate(row)} for c, row in enumerate(gains)})
    return counts, gains, {f"c{c}": dict(enumerate(row)) for c, row in reversed(list(enumerate(counts)))}, named


@ignore_doubts
def test_no_rule_does_better_by_enumeration():
    random = np.random.default_rng(0)
    for _ in range(60):
        counts, gains, table, named = random_problem(random)
        rules = itertools.product(range(gains.shape[1]), repeat=counts.shape[1])
        best = max(int((counts * gains[:, rule]).sum()) for rule in rules)
        assert gw.solve(table, named, given="counts").expected_gain == Fraction(best, int(counts.sum()))


def programme(counts, gains, limits, minimax):
    """The whole problem for HiGHS: a variable per measurement and action, and one for the worst class's gain."""
    joint, likelihood = counts / counts.sum(), counts / counts.sum(axis=1, keepdims=True)
    measurements, choices = counts.shape[1], gains.shape[1]
    rows = [[*np.outer(joint.sum(0) if c is None else likelihood[c], np.eye(choices)[a]).flat, 0] for c, a in limits]
    floors = [[*-np.outer(chances, row).ravel(), 1] for chances, row in zip(likelihood, gains, strict=True)]
    return linprog(
        [0] * measurements * choices + [-1] if minimax else [*-(joint.T @ gains).ravel(), 0],
        A_ub=rows + floors,
        b_ub=[*limits.values(), *[0] * len(floors)],
        A_eq=np.c_[np.kron(np.eye(measurements), np.ones(choices)), np.zeros(measurements)],
        b_eq=np.ones(measurements),
        bounds=[(0, 1)] * measurements * choices + [(None, None)],
    )


@ignore_doubts
@pytest.mark.parametrize("minimax", [False, True])
def test_limits_match_a_linear_programme(minimax):
    random, refused = np.random.default_rng(1), 0
    for _ in range(150):
        counts, gains, table, named = random_problem(random)
        scopes = [*range(len(counts)), *([] if minimax else [None, None])]
        limits = {
            (scopes[random.integers(len(scopes))], random.integers(gains.shape[1])): random.integers(0, 7) / 10
            for _ in range(random.integers(1, 5))
        }
        at_most = {f"a{a}" if c is None else (f"c{c}", f"a{a}"): share for (c, a), share in limits.items()}
        peer = programme(counts, gains, limits, minimax)
        if not peer.success:
            refused += 1
            with pytest.raises(gw.InputError, match="cannot be met together"):
                gw.solve(table, named, given="counts", at_most=at_most, minimax=minimax)
            continue
        found = gw.solve(table, named, given="counts", at_most=at_most, minimax=minimax).to_dict()
        assert found["worst_gain" if minimax else "expected_gain"] == pytest.approx(-peer.fun, abs=1e-9)
        assert all(limit["used"] <= limit["at_most"] for limit in found["limits"])
        if not minimax:
            (c, a), share = list(limits.items())[-1]
            looser = programme(counts, gains, limits | {(c, a): share + 1e-5}, minimax)
            reach = 1 if c is None else counts[c].sum() / counts.sum()
            assert found["limits"][-1]["price"] == pytest.approx((peer.fun - looser.fun) / 1e-5 / reach, abs=1e-4)
    assert 0 < refused < 75


def test_error_rates_roc_points_and_the_worth_of_knowing():
    found = gw.solve(JOINT, GAINS, given="joint", steps=True)
    assert grid(found.class_rates) == [[0.5, 0.5], [0.1, 0.9]]
    assert [tuple(point.values()) for point in found.to_dict()["roc"]] == [
        (None, 0, 1),
        (5, 0.1, 0.5),
        (0.75, 0.5, 0.2),
        (0.4, 1, 0),
    ]
    assert found.worth_of_knowing_class == Fraction("0.6")
    assert "  P(action c2 | c2) = 0.5 + 0.4 = 0.9" in found.steps
    assert "  down to 0.75: false positives 0.1 + 0.4 = 0.5, false negatives 0.5 - 0.3 = 0.2" in found.steps


@ignore_doubts
def test_no_rule_lies_beyond_the_roc_points():
    random = np.random.default_rng(2)
    for _ in range(30):
        counts = random.integers(0, 4, (2, 6)) + np.eye(2, 6, dtype=int)
        found = gw.solve(
            {"c2": dict(enumerate(counts[1])), "c1": dict(enumerate(counts[0]))}, GAINS, given="counts"
        ).roc
        points = np.array([(x.false_positive_rate, 1 - x.false_negative_rate) for x in found], dtype=float)
        rules = (
            np.array(list(itertools.product((0, 1), repeat=6))) @ (counts / counts.sum(axis=1, keepdims=True))[::-1].T
        )
        assert np.abs(points[:, None] - rules).sum(axis=2).min(axis=1).max() < 1e-12
        for slope in (0.1, 0.5, 1, 1.7, 3, 20):
            assert (points @ [-slope, 1]).max() == pytest.approx((rules @ [-slope, 1]).max())


@pytest.mark.parametrize(("table", "given"), [(JOINT, "joint"), (LIKELIHOOD, "likelihood")])
@pytest.mark.parametrize("flag", ["c1", "alarm"])
def test_the_most_sensitive_rule_needs_no_gains(table, given, flag):
    found = gw.solve(table, given=given, at_most={f"c2:{flag}": 0.2})
    assert (found.rule["d2"][flag], found.class_rates["c1"][flag]) == (Fraction(1, 4), Fraction("0.575"))
    assert f'gives "{flag}" to 57.5% of "c1" cases and 20% of "c2" cases' in str(found)
    assert ("P(c1 | d)" in str(found)) == (given == "joint")


def test_the_most_sensitive_rule_ignores_the_prior_and_raises_no_idle_alarm():
    table = {"c1": {"x": 1, "y": 1, "z": 0}, "c2": {"x": 10, "y": 20, "z": 70}}
    assert grid(gw.solve(table, given="counts", at_most={"c2:c1": 0.5}).class_rates) == [[0, 1], [0.7, 0.3]]


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("class;d1;d2;d3;total\nc1;0,125;0,375;0,5;1\nc2;0,5;0,4;0,1;1\n", "likelihood"),
        ("measurement,c1,c2\nd1,1,5\nd2,3,4\nd3,4,1\n", "counts"),
        ("test,result,c2,c1\nt,d1,0.5,0.125\nt,d2,0.4,0.375\nt,d3,0.1,0.5\n", "evidence"),
    ],
)
def test_without_gains_the_classes_come_from_a_table_that_is_read_once(text, given):
    found = gw.solve(io.BytesIO(text.encode()), given=given, at_most={"c2:c1": 0.2})
    assert found.class_rates["c1"]["c1"] == Fraction(1, 2) + Fraction(3, 8) / 4


@pytest.mark.parametrize(
    ("table", "at_most", "message"),
    [
        (JOINT, None, "needs gains.*--at-most"),
        (JOINT, {"c1": 0.1}, "just one limit, on an error rate"),
        (JOINT, {"c1:c2": 0.1, "c2:c1": 0.9}, "just one limit"),
        (JOINT, {"c2:c2": 0.1}, "write c2:c1"),
        (JOINT, {"c3:c2": 0.1}, '"c3" is not a class'),
        (JOINT | {"c3": JOINT["c1"]}, {"c2:c1": 0.1}, "needs two classes"),
    ],
)
def test_what_cannot_be_solved_without_gains(table, at_most, message):
    with pytest.raises(gw.InputError, match=message):
        gw.solve(table, given="counts", at_most=at_most)


def test_a_sum_is_given_as_a_short_decimal():
    table = {"c1": {"d": "1/7", "e": "1/1234567890123"}, "c2": {"d": "1/3", "e": "1/98765432109"}}
    with pytest.raises(gw.InputError, match=r"add up to 0\.47619, not 1"):
        gw.solve(table, GAINS, given="joint")


def test_python_has_what_the_json_has():
    minimax = gw.solve(JOINT, IDENTITY, given="joint", minimax=True, at_most={"c2:c1": 0.5}, steps=True)
    assert (minimax.worst_prior, minimax.worst_gain) == ({"c1": Fraction(4, 7), "c2": Fraction(3, 7)}, Fraction(47, 70))
    assert minimax.limits == minimax.to_dict()["limits"] != []
    decided = gw.decide({"c1": [0.2, 0.9]}, GAINS, prior={"c1": 0.25}, trained_prior={"c1": 0.5}, at_most={"c2": 0.5})
    assert (decided.prior, decided.actions, decided.limits[0]["used"]) == (
        {"c1": 0.25, "c2": 0.75},
        {"c1": 1, "c2": 1},
        0.5,
    )
    for result in (minimax, decided, gw.solve({"a": {1: 1}, "b": {2: 1}}, given="outcomes", steps=True)):
        assert [key for key in result.to_dict() if not hasattr(result, key) and key != "decisions"] == []


@ignore_doubts
@pytest.mark.parametrize(("measurements", "most"), [(20, 50), (200, 50), (200, 5)])
def test_many_limits_are_met_exactly(measurements, most):
    """Counts of 1 to 4 make many ties, and so a degenerate programme."""
    counts = np.random.default_rng(measurements).integers(1, most, (3, measurements))
    gains = -((np.arange(3)[:, None] * 11 - np.arange(12) * 2) ** 2)
    named = gw.Gains({f"c{c}": {f"a{a}": value for a, value in enumerate(row)} for c, row in enumerate(gains)})
    limits = {(None, a): 1 / 50 for a in range(1, 11)}
    table = {f"c{c}": dict(enumerate(row)) for c, row in enumerate(counts)}
    found, peer = (
        gw.solve(table, named, given="counts", at_most={f"a{a}": "1/50" for _, a in limits}),
        programme(counts, gains, limits, False),
    )
    assert float(found.expected_gain) == pytest.approx(-peer.fun, abs=1e-8)
    assert {sum(row[f"a{a}"] for row in found.confusion.values()) for _, a in limits} == {Fraction(1, 50)}
    assert [limit["price"] for limit in found.limits] == pytest.approx(-peer.ineqlin.marginals[:10], abs=1e-6)
