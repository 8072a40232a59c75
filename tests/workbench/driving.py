"""A workbench in a process of its own, and a user at it in Chromium."""

import json
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def workbench(*arguments, browser=False):
    """Gives its address."""
    command = [
        sys.executable,
        "-m",
        "gainwise",
        "open",
        *["--no-browser"] * (not browser),
        "--json",
        *map(str, arguments),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield json.loads("".join(server.stdout.readline() for _ in range(3)))["url"]
        finally:
            server.terminate()


class User:
    """Each act waits until the page has settled."""

    def __init__(self, browser, url, width=1024):
        self.page = browser.new_context(viewport={"width": width, "height": 768}).new_page()
        self.page.set_default_timeout(120_000)
        self.faults = []
        self.page.on("console", lambda message: self.faults.append(message.text))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("request", lambda request: request.url.startswith(url) or self.faults.append(request.url))
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.page.goto(url)
        self.settle()

    def settle(self):
        self.page.wait_for_selector("html:not([data-sending]) body:not([data-busy]) footer")

    def go(self, step):
        self.page.get_by_role("navigation").get_by_role("link", name=step).click()
        self.page.wait_for_selector(f'[aria-current]:has-text("{step}")')
        self.settle()

    def press(self, name):
        self.page.get_by_role("button", name=name).first.click()
        if name.startswith("Next: find"):
            self.page.wait_for_url("**/rule")
        self.settle()

    def unfold(self, title):
        self.page.get_by_text(title, exact=True).click()

    def type(self, label, text):
        (box := self.page.get_by_label(label, exact=True).first).fill(str(text))
        box.blur()
        self.settle()

    def choose(self, label, option):
        self.page.get_by_label(label, exact=True).select_option(label=option)
        self.settle()

    def upload(self, path):
        self.page.set_input_files("#file", path)
        self.settle()

    def download(self, key, folder):
        with self.page.expect_download() as found:
            self.page.click(f"#download-{key}")
        found.value.save_as(path := folder / found.value.suggested_filename)
        return path

    def read(self, selector="main"):
        return self.page.inner_text(selector)

    @property
    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
