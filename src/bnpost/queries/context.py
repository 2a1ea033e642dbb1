"""One question on its way from the caller's arguments to an answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnpost.core import arguments
from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Cases
from bnpost.core.domain import Domain
from bnpost.core.errors import BnpostError
from bnpost.core.mixture import Ensemble
from bnpost.core.model import Model
from bnpost.inference import averaging
from bnpost.inference.evidence import Evidence
from bnpost.inference.targets import Targets
from bnpost.queries.findings import Assignment, Findings, Named, SoftFindings
from bnpost.results.answer import heading

MAX_ANSWER_CELLS = 2**26

CAUSAL_NOTE = (
    "This reads the edges as causes, and assumes that no common cause of two variables is hidden."
)


@dataclass(frozen=True, eq=False)
class QueryContext:
    """Findings put to an ensemble, and how the intervals are to be drawn."""

    ensemble: Ensemble
    findings: Findings
    level: float
    draws: int
    rng: np.random.Generator
    hidden: tuple[int, ...]
    notes: tuple[str, ...] = ()

    @property
    def domain(self) -> Domain:
        """The variables."""
        return self.findings.domain

    def unseen(self, variables: Iterable[int]) -> tuple[int, ...]:
        """Return those of the variables that were neither seen nor set."""
        fixed = self.findings.fixed
        return tuple(v for v in variables if v not in fixed)

    def open_variable(self, name: str, role: str) -> int:
        """Return the id of a variable that the findings must leave open."""
        if not self.unseen([v := self.domain.id(name, role)]):
            raise BnpostError(f"The {role} {name!r} cannot also be in given or do.")
        return v

    def average(self, targets: Targets, evidence: Evidence) -> Floats:
        """Return the predictive log P(targets, evidence) by (cell, row), or refuse the findings."""
        logs = averaging.average(self.ensemble, targets, evidence)
        if logs.max() == -np.inf:
            raise self.findings.culprits(self.ensemble).impossible()
        return logs

    def pick(self, cells: int) -> Ints:
        """Pick a member for each draw of an answer of this size."""
        self.refuse_if_large(cells)
        return averaging.pick(self.ensemble, self.draws, self.rng)

    def draw(
        self, logs: Floats, targets: Targets, evidence: Evidence, *, whole: bool = False
    ) -> Floats:
        """Return draws by (cell, draw, row) of the answer whose average is `logs`."""
        if self.ensemble.known:
            return logs[:, np.newaxis]
        picked = self.pick(logs.size)
        return averaging.draw(self.ensemble, picked, targets, evidence, self.rng, whole=whole)

    def refuse_if_large(self, cells: int) -> None:
        """Refuse an answer whose draws would not fit in memory."""
        if cells * self.draws > MAX_ANSWER_CELLS:
            times = "" if self.ensemble.known else f" in each of {self.draws:,} draws"
            raise BnpostError(
                f"The answer would have {cells:,} cells{times}; the limit is "
                f"{MAX_ANSWER_CELLS:,} in all. Ask about fewer variables at a time"
                f"{' or take fewer draws' if times else ''}."
            )

    def heading(self, subject: str) -> str:
        """Write the probability of a subject given the findings."""
        return heading(subject, *self.findings.named())

    def conditions(
        self, about: Iterable[int], *notes: str
    ) -> tuple[tuple[str, ...], *Named, float]:
        """Return the fields that every result starts with, for a result about these variables."""
        findings = self.findings
        named = {*about, *findings.fixed, *findings.soft}
        every = [
            *notes,
            *self.notes,
            *([CAUSAL_NOTE] if findings.do else []),
            *(
                f"{self.domain.names[v]} is hidden, so the data cannot say which of its states is "
                "which. Only answers about the observed variables are identified."
                for v in self.hidden
                if v in named
            ),
        ]
        return tuple(dict.fromkeys(every)), *findings.named(), self.level


class Answerer:
    """What a Network or a Posterior provides, so that questions can be put to it."""

    _domain: Domain
    _seed: int
    _cases: Cases | None
    _model: Model | None  # None for a Posterior

    @property
    def notes(self) -> list[str]:
        """Sentences on every cap, approximation and doubt."""
        raise NotImplementedError

    @cached_property
    def _ensemble(self) -> Ensemble:
        raise NotImplementedError

    def _context(
        self,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftFindings | None = None,
        level: float = 0.95,
        draws: int = 2,
        seed: int | None = None,
    ) -> QueryContext:
        count = arguments.whole("draws", draws, 2)
        if count > (most := MAX_ANSWER_CELLS // len(self._domain)):
            raise BnpostError(f"draws must be at most {most:,} for this many variables.")
        return QueryContext(
            self._ensemble,
            Findings.of(self._domain, given, do, soft),
            arguments.fraction("level", level),
            1 if self._ensemble.known else count,
            np.random.default_rng(self._seed if seed is None else arguments.whole("seed", seed)),
            self._cases.hidden if self._cases is not None else (),
        )
