"""The evidence of a whole table of counts (Heckerman, Geiger and Chickering, 1995)."""

from bnpost.core.arrays import Floats


def table_evidence(counts: Floats, alphas: Floats) -> float:
    """Return Σ_rows [log B(α + n) − log B(α)], where B is the multivariate beta function."""
    from scipy.special import gammaln

    seen = counts.any(axis=-1)
    n, alpha = counts[seen], alphas[seen]
    total = alpha.sum(axis=-1)
    cells = gammaln(alpha + n) - gammaln(alpha)
    return float(cells.sum() - (gammaln(total + n.sum(axis=-1)) - gammaln(total)).sum())
