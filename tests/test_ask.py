"""The panel of questions, in a real browser, held to `query`."""

import base64
import json
import re
import zlib

import numpy as np
import pandas as pd
import pytest
from browsers import assert_bars_match, bars_in_firefox
from brute import joint, random_frame, random_network
from examples import AWKWARD, CASES, MODELS, awkward, car_table, cars, college

import bnpost as bp
from bnpost.core.errors import TooLargeError
from bnpost.models.regression import panel as regression_panel
from bnpost.models.tables import panel as panel

pytestmark = pytest.mark.slow
quiet = pytest.mark.filterwarnings("ignore::bnpost.BnpostWarning")


def test_college_bars_follow_the_clicks(read):
    reader = read(college())
    reader.assert_matches()
    reader.choose("PE", "high")
    reader.assert_matches(given={"PE": "high"})
    reader.choose("PE", "high", "Set by intervention")
    reader.choose("CP", "no")
    reader.assert_matches(given={"CP": "no"}, do={"PE": "high"})
    assert reader.status().strip() == "Observed: CP = no. Set by intervention: PE = high."
    reader.choose("CP", "no")
    reader.assert_matches(do={"PE": "high"})
    reader.page.get_by_role("button", name="Clear").click()
    reader.assert_matches()


def test_firefox_gives_the_same_answers(tmp_path):
    path = college().report(tmp_path / "report.html", check=False)
    bars = bars_in_firefox(path, """panel.querySelector("[data-name=PE] button").click();""")
    assert_bars_match(bars, college(), given={"PE": "high"})


def assert_near(reader, given=None, do=None):
    """Hold bars, bounds and means to `query`, which has a Monte Carlo error of its own."""
    post, bars = reader.model, reader.bars()
    assert "rough" not in reader.status()
    for name in sorted(set(post.variables) - {*(given or {}), *(do or {})}):
        answer = post.query(name, given=given, do=do, samples=200_000)
        np.testing.assert_allclose(bars[name][:, 0], answer.probability, atol=0.01, err_msg=name)
        ends = np.column_stack([answer.lower, answer.upper])
        allowed = np.maximum(0.02, np.diff(ends) / 5)
        assert (abs(bars[name][:, 1:] - ends) <= allowed).all(), (name, bars[name], ends)
        if reader.page.get_by_label(f"Slide {name}", exact=True).count():
            mean = [answer.mean.value, answer.mean.lower, answer.mean.upper]
            assert reader.mean(name) == pytest.approx(mean, abs=(mean[2] - mean[1]) / 4), name


@quiet
def test_under_the_default_prior_college_bounds_are_within_a_point(read):
    reader = read(post := bp.learn(bp.read_cases(MODELS / "college_plans.csv", counts="count")))
    for mode, kind in (("Observe", "given"), ("Set by intervention", "do")):
        reader.choose("PE", "high", mode)
        for name in ("SEX", "SES", "IQ", "CP"):
            table = post.query(name, **{kind: {"PE": "high"}}).table
            np.testing.assert_allclose(reader.bars()[name], table, atol=0.01, err_msg=name)


def clear(reader):
    reader.page.get_by_role("button", name="Clear").click()


def plan_of(post):
    return json.loads(zlib.decompress(base64.b64decode(post._model.panel().model["plan"])))


@quiet
def test_regression_bars_and_means_follow_values_bands_and_interventions(read):
    post = cars()
    reader, band, taxed = read(post), post.states["Thrift"][-1], post.states["Tax"][-1]
    assert_near(reader)
    reader.type("Weight", 1234.5)
    assert_near(reader, given={"Weight": 1234.5})
    reader.type("Weight", "")
    reader.choose("Thrift", band)
    reader.choose("Make", "east")
    assert_near(reader, given={"Thrift": band, "Make": "east"})
    clear(reader)
    reader.type("Tax", 0)
    assert_near(reader, given={"Tax": 0})
    clear(reader)
    reader.type("Thrift", 30, "Set by intervention")
    reader.choose("Tax", taxed, "Set by intervention")
    assert_near(reader, do={"Thrift": 30, "Tax": taxed})
    clear(reader)
    reader.choose("Weight", post.states["Weight"][0], "Set by intervention")
    reader.choose("Sold", "yes")
    assert_near(reader, given={"Sold": "yes"}, do={"Weight": post.states["Weight"][0]})
    reader.page.get_by_label("Slide Weight").fill("1500")
    assert "Weight = 1500" in reader.status()


