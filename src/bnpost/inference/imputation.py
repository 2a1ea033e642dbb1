"""The blank cells of many rows: each cell's distribution, and each row's most probable filling.

The filling is found by branch and bound on marginals. Unlike max-product elimination, that also
serves a mixture of networks, and columns that are summed out and not filled. No filling that gives
a cell some state is more probable than that state, so a state is dropped once a better filling is
known.
"""

import numpy as np

from bnpost.core.arrays import Bools, Codes, Floats, Ints
from bnpost.core.domain import MISSING
from bnpost.core.mixture import Ensemble
from bnpost.inference.averaging import average
from bnpost.inference.evidence import Evidence
from bnpost.inference.plan import Scope
from bnpost.inference.rows import answer_rows, log_probabilities
from bnpost.inference.targets import Targets

BEAM = 32  # the partial fillings of one row that are followed at a time
_TIE = 1e-9


def cell_logs(ensemble: Ensemble, codes: Codes, cuts: Bools, columns: Scope) -> dict[int, Floats]:
    """Return log P(state, the row's cells) by column, as (row in which it is blank, state)."""
    blank = codes == MISSING
    places = blank.cumsum(0, np.int32) - 1
    found = {v: np.empty((blank[:, v].sum(), ensemble.cards[v])) for v in columns}

    def answer(evidence: Evidence) -> tuple[Targets, Floats]:
        targets = Targets(tuple(sorted({*columns} - evidence.seen.keys())), apart=True)
        return targets, average(ensemble, targets, evidence)

    gaps = blank[:, columns].any(1).nonzero()[0]
    for some, within, (targets, logs) in answer_rows(ensemble, codes[gaps], cuts[gaps], answer):
        for v, cells in targets.spans(ensemble.cards).items():
            here = blank[gaps[some], v]
            found[v][places[gaps[some[here]], v]] = logs[cells, within[here]].T
    return found


def most_probable_fillings(
    ensemble: Ensemble, codes: Codes, cuts: Bools, logs: dict[int, Floats]
) -> tuple[Codes, Bools]:
    """Fill the columns of `cell_logs` in possible rows. Also mark the rows not proven the best."""
    best, heights = codes.copy(), np.full(len(codes), -np.inf)
    unproven, columns = np.zeros(len(codes), bool), tuple(logs)
    owners = (codes[:, columns] == MISSING).any(1).nonzero()[0]
    nodes = codes[owners]
    while len(nodes):
        blank, guesses = nodes == MISSING, nodes.copy()
        for v in columns:
            guesses[blank[:, v], v] = logs[v].argmax(1)
        reached = log_probabilities(ensemble, guesses, cuts[owners])
        top = _leading(owners, reached, 1)
        top = top[reached[top] > heights[owners[top]] + _TIE]
        best[owners[top]], heights[owners[top]] = guesses[top], reached[top]

        nodes, sources, bounds = _branched(nodes, logs, heights[owners] + _TIE)
        owners = owners[sources]
        unproven |= np.bincount(owners, minlength=len(codes)) > BEAM
        kept = _leading(owners, bounds, BEAM)
        nodes, owners = nodes[kept], owners[kept]
        logs = cell_logs(ensemble, nodes, cuts[owners], columns)
    return best, unproven


def _branched(nodes: Codes, logs: dict[int, Floats], floors: Floats) -> tuple[Codes, Ints, Floats]:
    """Split partial fillings on their most doubtful cell. Give each part's source and its bound.

    Only states above a node's floor count, and a cell that has one such state gets it at once.
    """
    blank, nodes = nodes == MISSING, nodes.copy()
    bounds, doubts = np.full(len(nodes), np.inf), np.full(len(nodes), -np.inf)
    chosen = np.full(len(nodes), -1)
    for v, each in logs.items():
        rows, ranked = blank[:, v].nonzero()[0], np.sort(each, 1)
        second = ranked[:, -2] if each.shape[1] > 1 else np.full(len(rows), -np.inf)
        bounds[rows] = np.minimum(bounds[rows], ranked[:, -1])
        sure = second <= floors[rows]
        nodes[rows[sure], v] = each[sure].argmax(1)
        worse = ~sure & (second > doubts[rows] + _TIE)
        chosen[rows[worse]], doubts[rows[worse]] = v, second[worse]
    parts = []
    for v, each in logs.items():
        rows = blank[:, v].nonzero()[0]
        limits = np.minimum(each, bounds[rows, np.newaxis])
        at, states = np.nonzero((chosen[rows, None] == v) & (limits > floors[rows, None]))
        children = nodes[rows[at]]
        children[:, v] = states
        parts.append((children, rows[at], limits[at, states]))
    children, sources, limits = map(np.concatenate, zip(*parts, strict=True))
    return children, sources, limits


def _leading(owners: Ints, values: Floats, most: int) -> Ints:
    """Return the places of each owner's `most` largest values."""
    order = np.lexsort([-values.round(9), owners])
    return order[np.arange(len(order)) - owners[order].searchsorted(owners[order]) < most]
