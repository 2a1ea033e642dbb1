"""The compiled parts of a drawn regression, held to SciPy and to plain sums."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from bnpost.models.local import Steps
from bnpost.models.regression import kernels
from bnpost.models.regression.noise import Noise, Spread
from bnpost.models.regression.response import Measure, States

seeds = st.integers(0, 2**32)
quick = settings(max_examples=10, deadline=None, derandomize=True)


@quick
@given(seeds, st.integers(1, 300))
def test_predictors_are_the_sums_of_their_terms(seed, points):
    rng, widths = np.random.default_rng(seed), np.array([11, 4, 1])
    inputs = rng.normal(size=(6, 3, points)).astype(np.float32)
    left, right = rng.integers(6, size=(2, 11))
    terms, found = rng.normal(size=(3, 16)).astype(np.float32), np.empty((3, 3, points), np.float32)
    kernels.predictors(inputs, left, right, widths, terms, found)
    for j, own in enumerate(np.split(terms, widths.cumsum()[:-1], axis=1)):
        features = (inputs[left] * inputs[right])[: widths[j]]
        np.testing.assert_allclose(found[:, j], np.einsum("df,fdp->dp", own, features), atol=1e-4)


@quick
@given(seeds, st.sampled_from([2, 5, 14]), st.booleans())
def test_shares_are_a_softmax_and_the_misses_its_gradient(seed, size, ordered):
    rng = np.random.default_rng(seed)
    states = States.of(np.arange(size, dtype=float), rng.uniform(5, 50, size), ordered)
    tilts = rng.normal(size=(2, states.functions, 200)).astype(np.float32)
    psi = states.psi if len(states.psi) else np.eye(size)
    shares = special.softmax(psi.T @ tilts + states.offset[:, None], axis=1)
    np.testing.assert_allclose(states.shares(tilts), shares, atol=1e-6)
    cells, weights = rng.integers(size, size=200), rng.uniform(0.5, 2, 200)
    logs, misses = np.zeros(2), np.zeros(tilts.shape, np.float32)
    kernels.likelihood(states.at(tilts, None), cells, weights, logs, misses)
    np.testing.assert_allclose(logs, np.log(shares[:, cells, range(200)]) @ weights, rtol=1e-3)
    np.testing.assert_allclose(misses, psi @ (np.eye(size)[cells].T - shares) * weights, atol=1e-4)


def spread(rng, tilted):
    """Skewed noise, a heap at zero and two rows. Also return the first row's fine quantiles."""
    knots = np.append(0, np.sort(rng.uniform(1, 60, 500)))
    measure = Measure.of(knots, np.append(0.3, np.full(500, 0.7 / 500)), 1000.0)
    noise = Noise.of(stats.zscore(rng.gamma(3, size=800)), np.ones(800), 1, rng).pooled()
    heights = rng.uniform(0.2, 2, (1, len(measure.limits) + 1, 2, 1)) if tilted else None
    g, mean = measure.transformations[0], np.array([0.5, 0.2]).reshape(1, 2, 1)
    shares = np.array([0.25, 0.75]).reshape(1, 2, 1, 1)
    scores = special.ndtri((np.arange(200_000) + 0.5) / 200_000)
    values = g.inverse(0.5 + 0.4 * noise(scores[None], 1)[0])
    weights = heights[0, measure.limits.searchsorted(values), 0, 0] if tilted else np.ones(200_000)
    local = Spread(measure, g, noise, mean, 0.4 + 0 * mean, shares, heights)
    return local, np.append(0, values), np.append(0.25, 0.75 * weights / weights.sum())


@pytest.mark.parametrize("tilted", [False, True])
def test_a_number_has_the_probabilities_and_samples_of_its_quantiles(tilted):
    local, values, masses = spread(np.random.default_rng(0), tilted)
    limits = np.array([0.5, 33.0, 38.5, 47.0])
    expected = np.bincount(limits.searchsorted(values), masses)
    np.testing.assert_allclose(
        local.between(limits[:, None, None])[0, :, 0, 0], expected, atol=1e-4
    )
    own = local.between(np.array([33.0, 10.0]).reshape(1, 2, 1))[0, 0, 0, 0]
    assert own == pytest.approx(expected[:2].sum(), abs=1e-4)
    assert local.expected()[0, 0, 0] == pytest.approx(values @ masses, rel=0.005)
    likelihood = np.array([1, 0, 0.5, 1, 0.0])
    scores = special.ndtri((np.arange(5000) + 0.5) / 5000).reshape(1, 1, -1)
    drawn, logs = local.sample(scores, Steps(limits, likelihood.reshape(-1, 1, 1)))
    total = expected @ likelihood
    assert np.exp(logs[0, 0, 0]) == pytest.approx(total, abs=1e-4)
    kept = masses * likelihood[limits.searchsorted(values)] / total
    assert stats.wasserstein_distance(drawn[0, 0], values, None, kept) < 0.02


def test_a_range_far_in_the_tail_keeps_its_digits():
    knots = np.linspace(-50, 50, 999)
    measure = Measure.of(knots, np.full(999, 1 / 999), 999.0)
    g, one = measure.transformations[0], np.ones((1, 1, 1))
    local = Spread(measure, g, Noise.normal(), g(0 * one), g(one) - g(0 * one), one[None])
    drawn, logs = local.sample(0 * one, Steps(np.array([25.0]), np.array([0, 1.0])[:, None, None]))
    assert logs.item() == pytest.approx(stats.norm.logsf(25), abs=1e-4)
    assert drawn.item() == pytest.approx(stats.truncnorm(25, np.inf).median(), abs=1e-4)
