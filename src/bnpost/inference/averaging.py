"""The two things that a posterior says of any question: its average answer, and draws of it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bnpost.core import progress
from bnpost.core.arrays import Floats, Ints
from bnpost.core.mixture import Ensemble
from bnpost.inference import factor_batch
from bnpost.inference.batches import MAX_WORK_CELLS, evaluate
from bnpost.inference.evidence import Evidence
from bnpost.inference.factor_batch import FactorBatch, chunks, table_cells
from bnpost.inference.logs import log, log_sum
from bnpost.inference.plan import BATCH_CELLS, TooLargeError
from bnpost.inference.relevance import LEFT_OUT, Graphs, classes
from bnpost.inference.targets import Targets

HELD_CELLS = 2**24  # of the mean tables that are held at one time


def graphs_of(ensemble: Ensemble) -> Graphs:
    """Return the graphs of an ensemble's families."""
    return Graphs(ensemble.mixture.families, len(ensemble.cards))


def average(ensemble: Ensemble, targets: Targets, evidence: Evidence) -> Floats:
    """Return log Σ weight · P(targets, evidence | mean tables), with the axes (cell, row)."""
    return _together_or_singly(lambda some: _average(ensemble, some, evidence), targets)


def _average(ensemble: Ensemble, targets: Targets, evidence: Evidence) -> Floats:
    mixture, graphs = ensemble.mixture, graphs_of(ensemble)
    members = graphs.pruned(mixture.members, targets.variables, evidence)
    is_open = graphs.mention(members, set(range(len(ensemble.cards))) - evidence.seen.keys())
    height = max(BATCH_CELLS // len(mixture), 1)
    cells = table_cells(ensemble, members, evidence.part(slice(height)))
    factor_batch.refuse_past(MAX_WORK_CELLS, int(cells.sum()))
    # Members share their tables, so all may fit although the sum over the members is large.
    held = [np.arange(len(members))]
    if cells.sum() > HELD_CELLS:
        held = chunks(cells[members].sum(1), HELD_CELLS)

    total = np.full((targets.cells(ensemble.cards), evidence.rows), -np.inf)
    with progress.task("Averaging answers", len(mixture) * evidence.rows) as advance:
        for some in held:
            # A table whose variables are all seen only weighs its member, so members that agree
            # on the other tables are eliminated once.
            own, versions = members[some], mixture.versions[some]
            opened = np.where(is_open[some], own, LEFT_OUT)
            closed = np.where(is_open[some], LEFT_OUT, own)
            first, kinds = classes(np.hstack([opened, versions * is_open[some]]))
            for top in range(0, evidence.rows, height):
                part = evidence.part(slice(top, top + height))
                tables = factor_batch.means(ensemble, own, versions, part)
                weights = _weights(replace(tables, members=closed), mixture.weights[some], kinds)
                distinct = replace(tables, members=opened[first], versions=versions[first])
                sums = total[:, top : top + height]
                for done, rows, logs in evaluate(distinct, targets, len(some) / len(mixture)):
                    share = log_sum(logs + weights[done, rows], 1)
                    sums[:, rows] = np.logaddexp(sums[:, rows], share)
                    advance(logs[0].size * len(some) / len(first))
    return total


def _weights(closed: FactorBatch, weights: Floats, kinds: Ints) -> Floats:
    """Return the log of Σ weight · the closed tables' entries, with the axes (kind, row)."""
    order = kinds.argsort(kind="stable")
    logs = np.repeat(log(weights)[order, np.newaxis], closed.evidence.rows, 1)
    for child in (closed.members != LEFT_OUT).any(0).nonzero()[0].tolist():
        logs += closed.factor(child, (), order, slice(None)).values
    starts = np.flatnonzero(np.diff(kinds[order], prepend=-1))
    top = np.maximum(np.maximum.reduceat(logs, starts), np.finfo(float).min)
    total: Floats = log(np.add.reduceat(np.exp(logs - top[kinds[order]]), starts)) + top
    return total


def pick(ensemble: Ensemble, count: int, rng: np.random.Generator) -> Ints:
    """Draw members by their posterior weight."""
    return rng.choice(len(ensemble.mixture), count, p=ensemble.mixture.weights)


def relevant(
    ensemble: Ensemble, picked: Ints, targets: Targets, evidence: Evidence, *, whole: bool = False
) -> Ints:
    """Return these members with the tables of P(targets | evidence) or, if `whole`, the joint."""
    graphs = graphs_of(ensemble)
    distinct, inverse = np.unique(picked, return_inverse=True)
    members = graphs.pruned(ensemble.mixture.members[distinct], targets.variables, evidence)
    if not whole:
        members = graphs.connected(members, targets.variables, evidence.seen)
    return members[inverse]


def draw(
    ensemble: Ensemble,
    picked: Ints,
    targets: Targets,
    evidence: Evidence,
    rng: np.random.Generator,
    *,
    whole: bool = False,
) -> Floats:
    """Draw log P(targets, evidence) for each picked member, with the axes (cell, draw, row).

    A draw's rows share their tables. Each row is right up to a constant of its own, unless `whole`
    asks for the tables that cancel in P(targets | evidence) too.
    """

    def contract(targets: Targets) -> Floats:
        members = relevant(ensemble, picked, targets, evidence, whole=whole)
        result = np.empty((targets.cells(ensemble.cards), len(picked), evidence.rows))
        order = picked.argsort(kind="stable")  # so that a chunk holds few graphs
        cells = table_cells(ensemble, members, evidence)[members[order]].sum(1)
        with progress.task("Drawing answers", len(picked) * evidence.rows) as advance:
            for some in map(order.take, chunks(cells, BATCH_CELLS)):
                versions = ensemble.mixture.versions[picked[some]]
                tables = factor_batch.drawn(ensemble, members[some], versions, evidence, rng)
                for done, rows, logs in evaluate(tables, targets):
                    result[:, some[done], rows] = logs
                    advance(logs[0].size)
        return result

    return _together_or_singly(contract, targets)


def _together_or_singly(contract: Callable[[Targets], Floats], targets: Targets) -> Floats:
    """Ask for separate marginals at once or, where that is too wide, one by one."""
    try:
        return contract(targets)
    except TooLargeError:
        if not targets.apart:
            raise
    # Alone, a variable needs only its own ancestors and those of the evidence.
    return np.concatenate([contract(Targets((v,))) for v in targets.variables])
