"""Set claims beside what an independent method finds, and reach a verdict."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import expit, ndtri

from bnpost.backends.arviz_diagnostics import diagnose, ess_of_mean
from bnpost.checks.claims import SHARES, Claims
from bnpost.core.arrays import Floats

Verdict = Literal["agree", "disagree", "inconclusive"]

# The chance that a right posterior gets "disagree", over all of a check's comparisons together.
FALSE_ALARM = 0.002
MAX_R_HAT = 1.02
MIN_ESS = 400
# An approximation is held to a tolerance, beside which a rougher sample will do.
ROUGH_R_HAT, ROUGH_ESS = 1.05, 200
# In a probability, and in its standard deviations: the most that passes, and the least that fails.
TOLERANCE, TOLERATED_SDS = 0.02, 1 / 3
NEGLIGIBLE, FAILING_SDS = 0.003, 1 / 2

SAMPLED = "posterior, against PyMC's NUTS"
_ROUNDING = 1e-15


@dataclass(frozen=True)
class Comparison:
    """A claimed number beside the one found. With no Monte Carlo error, `z` is NaN."""

    check: str
    quantity: str
    statistic: str
    claimed: float
    found: float
    error: float  # a standard error, or else the rounding that is allowed
    z: float = math.nan
    r_hat: float = math.nan
    ess: float = math.nan
    trusted: bool = True
    # For an approximation: z counts only the gap beyond `tolerance`, and it fails beyond `failure`.
    tolerance: float = 0.0
    failure: float = 0.0

    def verdict(self, z_limit: float) -> Verdict:
        """Judge this comparison alone."""
        if not self.trusted:
            return "inconclusive"
        exact = math.isnan(self.z)
        near = abs(self.found - self.claimed) <= self.error if exact else abs(self.z) <= z_limit
        if near:
            return "agree"
        beyond = abs(self.found - self.claimed) - self.failure
        return "inconclusive" if self.failure and beyond <= z_limit * self.error else "disagree"


@dataclass(frozen=True, eq=False)
class Sampled:
    """Named probabilities: the claims about them, and PyMC's draws of their log odds."""

    names: Sequence[str]
    claims: Claims
    log_odds: Floats  # (quantity, chain, draw)


@dataclass(frozen=True, eq=False)
class Outcome:
    """All that a check found."""

    comparisons: tuple[Comparison, ...]
    sampled: Sampled | None
    notes: tuple[str, ...]

    @property
    def z_limit(self) -> float:
        """The largest |z| that passes, by Bonferroni's rule."""
        count = sum(not math.isnan(each.z) for each in self.comparisons)
        return float(-ndtri(FALSE_ALARM / 2 / max(count, 1)))

    @property
    def rule(self) -> str:
        """Say how a comparison is judged."""
        if any(each.tolerance for each in self.comparisons):
            return (
                f"A mean or a bound may be off by a third of the posterior's standard deviation, "
                f"but by at most {TOLERANCE}, and always by {NEGLIGIBLE}; a standard deviation by "
                f"half as much. It passes within {self.z_limit:.1f} standard errors (z) of that, "
                "and fails as far beyond half a standard deviation. It is inconclusive in between, "
                f"or if R-hat is above {ROUGH_R_HAT} or the effective sample size is below "
                f"{ROUGH_ESS}."
            )
        return (
            f"A sampled comparison fails if it is off by more than {self.z_limit:.1f} standard "
            f"errors (z), which chance alone brings about in {FALSE_ALARM:.1%} of checks. It is "
            f"inconclusive if R-hat is above {MAX_R_HAT} or the effective sample size is below "
            f"{MIN_ESS}."
        )

    @property
    def verdicts(self) -> list[Verdict]:
        """Each comparison's verdict."""
        limit = self.z_limit
        return [each.verdict(limit) for each in self.comparisons]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Join verdicts. One sound disagreement decides, and no comparison at all decides nothing."""
    found = set(verdicts)
    if "disagree" in found:
        return "disagree"
    return "agree" if found == {"agree"} else "inconclusive"


def compare(
    sampled: Sampled, *, converged: bool = True, approximate: bool = False
) -> list[Comparison]:
    """Compare each quantity's mean, spread and quantiles. `converged` speaks for the claims."""
    claims, log_odds = sampled.claims, sampled.log_odds
    r_hat, ess = diagnose(log_odds)
    most, least = (ROUGH_R_HAT, ROUGH_ESS) if approximate else (MAX_R_HAT, MIN_ESS)
    trusted = converged & (r_hat <= most) & (ess >= least)
    values = expit(log_odds)
    columns = {"mean": _mean(values, claims), "sd": _spread(values, claims)}
    for place, share in enumerate(SHARES):
        columns[f"{share:.0%} quantile"] = _quantile(log_odds, claims, place)
    comparisons = [
        Comparison(
            SAMPLED,
            name,
            statistic,
            claimed=float(claimed[i]),
            found=float(found[i]),
            error=float(error[i]),
            z=float(z[i]),
            r_hat=float(r_hat[i]),
            ess=float(ess[i]),
            trusted=bool(trusted[i]),
        )
        for i, name in enumerate(sampled.names)
        for statistic, (claimed, found, error, z) in columns.items()
    ]
    if not approximate:
        return comparisons
    spreads = values.std(axis=(1, 2)).repeat(len(columns))
    return list(map(_tolerant, comparisons, spreads.tolist()))


