"""What every kind of model provides. Nothing outside `models` knows more of one than this.

A `Prior` learns a `PosteriorState` from cases, and makes a `LearnedModel` of it. That is a
`FittedModel`, as a network with known tables is, and every question is written on top of one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from bnpost.core.arrays import Codes, Floats, Ints
from bnpost.core.cases import Cases, Rows
from bnpost.core.domain import Domain, State
from bnpost.core.errors import BnpostError
from bnpost.core.evidence import Evidence
from bnpost.core.graph import Dag
from bnpost.core.knowledge import Constraints, DagPrior, StructurePrior
from bnpost.core.known_tables import KnownTables
from bnpost.core.mixture import Mixture
from bnpost.core.notes import Notes, Phrase
from bnpost.core.support import Support
from bnpost.data.read import as_cases, refuse_mismatch
from bnpost.models.comparison import Outcome
from bnpost.models.distribution import Distribution
from bnpost.models.draws import Drawn
from bnpost.render.page import Simulator
from bnpost.render.results import Excerpt
from bnpost.structure.learned import Learned, Settings
from bnpost.structure.score import Score
from bnpost.structure.search import Found

Scope = tuple[int, ...]
MAX_ANSWER_CELLS = 2**26
HELD_TYPES = ("float32", "float64", "int64")


@dataclass(frozen=True, eq=False, kw_only=True)
class Setup(Settings):
    """What the user asked for: enough to learn again from more cases."""

    prior: "Prior"
    constraints: Constraints = field(default_factory=Constraints)
    structure_prior: StructurePrior = field(default_factory=StructurePrior)


class Held(NamedTuple):
    """What a fitted model keeps in a file beside its state, in a layout of its own."""

    tree: dict[str, Any]  # plain values
    arrays: dict[str, Any]  # one for each of HELD_TYPES


@dataclass(frozen=True, eq=False)
class PosteriorState:
    """What was learned, from what, and how. A saved file holds this."""

    domain: Domain
    n: float
    # None if the cases were counted where they lay and never held; the mixtures then hold counts.
    cases: Cases | None
    setup: Setup
    learned: Learned
    # Where the cases were never held: made-up ones with the same statistics.
    stand_in: Cases | None = None
    held: Held | None = None  # if it was loaded

    @property
    def source(self) -> Cases | None:
        """What the posterior can be learned from again."""
        return self.stand_in if self.cases is None else self.cases


@dataclass(frozen=True)
class Effort:
    """How the draws behind an answer are made."""

    draws: int
    seed: int
    samples: int = 100_000  # of likelihood weighting
    weighting: bool = False  # whether to sample even where an exact method exists
    paired: bool = False  # whether the draws must be those of every other question

    def refuse_if_large(self, cells: int) -> None:
        """Refuse an answer whose draws would not fit in memory."""
        if cells * self.draws > MAX_ANSWER_CELLS:
            times = "" if self.draws == 1 else f" in each of {self.draws:,} draws"
            raise BnpostError(
                f"The answer would have {cells:,} cells{times}; the limit is "
                f"{MAX_ANSWER_CELLS:,} in all. Ask about fewer variables at a time"
                f"{' or take fewer draws' if times else ''}."
            )


class Filling(NamedTuple):
    """What goes into one variable's blank cells, in the order of their rows."""

    values: Sequence[State]
    probabilities: Floats  # [blank cell, state]


class BestStates(NamedTuple):
    """The most probable states of some variables, and their probability given the evidence."""

    codes: dict[int, int]
    log_probability: float
    draws: Floats
    notes: Notes


class Source(NamedTuple):
    """One part of an answer's posterior variance."""

    variable: str
    row: Phrase
    cases: float
    variance: float

    @classmethod
    def between(cls, variance: float, structures: bool, cells: bool) -> Self:
        """Name the part that is due to the structure, to the missing cells, or to both."""
        named = (name for name, so in (("structure", structures), ("missing cells", cells)) if so)
        return cls(f"({' and '.join(named)})", Phrase(), np.nan, variance)


class Cells(NamedTuple):
    """A variable's table in the best structure. Each has the axes (*parents, child)."""

    counts: Floats
    mean: Floats
    lower: Floats
    upper: Floats


