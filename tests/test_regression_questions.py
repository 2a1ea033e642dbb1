"""Answers under bp.Regression(), held to the process that made the cases."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bnpost as bp

pytestmark = [pytest.mark.filterwarnings("ignore::bnpost.BnpostWarning"), pytest.mark.slow]

GRAPH = [("age", "dose"), ("age", "pain"), ("dose", "pain"), ("ward", "pain"), ("pain", "home")]
WARDS = np.array(["east", "north", "west"])


def patients(size, seed=0, dose=None):
    """Age raises both the dose and the pain, so the dose helps more than it seems to."""
    rng = np.random.default_rng(seed)
    age, ward = rng.uniform(20, 80, size), rng.integers(3, size=size)
    given = age / 10 + rng.normal(0, 1.5, size) if dose is None else np.full(size, dose)
    pain = 30 + (age - 35) ** 2 / 80 - 2 * given + 4 * (ward == 2) + rng.normal(0, 4, size)
    home = np.where(rng.logistic((27 - pain) / 5) > 0, "yes", "no")
    return pd.DataFrame(
        {"age": age, "ward": WARDS[ward], "dose": given, "pain": pain, "home": home}
    )


everyone = cache(lambda: patients(400_000, seed=1))


@cache
def fitted():
    return bp.fit(GRAPH, patients(1500), prior=bp.Regression())


def assert_holds(estimate, truth, width):
    assert estimate.lower < truth < estimate.upper
    assert estimate.upper - estimate.lower < width


@pytest.mark.parametrize(
    ("given", "rows"),
    [
        ({}, "age > 0"),
        ({"age": 70}, "69 < age < 71"),
        ({"home": "no"}, "home == 'no'"),
        ({"ward": ["east", "west"], "dose": pd.Interval(6, np.inf)}, "ward != 'north' & dose > 6"),
    ],
)
def test_an_answer_holds_the_truth(given, rows):
    pain, answer = everyone().query(rows)["pain"], fitted().query("pain", given=given)
    assert_holds(answer.mean, pain.mean(), 3)
    assert_holds(answer.probability_in(pd.Interval(30, np.inf)), (pain > 30).mean(), 0.2)
    assert answer.quantile(0.9) == pytest.approx(pain.quantile(0.9), abs=1.5)
    assert pain.between(*answer.prediction_interval(0.8)).mean() == pytest.approx(0.8, abs=0.04)
    assert answer.probability.sum() == pytest.approx(1)


@pytest.mark.parametrize("size", [80, 2000])
@pytest.mark.parametrize("graph", [[], [("x", "y")]], ids=["alone", "with an idle parent"])
def test_with_no_findings_a_number_is_as_doubtful_as_its_cases_leave_it(size, graph):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(size, 2)), columns=["x", "y"])
    answer = bp.fit(graph, frame, prior=bp.Regression()).query("y")
    upper_half = answer.probability_in(pd.Interval(0, np.inf))
    for estimate, values in ((answer.mean, frame["y"]), (upper_half, frame["y"] > 0)):
        assert 0.85 < (estimate.upper - estimate.lower) / (3.92 * values.sem()) < 1.35


def test_a_number_with_very_few_cases_gets_about_students_interval():
    x = np.array([0.3, 1.7, 2.2, 5.1, 0.9, -1.2])
    mean = bp.fit([], pd.DataFrame({"x": x, "k": list("aabbab")})).query("x").mean
    assert (
        0.7
        < (mean.upper - mean.lower) / np.ptp(stats.ttest_1samp(x, 0).confidence_interval())
        < 1.3
    )


def test_a_cause_is_inferred_from_its_effect():
    answer = fitted().query("age", given={"pain": 40, "dose": 5})
    assert_holds(answer.mean, everyone().query("39 < pain < 41 & 4.5 < dose < 5.5").age.mean(), 6)


def test_an_effect_is_that_of_an_experiment_and_not_the_association():
    effect = fitted().effect("pain", cause="dose", baseline=4, to=6)
    value, lower, upper = effect.means.loc[6]
    assert lower < -4 < upper < lower + 2
    seen = [fitted().query("pain", given={"dose": each}).mean.value for each in (4, 6)]
    assert seen[1] - seen[0] > value + 2
    low, high = ((patients(200_000, dose=each).home == "yes").mean() for each in (4, 6))
    _, lower, upper = fitted().effect("home", cause="dose", baseline=4, to=6).ratios.loc[6, "yes"]
    assert lower < high / low < upper


def test_an_effect_defaults_to_the_quartiles_and_says_so():
    effect = fitted().effect("pain", cause="dose")
    quartiles = patients(1500)["dose"].quantile([0.25, 0.75])
    np.testing.assert_allclose([effect.baseline, *effect.means.index], quartiles, atol=0.05)
    assert "quartile" in effect.title


def test_a_curve_bends():
    ages = np.array([25, 35, 50, 65])
    table = fitted().curve("pain", along="age", at=list(ages), given={"dose": 4.5}).table
    np.testing.assert_allclose(table["mean"], 21 + 4 / 3 + (ages - 35) ** 2 / 80, atol=1)


def test_rows_are_predicted_nearly_as_well_as_by_the_true_model():
    rows = patients(400, seed=2)
    centre = 30 + (rows.age - 35) ** 2 / 80 - 2 * rows.dose + 4 * (rows.ward == "west")
    values = fitted().predict_values(rows.drop(columns="home"), "pain")
    assert np.sqrt(np.mean((values["mean"] - centre) ** 2)) < 1
    assert 0.92 < rows["pain"].between(values["lower"], values["upper"]).mean() < 0.98
    chance = stats.logistic.cdf((27 - rows.pain) / 5)
    assert np.abs(fitted().predict(rows, "home")["yes"] - chance).mean() < 0.03
    # A density is per standard deviation of its column.
    logs = fitted().log_probability(rows.drop(columns="home"))
    logs -= fitted().log_probability(rows.drop(columns=["home", "pain"]))
    true = stats.norm.logpdf(rows.pain, centre, 4) + np.log(patients(1500)["pain"].std())
    assert logs.mean() == pytest.approx(true.mean(), abs=0.08)


def test_marginals_agree_with_queries_and_a_seed_repeats():
    given = {"home": "yes"}
    answer = fitted().query("ward", given=given)
    each = fitted().marginals(given=given)["ward"]
    np.testing.assert_allclose(each.table, answer.table, atol=0.015)
    assert fitted().query("ward", given=given).table.equals(answer.table)


def test_a_value_outside_the_cases_warns():
    with pytest.warns(bp.BnpostWarning, match="outside"):
        fitted().query("pain", given={"age": 120})


def test_a_value_between_those_seen_is_answered():
    rng = np.random.default_rng(0)
    count = rng.choice([0, 1, 2, 4, 5], 400)
    frame = pd.DataFrame({"count": count, "y": count + rng.normal(size=400)})
    post = bp.fit([("count", "y")], frame, prior=bp.Regression())
    assert_holds(post.query("y", given={"count": 3}).mean, 3, 0.7)


def test_labels_have_no_mean():
    with pytest.raises(bp.BnpostError, match="not all numbers"):
        _ = fitted().query("ward").mean


def test_the_tabulated_network_answers_as_the_regression_does():
    band = fitted().states["pain"][0]
    with pytest.warns(bp.BnpostWarning, match="is an approximation"):
        network = fitted().network
    ours, theirs = (each.query("home", given={"pain": band}) for each in (fitted(), network))
    np.testing.assert_allclose(ours.probability, theirs.probability, atol=0.02)


def test_the_diagnoses_find_what_matters():
    told = fitted().information("home").table
    assert told.index[0] == "pain"
    moved = fitted().influence("home", given={"age": 75, "ward": "north"}).table
    assert moved.index[0][0] == "age"


def test_an_update_is_a_fit_to_all_the_cases():
    frame = patients(200)
    parts = bp.fit(GRAPH, frame[:120], prior=bp.Regression()).update(frame[120:])
    whole = bp.fit(GRAPH, frame, prior=bp.Regression())
    assert parts.log_evidence == pytest.approx(whole.log_evidence)


def test_missing_cells_bias_nothing_and_widen_the_interval():
    frame = patients(1500)
    # Pain goes unrecorded mostly for the old, who have the most.
    unseen = np.random.default_rng(3).random(1500) < np.where(frame.age > 60, 0.8, 0.1)
    blanked = frame.assign(pain=frame.pain.mask(unseen))
    post, truth = bp.fit(GRAPH, blanked, prior=bp.Regression()), everyone().pain.mean()
    assert blanked.pain.mean() < truth - 1
    assert_holds(post.query("pain").mean, truth, 1.5)
    old = {"age": pd.Interval(60, 80)}
    wide, narrow = (each.query("pain", given=old).mean.draws.std() for each in (post, fitted()))
    assert wide > narrow
    filled = post.impute(blanked.head(100)).filled["pain"]
    assert np.sqrt(np.mean((filled - frame.pain.head(100))[unseen[:100]] ** 2)) < 5


def test_weights_undo_unequal_sampling_whatever_their_scale():
    chances = np.where(everyone().age > 60, 4.0, 1.0)
    sample = everyone().assign(w=1 / chances).sample(800, weights=chances, random_state=0)
    first, second = (
        bp.fit(GRAPH, bp.read_cases(sample.assign(w=sample.w * k), weights="w"), prior=prior)
        .query("pain")
        .mean
        for k, prior in ((1, bp.Regression()), (1024, bp.Regression()))
    )
    assert sample.pain.mean() > first.upper
    assert_holds(first, everyone().pain.mean(), 2)
    assert (first.lower, first.upper) == pytest.approx((second.lower, second.upper))


def test_a_selection_answers_as_a_fit_and_a_plain_link_rests_on_no_prior():
    frame = patients(300)[["age", "dose", "ward"]]
    post = bp.learn(frame, prior=bp.Regression())
    assert post.select(1).best.edges == post.best.edges
    one, fit = post.select(1), bp.fit(post.best, frame, prior=bp.Regression())
    means = [each.query("dose", given={"age": 60}).mean.value for each in (one, fit)]
    assert means == pytest.approx([6, means[0]], abs=0.3)
    links = post.sensitivity([0.1, 10]).table
    assert links.loc[[("age", "dose"), ("dose", "age")]].iloc[:, :2].sum().min() > 0.99


def test_a_rare_finding_gets_the_samples_that_its_interval_needs():
    rng = np.random.default_rng(0)
    causes = pd.DataFrame(rng.integers(2, size=(500, 8)), columns=list("abcdefgh"))
    frame = causes.assign(rare=rng.random(500) < 1 / (1 + np.exp(9 - 1.3 * causes.sum(axis=1))))
    post = bp.fit([(name, "rare") for name in causes], frame)
    for name in "abcd":
        usual, precise = (
            post.query(name, given={"rare": True}, **more).table.to_numpy()
            for more in ({}, {"samples": 1_000_000, "seed": 1})
        )
        np.testing.assert_allclose(usual, precise, atol=0.025)


@pytest.mark.slow
def test_stray_zeros_among_columns_that_are_nearly_copies_leave_the_means_right():
    rng = np.random.default_rng(0)
    size = rng.lognormal(1.7, 0.2, 8000)
    frame = pd.DataFrame({name: size * rng.normal(1, 0.01, 8000) for name in "xyz"})
    frame["price"] = size**5 * rng.lognormal(0, 0.25, 8000)
    frame.loc[:5, "z"] = frame.loc[4:7, "x"] = frame.loc[6:8, "y"] = 0
    edges = [("z", "x"), ("z", "y"), ("x", "y"), *((name, "price") for name in "xyz")]
    mean = bp.fit(edges, frame.round(2)).query("price").mean
    assert mean.value == pytest.approx(frame["price"].mean(), rel=0.04)
    assert mean.upper - mean.lower < 0.25 * mean.value


@pytest.mark.parametrize("target", ["cause", "number", "label"])
def test_a_curve_over_states_agrees_with_precise_queries_whatever_was_asked_before(target):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"cause": rng.normal(size=600)})
    frame["middle"] = pd.cut(frame["cause"] + rng.normal(size=600), [-9, -1, 1, 9], labels=[*"abc"])
    frame["number"] = frame["cause"] + frame["middle"].cat.codes + rng.normal(size=600)
    frame["label"] = frame["number"] + frame["cause"] > rng.logistic(size=600)
    edges = [(a, b) for k, b in enumerate(frame) for a in frame.columns[:k]]
    fresh, used = bp.fit(edges, frame), bp.fit(edges, frame)
    used.curve("middle", along="cause", at=list(used.states["cause"]))
    found = fresh.curve(target, along="middle").probabilities
    assert any(fresh._model.networks(False).kept.values())
    pd.testing.assert_frame_equal(found, used.curve(target, along="middle").probabilities)
    precise = np.vstack(
        [fresh.query(target, given={"middle": k}, samples=1_000_000).table for k in "abc"]
    )
    np.testing.assert_allclose(found.iloc[:, 0], precise[:, 0], atol=0.01)
    np.testing.assert_allclose(found.iloc[:, 1:], precise[:, 1:], atol=0.025)
