"""Arithmetic on probabilities that are held as logarithms."""

import numpy as np

from bnpost.core.arrays import Floats

Axes = int | tuple[int, ...]

LEAST_LOG = -750.0  # of a float above zero


def log(values: Floats) -> Floats:
    """Return logarithms, with −∞ for zero."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def exp(logs: Floats) -> Floats:
    """Return exponentials. NumPy's are slow to underflow, as most of a sparse draw does."""
    if logs.size < 2**16 or np.count_nonzero(near := logs > LEAST_LOG) > logs.size / 4:
        return np.exp(logs)
    values: Floats = np.exp(logs, out=np.zeros_like(logs), where=near)
    return values


def log_sum(logs: Floats, axis: Axes) -> Floats:
    """Return log Σ exp. SciPy's takes several times as long on the small arrays met here."""
    top = np.maximum(logs.max(axis, keepdims=True), np.finfo(float).min)
    shifted = logs - top
    total: Floats = log(np.exp(shifted, out=shifted).sum(axis)) + top.squeeze(axis)
    return total


def normalised(logs: Floats, axis: int = 0) -> Floats:
    """Return the probabilities along an axis, from logarithms that are not all −∞."""
    values: Floats = np.exp(logs - logs.max(axis, keepdims=True))
    values /= values.sum(axis, keepdims=True)
    return values
