"""A family's prior and likelihood, stated for PyMC from the rows and with no scatter matrix.

For a child with k parents, the normal-Wishart prior comes to (Geiger and Heckerman 2002):

    σ² ~ InverseGamma((δ + k + 1) / 2, t / 2)    slopes ~ N(0, σ² / t)    intercept ~ N(0, σ² / α_μ)
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy.special import ndtr

from bnpost.backends import pymc_linear, pymc_nuts
from bnpost.backends.names import Names
from bnpost.core.arrays import Floats
from bnpost.families.gaussian.line import Line
from bnpost.families.gaussian.scatter import Imagined
from bnpost.families.protocol import Conditional, Observations


@dataclass(frozen=True, eq=False)
class LinearSpecification:
    """One regression, in the model's units."""

    child: Line
    parents: tuple[Line, ...]
    linear: pymc_linear.Linear

    seconds = pymc_nuts.STEPS_PER_DRAW * pymc_nuts.STEP_SECONDS

    @classmethod
    def of(
        cls, observed: Observations, child: int, parents: tuple[int, ...], prior: Imagined
    ) -> "LinearSpecification":
        """Turn the rows into a triangle by QR, which keeps every line's sum of squares."""
        rows, ids, k = observed.rows(child, parents), [*parents, child], len(parents)
        lines = tuple(cast(Line, observed.supports[v]) for v in ids)
        weights = observed.weights[rows]
        table = _with_ones(lines, observed.positions[ids][:, rows]) * np.sqrt(weights)
        triangle = np.asarray(np.linalg.qr(table.T, "r"))
        precisions = np.array([prior.alpha_mu] + [prior.t] * k, float)
        cases = triangle[:, :-1], triangle[:, -1], float(weights.sum())
        linear = pymc_linear.Linear((prior.spare + k + 1) / 2, prior.t / 2, precisions, *cases)
        return cls(lines[-1], lines[:-1], linear)

    def axes(self) -> dict[str, list[str]]:
        """Label the intercept, the slopes and the noise's standard deviation."""
        name, inputs = self.child.variable.name, (each.variable.name for each in self.parents)
        return {"term": [*(f"{name} ~ {each}" for each in ("1", *inputs)), f"sd({name})"]}

    def parameters(self, drawn: Conditional) -> Floats:
        """Return the parameters in the columns' own units."""
        arrays = drawn.arrays()
        return np.column_stack([arrays["intercept"], arrays["slopes"], arrays["sd"]])

    def declare(self, names: Names) -> None:
        """Add the regression to the PyMC model, with its parameters in the columns' own units."""
        units = np.diag([1.0, *(1 / each.scale for each in self.parents), 1.0])
        units[0, 1:-1] = [-each.mean / each.scale for each in self.parents]
        origin = self.child.mean * np.eye(len(units))[0]
        pymc_linear.declare(self.linear, names, self.child.scale * units, origin)

    def sampled(self, settings: Floats, nuts: pymc_nuts.Nuts) -> Floats:
        """Sample the posterior, and return the probabilities [chain, draw, cell, setting]."""
        beta, sigma = pymc_linear.sample(self.linear, nuts)
        means = (beta @ _with_ones(self.parents, settings))[:, :, np.newaxis]
        gaps = self.child.cell_edges[:, np.newaxis] - means
        return np.diff(ndtr(gaps / sigma[..., np.newaxis, np.newaxis]), axis=2)


def _with_ones(lines: tuple[Line, ...], positions: Floats) -> Floats:
    return np.array([np.ones(positions.shape[1]), *map(Line.scaled, lines, positions)])
