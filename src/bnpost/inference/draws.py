"""Dirichlet draws that stay right when the parameters are tiny."""

import numpy as np

from bnpost.inference.logs import log, log_sum, normalised
from bnpost.support.arrays import Floats


def dirichlet(parameters: Floats, rng: np.random.Generator) -> Floats:
    """Draw a distribution along the last axis, for each row of parameters."""
    return normalised(_log_gamma(parameters, rng), -1)


def log_dirichlet(parameters: Floats, rng: np.random.Generator, axis: int) -> Floats:
    """Draw the logarithms of a distribution along an axis. None of them underflows."""
    logs = _log_gamma(parameters, rng)
    logs -= np.expand_dims(log_sum(logs, axis), axis)
    return logs


def _log_gamma(shapes: Floats, rng: np.random.Generator) -> Floats:
    # A Gamma(α) draw with small α is often below the least float. It has the law of
    # Gamma(α + 1) · U^(1/α), whose logarithm is safe.
    small = shapes < 1
    logs = log(rng.standard_gamma(shapes + small))
    tiny = shapes[small]
    with np.errstate(divide="ignore", over="ignore"):
        logs[small] -= rng.standard_exponential(len(tiny)) / tiny
    return logs
