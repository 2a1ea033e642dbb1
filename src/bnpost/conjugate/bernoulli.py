"""What every belief about one unknown chance can do."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincinv, gammaln

from bnpost.core import arguments
from bnpost.core.arrays import Floats
from bnpost.core.errors import BnpostError

MAX_TRIALS = 10_000


class BernoulliPrior(ABC):
    """A belief about θ, the chance that a trial succeeds."""

    @property
    @abstractmethod
    def mean(self) -> float:
        """E[θ], which is also the probability that the next trial succeeds."""

    @property
    @abstractmethod
    def variance(self) -> float:
        """The variance of θ."""

    def update(self, *, successes: float = 0, failures: float = 0) -> Self:
        """Return the belief after more trials: p(θ | D) ∝ θˢ (1 − θ)ᶠ p(θ)."""
        return self._update(*_trials(successes, failures))

    def log_evidence(self, *, successes: float = 0, failures: float = 0) -> float:
        """Return log ∫ θˢ (1 − θ)ᶠ p(θ) dθ, the log probability of one sequence of trials."""
        return self._log_evidence(*_trials(successes, failures))

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Return the equal-tailed credible interval that holds θ with probability `level`."""
        tail = (1 - arguments.fraction("level", level)) / 2
        return self._quantile(tail), self._quantile(1 - tail)

    def pdf(self, theta: ArrayLike) -> Floats:
        """Return the density at one value of θ or at many. It is zero outside [0, 1]."""
        try:
            points = np.asarray(theta, dtype=np.float64)
        except (TypeError, ValueError):
            raise BnpostError(f"theta must be a number or numbers, not {theta!r}.") from None
        density = np.where(np.isnan(points), np.nan, 0.0)
        inside = (points >= 0) & (points <= 1)
        density[inside] = np.exp(self._log_pdf(points[inside]))
        return density[()]

    def predict(self, trials: int = 1) -> "pd.Series[float]":
        """Return the probability of each number of successes in the next `trials` trials.

        P(k) = C(n, k) ∫ θᵏ (1 − θ)ⁿ⁻ᵏ p(θ) dθ
        """
        if (n := arguments.whole("trials", trials, 1)) > MAX_TRIALS:
            raise BnpostError(f"trials must be at most {MAX_TRIALS:,}, not {n:,}.")
        k = np.arange(n + 1.0)
        orders = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        chances = np.exp(orders + [self._log_moment(each, n - each) for each in k])
        return pd.Series(chances, pd.RangeIndex(n + 1, name="successes"), name="probability")

    def estimates(
        self, *, successes: float = 0, failures: float = 0, level: float = 0.95
    ) -> pd.DataFrame:
        """Set the classical estimate from some trials beside the Bayesian one from this prior.

        Returns
        -------
        DataFrame
            The columns are estimate, lower and upper. The row "classical" has the observed share
            with its Clopper-Pearson confidence interval, and the row "bayesian" the posterior
            mean with its credible interval.
        """
        seen = _trials(successes, failures)
        after = self._update(*seen)
        bayesian = (after.mean, *after.interval(level))
        return pd.DataFrame(
            [classical(*seen, level), bayesian],
            index=["classical", "bayesian"],
            columns=["estimate", "lower", "upper"],
        )

    def _log_moment(self, successes: float, failures: float) -> float:
        """Return the log evidence of a few trials, where that has a quicker way."""
        return self._log_evidence(successes, failures)

    @abstractmethod
    def _update(self, successes: float, failures: float) -> Self: ...

    @abstractmethod
    def _log_evidence(self, successes: float, failures: float) -> float: ...

    @abstractmethod
    def _quantile(self, share: float) -> float: ...

    @abstractmethod
    def _log_pdf(self, theta: Floats) -> Floats: ...


def classical(successes: float, failures: float, level: float) -> tuple[float, float, float]:
    """Return the observed share (NaN with no trials) and its Clopper-Pearson interval."""
    tail = (1 - level) / 2
    return (
        successes / (successes + failures) if successes or failures else np.nan,
        float(betaincinv(successes, failures + 1, tail)) if successes else 0.0,
        float(betaincinv(successes + 1, failures, 1 - tail)) if failures else 1.0,
    )


def _trials(successes: object, failures: object) -> tuple[float, float]:
    return (
        arguments.non_negative("successes", successes),
        arguments.non_negative("failures", failures),
    )
