"""What every family provides. Nothing outside `families` knows more of a prior than this.

A prior builds two things from cases: a `Score`, which is all that structure learning needs, and
`LocalModels`, which give one variable's posterior for one set of parents.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self, cast

import numpy as np

from bnpost.backends.names import Names
from bnpost.backends.pymc_nuts import Nuts
from bnpost.core.arrays import Bools, Floats, Ints
from bnpost.core.cases import Cases
from bnpost.core.dag_prior import DagPrior
from bnpost.core.domain import Domain
from bnpost.core.errors import BnpostError, listing
from bnpost.core.graph import Dag, Family, padded
from bnpost.core.numbers import unpooled
from bnpost.core.support import Support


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
    def row_weights(self) -> Floats:
        """The weights of the rows that scoring a family goes over, for estimates of its work."""
        return self.cases.weights

    @property
    def spent(self) -> float:
        """The share of its budget of work that is used. Learners ask for less as it nears 1."""
        return 0.0

    @property
    def patience(self) -> float:
        """The estimated seconds up to which the exact posterior is chosen over a sampler."""
        return 60.0

    @property
    def most_kicks(self) -> float:
        """The most times that a search over orders shakes an order, in one round."""
        return np.inf

    @property
    def climbing_patience(self) -> float:
        """The estimated seconds that a search gives to one pass of its closing hill climb."""
        return 1.0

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

    Values are positions in a `Support`, with the axes (draw, sample), and `parents` has an array
    for each parent. An axis of length one stands for all.
    """

    def probabilities(self, parents: Sequence[Floats]) -> Floats:
        """Return the probability of each cell, with the axes (draw, cell, sample)."""

    def log_density(self, values: Floats, parents: Sequence[Floats]) -> Floats:
        """Return the values' log probability, less the part that `Support.log_within` gives."""

    def sample(
        self, parents: Sequence[Floats], uniforms: Floats, within: Support | None = None
    ) -> tuple[Floats, Floats]:
        """Turn uniform numbers into values, given a finding if `within` is restricted by one.

        Return the values, and the log probability of that finding.
        """

    def take(self, draws: Ints) -> "Conditional":
        """Keep some of the draws."""

    def as_table(self) -> Floats:
        """Return the probability of each state, with the axes (draw, *parents, child)."""

    def arrays(self) -> dict[str, Any]:
        """Return the parameters, and their `kind`, for a page's script to work from."""


class LocalPosterior(Protocol):
    """The posterior over one variable's parameters, for one set of parents."""

    def draws(self, count: int, rng: np.random.Generator) -> Conditional:
        """Draw parameters."""

    def predictive(self) -> Conditional:
        """Return the distribution of the next case, as a single draw."""


class Specification(Protocol):
    """One family's prior and likelihood, stated for PyMC with none of the code that fits it."""

    @property
    def seconds(self) -> float:
        """What one draw of NUTS takes, by estimate."""

    def axes(self) -> dict[str, list[str]]:
        """Name the axes of the parameters, such as "term", and label the places along each."""

    def parameters(self, drawn: Conditional) -> Floats:
        """Return the parameters in draws of the family's posterior, indexed [draw, *axes]."""

    def declare(self, names: Names) -> None:
        """Add the prior and the likelihood to the PyMC model that is being built."""

    def sampled(self, settings: Floats, nuts: Nuts) -> Floats:
        """Sample the posterior, and return the probabilities [chain, draw, cell, setting].

        The settings are the parents' positions, indexed [parent, setting].
        """


