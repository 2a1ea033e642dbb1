"""One variable's linear regression on its parents, with a normal-inverse-gamma posterior."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from bnpost.core.arrays import Floats, Ints
from bnpost.core.support import Support
from bnpost.families.cells import CellConditional
from bnpost.families.gaussian.line import Line
from bnpost.families.gaussian.scatter import Imagined, Scatter
from bnpost.families.gaussian.truncated import Steps


@dataclass(frozen=True, eq=False)
class LinearConditional(CellConditional):
    """y ~ N(intercept + slopes · parents, sd²), in the model's units, under each of some draws."""

    child: Line
    parents: tuple[Line, ...]
    intercept: Floats
    slopes: Floats  # [draw, parent]
    sd: Floats

    def probabilities(self, parents: Sequence[Floats]) -> Floats:
        """Integrate the density over each cell, with the axes (draw, cell, sample)."""
        gaps = self.child.cell_edges[:, np.newaxis] - self._means(parents)[:, np.newaxis]
        scores = gaps / self.sd[:, np.newaxis, np.newaxis]
        # Differences of the nearer tail keep their digits on both sides.
        tails = np.copysign(ndtr(-np.abs(scores)), -scores)
        shares = np.diff(tails, axis=1) + np.diff(np.signbit(scores), axis=1)
        return np.asarray(np.maximum(shares, 1e-300))

    def log_density(self, values: Floats, parents: Sequence[Floats]) -> Floats:
        """Return the log density, in the model's units."""
        sd = self.sd[:, np.newaxis]
        scores = (self.child.scaled(values) - self._means(parents)) / sd
        return np.asarray(-(scores**2 + np.log(2 * np.pi)) / 2 - np.log(sd))

    def sample(
        self, parents: Sequence[Floats], uniforms: Floats, within: Support | None = None
    ) -> tuple[Floats, Floats]:
        """Invert the distribution function, truncated to what a finding allows."""
        child, means, sd = self.child, self._means(parents), self.sd[:, np.newaxis]
        if within is None:
            scores, mass = ndtri(np.clip(uniforms, 1e-12, 1 - 1e-12)), np.zeros(means.shape)
        else:
            steps = Steps.of(child.edges, within.mass / child.mass)
            scores, mass = steps.sample(means, sd, uniforms)
        return child.position(child.mean + child.scale * (means + sd * scores)), mass

    def take(self, draws: Ints) -> "LinearConditional":
        """Keep some of the draws."""
        kept = self.intercept[draws], self.slopes[draws], self.sd[draws]
        return LinearConditional(self.child, self.parents, *kept)

    def arrays(self) -> dict[str, Any]:
        """Return the parameters in the columns' own units."""
        child = self.child
        slopes = self.slopes * child.scale / np.array([each.scale for each in self.parents])
        centre = slopes @ np.array([each.mean for each in self.parents])
        return {
            "kind": "linear",
            "intercept": child.mean + child.scale * self.intercept - centre,
            "slopes": slopes,
            "sd": child.scale * self.sd,
        }

    def _means(self, parents: Sequence[Floats]) -> Floats:
        total = self.intercept[:, np.newaxis]
        for line, slope, positions in zip(self.parents, self.slopes.T, parents, strict=True):
            total = total + slope[:, np.newaxis] * line.scaled(positions)
        return total


class LinearPosterior:
    """The posterior of a regression with k parents P, given the scatter R of its family.

    σ² ~ InverseGamma((N + δ + k + 1) / 2, (R_yy − R_yP R_PP⁻¹ R_Py) / 2), and given σ², the slopes
    are N(R_PP⁻¹ R_Py, σ² R_PP⁻¹) and the line's height at the mean is N(mean, σ² / (N + α_μ)).
    """

    def __init__(
        self, child: Line, parents: tuple[Line, ...], scatter: Scatter, prior: Imagined
    ) -> None:
        self._family, self._mean, matrix = (child, parents), scatter.mean, scatter.matrix
        # Scaled to a unit diagonal, so that copies of a column in large units stay solvable.
        roots = np.sqrt(matrix.diagonal())
        factor = np.linalg.cholesky(matrix / np.outer(roots, roots) + 1e-14 * np.eye(len(roots)))
        factor *= roots[:, np.newaxis]
        self._spread = np.linalg.inv(factor[:-1, :-1])
        self._slopes, self._squares = factor[-1, :-1] @ self._spread, factor[-1, -1] ** 2
        self._freedom = scatter.n + prior.spare + len(parents) + 1
        self._weight = scatter.n + prior.alpha_mu

    def draws(self, count: int, rng: np.random.Generator) -> LinearConditional:
        """Draw parameters."""
        sd = np.sqrt(self._squares / rng.chisquare(self._freedom, count))
        noise = sd[:, np.newaxis] * rng.standard_normal((count, len(self._mean)))
        slopes = self._slopes + noise[:, :-1] @ self._spread
        return self._conditional(slopes, noise[:, -1] / np.sqrt(self._weight), sd)

    def predictive(self) -> LinearConditional:
        """Return the posterior means of the coefficients and of the variance."""
        sd = np.sqrt([self._squares / (self._freedom - 2)])
        return self._conditional(self._slopes[np.newaxis], np.zeros(1), sd)

    def _conditional(self, slopes: Floats, shift: Floats, sd: Floats) -> LinearConditional:
        intercept = self._mean[-1] + shift - slopes @ self._mean[:-1]
        return LinearConditional(*self._family, intercept, slopes, sd)
