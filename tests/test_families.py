"""Hold every prior to the protocol of `bnpost.models.protocol`."""

import itertools
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bnpost as bp
from bnpost.core.graph import padded
from bnpost.core.knowledge import DagPrior
from bnpost.models.local import Inputs, Steps
from bnpost.models.priors import PRIORS
from bnpost.models.tables.model import _LocalTables

pytestmark = pytest.mark.filterwarnings("ignore::bnpost.BnpostWarning")

NAMES = "ABC"
FAMILIES = [
    (child, parents)
    for child in range(3)
    for count in range(3)
    for parents in itertools.combinations([v for v in range(3) if v != child], count)
]


def numbers(size=240):
    """A and B are dependent, and C stands apart."""
    a, noise, c = np.random.default_rng(0).normal(size=(3, size))
    return pd.DataFrame({"A": a, "B": a + noise, "C": c})


def levels():
    return numbers().apply(lambda column: pd.cut(column, [-9, -0.5, 0.5, 9], labels=list("xyz")))


def expert():
    states = {name: list("xyz") for name in NAMES}
    return bp.Network(states, {}, {name: [0.2, 0.3, 0.5] for name in NAMES})


EXAMPLES = {
    "BDeu": (lambda: bp.BDeu(2), levels),
    "K2": (bp.K2, levels),
    "BDe": (lambda: bp.BDe(expert(), 4), levels),
    "Regression on levels": (bp.Regression, levels),
    "Regression on numbers": (bp.Regression, numbers),
    "BGe": (bp.BGe, numbers),
}


@pytest.fixture(scope="module", params=EXAMPLES)
def example(request):
    return made(request.param)


@cache
def made(name):
    prior, frame = (make() for make in EXAMPLES[name])
    return prior, frame, bp.read_cases(frame)


def test_every_prior_has_an_example():
    assert {type(make()) for make, _ in EXAMPLES.values()} == set(PRIORS)


def test_every_way_of_scoring_a_family_agrees(example):
    prior, _, cases = example
    alone = {family: prior.score(cases).family(*family) for family in FAMILIES}
    np.testing.assert_allclose(prior.score(cases).batch(*padded(FAMILIES)), list(alone.values()))

    added = prior.score(cases).additions(*padded(FAMILIES))
    for (child, parents), row in zip(FAMILIES, added, strict=True):
        wanted = [alone.get((child, tuple(sorted((*parents, v)))), -np.inf) for v in range(3)]
        np.testing.assert_allclose(row, wanted)

    table = np.zeros((3, 4))
    prior.score(cases).add_all(table, DagPrior.free(3))
    np.testing.assert_allclose(table.ravel(), list(alone.values()))
    assert 0 < prior.score(cases).seconds_for_all(DagPrior.free(3)) < 5


def test_the_evidence_finds_the_link_and_no_other(example):
    prior, _, cases = example
    score = prior.score(cases)
    assert score.family(1, (0,)) > score.family(1, ()) + 20
    assert score.family(2, (0,)) < score.family(2, ())


def test_a_row_that_set_a_variable_is_left_out_of_its_own_score(example):
    prior, frame, _ = example
    # B is shuffled in the added rows, so they would weaken its link if they counted.
    shuffled = frame.assign(B=frame["B"].sample(frac=1, random_state=0).to_numpy(), set="B")
    both = pd.concat([frame, shuffled])

    def gain(cases):
        return prior.score(cases).family(1, (0,)) - prior.score(cases).family(1, ())

    marked = gain(bp.read_cases(both, interventions="set"))
    assert marked == pytest.approx(gain(bp.read_cases(frame)), rel=0.1)
    assert gain(bp.read_cases(both, ignore=["set"])) < 0.7 * marked


