"""The best structure's local models as tables over the bands, for a prior that is not tabular."""

import math
from dataclasses import dataclass

import numpy as np

from bnpost.core import parallel
from bnpost.core.arrays import Floats
from bnpost.core.errors import BnpostError
from bnpost.core.model import Model
from bnpost.families.tables.counts import count
from bnpost.learning.networks import DrawnPosterior

MOST_CELLS = 2**17
NOTE = (
    "This tabulates each variable's model over the bands of its numbers, so it is an "
    "approximation. The posterior's own answers use the values themselves."
)
_DRAWS = 400
_WORK = 2**21  # cells × draws


@dataclass(frozen=True, eq=False)
class Tabulated:
    """One variable's table in the best structure, under each of some draws."""

    counts: Floats  # of the cases that show the whole family; NaN if they are not held
    draws: Floats  # [draw, *parents, child]

    @classmethod
    def of(cls, posterior: DrawnPosterior, child: int, draws: int = _DRAWS) -> "Tabulated":
        """Draw the variable's parameters, and tabulate each draw."""
        state = posterior.state
        parents, cells = state.learned.ranking.dags[0].parents[child], _cells(posterior, child)
        rng = np.random.default_rng([state.setup.seed, 10, child])
        lots = max(4, min(draws, _WORK // cells) // 4)
        versions = posterior.versions[:lots]
        with parallel.single_threaded_blas():
            fits = [version.posterior(child, parents) for version in versions]
            tables = [fits[k % len(fits)].draws(4, rng).as_table() for k in range(lots)]
        unknown = np.full(tables[0].shape[1:], np.nan)
        counts = unknown if state.cases is None else count(state.cases, child, parents)
        return cls(counts, np.concatenate(tables))

    def mean(self) -> Floats:
        """Return the posterior mean of each cell."""
        return np.asarray(self.draws.mean(axis=0))

    def quantile(self, share: float) -> Floats:
        """Return a quantile of each cell."""
        return np.asarray(np.quantile(self.draws, share, axis=0))


def mean_model(posterior: DrawnPosterior) -> Model:
    """Return the best structure with its posterior mean tables."""
    domain = posterior.state.domain
    for child in range(len(domain)):
        _cells(posterior, child)
    tables = tuple(Tabulated.of(posterior, child).mean() for child in range(len(domain)))
    return Model(domain, posterior.state.learned.ranking.dags[0], tables)


def _cells(posterior: DrawnPosterior, child: int) -> int:
    domain, parents = posterior.state.domain, posterior.state.learned.ranking.dags[0].parents[child]
    if (cells := math.prod(domain.cards[v] for v in (*parents, child))) > MOST_CELLS:
        raise BnpostError(
            f"The table of {domain.names[child]!r} given its {len(parents)} parents would have "
            f"{cells:,} cells; the limit for tabulating its model is {MOST_CELLS:,}. Learn with "
            "Constraints(max_parents=...), use fewer bins, or ask with query."
        )
    return cells
