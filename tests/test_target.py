"""A page about a target, its words, its claims, and its stages."""

import re
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from examples import CASES, MODELS, car_table, cars, college, text_of
from hypothesis import given, settings
from hypothesis import strategies as st

import bnpost as bp
from bnpost.cli import terminal
from bnpost.core import budgets, counts
from bnpost.core.domain import Variable
from bnpost.core.notes import Name, Note, Words, equals
from bnpost.render import links
from bnpost.report import profiles, summary
from bnpost.validation import cross_validation

pytestmark = pytest.mark.filterwarnings("ignore::bnpost.BnpostWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


def first_screen(path):
    return text_of(path.read_text(encoding="utf-8").partition("<nav")[0])


def illness(size=600):
    """Age matters much, Smoker a little, and Shoe not at all."""
    rng = np.random.default_rng(0)
    age, smoker = rng.uniform(20, 80, size).round(1), rng.random(size) < 0.5
    ill = rng.random(size) < 0.05 + 0.6 * (age > 50) + 0.3 * smoker
    shoe = rng.choice(["left", "right"], size)
    return pd.DataFrame({"Shoe": shoe, "Smoker": smoker, "Age": age, "Ill": ill.astype(int)})


@pytest.mark.slow
def test_the_first_screen_is_about_the_target_in_its_own_words(path):
    levels = ["low", "lower_middle", "upper_middle", "high"]
    cases = bp.read_cases(
        MODELS / "college_plans.csv",
        counts="count",
        ordered={"SES": levels},
        labels={"CP": "College plans", "PE": "Encouragement"},
        state_labels={"CP": {"yes": "going"}, "SES": {"lower_middle": "lower middle"}},
    )
    post = bp.learn(cases, prior=bp.BDeu(5), constraints=college().constraints)
    text = text_of(post.report(path, check=False, target="CP"))
    opening = first_screen(path)
    high, low = (post.query("CP", given={"PE": s}).probability["yes"] for s in ("high", "low"))
    assert re.search(f"chance of .*going.* is {post.query('CP').probability['yes']:.0%}", opening)
    row = f"Encouragement {high:.0%} for high {low:.1%} for low {100 * (high - low):.0f} points"
    assert opening.index(row) < opening.index("SES 6") < opening.index("SEX 3")
    scores = bp.cross_validate(cases, "CP", prior=post.prior, constraints=post.constraints)
    assert f"College plans {scores.accuracy:.0%} of the time" in opening
    assert "These are associations" in opening
    assert "SES low lower middle upper_middle high" in text
    assert set(re.findall(r"\S*\b(?:CP|PE)\b\S*", text)) == {"(CP)", "(PE)"}


def test_drivers_are_ranked_and_counted_as_pandas_counts():
    frame = illness()
    post = bp.learn(bp.read_cases(frame, bins={"Age": [35, 50, 65]}), prior=bp.BDeu(1))
    found = profiles.drivers_of(post, post._domain.id("Ill"))
    assert [each.given.name for each in found.found] == ["Age", "Smoker"]
    assert [each.given.name for each in found.others] == ["Shoe"]
    smoker = found.found[1]
    counted = frame.groupby("Smoker")["Ill"].agg(["size", "mean"])
    np.testing.assert_allclose(smoker.counted[:, :2], counted)
    gap, lower, upper = smoker.gap
    assert lower < 0.3 < upper
    assert gap == pytest.approx(counted["mean"].diff().iloc[1], abs=0.05)


@pytest.mark.slow
def test_a_number_is_told_by_its_mean(path):
    post, frame = cars(), car_table()
    asked = post.query("Thrift", given={"Weight": pd.Interval(1500, np.inf, closed="left")})
    text = text_of(post.report(path, check=False, target="Thrift", answers=[asked]))
    light, *_, heavy = post.states["Weight"]
    found = re.search(
        r"Weight (\S+) where Weight is under \d+ (\S+) where Weight is \d+ or more",
        first_screen(path),
    )
    means = [post.query("Thrift", given={"Weight": band}).mean.value for band in (light, heavy)]
    assert list(map(float, found.groups())) == pytest.approx(means, abs=0.2)
    assert "Cut into ranges" not in text
    assert "P(Thrift | Weight is 1500 or more) The mean is" in text
    assert f"Of the {(frame['Weight'] >= 1500).sum()} matching cases" in text
    x, y = counts.along(post.cases, *map(post._domain.id, ("Weight", "Thrift")), None, 5).T
    assert (np.diff(x) > 0).all()
    assert (x.mean(), y.mean()) == pytest.approx(frame[["Weight", "Thrift"]].mean(), rel=0.01)


def test_cases_that_contradict_the_model_are_named(path):
    post = bp.fit([("Age", "Ill")], illness(), prior=bp.BDeu(1))
    opening = first_screen(post.report(path, check=False, target="Ill"))
    assert re.search(r"Where Smoker is \w+, the model puts .* cases there show", opening)
    assert "does not fully reproduce Ill with Smoker" in opening
    assert "of the truth" not in first_screen(post.report(path, check=False))
    assert "--target" not in first_screen(path)
    with pytest.raises(bp.BnpostError, match="Did you mean 'Ill'"):
        post.report(path, target="ill")


def test_a_pair_that_is_suspect_and_not_flagged_is_named():
    fit = bp.fit([], illness(100)[["Shoe", "Smoker"]], prior=bp.BDeu(1)).check_fit()
    assert list(summary.of_fit(Words(), fit)) == []
    table = fit.table
    table.loc[table["second"] != "", "p_value"] = 0.005
    (sentence,) = summary.of_fit(Words(), replace(fit, _table=table))
    assert "Shoe with Smoker" in sentence


def test_a_direction_says_what_it_rests_on(path):
    frame = illness(2000).assign(Age=lambda rows: rows["Age"] > 50)[["Smoker", "Age", "Ill"]]
    frame["Cough"] = frame["Ill"] ^ (np.arange(2000) % 10 == 0)
    text = text_of(bp.learn(frame, prior=bp.BDeu(1)).report(path, check=False))
    assert re.search(r"Ill → Cough \S+ [^%]* the pattern of links alone", text)
    assert links.INFERRED in text
    known = bp.Constraints(leaves=["Cough"])
    text = text_of(bp.learn(frame, constraints=known, prior=bp.BDeu(1)).report(path, check=False))
    assert re.search(r"Ill → Cough \S+ [^%]* a constraint or an experiment", text)


def test_a_crowded_graph_keeps_its_strongest_links():
    names = [f"V{k}" for k in range(12)]
    edges = [(a, b) for a in names for b in names if a < b]
    pairs = [links.Pair(*edge, 0.9, 0, True, k / 100) for k, edge in enumerate(edges)]
    graph = links.learned_graph(Words(), names, pairs)
    assert [(link.parent, link.child) for link in graph.links] == edges[::-1][:18]
    assert graph.links[0].width > graph.links[-1].width
    assert "The 18 strongest of the 66" in graph.caption


@pytest.mark.slow
def test_no_python_reaches_a_page(path, tmp_path):
    frame = illness(200).rename(columns={"Age": 'Kid\'s "age"'}).assign(Name=range(200), Drop=1)
    frame["Smoker"] = frame["Smoker"].map({True: "TRUE", False: "FALSE"})
    frame["Name"] = "👩\u200d🚀 " + frame["Name"].astype(str)
    frame.loc[:9, "Shoe"] = None
    frame.rename(columns={"Name": "👩\u200d🚀"}).to_csv(tmp_path / "t.csv", index=False)
    post = bp.learn(bp.read_cases(tmp_path / "t.csv", ignore=["Drop"]), draws=100, prior=bp.BDeu(1))
    asked = post.query("Ill", given={'Kid\'s "age"': 79})
    text = text_of(post.report(path, check=False, answers=[asked], target="Ill"))
    assert not re.findall(r"\b[a-z_]+=\S*|=[<>]|>=|\\\S+|\de-\d+|\bTrue\b|\bbp\.", text)
    for words in ("“👩\u200d🚀” was left out", '“Kid\'s "age"” was binned', "for TRUE"):
        assert words in text


def test_each_audience_gets_a_note_in_its_own_words():
    note = Note(Name("kind"), " misses ", equals("kind", "b"), ".", advice="Use keep=.")
    kind = Variable("kind", ("a", "b"), label="Sort", state_labels={"b": "big"})
    assert str(note) == "'kind' misses kind=b. Use keep=."
    assert note.said(Words().knowing([kind])) == "“Sort” misses Sort=big."
    assert note.said(Words("notebook").knowing([kind])) == "“Sort” misses Sort=big. Use keep=."


def test_a_name_that_looks_like_python_costs_the_page_no_warning(path):
    wave = np.sin(np.arange(300) / 20)
    table = pd.DataFrame({"Weight(kg)": 70 + 9 * wave, "b": np.where(wave > 0, "u", "d")})
    post = bp.fit([], table, prior=bp.BDeu(1))
    opening = first_screen(post.report(path, check=False))
    assert "resemble each other in “Weight(kg)”" in opening
    assert "lags" not in opening
    assert "--lags" not in " ".join(post.check_fit().notes)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text())
