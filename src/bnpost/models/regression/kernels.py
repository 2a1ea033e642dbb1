"""Kernels that work out a drawn regression at many points: its predictors and its distribution.

The first axis of an array is the draw, and the last the point. A point is a sample in a row. Points
are taken a block at a time, so that the inner loops use vector instructions and stay in the cache.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.compiled import vectorised
from bnpost.models.regression.basis import Singles

_BLOCK = 128  # points


class Tilted(NamedTuple):
    """A regression for states, at each point. See `States`."""

    tilts: Singles  # [draw, predictor, point]
    psi: Floats
    offset: Floats
    base: Singles  # [state, point]: log shares that are tilted, or none


class Stretches(NamedTuple):
    """A number's values, cut so that each stretch lies in one band of the tilt.

    The last axis is the row, or has length one.
    """

    thresholds: Floats  # rising, on the scale of g
    bands: Ints  # by stretch
    places: Ints  # by stretch: where its probability is added


class Located(NamedTuple):
    """A number's noise, and its location and scale at each point."""

    # The noise's normal score is a constant plus the sum of bend × max(noise, knot).
    constants: Floats
    knots: Floats
    bends: Floats
    mean: Floats
    sd: Floats
    heights: Singles  # [draw, band, point], or no band if there is no tilt
    samples: int  # in a row


@vectorised
def exp(x: float) -> float:
    """Return exp(x / 4096) ** 4096, which vectorises. The C library's exp does not."""
    x = max(x, -690.0) / 4096
    y = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040)))
    y = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * y)))
    for _ in range(12):
        y *= y
    return y


@vectorised
def predictors(
    inputs: Singles, left: Ints, right: Ints, widths: Ints, coefficients: Singles, found: Singles
) -> None:
    """Sum each predictor's terms. `inputs` is indexed [function, draw, point]."""
    x = np.empty((len(left), _BLOCK), np.float32)
    for d in range(len(found)):
        for start in range(0, found.shape[2], _BLOCK):
            size, at = min(_BLOCK, found.shape[2] - start), 0
            for f in range(len(left)):
                first, second = inputs[left[f], d, start:], inputs[right[f], d, start:]
                for p in range(size):
                    x[f, p] = first[p] * second[p]
            for j in range(len(widths)):
                total, own, odd = found[d, j, start:], coefficients[d, at:], widths[j] % 4
                for p in range(size):
                    total[p] = 0
                for f in range(odd):
                    a = own[f]
                    for p in range(size):
                        total[p] += a * x[f, p]
                for f in range(odd, widths[j], 4):
                    a, b, c, e = own[f], own[f + 1], own[f + 2], own[f + 3]
                    x0, x1, x2, x3 = x[f], x[f + 1], x[f + 2], x[f + 3]
                    for p in range(size):
                        total[p] += a * x0[p] + b * x1[p] + c * x2[p] + e * x3[p]
                at += widths[j]


@vectorised
def _softmax(states: Tilted, d: int, start: int, shares: Floats) -> int:
    """Put a block's probabilities in `shares`, which has a spare line. Return the block's size."""
    tilts, psi, offset, base = states
    size, count = min(_BLOCK, tilts.shape[2] - start), len(offset)
    spare = shares[count]
    for k in range(count):
        own = shares[k]
        for p in range(size):
            own[p] = offset[k]
        for j in range(len(psi) if len(psi) else min(tilts.shape[1], 1)):
            tilt, weight = tilts[d, j if len(psi) else k, start:], psi[j, k] if len(psi) else 1.0
            for p in range(size):
                own[p] += weight * tilt[p]
        for p in range(size if len(base) else 0):
            own[p] += base[k, start + p]
        for p in range(size):
            spare[p] = max(spare[p], own[p]) if k else own[p]
    for k in range(count):
        own = shares[k]
        for p in range(size):
            own[p] = exp(max(own[p] - spare[p], -40.0))  # The floor keeps every state possible.
    for k in range(count):
        own = shares[k]
        for p in range(size):
            spare[p] = spare[p] + own[p] if k else own[p]
    for p in range(size):
        spare[p] = 1 / spare[p]
    for k in range(count):
        own = shares[k]
        for p in range(size):
            own[p] *= spare[p]
    return size


