"""The check of fit under a prior that is not tabular."""

import numpy as np
import pandas as pd
import pytest

import bnpost as bp

pytestmark = pytest.mark.filterwarnings("ignore::bnpost.BnpostWarning")

CHAIN = [("x", "y"), ("y", "z")]


def chain(size=400, seed=0, forced=None):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=size)
    y = x + rng.normal(size=size)
    if forced is not None:
        y = np.where(forced, rng.normal(2, 0.5, size), y)
    z = np.where(rng.random(size) < 1 / (1 + np.exp(-1.5 * y)), "yes", "no")
    return pd.DataFrame({"x": x, "y": y, "z": z})


def fitted(edges, data, **reading):
    return bp.fit(edges, bp.read_cases(data, **reading), prior=bp.Regression())


def test_the_right_graph_fits_and_a_missing_edge_is_named():
    right = fitted(CHAIN, chain()).check_fit()
    assert right.verdict == "fits"
    assert set(right.table["cases"]) == {400}
    assert fitted(CHAIN[:1], chain()).check_fit().missed[0] == ("y", "z")


def test_replicates_repeat_the_experiments():
    forced = np.arange(400) < 200
    data = chain(forced=forced)
    marked = data.assign(set=np.where(forced, "y", None))
    found = fitted(CHAIN, marked, interventions="set").check_fit()
    assert found.verdict == "fits"
    assert (found.table["observed"] - found.table["predicted"]).abs().max() < 20


def test_replicates_lack_the_same_cells():
    data = chain()
    data.loc[:99, "y"] = np.nan
    found = fitted(CHAIN, data).check_fit(draws=50)
    cases = found.table.set_index(["first", "second"])["cases"]
    assert (cases["x", "y"], cases["x", "z"], found.verdict) == (300, 400, "fits")


def test_survey_weights_count_as_their_effective_size():
    data = chain()
    weights = np.where(data["z"] == "yes", 3.0, 1.0)
    found = fitted(CHAIN, data.assign(w=weights), weights="w").check_fit()
    assert set(found.table["cases"]) == {round(weights.sum() ** 2 / (weights**2).sum())}
    assert found.verdict == "fits"


def test_a_seed_repeats_and_a_subsample_is_noted():
    post = fitted(CHAIN, chain())
    first, again = (post.check_fit(draws=21, max_cases=100, variables=["z"]) for _ in range(2))
    pd.testing.assert_frame_equal(first.table, again.table)
    assert "100 of the 400" in first.notes[0]
