"""No prior means regression everywhere, and tables only where regression cannot apply."""

import warnings

import pandas as pd
import pytest
from examples import car_table

import bnpost as bp
from bnpost.sklearn import BayesianNetworkClassifier, BayesianNetworkRegressor

CARS = car_table(120)[["Make", "Weight", "Sold"]]
EDGES = [("Make", "Weight"), ("Weight", "Sold")]
VERBS = {
    "learn": lambda **prior: bp.learn(CARS, **prior).log_evidence,
    "fit": lambda **prior: bp.fit(EDGES, CARS, **prior).log_evidence,
    "search": lambda **prior: bp.search(CARS, **prior).notes,
    "log_evidence": lambda **prior: bp.log_evidence(EDGES, CARS, **prior),
    "compare": lambda **prior: bp.compare({"a": EDGES, "b": []}, CARS, **prior).to_dict(),
    "cross_validate": lambda **prior: bp.cross_validate(CARS, "Sold", folds=2, **prior).log_loss,
}


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.slow
def test_no_prior_is_regression_and_gives_no_warning(verb):
    with warnings.catch_warnings():
        warnings.simplefilter("error", bp.BnpostWarning)
        assert VERBS[verb]() == VERBS[verb](prior=bp.Regression())


def test_default_bins_warn_only_under_a_prior_that_sees_them():
    with warnings.catch_warnings():
        warnings.simplefilter("error", bp.BnpostWarning)
        cases = bp.read_cases(CARS)
        bp.fit(EDGES, cases)
    assert "'Weight' was binned" in cases.notes[0]
    for data in (cases, CARS):
        with pytest.warns(bp.BnpostWarning, match="'Weight' was binned") as said:
            bp.fit(EDGES, data, prior=bp.BDeu(1))
        assert len(said) == 1


@pytest.mark.filterwarnings("ignore::bnpost.BnpostWarning")
def test_both_estimators_take_regression():
    classifier = BayesianNetworkClassifier().fit(CARS[["Weight"]], CARS["Sold"])
    regressor = BayesianNetworkRegressor().fit(CARS[["Make"]], CARS["Weight"])
    assert classifier.posterior_.prior == regressor.posterior_.prior == bp.Regression()


@pytest.mark.slow
def test_tables_stand_in_where_regression_cannot_apply(tmp_path):
    labels = CARS[["Make", "Sold"]]
    labels.to_parquet(tmp_path / "part.parquet")
    wide = pd.DataFrame({f"v{i}": ["a", "b"] for i in range(301)})
    for data, why in [
        (bp.read_cases(labels, hidden={"H": 2}), "hidden variable such as 'H'"),
        (tmp_path, "partitions"),
        (wide, "301 variables"),
    ]:
        with pytest.warns(bp.BnpostWarning, match=rf"the prior is BDeu\(1\).*{why}"):
            assert bp.fit([], data).prior == bp.BDeu(1)


@pytest.mark.filterwarnings("ignore:.*was binned")
def test_a_network_of_bins_is_compared_with_tables():
    network = bp.fit(EDGES, CARS, prior=bp.BDeu(1)).network
    with pytest.warns(bp.BnpostWarning, match="sees only the bins"):
        found = bp.compare({"known": network, "learned": EDGES}, CARS)
    assert found["log_evidence"]["learned"] == bp.log_evidence(EDGES, CARS, prior=bp.BDeu(1))