@quiet
@pytest.mark.parametrize("edges", [[("x", "y"), ("x", "z")], [("y", "x"), ("x", "z")]])
def test_a_sharp_relation_is_followed_either_way_and_past_the_cases(read, edges):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 300)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(0, 0.3, 300), "z": rng.normal(x, 30)})
    reader = read(bp.fit(edges, frame, prior=bp.Regression()))
    reader.type("y", 42)
    assert_near(reader, given={"y": 42})
    assert reader.mean("x")[0] == pytest.approx(42, abs=0.2)
    reader.type("y", "")
    reader.type("x", 130)
    assert "beyond the cases, so the model's trends are taken to go on" in reader.status()
    mean = reader.model.query("y", given={"x": 130}).mean
    assert reader.mean("y") == pytest.approx([mean.value, mean.lower, mean.upper], abs=0.1)
    assert mean.value > 125


@quiet
def test_an_exact_sum_does_not_starve_the_sampler(read):
    a, b = np.random.default_rng(0).normal(50, 10, (2, 400)).round(2)
    frame = pd.DataFrame({"a": a, "b": b, "total": a + b})
    reader = read(bp.fit([("a", "total"), ("b", "total")], frame, prior=bp.Regression()))
    reader.type("total", 120)
    assert "rough" not in reader.status()
    value, lower, upper = reader.mean("a")
    expected = np.polyval(np.polyfit(a + b, a, 1), 120)
    assert value == pytest.approx(expected, abs=1)
    mean = reader.model.query("a", given={"total": 120}).mean
    assert 0.8 < (upper - lower) / (mean.upper - mean.lower) < 1.7
    reader.type("a", 65)
    assert reader.mean("b") == pytest.approx([55] * 3, abs=0.01)


@quiet
def test_many_labels_have_their_own_effects_and_a_grade_has_a_slider(read):
    rng = np.random.default_rng(0)
    school = rng.integers(20, size=600)
    hours = rng.poisson(20 + 2 * (school % 7))
    grade = rng.binomial(20, rng.uniform(0.2, 0.8, 20)[school])
    frame = pd.DataFrame({"School": [f"s{k:02}" for k in school], "Hours": hours, "Grade": grade})
    edges = [("School", "Hours"), ("School", "Grade")]
    reader = read(bp.fit(edges, frame, prior=bp.Regression()))
    reader.choose("School", "s03")
    assert_near(reader, given={"School": "s03"})
    clear(reader)
    reader.page.get_by_label("Slide Grade").fill("12")
    assert_near(reader, given={"Grade": 12})


@quiet
def test_a_surface_is_followed(read):
    rng = np.random.default_rng(0)
    u, v = rng.uniform(-2, 2, (2, 300))
    frame = pd.DataFrame({"u": u, "v": v, "h": rng.normal(np.sin(2 * u * v), 0.1)})
    post = bp.fit([("u", "h"), ("v", "h")], frame, prior=bp.Regression())
    assert plan_of(post)["finals"][str(post._domain.id("h"))]["predictor"]["surface"]
    reader = read(post)
    reader.type("u", 1.5)
    reader.type("v", -1)
    assert_near(reader, given={"u": 1.5, "v": -1})


@quiet
def test_a_tilt_is_followed(read):
    rng = np.random.default_rng(0)
    kind = rng.choice(["one hump", "two humps"], 800)
    size = np.where(
        kind == "one hump", rng.normal(0, 1, 800), rng.normal(rng.choice([-1, 1], 800), 0.2)
    )
    frame = pd.DataFrame({"kind": kind, "size": size, "cost": rng.normal(size**2, 0.5)})
    reader = read(bp.fit([("kind", "size"), ("size", "cost")], frame, prior=bp.Regression()))
    reader.choose("kind", "two humps")
    assert_near(reader, given={"kind": "two humps"})


@quiet
def test_only_a_small_blanket_has_a_final_model_and_the_page_says_so():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(100, 4)), columns=list("abcd"))
    frame["hub"] = rng.normal(size=100)
    frame[list("abcd")] += frame[["hub"]].to_numpy()
    post = bp.fit([("hub", each) for each in "abcd"], frame, prior=bp.Regression())
    assert set(plan_of(post)["finals"]) == {str(post._domain.id(each)) for each in "abcd"}
    assert post._domain.id("hub") not in post._model.drawn.finals.made
    assert "you state most of them" in post._model.panel().remark