def test_samples_densities_and_shares_come_from_one_distribution(example):
    prior, _, cases = example
    models = local_models(prior, cases)
    parent, child = models.observed.supports[:2]
    drawn = models.posterior(1, (0,)).draws(np.zeros(3, int), np.random.default_rng(0))
    at = Inputs({0: parent.quantile(np.full((1, 1, 1), 0.8))})
    local, limits = drawn.given(at), limits_of(child)
    shares = local.between(limits)[..., 0, 0]
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-5)
    assert not np.allclose(shares[0], shares[2])
    third = drawn.take(np.array([2])).given(at).between(limits)
    np.testing.assert_allclose(third[0, :, 0, 0], shares[2], rtol=1e-5)

    values, _ = local.sample(stats.norm.ppf((np.arange(4000) + 0.5) / 4000).reshape(1, 1, -1))
    for each, wanted in zip(limits.ravel().searchsorted(values[:, 0]), shares, strict=True):
        np.testing.assert_allclose(np.bincount(each, minlength=3) / 4000, wanted, atol=1e-3)
    np.testing.assert_allclose(local.expected()[:, 0, 0], values.mean(axis=(1, 2)), atol=0.01)

    if child.continuous:
        grid = np.linspace(*limits.ravel(), 2001)
        density = np.exp(local.log_density(grid.reshape(1, 1, -1)))[:, 0] / numbers()["B"].std()
        np.testing.assert_allclose(np.trapezoid(density, grid), shares[:, 1], atol=3e-3)
    else:
        density = np.exp(local.log_density(child.knots.reshape(1, 1, -1)))[:, 0]
        np.testing.assert_allclose(density, shares, rtol=1e-5)


def test_a_finding_restricts_the_samples_and_gives_its_probability(example):
    prior, _, cases = example
    models = local_models(prior, cases)
    limits, rng = limits_of(models.observed.supports[1]), np.random.default_rng(0)
    local = models.posterior(1, ()).draws(np.zeros(2, int), rng).given(Inputs({}))
    middle = Steps(limits.ravel(), np.array([0.0, 1.0, 0.0]).reshape(3, 1, 1))
    values, log_mass = local.sample(rng.standard_normal((1, 1, 200)), middle)
    assert (limits.ravel().searchsorted(values) == 1).all()
    assert np.abs(np.exp(log_mass) - local.between(limits)[:, 1]).max() < 1e-4


def test_the_predictive_is_the_mean_of_the_draws_and_follows_the_cases(example):
    prior, frame, cases = example
    models = local_models(prior, cases)
    posterior, (parent, child) = models.posterior(1, (0,)), models.observed.supports[:2]
    at = Inputs({0: parent.quantile(np.array([0.15, 0.5, 0.85])).reshape(1, 3, 1)})
    predictive, drawn = (
        each.given(at).between(limits_of(child)).mean(axis=0)[..., 0].T
        for each in (
            posterior.predictive(),
            posterior.draws(np.zeros(200, int), np.random.default_rng(0)),
        )
    )
    np.testing.assert_allclose(drawn, predictive, atol=0.04)
    if isinstance(frame["A"].dtype, pd.CategoricalDtype):
        counted = pd.crosstab(frame["A"], frame["B"], normalize="index")
        np.testing.assert_allclose(predictive, counted, atol=0.05)
    else:
        above = stats.norm.sf(0.5, at.values[0].ravel())
        np.testing.assert_allclose(predictive[:, -1], above, atol=0.08)


def limits_of(support):
    """Cut a variable into three stretches."""
    return (np.array([-0.5, 0.5]) if support.continuous else support.halfway).reshape(-1, 1, 1)


@pytest.mark.slow
def test_it_serves_the_main_job(example, tmp_path):
    prior, frame, _ = example
    post = bp.learn(frame, prior=prior)
    edges = post.edge_probabilities()
    assert edges.loc["A", "B"] + edges.loc["B", "A"] > 0.99
    answer = post.query("B", given={"A": post.states["A"][-1]}, draws=200)
    assert (answer.lower < answer.upper).all()
    np.testing.assert_allclose(answer.probability, answer.matching.table, atol=0.12)
    again = bp.load_posterior(post.save(tmp_path / "p.bnpost"))
    assert again.prior.describe() == prior.describe()
    assert again.query("B", given={"A": post.states["A"][-1]}, draws=200).table.equals(answer.table)


def local_models(prior, cases):
    return prior.local_models(cases) if prior.measured else _LocalTables(cases, prior)
