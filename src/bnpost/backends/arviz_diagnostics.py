"""Convergence diagnostics and Monte Carlo errors, by ArviZ's array functions."""

import numpy as np

from bnpost.core.arrays import Floats


def diagnose(traces: Floats) -> tuple[Floats, Floats]:
    """Return each quantity's rank-normalised split R-hat and its bulk effective sample size.

    `traces` has the axes (quantity, chain, draw). A quantity that never moves gets 1 and the
    number of draws. One that cannot be judged (a NaN, or under four draws) gets infinity and 0.
    """
    from arviz_stats.base import array_stats

    values = np.asarray(traces, dtype=np.float64)
    quantities, chains, draws = values.shape
    if chains == 1:  # ArviZ gives no R-hat for one chain, so its halves are compared.
        values = values[:, :, draws % 2 :].reshape(quantities, 2, draws // 2)
    r_hat, ess = np.ones(quantities), np.full(quantities, float(chains * draws))
    moving = (values != values[:, :1, :1]).any(axis=(1, 2))
    if moving.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            r_hat[moving] = array_stats.rhat(values[moving])
            ess[moving] = array_stats.ess(values[moving])
    return np.where(np.isnan(r_hat), np.inf, r_hat), np.nan_to_num(ess)


def ess_of_mean(traces: Floats) -> Floats:
    """Return how many independent draws would give each quantity's mean as well, at most all."""
    from arviz_stats.base import array_stats

    # ArviZ takes a trace whose values are all tiny for a constant one.
    span = np.ptp(traces, axis=(1, 2), keepdims=True)
    ess = array_stats.ess(traces / np.where(span > 0, span, 1), method="mean")
    return np.asarray(np.minimum(ess, traces[0].size), dtype=np.float64)
