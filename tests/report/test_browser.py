"""Pages in real browsers."""

import html
import re
import shutil
import subprocess
import unicodedata
from collections import Counter
from functools import cache

import polars as pl
import pytest

import gainwise as gw
from tests.internals import number, percent
from tests.report.browsers import chromium, firefox
from tests.report.pages import PAGES
from tests.support import loans, need, without_warnings

pytestmark = [pytest.mark.engine, pytest.mark.every_dial]

AWKWARD = '<b>&"x'
# What a reader could not read: text that is cut, too small, outside the page or its chart, or over other text.
UNREADABLE = """(() => {
  document.getElementById("unfold").click();
  const faults = [], width = document.documentElement.clientWidth;
  if (document.documentElement.scrollWidth > width) faults.push("the page is wider than the window");
  for (const table of document.querySelectorAll(".scroll"))
    if (table.scrollWidth > table.clientWidth + 1) faults.push(`hidden columns: ${table.innerText.slice(0, 60)}`);
  for (const dial of document.querySelectorAll(".dial")) dial.hidden = false;
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), drawn = new Map();
  while (walker.nextNode()) {
    const text = walker.currentNode.data.trim(), parent = walker.currentNode.parentElement;
    if (!text || parent.closest("script, noscript, option")) continue;
    const chart = parent.closest("svg"), range = document.createRange();
    range.selectNodeContents(walker.currentNode);
    const box = (chart ? parent : range).getBoundingClientRect(), frame = chart?.getBoundingClientRect();
    const scale = chart ? frame.width / chart.viewBox.baseVal.width : 1;
    if (parseFloat(getComputedStyle(parent).fontSize) * scale < 11) faults.push(`small: ${text}`);
    const isSplit = word => {
      range.setStart(walker.currentNode, word.index), range.setEnd(walker.currentNode, word.index + word[0].length);
      return range.getClientRects().length > 1;
    };
    const words = chart ? [] : [...walker.currentNode.data.matchAll(/\\b[a-z]{2,16}\\b/g)];
    faults.push(...words.filter(isSplit).map(word => `split: ${word}`));
    if (text.includes("\\u2026")) faults.push(`cut: ${text}`);
    if (box.left < 0 || box.right > width) faults.push(`off the page: ${text}`);
    if (!chart) continue;
    const beyond = [frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom];
    if (Math.max(...beyond) > 4) faults.push(`outside its chart: ${text}`);
    if (!drawn.has(chart)) drawn.set(chart, []);
    for (const [other, its] of drawn.get(chart)) {
      const across = Math.min(box.right, its.right) - Math.max(box.left, its.left);
      const down = Math.min(box.bottom, its.bottom) - Math.max(box.top, its.top);
      if (Math.min(across, down) > 5) faults.push(`${text} over ${other}`);
    }
    drawn.get(chart).push([text, box]);
  }
  return faults;
})()"""
FIRST_PAGE = 'document.querySelector("header").innerText'
CELLS = '[...document.querySelectorAll("th, td, .box, dd")].map(cell => cell.textContent)'


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")

    @cache
    def write(kind):
        with without_warnings():
            gw.report(PAGES[kind](), folder / f"{kind}.html")
        return folder / f"{kind}.html"

    return write


@pytest.fixture(scope="class", params=[chromium, firefox])
def browser(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("profile")) as started:
        yield started


def signs(text):
    return Counter(sign for sign in unicodedata.normalize("NFKC", text).lower() if sign.isalnum())


