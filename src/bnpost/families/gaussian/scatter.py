"""The cases' sufficient statistics, with the prior's imagined cases added."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnpost.core.arrays import Bools, Floats, Ints
from bnpost.core.errors import BnpostError

MOST_CELLS = 2**28
_FARTHEST = 1e100  # a spread beyond this, or below its inverse, would overflow when squared


class Units(NamedTuple):
    """Each column's mean and standard deviation, and what the model divides it by."""

    mean: Floats
    sd: Floats  # 1 for a column with one value
    scale: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats, standardize: bool) -> "Units":
        """Measure columns, indexed [row, variable], in which NaN is a missing cell."""
        seen = ~np.isnan(values)
        counts = np.maximum(weights @ seen, 1e-300)
        # Measuring from one of its values keeps a constant column's spread exactly zero.
        origin = np.nan_to_num(np.fmin.reduce(values, axis=0, initial=np.nan))
        shifted = np.where(seen, values - origin, 0.0)
        span = shifted.max(axis=0, initial=0.0)
        shifted /= np.where(span > 0, span, 1.0)
        mean = weights @ shifted / counts
        squares = weights @ (seen * (shifted - mean) ** 2)
        sd = span * np.sqrt(squares / np.where(counts > 1, counts - 1, counts))
        sd = np.where(sd > 0, sd, 1.0)
        if not standardize and not ((sd > 1 / _FARTHEST) & (sd < _FARTHEST)).all():
            raise BnpostError(
                "A column's numbers are too large or too small: use standardize=True."
            )
        return cls(origin + span * mean, sd, sd if standardize else np.ones(len(sd)))

    def scaled(self, values: Floats) -> Floats:
        """Put rows into the model's units."""
        return (values - self.mean) / self.scale


class Imagined(NamedTuple):
    """The normal-Wishart prior. Its mean is zero in the model's units."""

    alpha_mu: float
    spare: float  # δ = α_w − the number of variables

    @property
    def t(self) -> float:
        """The diagonal of the Wishart's matrix, under which a case has variance 1."""
        return self.alpha_mu * (self.spare - 1) / (self.alpha_mu + 1)


class Scatter(NamedTuple):
    """The normal-Wishart posterior: R = t I + S + N α_μ / (N + α_μ) x̄ x̄ᵀ, the mean, and N."""

    matrix: Floats
    mean: Floats
    n: float

    @classmethod
    def of(cls, rows: Floats, weights: Floats, prior: Imagined) -> "Scatter":
        """Sum rows that are in the model's units."""
        count, sums = float(weights.sum()), weights @ rows
        rooted = rows * np.sqrt(weights)[:, np.newaxis]
        mean = sums / (count + prior.alpha_mu)
        matrix = rooted.T @ rooted - np.outer(sums, mean)
        matrix[np.diag_indices(len(matrix))] += prior.t
        return cls(matrix, mean, count)


@dataclass(frozen=True, eq=False)
class Scatters:
    """For each variable, the scatter of the cases in which no experiment set it."""

    prior: Imagined
    pattern: Ints  # by variable: which of the following is its own
    matrices: Floats
    means: Floats
    counts: Floats

    @classmethod
    def of(cls, rows: Floats, weights: Floats, marks: Bools | None, prior: Imagined) -> "Scatters":
        """Sum complete rows that are in the model's units."""
        size = rows.shape[1]
        keys = [b""] * size if marks is None else [np.packbits(m).tobytes() for m in marks.T]
        examples = {key: v for v, key in enumerate(keys)}
        if len(examples) * size**2 > MOST_CELLS:
            raise BnpostError(
                f"bp.BGe() holds a matrix of {size:,} × {size:,} numbers for each pattern of "
                f"experiments, here {len(examples):,}; the limit is {MOST_CELLS:,} numbers in all. "
                "Learn from fewer columns."
            )
        kept = (slice(None) if marks is None else ~marks[:, v] for v in examples.values())
        parts = zip(*(Scatter.of(rows[each], weights[each], prior) for each in kept), strict=True)
        places = {key: place for place, key in enumerate(examples)}
        return cls(prior, np.array([places[key] for key in keys]), *map(np.array, parts))

    def family(self, child: int, parents: tuple[int, ...]) -> Scatter:
        """Return the scatter of the parents and then the child."""
        own, ids = self.pattern[child], np.array([*parents, child])
        matrix = self.matrices[own][ids[:, np.newaxis], ids]
        return Scatter(matrix, self.means[own, ids], float(self.counts[own]))
