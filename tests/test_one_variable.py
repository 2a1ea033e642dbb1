import dataclasses
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy import integrate, stats

import bnpost as bp

quick = settings(derandomize=True, deadline=None, max_examples=25)
alphas = st.floats(0.05, 200)
counts = st.integers(0, 500)


def beta_density(a, b):
    return bp.Density(lambda t: t ** (a - 1) * (1 - t) ** (b - 1))


def twice(a, b):
    return bp.BetaMixture([bp.Beta(a, b), bp.Beta(a, b)], weights=[1, 3])


@pytest.mark.parametrize("make", [bp.Beta, twice, beta_density])
@pytest.mark.parametrize(("a", "b"), [(5, 5), (1, 1), (0.5, 0.5), (0.02, 3), (2.5, 0.05)])
@pytest.mark.parametrize(("s", "f"), [(0, 0), (65, 35), (650_000, 350_000), (10**6, 0), (0, 7)])
def test_every_belief_about_a_chance_equals_scipy(make, a, b, s, f):
    prior, truth = make(a, b), stats.beta(a + s, b + f)
    after = prior.update(successes=s, failures=f)
    assert after.mean == approx(truth.mean(), rel=1e-8)
    assert after.variance == approx(truth.var(), rel=1e-5, abs=0)
    assert after.interval(0.9) == approx(truth.interval(0.9), rel=1e-6, abs=0)
    points = [-1, 0.3, truth.mean(), 2]
    assert after.pdf(points) == approx(truth.pdf(points), rel=1e-6)
    assert after.predict(6).to_numpy() == approx(stats.betabinom(6, a + s, b + f).pmf(range(7)))
    in_any_order = stats.betabinom(s + f, a, b).logpmf(s)
    orders = math.lgamma(s + f + 1) - math.lgamma(s + 1) - math.lgamma(f + 1)
    assert prior.log_evidence(successes=s, failures=f) == approx(in_any_order - orders, abs=1e-6)


@quick
@given(alphas, alphas, counts, counts, counts)
def test_evidence_in_batches_is_evidence_all_at_once(a, b, s, f, more):
    for prior in (bp.Beta(a, b), bp.BetaMixture([bp.Beta(a, b), bp.Beta(b, 1)])):
        first = prior.log_evidence(successes=s, failures=f)
        second = prior.update(successes=s, failures=f).log_evidence(successes=more)
        assert first + second == approx(
            prior.log_evidence(successes=s + more, failures=f), abs=1e-8
        )


def test_a_mixture_equals_the_integral_of_its_density():
    mixture = bp.BetaMixture([bp.Beta(20, 1), bp.Beta(1, 20), bp.Beta(2, 2)], [0.4, 0.4, 0.2])
    seen = {"successes": 3, "failures": 1}
    closed, integrated = mixture.update(**seen), bp.Density(mixture.pdf).update(**seen)
    assert closed.components == (bp.Beta(23, 2), bp.Beta(4, 21), bp.Beta(5, 3))
    assert (closed.mean, closed.variance) == approx((integrated.mean, integrated.variance))
    assert closed.interval() == approx(integrated.interval())
    evidence, _ = integrate.quad(lambda t: t**3 * (1 - t) * mixture.pdf(t), 0, 1)
    assert mixture.log_evidence(**seen) == approx(math.log(evidence))


def test_a_component_that_was_all_but_ruled_out_can_come_back():
    mixture = bp.BetaMixture([bp.Beta(5000, 1), bp.Beta(1, 5000)])
    heads = mixture.update(successes=5000)
    assert heads.weights[1] == 0
    assert heads.update(failures=5000).weights == approx((0.5, 0.5))


def test_a_million_tosses_pile_up_at_the_edge_of_a_prior_that_excludes_them():
    prior = bp.Density(lambda t: 0.41 < t < 0.6123)
    assert (prior.mean, prior.variance) == approx((0.51115, 0.2023**2 / 12))
    after = prior.update(successes=10**6)
    assert 0.6123 - after.mean == approx(0.6123 / (10**6 + 2), rel=1e-4)


def test_a_log_density_reaches_where_the_density_underflows():
    prior = bp.Density(lambda t: 1999 * math.log(t * (1 - t)), log=True)
    seen = {"successes": 10_000, "failures": 990_000}
    assert prior.update(**seen).mean == approx(bp.Beta(2000, 2000).update(**seen).mean)


