"""Kernels for a regression's posterior and evidence, by Laplace's method.

A number's mean has a closed form in the cross-products of its features. States take Newton's
method. Between steps each group's scale climbs the evidence (MacKay, 1992), through the sparsity
and quality factors of Tipping and Faul (2003), and at the end it is integrated out.

The effects of one factor with many levels are *absorbed*: their block of the information is
diagonal, so they are eliminated first, at a cost that is linear in their number.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.compiled import vectorised
from bnpost.models.regression.basis import Singles
from bnpost.models.regression.kernels import exp
from bnpost.models.regression.terms import Scales

_CHUNK = 256  # rows worked on at once, so that they stay in the cache
_BAND = 40  # rows of a matrix that are factored at once
_MOST_STEPS, _MOST_ROUNDS = 40, 12
_FREE_ROUNDS = 4  # After these, a scale that swings to and fro is damped.
_TOLERANCE = 0.03  # in log evidence
_SETTLED = 0.15  # a step in a log scale that is too small to matter
_NEAR = 10.0  # what a step may still gain, beside a share of the coefficients, for scales to move
_STALE = 0.03  # the gain for each coefficient after which the information is worked out again
_TAILS = 2.0  # of the hyperprior


class Problem(NamedTuple):
    """One model's cases."""

    inputs: Singles  # [1 and the inputs' functions, row]
    left: Ints
    right: Ints
    widths: Ints
    weights: Floats
    levels: Ints  # of the absorbed factor, by row
    base: Singles  # [state, row]: log shares that the predictors tilt, if they differ by row


class Normal(NamedTuple):
    """Normal equations, and their solution. The first axis is that of independent blocks.

    A block has P coefficients, and J effects for each of L levels, which follow them.
    """

    information: Floats  # [block, P, P]
    crossed: Floats  # [block, L × J, P]
    own: Floats  # [block, L, J, J]
    gradient: Floats  # [block, P + L × J]
    mode: Floats  # like the gradient, as are the next two
    precision: Floats  # of the prior
    variance: Floats
    # The coefficients' covariance is rootᵀ root. Given them, a level's effects have the covariance
    # own_rootᵀ own_root, and fall by own_rootᵀ coupling times the coefficients.
    root: Floats
    own_root: Floats
    coupling: Floats


def blank(blocks: int, size: int, levels: int, depth: int) -> Normal:
    """Make room for normal equations."""
    square, crossed = (blocks, size, size), (blocks, levels * depth, size)
    own, flat = (blocks, levels, depth, depth), (blocks, size + levels * depth)
    return Normal(
        *map(np.zeros, (square, crossed, own, flat, flat, flat, flat, square, own, crossed))
    )


@vectorised
def _inverse_root(matrix: Floats, least: Floats, root: Floats) -> float:
    """Put the inverse of the Cholesky factor in `root`, and return half the log determinant.

    The lower triangle is overwritten. LAPACK would raise where rounding leaves a pivot below
    `least`, and has no triangular inverse in Numba.
    """
    size, half_log = len(matrix), 0.0
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = rest * root[j, j] if j < i else math.sqrt(max(rest, least[i]))
        half_log += math.log(matrix[i, i])
        for k in range(size):
            root[i, k] = 0.0
        root[i, i] = 1 / matrix[i, i]
        for j in range(i):
            factor = matrix[i, j] * root[i, i]
            for k in range(j + 1):
                root[i, k] -= factor * root[j, k]
    return half_log


@vectorised
def _blocked_inverse_root(matrix: Floats, least: Floats, root: Floats) -> float:
    """Do as `_inverse_root` does, a band of rows at a time, so that BLAS has most of the work."""
    size, half_log = len(matrix), 0.0
    if size <= 3 * _BAND:
        return _inverse_root(matrix, least, root)
    root.fill(0.0)
    for start in range(0, size, _BAND):
        rows = min(_BAND, size - start)
        before, band = root[:start, :start].copy(), matrix[start : start + rows, :start].copy()
        factor = np.dot(band, before.T)
        corner, own = np.dot(factor, factor.T), np.empty((rows, rows))
        for i in range(rows):
            for k in range(i + 1):
                corner[i, k] = matrix[start + i, start + k] - corner[i, k]
        half_log += _inverse_root(corner, least[start:], own)
        left = np.dot(np.dot(own, factor), before)
        for i in range(rows):
            for k in range(start):
                root[start + i, k] = -left[i, k]
            for k in range(i + 1):
                root[start + i, start + k] = own[i, k]
    return half_log


