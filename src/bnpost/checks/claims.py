"""What a posterior claims about some probabilities, in the terms that samples can test."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv, betaln, expit, logit

from bnpost.core.arrays import Floats

SHARES = np.array([0.05, 0.5, 0.95])


@dataclass(frozen=True, eq=False)
class Claims:
    """The claimed distribution of each of some probabilities. The first axis is the quantity."""

    mean: Floats
    variance: Floats
    fourth_moment: Floats  # about the mean
    # At SHARES. They are log odds, because with a small α the quantiles themselves underflow.
    quantiles: Floats
    # How many independent draws the claims are worth: infinity for a closed form.
    ess: Floats
    # Each quantity's two Beta parameters if the claims are a closed form, and else its draws.
    source: Floats

    @property
    def closed(self) -> bool:
        """Whether the claims are a closed form."""
        return bool(np.isinf(self.ess).all())

    def below(self, quantity: int, points: Floats) -> Floats:
        """Return the claimed probability that a quantity is below each point."""
        source = self.source[quantity]
        if self.closed:
            return np.asarray(betainc(source[0], source[1], points))
        return np.asarray(np.searchsorted(np.sort(source), points) / len(source))

    @classmethod
    def of_betas(cls, alpha: Floats, beta: Floats) -> "Claims":
        """Claim that each quantity is Beta(α, β)."""
        total = alpha + beta
        spread = alpha / total * (beta / total)
        variance = spread / (total + 1)
        tails = spread * (total - 6) + 2
        fourth = 3 * variance * tails / ((total + 2) * (total + 3))
        a, b = alpha[:, None], beta[:, None]
        low, high = _low_quantile(a, b, SHARES), -_low_quantile(b, a, 1 - SHARES)
        quantiles, ess = np.where(low <= 0, low, high), np.full(len(alpha), np.inf)
        return cls(alpha / total, variance, fourth, quantiles, ess, np.hstack([a, b]))

    @classmethod
    def of_draws(cls, log_odds: Floats, ess: Floats) -> "Claims":
        """Claim the distribution of some draws, which have the axes (quantity, draw)."""
        draws = expit(log_odds)
        mean = draws.mean(axis=1)
        squares = (draws - mean[:, None]) ** 2
        quantiles = np.quantile(log_odds, SHARES, axis=1, method="nearest").T
        return cls(mean, squares.mean(1), (squares**2).mean(1), quantiles, ess, draws)


def _low_quantile(alpha: Floats, beta: Floats, shares: Floats) -> Floats:
    """Return the log odds of a Beta's quantiles, right wherever they are below one half."""
    quantiles = betaincinv(alpha, beta, shares)
    # Near zero the distribution function is x^α / (α B(α, β)).
    tiny = (np.log(shares) + np.log(alpha) + betaln(alpha, beta)) / alpha
    return np.where(quantiles > 1e-200, logit(quantiles), tiny)


def cell_log_odds(log_row: Floats) -> Floats:
    """Turn a row's log probabilities, along the last axis, into each cell's log odds."""
    others = np.full_like(log_row, -np.inf)
    others[..., 1:] = np.logaddexp.accumulate(log_row[..., :-1], axis=-1)
    later = np.logaddexp.accumulate(log_row[..., :0:-1], axis=-1)[..., ::-1]
    others[..., :-1] = np.logaddexp(others[..., :-1], later)
    return log_row - others


def tested_cells(states: int) -> range:
    """Return the cells of a row to test. Of two, the second follows from the first."""
    return range(1 if states == 2 else states)
