"""Cases, ready for any variable's regression."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from bnpost.core.arrays import Bools, Floats
from bnpost.core.cases import Cases
from bnpost.core.numbers import unpooled
from bnpost.core.support import Support
from bnpost.families.gaussian.line import Line
from bnpost.families.gaussian.posterior import LinearPosterior
from bnpost.families.gaussian.scatter import Imagined, Scatter, Scatters, Units
from bnpost.families.gaussian.score import GaussianScore
from bnpost.families.gaussian.specification import LinearSpecification
from bnpost.families.protocol import Observations, Score, Specification

_PREDICTORS = 20


@dataclass(frozen=True, eq=False)
class GaussianModels:
    """Cases and the prior. A family is fitted to the rows that show all of it."""

    observed: Observations
    prior: Imagined
    # Whether each variable has rows of its own, so that a scatter of all is not worth summing.
    ragged: bool

    @classmethod
    def of(cls, cases: Cases, prior: Imagined, standardize: bool) -> "GaussianModels":
        """Give each variable the real line for its support."""
        numbers = unpooled(cases.numbers())
        columns, weights = np.ascontiguousarray(numbers.values.T), numbers.weights
        units = np.transpose(Units.of(numbers.values, weights, standardize)).tolist()
        lines = tuple(
            Line.around(Support.of(variable, column, weights), *unit)
            for variable, column, unit in zip(cases.domain.variables, columns, units, strict=True)
        )
        positions = np.array(list(map(Line.position, lines, columns)))
        observed = Observations(lines, positions, weights, numbers.intervened)
        return cls(observed, prior, not cases.complete)

    def completed(self, positions: Floats, unseen: Bools | None = None) -> "GaussianModels":
        """Return the same models for cases whose missing cells are filled."""
        observed = self.observed.completed(positions, unseen)
        return replace(self, observed=observed, ragged=unseen is not None)

    def posterior(self, child: int, parents: tuple[int, ...]) -> LinearPosterior:
        """Fit one family."""
        if self.ragged:
            rows = self.observed.rows(child, parents)
            values = self._values[np.ix_(rows, np.array([*parents, child]))]
            scatter = Scatter.of(values, self.observed.weights[rows], self.prior)
        else:
            scatter = self._scatters.family(child, parents)
        lines = self._lines
        return LinearPosterior(lines[child], tuple(lines[v] for v in parents), scatter, self.prior)

    def specification(self, child: int, parents: tuple[int, ...]) -> Specification:
        """State a family's prior and likelihood."""
        return LinearSpecification.of(self.observed, child, parents, self.prior)

    def score(self, cases: Cases, share: float = 1.0) -> Score:
        """Prepare to score families. The score is cheap, and has no budget."""
        return GaussianScore(cases, self._scatters)

    def seconds(self, child: int, parents: tuple[int, ...]) -> float:
        """Estimate what a fit takes on one core."""
        return 1.5e-4 + self.ragged * 1e-8 * len(self.observed.weights) * (len(parents) + 8)

    def predictors(self, child: int) -> tuple[int, ...]:
        """Take all the other variables, or of many, add those that explain most of what is left."""
        scatters = self._scatters
        matrix, count = scatters.matrices[scatters.pattern[child]], self.observed.weights.sum()
        if len(matrix) <= min(_PREDICTORS + 1, count / 5):
            return tuple(v for v in range(len(matrix)) if v != child)
        chosen: list[int] = []
        lines = np.zeros((0, len(matrix)))
        while len(chosen) < _PREDICTORS:
            left = np.maximum(matrix.diagonal() - (lines**2).sum(axis=0), self.prior.t)
            shares = (matrix[child] - lines[:, child] @ lines) ** 2 / left / left[child]
            shares[[child, *chosen]] = 0.0
            # The risk inflation criterion: more than the best of so many would explain by chance.
            if shares[best := int(shares.round(9).argmax())] * count <= 2 * np.log(len(matrix)):
                break
            chosen.append(best)
            lines = np.vstack([lines, (matrix[best] - lines[:, best] @ lines) / left[best] ** 0.5])
        return tuple(sorted(chosen))

    @property
    def _lines(self) -> tuple[Line, ...]:
        return cast(tuple[Line, ...], self.observed.supports)

    @cached_property
    def _values(self) -> Floats:
        return np.array(list(map(Line.scaled, self._lines, self.observed.positions))).T

    @cached_property
    def _scatters(self) -> Scatters:
        observed = self.observed
        return Scatters.of(self._values, observed.weights, observed.intervened, self.prior)