@vectorised
def _solve(normal: Normal, share: float, step: Floats) -> tuple[float, float]:
    """Find Newton's step from the mode so far, with the likelihood's derivatives times `share`.

    Return its gain, and the rest of the log evidence less the log likelihood at its start.
    """
    information, crossed, own, gradient, mode, precision, variance, roots, own_root, coupling = (
        normal
    )
    size, depth = information.shape[1], own.shape[2]
    gain = rest = 0.0
    for b in range(len(mode)):
        pull, matrix, root = np.empty(mode.shape[1]), np.empty((size, size)), roots[b]
        for i in range(len(pull)):
            pull[i] = share * gradient[b, i] - precision[b, i] * mode[b, i]
            rest += (math.log(precision[b, i]) - precision[b, i] * mode[b, i] ** 2) / 2
        small, whitened = np.empty((depth, depth)), np.zeros(len(pull))
        for level in range(own.shape[1]):
            at = level * depth
            for j in range(depth):
                for k in range(depth):
                    small[j, k] = (
                        share * own[b, level, j, k] + (j == k) * precision[b, size + at + j]
                    )
            rest -= _inverse_root(small, precision[b, size + at :], own_root[b, level])
            for j in range(depth):
                for i in range(size):
                    coupling[b, at + j, i] = 0.0
                for k in range(j + 1):
                    weight = own_root[b, level, j, k]
                    whitened[size + at + j] += weight * pull[size + at + k]
                    for i in range(size):
                        coupling[b, at + j, i] += share * weight * crossed[b, at + k, i]
                for i in range(size):
                    pull[i] -= coupling[b, at + j, i] * whitened[size + at + j]
        taken = np.dot(coupling[b].T, coupling[b])
        for i in range(size):
            for k in range(i + 1):
                matrix[i, k] = share * information[b, i, k] - taken[i, k]
            matrix[i, i] += precision[b, i] + 1e-12 * share * information[b, i, i]
        rest -= _blocked_inverse_root(matrix, precision[b], root)
        for i in range(len(pull)):
            step[b, i] = variance[b, i] = 0.0
        for i in range(size):
            for k in range(i + 1):
                whitened[i] += root[i, k] * pull[k]
            for k in range(i + 1):
                step[b, k] += whitened[i] * root[i, k]
                variance[b, k] += root[i, k] * root[i, k]
        for i in range(len(pull)):
            gain += whitened[i] ** 2 / 2
        spread = np.dot(coupling[b], root.T)
        for level in range(own.shape[1]):
            at = level * depth
            for j in range(depth):
                for i in range(size):
                    whitened[size + at + j] -= coupling[b, at + j, i] * step[b, i]
            for k in range(depth):
                for j in range(k, depth):
                    weight = own_root[b, level, j, k]
                    step[b, size + at + k] += weight * whitened[size + at + j]
                    variance[b, size + at + k] += weight * weight
                for i in range(size):
                    total = 0.0
                    for j in range(k, depth):
                        total += own_root[b, level, j, k] * spread[at + j, i]
                    variance[b, size + at + k] += total * total
    return gain, rest


@vectorised
def _set_precision(normal: Normal, scales: Scales, logs: Floats) -> None:
    size, variances = len(scales.groups), np.empty(len(logs))
    for g in range(len(logs)):
        variances[g] = scales.floors[g] + math.exp(2 * logs[g])
    for b in range(len(normal.mode)):
        for i in range(normal.mode.shape[1]):
            prior = scales.relative[i] * variances[scales.groups[i]] if i < size else variances[-1]
            normal.precision[b, i] = 1 / prior


