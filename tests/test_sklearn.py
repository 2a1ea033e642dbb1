import numpy as np
import pandas as pd
import pytest
from brute import random_frame
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import CategoricalNB
from sklearn.utils.estimator_checks import parametrize_with_checks

import bnpost as bp
from bnpost.sklearn import BayesianNetworkClassifier, BayesianNetworkRegressor

pytestmark = pytest.mark.filterwarnings("ignore::bnpost.BnpostWarning")
SPARSE = bp.StructurePrior(sparse=True)


@parametrize_with_checks(
    [
        BayesianNetworkClassifier(prior=bp.BDeu(1)),
        BayesianNetworkRegressor(prior=bp.BGe(), structure_prior=SPARSE),
    ]
)
@pytest.mark.slow
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_star_under_k2_is_naive_bayes():
    codes = random_frame(1, 300).apply(lambda column: column.cat.codes)
    X, y = codes.drop(columns="V0"), codes["V0"]
    ours = BayesianNetworkClassifier(structure=[("V0", name) for name in X], prior=bp.K2())
    shares = (np.bincount(y) + 1) / (len(y) + y.nunique())
    theirs = CategoricalNB(alpha=1, class_prior=shares)
    np.testing.assert_allclose(ours.fit(X, y).predict_proba(X), theirs.fit(X, y).predict_proba(X))


def test_an_unseen_value_counts_as_missing():
    X = pd.DataFrame({"Colour": ["red", "blue"] * 20, "Size": np.linspace(0, 1, 40)})
    model = BayesianNetworkClassifier(prior=bp.BDeu(1)).fit(X, ["ripe", "raw"] * 20)
    rows = pd.DataFrame({"Colour": ["green", None, "red"], "Size": 7.5})
    with pytest.warns(bp.BnpostWarning, match="'green' never occurred"):
        given = model.predict_proba(rows)
    np.testing.assert_allclose(given[0], given[1])
    assert model.predict(rows[2:]).tolist() == ["ripe"]
    assert rows["Colour"][0] == "green"


def test_classes_that_look_alike_or_blank_stay_apart():
    y = ["Yes", "yes", "NA"] * 10
    X = [[label, 0.5] for label in "abc" * 10]
    assert BayesianNetworkClassifier(prior=bp.BDeu(1)).fit(X, y).predict(X).tolist() == y


def test_a_grid_search_finds_the_bins_that_the_class_needs():
    X = np.linspace(0, 1, 120)[:, None]
    y = (X[:, 0] * 3.999).astype(int) % 2
    order = np.random.default_rng(0).permutation(120)
    search = GridSearchCV(BayesianNetworkClassifier(prior=bp.BDeu(1)), {"bins": [2, 4]}, cv=2)
    assert search.fit(X[order], y[order]).best_params_ == {"bins": 4}


@pytest.mark.slow
def test_regression_follows_a_curve_that_a_line_cannot():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(-2, 2, 600), "kind": rng.choice(["a", "b"], 600)})
    y = X["x"] ** 2 + (X["kind"] == "b") + rng.normal(0, 0.5, 600)
    model = BayesianNetworkRegressor().fit(X[:400], y[:400])
    assert np.std(model.predict(X[400:]) - y[400:]) < 0.58
    line = LinearRegression().fit(X[["x"]], y)
    assert model.score(X[400:], y[400:]) > 0.8 > 0.1 > line.score(X[["x"]], y)
    blank = model.predict(pd.DataFrame({"x": [np.nan], "kind": ["b"]}))
    assert blank == pytest.approx(y[X["kind"] == "b"].mean(), abs=0.2)

    classifier = BayesianNetworkClassifier(prior=bp.Regression()).fit(X[:400], y[:400] > 2)
    assert classifier.score(X[400:], y[400:] > 2) > 0.85


def test_tables_predict_no_number():
    with pytest.raises(bp.BnpostError, match="Regression"):
        BayesianNetworkRegressor(prior=bp.BDeu(1)).fit([[0], [1]], [0.5, 1.5])