def test_a_quoted_name_comes_back_as_typed(name):
    assert Note(Name(name), " was read.").said(Words()) == f"“{name}” was read."


@pytest.mark.crashes
@pytest.mark.parametrize("fault", [MemoryError, ZeroDivisionError, KeyboardInterrupt])
def test_a_late_stage_cannot_cost_the_page(path, monkeypatch, fault):
    def check(self, seed, target):
        for _ in range(600):  # The stage may run beside the others.
            time.sleep(0.1 * (not path.exists()))
        assert "Ask the report" in text_of(path)  # it would outlive a kill, too
        raise fault

    monkeypatch.setattr(bp.Posterior, "check", check)
    post = bp.fit([("Smoker", "Ill")], illness(50)[["Smoker", "Ill"]], prior=bp.BDeu(1))
    stopped = fault is KeyboardInterrupt
    with pytest.raises(fault) if stopped else pytest.warns(bp.BnpostWarning, match="goes without"):
        post.report(path)
    reason = {MemoryError: "Memory ran out", KeyboardInterrupt: "The work was interrupted"}
    text = text_of(path)
    assert f"The cross-check This was not run. {reason.get(fault, 'A fault')}" in text
    assert "not cross-checked" in first_screen(path)
    assert post.check_fit().summary in text


def test_a_costly_cross_validation_keeps_the_structures_and_says_so(monkeypatch):
    post = bp.learn(illness(200), prior=bp.BDeu(1))
    assert "not learned again" not in " ".join(post._held_out("Ill", 3).notes)
    monkeypatch.setattr(budgets, "RELEARNING", 0)
    monkeypatch.setattr(cross_validation, "_STRUCTURES", 1)
    scores = post._held_out("Ill", 3)
    assert "not learned again" in scores.notes[0]
    fixed = bp.cross_validate(post.cases, "Ill", folds=3, structure=post.best, prior=bp.BDeu(1))
    assert scores.log_loss == pytest.approx(fixed.log_loss)


