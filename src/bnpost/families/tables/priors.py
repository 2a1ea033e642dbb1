"""Priors over tables: a Dirichlet for each row, set by a rule.

K2 is from Cooper and Herskovits (1992), BDeu from Buntine (1991), and BDe from Heckerman, Geiger
and Chickering (1995).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bnpost.backends import pgmpy_queries
from bnpost.core import arguments
from bnpost.core.arrays import Floats
from bnpost.core.cases import Cases
from bnpost.core.domain import Domain
from bnpost.core.errors import BnpostError
from bnpost.core.limits import table_shape
from bnpost.core.model import Model
from bnpost.core.wording import counted
from bnpost.families.protocol import LocalModels, Prior, Score
from bnpost.families.tables.conditional import TableModels
from bnpost.families.tables.score import DenseScore, SparseScore
from bnpost.inference.marginal import marginal


class TablePrior(Prior):
    """What the priors over tables share."""

    tabular = True

    def local_models(self, cases: Cases) -> LocalModels:
        """Prepare to add each family's counts to its pseudo-counts."""
        return TableModels(cases, self)


@dataclass(frozen=True)
class BDeu(TablePrior):
    """The prior that spreads a number of imagined cases evenly over each table.

    A table of q rows and r states gets the pseudo-count α = ess / (q r) in every cell. Structures
    that state the same independences get the same evidence.

    Parameters
    ----------
    ess : float
        The equivalent sample size: how many cases the prior is worth.
    """

    ess: float = 1.0
    kind = "BDeu"

    def __post_init__(self) -> None:
        object.__setattr__(self, "ess", arguments.positive("The equivalent sample size", self.ess))

    def __repr__(self) -> str:
        return f"BDeu({self.ess:g})"

    def score(self, cases: Cases) -> Score:
        """Prepare to score families from the cells that occur."""
        return SparseScore(cases, self.ess)

    def pseudo_counts(self, domain: Domain, child: int, parents: tuple[int, ...]) -> Floats:
        """Return α = ess / (q r) for each cell."""
        shape = table_shape(domain, child, parents)
        return np.broadcast_to(self.ess / math.prod(shape), shape)

    def imagined_cases(self, domain: Domain, child: int, parents: tuple[int, ...]) -> Floats:
        """Deal `ess` cases out by variables that are independent and uniform."""
        cards, share = [len(domain.variables[v].states) for v in (*parents, child)], self.ess
        for card in cards:
            share /= card
        return np.broadcast_to(share, cards)

    def describe(self) -> str:
        """Say what the prior is, for a reader."""
        return f"{self!r}: {counted(self.ess, 'imagined case')}, spread evenly over each table"

    def resized(self, ess: float) -> Prior:
        """Return BDeu(ess)."""
        return BDeu(ess)


@dataclass(frozen=True)
class K2(TablePrior):
    """The prior with the pseudo-count α = 1 in every cell: each row is uniform.

    Unlike `BDeu`, it can favour one of two structures that state the same independences.
    """

    kind = "K2"

    def score(self, cases: Cases) -> Score:
        """Prepare to score families from the cells that occur."""
        return SparseScore(cases, 0.0)

    def pseudo_counts(self, domain: Domain, child: int, parents: tuple[int, ...]) -> Floats:
        """Return α = 1 for each cell."""
        return np.broadcast_to(1.0, table_shape(domain, child, parents))

    def imagined_cases(self, domain: Domain, child: int, parents: tuple[int, ...]) -> Floats:
        """Give each row the flat density, Dirichlet(1, …, 1)."""
        *rows, states = (len(domain.variables[v].states) for v in (*parents, child))
        return np.broadcast_to(np.ones(states), (*rows, states))

    def describe(self) -> str:
        """Say what the prior is, for a reader."""
        return "K2: one imagined case in every cell of every table"

    def resized(self, ess: float) -> Prior:
        """Refuse: K2 has no size."""
        raise BnpostError("K2 has no equivalent sample size to vary. Learn under BDeu or BDe.")


@dataclass(frozen=True, eq=False)
class NetworkPrior(TablePrior):
    """Pseudo-counts α = ess · P(parents, child) under a model. Users make one with `BDe`."""

    model: Model
    ess: float
    kind = "BDe"

    def __repr__(self) -> str:
        return f"BDe(network of {len(self.model.domain)} variables, {self.ess:g})"

    def score(self, cases: Cases) -> Score:
        """Prepare to score families from their whole tables."""
        return DenseScore(cases, self)

    def pseudo_counts(self, domain: Domain, child: int, parents: tuple[int, ...]) -> Floats:
        """Return α = ess · P(parents, child) for each cell."""
        table_shape(domain, child, parents)
        return np.maximum(self.ess * marginal(self.model, (*parents, child)), 1e-300)

    def imagined_cases(self, domain: Domain, child: int, parents: tuple[int, ...]) -> Floats | None:
        """Deal `ess` cases out by the network, with pgmpy's elimination in place of ours."""
        dag, family = self.model.dag, [*parents, child]
        families = {
            v: (dag.parents[v], self.model.tables[v]) for v in sorted(dag.ancestors(family))
        }
        if not pgmpy_queries.affordable(families, family, {}):
            return None
        return np.maximum(self.ess * pgmpy_queries.eliminate(families, family, {}), 1e-300)

    def describe(self) -> str:
        """Say what the prior is, for a reader."""
        return f"{self!r}: {counted(self.ess, 'imagined case')}, from a given network"

    def resized(self, ess: float) -> Prior:
        """Return the prior from the same network, with another size."""
        return self if ess == self.ess else self.restored({"model": self.model, "ess": ess})

    def declared(self) -> Domain:
        """Return the network's variables and states."""
        return self.model.domain

    @classmethod
    def restored(cls, settings: Mapping[str, Any]) -> Self:
        """Undo `settings`. The network is smoothed already."""
        prior = cls.__new__(cls)
        ess = arguments.positive("The equivalent sample size", settings["ess"])
        NetworkPrior.__init__(prior, settings["model"], ess)
        return prior