def test_the_classical_estimate_is_the_share_with_scipys_exact_interval():
    table = bp.Beta(2, 3).estimates(successes=7, failures=13, level=0.9)
    assert list(table.loc["classical"]) == approx(
        [0.35, *stats.binomtest(7, 20).proportion_ci(0.9)]
    )
    assert list(table.loc["bayesian"]) == approx([9 / 25, *stats.beta(9, 16).interval(0.9)])
    assert list(bp.Beta(1, 1).estimates().loc["classical"]) == approx([np.nan, 0, 1], nan_ok=True)


@quick
@given(st.lists(st.tuples(alphas, counts), min_size=2, max_size=6))
def test_dirichlet_equals_scipy(cells):
    alpha, n = np.array(cells).T
    n[0] += 1
    prior = bp.Dirichlet(dict(enumerate(alpha)))
    after, truth = prior.update(pd.Series(n)), stats.dirichlet(alpha + n)
    assert after.mean.to_numpy() == approx(truth.mean())
    assert after.variance.to_numpy() == approx(truth.var())
    assert tuple(after.interval(0.8).loc[1]) == approx(after.marginal(1).interval(0.8))
    assert after.marginal(1).variance == approx(truth.var()[1])
    orders = math.lgamma(n.sum() + 1) - sum(math.lgamma(each + 1) for each in n)
    in_any_order = stats.dirichlet_multinomial(alpha, n.sum()).logpmf(n)
    assert prior.log_evidence(dict(enumerate(n))) == approx(in_any_order - orders, abs=1e-8)
    table = prior.estimates(dict(enumerate(n)))
    assert table["classical", "estimate"].to_numpy() == approx(n / n.sum())
    assert table["bayesian", "estimate"].to_numpy() == approx(truth.mean())


def test_beliefs_do_not_change():
    given_alpha = {"a": 1, ("b", 2): 1}
    die = bp.Dirichlet(given_alpha)
    given_alpha["a"] = 9
    alpha = die.alpha
    alpha["a"] = 9
    assert {die} == {bp.Dirichlet({("b", 2): 1, "a": 1})}
    with pytest.raises(dataclasses.FrozenInstanceError):
        bp.Beta(1, 1).alpha = 2


def test_bayes_rule_matches_by_name_and_does_not_underflow():
    after = bp.bayes_rule({"a": 1e-200, "b": 1, "c": 3e-200}, {"c": 1e-200, "b": 0, "a": 1e-200})
    assert after.to_dict() == approx({"a": 0.25, "b": 0, "c": 0.75})
    with pytest.warns(bp.BnpostWarning, match="sums to 4"):
        assert bp.bayes_rule({"a": 1, "b": 3}, {"a": 1, "b": 1})["b"] == approx(0.75)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bp.bayes_rule({"spy": 1}, {"spi": 1}), "Did you mean 'spy'"),
        (lambda: bp.bayes_rule({"a": 0.5, "b": 0.5}, {"a": 1}), "no value for 'b'"),
        (lambda: bp.bayes_rule({"a": 1, "b": 0}, {"a": 0, "b": 1}), "impossible"),
        (lambda: bp.bayes_rule([0.5, 0.5], [1, 1]), "must be a dict"),
        (lambda: bp.Beta(0, 1), "alpha must be above zero"),
        (lambda: bp.Beta(1, 1).update(failures=-1), "failures"),
        (lambda: bp.Beta(1, 1).interval(95), "level"),
        (lambda: bp.Beta(1, 1).pdf("half"), "theta"),
        (lambda: bp.Beta(1, 1).predict(10**9), "at most"),
        (lambda: bp.BetaMixture([(1, 1)]), "list of Betas"),
        (lambda: bp.BetaMixture([bp.Beta(1, 1)], [1, 2]), "one for each"),
        (lambda: bp.Density(3), "function"),
        (lambda: bp.Density(lambda t: t - 0.5), "zero or more"),
        (lambda: bp.Density(lambda t: None), "gives None"),
        (lambda: bp.Density(lambda t: 0), "zero everywhere"),
        (lambda: bp.Density(lambda t: 1 / (1 - t)), "infinite mass near θ = 1"),
        (lambda: bp.Dirichlet({"a": 1}), "two outcomes"),
        (lambda: bp.Dirichlet(pd.Series([1, 1], ["a", "a"])), "'a' twice"),
        (lambda: bp.Dirichlet({"red": 1, "b": 1}).update({"Red": 1}), "Did you mean 'red'"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(bp.BnpostError, match=message):
        call()
