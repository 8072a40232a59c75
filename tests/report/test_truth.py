"""What a page says, against what `decide`, `evaluate` and `roc` give."""

import datetime
import hashlib
import re
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import gainwise as gw
from gainwise._report.html.figures import canvas
from gainwise._report.text.precision import digits_to_add_up
from tests.internals import number, percent
from tests.report import pages
from tests.report.reading import Reading, dials
from tests.support import loan_gains, loans

pytestmark = pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")


def test_a_cut_off_is_stated_where_it_holds_for_every_amount(page):
    gains = gw.Gains(
        {"good": {"approve": "0.2 * amount", "decline": 0}, "bad": {"approve": "-0.6 * amount", "decline": 0}}
    )
    rule = pages.lending(gains, never="approve if region == 'west'")
    opening = page(rule).part("header").text
    assert "Overrides come first: never approve if region == 'west'." in opening
    assert '"approve" under 25%, "decline" over 25%' in opening
    decided, west = rule.decide(later := pages.book(seed=3)), later["region"] == "west"
    assert ((decided.action == "approve") == ((decided.probabilities["bad"] < 0.25) & ~west)).all()


@pytest.mark.every_dial
def test_what_if_names_the_rival_score_that_roc_would_choose(page):
    result, other = pages.compared(40), pages.compared(160)
    chosen, rival = result.pairs[0].better, other.pairs[0].better
    assert (chosen, rival) == tuple(result.scores)
    stops = dials(page(result))
    assert stops['Loss of "ship" when "fraud": 40']["advice"] == "This rule is near the best, or better."
    stop = stops['Loss of "ship" when "fraud": 160']
    assert stop["advice"].startswith(f'Changing to the score "{rival}", at its best threshold, would be worth')
    assert float(stop["versus"]) == pytest.approx(-other.scores[rival].best().unseen_gain, rel=0.03)
    losses = gw.Gains.from_losses({"genuine": {"ship": 0, "refuse": 40}, "fraud": {"ship": 160, "refuse": 0}})
    cases = pages.crossing_scores()
    kept = gw.evaluate(cases["outcome"], result.scores[chosen].best().to_rule().decide(cases).action, losses)
    assert float(stop["gain"]) == pytest.approx(-kept.gain.value, rel=0.03)


def test_the_test_of_areas_is_kept_apart_from_money(page):
    result = pages.compared(40)
    reading, pair = page(result), result.pairs[0]
    assert max(result.scores, key=lambda name: result.scores[name].auc.value) != pair.better
    assert "DeLong" not in reading.part("header").text + reading.part("section", "findings").text
    assert "It does not say which score is worth more" in reading.part("section", "ranking").text
    assert f'"{pair.better}" is better than' in reading.part("section", "findings").text


def test_advice_to_change_is_seldom_given_where_no_change_would_pay():
    """The rule's own probabilities are pure noise, so whatever another threshold gains is chance."""
    gains = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -1, "decline": 0}})
    far = clear = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        cases = {"p": random.uniform(0.3, 0.7, 400), "y": np.repeat(["good", "bad"], 200)}
        scenarios = (
            found := gw.evaluate("y", gains=gains, probability={"bad": "p"}, cases=cases).what_if("bad")
        ).scenarios
        nearby = [each for each in scenarios if abs(each.value - 0.5) < 0.03]
        far += sum(each.best_gain - each.gain > found.tolerance + 1e-9 for each in nearby)
        clear += sum(each.clearly_behind for each in nearby)
    assert far >= 10
    assert clear <= 2


def test_the_slider_advises_a_change_only_where_a_paired_evaluation_is_clear(page):
    cases = loans(500, seed=4)
    evaluation = gw.evaluate("outcome", gains=loan_gains(), probability={"bad": "risk"}, cases=cases)
    own = gw.decide({"bad": cases["risk"]}, loan_gains()).action
    found, stops, said = evaluation.what_if("bad"), dials(page(evaluation)), set()
    for scenario in found.scenarios:
        prior, trained = ({"bad": share, "good": 1 - share} for share in (scenario.value, found.given))
        new = gw.decide({"bad": cases["risk"]}, loan_gains(), prior=prior, trained_prior=trained).action
        lead = gw.evaluate(cases["outcome"], new, loan_gains(), versus=own, prior=prior).advantage
        advice = stops[f'Share of "bad": {percent(scenario.value)}']["advice"]
        assert advice.startswith("Changing") == (lead.low > 0 and lead.value > found.tolerance)
        said.add(advice.split()[0])
    assert said == {"Changing", "No", "This"}


