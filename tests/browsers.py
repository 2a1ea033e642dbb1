"""Real browsers. Set BNPOST_REQUIRE_BROWSER to fail where there is no Chromium."""

import os
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import bnpost as bp

BARS = """() => Object.fromEntries([...document.querySelectorAll("fieldset")].map((card) => [
    card.querySelector("legend").textContent,
    [...card.querySelectorAll(".bar")].map(
        (bar) => ["--p", "--lo", "--hi"].map((name) => Number(bar.style.getPropertyValue(name))))
]))"""


_PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}


@pytest.fixture(scope="module")
def engines():
    """Start each browser once, when it is first wanted."""
    from playwright.sync_api import sync_playwright

    @cache
    def started(name):
        if (program := next(filter(None, map(shutil.which, _PROGRAMS[name])), None)) is None:
            needed = name == "chromium" and os.environ.get("BNPOST_REQUIRE_BROWSER")
            (pytest.fail if needed else pytest.skip)(f"No {name} on PATH to test the report in.")
        if name == "firefox":  # a stock build, driven over WebDriver BiDi
            return playwright.firefox.launch(channel="moz-firefox", executable_path=program)
        quiet = ["--disable-background-networking"]
        return playwright.chromium.launch(executable_path=program, args=quiet)

    with sync_playwright() as playwright:
        yield started


@pytest.fixture
def browser(engines, request):
    return engines(getattr(request, "param", "chromium"))


class Reader:
    """Someone who has a model's report open."""

    def __init__(self, page, model):
        self.page, self.model = page, model

    def choose(self, name, state, mode="Observe"):
        self.page.get_by_label(mode, exact=True).check()
        card = self.page.locator("fieldset").nth(self.model.variables.index(name))
        card.locator("button").nth(self.model.states[name].index(state)).click()

    def wait(self):
        self.page.locator(".ask[aria-busy=false]").wait_for(timeout=120_000)

    def bars(self):
        self.wait()
        return {name: np.array(bars) for name, bars in self.page.evaluate(BARS).items()}

    def status(self):
        self.wait()
        return self.page.get_by_role("status").text_content()

    def assert_matches(self, given=None, do=None):
        bars = self.bars()
        for name in sorted(set(self.model.variables) - {*(given or {}), *(do or {})}):
            answer = self.model.query(name, given=given, do=do)
            np.testing.assert_allclose(bars[name][:, 0], answer.probability, atol=1e-9)
            np.testing.assert_allclose(bars[name][:, 1], answer.lower, atol=0.03)
            np.testing.assert_allclose(bars[name][:, 2], answer.upper, atol=0.03)


@pytest.fixture
def read(browser, tmp_path):
    """Open a page, or a model's report. Any message, error or request for more is a fault."""
    faults, pages = [], []

    def opened(model, answers=(), **options):
        check = {"check": False} if isinstance(model, bp.Posterior) else {}
        if not isinstance(path := model, Path):
            path = model.report(tmp_path / "report.html", answers=answers, **check)
        address = path.as_uri()
        if browser.browser_type.name == "firefox":  # a stock build cannot emulate these
            features = ("color_scheme", "reduced_motion", "forced_colors", "contrast")
            options |= dict.fromkeys(features, "null")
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
