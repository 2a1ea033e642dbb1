"""Counting cases: whole tables here, and the cells that occur in `bitsets`."""

import math

import numpy as np

from bnpost.records.cases import Cases
from bnpost.records.domain import MISSING
from bnpost.records.limits import table_shape
from bnpost.support.arrays import Floats


def count(cases: Cases, child: int, parents: tuple[int, ...]) -> Floats:
    """Count the rows in which a family is seen and no experiment set the child."""
    shape = table_shape(cases.domain, child, parents)
    columns = cases.codes[:, [*parents, child]]
    kept = (columns != MISSING).all(axis=1)
    if cases.intervened is not None:
        kept &= ~cases.intervened[:, child]
    cells = np.ravel_multi_index(tuple(columns[kept].T), shape)
    counts = np.bincount(cells, cases.weights[kept], math.prod(shape))
    return counts.astype(np.float64, copy=False).reshape(shape)
