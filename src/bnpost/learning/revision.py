"""A new posterior from an old one: more cases, fewer structures, or another weight of prior."""

from dataclasses import replace

import numpy as np

from bnpost.core.cases import Cases, distinct, joined
from bnpost.core.errors import BnpostError, warn
from bnpost.families.state import PosteriorState
from bnpost.families.tables.counts import count
from bnpost.families.tables.parameters import TablePosterior
from bnpost.learning.fitting import fit_counts, fit_posterior


def template(state: PosteriorState) -> Cases:
    """Return cases that show how a later batch is to be read."""
    if state.source is not None:
        return state.source
    return distinct(state.domain, np.zeros((0, len(state.domain)), np.int16))


def updated(state: PosteriorState, more: Cases) -> PosteriorState:
    """Learn from the old cases and the new."""
    if state.source is not None:
        return fit_posterior(joined(state.source, more), state.setup)
    if not more.complete:
        raise BnpostError(
            "This posterior holds counts and no rows, so it can only be updated by complete cases."
        )
    counts = {
        family: TablePosterior.of(state, family[0]).counts + count(more, *family)
        for family in enumerate(state.learned.ranking.dags[0].parents)
    }
    notes = state.learned.notes
    return fit_counts(state.domain, state.n + more.n, counts, state.setup, notes)


def selected(state: PosteriorState, most: int) -> PosteriorState:
    """Keep the leading structures."""
    ranking = state.learned.ranking
    if state.source is None or len(state.setup.candidates or ()) == 1:
        return state
    if most > len(ranking.dags) and ranking.probability.sum() < 0.99:
        warn(f"Only {len(ranking.dags):,} structures are ranked; all of them are selected.")
    chosen = fit_posterior(state.source, replace(state.setup, candidates=ranking.dags[:most]))
    if state.learned.method == "exact":
        return chosen
    note = "The structures were selected from those that a search or a sampler met."
    return replace(chosen, learned=replace(chosen.learned, notes=(*chosen.learned.notes, note)))


def reweighted(state: PosteriorState, ess: float) -> PosteriorState:
    """Learn again with another equivalent sample size."""
    other = state.setup.prior.resized(ess)
    if state.source is None or state.setup.method == "given":
        raise BnpostError("The structure was given, so no edge can move. Use bp.learn.")
    if other == state.setup.prior:
        return state
    return fit_posterior(state.source, replace(state.setup, prior=other))