def test_misses_are_counted_and_the_curves_are_of_the_classes_that_matter(page):
    rule, cases = pages.clinic()
    reading, decided = (
        page(rule.evaluate(cases, accept="overlap")),
        cases.with_columns(action=rule.decide(cases).action),
    )
    for name in pages.CLASSES:
        own = decided.filter(diagnosis=name)
        counts = [own.filter(action=action).height for action in pages.ACTIONS]
        cells = " ".join(f"{count:,} ({percent(count / len(own))})" for count in counts)
        assert f"{name} {cells} {len(own):,}" in reading.part("section", "stakes").text
    assert [f"Finding {name}" in reading.text for name in pages.CLASSES] == [False, True, True]


def test_calibration_has_a_verdict_and_exact_error_bars(page):
    cases = loans(4000).with_columns(bold=pl.col("risk") ** 2)
    honest, bold = (
        gw.evaluate("outcome", gains=loan_gains(), probability={"bad": p}, cases=cases) for p in ("risk", "bold")
    )
    assert "The outcomes agree with the probabilities" in page(honest).text
    assert "The probabilities are off by more than chance" in page(bold).text
    with canvas() as ax:
        bars = honest.calibration.plot(ax).collections[0].get_segments()
    points = honest.calibration.to_frame().filter(pl.col("class") == "bad").rows()
    for (_, _, observed, count), bar in zip(points, bars, strict=True):
        assert bar[:, 1] == pytest.approx(binomtest(round(observed * count), count).proportion_ci(), abs=1e-6)


def test_the_score_bands_are_the_tenths_of_what_decide_gives(page):
    cases = loans(1000, seed=2).with_columns(risk=pl.col("risk") + pl.int_range(1000) * 1e-9)
    reading = page(gw.evaluate("outcome", gains=loan_gains(), probability={"bad": "risk"}, cases=cases))
    ranked = cases.with_columns(action=gw.decide({"bad": cases["risk"]}, loan_gains()).action).sort(
        "risk", descending=True
    )
    rows, found = reading.part("section", "bands").rows[1:], 0
    for row, band in zip(rows, ranked.iter_slices(100), strict=True):
        found += (bad := (band["outcome"] == "bad").sum())
        assert row[:3] == [
            f"{percent(band['risk'].min())} to {percent(band['risk'].max())}",
            "100",
            percent(band["risk"].mean()),
        ]
        assert row[3].startswith(f"{bad}% (")
        assert row[4] == percent(found / (cases["outcome"] == "bad").sum())
        assert row[5] == number(gw.evaluate(band["outcome"], band["action"], loan_gains()).gain.value)
        assert row[6:] == [percent((band["action"] == action).mean()) for action in loan_gains().actions]


def test_a_difference_is_that_of_the_figures_as_printed(page):
    gains = gw.Gains({"good": {"approve": 397.6, "decline": 277.3}, "bad": {"approve": 0, "decline": 397.6}})
    truth, ours = ["good"] * 50, ["approve"] * 50
    evaluation = gw.evaluate(truth, ours, gains, versus=["decline"] * 50)
    for text in (page(evaluation).text, evaluation.summary(full=True)):
        assert {"397.6", "277.3", "120.3"} <= set(re.findall(r"\d+\.\d+", text))
    for gain, other in np.random.default_rng(0).uniform(100, 999, (500, 2)):
        first, second, gap = (Decimal(number(x, digits_to_add_up(gain, [other]))) for x in (gain, other, gain - other))
        assert abs(first - second - gap) <= Decimal(10) ** first.as_tuple().exponent / 2


