"""A smooth surface for what sums of curves and products leave of a target.

Its functions are those of a Matérn kernel around some centres, a low-rank Gaussian process (Kammann
and Wand, 2003). The scale of each coordinate is set by the evidence of a full process on a sample
of the rows (Rasmussen and Williams, 2006, §5.4).
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial import KDTree

from bnpost.core.arrays import Floats
from bnpost.models.regression.conditional import Surface
from bnpost.models.regression.design import Design

if TYPE_CHECKING:
    from bnpost.models.regression.number_fit import Fit

_COORDINATES = 12
_FEWEST_ROWS, _TESTED_ROWS, _PROCESS_ROWS = 100, 4000, 450
_ALIKE = 3.0  # standard deviations of the neighbours' correlation
_CENTRES = 400
_STEPS = 20


def surface_for(design: Design, fit: "Fit") -> Surface | None:
    """Place a surface, if the residuals of neighbouring rows are alike."""
    starts = np.cumsum([1, *(each.size for each in design.sources)])
    lines = [
        (start, len(source.basis.terms) > 2)
        for start, source, own in zip(starts, design.sources, design.inputs, strict=False)
        if own.terms[0][0] == "line" and not own.alone
    ][:_COORDINATES]
    problem = fit.problem
    if (
        len(problem.weights) < _FEWEST_ROWS
        or len(lines) < 2
        or not any(curved for _, curved in lines)
    ):
        return None
    rng, rows = np.random.default_rng(0), np.array([start for start, _ in lines])
    versions = fit.sample.versions  # A case's completions would be one another's neighbours.
    kept = rng.permutation(
        len(problem.weights) if versions is None else np.flatnonzero(versions <= 0)
    )[:_TESTED_ROWS]
    points, residuals = (
        problem.inputs[np.ix_(rows, kept)].T.astype(np.float64),
        fit.residuals()[kept],
    )
    residuals = (residuals - residuals.mean()) / max(residuals.std(), 1e-12)
    sizes = {min(size, len(rows)) for size in (2, 4, _COORDINATES)}
    if max(_resemblance(points[:, :size], residuals) for size in sizes) < _ALIKE:
        return None
    scales = _relevance(points[:_PROCESS_ROWS], residuals[:_PROCESS_ROWS])
    distinct = rng.permutation(np.unique(points, axis=0)) * scales
    return Surface(
        rows,
        scales,
        _centres(
            distinct,
            max(
                min(
                    _CENTRES // max(fit.features.widths.tolist().count(fit.features.widths[0]), 1),
                    len(distinct) // 3,
                ),
                1,
            ),
        ),
    )


def _resemblance(points: Floats, residuals: Floats) -> float:
    """Return the standard score of the correlation between each row and its nearest neighbours."""
    near = np.asarray(KDTree(points).query(points, 4)[1])
    products = (residuals[:, np.newaxis] * residuals[near])[
        near != np.arange(len(near))[:, np.newaxis]
    ]
    return float(products.sum() / np.sqrt(1.7 * len(products)))  # Most neighbours are mutual.


def _relevance(points: Floats, y: Floats) -> Floats:
    """Climb the evidence of a Gaussian process by the log scale of each coordinate."""
    size, usual = points.shape[1], np.log(2 / points.shape[1] ** 0.5)

    def loss(logs: Floats) -> tuple[float, Floats]:
        x, (signal, noise) = points * np.exp(logs[:size]), np.exp(2 * logs[size:])
        norms = (x**2).sum(axis=1)
        r = np.sqrt(np.maximum(norms + norms[:, np.newaxis] - 2 * x @ x.T, 0))
        decay = signal * np.exp(-r)
        factor = cho_factor(
            (kernel := decay * (1 + r)) + noise * np.eye(len(y)), check_finite=False
        )
        inverse = cho_solve(factor, np.eye(len(y)), check_finite=False)
        pull = inverse - np.outer(alpha := inverse @ y, alpha)
        weights, away = pull * decay, np.append(logs[:size] - usual, [0, 0])
        slopes = (x * (weights @ x)).sum(axis=0) - weights.sum(axis=1) @ x**2
        value = y @ alpha / 2 + np.log(factor[0].diagonal()).sum() + away @ away / 2
        return value, np.append(slopes, [(pull * kernel).sum(), noise * pull.trace()]) + away

    start, limits = (
        np.append(np.full(size, usual), [-0.5, -0.4]),
        [(-4, 2)] * size + [(-3, 2), (-2.5, 1)],
    )
    found = minimize(
        loss,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=limits,
        options={"maxfun": _STEPS, "ftol": 1e-3},
    )
    return np.asarray(np.exp(found.x[:size].round(2)))


def _centres(points: Floats, count: int) -> Floats:
    """Spread centres over the points by a few of Lloyd's (1982) steps."""
    centres = points[:count].copy()
    for _ in range(3):
        owners, sums = KDTree(centres).query(points)[1], np.zeros(centres.shape)
        np.add.at(sums, owners, points)
        counts = np.bincount(owners, minlength=count)
        centres[counts > 0] = sums[counts > 0] / counts[counts > 0, np.newaxis]
    return centres