@vectorised
def _climb(
    normal: Normal, step: Floats, scales: Scales, logs: Floats, log_noise: float, strides: Floats
) -> tuple[float, float]:
    """Move the log scales up the evidence. Return the longest move, and the log Occam factor.

    `strides` starts as zeros, and keeps each group's last move as a share of the whole way.
    """
    size, count, precision = len(scales.groups), len(logs), normal.precision
    start, slopes, bends = logs.copy(), np.zeros(count), np.zeros(count)
    ratios, shares = np.empty(count), np.empty(count)
    wanted, settled, occam, longest = np.empty(count), np.empty(count), 0.0, 0.0
    for turn in range(6):
        for g in range(count):
            free, old = math.exp(2 * logs[g]), scales.floors[g] + math.exp(2 * start[g])
            ratios[g], shares[g] = (scales.floors[g] + free) / old, free / (scales.floors[g] + free)
            wanted[g] = settled[g] = bends[g] = 0.0
        for b in range(len(step)):
            for i in range(len(step[0])):
                g = scales.groups[i] if i < size else count - 1
                # What the cases alone say of it, in units of the prior that it has now.
                left = min(normal.variance[b, i] * precision[b, i], 1.0)
                signal = (1 / left - 1) * ratios[g]
                square = (normal.mode[b, i] + step[b, i]) ** 2 * precision[b, i] / left**2
                square *= ratios[g] / (1 + signal) ** 2
                wanted[g] += square
                settled[g] += signal / (1 + signal)
                bends[g] += 2 * (signal / (1 + signal)) ** 2
        for g in range(count):
            away = (logs[g] - scales.centres[g] - scales.in_noise[g] * log_noise) / _TAILS
            pull = math.tanh(away) / _TAILS
            if turn == 0 and settled[g] > 0:
                curvature = bends[g] * shares[g] ** 2 + 2 / (math.pi * _TAILS**2)
                curvature += max(2 * shares[g] * (settled[g] - wanted[g]), 0.0)
                occam += math.log(2 / (math.pi * _TAILS**2 * curvature)) / 2 - math.log(
                    math.cosh(away)
                )
            # MacKay's fixed point, with the hyperprior's pull on whichever side it works.
            up = shares[g] * wanted[g] + (1 / _TAILS - pull) / 2
            down = shares[g] * settled[g] + (1 / _TAILS + pull) / 2
            slopes[g] = up - down if turn == 0 else slopes[g]
            logs[g] += min(max(math.log(up / down) * 0.6, -1.0), 1.5)
    for g in range(count):
        # Groups that explain the same thing would take turns at it, so each goes part of the way.
        # One that turns back has overshot, and goes less far from then on.
        way, stride = logs[g] - start[g], abs(strides[g])
        stride = 0.8 if stride == 0 else stride / 2 if way * strides[g] < 0 else stride * 1.2
        strides[g] = math.copysign(min(stride, 0.8), way)
        logs[g] = min(start[g] + abs(strides[g]) * way, 9.0)
        longest = max(longest, (logs[g] - start[g]) * slopes[g])
        occam += max(min((logs[g] - start[g]) * slopes[g] / 1.6, 0.5), 0.0)
    return longest, occam


@vectorised
def _features(problem: Problem, start: int, count: int) -> Floats:
    """Return the first features in a chunk of rows, indexed [feature, row]."""
    size = min(_CHUNK, len(problem.weights) - start)
    x = np.empty((count, size))
    for f in range(count):
        first, second = (
            problem.inputs[problem.left[f], start:],
            problem.inputs[problem.right[f], start:],
        )
        for r in range(size):
            x[f, r] = first[r] * second[r]
    return x


@vectorised
def cross_products(problem: Problem, responses: Singles, gram: Floats, sums: Floats) -> None:
    """Add up the products of the mean's features and the responses, and their sums by level."""
    count = problem.widths[0]
    for start in range(0, len(problem.weights), _CHUNK):
        features = _features(problem, start, count)
        size = features.shape[1]
        x, roots = np.empty((len(gram), size)), np.sqrt(problem.weights[start : start + size])
        for f in range(count):
            for r in range(size):
                x[f, r] = features[f, r] * roots[r]
        for f in range(len(responses)):
            for r in range(size):
                x[count + f, r] = responses[f, start + r] * roots[r]
        products = np.dot(x, x.T)
        for f in range(len(gram)):
            for k in range(len(gram)):
                gram[f, k] += products[f, k]
        for r in range(size if len(sums) else 0):
            for f in range(len(gram)):
                sums[problem.levels[start + r], f] += x[f, r] * roots[r]


