"""Dirichlet draws that stay right when the parameters are tiny."""

import math

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.inference.logs import LEAST_LOG, exp, log


def dirichlet(parameters: Floats, rng: np.random.Generator) -> Floats:
    """Draw a distribution along the last axis, for each row of parameters."""
    return np.exp(log_dirichlet(parameters, rng, -1))


def log_dirichlet(parameters: Floats, rng: np.random.Generator, axis: int) -> Floats:
    """Draw the logarithms of a distribution along an axis. None of them underflows."""
    if 1 < math.prod(parameters.shape[axis:][1:]) < parameters.shape[axis]:
        # NumPy is slow where its innermost loop is short.
        moved = np.ascontiguousarray(np.moveaxis(parameters, axis, -1))
        return np.moveaxis(log_dirichlet(moved, rng, -1), -1, axis)
    if parameters.min(initial=1) >= 1:
        gammas = rng.standard_gamma(parameters)
        gammas /= gammas.sum(axis, keepdims=True)
        return log(gammas)
    # A Gamma(α) draw with small α is often below the least float. It has the law of
    # U^(1/α) · Gamma(α + 1), whose logarithm is safe (Marsaglia and Tsang, 2000).
    logs = rng.standard_exponential(parameters.shape)
    with np.errstate(divide="ignore", over="ignore"):
        np.negative(np.divide(logs, parameters, out=logs), out=logs)
    # The second factor is the costly one. Where the first is beyond all floats, it changes the
    # law by a share of about α, and is left out.
    near = logs > LEAST_LOG
    logs[near] += log(rng.standard_gamma(parameters[near] + 1))
    # Shifting first keeps the sum at one even where the logarithms are huge.
    logs -= logs.max(axis, keepdims=True)
    logs -= log(exp(logs).sum(axis, keepdims=True))
    return logs
