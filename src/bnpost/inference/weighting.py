"""Likelihood weighting, for questions too large to answer exactly.

Unseen variables are drawn parents first, and each sample is weighted by the probability of the
evidence given what was drawn.
"""

import graphlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bnpost.core import progress
from bnpost.core.arrays import Floats, Ints
from bnpost.core.mixture import Ensemble
from bnpost.inference import averaging, stack
from bnpost.inference.evidence import Evidence
from bnpost.inference.logs import log
from bnpost.inference.plan import BATCH_CELLS, Scope
from bnpost.inference.relevance import LEFT_OUT, classes, places
from bnpost.inference.sampling import choose
from bnpost.inference.stack import Stack
from bnpost.inference.targets import Targets


@dataclass(frozen=True, eq=False)
class Estimate:
    """P(targets | evidence) from weighted samples. All is NaN if none met the evidence."""

    probability: Floats
    error: Floats  # the standard error of a ratio, √Σ w²(x − p)² with weights that sum to one
    effective: float  # the number of unweighted samples that these are worth, 1 / Σ w²


def estimate(
    ensemble: Ensemble, targets: Targets, evidence: Evidence, samples: int, rng: np.random.Generator
) -> Estimate:
    """Estimate the posterior predictive: each sample comes from a member's mean tables."""
    mixture = ensemble.mixture
    members = averaging.graphs_of(ensemble).pruned(mixture.members, targets.variables, evidence)
    size = targets.cells(ensemble.cards)
    first, second = np.full((2, size), -np.inf)  # log Σ w and log Σ w² in each cell
    with progress.task("Weighting samples", samples) as advance:
        counts = rng.multinomial(samples, mixture.weights)
        for lot in averaging.lots(members, stack.cells(ensemble, members, evidence)):
            if not counts[lot].any():
                continue
            tables = stack.means(ensemble, members[lot], mixture.versions[lot], evidence)
            for _, cells, logs in _samples(tables, counts[lot], targets.variables, rng):
                np.logaddexp.at(first, cells, logs)
                np.logaddexp.at(second, cells, 2 * logs)
                advance(len(cells))
    with np.errstate(invalid="ignore"):
        total = np.logaddexp.reduce(first)
        share, squares = np.exp(first - total), np.exp(second - 2 * total)
    variance = squares * (1 - share) ** 2 + (squares.sum() - squares) * share**2
    return Estimate(share, np.sqrt(variance), float(1 / squares.sum()))


def draw(
    ensemble: Ensemble,
    picked: Ints,
    targets: Targets,
    evidence: Evidence,
    samples: int,
    rng: np.random.Generator,
) -> Floats:
    """Estimate log P(targets, evidence) up to a constant under each draw, as (cell, draw)."""
    members = averaging.relevant(ensemble, picked, targets, evidence)
    totals = np.full((targets.cells(ensemble.cards), len(picked)), -np.inf)
    with progress.task("Weighting samples for each draw", samples * len(picked)) as advance:
        for batch, tables in averaging.drawn_stacks(ensemble, picked, members, evidence, rng):
            counts = np.full(len(batch), samples)
            for owners, cells, logs in _samples(tables, counts, targets.variables, rng):
                top = np.full(len(batch), np.finfo(float).min)
                np.maximum.at(top, owners, logs)
                sums = np.zeros((len(totals), len(batch)))
                np.add.at(sums, (cells, owners), np.exp(logs - top[owners]))
                totals[:, batch] = np.logaddexp(totals[:, batch], log(sums) + top)
                advance(len(cells))
    return totals


def _samples(
    tables: Stack, counts: Ints, targets: Scope, rng: np.random.Generator
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Yield batches of samples: each one's member, its cell of the targets, and its log weight."""
    length = max(BATCH_CELLS // len(tables.cards), 1)
    active = counts.nonzero()[0]
    for _, where in places(classes(tables.members[active])[1]):
        members = active[where]
        ends = counts[members].cumsum()
        for start in range(0, ends[-1], length):
            numbers = np.arange(start, min(start + length, ends[-1]))
            owners = members[ends.searchsorted(numbers, "right")]
            codes, logs = _forward(tables, owners, rng)
            cells = np.zeros(len(owners), dtype=np.int64)
            for v in targets:
                cells = cells * tables.cards[v] + codes[v]
            yield owners, cells, logs


def _forward(
    tables: Stack, owners: Ints, rng: np.random.Generator
) -> tuple[dict[int, Ints], Floats]:
    """Draw one sample for each owner. They all have the same graph."""
    families = enumerate(tables.members[owners[0]].tolist())
    own = {child: tables.tables[family] for child, family in families if family != LEFT_OUT}
    parents = {child: [v for v in table.scope if v != child] for child, table in own.items()}
    codes: dict[int, Ints] = {}
    logs = np.zeros(len(owners))
    for child in graphlib.TopologicalSorter(parents).static_order():
        values, versions = own[child].logs[..., 0], tables.versions[owners, child]
        rows = np.zeros(len(owners), dtype=np.int64)
        for v in parents[child]:
            rows = rows * tables.cards[v] + codes[v]
        if child in tables.evidence.seen:
            logs += values.reshape(-1, values.shape[-1])[rows, versions]
            continue
        low, high = versions.min(), versions.max() + 1
        table = np.exp(values[..., low:high].swapaxes(-1, -2)).reshape(-1, tables.cards[child])
        codes[child] = choose(table, rows * (high - low) + versions - low, rng)
        if child in tables.evidence.soft:
            logs += tables.evidence.soft[child][codes[child], 0]
    return codes, logs
