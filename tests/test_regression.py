"""bp.Regression(): its evidence, its structures, and what it refuses."""

import brute
import numpy as np
import pandas as pd
import pytest
from examples import car_table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import bnpost as bp
from bnpost.models.local import Inputs
from bnpost.models.regression.design import Design
from bnpost.models.regression.terms import Child

pytestmark = pytest.mark.filterwarnings("ignore::bnpost.BnpostWarning")

PRIOR = bp.Regression()


def family(frame, child, parents):
    """Return one family's models and fit."""
    cases = bp.read_cases(frame)
    models = PRIOR.local_models(cases)
    return models, models.fit(models.family(cases.domain.id(child), map(cases.domain.id, parents)))


def log_likelihood(models, fit, child, draws):
    """Evaluate draws of the coefficients as answers do, with none of the code that fits them."""
    at = Inputs({v: each.reshape(1, -1, 1) for v, each in enumerate(models.observed.values)})
    local = fit.assembled(draws, len(draws)).given(at)
    return local.log_density(at.values[child])[..., 0] @ models.observed.weights


@pytest.mark.parametrize("states", [2, 4, 14], ids=["two", "four", "each with its own block"])
@pytest.mark.parametrize("shops", [3, 20], ids=["as columns", "absorbed"])
def test_a_fit_to_states_is_at_the_mode_and_has_the_curvature_there(states, shops):
    rng = np.random.default_rng(0)
    x, shop = rng.normal(size=600), rng.integers(shops, size=600)
    y = pd.qcut(x + shop % 3 + rng.logistic(size=600), states, labels=False)
    frame = pd.DataFrame({"x": x, "shop": shop.astype(str), "y": y.astype(str)})
    models, fit = family(frame.assign(shop="s" + frame.shop, y="y" + frame.y), "y", ["x", "shop"])
    normal, z = fit.fit.normal, rng.normal(size=(20, *fit.fit.normal.mode.shape))
    z /= np.linalg.norm(z, axis=(1, 2), keepdims=True)

    def height(draws):
        return log_likelihood(models, fit, 2, draws) - (normal.precision * draws**2).sum((1, 2)) / 2

    ahead, behind = (height(normal.mode + side * fit.fit.coloured(z)) for side in (1, -1))
    assert np.abs(ahead - behind).max() < 0.3
    bend = 2 * height(normal.mode[np.newaxis]) - ahead - behind
    np.testing.assert_allclose(bend, 1, atol=0.15)


@pytest.mark.parametrize("shops", [3, 40], ids=["as columns", "absorbed"])
def test_a_fit_to_a_number_is_ridge_regression_with_its_scales(shops):
    rng = np.random.default_rng(0)
    x, shop = rng.normal(size=300), rng.integers(shops, size=300)
    y = np.sin(x) + shop % 3 + rng.normal(size=300)
    _, fit = family(
        pd.DataFrame({"x": x, "shop": [f"s{k}" for k in shop], "y": y}), "y", ["x", "shop"]
    )
    problem, normal = fit.mean.problem, fit.mean.normal
    design = (problem.inputs[problem.left] * problem.inputs[problem.right])[: problem.widths[0]].T
    if len(problem.levels):
        design = np.hstack([design, np.eye(normal.own.shape[1])[problem.levels]])
    covariance = np.linalg.inv(design.T @ design / fit.variance + np.diag(normal.precision[0]))
    np.testing.assert_allclose(
        normal.mode[0], covariance @ design.T @ fit.response / fit.variance, atol=1e-4
    )
    root = fit.mean.coloured(np.eye(len(covariance))[:, np.newaxis])[:, 0]
    np.testing.assert_allclose(root.T @ root, covariance, atol=1e-5)


@pytest.mark.parametrize(("size", "slope"), [(15, 1), (60, 0), (60, 2)])
def test_the_evidence_is_the_likelihood_averaged_over_the_prior(size, slope):
    rng = np.random.default_rng(size)
    x = rng.normal(size=size)
    frame = pd.DataFrame({"x": x, "y": np.where(rng.logistic(slope * x) > 0, "yes", "no")})
    models, fit = family(frame, "y", ["x"])
    scales = Design.of(models.columns, models.family(1, [0])).laid_out(Child("labels", 1), 1)[1]
    logs = stats.hypsecant(scales.centres, 2).rvs((40_000, len(scales.centres)), random_state=rng)
    variances = scales.relative * (scales.floors + np.exp(2 * logs.clip(None, 9)))[:, scales.groups]
    found = log_likelihood(models, fit, 1, rng.normal(0, np.sqrt(variances))[:, np.newaxis])
    assert fit.evidence == pytest.approx(special.logsumexp(found) - np.log(len(found)), abs=1)


@pytest.mark.slow
def test_the_exact_posterior_is_the_sum_over_all_graphs_and_the_sampler_agrees():
    frame = car_table(40)[["Sold", "Tax", "Thrift"]]
    graphs = brute.all_dags(tuple(frame))
    shares = bp.compare(dict(enumerate(map(list, graphs))), frame, prior=PRIOR)["probability"]
    wanted = pd.DataFrame(0.0, frame.columns, frame.columns)
    for k, graph in enumerate(graphs):
        for a, b in graph:
            wanted.loc[a, b] += shares[k]
            wanted.loc[b, a] += shares[k]
    for method, error in (("exact", 1e-6), ("mcmc", 0.05)):
        links = bp.learn(frame, prior=PRIOR, method=method).adjacency_probabilities()
        np.testing.assert_allclose(links.loc[wanted.index, wanted.columns], wanted, atol=error)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.floats(1e-6, 1e6), st.floats(-100, 100), st.integers(0, 99))
