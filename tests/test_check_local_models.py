"""Regressions and linear-Gaussian models, against PyMC."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bnpost as bp
from bnpost.backends.pymc_nuts import quiet_pymc
from bnpost.models.gaussian.local import LinearPosterior
from bnpost.models.regression.number_fit import NumberFit
from bnpost.models.regression.states_fit import StatesFit

pytestmark = [pytest.mark.filterwarnings("ignore::bnpost.BnpostWarning"), pytest.mark.slow]

PRIORS = {"regression": bp.Regression(), "a number": bp.Regression(), "bge": bp.BGe()}


def table(prior):
    rng = np.random.default_rng(0)
    x = rng.integers(5, size=150)
    y = 10 + 0.8 * x + rng.logistic(size=150)
    return pd.DataFrame({"x": x, "y": y > 11.5 if prior == "regression" else y})


def fitted(prior):
    return bp.fit([("x", "y")], table(prior), prior=PRIORS[prior])


@pytest.mark.parametrize("prior", PRIORS)
def test_a_right_posterior_agrees(prior):
    check = fitted(prior).check(target="y")
    assert check.verdict == "agree"
    assert check.table["quantity"].str.contains("| x=", regex=False).any()
    assert check.plot("forest").axes


@pytest.mark.parametrize(("shift", "stretch"), [(1, 1), (0, 0.4)], ids=["moved", "too sure"])
@pytest.mark.parametrize(
    ("prior", "kind"),
    [("regression", StatesFit), ("a number", NumberFit), ("bge", LinearPosterior)],
)
def test_a_wrong_posterior_disagrees(monkeypatch, prior, kind, shift, stretch):
    right = kind.draws

    def moved(holder, field):
        values = getattr(holder, field)
        mean = values.mean(axis=0)
        return replace(
            holder, **{field: mean + shift * values.std(axis=0) + stretch * (values - mean)}
        )

    def wrong(*arguments, **options):
        drawn = right(*arguments, **options)
        if kind is LinearPosterior:
            return moved(drawn, "intercept")
        return replace(drawn, predictor=moved(drawn.predictor, "coefficients"))

    post = fitted(prior)
    monkeypatch.setattr(kind, "draws", wrong)
    assert post.check(target="y").verdict == "disagree"


@pytest.mark.parametrize("prior", PRIORS)
def test_samples_of_the_pymc_model_meet_the_exported_draws(prior):
    post = fitted(prior)
    options = {"progressbar": False, "compute_convergence_checks": False, "cores": 1}
    with quiet_pymc() as pm:
        tree = pm.sample(500, tune=300, chains=1, model=post.to_pymc(), random_seed=0, **options)
    theirs, ours = tree["posterior"]["y"], post.to_datatree()["posterior"]["y"]
    assert theirs["y_term"].values.tolist() == ours["y_term"].values.tolist()
    both = ("chain", "draw")
    assert (abs(theirs.mean(both) - ours.mean(both)) < 0.4 * theirs.std(both)).all()
    assert (ours.std(both) / theirs.std(both))[:2].values == pytest.approx(1, abs=0.25)


def test_exported_lines_are_those_of_least_squares():
    line = stats.linregress(*table("bge").to_numpy().T)
    slopes = fitted("bge").to_datatree()["posterior"]["y"].sel(y_term="y ~ x")
    assert float(slopes.mean()) == pytest.approx(line.slope, abs=0.01)
    assert float(slopes.std()) == pytest.approx(line.stderr, rel=0.08)
