"""What the first page and the short summary claim, against what `decide` and `evaluate` do."""

import datetime
import itertools
import re
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise._report.html.figures import canvas
from gainwise._report.text.regions import plot_map
from tests.internals import number, percent
from tests.report import pages
from tests.report.reading import Reading, dials
from tests.support import loan_gains, loans, shared_task

pytestmark = pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")

OVERRIDE = "approve if amount > 6000"


def figures(text):
    return [float(x.replace(",", "")) for x in re.findall(r"-?\d[\d,]*(?:\.\d+)?", text)]


@pytest.mark.parametrize("never", [None, OVERRIDE])
def test_the_map_gives_the_action_that_decide_gives(page, never):
    rule, later = pages.lending(at_most={"review": 0.1}, never=never), pages.book(2000, seed=3)
    assert "so there is no one cut-off" in page(rule).part("header").text

    regions, decided = rule.validation.regions, rule.decide(later, on_average=True)
    with canvas() as ax:
        areas = {area.get_label(): area.get_paths() for area in plot_map(regions, regions._map, ax).collections}
    points = zip(later["amount"], decided.probabilities["bad"], strict=True)
    read = [next((a for a, paths in areas.items() if any(p.contains_point(x) for p in paths)), None) for x in points]
    on_map = [(found, action) for found, action in zip(read, decided.action, strict=True) if found]
    assert len(on_map) > 1900
    assert {action for _, action in on_map} == {"approve", "review", "decline"}
    assert sum(found != action for found, action in on_map) <= 6  # within a pixel of a boundary
    widest = max(path.vertices[:, 0].max() for path in areas["approve"])
    assert widest == pytest.approx(6000, abs=1e-3) if never else widest > 12_000


def is_within(value, words):
    ends = figures(words)
    if not ends:
        return words != "never"
    if words.startswith("under"):
        return value < ends[0]
    return ends[0] <= value <= ends[1] if " to " in words else ends[0] <= value < [*ends, np.inf][1]


@pytest.mark.parametrize("options", [{"model": "scorecard"}, {"score": "debt", "model": "auto", "features": None}])
def test_the_cut_offs_of_a_card_or_a_score_are_those_of_decide_under_an_override(page, options):
    rule = pages.lending(never=OVERRIDE, **options)
    header, *examples = page(rule).part("header").rows
    assert max(figures(row[0])[0] for row in examples) > 6000
    for case, *cells in examples:
        cases = pages.book(300, seed=3).with_columns(amount=figures(case)[0])
        decided = rule.decide(cases, accept="range")
        for value, action in zip(cases["debt"] if "score" in options else decided.points, decided.action, strict=True):
            assert [name for name, words in zip(header[1:], cells, strict=True) if is_within(value, words)] == [action]


def test_an_override_on_small_amounts_leaves_a_cards_one_cut_off_as_it_is():
    gains = gw.Gains(
        {"good": {"approve": "0.2 * amount", "decline": 0}, "bad": {"approve": "-0.6 * amount", "decline": 0}}
    )
    rule, later = pages.lending(gains, model="scorecard", always="decline if amount < 2000"), pages.book(seed=3)
    cut = int(re.search(r'"approve" at (\d+) or more', str(rule))[1])
    assert f"approve if points >= {cut}" in rule.scorecard().to_dict()["decision"]
    decided = rule.decide(later)
    assert ((decided.action == "approve") == ((decided.points >= cut) & (later["amount"] >= 2000))).all()


def test_the_summary_of_a_score_gives_its_own_cut_offs():
    rule = gw.fit(loans(2000), truth="outcome", gains=loan_gains(), score="debt")
    sentence = re.search(r'The action follows from "debt": (.*?)\. A case', str(rule))[1]
    bands = re.findall(r'"(\w+)" (?:at )?([^"]+?)(?:, |$)', sentence)
    cases = loans(500, seed=1)
    said = [next(action for action, words in bands if is_within(debt, words)) for debt in cases["debt"]]
    assert (len(bands), said) == (3, rule.decide(cases).action.to_list())


