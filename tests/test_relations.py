"""Plain relations under the default prior, held to how the cases were made and to least squares."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bnpost as bp

pytestmark = pytest.mark.filterwarnings("ignore::bnpost.BnpostWarning")


def assert_holds(estimate, truth, width):
    lower, upper = (estimate.lower, estimate.upper)
    assert lower < truth < upper < lower + width


def line(size=300, noise=1.0, seed=1):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 100, size)
    return pd.DataFrame({"x": x, "y": 2 * x + rng.normal(0, noise, size)})


def shops(count=40, size=800, seed=0):
    rng = np.random.default_rng(seed)
    means, picks = (
        rng.normal(100, 20, count),
        np.append(range(count), rng.integers(count, size=size)),
    )
    return means, pd.DataFrame(
        {"shop": [f"s{k}" for k in picks], "code": 100 + picks, "v": rng.normal(means[picks], 4)}
    )


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.sampled_from([0.01, 1, 30]), st.floats(5, 95))
def test_a_line_is_that_of_least_squares(seed, noise, x):
    table = line(noise=noise, seed=seed)
    fit, mean = stats.linregress(table.x, table.y), bp.learn(table).query("y", given={"x": x}).mean
    error = fit.stderr * np.hypot(table.x.std(ddof=0), x - table.x.mean())
    assert abs(mean.value - fit.intercept - fit.slope * x) < 2 * error
    assert 0.85 < (mean.upper - mean.lower) / (3.92 * error) < 1.8


def test_past_the_cases_a_line_goes_on_with_a_warning_and_more_doubt():
    post = bp.learn(line())
    with pytest.warns(bp.BnpostWarning, match="outside the range"):
        means = [post.query("y", given={"x": x}).mean for x in (50, 150, 400)]
    for mean, x in zip(means, (50, 150, 400), strict=True):
        assert_holds(mean, 2 * x, x / 20)
    assert (np.diff([each.upper - each.lower for each in means]) > 0.3).all()


def test_a_column_that_is_never_negative_stays_so():
    values = bp.learn(line().abs()).predict_values(pd.DataFrame({"x": [-50.0]}), "y")
    assert (values >= 0).all(axis=None)


@pytest.mark.parametrize("graph", [[("x", "y"), ("y", "z")], [("z", "y"), ("y", "x")]])
@pytest.mark.slow
def test_a_sharp_chain_is_answered_whichever_way_it_runs(graph):
    table = line(noise=0.3).assign(
        z=lambda t: t.y + np.random.default_rng(5).normal(0, 0.3, len(t))
    )
    post = bp.fit(graph, table)
    assert_holds(post.query("z", given={"x": 45}).mean, 90, 0.6)
    assert_holds(post.query("x", given={"z": 90}).mean, 45, 0.3)


def test_a_sum_is_exact():
    a, b = np.random.default_rng(0).uniform(0, 100, (2, 400)).round(1)
    post = bp.learn(pd.DataFrame({"a": a, "b": b, "total": a + b}))
    assert post.query("total", given={"a": 60, "b": 60}).mean.value == pytest.approx(120, abs=0.05)
    assert post.query("a", given={"total": 120, "b": 50}).mean.value == pytest.approx(70, abs=0.05)


def test_between_three_doses_the_line_holds():
    dose = np.tile([0, 50, 100], 60)
    post = bp.learn(pd.DataFrame({"dose": dose, "y": np.random.default_rng(1).normal(2 * dose, 5)}))
    for each in (24, 26, 70):
        assert_holds(post.query("y", given={"dose": each}).mean, 2 * each, 8)


def test_a_number_with_two_branches_keeps_both():
    x = np.random.default_rng(0).uniform(-2, 2, 1000)
    post = bp.learn(pd.DataFrame({"x": x, "y": np.random.default_rng(1).normal(x**2, 0.1)}))
    assert post.query("x", given={"y": 2.5}).probability_in(pd.Interval(-0.8, 0.8)).value < 0.05


def test_a_target_that_is_missing_at_the_top_is_not_contradicted():
    table = line(500, 5)
    post = bp.learn(
        table.assign(y=table.y.mask(np.random.default_rng(0).logistic(55, 5, 500) < table.x))
    )
    assert_holds(post.query("y", given={"x": 90}).mean, 180, 20)
    with warnings.catch_warnings(action="error"):
        assert_holds(post.query("y").mean, table.y.mean(), 20)


@pytest.mark.parametrize("column", ["x", "y"])
def test_a_wild_value_is_named_and_moves_nothing(column):
    table = line()
    table.loc[7, column] = 99999
    with pytest.warns(bp.BnpostWarning, match=f"'{column}' has 99,999"):
        post = bp.learn(table)
    mean, lower, upper = post.predict_values(pd.DataFrame({"x": [60]}), "y").iloc[0]
    assert (mean, lower, upper) == pytest.approx((120, 118, 122), abs=0.5)


def test_a_heavy_tail_is_not_wild():
    rng = np.random.default_rng(0)
    post = bp.fit([], pd.DataFrame({"a": rng.lognormal(0, 2, 500), "b": rng.pareto(1.5, 500)}))
    assert not [note for note in post.notes if "mistakes" in note]


def test_a_constant_has_no_links_and_copies_are_named():
    with pytest.warns(bp.BnpostWarning, match="copies of each other: 'feet', 'x'"):
        post = bp.learn(line(100).assign(one=1, feet=lambda t: 3.28 * t.x))
    assert not post.adjacency_probabilities()["one"].any()


@pytest.mark.parametrize(("column", "count"), [("shop", 40), ("shop", 300), ("code", 30)])
def test_each_label_has_its_own_answer(column, count):
    means, table = shops(count, 12 * count)
    rows = table.head(count)
    found = bp.learn(table[[column, "v"]]).predict_values(rows[[column]], "v")["mean"]
    np.testing.assert_allclose(found, table.groupby(column).v.mean()[rows[column]], atol=2)
    assert np.std(found - means) < 1.6


def test_a_new_label_is_named_and_may_be_like_any_other():
    means, table = shops()
    post, rows = bp.learn(table[["shop", "v"]]), pd.DataFrame({"shop": ["s1", "Oslo"]})
    with pytest.warns(bp.BnpostWarning, match="No case had .Oslo. in 'shop'"):
        known, new = post.predict_values(rows, "v").to_numpy()
    assert known[0] == pytest.approx(means[1], abs=3)
    assert new == pytest.approx(means.mean() + np.array([0, -2, 2]) * means.std(), abs=5)
    assert post.predict(rows, "v", bounds=True).loc[1, "upper"].min() > 0.5
    with pytest.raises(bp.BnpostError, match="no state 'Oslo'"):
        post.update(rows.assign(v=100))


def test_many_labels_that_confound_are_adjusted_for():
    _, table = shops(size=1500)
    level = table.groupby("shop").v.transform("mean")
    table = table[["shop", "v"]].assign(
        treated=np.random.default_rng(0).logistic(level / 10 - 10) > 0
    )
    post = bp.learn(table, constraints=bp.Constraints(tiers=[["shop"], ["treated"], ["v"]]))
    assert_holds(post.effect("v", cause="treated").means.iloc[0], 0, 1.5)


def test_a_small_group_far_from_the_rest_keeps_its_mean():
    large = np.arange(400) < 12
    table = pd.DataFrame(
        {
            "firm": np.where(large, "large", "small"),
            "v": np.random.default_rng(0).normal(10 + 90 * large, 2),
        }
    )
    assert_holds(bp.learn(table).query("v", given={"firm": "large"}).mean, 100, 5)


@pytest.mark.slow
def test_a_family_keeps_sixty_parents():
    rng = np.random.default_rng(0)
    x, slopes = pd.DataFrame(rng.normal(size=(1700, 60))).add_prefix("x"), rng.choice([-1, 1], 60)
    post = bp.fit(
        [(name, "y") for name in x], x.assign(y=x @ slopes + rng.normal(size=1700))[:1500]
    )
    # Without any one parent the error would be above 1.
    assert np.std(post.predict_values(x[1500:], "y")["mean"] - x[1500:] @ slopes) < 0.45


def test_a_trend_goes_on():
    t = np.arange(100)
    table = pd.DataFrame({"t": t, "sales": np.random.default_rng(0).normal(100 + 2 * t, 5)})
    found = bp.learn(bp.read_cases(table, time="t")).forecast(8).iloc[-1]
    assert found.tolist() == pytest.approx([314, 304, 324], abs=4)


def test_series_that_drift_together_have_no_effect_on_each_other():
    u, v = 0.05 * np.arange(200) + np.random.default_rng(0).normal(size=(2, 200))
    post = bp.learn(bp.read_cases(pd.DataFrame({"u": u, "v": v}), lags=1))
    assert_holds(post.effect("v", cause="u[t-1]", baseline=4, to=5).means.iloc[0], 0, 0.4)


def test_a_random_walk_spreads_like_the_root_of_time():
    walk = pd.DataFrame({"y": np.random.default_rng(0).normal(size=400).cumsum()})
    found = bp.learn(bp.read_cases(walk, lags=1)).forecast(16)
    np.testing.assert_allclose((found.upper - found.lower).iloc[[0, 15]], [3.92, 15.7], rtol=0.25)


@pytest.mark.parametrize("named", [True, False], ids=["with the month's name", "alone"])
def test_a_season_comes_round(named):
    months = pd.date_range("2015-01-01", periods=102, freq="MS")
    wave = 100 + 30 * np.sin(np.arange(102) * np.pi / 6)
    table = pd.DataFrame({"month": months, "v": np.random.default_rng(0).normal(wave, 3)})
    table = table.assign(name=months.month_name()) if named else table
    found = bp.learn(bp.read_cases(table[:96], time="month")).forecast(6)
    np.testing.assert_allclose(found["mean"], wave[96:], atol=3.5)


@pytest.mark.parametrize("prior", [bp.Regression(), bp.BGe()], ids=["regression", "BGe"])
def test_an_effect_at_a_lag_counts_the_steps_between(prior):
    x, y = np.random.default_rng(0).normal(size=(2, 1000))
    for t in range(3, 1000):
        y[t] += 0.5 * y[t - 1] + x[t - 1] - 0.8 * x[t - 3]
    graph = [("y[t-1]", "y"), ("x[t-1]", "y"), ("x[t-3]", "y")]
    post = bp.fit(graph, bp.read_cases(pd.DataFrame({"x": x, "y": y}), lags=3), prior=prior)
    for lag, truth in enumerate((1, 0.5, -0.55), 1):
        effect = post.effect("y", cause=f"x[t-{lag}]", baseline=0, to=1)
        assert effect.means["effect"].iloc[0] == pytest.approx(truth, abs=0.1)
        assert effect.no_path == 0


@pytest.mark.parametrize(
    "prior",
    [bp.BGe(alpha_mu=0.01), pytest.param(bp.Regression(), marks=pytest.mark.slow)],
    ids=["BGe", "regression"],
)
def test_imputation_keeps_a_tight_relation_tight(prior):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 600))
    table = pd.DataFrame({"x": x, "y": 0.99 * x + 0.141 * noise}).mask(rng.random((600, 2)) < 0.4)
    low, high = (
        bp.fit([("x", "y")], table, prior=prior).query("y", given={"x": 0}).prediction_interval()
    )
    assert (high - low) / 3.92 == pytest.approx(0.141, rel=0.12)


def test_one_odd_row_gets_no_wild_prediction_under_a_logarithm():
    rng = np.random.default_rng(0)
    size = rng.normal(size=400)
    table = pd.DataFrame({name: size + rng.normal(0, 0.2, 400) for name in "abc"})
    table["y"] = np.exp(np.tanh(size) + rng.normal(0, 0.3, 400))
    post = bp.fit([(name, "y") for name in "abc"], table)
    found = post.predict_values(pd.DataFrame({"a": [0.0], "b": [0.0], "c": [20.0]}), "y").iloc[0]
    assert found["mean"] < 3 * table.y.max()
    assert found.lower < 1 < found.upper


def test_a_blank_that_is_filled_now_with_a_heap_and_now_not():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300)})
    table["y"] = (rng.random(300) < 0.5) * rng.lognormal(size=300)
    table.loc[0, "y"] = np.nan
    mean = bp.fit([("x", "y")], table).query("y").mean
    assert mean.lower < table.y.mean() < mean.upper


def test_a_count_with_many_values_is_no_set_of_codes():
    rng = np.random.default_rng(0)
    count = rng.integers(1, 1200, 6000)
    rain = (count < 60) * rng.exponential(5, 6000) + rng.normal(0, 0.3, 6000)
    effects = rng.normal(size=1200)[count] + rng.normal(size=6000)
    cases = bp.read_cases(pd.DataFrame({"count": count, "rain": rain, "coded": effects}))
    gains = bp.Regression().local_models(cases).screen.by_level[cases.domain.id("count")]
    assert gains[cases.domain.id("rain")] == 0 < gains[cases.domain.id("coded")]