@vectorised
def fit_mean(
    gram: Floats,
    sums: Floats,
    column: int,
    cases: float,
    least: float,
    scales: Scales,
    logs: Floats,
    normal: Normal,
    rounds: int,
) -> tuple[float, float, float]:
    """Fit one response from its cross-products. No variance of the noise is below `least`.

    Return the log evidence, the noise's variance, and the effective number of coefficients.
    """
    size, step = len(scales.groups), np.zeros(normal.mode.shape)
    for i in range(size):
        normal.gradient[0, i] = gram[column, i]
        for k in range(size):
            normal.information[0, i, k] = gram[i, k]
    for level in range(len(sums)):
        normal.gradient[0, size + level], normal.own[0, level, 0, 0] = (
            sums[level, column],
            sums[level, 0],
        )
        for i in range(size):
            normal.crossed[0, level, i] = sums[level, i]
    noise = max(gram[column, column] / max(cases, 1.0) / 4, least)
    evidence = used = 0.0
    for turn in range(rounds):
        _set_precision(normal, scales, logs)
        gain, rest = _solve(normal, 1 / noise, step)
        squares, used = gram[column, column] / noise - 2 * gain, 0.0
        fitted = max(squares, 0.0)
        for i in range(len(step[0])):
            used += 1 - normal.variance[0, i] * normal.precision[0, i]
            squares -= normal.precision[0, i] * step[0, i] ** 2
        squares = max(squares, 0.0) * noise
        # Values that are rounded cannot be fitted more closely than that.
        short = max(least * max(cases - used, 0.0) - squares, 0.0)
        better = max((squares + short + 1e-3 * noise) / (max(cases - used, 0.5) + 1e-3), least)
        evidence = rest - (fitted + short / noise + cases * math.log(2 * math.pi * noise)) / 2
        evidence += max(cases - used, 0.0) * (better / noise - 1 - math.log(better / noise)) / 2
        before = logs.copy()
        moved, occam = _climb(normal, step, scales, logs, math.log(better) / 2, np.zeros(len(logs)))
        evidence += occam
        if turn == rounds - 1 or (moved < _SETTLED and abs(better / noise - 1) < 0.03):
            for g in range(len(logs)):
                logs[g] = before[g]
            break
        for g in range(len(logs) if abs(math.log(better / noise)) > 1 else 0):
            logs[g] = before[g]  # The scales wait until the noise is about right.
        noise = better
    for i in range(len(step[0])):
        normal.mode[0, i] = step[0, i]
    return evidence, noise, used


@vectorised
def residuals(problem: Problem, response: Singles, mode: Floats) -> Floats:
    """Return what the mean leaves of a response."""
    count, found = problem.widths[0], np.empty(len(response))
    for start in range(0, len(response), _CHUNK):
        fitted = np.dot(mode[:count], _features(problem, start, count))
        for r in range(len(fitted)):
            effect = mode[count + problem.levels[start + r]] if len(mode) > count else 0.0
            found[start + r] = response[start + r] - fitted[r] - effect
    return found


@vectorised
def _spread_pass(problem: Problem, sizes: Floats, normal: Normal) -> tuple[float, float]:
    """Treat the residuals' sizes as gamma. Return the quasi-likelihood and Pearson's sum."""
    count, total, pearson = normal.mode.shape[1], 0.0, 0.0
    for f in range(count):
        normal.gradient[0, f] = 0.0
    for start in range(0, len(sizes), _CHUNK):
        x = _features(problem, start, count)
        logs = np.dot(normal.mode[0], x)
        for r in range(len(logs)):
            ratio, weight = (
                sizes[start + r] * exp(min(max(-logs[r], -60.0), 8.0)),
                problem.weights[start + r],
            )
            total -= weight * (ratio + logs[r])
            pearson += weight * (ratio - 1) ** 2
            logs[r] = weight * (ratio - 1)
        slopes = np.dot(x, logs)
        for f in range(count):
            normal.gradient[0, f] += slopes[f]
    return total, pearson


@vectorised
def fit_spread(
    problem: Problem, sizes: Floats, scales: Scales, logs: Floats, normal: Normal
) -> tuple[float, float]:
    """Fit the log of the mean of `sizes`, which average 1, by Fisher's scoring.

    `normal` holds the features' cross-products. Return the log Bayes factor against an even spread,
    and the gamma distribution's shape.
    """
    step, cases = np.zeros(normal.mode.shape), normal.information[0, 0, 0]
    evidence = even = last = shape = 0.0
    for turn in range(_MOST_ROUNDS):
        total, pearson = _spread_pass(problem, sizes, normal)
        even = total if turn == 0 else even
        if turn and total < last - 1 / shape:
            for i in range(len(step[0])):
                step[0, i] /= 2
                normal.mode[0, i] -= step[0, i]
            continue
        # No more is made of the sizes than if the noise were normal.
        last, shape = total, min(cases / max(pearson, 1e-9), 1.75)
        gain = moved = 0.0
        for _ in range(2):
            _set_precision(normal, scales, logs)
            gain, rest = _solve(normal, shape, step)
            moved, occam = _climb(normal, step, scales, logs, 0.0, np.zeros(len(logs)))
            evidence = (
                shape * (total - even) + gain + rest + occam + math.log(shape * cases + 1) / 2
            )
            if moved < _SETTLED:
                break
        for i in range(len(step[0])):
            normal.mode[0, i] += step[0, i]
        if gain < 1 and moved < _SETTLED:
            break
    return evidence, shape