@pytest.mark.parametrize("task", ["synthetic", "thyroid"])
def test_with_three_classes_every_stated_condition_holds(page, task):
    if task == "synthetic":
        rule, cases = pages.clinic()
    else:
        cases, truth, gains = shared_task(task)
        rule = gw.fit(cases, truth=truth, gains=gains, model="naive")
    conditions = page(rule).part("section", "boundaries").rows[1:]
    decided = rule.decide(cases)
    assert len(conditions) == 3
    for name, words, action in conditions:
        met = decided.action.filter(decided.probabilities[name] > figures(words)[0] / 100)
        assert set(met) == {action}


def test_a_revision_gives_both_comparisons_and_what_changed_at_the_top(page, tmp_path):
    old, later = pages.lending(), pages.book(seed=1).with_columns(today=pl.lit("decline"))
    new = old.revise(later, always="decline if amount > 2500", versus="today")
    lead = new.evaluate(later, versus=old).advantage
    stated = new.to_dict()["revision"]["advantage"]
    assert lead.high < 0 < new.validation.advantage.low
    assert stated["value"] == pytest.approx(lead.value, rel=0.1)

    top = page(new).part("header").text
    assert f'more than "today", but {number(-stated["value"])} less than the rule before' in top
    assert top.index('"always decline if amount > 2500" is new') < top.index("What to do")
    new.save(tmp_path / "new.json")
    for rule in (new, gw.load(tmp_path / "new.json")):
        assert f"is worse than the rule before by {number(-stated['value'])}" in str(rule).splitlines()[0]


def test_what_if_agrees_with_a_headline_that_one_action_for_all_is_better(page):
    """The probabilities are noise, and acting on them loses to declining everyone."""
    gains = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -2, "decline": 0}})
    cases = {"p": np.random.default_rng(0).uniform(0, 0.6, 2000), "y": np.tile(["good", "bad"], 1000)}
    found = gw.evaluate("y", gains=gains, probability={"bad": "p"}, cases=cases)
    reading = page(found)
    assert 'It is clearly worse than "decline" for everyone' in reading.text
    advice = dials(reading)['Share of "bad": 50%']["advice"]
    assert advice == f'Changing to "decline" for everyone would be worth {number(-found.gain.value)} a case.'
    assert "no clear reason to change" not in str(found.what_if("bad"))


@pytest.mark.every_dial
def test_a_named_value_moves_in_every_cell(page):
    cells = {
        "good": {"approve": 2, "review": 1.5, "decline": 0},
        "bad": {"approve": "-10 * lgd", "review": "-2 * lgd", "decline": 0},
    }
    rule, later = pages.lending(gw.Gains(cells), let={"lgd": 0.6}), pages.book(seed=1)
    found = rule.evaluate(later)
    scenarios = found.what_if(let="lgd").scenarios
    assert max(scenario.value for scenario in scenarios) == 1.5  # a rate stays under 1
    for scenario in scenarios[::4]:
        stressed = rule.evaluate(later, let={"lgd": round(0.6 * scenario.value, 9)})
        assert scenario.gain == pytest.approx(stressed.gain.value)
    subjects = {value.split(":")[0] for value in dials(page(found))}
    assert [subject for subject in subjects if '"bad"' in subject or "lgd" in subject].count("The value lgd") == 1
    assert not any(subject.endswith('when "bad"') for subject in subjects)
    with pytest.raises(gw.InputError, match="Choose from lgd"):
        found.what_if(let="pd")


def test_with_formulas_what_if_ranks_the_scores_as_roc_does(page):
    cases = pages.crossing_scores()
    cases = cases.with_columns(amount=np.exp(np.random.default_rng(0).normal(3, 1.2, len(cases))).round())
    losses = gw.Gains.from_losses({"genuine": {"ship": 0, "refuse": 40}, "fraud": {"ship": "amount", "refuse": 0}})
    result = gw.roc("outcome", cases.columns[1:3], positive="fraud", cases=cases, gains=losses, resamples=200)
    winner, loser = sorted(-curve.best().unseen_gain for curve in result.scores.values())
    stop = dials(page(result))['Share of "fraud": ' + percent((cases["outcome"] == "fraud").mean())]
    assert [stop[key] for key in ("gain", "best", "versus")] == [number(winner), number(winner), number(loser)]
    assert stop["advice"] == "This rule is near the best, or better."


