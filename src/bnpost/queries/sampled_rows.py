"""Questions put to each row of a table, answered by ancestral sampling."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bnpost.core import progress
from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Rows
from bnpost.core.errors import listing, warn
from bnpost.core.support import nearest
from bnpost.families import ancestral
from bnpost.families.ancestral import DrawnNetwork, Given
from bnpost.learning.networks import for_each
from bnpost.queries.prediction import filled_in
from bnpost.queries.sampling import Pooled, SampledContext
from bnpost.results.conditions import labels, product
from bnpost.results.estimate import bounds
from bnpost.results.imputation import Imputation

# Evaluations of a conditional in one call, past which rows get fewer samples and then fewer draws.
_WORK = 3e7
_MOST_SAMPLES, _FEWEST_SAMPLES = 512, 32
_FEWEST_GRAPHS = 16
_BLOCK = 4096  # rows × samples at once

_Result = TypeVar("_Result")


def predict(context: SampledContext, rows: Rows, target: int, with_bounds: bool) -> pd.DataFrame:
    """Return the target's distribution in each row. The rows hold no value of the target."""
    support = context.support(target)
    columns = labels(support.variable.states, support.variable.name)
    if with_bounds:
        columns = product([pd.Index(["probability", "lower", "upper"]), columns])
    values = np.empty((len(rows.codes), len(columns)))
    for places, given, found in _distributions(context, rows, target, whole=with_bounds):
        parts = [support.bands.T @ found.probability]
        if with_bounds:
            shared = np.ones((1, given.rows))  # so that a row's bounds do not depend on the others
            draws = context.widened(found, support, len(given.values), shared)
            parts.extend(bounds(np.tensordot(support.bands.T, draws, 1), context.level))
        values[places] = np.concatenate(parts).T
    return pd.DataFrame(values, rows.index, columns)


def predictive(context: SampledContext, rows: Rows, target: int) -> Floats:
    """Return the probability of each of the target's cells, indexed [cell, row]."""
    shares = np.empty((context.support(target).size, len(rows.codes)))
    for places, _, found in _distributions(context, rows, target, whole=False):
        shares[:, places] = found.probability
    return shares


def log_probability(context: SampledContext, rows: Rows) -> "pd.Series[float]":
    """Return the log posterior predictive of each row: a density, where it has measured numbers."""

    def job(network: DrawnNetwork, given: Given, uniforms: Floats) -> Floats:
        variables = ancestral.needed(network.dag, given, [])
        found = ancestral.weighted(network, given, variables, uniforms).tally(0, 1)[0, ..., 0]
        return np.broadcast_to(found, (network.draws, given.rows))

    logs = np.empty(len(rows.codes))
    for places, given, found in _by_block(context, rows, job, [], 1):
        every = np.concatenate(found)
        logs[places] = logsumexp(every, axis=0) - np.log(len(every))
        for v, at in given.values.items():
            counted = ~np.isnan(at) & ~given.cut.get(v, np.zeros(1, bool))
            logs[places[counted]] += context.support(v).log_within[nearest(at[counted])]
    return pd.Series(logs, rows.index, name="log_probability")


def impute(context: SampledContext, rows: Rows) -> Imputation:
    """Fill each blank cell with its mean if it is a measured number, or its likeliest state."""
    domain = context.domain
    present = [v for v in domain.declared if domain.names[v] in rows.frame]
    gaps = np.isnan(rows.values)

    def job(network: DrawnNetwork, given: Given, uniforms: Floats) -> dict[int, Floats]:
        blank = given.unseen(present)
        found = ancestral.weighted(
            network, given, ancestral.needed(network.dag, given, blank), uniforms
        )
        cells = {v: network.supports[v].cell[nearest(found.values[v])] for v in blank}
        return {v: found.tally(cells[v], network.supports[v].size) for v in blank}

    shares = {v: np.zeros((context.support(v).size, len(gaps))) for v in present}
    incomplete = np.flatnonzero(gaps[:, present].any(axis=1))
    for places, _, found in _by_block(context, rows, job, present, 1, among=incomplete):
        for v in found[0]:
            shares[v][:, places] = context.pooled([each[v] for each in found]).probability
    fillings = {}
    for v in (v for v in present if gaps[:, v].any()):
        support, cells = context.support(v), shares[v][:, gaps[:, v]]
        variable, by_state = support.variable, cells.T @ support.bands
        chosen = [variable.states[code] for code in by_state.argmax(axis=1)]
        if support.measured and variable.bins:
            chosen = [
                variable.written(x) for x in (support.average(support.knots) @ cells).tolist()
            ]
        fillings[v] = np.flatnonzero(gaps[:, v]), chosen, by_state
    return filled_in(domain, rows, fillings)


