"""A new posterior from an old one: more cases, fewer structures, or another weight of prior."""

from dataclasses import replace

import numpy as np

from bnpost.counting import count
from bnpost.learning.parameters import Table
from bnpost.learning.posterior import believe, believe_counts
from bnpost.records.belief import Belief
from bnpost.records.cases import Cases, distinct, joined
from bnpost.records.priors import K2, BDeu, NetworkPrior
from bnpost.support.errors import BnpostError, warn


def template(belief: Belief) -> Cases:
    """Return cases that show how a later batch is to be read."""
    if belief.cases is not None:
        return belief.cases
    return distinct(belief.domain, np.zeros((0, len(belief.domain)), np.int16))


def updated(belief: Belief, more: Cases) -> Belief:
    """Learn from the old cases and the new."""
    if belief.cases is not None:
        return believe(joined(belief.cases, more), belief.setup)
    if not more.complete:
        raise BnpostError(
            "This posterior holds counts and no rows, so it can only be updated by complete cases."
        )
    counts = {
        family: Table.of(belief, family[0]).counts + count(more, *family)
        for family in enumerate(belief.learned.ranking.dags[0].parents)
    }
    notes = belief.learned.notes
    return believe_counts(belief.domain, belief.n + more.n, counts, belief.setup, notes)


def selected(belief: Belief, most: int) -> Belief:
    """Keep the leading structures."""
    ranking = belief.learned.ranking
    if belief.cases is None or len(belief.setup.candidates or ()) == 1:
        return belief
    if most > len(ranking.dags) and ranking.probability.sum() < 0.99:
        warn(f"Only {len(ranking.dags):,} structures are ranked; all of them are selected.")
    chosen = believe(belief.cases, replace(belief.setup, candidates=ranking.dags[:most]))
    if belief.learned.method == "exact":
        return chosen
    note = "The structures were selected from those that a search or a sampler met."
    return replace(chosen, learned=replace(chosen.learned, notes=(*chosen.learned.notes, note)))


def reweighted(belief: Belief, ess: float) -> Belief:
    """Learn again with another equivalent sample size."""
    prior = belief.setup.prior
    if isinstance(prior, K2):
        raise BnpostError("K2 has no equivalent sample size to vary. Learn under BDeu or BDe.")
    if belief.cases is None or belief.setup.method == "given":
        raise BnpostError("The structure was given, so no edge can move. Use bp.learn.")
    if ess == prior.ess:
        return belief
    other = BDeu(ess) if isinstance(prior, BDeu) else NetworkPrior(prior.model, ess)
    return believe(belief.cases, replace(belief.setup, prior=other))
