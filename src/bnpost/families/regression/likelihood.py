"""Kernels for the log likelihood of a regression, with its gradient and its information."""

from typing import NamedTuple

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.compiled import vectorised

CHUNK = 128  # rows worked on at once, so that they stay in the cache


class Problem(NamedTuple):
    """One family's cases. Those with equal parents share a row, and rows come in chunks."""

    inputs: Floats  # [chunk, 1 and the parents' functions, row]
    totals: Floats  # [chunk, 1 and the child's functions, row], summed over the row's cases
    left: Ints
    right: Ints
    widths: Ints
    psi: Floats  # [1 and the child's functions, cell]
    offset: Floats  # log p₀, by cell


@vectorised
def _normalise(logits: Floats, log_sums: Floats) -> None:
    """Turn each column into probabilities, and note the log of what it summed to."""
    cells, size = logits.shape
    sums = np.zeros(size)
    for r in range(size):
        log_sums[r] = logits[0, r]
    for g in range(cells):
        for r in range(size):
            log_sums[r] = max(log_sums[r], logits[g, r])
    for g in range(cells):
        for r in range(size):
            # exp(x) as exp(x / 256) ** 256, which vectorises; the C library's exp does not.
            x = max(logits[g, r] - log_sums[r], -40.0) / 256
            y = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x / 5040))
            y = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * y)))
            for _ in range(8):
                y *= y
            logits[g, r] = y
            sums[r] += y
    for r in range(size):
        log_sums[r] += np.log(sums[r])
        sums[r] = 1 / sums[r]
    for g in range(cells):
        for r in range(size):
            logits[g, r] *= sums[r]


@vectorised
def _add_information(
    problem: Problem, chunk: int, x: Floats, means: Floats, moments: Floats, out: Floats
) -> None:
    """Add Σ n Cov(ψ) ⊗ φ φᵀ over a chunk's rows, to the lower triangle of blocks."""
    widths, size = problem.widths, x.shape[1]
    scaled, covariance = np.empty((len(out), size), np.float32), np.empty(size, np.float32)
    single = x.astype(np.float32)  # which halves the time of the products
    start = pair = 0
    for k in range(len(widths)):
        row = start
        for j in range(k, len(widths)):
            for r in range(size):
                spread = moments[pair, r] - means[j + 1, r] * means[k + 1, r]
                covariance[r] = problem.totals[chunk, 0, r] * spread
            for f in range(widths[j]):
                for r in range(size):
                    scaled[row + f, r] = single[f, r] * covariance[r]
            row += widths[j]
            pair += 1
        block = np.dot(scaled[start:], single[: widths[k]].T)
        for i in range(len(block)):
            for f in range(widths[k]):
                out[start + i, start + f] += block[i, f]
        start += widths[k]


@vectorised
def evaluate(
    problem: Problem, coefficients: Floats, gradient: Floats, information: Floats, every: int
) -> float:
    """Return the log likelihood, less Σ log p₀(y), and add to the derivatives that are not empty.

    The information is summed over one chunk in `every`.
    """
    inputs, totals, left, right, widths, psi, offset = problem
    count, size = len(widths), inputs.shape[2]
    matrix, i = np.zeros((count + 1, len(left))), 0
    products, pair = np.empty((count * (count + 1) // 2 if len(information) else 0, len(offset))), 0
    for j in range(count):
        for f in range(widths[j]):
            matrix[j + 1, f] = coefficients[i]
            i += 1
        for k in range(j, count if len(information) else 0):
            for g in range(len(offset)):
                products[pair, g] = psi[j + 1, g] * psi[k + 1, g]
            pair += 1
    x, log_sums, total = np.empty((len(left), size)), np.empty(size), 0.0
    for chunk in range(len(inputs)):
        for f in range(len(left)):
            for r in range(size):
                x[f, r] = inputs[chunk, left[f], r] * inputs[chunk, right[f], r]
        tilts = np.dot(matrix, x)
        shares = np.dot(psi.T, tilts)
        for g in range(len(offset)):
            for r in range(size):
                shares[g, r] += offset[g]
        _normalise(shares, log_sums)
        for j in range(count + 1):
            for r in range(size):
                total += totals[chunk, j, r] * (tilts[j, r] if j else -log_sums[r])
        if not len(gradient):
            continue
        means, i = np.dot(psi, shares), 0
        for j in range(count):
            for r in range(size):
                log_sums[r] = totals[chunk, j + 1, r] - totals[chunk, 0, r] * means[j + 1, r]
            for f in range(widths[j]):
                slope = 0.0
                for r in range(size):
                    slope += x[f, r] * log_sums[r]
                gradient[i] += slope
                i += 1
        if len(information) and chunk % every == 0:
            _add_information(problem, chunk, x, means, np.dot(products, shares), information)
    return total


@vectorised
def log_likelihood(problem: Problem, coefficients: Floats) -> float:
    """Return what `evaluate` does, with no derivatives."""
    return evaluate(problem, coefficients, np.zeros(0), np.zeros((0, 0)), len(coefficients))
