"""Pseudo-counts, and the evidence of a whole table of counts."""

import math

import numpy as np

from bnpost.inference.marginal import marginal
from bnpost.records.domain import Domain
from bnpost.records.limits import table_shape
from bnpost.records.priors import K2, BDeu, TablePrior
from bnpost.support.arrays import Floats


def pseudo_counts(
    prior: TablePrior, domain: Domain, child: int, parents: tuple[int, ...]
) -> Floats:
    """Return the prior's Dirichlet parameters, with the axes (*parents, child)."""
    shape = table_shape(domain, child, parents)
    if isinstance(prior, K2):
        return np.broadcast_to(1.0, shape)
    if isinstance(prior, BDeu):
        return np.broadcast_to(prior.ess / math.prod(shape), shape)
    return np.maximum(prior.ess * marginal(prior.model, (*parents, child)), 1e-300)


def table_evidence(counts: Floats, alphas: Floats) -> float:
    """Return Σ_rows [log B(α + n) − log B(α)], where B is the multivariate beta function."""
    from scipy.special import gammaln

    seen = counts.any(axis=-1)
    n, alpha = counts[seen], alphas[seen]
    total = alpha.sum(axis=-1)
    cells = gammaln(alpha + n) - gammaln(alpha)
    return float(cells.sum() - (gammaln(total + n.sum(axis=-1)) - gammaln(total)).sum())