class FittedModel(ABC):
    """A joint distribution, or a posterior over them, that questions can be put to."""

    domain: Domain
    cases: Cases | None
    seed: int
    measured: bool  # whether it sees numbers, and not only their bins
    extrapolation = ""  # what it does with a number outside the range of the cases
    known: bool = False  # whether there is no doubt about it, so that one draw is all there is

    @property
    def group(self) -> int | None:
        """The variable that was stated to name the groups of rows."""
        name = None if self.cases is None else self.cases.reading.groups
        return None if name is None else self.domain.id(name)

    @property
    def ranges(self) -> Floats:
        """The values, indexed [variable, end], outside which it took a cell for missing."""
        return np.tile([-np.inf, np.inf], (len(self.domain), 1))

    @property
    def origin(self) -> int:
        """What tells its draws from those of another model."""
        return id(self)

    @abstractmethod
    def support(self, v: int) -> Support:
        """Return the values that it gives a variable."""

    @abstractmethod
    def graphs(self) -> Mixture:
        """Return the weighted graphs that causal questions are put to."""

    @abstractmethod
    def networks(self, causal: bool) -> Drawn:
        """Return drawn networks, to roll forward in time or to run cases through."""

    @abstractmethod
    def placed(self, rows: Rows) -> Floats:
        """Return rows as those networks take them, indexed [variable, row]. NaN is a blank."""

    @abstractmethod
    def distributions(
        self, scopes: Sequence[Scope], rows: Sequence[Evidence], effort: Effort
    ) -> tuple[list[Distribution], Notes]:
        """Return the joint distribution of each scope under each row of evidence.

        All share their draws of the posterior, so they can be compared draw by draw. The rows set
        the same variables, and none fixes a variable of a scope. Impossible evidence is refused.
        """

    @abstractmethod
    def predictions(
        self, rows: Rows, target: int, effort: Effort
    ) -> Iterator[tuple[Ints, Distribution]]:
        """Yield the places of some rows of a table, and the target's distribution in them.

        A row's answer does not depend on the other rows. One draw is enough if only one is asked.
        """

    @abstractmethod
    def log_probability(self, rows: Rows) -> Floats:
        """Return the log posterior predictive of the cells that each row has."""

    @abstractmethod
    def fillings(self, rows: Rows, variables: Sequence[int]) -> dict[int, Filling]:
        """Fill the blank cells of these variables, each of which has some."""

    @abstractmethod
    def most_probable(self, variables: Scope, evidence: Evidence, effort: Effort) -> BestStates:
        """Find the most probable joint states of the variables."""

    @abstractmethod
    def variances(
        self, target: int, evidence: Evidence, effort: Effort
    ) -> tuple[list[Source], Notes]:
        """Split the posterior variance of an answer by where it comes from."""

    @abstractmethod
    def replicates(
        self, count: int, size: int, rng: np.random.Generator, forced: Floats | None
    ) -> list[Codes]:
        """Draw a few networks, and `size` cases from each, indexed [variable, case].

        `forced` has what experiments set: values if `measured`, else codes; NaN elsewhere.
        """

    @abstractmethod
    def panel(self) -> Simulator:
        """Return the script and the arrays with which a page answers questions."""

    def excerpts(self) -> list[Excerpt]:
        """Return the rows of its tables that a page shows, if it is made of tables."""
        return []


