"""The most probable states of all the unseen variables together."""

from dataclasses import replace

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.mixture import Ensemble
from bnpost.inference import contraction, factor_batch
from bnpost.inference.averaging import average
from bnpost.inference.batches import alike
from bnpost.inference.evidence import Evidence
from bnpost.inference.plan import MAX_TOTAL_CELLS, Scope
from bnpost.inference.relevance import without
from bnpost.inference.targets import Targets

# Every joint state is tried while their number times the members' is at most this.
_MOST_TRIED = 2**24
_STARTS = 32


def most_probable(ensemble: Ensemble, unseen: Scope, evidence: Evidence) -> tuple[Ints, bool]:
    """Return the states that the posterior predictive favours, and whether that is proven.

    Max-product elimination is exact for one network. The maximum of a mixture is not among its
    members' maxima in general, so there those are only the starts of a climb.
    """
    mixture, targets = ensemble.mixture, Targets(unseen)
    if len(mixture) == 1:
        return _maximiser(ensemble, 0, unseen, evidence), True
    if targets.cells(ensemble.cards) * len(mixture) <= _MOST_TRIED and len(unseen) <= 24:
        best = average(ensemble, targets, evidence).argmax()
        return np.array(np.unravel_index(best, [ensemble.cards[v] for v in unseen])), True
    spaced = mixture.evenly(_STARTS)
    tried = np.array([_maximiser(ensemble, k, unseen, evidence) for k in np.unique(spaced)])
    height = -np.inf
    while (logs := _joint(ensemble, tried, unseen, evidence)).max() > height + 1e-12:
        states, height = tried[logs.argmax()], logs.max()
        tried = _neighbours(states, [ensemble.cards[v] for v in unseen])
    return states, False


def _maximiser(ensemble: Ensemble, member: int, unseen: Scope, evidence: Evidence) -> Ints:
    mixture = ensemble.mixture
    members = without(mixture.members[[member]], evidence.cut)
    cells = factor_batch.table_cells(ensemble, members, evidence)
    factor_batch.refuse_past(MAX_TOTAL_CELLS, int(cells.sum()))
    tables = factor_batch.means(ensemble, members, mixture.versions[[member]], evidence)
    group = alike(tables, np.array([0]), ())
    states = contraction.maximiser(group.factors(tables, slice(None)), group.plan)
    return np.array([states[v] for v in unseen])


def _neighbours(states: Ints, cards: list[int]) -> Ints:
    """Return a row for each change of one variable."""
    rows = np.tile(states, (sum(cards), 1))
    changed = np.repeat(np.arange(len(cards)), cards)
    rows[np.arange(len(rows)), changed] = np.concatenate([np.arange(card) for card in cards])
    return rows


def _joint(ensemble: Ensemble, rows: Ints, unseen: Scope, evidence: Evidence) -> Floats:
    """Return the predictive log P(row, evidence) of each row of states."""
    seen = {**evidence.seen, **dict(zip(unseen, rows.T, strict=True))}
    whole = replace(evidence, seen=seen, soft={}, rows=len(rows))
    logs: Floats = average(ensemble, Targets(()), whole)[0]
    return logs + sum(likelihood[seen[v], 0] for v, likelihood in evidence.soft.items())
