"""Counting cases: whole tables here, and the cells that occur in `bitsets`."""

import math
from collections.abc import Mapping

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Cases
from bnpost.core.domain import MISSING
from bnpost.core.limits import table_shape


def count(cases: Cases, child: int, parents: tuple[int, ...]) -> Floats:
    """Count the rows in which a family is seen and no experiment set the child."""
    shape = table_shape(cases.domain, child, parents)
    columns, weights = _counted(cases, child, parents)
    return _tally(columns, weights, shape)


def count_at(
    cases: Cases, child: int, parents: tuple[int, ...], settings: Mapping[int, Ints]
) -> Floats:
    """Count only at distinct settings of some parents, as (setting, *other parents, child)."""
    others = tuple(v for v in parents if v not in settings)
    columns, weights = _counted(cases, child, (*settings, *others))
    shape = [cases.domain.cards[v] for v in settings]
    wanted = np.ravel_multi_index(tuple(settings.values()), shape)
    found = np.ravel_multi_index(tuple(columns[: len(shape)]), shape)
    order = wanted.argsort()
    places = order.take(wanted.searchsorted(found, sorter=order), mode="clip")
    columns = np.vstack([places, columns[len(shape) :]])
    weights = weights * (wanted[places] == found)
    return _tally(columns, weights, (len(wanted), *table_shape(cases.domain, child, others)))


def _counted(cases: Cases, child: int, parents: tuple[int, ...]) -> tuple[Ints, Floats]:
    """Return the codes (variable, row) and the weights of the rows that count for a family."""
    columns = cases.codes[:, [*parents, child]]
    kept = (columns != MISSING).all(axis=1)
    if cases.intervened is not None:
        kept &= ~cases.intervened[:, child]
    return columns[kept].T, cases.weights[kept]


def _tally(columns: Ints, weights: Floats, shape: tuple[int, ...]) -> Floats:
    counts = np.bincount(np.ravel_multi_index(tuple(columns), shape), weights, math.prod(shape))
    return counts.astype(np.float64, copy=False).reshape(shape)
