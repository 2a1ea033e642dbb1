"""How strong a link is, and which way it pushes.

The strength is √(1 − exp(−2 I)), where I is the information that the parent adds about the child
to what its other parents give (Linfoot, 1957). For normal variables that is the size of their
partial correlation. It is measured in the most probable family that has the link.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import rel_entr

from bnpost.core import parallel
from bnpost.core.arrays import Floats
from bnpost.core.cases import distinct
from bnpost.core.support import nearest
from bnpost.families.protocol import Conditional, LocalModels
from bnpost.families.state import PosteriorState
from bnpost.families.tables.parameters import family_counts
from bnpost.learning.networks import DrawnPosterior

_ROWS = 400
_LARGEST_TABLE = 2**16
_SHARES = np.array([0.03, 0.15, 0.35, 0.5, 0.65, 0.85, 0.97])
# A link has a sign if the net change is this much of all the rising and falling.
_MONOTONE = 0.7


def strengths(
    state: PosteriorState, drawn: DrawnPosterior | None, edges: Sequence[tuple[int, int]]
) -> list[tuple[float, int]]:
    """Return each edge's strength and sign."""
    mixture, homes = state.learned.mixture, _homes(state)
    models: LocalModels | None = None if drawn is None else drawn.versions[0]
    if drawn is None and mixture.counts is None and state.cases is not None:
        models = state.setup.prior.local_models(state.cases)

    @cache
    def fitted(source: LocalModels, child: int, parents: tuple[int, ...]) -> Conditional:
        return source.posterior(child, parents).predictive()

    def measure(parent: int, child: int) -> tuple[float, int]:
        place = homes.get((parent, child))
        others = [] if place is None else [v for v in mixture.families[place][1] if v != parent]
        source = models or _from_counts(state, place)
        cards = state.domain.cards
        while (
            drawn is None
            and math.prod(cards[v] for v in (child, parent, *others)) > _LARGEST_TABLE
            and others
        ):
            others.pop()
        observed, parents = source.observed, tuple(sorted([parent, *others]))
        if not len(rows := observed.rows(child, parents)):
            return 0.0, 0
        weights = observed.weights[rows]
        if len(rows) > _ROWS:
            marks = (np.arange(_ROWS) + 0.5) * weights.sum() / _ROWS
            rows, weights = rows[np.searchsorted(weights.cumsum(), marks)], np.ones(_ROWS)
        at = {v: observed.positions[v, rows][np.newaxis] for v in parents}
        whole = fitted(source, child, parents)
        with_it = whole.probabilities(list(at.values()))[0].astype(np.float64)
        without = fitted(source, child, tuple(others)).probabilities([at[v] for v in others])[0]
        information = np.average(rel_entr(with_it, without).sum(axis=0), weights=weights)
        strength = math.sqrt(1 - math.exp(-2 * max(information, 0.0)))
        ends = observed.supports[parent], observed.supports[child]
        if not all(each.ordered for each in ends):
            return strength, 0
        values = ends[0].knots[nearest(at[parent][0])]
        order = np.argsort(values, kind="stable")
        places = order[np.searchsorted(weights[order].cumsum(), _SHARES * weights.sum())]
        if values[places[0]] == values[places[-1]]:
            places = order[[0, -1]]
        levels = np.argsort(np.argsort(ends[1].average(ends[1].knots)))
        means = [
            levels
            @ whole.probabilities(list((at | {parent: at[parent] * 0 + point}).values()))[0]
            @ weights
            for point in at[parent][0, places]
        ]
        return strength, _sign(np.diff(means))

    with parallel.single_threaded_blas():
        return parallel.run_here(measure, edges)


def _sign(steps: Floats) -> int:
    return int(np.sign(steps.sum())) if abs(steps.sum()) > _MONOTONE * np.abs(steps).sum() else 0


def _homes(state: PosteriorState) -> dict[tuple[int, int], int]:
    """Find for each edge the most probable family that has it."""
    mixture = state.learned.mixture
    weights = np.repeat(mixture.weights, mixture.members.shape[1])
    shares = np.bincount(mixture.members.ravel(), weights, len(mixture.families))
    homes = {}
    for place in np.argsort(shares.round(9), kind="stable").tolist():
        child, parents = mixture.families[place]
        homes.update(dict.fromkeys(((parent, child) for parent in parents), place))
    return homes


def _from_counts(state: PosteriorState, place: int | None) -> LocalModels:
    """Turn a family's counts, averaged over the completions of the cases, back into cases."""
    if place is None:
        assert state.cases is not None
        return state.setup.prior.local_models(state.cases)
    child, parents = state.learned.mixture.families[place]
    counts = family_counts(state, state.learned.mixture, place).mean(axis=0)
    cells = np.nonzero(counts)
    codes = np.zeros((len(cells[0]), len(state.domain)), np.int16)
    codes[:, [*parents, child]] = np.transpose(cells)
    return state.setup.prior.local_models(distinct(state.domain, codes, counts[cells]))
