"""How soon a changed cost shows its new figures in the workbench, on 100,000 synthetic loans, in Chromium."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import show
from examples.make_loans import loan_book
from tests.report.browsers import chromium
from tests.workbench.driving import User, workbench

# It makes an edit, and gives the seconds until the figures have changed and until the charts have too.
TIMED_EDIT = """async (value) => {
    const figure = () => document.querySelector("#card-gain").textContent;
    const until = async (done) => {
        while (!done()) await new Promise((go) => setTimeout(go, 2));
        return (performance.now() - start) / 1000;
    };
    const [before, start] = [figure(), performance.now()];
    edit("cell.1.0", value);
    return [await until(() => figure() !== before), await until(() => !("busy" in document.body.dataset))];
}"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as found:
        loan_book(100_000, np.random.default_rng(0)).write_csv(path := Path(folder, "loans.csv"))
        with workbench(path) as url:
            user = User(found.page.context.browser, url)
            user.choose("Outcome", "outcome")
            user.choose("Today's action", "today")
            user.go("Stakes")
            user.press("Lending")
            start = time.perf_counter()
            user.page.click("#fit")
            user.page.wait_for_selector("#card-gain")
            fit = time.perf_counter() - start
            user.settle()
            for name, target in (("a changed cost", 0.05), ("the same under a capacity", None)):
                times = [user.page.evaluate(TIMED_EDIT, f"-{rate} * amount") for rate in (0.7, 0.8, 0.9, 1, 1.1)]
                figures, charts = np.median(times, axis=0)
                detail = f"{figures:.2f} s against {fit:.1f} s; the charts follow at {charts:.2f} s"
                show(f"{name}, over the first fit's time", figures / fit, detail, at_most=target)
                user.type("Largest share of cases for approve", "50%")


if __name__ == "__main__":
    main()
