"""One family's posterior as a Dirichlet for each row, and its draws as conditionals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Cases
from bnpost.core.domain import MISSING
from bnpost.core.support import Support, nearest
from bnpost.families.cells import CellConditional
from bnpost.families.protocol import Observations, Prior
from bnpost.families.tables.counts import count
from bnpost.inference.draws import dirichlet


@dataclass(frozen=True, eq=False)
class TableConditional(CellConditional):
    """Tables with the axes (draw, *parents, child), each axis in the order of the knots."""

    tables: Floats

    def probabilities(self, parents: Sequence[Floats]) -> Floats:
        """Return the row that each sample reads."""
        draws = np.arange(len(self.tables))[:, np.newaxis]
        rows: Floats = self.tables[draws, *map(nearest, parents)]
        return rows.transpose(0, 2, 1)

    def take(self, draws: Ints) -> "TableConditional":
        """Keep some of the tables."""
        return replace(self, tables=self.tables[draws])

    def arrays(self) -> dict[str, Any]:
        """Return the tables."""
        return {"kind": "table", "tables": self.tables}


@dataclass(frozen=True, eq=False)
class DirichletPosterior:
    """The parameters α + n, with the axes (*parents, child)."""

    child: Support
    parents: tuple[Support, ...]
    parameters: Floats

    def draws(self, count: int, rng: np.random.Generator) -> TableConditional:
        """Draw whole tables."""
        every = np.broadcast_to(self.parameters, (count, *self.parameters.shape))
        return TableConditional(self.child, self.parents, dirichlet(every, rng))

    def predictive(self) -> TableConditional:
        """Return the mean table, (α + n) / Σ(α + n)."""
        mean = self.parameters / self.parameters.sum(-1, keepdims=True)
        return TableConditional(self.child, self.parents, mean[np.newaxis])


@dataclass(frozen=True, eq=False)
class TableModels:
    """Cases under a prior over tables. A family is fitted to the rows that show all of it."""

    cases: Cases
    prior: Prior

    @cached_property
    def observed(self) -> Observations:
        """The cases, with the code of each state for its position."""
        cases = self.cases
        supports = tuple(map(Support.of_states, cases.domain.variables))
        positions = np.where(cases.codes == MISSING, np.nan, cases.codes).T
        return Observations(supports, positions, cases.weights, cases.intervened)

    def posterior(self, child: int, parents: tuple[int, ...]) -> DirichletPosterior:
        """Add a family's counts to its pseudo-counts."""
        alphas = self.prior.pseudo_counts(self.cases.domain, child, parents)
        parameters = alphas + count(self.cases, child, parents)
        return DirichletPosterior(*self.observed.family(child, parents), parameters)
