"""`fit --taken`, against the chances that made the cases."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.campaigns import GAINS, TABLE, by_age, campaign, crossed, fit, no_effect, two_groups
from tests.internals import limit_memory, read_in_chunks
from tests.support import noted, refused

NEW = campaign(20_000, 2)


@cache
def rule():
    return fit(campaign(12_000, 1))


def holds(interval, value):
    return interval.low <= value <= interval.high


def test_the_offer_goes_to_those_whom_it_helps_and_not_to_those_most_at_risk():
    found = rule().decide(NEW.cases)
    assert ((found.action == "offer") == (NEW.cases["group"] == "first")).all()
    chances = found.to_frame().select("p_leave_if_none", "p_leave_if_offer").to_numpy()
    assert np.abs(chances - NEW.leaves).mean() < 0.015
    validation = rule().validation
    assert holds(validation.gain, 67.5)
    assert holds(validation.advantage, 7.5)
    assert holds(validation.effects["offer"], 0)
    assert validation.best_single_action.gain == pytest.approx(60, abs=1.5)
    assert "look random" in str(rule())
    assert rule().columns == ("group", "age", "spend", "region")


def test_an_effect_that_depends_on_two_columns_at_once():
    new = campaign(10_000, 4, crossed)
    best, single = new.gains.max(axis=1).mean(), new.gains.mean(axis=0).max()
    assert best - new.worth(fit(campaign(12_000, 3, crossed), model="additive")) < 0.15 * (best - single)


@pytest.mark.parametrize("model", ["additive", "tree"])
def test_without_an_effect_everyone_gets_the_cheaper_action_and_no_lead_is_claimed(model):
    found = fit(campaign(4_000, 5, no_effect), model=model)
    assert found.decide(NEW.cases).actions["offer"] == 0
    assert holds(found.validation.effects["offer"], -5)
    assert "The rule beats it" not in str(found)


def test_selective_actions_are_allowed_for_and_said_to_be():
    """The young leave most and got most offers, so a plain comparison makes the offer look harmful."""
    past = campaign(10_000, 6, no_effect, by_age)
    found = fit(past)
    left = past.cases.group_by("got").agg((pl.col("outcome") == "leave").mean()).sort("got")["outcome"]
    assert left[1] - left[0] > 0.2
    assert holds(found.validation.effects["offer"], -5)
    assert 'not random: they depend on "age"' in str(found)


def test_the_hidden_cause_is_the_one_that_would_undo_the_lead():
    """Half of the cases did not get the rule's action. Among them, a class may be so many times as likely, or less."""
    factor = rule().validation.hidden_cause
    stays = np.array([0.9, 0.5])
    lost = 100 * (stays - np.maximum(stays / factor, 1 - factor * (1 - stays))).mean() / 2
    assert lost == pytest.approx(rule().validation.advantage.value, rel=0.05)


def test_three_actions_and_three_classes():
    random = np.random.default_rng(7)
    rows = 15_000
    size = random.uniform(-1, 1, rows)
    scores = np.zeros((rows, 3, 3))
    scores[:, 1, 0] = 1.2 * size
    scores[:, 2, 2] = -1 + 1.5 * size
    chances = np.exp(scores) / np.exp(scores).sum(axis=2, keepdims=True)
    got = random.integers(0, 3, rows)
    truth = (random.random((rows, 1)) > chances[np.arange(rows), got].cumsum(axis=1)).sum(axis=1)
    cells = np.array([[10, 9.5, 9], [4, 3.5, 3], [-6, -6.5, -7]])
    classes, actions = np.array(["up", "same", "gone"]), np.array(["wait", "mail", "call"])
    gains = gw.Gains(
        {
            c: dict(zip(actions.tolist(), row, strict=True))
            for c, row in zip(classes.tolist(), cells.tolist(), strict=True)
        }
    )
    cases = pl.DataFrame({"size": size, "noise": random.random(rows), "got": actions[got], "outcome": classes[truth]})
    found = fit(cases, gains=gains, model="additive")
    expected = np.einsum("nac,ca->na", chances, cells)
    given = found.decide(cases).action.to_physical().to_numpy()
    assert expected[np.arange(rows), given].mean() > expected.max(axis=1).mean() - 0.03
    for a in (1, 2):
        assert holds(found.validation.effects[actions[a]], (expected[:, a] - expected[:, 0]).mean())