@pytest.mark.parametrize("power", [1, 1.15, 2])
def test_calibration_has_one_verdict(page, power):
    cases = loans(6000).with_columns(p=pl.col("risk") ** power)
    found = gw.evaluate("outcome", gains=loan_gains(), probability={"bad": "p"}, cases=cases)
    for text in (page(found).part("section", "promise").text, found.summary(full=True)):
        verdicts = re.findall("within chance|more than chance|too hopeful|too gloomy", text)
        assert len(verdicts) == 1
        assert (verdicts == ["within chance"]) == (power == 1)


def test_a_solution_shows_its_matrix_and_the_table_that_was_given(page):
    solved = gw.solve(pages.EXAMPLES / "joint.csv", pages.example_gains("joint-gains"), given="joint", steps=True)
    rows = page(solved).part("section", "rule").rows
    given = pl.read_csv(pages.EXAMPLES / "joint.csv")
    actions = solved.to_rule().decide({"measurement": given.columns[1:]}).action
    for name, *masses in given.rows():
        sums = [sum(Fraction(str(x)) for x, got in zip(masses, actions, strict=True) if got == a) for a in ("c1", "c2")]
        assert [name, *(str(float(x)) for x in sums)] in rows
    assert all([column, *map(str, given[column])] in rows for column in given.columns[1:])


