"""The two things that a posterior says of any question: its average answer, and draws of it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from bnpost.core import progress
from bnpost.core.arrays import Bools, Floats, Ints
from bnpost.core.mixture import Ensemble
from bnpost.inference import stack
from bnpost.inference.batches import MAX_CROWD_CELLS, evaluate
from bnpost.inference.evidence import Evidence
from bnpost.inference.logs import log, log_sum
from bnpost.inference.plan import BATCH_CELLS, TooLargeError
from bnpost.inference.relevance import LEFT_OUT, Graphs, classes
from bnpost.inference.stack import Stack
from bnpost.inference.targets import Targets

_LOT_CELLS = 2**24  # the mean tables that are held at one time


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
    cells = stack.cells(ensemble, members, evidence.part(slice(height)))
    stack.refuse_past(MAX_CROWD_CELLS, int(cells.sum()))

    total = np.full((targets.cells(ensemble.cards), evidence.rows), -np.inf)
    with progress.task("Averaging answers", len(mixture) * evidence.rows) as advance:
        for lot, top in product(lots(members, cells), range(0, evidence.rows, height)):
            part = evidence.part(slice(top, top + height))
            whole = stack.means(ensemble, members[lot], mixture.versions[lot], part)
            distinct, weights = _merged(whole, is_open[lot], mixture.weights[lot])
            sums = total[:, top : top + height]
            for batch, rows, logs in evaluate(distinct, targets, len(lot) / len(mixture)):
                share = log_sum(logs + weights[batch, rows], 1)
                sums[:, rows] = np.logaddexp(sums[:, rows], share)
                advance(logs[0].size * len(lot) / len(weights))
    return total


def lots(members: Ints, cells: Ints) -> list[Ints]:
    """Split members into lots whose tables, of these sizes, can be held together."""
    everyone = np.arange(len(members))
    if cells.sum() <= _LOT_CELLS:
        return [everyone]
    numbers = cells[members].sum(1).cumsum() // _LOT_CELLS
    return np.split(everyone, np.flatnonzero(np.diff(numbers)) + 1)


def _merged(whole: Stack, is_open: Bools, weights: Floats) -> tuple[Stack, Floats]:
    """Keep one of the members that agree on the tables with an unseen variable, and its weight.

    A table whose variables are all seen only weighs its member.
    """
    opened = np.where(is_open, whole.members, LEFT_OUT)
    closed = np.where(is_open, LEFT_OUT, whole.members)
    first, kinds = classes(np.hstack([opened, whole.versions * is_open]))
    distinct = replace(whole, members=opened[first], versions=whole.versions[first])
    return distinct, _weights(replace(whole, members=closed), weights, kinds)


def _weights(closed: Stack, weights: Floats, kinds: Ints) -> Floats:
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


def drawn_stacks(
    ensemble: Ensemble, picked: Ints, members: Ints, evidence: Evidence, rng: np.random.Generator
) -> Iterator[tuple[Ints, Stack]]:
    """Draw the tables that `members` keeps, a bounded batch at a time, with the batch's places."""
    cells = stack.cells(ensemble, members, evidence)
    order = picked.argsort(kind="stable")  # so that a batch holds few graphs
    batches = cells[members[order]].sum(1).cumsum() // BATCH_CELLS
    for batch in np.split(order, np.flatnonzero(np.diff(batches)) + 1):
        versions = ensemble.mixture.versions[picked[batch]]
        yield batch, stack.drawn(ensemble, members[batch], versions, evidence, rng)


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
        with progress.task("Drawing answers", len(picked) * evidence.rows) as advance:
            for places, tables in drawn_stacks(ensemble, picked, members, evidence, rng):
                for batch, rows, logs in evaluate(tables, targets):
                    result[:, places[batch], rows] = logs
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