@quiet
def test_a_series_has_its_trend_and_season(read):
    steps = np.arange(120)
    sales = np.random.default_rng(0).normal(steps / 4 + 10 * np.sin(steps * np.pi / 6), 2)
    frame = pd.DataFrame({"month": pd.date_range("2010", periods=120, freq="MS"), "sales": sales})
    post = bp.learn(bp.read_cases(frame, time="month", lags=1), prior=bp.Regression())
    assert any(each.get("kind") == "clock" for each in plan_of(post)["shared"])
    reader = read(post)
    reader.type("sales[t-1]", 20)
    assert_near(reader, given={"sales[t-1]": 20})


@quiet
def test_findings_that_no_allowed_graph_connects_are_dropped(read):
    edges = [("Make", "Weight"), ("Weight", "Thrift"), ("Thrift", "Sold")]
    reader = read(bp.fit(edges, car_table().drop(columns="Tax"), prior=bp.Regression()))
    reader.type("Weight", 1200)
    reader.choose("Sold", "no")
    assert_near(reader, given={"Weight": 1200, "Sold": "no"})
    reader.choose("Make", "east")
    reader.type("Thrift", 30)
    assert "NaN" not in reader.status() + reader.page.locator(".variables").inner_text()


def test_the_regression_panel_lists_no_column():
    numbers = re.findall(r"\d+\.\d+", json.dumps(plan_of(cars())))
    assert car_table()["Thrift"].isin(set(map(float, numbers))).mean() < 0.15


@quiet
def test_a_large_regression_panel_is_thinned_or_left_out_and_says_so(read, monkeypatch):
    post = cars()
    whole = post._model.panel()
    assert "To stay small" not in whole.remark
    monkeypatch.setattr(regression_panel, "MAX_BYTES", len(whole.model["deviations"]) // 2)
    reader = read(post)
    assert re.search(r"holds \d+ of the 256 draws", reader.page.locator("body").inner_text())
    reader.type("Weight", 1234.5)
    reader.assert_matches(given={"Weight": 1234.5}, gap=0.02)
    for limit in ("MAX_BYTES", "MAX_LINKS"):
        with monkeypatch.context() as patch:
            patch.setattr(regression_panel, limit, 0)
            with pytest.raises(TooLargeError, match="too many coefficients"):
                post._model.panel()


@quiet
def test_draws_that_are_not_finite_give_no_panel():
    post = bp.fit([("Weight", "Sold")], car_table(50)[["Weight", "Sold"]], prior=bp.Regression())
    post._model.final(0).predictor.coefficients[0] = np.nan
    with pytest.raises(TooLargeError, match="not finite"):
        post._model.panel()


@quiet
def test_linear_gaussian_bars_follow_values_bands_and_interventions(read):
    post = bp.learn(car_table()[["Weight", "Thrift", "Tax"]], prior=bp.BGe())
    reader, band = read(post), post.states["Tax"][-1]
    reader.assert_matches(gap=0.01)
    reader.type("Weight", 1234.5)
    reader.choose("Tax", band)
    reader.assert_matches(given={"Weight": 1234.5, "Tax": band}, gap=0.01)
    mean = post.query("Thrift", given={"Weight": 1234.5, "Tax": band}).mean
    assert reader.mean("Thrift") == pytest.approx([mean.value, mean.lower, mean.upper], abs=0.1)
    reader.page.get_by_role("button", name="Clear").click()
    reader.type("Thrift", 30, "Set by intervention")
    reader.assert_matches(do={"Thrift": 30}, gap=0.01)


def test_firefox_runs_the_regression_panel(tmp_path):
    path = cars().report(tmp_path / "report.html", check=False)
    typing = """const field = panel.querySelector("[data-name=Weight] [type=number]");
        field.value = 1500;
        field.dispatchEvent(new Event("input"));"""
    bars = bars_in_firefox(path, typing)
    assert_bars_match(bars, cars(), given={"Weight": 1500}, gap=0.01, samples=1_000_000)


def test_bars_average_over_doubtful_structures(read):
    post = bp.learn(random_frame(1, 60, size=4, density=0.8), prior=bp.BDeu(4))
    assert post.structures(1)["probability"].iloc[0] < 0.5
    reader = read(post)
    reader.choose("V0", "s1")
    reader.choose("V2", "s0", "Set by intervention")
    reader.assert_matches(given={"V0": "s1"}, do={"V2": "s0"})


@quiet
def test_bars_average_over_missing_cells(read):
    frame = random_frame(2, 150, size=3, density=1)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.3)
    reader = read(bp.fit([("V0", "V1"), ("V2", "V1")], frame, draws=200, prior=bp.BDeu(1)))
    reader.choose("V1", "s0")
    reader.assert_matches(given={"V1": "s0"})