@vectorised
def softmax(states: Tilted, found: Singles) -> None:
    """Set the probability of each state."""
    shares = np.empty((found.shape[1] + 1, _BLOCK))
    for d in range(len(found)):
        for start in range(0, found.shape[2], _BLOCK):
            size = _softmax(states, d, start, shares)
            for k in range(found.shape[1]):
                own = found[d, k, start:]
                for p in range(size):
                    own[p] = shares[k, p]


@vectorised
def likelihood(states: Tilted, cells: Ints, weights: Floats, logs: Floats, misses: Singles) -> None:
    """Add up each draw's log likelihood, and its derivatives by the predictors."""
    psi, count = states.psi, len(states.offset)
    shares = np.empty((count + 1, _BLOCK))
    for d in range(len(misses)):
        for start in range(0, len(cells), _BLOCK):
            size, weight = _softmax(states, d, start, shares), weights[start:]
            for p in range(size):
                logs[d] += weight[p] * math.log(shares[cells[start + p], p])
                shares[cells[start + p], p] -= 1
            for j in range(misses.shape[1]):
                miss = misses[d, j, start:]
                for k in range(count if len(psi) else 1):
                    own, score = shares[k if len(psi) else j], psi[j, k] if len(psi) else 1.0
                    for p in range(size):
                        miss[p] -= score * weight[p] * own[p]


@vectorised
def _block(number: Located, cuts: Stretches, d: int, start: int, work: Floats, rows: Ints) -> int:
    """Fill `work` for a block, and return its size.

    It gets the normal score at the end of each stretch, the normal's nearer tail there, and each
    stretch's probability. The tail is the Chebyshev fit of Press and others (1992, §6.2).
    """
    size, count = min(_BLOCK, number.mean.shape[1] - start), len(cuts.thresholds)
    scores, tails, masses = work[0], work[1], work[2]
    mean, sd, knots, bends = (
        number.mean[d, start:],
        number.sd[d, start:],
        number.knots,
        number.bends,
    )
    varies, table = cuts.thresholds.shape[1] > 1, d % len(knots)
    for p in range(size):
        rows[p] = (start + p) // number.samples if varies else 0
    for k in range(count):
        z, noise, threshold = scores[k], tails[k], cuts.thresholds[k, 0]
        for p in range(size):
            noise[p], z[p] = (threshold - mean[p]) / sd[p], number.constants[table]
        for p in range(size * varies):
            noise[p] = (cuts.thresholds[k, rows[p]] - mean[p]) / sd[p]
        for p in range(size):
            noise[p] = min(max(noise[p], -1e5), 1e5)
        for i in range(0, knots.shape[1], 2):
            a, b, u, w = bends[table, i], bends[table, i + 1], knots[table, i], knots[table, i + 1]
            for p in range(size):
                z[p] += a * max(noise[p], u) + b * max(noise[p], w)
        for p in range(size):
            x = abs(z[p]) * 0.7071067811865476
            t = 1 / (1 + x / 2)
            y = 0.27886807 + t * (
                -1.13520398 + t * (1.48851587 + t * (0.17087277 * t - 0.82215223))
            )
            y = 1.00002368 + t * (0.37409196 + t * (0.09678418 + t * (t * y - 0.18628806)))
            noise[p] = t / 2 * exp(t * y - 1.26551226 - x * x)
    for p in range(size):
        scores[count, p], tails[count, p] = 1e5, 0.0
        masses[0, p] = 1 - tails[0, p] if scores[0, p] > 0 else tails[0, p]
    for k in range(1, count + 1):
        low, high, before, after, mass = scores[k - 1], scores[k], tails[k - 1], tails[k], masses[k]
        for p in range(size):
            across = 1 - after[p] - before[p] if high[p] > 0 else after[p] - before[p]
            mass[p] = before[p] - after[p] if low[p] > 0 else across
    totals = masses[count + 1]
    for p in range(size):
        totals[p] = 0.0
    for k in range(count + 1):
        mass = masses[k]
        for p in range(size):
            mass[p] = max(mass[p], 1e-280)
        if number.heights.shape[1] and varies:
            for p in range(size):
                mass[p] *= number.heights[d, cuts.bands[k, rows[p]], start + p]
        elif number.heights.shape[1]:
            heights = number.heights[d, cuts.bands[k, 0], start:]
            for p in range(size):
                mass[p] *= heights[p]
        for p in range(size):
            totals[p] += mass[p]
    for p in range(size):
        totals[p] = 1 / totals[p]
    for k in range(count + 1):
        mass = masses[k]
        for p in range(size):
            mass[p] *= totals[p]
    return size


