"""Guess cheaply which variables are worth fitting as one more parent.

The guess is a score test on partial correlations between basis functions, all from one Gram
matrix, so its cost does not grow with the cases. It only ranks: every score is a full fit.
"""

from collections.abc import Sequence

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.families.regression.basis import Basis

_FUNCTIONS = 6
_SCALE = 0.3


class Screen:
    """The covariances of each variable's first few functions."""

    def __init__(self, bases: Sequence[Basis], design: Sequence[Floats], weights: Floats) -> None:
        width = max(1, min(_FUNCTIONS, max(map(len, bases))))
        columns, self._scales = (
            np.zeros((len(bases), width, len(weights))),
            np.zeros((len(bases), width)),
        )
        for v, basis in enumerate(bases):
            columns[v, : len(basis)] = design[v][:width]
            self._scales[v, : len(basis)] = basis.scales[:width]
        flat, self._n = columns.reshape(len(bases) * width, -1), max(float(weights.sum()), 1e-9)
        flat -= (flat @ weights / self._n)[:, np.newaxis]
        flat *= np.sqrt(weights / self._n)
        self._gram = flat @ flat.T + 1e-6 * np.eye(len(flat))

    def gains(self, child: int, parents: Sequence[int]) -> Floats:
        """Return a rough change in log evidence for each variable; −∞ for those of the family."""
        gram, width = self._gram, self._scales.shape[1]
        known = (
            np.array(parents, dtype=np.int64)[:, np.newaxis] * width + np.arange(width)
        ).ravel()
        own = slice(child * width, (child + 1) * width)
        slopes = np.linalg.solve(gram[np.ix_(known, known)], gram[known])
        variances = np.maximum(gram.diagonal() - (slopes * gram[known]).sum(axis=0), 1e-6)
        squares = (gram[own] - slopes[:, own].T @ gram[known]) ** 2
        squares /= np.outer(variances[own], variances)
        signal = self._n * np.outer(_SCALE * self._scales[child], self._scales) ** 2
        gains = (self._n * squares * signal / (1 + signal) - np.log1p(signal)).sum(axis=0) / 2
        by_variable: Floats = gains.reshape(-1, width).sum(axis=1)
        by_variable[[child, *parents]] = -np.inf
        return by_variable
