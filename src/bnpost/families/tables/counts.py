"""Counting cases: whole tables here, and the cells that occur in `bitsets`."""

import math
from collections.abc import Mapping

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Cases
from bnpost.core.domain import MISSING
from bnpost.core.limits import table_shape


def count(
    cases: Cases, child: int, parents: tuple[int, ...], settings: Mapping[int, Ints] | None = None
) -> Floats:
    """Count the rows in which a family is seen and no experiment set the child.

    The axes are (*parents, child). Given distinct `settings` of some parents, only those are
    counted, and the axes are (setting, *other parents, child).
    """
    given = tuple(settings or ())
    others = tuple(v for v in parents if v not in given)
    shape = table_shape(cases.domain, child, others)
    columns = cases.codes[:, [*given, *others, child]]
    kept = (columns != MISSING).all(axis=1)
    if cases.intervened is not None:
        kept &= ~cases.intervened[:, child]
    index, weights = tuple(columns[kept].T), cases.weights[kept]
    if settings:
        cards = [cases.domain.cards[v] for v in given]
        wanted = np.ravel_multi_index(tuple(settings.values()), cards)
        found = np.ravel_multi_index(index[: len(given)], cards)
        order = wanted.argsort()
        places = order.take(wanted.searchsorted(found, sorter=order), mode="clip")
        index, shape = (places, *index[len(given) :]), (len(wanted), *shape)
        weights = weights * (wanted[places] == found)
    counts = np.bincount(np.ravel_multi_index(index, shape), weights, math.prod(shape))
    return counts.astype(np.float64, copy=False).reshape(shape)