@vectorised
def masses(number: Located, cuts: Stretches, found: Floats, scales: Floats) -> None:
    """Add each stretch's probability to its place. `scales` gets what normalises the tilt."""
    count = len(cuts.bands)
    work, rows = np.empty((3, count + 1, _BLOCK)), np.empty(_BLOCK, np.int64)
    for d in range(len(found)):
        for start in range(0, found.shape[2], _BLOCK):
            size = _block(number, cuts, d, start, work, rows)
            for k in range(count):
                for p in range(size):
                    found[d, cuts.places[k, rows[p]], start + p] += work[2, k, p]
            for p in range(size):
                scales[d, start + p] = work[2, count, p]


@vectorised
def invert(
    number: Located,
    cuts: Stretches,
    shares: Singles,
    heaps: Ints,
    likelihoods: Floats,
    marks: Floats,
    cells: Ints,
    totals: Floats,
) -> None:
    """Turn uniform `marks` into a stretch, and the normal's tail there: negative if the upper.

    `heaps` gives each heap's stretch, and `likelihoods` those of a finding, as [stretch, row].
    `totals` gets the finding's probability.
    """
    count, by_row = len(cuts.bands), likelihoods.shape[1] > 1
    work, rows = np.empty((3, count + 1, _BLOCK)), np.empty(_BLOCK, np.int64)
    scores, tails, sums = work[0], work[1], work[2]
    for d in range(len(marks)):
        for start in range(0, marks.shape[1], _BLOCK):
            size = _block(number, cuts, d, start, work, rows)
            mark, cell, rest = marks[d, start:], cells[d, start:], shares[d, len(heaps), start:]
            for p in range(size * by_row):
                rows[p] = (start + p) // number.samples
            for k in range(count):
                mass, likelihood = sums[k], 1.0 if by_row else likelihoods[k, 0]
                for p in range(size):
                    mass[p] *= rest[p] * likelihood
                for h in range(len(heaps)):
                    for p in range(size if heaps[h] == k else 0):
                        mass[p] += shares[d, h, start + p] * likelihood
                for p in range(size * by_row):
                    mass[p] *= likelihoods[k, rows[p]]
                before = sums[max(k - 1, 0)]
                for p in range(size if k else 0):
                    mass[p] += before[p]
            total = sums[count - 1]
            for p in range(size):
                totals[d, start + p], mark[p], cell[p] = total[p], mark[p] * total[p], 0
            for k in range(count - 1):
                mass = sums[k]
                for p in range(size):
                    cell[p] += mass[p] < mark[p]
            for p in range(size):
                k = cell[p]
                below = sums[k - 1, p] if k else 0.0
                part = min(
                    max((mark[p] - below) / max(sums[k, p] - below, 1e-300), 1e-12), 1 - 1e-12
                )
                low, high = tails[k - 1, p] if k else 0.0, tails[k, p]
                if k and scores[k - 1, p] > 0:
                    mark[p] = -max(low + part * (high - low), 1e-300)
                else:
                    high = 1 - high if scores[k, p] > 0 else high
                    mark[p] = max(low + part * (high - low), 1e-300)