def test_no_case_gets_an_action_that_its_kind_never_got(tmp_path):
    past = campaign(8_000, 8, two_groups, lambda columns: 0.5 * (columns["age"] < 55))
    fit(past).save(tmp_path / "rule.json")
    found = gw.load(tmp_path / "rule.json")
    offered = (found.decide(NEW.cases).action == "offer").to_numpy()
    age, first = NEW.cases["age"].to_numpy(), (NEW.cases["group"] == "first").to_numpy()
    assert not offered[age > 55.5].any()
    assert offered[first & (age < 54)].mean() > 0.97
    assert holds(found.validation.gain, NEW.worth(found))
    # The user's own override comes first, and dropping overrides does not drop this safeguard.
    forced = found.revise(always="offer if age > 69").decide(NEW.cases).action.to_numpy()
    assert (forced[age > 69] == "offer").all()
    assert (
        found.revise(always="offer if age > 69").revise(no_overrides=True).decide(NEW.cases).actions["offer"]
        == offered.sum()
    )


@pytest.mark.parametrize("policy", [lambda x: x["age"] < 40, lambda x: x["age"] + x["spend"] / 2 < 70])
def test_a_fixed_past_policy_leaves_nothing_to_learn(policy):
    with refused("untried", "Run an experiment"):
        fit(campaign(4_000, 9, two_groups, lambda columns: 1.0 * policy(columns)))


def test_a_capacity_and_its_frontier():
    found = fit(campaign(12_000, 1), at_most={"offer": 0.2})
    given = found.decide(NEW.cases).action
    assert (given == "offer").mean() == pytest.approx(0.2, abs=1e-3)
    assert (NEW.cases.filter(given == "offer")["group"] == "first").all()
    assert holds(found.validation.gain, 63)
    gains = [point["gain"] for point in found.frontier(NEW.cases, at=[0, 0.2, 0.5, 1]).points]
    assert np.subtract(gains, gains[0]) == pytest.approx([0, 3, 7.5, 7.5], abs=0.9)


def test_a_limit_on_what_follows_from_an_action():
    found = fit(campaign(12_000, 3, crossed), model="additive", limit="share(leave if offer) <= 20%")
    new = campaign(20_000, 4, crossed)
    offered = (found.decide(new.cases).action == "offer").to_numpy()
    assert 0.15 < new.leaves[offered, 1].mean() <= 0.205


def test_a_later_experiment_and_its_segments(monkeypatch, tmp_path):
    later = campaign(15_000, 10, two_groups, by_age)
    later.cases.drop("chance").write_csv(tmp_path / "later.csv")
    whole = rule().evaluate(tmp_path / "later.csv", by="group")
    assert holds(whole.gain, 67.5)
    assert holds(whole.advantage, 67.5 - later.earned(later.cases["got"]))
    assert whole.segments["group"]["first"]["gain"]["value"] == pytest.approx(85, abs=2)
    read_in_chunks(monkeypatch, 4_000)
    assert rule().evaluate(tmp_path / "later.csv").gain.value == pytest.approx(whole.gain.value)


def test_the_scores_are_the_doubly_robust_ones():
    later = campaign(3_000, 11, two_groups, by_age).cases
    decided = rule().decide(later)
    expected = decided.expected_gains.to_numpy()
    given, got = decided.action.to_physical().to_numpy(), (later["got"] == "offer").to_numpy().astype(int)
    earned = np.array([TABLE[c][a] for c, a in later.select("outcome", "got").iter_rows()])
    modelled = expected[np.arange(len(later)), given]
    scores = modelled + (given == got) * (earned - modelled) / later["chance"].to_numpy()
    found = rule().evaluate(later, propensity="chance")
    assert (found.gain.value, found.advantage.value) == pytest.approx((scores.mean(), (scores - earned).mean()))


def test_cases_that_never_got_the_rules_actions_cannot_judge_it():
    with refused("untried"):
        rule().evaluate(campaign(2_000, 12, two_groups, lambda columns: 0.0).cases)


def test_a_dearer_offer_is_revised_and_validated():
    dear = gw.Gains({"stay": {"offer": 70, "none": 100}, "leave": {"offer": -30, "none": 0}})
    assert rule().revise(gains=dear).decide(NEW.cases).actions["offer"] == 0
    for cases in (campaign(12_000, 1).cases, NEW.cases):
        assert holds(rule().revise(cases, at_most={"offer": 0.2}).validation.gain, 63)


def test_monitoring_notices_that_the_offer_has_stopped_working():
    assert rule().monitor(NEW.cases).alarms == []
    worn_out = campaign(20_000, 13, lambda columns: two_groups(columns)[:, [0, 0]])
    assert [alarm.kind for alarm in rule().monitor(worn_out.cases).alarms] == ["gain"]
    assert rule().monitor(NEW.cases.drop("got", "outcome")).evaluation is None