@dataclass(frozen=True, eq=False)
class Observations:
    """Cases as local models see them."""

    supports: tuple[Support, ...]
    positions: Floats  # [variable, row]; NaN for a missing cell
    weights: Floats
    intervened: Bools | None  # [row, variable]

    @classmethod
    def of_numbers(cls, cases: Cases) -> "Observations":
        """Take the cases with their numbers as they were measured, and not binned."""
        numbers, variables = unpooled(cases.numbers()), cases.domain.variables
        columns = numbers.values.T
        supports = tuple(map(Support.of, variables, columns, [numbers.weights] * len(columns)))
        positions = np.array(list(map(Support.position, supports, columns)))
        return cls(supports, positions, numbers.weights, numbers.intervened)

    @cached_property
    def gaps(self) -> Bools:
        """The missing cells, indexed [variable, row]."""
        return np.isnan(self.positions)

    def family(self, child: int, parents: tuple[int, ...]) -> tuple[Support, tuple[Support, ...]]:
        """Return the supports of a child and of its parents."""
        return self.supports[child], tuple(self.supports[v] for v in parents)

    def completed(self, positions: Floats, unseen: Bools | None) -> "Observations":
        """Fill the cases in. A cell that is `unseen` counts as one that an experiment set."""
        marks = self.intervened
        if unseen is not None:
            marks = unseen.T if marks is None else marks | unseen.T
        return Observations(self.supports, positions, self.weights, marks)

    def rows(self, child: int, parents: tuple[int, ...]) -> Ints:
        """Return the rows that show a whole family, and in which no experiment set the child."""
        unfit = self.gaps[[child, *parents]].any(axis=0)
        if self.intervened is not None:
            unfit |= self.intervened[:, child]
        return np.flatnonzero(~unfit)


class LocalModels(Protocol):
    """A prior and cases, ready to fit any family."""

    def __hash__(self) -> int: ...

    @property
    def observed(self) -> Observations:
        """The cases."""

    def posterior(self, child: int, parents: tuple[int, ...]) -> LocalPosterior:
        """Fit one family."""


class SampledModels(LocalModels, Protocol):
    """What a family that is not tabular adds, so that its posterior can be drawn as networks."""

    def score(self, cases: Cases, share: float = 1.0) -> Score:
        """Prepare to score families, with this share of the usual budget of work."""

    def seconds(self, child: int, parents: tuple[int, ...]) -> float:
        """Estimate from its size what fitting a family takes on one core."""

    def completed(self, positions: Floats, unseen: Bools | None = None) -> "SampledModels":
        """Return the same models for cases whose missing cells are filled.

        A variable's own fit leaves out the rows in which it is `unseen`, indexed [variable, row].
        """

    def predictors(self, child: int) -> tuple[int, ...]:
        """Choose the variables from which a variable's missing cells are filled."""

    def specification(self, child: int, parents: tuple[int, ...]) -> Specification:
        """State a family's prior and likelihood, for the cross-check."""


class Prior(ABC):
    """A prior over every variable's local model, whatever its parents."""

    kind: ClassVar[str]  # its name in a stored file
    # Whether its local models are Dirichlet tables. Those have counts for sufficient statistics,
    # and questions about them are answered by elimination.
    tabular: ClassVar[bool] = False
    # Whether its networks are multivariate normal. Means and a scatter matrix then suffice for
    # the cases, and questions are answered by conditioning.
    linear: ClassVar[bool] = False
    # Whether the shape of a curve can favour one of two graphs that state the same independences.
    shape_sensitive: ClassVar[bool] = False
    # Whether intervals are widened by how far its answers lie from the counted cases.
    allows_for_error: ClassVar[bool] = False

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

    def sampled_models(self, cases: Cases) -> SampledModels:
        """Return the local models of a prior that is not tabular."""
        if cases.hidden:
            names = listing(cases.domain.names[v] for v in cases.hidden)
            raise BnpostError(
                f"bp.{self.kind}() cannot learn a hidden variable such as {names}. Use a "
                "prior over tables, such as bp.BDeu(1), or drop hidden=."
            )
        return cast(SampledModels, self.local_models(cases))

    def doubts(self, cases: Cases, dag: Dag) -> list[str]:
        """Return notes on where its approximations are rough, in the best structure."""
        return []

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
