"""The two things that a posterior says of any question: its average answer, and draws of it."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from bnpost.inference import stack
from bnpost.inference.batches import evaluate
from bnpost.inference.evidence import Evidence
from bnpost.inference.logs import log, log_sum
from bnpost.inference.plan import BATCH_CELLS, TooLargeError, size
from bnpost.inference.relevance import LEFT_OUT, Graphs, classes
from bnpost.inference.stack import Stack
from bnpost.inference.targets import Targets
from bnpost.records.mixture import Ensemble
from bnpost.support import progress
from bnpost.support.arrays import Floats, Ints


def graphs_of(ensemble: Ensemble) -> Graphs:
    """Return the graphs of an ensemble's families."""
    return Graphs(ensemble.mixture.families, len(ensemble.cards))


def average(ensemble: Ensemble, targets: Targets, evidence: Evidence) -> Floats:
    """Return log Σ weight · P(targets, evidence | mean tables), with the axes (cell, row)."""
    return _together_or_singly(lambda some: _average(ensemble, some, evidence), targets)


def _average(ensemble: Ensemble, targets: Targets, evidence: Evidence) -> Floats:
    mixture, graphs = ensemble.mixture, graphs_of(ensemble)
    members = graphs.pruned(mixture.members, targets.variables, evidence)
    # A table whose variables are all seen only weighs its member. Members that agree on the
    # other tables are contracted once.
    unseen = set(range(len(ensemble.cards))) - evidence.seen.keys()
    is_open = graphs.mention(members, unseen)
    opened, closed = np.where(is_open, members, LEFT_OUT), np.where(is_open, LEFT_OUT, members)
    first, kinds = classes(np.hstack([opened, mixture.versions * is_open]))

    height = max(BATCH_CELLS // len(mixture), 1)
    parts = []
    with progress.task("Averaging answers", len(first) * evidence.rows) as advance:
        for top in range(0, evidence.rows, height):
            part = evidence.part(slice(top, top + height))
            whole = stack.means(ensemble, members, mixture.versions, part)
            weights = _weights(replace(whole, members=closed), mixture.weights, kinds)
            distinct = replace(whole, members=opened[first], versions=mixture.versions[first])
            total = np.full((targets.cells(ensemble.cards), part.rows), -np.inf)
            for batch, rows, logs in evaluate(distinct, targets):
                share = log_sum(logs + weights[batch, rows], 1)
                total[:, rows] = np.logaddexp(total[:, rows], share)
                advance(logs[0].size)
            parts.append(total)
    return np.hstack(parts)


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
    cells = np.zeros(len(ensemble.mixture.families) + 1, dtype=np.int64)
    for family in np.unique(members[members != LEFT_OUT]).tolist():
        child, parents = ensemble.mixture.families[family]
        unfixed = [v for v in parents if len(evidence.seen.get(v, ())) != 1]
        cells[family] = size([*unfixed, child], ensemble.cards)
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
