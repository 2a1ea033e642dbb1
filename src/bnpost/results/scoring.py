"""Score predicted probabilities against the states that came."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from bnpost.core.arrays import Floats, Ints

_BANDS = 10


def losses(probabilities: Floats, actual: Ints) -> Floats:
    """Return −log of the probability that each row gave to its true state."""
    with np.errstate(divide="ignore"):
        return -np.log(probabilities[np.arange(len(actual)), actual])


def calibration(probabilities: Floats, actual: Ints, counts: Floats) -> pd.DataFrame:
    """For each state and each tenth of the probability scale, say how often the state came."""
    size = probabilities.shape[1]
    cells = np.minimum(probabilities * _BANDS, _BANDS - 1).astype(int) + _BANDS * np.arange(size)
    cases, given, came = (
        np.bincount(cells.ravel(), (counts[:, None] * values).ravel(), _BANDS * size)
        for values in (np.ones(size), probabilities, actual[:, None] == np.arange(size))
    )
    used = np.flatnonzero(cases)
    cases, share = cases[used], np.minimum(came[used] / cases[used], 1)
    # Wilson's interval.
    slack = NormalDist().inv_cdf(0.975) ** 2 / cases
    reach = np.sqrt(slack * share * (1 - share) + slack**2 / 4)
    return pd.DataFrame(
        {
            "state": used // _BANDS,
            "cases": cases,
            "predicted": given[used] / cases,
            "observed": share,
            "lower": np.clip((share + slack / 2 - reach) / (1 + slack), 0, share),
            "upper": np.clip((share + slack / 2 + reach) / (1 + slack), share, 1),
        }
    )