def test_neither_units_nor_the_order_of_rows_and_columns_change_the_evidence(unit, shift, seed):
    frame, edges = car_table(80), [("Make", "Weight"), ("Weight", "Tax"), ("Tax", "Sold")]
    other = frame.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    other["Weight"] = (other["Weight"] + shift) * unit
    first, second = (bp.log_evidence(edges, each, prior=PRIOR) for each in (frame, other))
    assert first == pytest.approx(second, abs=1e-3)


def test_order_is_used():
    rng = np.random.default_rng(0)
    level = rng.integers(8, size=300)
    names = list("hcafbgde")
    frame = pd.DataFrame({"x": np.array(names)[level], "y": rng.logistic(level / 4 - 1) > 0})
    ordered = bp.read_cases(frame, states={"x": names}, ordered=["x"])

    def gain(cases):
        return np.subtract(*(bp.log_evidence(e, cases, prior=PRIOR) for e in ([("x", "y")], [])))

    assert gain(ordered) > gain(frame) + 1


def curved(size=400):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, size)
    y = x**2 + rng.normal(0, 0.4, size)
    return pd.DataFrame({"x": x, "y": y, "z": np.sin(1.5 * y) + rng.normal(0, 0.3, size)})


@pytest.mark.slow
def test_the_shape_of_a_curve_gives_no_direction():
    frame = curved()[["x", "y"]]
    forward, back = (bp.log_evidence([e], frame, prior=PRIOR) for e in (("x", "y"), ("y", "x")))
    assert abs(forward - back) > 5
    post = bp.learn(frame, prior=PRIOR)
    edges = post.edge_probabilities()
    assert (edges.loc["x", "y"], edges.loc["y", "x"]) == pytest.approx((0.5, 0.5), abs=0.05)
    assert post.effect("y", cause="x").no_path == pytest.approx(0.5, abs=0.05)
    assert any("shape" in note for note in post.notes)


@pytest.mark.slow
def test_a_curved_chain_gives_no_direction():
    edges = bp.learn(curved(), prior=PRIOR).edge_probabilities()
    for a, b in ("xy", "yz"):
        assert edges.loc[a, b] + edges.loc[b, a] > 0.99
        assert 0.25 < edges.loc[a, b] < 0.75


@pytest.mark.slow
def test_a_collider_a_constraint_and_an_experiment_each_give_a_direction():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 500))
    frame = pd.DataFrame({"a": a, "b": b, "c": a + b + noise / 2})
    assert bp.learn(frame, prior=PRIOR).edge_probabilities().loc["a", "c"] > 0.75
    pair = frame[["a", "c"]]
    told = bp.learn(pair, prior=PRIOR, constraints=bp.Constraints(roots=["c"]))
    assert told.edge_probabilities().loc["c", "a"] > 0.99
    both = pd.concat([pair, pd.DataFrame({"a": b, "c": 1.5 * noise, "set": "c"})])
    tried = bp.learn(bp.read_cases(both, interventions="set"), prior=PRIOR)
    assert tried.edge_probabilities().loc["a", "c"] > 0.99


@pytest.mark.slow
@pytest.mark.parametrize("levels", [2, 4, None])
def test_independent_columns_get_few_links(levels):
    rng = np.random.default_rng(0)
    values = rng.integers(levels, size=(1000, 4)) if levels else rng.normal(size=(1000, 4))
    post = bp.learn(pd.DataFrame(values, columns=list("abcd")), prior=PRIOR)
    links = post.adjacency_probabilities().to_numpy()[np.triu_indices(4, 1)]
    assert links.mean() < 0.3
    assert links.max() < 0.9


@pytest.mark.slow
def test_strength_is_the_partial_correlation_and_a_sign_needs_an_order():
    rng = np.random.default_rng(0)
    a, b, noise, more = rng.normal(size=(4, 1500))
    label = np.where(a + more > 0, "p", "q")
    frame = pd.DataFrame({"a": a, "b": b, "c": a - 0.4 * b + noise, "u": b**2 + more, "k": label})
    graph = [("a", "c"), ("b", "c"), ("b", "u"), ("a", "k")]
    edges = bp.fit(graph, frame, prior=PRIOR).edges().set_index(["parent", "child"]).loc[graph]
    assert edges["sign"].tolist() == [1, -1, 0, 0]
    wanted = [stats.pearsonr(each, each + noise).statistic for each in (a, -0.4 * b)]
    np.testing.assert_allclose(edges["strength"][:2], wanted, atol=0.04)


def test_the_joint_level_of_discrete_parents_has_an_effect_of_its_own():
    a, b, c = np.random.default_rng(0).integers(2, size=(3, 400))
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "odd": a ^ b ^ c})
    post = bp.fit([(each, "odd") for each in "abc"], frame, prior=PRIOR)
    assert post.query("odd", given={"a": 1, "b": 0, "c": 0}).probability[1] > 0.97


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bp.read_cases(car_table(), hidden={"H": 2}), "hidden variable.*BDeu"),
        (lambda: pd.DataFrame(np.eye(301, dtype=bool)).add_prefix("v"), "limits.*300 variables"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(bp.BnpostError, match=message):
        bp.learn(make(), prior=PRIOR)


@pytest.mark.slow
def test_a_links_strength_among_many_rows_is_the_partial_correlation():
    x, noise, more = np.random.default_rng(0).standard_normal((3, 15_000))
    frame = pd.DataFrame({"x": x, "y": 0.75 * x + noise, "z": more}).sort_values("y")
    edges = bp.fit([("x", "y"), ("z", "y")], frame).edges().set_index("parent")
    assert edges["strength"].to_dict() == pytest.approx({"x": 0.6, "z": 0}, abs=0.04)