@dataclass(frozen=True, eq=False)
class LearnedModel(FittedModel):
    """The fitted model of a posterior. Where one structure is needed, it is the best."""

    state: PosteriorState
    misfit: ClassVar[str] = ""  # what it means if the cases do not fit it

    def __post_init__(self) -> None:
        state = self.state
        vars(self).update(domain=state.domain, cases=state.cases, seed=state.setup.seed)
        vars(self).update(measured=state.setup.prior.measured)

    @property
    def notes(self) -> Notes:
        """Notes on every cap, approximation and doubt."""
        return self.state.learned.notes

    def graphs(self) -> Mixture:
        """Return the graphs whose directions owe nothing to the shape of a curve."""
        return self.state.learned.causal or self.state.learned.mixture

    def held(self) -> Held | None:
        """Return the draws that its answers come from, unless they follow from its state alone."""
        return None

    @abstractmethod
    def strengths(self, edges: Sequence[tuple[int, int]]) -> list[tuple[float, int]]:
        """Return each edge's strength and sign."""

    @abstractmethod
    def table(self, child: int, level: float) -> Cells:
        """Return a variable's table, with equal-tailed intervals."""

    @abstractmethod
    def mean_tables(self) -> KnownTables:
        """Return the posterior mean of every table."""

    @abstractmethod
    def cross_check(self, *, first: int | None, rows: int, draws: int, seed: int) -> Outcome:
        """Hold the local models to independent methods, that of `first` before the others."""

    @abstractmethod
    def to_pymc(self) -> Any:
        """Return the prior and the likelihood as a PyMC model."""

    @abstractmethod
    def to_datatree(self, draws: int, seed: int) -> Any:
        """Return four chains of draws of the parameters, for ArviZ."""

    def coefficients(self, level: float) -> pd.DataFrame:
        """Return slopes in the columns' own units, if the local models are lines."""
        raise BnpostError(
            f"Only bp.BGe() has coefficients, and the prior here is "
            f"bp.{self.state.setup.prior.kind}. Use effect, curve or table."
        )

    def refit_seconds(self, dags: Sequence[Dag]) -> float:
        """Estimate what fitting these structures to as many cases again takes on one core."""
        return 0.0


class Prior(ABC):
    """A prior over every variable's local model, whatever its parents."""

    kind: ClassVar[str]  # its name in a stored file, and in lower case on the command line
    local_model: ClassVar[str]  # what a reader calls one variable's model
    measured: ClassVar[bool]  # whether it sees numbers, and not only their bins
    takes_groups: ClassVar[bool] = False
    # What to say wherever whole structures are ranked under it.
    caveats: ClassVar[Notes] = ()

    @abstractmethod
    def score(self, cases: Cases) -> Score:
        """Prepare to score families on complete cases."""

    @abstractmethod
    def learn(self, cases: Cases, setup: Setup, space: DagPrior) -> Learned:
        """Weigh structures, with any missing cells summed out."""

    @abstractmethod
    def search(self, cases: Cases, space: DagPrior, **options: Any) -> Found:
        """Find one structure for cases with missing cells. The options are those of `find`."""

    @abstractmethod
    def log_evidence(self, cases: Cases, dag: Dag, seed: int) -> float:
        """Approximate log P(D | S) for cases with missing cells."""

    @abstractmethod
    def fitted(self, state: PosteriorState) -> LearnedModel:
        """Return the model that answers questions about what was learned."""

    @abstractmethod
    def describe(self) -> str:
        """Say what the prior is, for a reader."""

    @abstractmethod
    def resized(self, ess: float) -> "Prior":
        """Return the same prior, counted as `ess` imagined cases."""

    def read(self, data: object) -> Cases:
        """Read any `data` argument, in the states that the prior declares."""
        cases = as_cases(data, self.declared(), binned=not self.measured)
        refuse_mismatch(self.declared(), cases.domain, "The prior network")
        self.refuse_groups(cases)
        return cases

    def refuse_groups(self, cases: Cases) -> None:
        """Refuse rows that come in groups, unless it can allow for them."""
        if cases.reading.groups is not None and not self.takes_groups:
            raise BnpostError(
                f"bp.{self.kind} takes the rows as independent, so it cannot allow for the groups "
                f"in {cases.reading.groups!r}. Use bp.Regression(), or drop groups=."
            )

    def fit_in_place(
        self, data: object, structures: Callable[[Domain], Sequence[Dag]], setup: Setup
    ) -> list[PosteriorState] | None:
        """Fit each structure to partitions without gathering their rows, if that can be done."""
        return None

    def add_counts(self, state: PosteriorState, more: Cases) -> PosteriorState:
        """Update what `fit_in_place` gave."""
        raise NotImplementedError

    def narrowed(self, cases: Cases, space: DagPrior) -> DagPrior:
        """Bar any structures that it has no use for, and add what to warn of before the work."""
        return space

    def oddities(self, cases: Cases) -> Notes:
        """Name the values and the columns that it does not take at face value."""
        return ()

    def revised(self, learned: Learned) -> Learned:
        """Bring up to date what a file of format version 1 or 2 holds."""
        return learned

    def declared(self) -> Domain | None:
        """Return the variables and states that the prior declares, if it does."""
        return None

    def settings(self) -> dict[str, Any]:
        """Return what a file must hold: numbers, flags, or a `network`."""
        return dict(vars(self))