def test_a_log_gets_the_stage_and_the_time_left(monkeypatch):
    monkeypatch.setattr(terminal, "PAUSE", 0.01)
    lines = []
    listener = terminal.Log(lines.append)
    with listener.task("Learning", None), listener.task("Sampling", 4) as advance:
        advance(1)
        with listener.beating():
            while len(lines) < 3:
                time.sleep(0.01)
    assert lines[:2] == ["Learning...", "Sampling..."]
    assert re.fullmatch(r"Learning: Sampling: 25% done, about \d+ s left", lines[2])


@pytest.mark.slow
def test_the_cross_check_marks_the_mean_that_was_sampled():
    check = bp.fit(
        [], bp.read_cases(CASES / "rare_defects.csv", counts="n"), prior=bp.BDeu(1)
    ).check()
    place = [each.name for _, each in check._samples].index("P(Defect=no)")
    marks = [each.get_offsets() for each in check.plot().axes[place].collections]
    (mean,) = (each[0, 0] for each in marks if each[0, 0] > 0)
    assert mean == pytest.approx(0.9855, abs=2e-4)
    (axes,) = check.plot("forest").axes
    spans = [line.get_xdata() for line in axes.lines if len(set(line.get_ydata())) == 1]
    assert np.ptp(spans[0]) == pytest.approx(1, abs=0.1)
    assert len(check.plot("ranks").axes[0].lines) == 4


@pytest.mark.slow
def test_a_number_is_charted_along_its_ranges_near_the_counted_cases(path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": rng.gamma(3, size=1200), "age": rng.integers(18, 80, 1200)})
    frame["gain"] = np.sqrt(frame["dose"]) + frame["age"] / 50 + rng.normal(0, 0.4, 1200)
    post = bp.learn(frame)
    assert "Not done" not in text_of(post.report(path, check=False, target="gain"))
    found = profiles.drivers_of(post, post._state.domain.id("gain")).found
    assert len(found) == 2
    for profile in found:
        x, values, counted = profiles.curve(post, profile)
        assert len(x) >= 9
        np.testing.assert_allclose(
            np.interp(counted[:, 0], x, values[:, 0]), counted[:, 1], atol=0.2
        )
