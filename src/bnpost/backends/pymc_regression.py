"""A regression's prior and likelihood, written for PyMC.

    λ ~ N(0, I)        1 / σ² = exp(−2 (log scale + loadings · λ)) + floor        w ~ N(0, σ²)
    counts of a row ~ Multinomial(softmax(offset + ψᵀ W φ(row)))

W holds each coefficient w at its place, and zeros elsewhere.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bnpost.backends.names import Names
from bnpost.backends.pymc_nuts import Nuts
from bnpost.backends.pymc_session import quiet_pymc
from bnpost.core.arrays import Floats, Ints


class Regression(NamedTuple):
    """One family's prior, and its cases gathered into rows with equal parents."""

    log_scales: Floats
    floors: Floats
    loadings: Floats  # [coefficient, hyperparameter]
    places: Ints  # of the coefficients in W, counted along its rows
    features: Floats  # φ, indexed [feature, row]
    psi: Floats  # [cell, function]
    offset: Floats  # by cell
    counts: Floats  # [cell, row]


def declare(regression: Regression, names: Names) -> None:
    """Add the regression to the model that is being built."""
    data = _data(regression)
    with quiet_pymc() as pm:
        hyper = pm.Normal(names.scales, shape=regression.loadings.shape[1])
        sigma = pm.math.exp(_log_sigma(pm, hyper, data))
        coefficients = pm.Normal(names.parameters, 0, sigma, dims=names.dims)
        pm.Potential(names.counts, _log_likelihood(pm, coefficients, data))


def sample(regression: Regression, nuts: Nuts, mode: Floats, root: Floats, sigma: Floats) -> Floats:
    """Draw coefficients, with the axes (chain, draw, coefficient).

    `mode`, `root` and `sigma` guess at the posterior and at the prior's best scales. A coefficient
    that the cases leave to the prior is measured in units of its σ, and one that they settle is
    not: the partial non-centring of Papaspiliopoulos, Roberts and Sköld (2007).
    """
    size, count = regression.loadings.shape
    loadings = regression.loadings
    free = -np.log(np.maximum(sigma**-2 - regression.floors, 1e-12)) / 2 - regression.log_scales
    hyper = np.linalg.solve(loadings.T @ loadings + 1e-6 * np.eye(count), loadings.T @ free)
    unsettled = np.clip((root**2).sum(axis=0) / sigma**2, 0, 1)
    whole = np.eye(size + count)
    whole[:size, :size] = root
    data = _data(regression) | {
        "unsettled": unsettled,
        "usual": np.log(sigma),
        "first": np.arange(size),
        "last": size + np.arange(count),
    }
    drawn = nuts.sample(_density, data, np.append(mode, hyper), whole)
    logs = regression.log_scales + drawn[..., size:] @ loadings.T
    sigmas = (np.exp(-2 * logs) + regression.floors) ** -0.5
    return np.asarray(drawn[..., :size] * (sigmas / sigma) ** unsettled)


def _data(regression: Regression) -> dict[str, Any]:
    blank = np.zeros((regression.psi.shape[1], len(regression.features)))
    sizes = {"totals": regression.counts.sum(axis=0), "ones": np.ones(len(regression.offset))}
    return regression._asdict() | sizes | {"blank": blank}


def _density(pm: Any, x: Any, data: Mapping[str, Any]) -> Any:
    hyper = x[data["last"]]
    log_sigma = _log_sigma(pm, hyper, data)
    stretch = data["unsettled"] * (log_sigma - data["usual"])
    coefficients = x[data["first"]] * pm.math.exp(stretch)
    prior = pm.logp(pm.Normal.dist(0, pm.math.exp(log_sigma)), coefficients) + stretch
    total = pm.logp(pm.Normal.dist(), hyper).sum() + prior.sum()
    return total + _log_likelihood(pm, coefficients, data)


def _log_sigma(pm: Any, hyper: Any, data: Mapping[str, Any]) -> Any:
    logs = data["log_scales"] + pm.math.dot(data["loadings"], hyper)
    return -pm.math.log(pm.math.exp(-2 * logs) + data["floors"]) / 2


def _log_likelihood(pm: Any, coefficients: Any, data: Mapping[str, Any]) -> Any:
    import pytensor.tensor as pt
    from pytensor.gradient import disconnected_grad

    blank = pt.as_tensor(data["blank"])
    matrix = blank.ravel()[data["places"]].inc(coefficients).reshape(blank.shape)
    logits = pt.dot(data["psi"], pt.dot(matrix, data["features"])) + data["offset"][:, None]
    # By hand, each exponential is taken once; the gradient of `logsumexp` takes it again.
    peak = disconnected_grad(logits.max(axis=0))
    log_sums = peak + pt.log(pt.dot(data["ones"], pt.exp(logits - peak)))
    return (data["counts"] * logits).sum() - (data["totals"] * log_sums).sum()