@pytest.mark.parametrize("kind", pages.PAGES)
def test_every_page_captions_its_charts_and_speaks_plainly(page, kind):
    reading = page(pages.result(kind))
    captions = re.findall(r"<figcaption[^>]*>([^<]*)", reading.html)
    assert len(captions) == reading.html.count("<svg")
    assert all(caption.endswith(".") and len(caption.split()) > 6 for caption in captions)
    assert [lead for lead in re.findall(r'class="lead">([^<]*)', reading.html) if " --" in f" {lead}"] == []
    figure = r"(-?\d+(?:\.\d+)?)[%\N{MULTIPLICATION SIGN}]?"
    ranges = re.findall(f"{figure} to {figure}", re.sub(r"odds of \S+ are \S+ to 1|,", "", reading.text))
    assert [(low, high) for low, high in ranges if float(low) > float(high)] == []
    tables = re.findall(r"<tbody>.*?</tbody>", reading.html, re.DOTALL)
    assert len(set(tables)) == len(tables)


def test_long_labels_are_whole_in_the_charts(page):
    reading = page(pages.clinic()[0])
    drawn = "".join(Reading("".join(re.findall("<svg.*?</svg>", reading.html, re.DOTALL))).text.split())
    for label in (*pages.CLASSES, *pages.ACTIONS, *pages.SOURCES, pages.MARKER):
        assert "".join(label.split()) in drawn


def test_a_validator_can_check_what_was_measured(cli, tmp_path):
    loans().write_csv(tmp_path / "cases.csv")
    (rule := pages.lending(loan_gains())).save(tmp_path / "rule.json")
    assert cli("evaluate", "cases.csv", "--rule", "rule.json", "--report", "r.html").status == 0
    text = Reading((tmp_path / "r.html").read_text(encoding="utf-8")).text
    assert f"cases.csv: {hashlib.sha256((tmp_path / 'cases.csv').read_bytes()).hexdigest()}" in text
    assert f"The rule: {rule.fingerprint}" in text
    assert f"Written on {datetime.date.today()} by gainwise {gw.__version__}" in text


def test_the_cases_fingerprint_follows_their_content_and_not_their_order(page):
    rule, cases = pages.lending(loan_gains()), loans()
    changed = cases.with_columns(pl.col("outcome").shift(1, fill_value="bad"))
    found = [
        re.findall(r"The cases judged: (\w{64})", page(rule.evaluate(x)).text)
        for x in (cases, cases.reverse(), changed)
    ]
    assert found[0] == found[1] != found[2]


def test_the_monitoring_page_says_what_changed_what_it_costs_and_what_to_do(page):
    watched = pages.watched()
    alarm, opening = watched.alarms[0], page(watched).part("header").text
    changed, stake, cure = re.search("What changed (.*?) At stake (.*?) What to do (.*?again.)", opening).groups()
    assert (f"{changed} {cure}", alarm.column) == (alarm.text, "debt")
    assert number(alarm.at_stake, 2) in stake
    assert "What it earns over time" in opening


def test_the_flow_chart_has_the_trees_leaves(page):
    rule = pages.PAGES["tree"]()
    boxes = re.findall(r'style="background[^>]*><b>([^<]*)</b> <span class="detail">([\d.]+%)', page(rule).html)
    assert boxes == [(leaf["action"], percent(leaf["share"])) for leaf in rule.to_dict()["leaves"]]


def test_a_limits_frontier_is_on_its_page(page):
    assert "Moving share(bad if approve) <= 12%" in page(pages.policy()).part("section", "policy").text


def test_a_rare_class_gets_bands_that_show_its_top_end(page):
    random = np.random.default_rng(0)
    risk = np.r_[random.uniform(0, 0.0009, 3800), random.uniform(0.5, 0.7, 100), random.uniform(0.9, 1, 100)]
    cases = {"risk": risk, "outcome": np.where(random.random(4000) < risk, "bad", "good")}
    reading = page(gw.evaluate("outcome", gains=loan_gains(), probability={"bad": "risk"}, cases=cases))
    assert [row[1] for row in reading.part("section", "bands").rows[1:]] == ["100", "100", "3,800"]


def test_shares_of_the_known_outcomes_alone_say_so(page):
    evaluation = pages.unknown_outcomes()
    assert f"These shares leave out {evaluation.unknown_outcomes:,} cases" in page(evaluation).text
