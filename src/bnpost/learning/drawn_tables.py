"""A posterior over tables, drawn as networks, so that it can be rolled forward in time."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from bnpost.core.errors import BnpostError
from bnpost.core.mixture import Mixture
from bnpost.families.ancestral import DrawnNetwork
from bnpost.families.protocol import SampledModels
from bnpost.families.tables.conditional import DirichletPosterior
from bnpost.families.tables.parameters import ensemble
from bnpost.learning.networks import DRAWS, GRAPHS, DrawnPosterior

_MOST_CELLS = 2**26  # in all the draws


@dataclass(frozen=True, eq=False)
class DrawnTables(DrawnPosterior):
    """Each network is a member of the mixture, with tables drawn from its Dirichlets."""

    @cached_property
    def models(self) -> SampledModels:
        """The local models, of which only the supports are read."""
        assert self.state.cases is not None
        return cast(SampledModels, self.state.setup.prior.local_models(self.state.cases))

    def _draw(
        self, mixture: Mixture, graphs: int = GRAPHS, draws: int = DRAWS
    ) -> tuple[DrawnNetwork, ...]:
        rng, observed = np.random.default_rng([self.state.setup.seed, 4]), self.observed
        members, cards = rng.permutation(mixture.evenly(graphs)), self.state.domain.cards
        used = [mixture.families[f] for f in mixture.members[members].ravel()]
        cells = draws * sum(math.prod(cards[v] for v in (child, *each)) for child, each in used)
        if cells > _MOST_CELLS:
            raise BnpostError(
                f"The drawn tables would have {cells:,} cells; the limit is {_MOST_CELLS:,}. Learn "
                "with Constraints(max_parents=...), or with prior=bp.Regression()."
            )
        parameters, networks = ensemble(self.state).parameters, []
        for member in members:
            tables = tuple(
                DirichletPosterior(
                    *observed.family(*mixture.families[f]), parameters(f)[version]
                ).draws(draws, rng)
                for f, version in zip(
                    mixture.members[member], mixture.versions[member], strict=True
                )
            )
            networks.append(DrawnNetwork(mixture.dag(member), tables, observed.supports, draws))
        return tuple(networks)