def test_reasons_and_explanations_name_what_makes_the_effect():
    assert set(rule().decide(NEW.cases.head(200), reasons=1).reasons["reason_1"]) == {"group"}
    why = rule().explain(NEW.cases, row=int((NEW.cases["group"] == "first").arg_max()))
    assert why.log_odds == pytest.approx(np.log(0.9 / 0.1 / (0.7 / 0.3)), abs=0.25)
    assert why.baseline + sum(why.evidence.values()) == pytest.approx(why.log_odds)
    assert next(iter(why.evidence)) == "group"


def test_outcomes_that_have_yet_to_come_under_one_action():
    past = campaign(12_000, 14).cases
    waiting = (pl.col("got") == "offer") & (pl.int_range(pl.len()) % 2 == 0)
    found = fit(past.with_columns(outcome=pl.when(~waiting).then("outcome")), model="additive")
    assert holds(found.validation.gain, 67.5)
    assert holds(found.validation.advantage, 7.5)
    assert noted(found, "No outcome is known")


def test_time_groups_weights_and_a_sample(monkeypatch, tmp_path):
    past = campaign(9_000, 15).cases.with_columns(day=pl.int_range(pl.len()), home=pl.int_range(pl.len()) // 3)
    weighed = past.with_columns(w=pl.when(pl.col("group") == "first").then(3.0).otherwise(1.0))
    assert holds(fit(weighed, model="additive", weight="w", group="home", time="day").validation.gain, 76.25)
    past.drop("day", "home").write_csv(tmp_path / "past.csv")
    limit_memory(monkeypatch, read=5_000)
    found = gw.fit(tmp_path / "past.csv", truth="outcome", gains=GAINS, taken="got", ignore="chance", model="additive")
    assert noted(found, "random sample")
    assert holds(found.validation.gain, 67.5)


def test_the_report_shows_the_curve_and_the_bands(tmp_path):
    rule().save(tmp_path / "rule.json")
    for shown in (rule(), gw.load(tmp_path / "rule.json"), rule().evaluate(NEW.cases)):
        gw.report(shown, tmp_path / "page.html")
        page = (tmp_path / "page.html").read_text()
        assert "As more cases are treated" in page
        assert "Predicted and observed effects" in page
    assert gw.load(tmp_path / "rule.json").to_dict() == rule().to_dict()


SMALL = campaign(1_500, 16).cases
ROW = pl.int_range(pl.len())


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"got": pl.when(ROW == 7).then(pl.lit("gift")).otherwise("got")}, {}, "gift"),
        ({"got": pl.when(ROW != 7).then("got")}, {}, "action that the case got is missing"),
        ({"got": pl.when(ROW < 20).then("got").otherwise(pl.lit("none"))}, {}, "takes at least 20"),
        ({"chance": pl.when(ROW == 3).then(0).otherwise("chance")}, {"propensity": "chance"}, "above 0 and at most 1"),
        ({"chance": pl.lit(50)}, {"propensity": "chance"}, "above 0 and at most 1"),
        ({"chance": pl.lit(0.2)}, {"propensity": "chance"}, "chance of the action that each"),
        ({"visits": (pl.col("got") == "offer") + ROW % 3}, {"propensity": "chance"}, '"visits" .* changed it'),
        ({}, {"taken": None}, 'give --taken "got"'),
        ({}, {"taken": None, "propensity": "chance"}, "Give --taken"),
        ({}, {"prior": {"leave": 0.1}}, "depend on the rule"),
        ({}, {"at_most": {("leave", "none"): 0.1}}, "changes the class"),
        ({}, {"model": "scorecard"}, "cannot learn effects"),
        ({}, {"features": ["age", "got"]}, "only after acting"),
    ],
)
def test_bad_input(change, options, words):
    with pytest.raises(gw.InputError, match=words):
        fit(SMALL.with_columns(**change), **options)


def test_the_commands(cli):
    campaign(3_000, 17).cases.write_csv("trial.csv")
    campaign(3_000, 18).cases.write_csv("later.csv")
    pl.DataFrame({"class": [*TABLE], "none": [100, 0], "offer": [95, -5]}).write_csv("gains.csv")
    roles = ("--truth", "outcome", "--taken", "got", "--propensity", "chance")
    fitted = cli("fit", "trial.csv", *roles, "--gains", "gains.csv", "-o", "rule.json", "--json").json
    assert set(fitted["effects"]["offer"]) == {"value", "low", "high"}
    later = cli("evaluate", "later.csv", "--rule", "rule.json", "--json").json
    assert later["gain"]["low"] < 67.5 < later["gain"]["high"]
    row = cli("decide", "later.csv", "--rule", "rule.json", "--explore", "10%", "--json").json["decisions"][0]
    assert [*row][:4] == ["action", "propensity", "expected_gain", "p_stay_if_none"]
