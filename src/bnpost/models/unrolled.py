"""A series' model, unrolled so that a lagged copy can be set (Murphy, 2002).

Every step from the earliest that is set up to the present follows the transition model, so an
effect counts its paths through the steps between. Those steps reach back further than the lags do.
The older copies are added as variables, with the links that the lagged copies have among them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bnpost.core.arrays import Codes, Floats, Ints
from bnpost.core.calendar import Calendar
from bnpost.core.cases import Rows
from bnpost.core.errors import BnpostError
from bnpost.core.evidence import Evidence
from bnpost.core.graph import Dag, Family
from bnpost.core.mixture import Mixture
from bnpost.core.notes import Notes, Phrase
from bnpost.core.support import Support
from bnpost.models.ancestral import Placed
from bnpost.models.distribution import Distribution
from bnpost.models.draws import Drawn, Lazy, Lot
from bnpost.models.local import Conditional, Inputs, Local
from bnpost.models.protocol import (
    BestStates,
    Effort,
    Filling,
    FittedModel,
    LearnedModel,
    Scope,
    Source,
)
from bnpost.models.weighting import Weighting
from bnpost.render.page import Simulator


@dataclass(frozen=True, eq=False)
class _Earlier:
    """A variable's model, read some steps earlier."""

    model: Conditional
    ids: Sequence[int]  # where each of its inputs is now
    shifts: Floats  # what is added to each of those: only the time moves

    @property
    def needs(self) -> set[int]:
        return {self.ids[v] for v in self.model.needs}

    @property
    def extremes(self) -> Floats:
        return self.model.extremes

    def given(self, at: Inputs) -> Local:
        return self.model.given(
            Inputs({v: at.values[self.ids[v]] + self.shifts[v] for v in self.model.needs})
        )

    def take(self, draws: Ints) -> "_Earlier":
        return replace(self, model=self.model.take(draws))


class Unrolled(FittedModel):
    """The model of a series, in which copies as far back as `depth` steps may be set."""

    def __init__(self, model: LearnedModel, depth: int) -> None:
        assert model.cases is not None
        assert model.cases.timeline is not None
        self._model, self._depth, self._line = model, depth, model.cases.timeline
        self.domain, self.cases, self.seed, self.measured = (
            model.domain,
            model.cases,
            model.seed,
            model.measured,
        )
        self.extrapolation = model.extrapolation

    def support(self, v: int) -> Support:
        """Return the values that the model gives a variable."""
        return self._model.support(v)

    @property
    def origin(self) -> int:
        """Its draws are those of the series' model."""
        return self._model.origin

    def networks(self, causal: bool) -> Drawn:
        """Refuse, since the cases do not hold the older copies."""
        raise BnpostError(
            "This question cannot set a lagged copy. Ask for effect(..., baseline=, to=), or for "
            "forecast(..., do=)."
        )

    def placed(self, rows: Rows) -> Floats:
        """Return the rows as the series' model takes them."""
        return self._model.placed(rows)

    def graphs(self) -> Mixture:
        """Repeat each graph's transition at every step that is unrolled."""
        mixture, copies = self._model.graphs(), self._line.copies
        places = {int(v): (lag, own) for (lag, own), v in np.ndenumerate(copies)}
        families: list[Family] = [(v, ()) for v in range(copies.size)]
        members = np.tile(np.arange(copies.size), (len(mixture), 1))
        for lag in range(self._depth + 1):
            members[:, copies[lag]] = len(families) + mixture.members[:, copies[0]]
            moved = {
                v: int(copies[k + lag, own])
                for v, (k, own) in places.items()
                if k + lag < len(copies)
            }
            families += [
                (moved.get(child, child), tuple(sorted(moved[v] for v in parents if v in moved)))
                for child, parents in mixture.families
            ]
        return Mixture(tuple(families), members, mixture.weights, 0 * members)

    def distributions(
        self, scopes: Sequence[Scope], rows: Sequence[Evidence], effort: Effort
    ) -> tuple[list[Distribution], Notes]:
        """Weigh samples of the unrolled networks."""
        asked = self._weighting(effort)
        return asked.distributions(scopes, Placed.of(asked.supports, rows), {})

    def most_probable(self, variables: Scope, evidence: Evidence, effort: Effort) -> BestStates:
        """Search a weighted sample."""
        return self._weighting(effort).most_probable(variables, evidence)

    def variances(
        self, target: int, evidence: Evidence, effort: Effort
    ) -> tuple[list[Source], Notes]:
        """Give each series the variance that its parameters cause, at all the steps."""
        asked, names = self._weighting(effort), self.domain.names
        within, between = asked.variances(target, Placed.of(asked.supports, [evidence]), {})
        copies, words = self._line.copies, Phrase("(its parameters)")
        sources = [
            Source(names[ids[0]], words, self._model.state.n, within[ids].sum()) for ids in copies.T
        ]
        return [
            each
            for each in (*sources, Source.between(between, True, False))
            if each.variance > 1e-14
        ], ()

    def predictions(
        self, rows: Rows, target: int, effort: Effort
    ) -> Iterator[tuple[Ints, Distribution]]:
        """Ask the model itself, as all that follows does."""
        return self._model.predictions(rows, target, effort)

    def log_probability(self, rows: Rows) -> Floats:
        """Return the log posterior predictive of each row."""
        return self._model.log_probability(rows)

    def fillings(self, rows: Rows, variables: Sequence[int]) -> dict[int, Filling]:
        """Fill the blank cells."""
        return self._model.fillings(rows, variables)

    def replicates(
        self, count: int, size: int, rng: np.random.Generator, forced: Floats | None
    ) -> list[Codes]:
        """Draw sets of cases."""
        return self._model.replicates(count, size, rng, forced)

    def panel(self) -> Simulator:
        """Return what a page answers with."""
        return self._model.panel()

    def _weighting(self, effort: Effort) -> Weighting:
        supports = [self.support(v) for v in range(len(self.domain))]
        return Weighting(supports, self._drawn, effort, self._model.state.n)

    @cached_property
    def _drawn(self) -> Drawn:
        drawn, copies, depth = self._model.networks(True), self._line.copies, self._depth
        size, step = len(drawn.dags[0]), Calendar.of(self._line).step
        longer = np.vstack([copies, size + np.arange(copies[:depth].size).reshape(depth, -1)])
        moves, shifts = np.tile(np.arange(size), (depth + 1, 1)), np.zeros((depth + 1, size))
        # For each variable: the one whose model it takes, and how many steps earlier.
        sources = dict.fromkeys(range(copies.size, size), (copies.size, 0))
        for lag, ids in enumerate(longer.tolist()):
            back = min(lag, depth)
            sources |= {v: (int(own), back) for v, own in zip(ids, copies[lag - back], strict=True)}
            moves[back, copies], shifts[back, copies.size :] = (
                longer[back : back + len(copies)],
                -back * step,
            )

        def make(v: int) -> list[Lot]:
            own, back = sources[v]
            lots = drawn.lots.of([own])[own]
            return [
                Lot(graphs, _Earlier(model, moves[back].tolist(), shifts[back]))
                for graphs, model in lots
            ]

        order = [sources[v] for v in sorted(sources)]
        dags = (
            Dag(
                tuple(
                    tuple(sorted(moves[back, list(dag.parents[own])].tolist()))
                    for own, back in order
                )
            )
            for dag in drawn.dags
        )
        return Drawn(tuple(dags), drawn.draws, Lazy(make))
