"""One family's posterior as a Dirichlet for each row, and its draws as conditionals."""

from dataclasses import dataclass

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.core.cases import Cases
from bnpost.families.protocol import Prior
from bnpost.families.tables.counts import count
from bnpost.inference.draws import dirichlet
from bnpost.inference.logs import log


@dataclass(frozen=True, eq=False)
class TableConditional:
    """Tables with the axes (draw, *parents, child). Values are the codes of states."""

    tables: Floats

    def probabilities(self, parents: Floats) -> Floats:
        """Return the row that each sample reads, with the axes (draw, sample, state)."""
        draws = np.broadcast_to(np.arange(len(self.tables))[:, np.newaxis], parents.shape[1:])
        rows: Floats = self.tables[draws, *np.rint(parents).astype(np.intp)]
        return rows

    def log_density(self, values: Floats, parents: Floats) -> Floats:
        """Return the log probability of each state."""
        codes = np.rint(values).astype(np.intp)[..., np.newaxis]
        return log(np.take_along_axis(self.probabilities(parents), codes, -1)[..., 0])

    def sample(self, parents: Floats, uniforms: Floats) -> Floats:
        """Return the state at which each uniform number falls."""
        bounds = self.probabilities(parents).cumsum(-1)
        passed = bounds[..., :-1] <= uniforms[..., np.newaxis] * bounds[..., -1:]
        return np.asarray(passed.sum(-1), dtype=np.float64)

    def as_table(self) -> Floats:
        """Return the tables."""
        return self.tables


@dataclass(frozen=True, eq=False)
class DirichletPosterior:
    """The parameters α + n, with the axes (*parents, child)."""

    parameters: Floats

    def draws(self, count: int, rng: np.random.Generator) -> TableConditional:
        """Draw whole tables."""
        return TableConditional(
            dirichlet(np.broadcast_to(self.parameters, (count, *self.parameters.shape)), rng)
        )

    def predictive(self) -> TableConditional:
        """Return the mean table, (α + n) / Σ(α + n)."""
        return TableConditional((self.parameters / self.parameters.sum(-1, keepdims=True))[None])


@dataclass(frozen=True, eq=False)
class TableModels:
    """Complete cases under a prior over tables."""

    cases: Cases
    prior: Prior

    def posterior(self, child: int, parents: tuple[int, ...]) -> DirichletPosterior:
        """Add a family's counts to its pseudo-counts."""
        alphas = self.prior.pseudo_counts(self.cases.domain, child, parents)
        return DirichletPosterior(alphas + count(self.cases, child, parents))
