"""What every family provides. Nothing outside `families` knows more of a prior than this.

A prior builds two things from cases: a `Score`, which is all that structure learning needs, and
`LocalModels`, which give one variable's posterior for one set of parents.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Cases
from bnpost.core.dag_prior import DagPrior
from bnpost.core.domain import Domain
from bnpost.core.errors import BnpostError
from bnpost.core.graph import Dag, Family, padded


class Score(ABC):
    """The log evidence of families on complete cases. Those asked for by name are remembered.

    Batches are arrays: `children`, and a row of `parents` for each, padded with −1.
    """

    def __init__(self, cases: Cases) -> None:
        self.cases = cases
        self._known: dict[Family, float] = {}

    @property
    def cards(self) -> tuple[int, ...]:
        """What each variable multiplies a table's size by; 1 where no table is held."""
        return (1,) * len(self.cases.domain)

    @property
    def spent(self) -> float:
        """The share of its budget of work that is used. Learners ask for less as it nears 1."""
        return 0.0

    @abstractmethod
    def batch(self, children: Ints, parents: Ints) -> Floats:
        """Return log P(child's column | parents' columns) for a batch of families."""

    @abstractmethod
    def additions(self, children: Ints, parents: Ints) -> Floats:
        """Score each family with each variable as one more parent, indexed [family, variable].

        The score is −∞ for a variable of the family, and for one that cannot be a parent.
        """

    @abstractmethod
    def add_all(self, table: Floats, space: DagPrior) -> None:
        """Add every allowed family's score to a table indexed [child, parent set].

        A parent set is a bit mask with the child's own bit squeezed out.
        """

    @abstractmethod
    def seconds_for_all(self, space: DagPrior) -> float:
        """Estimate what `add_all` takes on two cores, from the size of the problem alone."""

    def family(self, child: int, parents: tuple[int, ...]) -> float:
        """Score one family."""
        return self.families([(child, parents)])[0]

    def families(self, families: Sequence[Family]) -> list[float]:
        """Score several families."""
        if new := [each for each in dict.fromkeys(families) if each not in self._known]:
            self._known.update(zip(new, self.batch(*padded(new)).tolist(), strict=True))
        return [self._known[each] for each in families]

    def dag(self, dag: Dag) -> float:
        """Return log P(D | S)."""
        return math.fsum(self.families(list(enumerate(dag.parents))))


class Conditional(Protocol):
    """One variable's distribution given its parents, under each of several draws of parameters.

    `parents` has the axes (parent, draw, sample), and values have (draw, sample).
    """

    def log_density(self, values: Floats, parents: Floats) -> Floats:
        """Return the log probability, or density, of the values."""

    def sample(self, parents: Floats, uniforms: Floats) -> Floats:
        """Turn uniform random numbers into values, by the inverse of the distribution function."""

    def as_table(self) -> Floats:
        """Return the probability of each state, with the axes (draw, *parents, child)."""


class LocalPosterior(Protocol):
    """The posterior over one variable's parameters, for one set of parents."""

    def draws(self, count: int, rng: np.random.Generator) -> Conditional:
        """Draw parameters."""

    def predictive(self) -> Conditional:
        """Return the distribution of the next case, as a single draw."""


class LocalModels(Protocol):
    """A prior and complete cases, ready to fit any family."""

    def posterior(self, child: int, parents: tuple[int, ...]) -> LocalPosterior:
        """Fit one family."""


class Prior(ABC):
    """A prior over every variable's local model, whatever its parents."""

    kind: ClassVar[str]  # its name in a stored file
    # Whether its local models are Dirichlet tables. Those have counts for sufficient statistics,
    # and questions about them are answered by elimination.
    tabular: ClassVar[bool] = False

    @abstractmethod
    def score(self, cases: Cases) -> Score:
        """Prepare to score families on complete cases."""

    @abstractmethod
    def local_models(self, cases: Cases) -> LocalModels:
        """Prepare to fit families to complete cases."""

    @abstractmethod
    def describe(self) -> str:
        """Say what the prior is, for a reader."""

    @abstractmethod
    def resized(self, ess: float) -> "Prior":
        """Return the same prior, counted as `ess` imagined cases."""

    def declared(self) -> Domain | None:
        """Return the variables and states that the prior declares, if it does."""
        return None

    def settings(self) -> dict[str, Any]:
        """Return what a file must hold: numbers, flags, or a network as `model`."""
        return dict(vars(self))

    @classmethod
    def restored(cls, settings: Mapping[str, Any]) -> Self:
        """Undo `settings`."""
        return cls(**settings)

    def pseudo_counts(self, domain: Domain, child: int, parents: tuple[int, ...]) -> Floats:
        """Return a tabular prior's Dirichlet parameters, with the axes (*parents, child)."""
        raise BnpostError(f"This needs a prior over tables, such as bp.BDeu(1), not {self!r}.")

    def imagined_cases(self, domain: Domain, child: int, parents: tuple[int, ...]) -> Floats | None:
        """Work `pseudo_counts` out again from the prior's definition, or None if that is too much.

        The cross-check gives these to PyMC, so the two methods must share no code.
        """
        return None
