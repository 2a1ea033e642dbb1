"""Draw cases from a network, each variable after its parents."""

import numpy as np

from bnpost.core.arrays import Codes, Floats, Ints
from bnpost.core.model import Model


def sample(model: Model, n: int, rng: np.random.Generator) -> Codes:
    """Return `n` cases, a column per variable."""
    codes = np.empty((len(model.domain), n), dtype=np.int16)
    for child in model.dag.order:
        table = model.tables[child]
        rows = np.zeros(n, dtype=np.int64)
        for parent in model.dag.parents[child]:
            rows = rows * model.domain.cards[parent] + codes[parent]
        codes[child] = choose(table.reshape(-1, table.shape[-1]), rows, rng)
    return np.ascontiguousarray(codes.T)


def choose(table: Floats, rows: Ints, rng: np.random.Generator) -> Ints:
    """Draw a state from each of these rows of a table. A state of probability zero never comes."""
    bounds = table.cumsum(1).T
    point = rng.random(len(rows)) * bounds[-1][rows]
    states = np.zeros(len(rows), dtype=np.int64)
    for bound in bounds[:-1]:
        states += point >= bound[rows]
    return states