@pytest.mark.parametrize("kind", PAGES)
class TestEveryPage:
    @pytest.mark.parametrize("width", [1280, 390])
    def test_on_screen(self, browser, written, kind, width):
        browser.open(written(kind), width)
        assert browser.evaluate('document.getElementById("dial")?.disabled ?? false') is False
        assert (browser.evaluate(UNREADABLE), browser.faults) == ([], [])

    def test_in_print(self, browser, written, kind):
        """A table that is too wide for the paper loses its last columns, or pushes words into the margin."""
        browser.open(written(kind))
        browser.evaluate('document.getElementById("unfold").click() ?? null')
        command = [need(shutil.which("pdftotext"), "pdftotext on PATH"), "-bbox", "-", "-"]
        printed = subprocess.run(command, input=browser.pdf(), capture_output=True, check=True).stdout.decode()
        words = re.findall(r'xMax="([\d.]+)"[^>]*>([^<]*)', printed)
        assert max(float(right) for right, _ in words) < 595 - 25
        assert not signs("".join(browser.evaluate(CELLS))) - signs(html.unescape("".join(word for _, word in words)))
        assert browser.faults == []
        first_sheet = "".join(re.findall(r'xMax="[^>]*>([^<]*)', printed.split("</page>")[0]))
        assert not signs(browser.evaluate(FIRST_PAGE)) - signs(html.unescape(first_sheet))


def test_a_card_stays_a_table_on_a_phone(written):
    with chromium() as browser:
        browser.open(written("scorecard"), 390)
        rows = browser.page.locator("#scorecard tbody tr")
        assert rows.count() > 8
        assert browser.page.locator("#scorecard .wide").count() == 0
        assert max(row.bounding_box()["height"] for row in rows.all()) < 50


def test_the_page_shows_the_librarys_figures(cli, tmp_path):
    cases = loans(1500).drop("risk").with_columns(pl.col("outcome").replace("bad", AWKWARD), today=pl.lit("approve"))
    cases.write_csv(tmp_path / "loans.csv")
    table = {"true class": ["good", AWKWARD], "approve": ["0.2 * amount", "-0.6 * amount"], "$1 or $2": [0, -20]}
    pl.DataFrame(table).write_csv(tmp_path / "gains.csv")
    options = ("--truth", "outcome", "--gains", "gains.csv", "--model", "additive", "--versus", "today")
    answer = cli("fit", "loans.csv", *options, "--report", "report.html", "--json").json
    rule = gw.fit("loans.csv", truth="outcome", gains=gw.read_gains("gains.csv"), model="additive", versus="today")

    with chromium() as browser:
        browser.open(tmp_path / "report.html")
        page, faults = browser.page, browser.faults
        page.click("#unfold")
        gain, advantage = answer["gain"], answer["advantage"]
        headline = f'The rule earns {number(gain["value"])} a case, {number(advantage["value"])} more than "today"'
        assert page.inner_text("h1") == headline
        assert (
            page.inner_text("#card-gain dd:last-child")
            == f"95% interval {number(gain['low'])} to {number(gain['high'])}"
        )
        assert page.inner_text("#card-single .figure") == number(answer["best_single_action"]["gain"])

        assert page.inner_text("#stakes tbody tr:nth-child(2) th") == AWKWARD
        assert {f"Probability of {AWKWARD}", "$1 or $2"} <= set(page.locator("#boundaries text").all_text_contents())

        dials = {f'Share of "{AWKWARD}"': (AWKWARD,), f'Gain of "approve" when "{AWKWARD}"': (AWKWARD, "approve")}
        for label, varied in dials.items():
            page.select_option("#dial", label=label)
            assert page.inner_text("#out-gain") == number(gain["value"])
            page.press("#stop", "Home")
            cursor, shown = page.locator(".dial:visible .cursor"), []
            for scenario in rule.validation.what_if(*varied).scenarios:
                figures = [page.inner_text(f"#out-{key}") for key in ("gain", "best", "versus", "best-share-0")]
                gains = map(number, (scenario.gain, scenario.best_gain, scenario.versus_gain))
                assert figures == [*gains, percent(scenario.best_shares["approve"])]
                shown.append(cursor.bounding_box()["x"])
                page.press("#stop", "ArrowRight")
            assert shown == sorted(set(shown))

        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert faults == []
