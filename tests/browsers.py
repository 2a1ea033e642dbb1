"""Real browsers. Set BNPOST_REQUIRE_BROWSER to fail where there is no Chromium."""

import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

import bnpost as bp

BARS = """() => Object.fromEntries([...document.querySelectorAll("fieldset")].map((card) => [
    card.querySelector("legend").textContent,
    [...card.querySelectorAll(".bar")].map(
        (bar) => ["--p", "--lo", "--hi"].map((name) => Number(bar.style.getPropertyValue(name))))
]))"""


_SETTLED = """<script>(async () => {
    const panel = document.querySelector(".ask");
    const settled = async () => {
        do await new Promise((resume) => setTimeout(resume, 50));
        while (panel.getAttribute("aria-busy") !== "false");
    };
    await settled();
    ACTIONS
    await settled();
    dump(`BARS ${JSON.stringify((READING)())}\\n`);
})()</script>"""


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None)


@pytest.fixture(scope="module")
def browser():
    if (program := _program("chromium", "chromium-browser", "google-chrome")) is None:
        stop = pytest.fail if os.environ.get("BNPOST_REQUIRE_BROWSER") else pytest.skip
        stop("No Chromium or Chrome on PATH, so the report was not tested in a browser.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )


def bars_in_firefox(path, actions):
    """Run a script on a report, and return its bars. Playwright cannot drive a stock Firefox."""
    if (program := _program("firefox-esr", "firefox")) is None:
        pytest.skip("No Firefox on PATH.")
    script = _SETTLED.replace("ACTIONS", actions).replace("READING", BARS)
    path.write_text(path.read_text(encoding="utf-8") + script, encoding="utf-8")
    (profile := path.with_name("profile")).mkdir()
    (profile / "user.js").write_text('user_pref("browser.dom.window.dump.enabled", true);')
    command = [program, "--headless", "--offline", "--profile", profile, path.as_uri()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as firefox:
        (deadline := threading.Timer(120, firefox.kill)).start()
        line = next((line for line in firefox.stdout if line.startswith("BARS ")), None)
        deadline.cancel()
        firefox.terminate()
    assert line, "Firefox gave no answer."
    return {name: np.array(bars) for name, bars in json.loads(line[5:]).items()}


def assert_bars_match(bars, model, given=None, do=None, gap=1e-9, **effort):
    for name in sorted(set(model.variables) - {*(given or {}), *(do or {})}):
        answer = model.query(name, given=given, do=do, **effort)
        np.testing.assert_allclose(bars[name][:, 0], answer.probability, atol=gap)
        np.testing.assert_allclose(bars[name][:, 1], answer.lower, atol=max(0.03, 3 * gap))
        np.testing.assert_allclose(bars[name][:, 2], answer.upper, atol=max(0.03, 3 * gap))


class Reader:
    """Someone who has a model's report open."""

    def __init__(self, page, model):
        self.page, self.model = page, model

    def choose(self, name, state, mode="Observe"):
        self.page.get_by_label(mode, exact=True).check()
        card = self.page.locator("fieldset").nth(self.model.variables.index(name))
        card.locator("button").nth(self.model.states[name].index(state)).click()

    def type(self, name, value, mode="Observe"):
        self.page.get_by_label(mode, exact=True).check()
        self.page.get_by_label(f"Value of {name}", exact=True).fill(str(value))

    def mean(self, name):
        self.wait()
        card = self.page.locator("fieldset").nth(self.model.variables.index(name))
        return json.loads(card.locator(".dial").get_attribute("data-mean"))

    def wait(self):
        self.page.locator(".ask[aria-busy=false]").wait_for(timeout=120_000)

    def bars(self):
        self.wait()
        return {name: np.array(bars) for name, bars in self.page.evaluate(BARS).items()}

    def status(self):
        self.wait()
        return self.page.get_by_role("status").text_content()

    def assert_matches(self, given=None, do=None, gap=1e-9):
        assert_bars_match(self.bars(), self.model, given, do, gap)


@pytest.fixture
def read(browser, tmp_path):
    """Open a page, or a model's report. Any message, error or request for more is a fault."""
    faults, pages = [], []

    def opened(model, answers=(), **options):
        check = {"check": False} if isinstance(model, bp.Posterior) else {}
        if not isinstance(path := model, Path):
            path = model.report(tmp_path / "report.html", answers=answers, **check)
        address = path.as_uri()
        pages.append(page := browser.new_page(**options))
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.message))
        own = (address, "data:")
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(address)
        return Reader(page, model)

    yield opened
    for page in pages:
        page.close()
    assert faults == []
