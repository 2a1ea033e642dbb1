"""One question on its way from the caller's arguments to an answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from bnpost.core import arguments
from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Cases, Rows
from bnpost.core.domain import Domain
from bnpost.core.errors import BnpostError
from bnpost.core.finding import Finding
from bnpost.core.support import Support
from bnpost.queries.statement import Named, Statement
from bnpost.results.answer import Answer
from bnpost.results.conditions import heading
from bnpost.results.diagnosis import Diagnosis, Explanation
from bnpost.results.estimate import Distribution, bounds
from bnpost.results.imputation import Imputation

MAX_ANSWER_CELLS = 2**26
_ROWS = 1024  # whose quantiles are found at once

CAUSAL_NOTE = (
    "This reads the edges as causes, and assumes that no common cause of two variables is hidden."
)


class Sweep(NamedTuple):
    """A target's distribution at each of several settings of another variable."""

    distribution: Distribution  # with a row for each setting
    no_path: float  # the probability of no directed path, if the variable was set
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Question:
    """Findings, and how the intervals are to be drawn."""

    stated: Statement
    level: float
    draws: int  # 1 where the tables are known
    seed: int
    cases: Cases | None
    notes: tuple[str, ...] = field(default=(), kw_only=True)  # for every result

    @cached_property
    def rng(self) -> np.random.Generator:
        """The question's random numbers."""
        return np.random.default_rng(self.seed)

    @property
    def domain(self) -> Domain:
        """The variables."""
        return self.stated.domain

    @property
    def hidden(self) -> tuple[int, ...]:
        """The variables that are never seen."""
        return () if self.cases is None else self.cases.hidden

    def targets(self, targets: object) -> tuple[int, ...]:
        """Return the ids of one target or of several distinct ones."""
        names = arguments.names("targets", targets)
        if not names:
            raise BnpostError("Name at least one target. marginals() answers for every variable.")
        if twice := [name for i, name in enumerate(names) if name in names[:i]]:
            raise BnpostError(f"The target {twice[0]!r} is named twice.")
        return tuple(self.domain.id(name) for name in names)

    def unseen(self, variables: Iterable[int]) -> tuple[int, ...]:
        """Return those of the variables that were neither seen nor set."""
        fixed = self.stated.fixed
        return tuple(v for v in variables if v not in fixed)

    def open_variable(self, name: str, role: str) -> int:
        """Return the id of a variable that the findings must leave open."""
        if not self.unseen([v := self.domain.id(name, role)]):
            raise BnpostError(f"The {role} {name!r} cannot also be in given or do.")
        return v

    def refuse_if_large(self, cells: int) -> None:
        """Refuse an answer whose draws would not fit in memory."""
        if cells * self.draws > MAX_ANSWER_CELLS:
            times = "" if self.draws == 1 else f" in each of {self.draws:,} draws"
            raise BnpostError(
                f"The answer would have {cells:,} cells{times}; the limit is "
                f"{MAX_ANSWER_CELLS:,} in all. Ask about fewer variables at a time"
                f"{' or take fewer draws' if times else ''}."
            )

    def heading(self, subject: str) -> str:
        """Write the probability of a subject given the findings."""
        return heading(subject, *self.stated.named())

    def conditions(
        self, about: Iterable[int], *notes: str
    ) -> tuple[tuple[str, ...], *Named, float]:
        """Return the fields that every result starts with, for a result about these variables."""
        stated = self.stated
        named = {*about, *stated.given, *stated.do, *stated.soft}
        every = [
            *notes,
            *self.notes,
            *([CAUSAL_NOTE] if stated.do else []),
            *(
                f"{self.domain.names[v]} is hidden, so the data cannot say which of its states is "
                "which. Only answers about the observed variables are identified."
                for v in self.hidden
                if v in named
            ),
        ]
        return tuple(dict.fromkeys(every)), *stated.named(), self.level

    def answer(
        self,
        ids: Sequence[int],
        found: Distribution | tuple[Floats, Floats],
        error: Floats | None = None,
        notes: Sequence[str] = (),
    ) -> Answer:
        """Wrap one target's distribution, or the probability and the draws of joint states."""
        variables = tuple(self.domain.variables[v] for v in ids)
        if isinstance(found, tuple) and len(ids) == 1:
            found = Distribution(Support.of_states(variables[0]), *found)
        probability, draws = found if isinstance(found, tuple) else found.by_state()
        lower, upper = bounds(draws, self.level)
        if np.maximum(lower - probability, probability - upper).max() > 1e-6:
            notes = [
                *notes,
                *self.notes,
                "A probability lies outside its interval: the posterior is very skewed.",
            ]
        return Answer(
            *self.conditions(ids, *notes),
            _variables=variables,
            _probability=probability,
            _draws=draws,
            _error=error,
            _distribution=None if isinstance(found, tuple) else found,
        )


@dataclass(frozen=True, eq=False)
class Engine(Question, ABC):
    """A question and the means to answer it: elimination for tables, or ancestral sampling."""

    measured: ClassVar[bool]  # whether the model sees numbers, and not only their bins

    @abstractmethod
    def support(self, v: int) -> Support:
        """Return the values that the model gives a variable."""

    @abstractmethod
    def query(self, ids: tuple[int, ...], method: str, samples: int) -> Answer:
        """Answer for the targets together."""

    @abstractmethod
    def marginals(self) -> dict[str, Answer]:
        """Answer for each variable."""

    @abstractmethod
    def sweep(self, target: int, v: int, settings: Sequence[Finding], *, causal: bool) -> Sweep:
        """Answer at each setting of a variable, with the same draws of the posterior."""

    @abstractmethod
    def predict(self, rows: Rows, target: int, with_bounds: bool) -> pd.DataFrame:
        """Return the probability of each of the target's states in each row."""

    @abstractmethod
    def predictive(self, rows: Rows, target: int) -> Floats:
        """Return the probability of each cell of the target's support, indexed [cell, row]."""

    def by_row(self, rows: Rows, target: int) -> Iterator[tuple[Ints, Distribution]]:
        """Give the places of each block of rows, and the target's distribution in them."""
        shares = self.predictive(rows, target)
        for start in range(0, shares.shape[1], _ROWS):
            some = shares[:, start : start + _ROWS]
            found = Distribution(self.support(target), some, some[:, np.newaxis])
            yield start + np.arange(some.shape[1]), found

    @abstractmethod
    def log_probability(self, rows: Rows) -> "pd.Series[float]":
        """Return the log posterior predictive of the cells that each row has."""

    @abstractmethod
    def impute(self, rows: Rows) -> Imputation:
        """Fill the blank cells."""

    @abstractmethod
    def explain(self) -> Explanation:
        """Find the most probable states of the unseen variables."""

    @abstractmethod
    def influence(self, target: int) -> Diagnosis:
        """Leave out each finding in turn."""

    @abstractmethod
    def information(self, target: int) -> Diagnosis:
        """Rank the unseen variables by their mutual information with the target."""

    @abstractmethod
    def uncertainty(self, target: int) -> Diagnosis:
        """Split the answer's posterior variance."""
