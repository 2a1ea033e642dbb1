"""What a Network or a Posterior provides, so that questions can be put to it."""

from functools import cached_property
from typing import Self

from bnpost.core import arguments
from bnpost.core.cases import Cases
from bnpost.core.domain import Domain
from bnpost.core.errors import BnpostError
from bnpost.core.mixture import Ensemble
from bnpost.core.model import Model
from bnpost.learning.networks import DrawnPosterior
from bnpost.queries.by_conditioning import Conditioning
from bnpost.queries.by_elimination import Elimination
from bnpost.queries.by_sampling import Sampling
from bnpost.queries.question import MAX_ANSWER_CELLS, Engine
from bnpost.queries.statement import Assignment, SoftFindings, Statement


class Answerer:
    """Holds a model, and chooses the engine that suits it."""

    _domain: Domain
    _seed: int
    _cases: Cases | None
    _model: Model | None  # None for a Posterior
    _drawn: DrawnPosterior | None = None  # None where the local models are tables

    @property
    def notes(self) -> list[str]:
        """Sentences on every cap, approximation and doubt."""
        raise NotImplementedError

    @cached_property
    def _ensemble(self) -> Ensemble:
        raise NotImplementedError

    def _setting(self, do: object, *causes: object) -> Self:
        """Return the model in which these variables are to be set. Only a series needs another."""
        return self

    def _context(
        self,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftFindings | None = None,
        level: float = 0.95,
        draws: int = 2,
        seed: int | None = None,
    ) -> Engine:
        if (asked := self._setting(do)) is not self:
            return asked._context(given, do, soft, level, draws, seed)
        count = arguments.whole("draws", draws, 2)
        if count > (most := MAX_ANSWER_CELLS // len(self._domain)):
            raise BnpostError(f"draws must be at most {most:,} for this many variables.")
        terms = (
            Statement.of(self._domain, given, do, soft, measured=self._drawn is not None),
            arguments.fraction("level", level),
            count if self._model is None else 1,
            self._seed if seed is None else arguments.whole("seed", seed),
            self._cases,
        )
        if self._drawn is not None:
            linear = self._drawn.state.setup.prior.linear
            return (Conditioning if linear else Sampling)(*terms, self._drawn)
        return Elimination(*terms, self._ensemble, self._model)
