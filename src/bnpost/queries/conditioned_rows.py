"""Questions put to each row of a table, where the networks are multivariate normal."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bnpost.core import progress
from bnpost.core.arrays import Bools, Floats, Ints
from bnpost.core.cases import Rows
from bnpost.core.errors import listing, warn
from bnpost.families.gaussian.joint import Conditioned
from bnpost.queries.conditioning import affordable, ends, weighed
from bnpost.queries.prediction import filled_in
from bnpost.queries.sampling import SampledContext
from bnpost.results.conditions import labels, product
from bnpost.results.estimate import Distribution, bounds
from bnpost.results.imputation import Imputation
from bnpost.results.normals import NormalDistribution

_COMPONENTS = 2**21  # targets × draws × rows at once


def predict(context: SampledContext, rows: Rows, target: int, with_bounds: bool) -> pd.DataFrame:
    """Return the probability of each of the target's bands in each row."""
    columns = labels(context.domain.variables[target].states, context.domain.names[target])
    if with_bounds:
        columns = product([pd.Index(["probability", "lower", "upper"]), columns])
    values = np.empty((len(rows.codes), len(columns)))
    for places, found in by_row(context, rows, target):
        probability, draws = found.by_state()
        outer = bounds(draws, context.level) if with_bounds else ()
        values[places] = np.concatenate([probability, *outer]).T
    return pd.DataFrame(values, rows.index, columns)


def predictive(context: SampledContext, rows: Rows, target: int) -> Floats:
    """Return the probability of each of the target's cells, indexed [cell, row]."""
    support = context.support(target)
    edges = support.value(np.flatnonzero(np.diff(support.cell)).astype(np.float64) + 0.5)
    shares = np.empty((support.size, len(rows.codes)))
    for places, _, found in _by_pattern(context, rows, [target], support.size):
        shares[:, places] = weighed(found, 0).between(edges)[0]
    return shares


def by_row(context: SampledContext, rows: Rows, target: int) -> Iterator[tuple[Ints, Distribution]]:
    """Give the target's distribution in each block of rows."""
    for places, _, found in _by_pattern(context, rows, [target], 16):
        normals = weighed(found, 0)
        picks = np.arange(min(context.draws, len(normals.shares)))
        yield places, NormalDistribution.of(context.support(target), normals, picks)


def log_probability(context: SampledContext, rows: Rows) -> "pd.Series[float]":
    """Return each row's log posterior predictive density, per standard deviation."""
    logs = np.empty(len(rows.codes))
    for places, _, found in _by_pattern(context, rows, [], 1):
        logs[places] = logsumexp(found.log_weights, (0, 1)) - np.log(len(found.log_weights))
    return pd.Series(logs, rows.index, name="log_probability")


def impute(context: SampledContext, rows: Rows) -> Imputation:
    """Fill each blank cell with its mean."""
    domain, gaps = context.domain, np.isnan(rows.values)
    blank = [v for v in domain.declared if domain.names[v] in rows.frame and gaps[:, v].any()]
    means = np.zeros(gaps.shape)
    shares = {v: np.zeros((len(gaps), domain.cards[v])) for v in blank}
    among = np.flatnonzero(gaps[:, blank].any(axis=1))
    for places, targets, found in _by_pattern(context, rows, blank, 4, among):
        for k, v in enumerate(targets):
            each = NormalDistribution.of(context.support(v), weighed(found, k), np.arange(1))
            means[places, v], shares[v][places] = each.mean()[0], each.by_state()[0].T
    fillings = {}
    for v in blank:
        places = np.flatnonzero(gaps[:, v])
        chosen = list(map(domain.variables[v].written, means[places, v].tolist()))
        fillings[v] = places, chosen, shares[v][places]
    return filled_in(domain, rows, fillings)


def _by_pattern(
    context: SampledContext, rows: Rows, wanted: Sequence[int], work: int, among: Ints | None = None
) -> Iterator[tuple[Ints, list[int], Conditioned]]:
    """Condition on blocks of rows that lack the same cells, and had the same ones set.

    `work` is how often each component of an answer will be integrated.
    """
    values, size, joint = rows.values.T, len(context.domain), context.posterior.joint
    _warn_of_extrapolation(context, values)
    among = np.arange(values.shape[1]) if among is None else among
    gaps: Bools = np.isnan(rows.values[among])
    cuts = gaps & False if rows.intervened is None else rows.intervened[among] & ~gaps
    patterns, which = np.unique(np.hstack([gaps, cuts]), axis=0, return_inverse=True)
    groups = np.split(among[which.argsort(kind="stable")], np.bincount(which).cumsum()[:-1])
    answers = int(gaps[:, list(wanted)].sum())
    each = len(patterns) * joint.seconds(1, size, len(among) // max(len(patterns), 1))
    draws = affordable(context, each + 5e-8 * work * answers)
    with progress.task("Answering for each row", len(among)) as advance:
        for pattern, group in zip(patterns, groups, strict=False):
            targets = [v for v in wanted if pattern[v]]
            step = max(1, _COMPONENTS // (draws * max(len(targets), work)))
            for places in np.split(group, range(step, len(group), step)):
                found = joint.given(targets, values[:, places], pattern[size:], draws)
                yield places, targets, found
                advance(len(places))


def _warn_of_extrapolation(context: SampledContext, values: Floats) -> None:
    outside = {}
    for name, column in zip(context.domain.names, values, strict=True):
        low, high = ends(context, name)
        if count := int(((column < low) | (column > high)).sum()):
            outside[name] = count
    if outside:
        warn(
            f"{sum(outside.values()):,} of the values of {listing(outside)} lie outside the "
            "range of the cases. The answers assume that the straight lines hold out there."
        )
