"""Priors over tables: a Dirichlet for each row, set by a rule."""

from dataclasses import dataclass

from bnpost.records.model import Model
from bnpost.support import arguments


@dataclass(frozen=True)
class BDeu:
    """The prior that spreads a number of imagined cases evenly over each table.

    A table of q rows and r states gets the pseudo-count α = ess / (q r) in every cell. Structures
    that state the same independences get the same evidence.

    Parameters
    ----------
    ess : float
        The equivalent sample size: how many cases the prior is worth.
    """

    ess: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "ess", arguments.positive("The equivalent sample size", self.ess))

    def __repr__(self) -> str:
        return f"BDeu({self.ess:g})"


@dataclass(frozen=True)
class K2:
    """The prior with the pseudo-count α = 1 in every cell: each row is uniform.

    Unlike `BDeu`, it can favour one of two structures that state the same independences.
    """


@dataclass(frozen=True, eq=False)
class NetworkPrior:
    """Pseudo-counts α = ess · P(parents, child) under a model. Users make one with `BDe`."""

    model: Model
    ess: float

    def __repr__(self) -> str:
        return f"BDe(network of {len(self.model.domain)} variables, {self.ess:g})"


TablePrior = BDeu | K2 | NetworkPrior