def test_a_state_never_seen_does_not_underflow(read):
    frame = random_frame(3, 100, size=3, density=1)
    frame["V1"] = frame["V1"].cat.add_categories("never")
    reader = read(bp.fit([("V0", "V1"), ("V2", "V1")], frame, prior=bp.BDeu(0.001)))
    reader.choose("V1", "never")
    reader.assert_matches(given={"V1": "never"})


@pytest.mark.parametrize("seed", range(3))
def test_a_network_with_zeros_equals_brute_force(read, seed):
    spec = random_network(seed, size=8, density=0.5, zeros=0.2)
    table = joint(**spec)
    names, codes = list(spec["states"]), np.unravel_index(table.argmax(), table.shape)
    reader = read(bp.Network(**spec))
    for axis in (2, 5):
        reader.choose(names[axis], spec["states"][names[axis]][codes[axis]])
        table = table * (np.indices(table.shape)[axis] == codes[axis])
    bars = reader.bars()
    for axis, name in enumerate(names):
        expected = table.sum(axis=tuple(set(range(8)) - {axis})) / table.sum()
        np.testing.assert_allclose(bars[name][:, 0], expected, atol=1e-12)


def test_impossible_evidence_gets_a_sentence(read):
    reader = read(bp.load(CASES / "sprinkler.bif"))
    for name, state in (("Sprinkler", "off"), ("Rain", "no"), ("Wet", "yes")):
        assert "impossible" not in reader.status()
        reader.choose(name, state)
    assert "This is impossible" in reader.status()
    assert "NaN" not in reader.page.locator(".ask").inner_text()
    reader.choose("Wet", "yes", "Set by intervention")
    assert "impossible" not in reader.status()


def test_a_thinned_posterior_says_so_and_stays_close(read, monkeypatch):
    post = bp.learn(random_frame(1, 60, size=5), prior=bp.BDeu(4))
    whole = panel._packed(post._model.ensemble, 0)
    monkeypatch.setattr(panel, "FEWER_MEMBERS", 400)
    monkeypatch.setattr(panel, "MAX_BYTES", len(whole["weights"]) + len(whole["members"]))
    reader = read(post)
    assert "averages over 400 draws" in reader.page.locator("body").inner_text()
    reader.choose("V0", "s1")
    expected = post.query("V1", given={"V0": "s1"}).probability
    np.testing.assert_allclose(reader.bars()["V1"][:, 0], expected, atol=0.01)


def test_names_appear_as_typed(read):
    post = awkward()
    effect = post.effect(AWKWARD[8], cause=AWKWARD[7])
    reader = read(post, answers=[effect, post.query(AWKWARD[0])])
    page = reader.page
    reader.wait()
    assert sorted(page.locator(".node text").all_text_contents()) == sorted(AWKWARD)
    assert page.locator("legend").all_text_contents() == AWKWARD
    states = [state for each in post.states.values() for state in each]
    assert page.locator("fieldset button > :first-child").all_text_contents() == states
    reader.choose("</script>", "<b>&lt;")
    assert reader.status().strip() == "Observed: </script> = <b>&lt;."
    reader.assert_matches(given={"</script>": "<b>&lt;"})
    assert page.evaluate("[...document.images].map((each) => each.naturalWidth > 0)") == [True]


def test_the_keyboard_is_enough(read):
    reader = read(college())
    reader.wait()
    reader.page.get_by_label("Observe", exact=True).focus()
    for key in ("ArrowRight", "Tab", "Tab", "Enter"):
        reader.page.keyboard.press(key)
    assert reader.status().strip() == f"Set by intervention: SEX = {college().states['SEX'][0]}."
    assert reader.page.locator("[aria-pressed=true]").count() == 1


def test_it_reads_on_a_phone_without_javascript(read):
    page = read(college(), java_script_enabled=False, viewport={"width": 360, "height": 740}).page
    assert page.get_by_role("heading", name="What was found").is_visible()
    assert page.locator("noscript p").is_visible()
    assert not page.locator(".ask").is_visible()
    assert page.get_by_role("img", name="PE → CP: >99%").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") == 360