def _tolerant(exact: Comparison, spread: float) -> Comparison:
    """Allow an approximation its tolerance. A spread moves a bound about twice as far."""
    share = 0.5 if exact.statistic == "sd" else 1.0
    tolerance = share * min(max(TOLERATED_SDS * spread, NEGLIGIBLE), TOLERANCE)
    failure = share * max(FAILING_SDS * spread, 2 * NEGLIGIBLE)
    gap = exact.found - exact.claimed
    z = math.copysign(max(abs(gap) - tolerance, 0.0), gap) / (exact.error + _ROUNDING)
    return replace(exact, z=z, tolerance=tolerance, failure=failure)


_Columns = tuple[Floats, Floats, Floats, Floats]  # claimed, found, error, z


def _average(series: Floats, claimed_variance: Floats, claims: Claims) -> tuple[Floats, Floats]:
    """Return the average of each series, and the standard error of its gap from the claim."""
    # A skewed series can miss its rare large values, or hit too many. The larger of the two
    # variances allows for either.
    variance = np.maximum(series.var(axis=(1, 2)), claimed_variance)
    error = np.sqrt(variance * (1 / ess_of_mean(series) + 1 / claims.ess))
    return series.mean(axis=(1, 2)), error


def _mean(values: Floats, claims: Claims) -> _Columns:
    found, error = _average(values, claims.variance, claims)
    return claims.mean, found, error, (found - claims.mean) / (error + _ROUNDING)


def _spread(values: Floats, claims: Claims) -> _Columns:
    squares = (values - values.mean(axis=(1, 2), keepdims=True)) ** 2
    variance, error = _average(squares, claims.fourth_moment - claims.variance**2, claims)
    # Centring on the sample's own mean shifts the variance by about one draw's worth.
    error += claims.variance / MIN_ESS
    claimed, found = np.sqrt(claims.variance), np.sqrt(variance)
    error = error / (claimed + found + _ROUNDING)
    return claimed, found, error, (found - claimed) / (error + _ROUNDING)


def _quantile(log_odds: Floats, claims: Claims, place: int) -> _Columns:
    """Test a quantile by the share of the draws below it, which needs no density."""
    share, claimed = SHARES[place], claims.quantiles[:, place]
    below = (log_odds < claimed[:, None, None]).astype(np.float64)
    seen, error = _average(below, share * (1 - share), claims)
    around = np.clip(share + np.outer(error, [-1, 0, 1]), 0, 1)
    pairs = zip(log_odds, around, strict=True)
    low, found, high = expit([np.quantile(*pair, method="nearest") for pair in pairs]).T
    return expit(claimed), found, (high - low) / 2, (share - seen) / error
