"""Questions about exact relations, which leave a plain sampler with one sample of any weight."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import bnpost as bp
from bnpost.models.ancestral import Placed, even_scores, weighted
from bnpost.models.local import Inputs
from bnpost.models.regression.design import Plan

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bnpost.BnpostWarning")]
A, B = np.random.default_rng(0).normal(50, 10, (2, 400)).round(2)
relations = pytest.mark.parametrize("relation", [np.add, np.multiply])
# The last variable is the exact function of the others.
orders = pytest.mark.parametrize("order", ["abc", "bca", "cab"])


@cache
def fitted(relation, order):
    first, second, last = order
    frame = pd.DataFrame({"a": A, "b": B, "c": relation(A, B)})
    return bp.fit([(first, second), (first, last), (second, last)], frame, prior=bp.Regression())


def assert_like_regression(mean, x, y, at):
    """Hold a mean and its interval to those of a parabola fitted by least squares."""
    coefficients, covariance = np.polyfit(x - at, y, 2, cov=True)
    error = np.sqrt(covariance[-1, -1])
    assert mean.value == pytest.approx(coefficients[-1], abs=2 * error)
    assert 2 * error < mean.upper - mean.lower < 9 * error


@relations
@orders
def test_one_finding_leaves_the_doubt_of_a_regression_on_it(relation, order):
    post, c, seen = fitted(relation, order), relation(A, B), relation(60, 60)
    assert_like_regression(post.query("b", given={"a": 60}).mean, A, B, 60)
    assert_like_regression(post.query("c", given={"a": 60}).mean, A, c, 60)
    assert_like_regression(post.query("a", given={"c": seen}).mean, c, A, seen)


@relations
@orders
def test_two_findings_fix_the_third(relation, order):
    mean = fitted(relation, order).query("b", given={"a": 60, "c": relation(60, 45)}).mean
    assert [mean.value, mean.lower, mean.upper] == pytest.approx([45] * 3, abs=0.2)


def test_rows_with_different_blanks_keep_their_samples_and_their_density():
    post = fitted(np.add, "abc")
    network, c = post._model.networks(False).networks()[0], post._domain.id("c")
    rows = np.full((3, 3), np.nan)
    rows[c, :2], rows[post._domain.id("a"), 2] = (100, 120), 60
    scores = even_scores(3, 256, np.random.default_rng(0))
    found = weighted(network, Placed.of_rows(rows, frozenset()), network.dag.order, scores)
    assert (found.effective() > 0.2).all()
    expected = norm.logpdf((np.array([100, 120]) - (A + B).mean()) / (A + B).std())
    assert found.log_evidence().mean(axis=0)[:2] == pytest.approx(expected, abs=0.25)


def test_a_ratio_of_near_copies_has_about_the_doubt_of_its_own_mean():
    rng = np.random.default_rng(0)
    width = rng.lognormal(1.7, 0.2, 3000)
    height = width * rng.normal(0.62, 0.01, 3000)
    length = width * rng.normal(1, 0.005, 3000)
    ratio = 200 * height / (width + length) + rng.normal(0, 0.3, 3000)
    frame = pd.DataFrame({"width": width, "height": height, "length": length, "ratio": ratio})
    edges = [("width", "height"), ("width", "length"), *((v, "ratio") for v in frame.columns[:3])]
    mean = bp.fit(edges, frame).query("ratio").mean
    assert mean.lower < ratio.mean() < mean.upper
    assert mean.upper - mean.lower < 1.5 * 3.92 * frame["ratio"].sem()


def test_states_that_a_number_separates_keep_their_shares():
    rng = np.random.default_rng(0)
    plan = rng.choice(5, 20_000, p=[0.55, 0.2, 0.07, 0.13, 0.05])
    limit = np.array([0, 8.0, 7.4, 6.9, 6.7])[plan] - (plan > 0) * rng.integers(8, size=20_000) / 40
    frame = pd.DataFrame({"limit": limit, "plan": np.array([0, 25, 50, 95, 100])[plan]})
    table = bp.fit([("limit", "plan")], frame).query("plan").table
    shares = frame["plan"].value_counts(normalize=True)
    assert table["probability"].to_dict() == pytest.approx(shares.to_dict(), abs=0.01)
    assert (table["upper"] - table["lower"]).max() < 0.04


def test_one_odd_completion_does_not_upset_a_copy():
    rng = np.random.default_rng(0)
    kind = rng.choice(list("uy"), 700, p=[0.75, 0.25]).astype(object)
    kind[:2] = "l"
    frame = pd.DataFrame({"copy": kind, "kind": kind, "x": rng.lognormal(size=700)})
    frame.loc[2:7, ["copy", "kind"]] = None
    models = bp.Regression().local_models(bp.read_cases(frame))
    filled = np.ones((16, 12))
    filled[0, 6:9] = 2  # In the first completion three cases of kind "y" have "u" in the copy.
    fit = models.using(models.observed.completed(filled)).finished(Plan(0, (1,), (2,), "network"))
    at = Inputs({1: np.full((1, 1, 1), 2.0), 2: np.ones((1, 1, 1))})
    assert fit.draws(np.zeros(16, int), rng).given(at).shares[:, 2].mean() > 0.85