def seven_tests():
    shares = {f"t{at}": 0.7 + at / 50 for at in range(1, 8)}
    evidence = {
        name: {"positive": {"ill": x, "well": 1 - x}, "negative": {"ill": 1 - x, "well": x}}
        for name, x in shares.items()
    }
    prices = {name: 1 + at // 2 for at, name in enumerate(shares, 1)}
    losses = pages.example_gains("treatment-losses")
    return gw.solve(evidence, losses, given="evidence", prior={"ill": 0.1}, tests=prices), [*shares]


@pytest.mark.parametrize("loaded", [False, True])
def test_every_patient_can_be_followed_through_a_plan_of_seven_tests(page, tmp_path, loaded):
    solved, names = seven_tests()
    solved.to_rule().save(tmp_path / "plan.json")
    rule = gw.load(tmp_path / "plan.json")
    reading = page(rule if loaded else solved)
    steps = {f"step {at}": (test.split()[1], then) for at, test, then in reading.part("section", "steps").rows[1:]}
    assert set(re.findall(r", at (step \d+)", reading.text)) <= set(steps)
    assert re.search(r"order (t\d) [^:]* \1 positive:", reading.part("header").text)

    seen, said = [], []
    for results in itertools.product(["positive", "negative"], repeat=7):
        known, at = dict.fromkeys(names), "step 1"
        while at in steps:
            test, then = steps[at]
            seen.append(dict(known))
            said.append(test)
            known[test] = results[names.index(test)]
            at = dict(branch.split(": ") for branch in then.split("; "))[known[test]]
        seen.append(known)
        said.append(at)
    decided = rule.decide(pl.DataFrame(seen, schema=dict.fromkeys(names, pl.String)))
    assert [test or action for test, action in zip(decided.next_test, decided.action, strict=True)] == said


def test_a_learned_plan_has_a_chart_of_the_routes_that_cases_took(page, tmp_path):
    rule, _ = pages.clinic(tests={pages.MARKER: 0.1}, model="additive", decisions=tmp_path / "played.csv")
    rule.save(tmp_path / "plan.json")
    played = pl.read_csv(tmp_path / "played.csv").group_by(pl.col("test_cost") > 0, "action").len()
    for result in (rule, gw.load(tmp_path / "plan.json")):
        boxes = [Reading(box).text for box in re.findall(r'<span class="box".*', page(result).part("header").html)]
        assert f"order {pages.MARKER} {percent(rule.validation.tests[pages.MARKER])} of cases" in boxes
        assert {f"{action} {percent(count / 3000)} of cases" for _, action, count in played.rows()} <= set(boxes)


@pytest.mark.parametrize("gains", [None, "order-losses"])
def test_the_cut_that_was_asked_for_comes_first(page, gains):
    cases = pages.crossing_scores()
    losses = gains and pages.example_gains(gains)
    curve = gw.roc("outcome", "trust", positive="fraud", cases=cases, gains=losses, false_positive_rate=0.05)
    for first in (page(curve).part("h1").text, str(curve).splitlines()[0]):
        assert first.startswith("For a false-positive rate of 5%")
        cut = figures(first.split("flag")[1])[0]
        genuine = cases.filter(outcome="genuine")["trust"]
        assert (genuine > cut).mean() <= 0.05 <= (genuine >= cut).mean()


def test_monitoring_says_what_broke_when_and_what_it_cost(page):
    rule = pages.lending()
    days = [datetime.date(2025, 1, 1) + datetime.timedelta(days=day // 33) for day in range(12_000)]
    whole = pages.book(12_000, 1).with_columns(applied=pl.Series(days))
    april = pl.col("applied").dt.month() == 4
    broken = whole.with_columns(debt=pl.when(~april).then("debt"))
    found = rule.monitor(broken, time="applied", every="month")
    reading = page(found)

    headline = reading.part("h1").text
    assert headline.startswith('The feed of "debt" broke in 2025-04, at a cost of about ')
    assert str(found).startswith(headline)
    then, due = (rule.evaluate(cases.filter(april), accept="missing") for cases in (broken, whole))
    assert figures(headline)[-1] == pytest.approx((due.gain.value - then.gain.value) * due.cases, rel=0.5)
    assert f"Delivered in 2025-04: gain per case {number(then.gain.value)}" in reading.part("header").text
    with canvas() as ax:
        (marks,) = [line for line in found.plot(ax).lines if line.get_label() == "alarm"]
    assert list(marks.get_xdata()) == [3]


def test_the_first_page_has_the_moves_and_the_misses_that_decide_gives(page):
    rule, later = pages.lending(loan_gains()), pages.book(seed=1)
    reading = page(rule.evaluate(later, versus="today"))
    top = reading.part("header")
    decided = later.with_columns(action=rule.decide(later).action.cast(pl.String))
    moved = decided.filter(pl.col("action") != pl.col("today"))
    assert f"{len(moved):,} cases ({percent(len(moved) / 3000)}) get another action" in top.text
    for before, after, count, _ in top.rows[1:]:
        assert len(moved.filter(today=before, action=after)) == figures(count)[0]
    regrets = {("good", "decline"): 2, ("good", "review"): 0.5, ("bad", "approve"): 6, ("bad", "review"): 1}
    costs = {cell: regret * len(decided.filter(outcome=cell[0], action=cell[1])) for cell, regret in regrets.items()}
    dearest = [(*cell, number(costs[cell] / 3000)) for cell in sorted(costs, key=costs.get, reverse=True)[:3]]
    assert re.findall(r'of "(\w+)" cases get "(\w+)", at a cost of (\S+) a case', top.text) == dearest

    shown = re.sub(r"<details>.*?</details>", "", reading.html, flags=re.DOTALL)
    assert re.findall(r"<h2>([^<]*)", shown.split("<main>")[1]) == ["What if the numbers are off?", "For the validator"]


@pytest.mark.parametrize("kind", pages.PAGES)
def test_a_summary_is_one_screen(kind):
    result = pages.result(kind)
    assert str(result) == result.summary()
    assert len(str(result).splitlines()) <= 26 + 2 * len(result.notes)
    assert len(re.findall("Confusion matrix", result.summary(full=True))) <= 1