def _distributions(
    context: SampledContext, rows: Rows, target: int, whole: bool
) -> Iterator[tuple[Ints, Given, Pooled]]:
    def job(network: DrawnNetwork, given: Given, uniforms: Floats) -> Floats:
        return ancestral.distribution(network, given, target, uniforms)

    size = context.support(target).size
    most = 2**22 // (size * context.draws) if whole else 2**14 // size
    blocks = _by_block(context, rows, job, [target], size, most=most, all_graphs=whole)
    for places, given, logs in blocks:
        yield places, given, context.pooled(logs)


def _by_block(
    context: SampledContext,
    rows: Rows,
    job: Callable[[DrawnNetwork, Given, Floats], _Result],
    wanted: Sequence[int],
    cells: int,
    *,
    among: Ints | None = None,
    most: int = _BLOCK,
    all_graphs: bool = False,
) -> Iterator[tuple[Ints, Given, list[_Result]]]:
    """Run a job on every network for blocks of rows. Complete rows, apart, need no sample."""
    positions = _positions(context, rows)
    among = np.arange(positions.shape[1]) if among is None else among
    gaps = np.isnan(positions[:, among])
    if len(wanted) == 1 and cells > 1:
        gaps[wanted[0]] = False
    incomplete, size = gaps.any(axis=0), len(positions)
    networks = context.networks(causal=rows.intervened is not None)
    draws = sum(each.draws for each in networks)
    with progress.task("Answering for each row", len(among)) as advance:
        for places, sampled in ((among[~incomplete], False), (among[incomplete], True)):
            room = _WORK / max(len(places) * size * draws, 1)
            samples = (
                2 ** int(np.log2(np.clip(room, _FEWEST_SAMPLES, _MOST_SAMPLES))) if sampled else 2
            )
            each = samples if sampled else 1 + cells / 2
            used = _fewer(networks, room / each, all_graphs)
            step = max(1, min(most, _BLOCK // (samples if sampled else cells)))
            for start in range(0, len(places), step):
                given = _given(positions, rows, places[start : start + step])
                rng = np.random.default_rng([context.seed, 8])
                found = for_each(used, lambda n, u: job(n, given, u), samples, rng)  # noqa: B023
                yield places[start : start + step], given, found
                advance(given.rows)


def _fewer(
    networks: Sequence[DrawnNetwork], share: float, all_graphs: bool
) -> Sequence[DrawnNetwork]:
    """Keep about this share of the draws: first fewer for each graph, then fewer graphs."""
    if share >= 1:
        return networks
    draws = share * networks[0].draws
    graphs = len(networks) if all_graphs else max(_FEWEST_GRAPHS, int(draws * len(networks)))
    return [each.first(max(1, int(draws))) for each in networks[:graphs]]


def _positions(context: SampledContext, rows: Rows) -> Floats:
    """Return the rows as positions, indexed [variable, row], and warn of values out of range."""
    supports, columns = context.posterior.observed.supports, rows.values.T
    outside = {
        support.variable.name: count
        for support, column in zip(supports, columns, strict=True)
        if (count := ((column < support.knots[0]) | (column > support.knots[-1])).sum())
    }
    if outside:
        warn(
            f"{sum(outside.values()):,} of the values of {listing(outside)} lie outside the range "
            "of the cases. The model does not extrapolate, and takes each as the nearest end."
        )
    return np.array([s.position(column) for s, column in zip(supports, columns, strict=True)])


def _given(positions: Floats, rows: Rows, places: Ints) -> Given:
    values = {v: at for v, at in enumerate(positions[:, places]) if not np.isnan(at).all()}
    marks = {} if rows.intervened is None else dict(enumerate(rows.intervened[places].T))
    return Given(values, {}, {v: each for v, each in marks.items() if each.any()}, len(places))
