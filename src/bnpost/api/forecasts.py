"""The questions about time that a Posterior answers, if its cases are a series."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Self

import pandas as pd

from bnpost.api.questions import NO_SERIES, Questions
from bnpost.core import arguments
from bnpost.core.errors import BnpostError
from bnpost.families.state import PosteriorState
from bnpost.io.cases import history_rows
from bnpost.learning import history as links
from bnpost.learning.drawn_tables import DrawnTables
from bnpost.learning.networks import DrawnPosterior
from bnpost.queries.by_sampling import Sampling
from bnpost.queries.forecasting import Forecaster
from bnpost.queries.statement import Assignment

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_STEPS = 8


class Forecasts(Questions):
    """The part of `Posterior` that looks ahead."""

    _state: PosteriorState

    @classmethod
    def _of(cls, state: PosteriorState) -> Self:
        raise NotImplementedError

    def forecast(
        self,
        steps: int = 1,
        *,
        series: object = None,
        do: Assignment | None = None,
        level: float = 0.95,
        history: object = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Forecast every number for the steps that follow a series.

        Networks are drawn from the posterior and rolled forward, so the intervals carry the doubt
        about the structure, the parameters and the noise. For a variable's probabilities, use
        ``query(name, step=...)``.

        Parameters
        ----------
        steps : int
            How many steps to look ahead.
        series : optional
            Which series to continue, if there are several.
        do : dict, optional
            A scenario: for a variable, the value that it is set to at every step, or a list with
            one for each step, in which None leaves it alone.
        level : float
            The probability that a value lies between `lower` and `upper`.
        history : DataFrame or path, optional
            Other rows to go on from, in place of the cases. Nothing is learned from them.
        seed : int, optional
            By default the posterior's own.

        Returns
        -------
        DataFrame
            `mean`, `lower` and `upper`, indexed by (step, variable), with steps from 1. Its
            `attrs` hold the `notes`.
        """
        return self._forecaster(steps, series, do, level, seed, history).forecast().table

    def plot_forecast(
        self,
        steps: int = _SHOWN_STEPS,
        *,
        variables: Iterable[str] | None = None,
        series: object = None,
        do: Assignment | None = None,
        level: float = 0.95,
        history: object = None,
        seed: int | None = None,
    ) -> "Figure":
        """Draw the last steps and the forecast as a fan chart, of the first six numbers by default.

        The other options are those of `forecast`.
        """
        names = None if variables is None else arguments.names("variables", variables)
        return self._forecaster(steps, series, do, level, seed, history).forecast().plot(names)

    def _outlook(self) -> Forecaster | None:
        """Return the forecast that a report shows: of a single series that has numbers."""
        line = None if self._cases is None else self._cases.timeline
        if line is None or len(line.names) > 1 or not line.numeric:
            return None
        return self._forecaster(_SHOWN_STEPS)

    def _forecaster(
        self,
        steps: object,
        series: object = None,
        do: Assignment | None = None,
        level: float = 0.95,
        seed: int | None = None,
        history: object = None,
        draws: int = 2,
    ) -> Forecaster:
        if (cases := self._cases) is None or (line := cases.timeline) is None:
            raise BnpostError(NO_SERIES)
        if history is not None:
            line = history_rows(history, cases, between=self._drawn is not None)
        context = self._context(level=level, draws=draws, seed=seed)
        if not isinstance(context, Sampling):
            terms = context.stated, context.level, context.draws, context.seed, cases
            context = Sampling(*terms, self._drawn_tables)
        return Forecaster(context, line, series, arguments.whole("steps", steps, 1), do)

    @cached_property
    def _drawn_tables(self) -> DrawnPosterior:
        return DrawnTables(self._state)

    @cached_property
    def _relinked(self) -> dict[tuple[int, ...], Self]:
        return {}

    def _setting(self, do: object, *causes: object) -> Self:
        """Return the posterior in which setting these lagged copies moves no other copy."""
        names, domain = [*(do if isinstance(do, Mapping) else ()), *causes], self._domain
        ids = tuple(v for v, each in enumerate(domain.variables) if each.lag and each.name in names)
        if not ids or not links.reach_others(self._state, ids):
            return self
        if ids not in self._relinked:
            self._relinked[ids] = self._of(links.relinked(self._state, ids))
        return self._relinked[ids]
