"""What a client reads on a page, and what the panel does for them."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from examples import text_of

import bnpost as bp

pytestmark = pytest.mark.filterwarnings("ignore::bnpost.BnpostWarning")


@cache
def pupils():
    """A grade from 0 to 20, which is 0 for many who failed before."""
    rng = np.random.default_rng(0)
    failed, hours = rng.integers(2, size=600), rng.lognormal(1, 0.8, 600).round(1)
    grade = (10 + 2 * np.log(hours) - failed + rng.normal(0, 2, 600)).round().clip(3, 20)
    grade[rng.random(600) < 0.3 * failed] = 0
    table = {"failed": np.array(["no", "yes"])[failed], "hours": hours, "grade": grade.astype(int)}
    return bp.learn(pd.DataFrame(table | {"grade level": rng.choice(["a", "b"], 600)}))


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = tmp_path_factory.mktemp("pupils") / "page.html"
    effect = pupils().effect("grade", cause="failed")
    return pupils().report(path, target="grade", answers=[effect], check=False)


def first_screen(path):
    return text_of(path.read_text(encoding="utf-8").partition("<nav")[0])


@pytest.mark.slow
def test_whole_numbers_are_told_by_their_mean_and_their_heap(page):
    opening = first_screen(page)
    assert f"the mean of grade is {pupils().query('grade').mean.value:.1f}" in opening
    assert "typically off by" in opening
    assert re.search(r"In \d+ cases, grade is exactly 0", opening)
    assert "names the right state" not in opening


def test_an_effect_is_on_the_first_screen_and_has_its_robustness(page):
    assert re.search("If failed is set to yes instead of no, the mean of grade", first_screen(page))
    assert "hidden common cause" in text_of(page)


@pytest.mark.slow
def test_the_target_stays_in_view_during_a_search(read, page):
    reader = read(page, viewport={"width": 390, "height": 800})
    reader.model = pupils()
    reader.choose("failed", "yes")
    mean = pupils().query("grade", given={"failed": "yes"}).mean
    assert reader.mean("grade") == pytest.approx([mean.value, mean.lower, mean.upper], abs=0.3)
    find, cards = reader.page.locator(".ask .find"), reader.page.locator(".ask fieldset:visible")
    find.fill("hours")
    assert cards.locator("legend").all_text_contents() == ["hours", "grade"]
    assert "grade" in reader.page.locator(".watch").text_content()
    find.fill("grade")
    assert cards.count() == 1
    find.fill("nothing")
    assert "No variable matches" in reader.page.locator(".unmatched").text_content()
    reader.page.get_by_role("button", name="Clear").click()
    assert (cards.count(), find.input_value()) == (4, "")
    assert reader.page.locator(".chosen").count() == 0


def test_a_chosen_variable_names_its_neighbours(read, page):
    shown = read(page).page
    shown.locator(".live .node[data-name=grade]").click()
    said = shown.locator(".neighbours").first.text_content()
    assert sorted(said.removesuffix(".").partition(": ")[2].split(", ")) == ["failed", "hours"]


def test_the_highest_of_many_shops_may_be_a_rare_one(tmp_path):
    rng = np.random.default_rng(0)
    shop = np.arange(30).repeat(np.linspace(60, 8, 30).astype(int))
    sales = 100 + 40 * (shop == 29) - 40 * (shop == 28) + rng.normal(0, 5, len(shop))
    table = pd.DataFrame({"shop": np.char.add("s", shop.astype(str)), "sales": sales})
    path = bp.learn(table).report(tmp_path / "page.html", target="sales", check=False)
    assert re.search("for s29 .* for s28", first_screen(path))


def test_a_series_opens_with_its_forecast_and_what_leads_what(tmp_path):
    rng = np.random.default_rng(1)
    ads, weeks = rng.gamma(4, 25, 120), pd.date_range("2024-01-01", periods=120, freq="7D")
    sales = 200 + 0.8 * np.roll(ads, 1) + rng.normal(0, 12, 120) + np.arange(120) / 2
    table = pd.DataFrame({"week": weeks, "ads": ads, "sales": sales})
    post = bp.learn(bp.read_cases(table, time="week", lags=1))
    opening = first_screen(post.report(tmp_path / "page.html", check=False))
    for words in ("2026-04-20", "ads leads sales by 1 step", "[t-1] after a name means"):
        assert words in opening
    # The jumps of ads hide the trend, which must go on all the same.
    assert post.forecast(8).loc[(8, "sales"), "mean"] == pytest.approx(200 + 80 + 63, abs=15)


def test_separation_leaves_a_posterior_that_the_cross_check_confirms():
    rng = np.random.default_rng(0)
    a, c = rng.random(450) < 0.09, rng.random(450) < 0.8
    table = pd.DataFrame({"a": a, "c": c, "b": ~a & (rng.random(450) < 0.9)}).astype(int)
    post = bp.fit([("a", "b"), ("c", "b")], table)
    assert post.check().verdict == "agree"
    assert post.query("b", given={"a": 1}).probability_in(1).upper < 0.12