@vectorised
def _states_pass(
    problem: Problem, cells: Ints, psi: Floats, offset: Floats, normal: Normal, every: int
) -> float:
    """Return the log likelihood and set its gradient. One chunk in `every` sets the information."""
    information, crossed, own, gradient, mode = normal[:5]
    widths, weights, levels = problem.widths, problem.weights, problem.levels
    count, size, depth, apart = len(widths), information.shape[1], own.shape[2], len(mode) > 1
    matrix, starts = np.zeros((count, widths[0])), np.zeros(count + 1, np.int64)
    for j in range(count):
        starts[j + 1] = 0 if apart else starts[j] + widths[j]
        for f in range(widths[j]):
            matrix[j, f] = mode[j * apart, starts[j] + f]
    gradient.fill(0.0)
    if every:
        information.fill(0.0)
        crossed.fill(0.0)
        own.fill(0.0)
    total, absorbed = 0.0, (count if apart else depth) * (own.shape[1] > 0)
    cycle = _CHUNK * max(every, 1)
    times = len(cells) / max(len(cells) // cycle * _CHUNK + min(len(cells) % cycle, _CHUNK), 1)
    for start in range(0, len(cells), _CHUNK):
        x = _features(problem, start, widths[0])
        tilts, rows = np.dot(matrix, x), x.shape[1]
        for j in range(absorbed):
            for r in range(rows):
                tilts[j, r] += mode[j * apart, size + levels[start + r] * depth + j * (not apart)]
        shares = tilts if apart else np.dot(psi.T, tilts)
        peaks, sums = np.full(rows, -1e300), np.zeros(rows)
        for g in range(len(offset)):
            for r in range(rows):
                shares[g, r] += offset[g]
            for r in range(rows if len(problem.base) else 0):
                shares[g, r] += problem.base[g, start + r]
            for r in range(rows):
                peaks[r] = max(peaks[r], shares[g, r])
        for r in range(rows):
            total += weights[start + r] * (shares[cells[start + r], r] - peaks[r])
        for g in range(len(offset)):
            for r in range(rows):
                shares[g, r] = exp(max(shares[g, r] - peaks[r], -60.0))
                sums[r] += shares[g, r]
        for r in range(rows):
            total -= weights[start + r] * math.log(sums[r])
            sums[r] = 1 / sums[r]
        for g in range(len(offset)):
            for r in range(rows):
                shares[g, r] *= sums[r]
        means, misses = shares if apart else np.dot(psi, shares), np.empty((count, rows))
        for j in range(count):
            for r in range(rows):
                seen = 1.0 * (cells[start + r] == j) if apart else psi[j, cells[start + r]]
                misses[j, r] = weights[start + r] * (seen - means[j, r])
            for r in range(rows if j < absorbed else 0):
                gradient[j * apart, size + levels[start + r] * depth + j * (not apart)] += misses[
                    j, r
                ]
        slopes = np.dot(misses, x.T)
        for j in range(count):
            for f in range(widths[j]):
                gradient[j * apart, starts[j] + f] += slopes[j, f]
        if every and start // _CHUNK % every == 0:
            _add_information(problem, start, x, shares, means, psi, normal, starts, times)
    for b in range(len(mode) if every else 0):
        for i in range(size):
            information[b, i, i] *= 1 + 2e-6  # more than single precision may have lost
    return total


@vectorised
def _add_information(
    problem: Problem,
    start: int,
    x: Floats,
    shares: Floats,
    means: Floats,
    psi: Floats,
    normal: Normal,
    starts: Ints,
    times: float,
) -> None:
    """Add Σ n Cov(ψ) ⊗ φ φᵀ over a chunk, to the lower triangle of blocks."""
    information, crossed, own = normal[:3]
    widths, rows, depth, apart = problem.widths, x.shape[1], own.shape[2], len(information) > 1
    scaled, spread = np.empty((information.shape[1], rows), np.float32), np.empty(rows, np.float32)
    single, moments = x.astype(np.float32), means  # Single precision halves the time.
    for k in range(len(widths)):
        b, last = k * apart, k + 1 if apart else len(widths)
        if not apart:
            products = np.empty((last - k, len(shares)))
            for j in range(k, last):
                for g in range(len(shares)):
                    products[j - k, g] = psi[j, g] * psi[k, g]
            moments = np.dot(products, shares)
        for j in range(k, last):
            for r in range(rows):
                covariance = moments[j if apart else j - k, r] - means[j, r] * means[k, r]
                spread[r] = times * problem.weights[start + r] * covariance
            for f in range(widths[j]):
                for r in range(rows):
                    scaled[starts[j] + f, r] = single[f, r] * spread[r]
            first, second = k - b, j - b
            for r in range(rows if own.shape[1] and first < depth else 0):
                level = problem.levels[start + r]
                for f in range(widths[j]):
                    crossed[b, level * depth + first, starts[j] + f] += scaled[starts[j] + f, r]
                if second < depth:
                    own[b, level, second, first] += spread[r]
                    for f in range(widths[k] if j > k else 0):
                        crossed[b, level * depth + second, starts[k] + f] += (
                            single[f, r] * spread[r]
                        )
        block = np.dot(scaled[starts[k] :], single[: widths[k]].T)
        for i in range(len(block)):
            for f in range(widths[k]):
                information[b, starts[k] + i, starts[k] + f] += block[i, f]


@vectorised
def fit_states(
    problem: Problem,
    cells: Ints,
    psi: Floats,
    offset: Floats,
    scales: Scales,
    logs: Floats,
    normal: Normal,
    every: int,
) -> tuple[float, int]:
    """Move the mode and the log scales to their best values. Return the evidence and the passes."""
    mode, step = normal.mode, np.zeros(normal.mode.shape)
    evidence, last, gain, passes, rounds, lost = 0.0, -1e300, 0.0, 0, 0, False
    strides, travelled = np.zeros(len(logs)), 1e9
    wary = False  # Once a step has overshot, the next are tried before their information is summed.
    _set_precision(normal, scales, logs)
    while passes < _MOST_STEPS or (lost and passes < 2 * _MOST_STEPS):
        # The information hardly changes over a small part of the posterior's own width.
        stale = travelled**2 > 0.3 + mode.size * _STALE
        likelihood = _states_pass(problem, cells, psi, offset, normal, every * (stale and not wary))
        height, passes = likelihood, passes + 1
        for b in range(len(mode)):
            for i in range(mode.shape[1]):
                height -= normal.precision[b, i] * mode[b, i] ** 2 / 2
        lost = height < last - _TOLERANCE
        if lost:
            travelled, wary = 1e9, True
            for b in range(len(mode)):
                for i in range(mode.shape[1]):
                    step[b, i] *= 0.35
                    mode[b, i] -= step[b, i] * (0.65 / 0.35)
            continue
        if wary and stale:
            _states_pass(problem, cells, psi, offset, normal, every)
        moved, travelled = 1.0, 0.0 if stale else travelled
        for turn in range(3):
            gain, rest = _solve(normal, 1.0, step)
            before = logs.copy()
            if rounds < _FREE_ROUNDS:
                strides.fill(0.0)
            moved, occam = _climb(normal, step, scales, logs, 0.0, strides)
            evidence = likelihood + rest + min(gain, 1.0) + occam
            # Far from the mode the quadratic is no guide, and the scales would chase it.
            far = gain > _NEAR + mode.size / 4
            if moved < _SETTLED or turn == 2 or far or rounds >= _MOST_ROUNDS:
                for g in range(len(logs)):
                    logs[g] = before[g]
                break
            rounds += turn == 0
            _set_precision(normal, scales, logs)
        settled = gain < _TOLERANCE * (1 + passes / 2) and (
            moved < _SETTLED or rounds >= _MOST_ROUNDS
        )
        if passes >= _MOST_STEPS:
            break
        last, travelled = likelihood, travelled + math.sqrt(gain)
        for b in range(len(mode)):
            for i in range(mode.shape[1]):
                last -= normal.precision[b, i] * mode[b, i] ** 2 / 2
                mode[b, i] += step[b, i]
        if settled:
            break
    return evidence, passes
