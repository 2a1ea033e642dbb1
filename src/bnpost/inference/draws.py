"""Dirichlet draws that stay right when the parameters are tiny."""

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.inference.logs import log


def dirichlet(parameters: Floats, rng: np.random.Generator) -> Floats:
    """Draw a distribution along the last axis, for each row of parameters."""
    return np.exp(log_dirichlet(parameters, rng, -1))


def log_dirichlet(parameters: Floats, rng: np.random.Generator, axis: int) -> Floats:
    """Draw the logarithms of a distribution along an axis. None of them underflows."""
    small = parameters < 1
    if not small.any():
        gammas = rng.standard_gamma(parameters)
        gammas /= gammas.sum(axis, keepdims=True)
        return log(gammas)
    # A Gamma(α) draw with small α is often below the least float. It has the law of
    # Gamma(α + 1) · U^(1/α), whose logarithm is safe.
    logs = log(rng.standard_gamma(parameters + small))
    tiny = parameters[small]
    with np.errstate(divide="ignore", over="ignore"):
        logs[small] -= rng.standard_exponential(len(tiny)) / tiny
    # Shifting first keeps the sum at one even where the logarithms are huge.
    logs -= logs.max(axis, keepdims=True)
    logs -= log(np.exp(logs).sum(axis, keepdims=True))
    return logs
