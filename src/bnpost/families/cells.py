"""Conditional distributions over the cells of a variable's support."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.support import Support, nearest
from bnpost.inference.logs import log

# Points that stand for a band of a parent in a table, and rows worked out at once.
_POINTS = 16
_ROWS = 2**12


@dataclass(frozen=True, eq=False)
class CellConditional(ABC):
    """A `Conditional`, made from the probability of each cell."""

    child: Support
    parents: tuple[Support, ...]

    @abstractmethod
    def probabilities(self, parents: Sequence[Floats]) -> Floats:
        """Return the probabilities, with the axes (draw, cell, sample)."""

    @abstractmethod
    def take(self, draws: Ints) -> "CellConditional":
        """Keep some of the draws."""

    @abstractmethod
    def arrays(self) -> dict[str, Any]:
        """Return the parameters, and their `kind`."""

    def log_density(self, values: Floats, parents: Sequence[Floats]) -> Floats:
        """Return the log probability of each value's cell."""
        cells = self.child.cell[nearest(values)][:, np.newaxis]
        chosen = np.take_along_axis(self.probabilities(parents), cells, 1)
        return log(chosen[:, 0].astype(np.float64))

    def sample(
        self, parents: Sequence[Floats], uniforms: Floats, within: Support | None = None
    ) -> tuple[Floats, Floats]:
        """Invert the distribution function, over the cells and then inside one."""
        shares, support = self.probabilities(parents), within or self.child
        # One product with a triangle is several times faster than cumsum along this axis.
        sums = np.tri(support.size) * (support.cell_mass / self.child.cell_mass)
        if support.size > 64:
            bounds = (shares * sums[-1, :, np.newaxis]).cumsum(1)
        else:
            bounds = sums.astype(shares.dtype) @ shares
        marks = (np.clip(uniforms, 1e-6, 1 - 1e-6) * bounds[:, -1]).astype(shares.dtype)
        cells = (bounds[:, :-1] < marks[:, np.newaxis]).sum(1, dtype=np.int16).astype(np.int64)
        mass = log(bounds[:, -1].astype(np.float64))
        if support.size == len(support.knots):
            return cells.astype(np.float64), mass
        top = np.take_along_axis(bounds, cells[:, np.newaxis], 1)[:, 0]
        low = np.take_along_axis(bounds, np.maximum(cells - 1, 0)[:, np.newaxis], 1)[:, 0]
        low = np.where(cells > 0, low, 0)
        return support.pick(cells, (marks - low) / np.maximum(top - low, 1e-37)), mass

    def as_table(self) -> Floats:
        """Average over each parent's values inside its band, and sum the child's cells by band."""
        shape = [len(each.variable.states) for each in self.parents]
        count = 1 if all(each.discrete for each in self.parents) else _POINTS
        rng = np.random.default_rng(0)  # a fixed Latin hypercube
        points = [_band_points(each, count)[:, rng.permutation(count)] for each in self.parents]
        parts = []
        for rows in np.array_split(np.arange(math.prod(shape)), -(-math.prod(shape) // _ROWS)):
            codes = np.unravel_index(rows, shape) if shape else ()
            at = [each[k].reshape(1, -1) for each, k in zip(points, codes, strict=True)]
            cells = self.probabilities(at).reshape(-1, self.child.size, len(rows), count)
            parts.append(cells.mean(-1, dtype=np.float64).transpose(0, 2, 1) @ self.child.bands)
        table = np.concatenate(parts, axis=1)
        table /= table.sum(-1, keepdims=True)
        return table.reshape(len(table), *shape, -1)


def _band_points(support: Support, count: int) -> Floats:
    """Return evenly spaced quantiles of each band, as positions indexed [state, point]."""
    shares, points = (np.arange(count) + 0.5) / count, []
    for state in range(len(support.variable.states)):
        inside = support.state == state
        if not inside.any():  # a band with no case
            inside = np.arange(len(inside)) == np.abs(support.state - state).argmin()
        points.append(support.restricted(inside.astype(np.float64)).quantile(shares))
    return np.array(points)
