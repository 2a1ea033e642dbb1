"""A real Dask cluster: two worker processes on loopback."""

import os

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from brute import random_frame
from distributed import Client, get_task_stream

import bnpost as bp

pytestmark = pytest.mark.filterwarnings("ignore::bnpost.BnpostWarning")
EDGES = [("V2", "V0"), ("V1", "V0"), ("V0", "V3")]


@pytest.fixture(scope="module")
def client():
    with Client(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as client:
        yield client


@pytest.fixture(scope="module")
def frame():
    return random_frame(5, 800, size=7, density=0.3)


def test_counts_equal_those_in_memory(client, frame, tmp_path):
    frame.to_parquet(tmp_path / "cases.parquet", row_group_size=100)
    with get_task_stream() as stream:
        post = bp.fit(EDGES, tmp_path, prior=bp.BDeu(1))
    assert stream.data
    pd.testing.assert_frame_equal(
        post.table("V0"), bp.fit(EDGES, frame, prior=bp.BDeu(1)).table("V0")
    )
    gathered, right = bp.read_cases(tmp_path), bp.read_cases(frame)
    np.testing.assert_array_equal(gathered.codes, right.codes)
    np.testing.assert_array_equal(gathered.weights, right.weights)


@pytest.mark.parametrize(
    "work",
    [
        lambda frame: bp.learn(
            frame, method="mcmc", draws=20, chains=2, prior=bp.BDeu(1)
        ).edge_probabilities(),
        lambda frame: pd.DataFrame(
            bp.search(frame, method="orders", restarts=3, prior=bp.BDeu(1)).edges
        ),
        lambda frame: (
            bp.cross_validate(frame, "V0", folds=3, structure=EDGES, prior=bp.BDeu(1)).probabilities
        ),
        lambda frame: bp.learn(
            frame.iloc[:200, :4], prior=bp.Regression(), method="mcmc", draws=20, chains=2
        ).edge_probabilities(),
    ],
    ids=["chains", "restarts", "folds", "chains of regressions"],
)
@pytest.mark.slow
def test_joblib_gives_the_same_result_on_the_cluster(client, frame, work):
    here = work(frame)
    with joblib.parallel_config(backend="dask"), get_task_stream() as stream:
        there = work(frame)
    assert stream.data
    pd.testing.assert_frame_equal(there, here, check_exact=True)


def test_losing_a_worker_midway_changes_no_count(client, frame, tmp_path):
    def partition(k):
        # The worker that reads this partition for the second time, which is for counting, ends.
        if k == 5:
            with (tmp_path / "reads").open("a") as reads:
                reads.write(f"{os.getpid()}\n")
            if len((tmp_path / "reads").read_text().split()) == 2:
                os._exit(1)
        return frame[100 * k : 100 * (k + 1)]

    post = bp.fit(EDGES, dd.from_map(partition, range(8), meta=frame[:0]), prior=bp.BDeu(1))

    _, lost, successor = (tmp_path / "reads").read_text().split()
    assert lost != successor
    right = bp.fit(EDGES, frame, prior=bp.BDeu(1))
    for name in frame:
        pd.testing.assert_frame_equal(post.table(name), right.table(name))
