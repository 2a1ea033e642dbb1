"""Score predictions against the states and the values that came."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from bnpost.core.arrays import Floats, Ints

_BANDS = 10


def losses(probabilities: Floats, actual: Ints) -> Floats:
    """Return −log of the probability that each row gave to its true state."""
    with np.errstate(divide="ignore"):
        return -np.log(probabilities[np.arange(len(actual)), actual])


def squared_errors(probabilities: Floats, actual: Ints) -> Floats:
    """Return each row's Brier score: a sum over the states, halved if there are two."""
    size = probabilities.shape[1]
    squares = ((probabilities - (actual[:, None] == np.arange(size))) ** 2).sum(axis=1)
    return np.asarray(squares / (2 if size == 2 else 1))


def auc(probabilities: Floats, actual: Ints, counts: Floats) -> float:
    """Average the area under the ROC curve of each state that came, against all the others."""
    from sklearn.metrics import roc_auc_score

    if len(seen := np.unique(actual)) < 2 or np.isnan(probabilities).any():
        return np.nan
    areas = [roc_auc_score(actual == k, probabilities[:, k], sample_weight=counts) for k in seen]
    return float(np.mean(areas))


def tenths(predicted: Floats, actual: Floats, counts: Floats) -> pd.DataFrame:
    """Group rows by their predicted value, and give each group's mean with its 95% interval."""
    order = np.argsort(predicted, kind="stable")
    groups = int(np.clip(min(counts.sum(), len(counts)) // 5, 1, _BANDS))
    rows = []
    for each in np.array_split(order, groups):
        weights = counts[each]
        given, came = (np.average(side[each], weights=weights) for side in (predicted, actual))
        variance = np.average((actual[each] - came) ** 2, weights=weights)
        reach = 1.96 * np.sqrt(variance / max(weights.sum() - 1, 1))
        rows.append((given, came, came - reach, came + reach))
    return pd.DataFrame(rows, columns=["predicted", "observed", "lower", "upper"])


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
