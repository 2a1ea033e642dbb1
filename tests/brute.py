"""Small random problems, and slow answers that share no code with the library."""

import itertools
import math
from collections import Counter
from functools import cache

import numpy as np
import pandas as pd


def random_network(seed, size=4, most_states=3, density=0.5, zeros=0.0, alpha=1.0):
    """Return the arguments of a Network, with names and parents in no particular order."""
    rng = np.random.default_rng(seed)
    names = [f"V{i}" for i in rng.permutation(size)]
    states = {v: [f"s{k}" for k in range(rng.integers(2, most_states + 1))] for v in names}
    parents, tables = {}, {}
    for place, name in enumerate(names):
        parents[name] = [names[i] for i in rng.permutation(place) if rng.random() < density]
        rows = tuple(len(states[parent]) for parent in parents[name])
        table = rng.dirichlet(np.full(len(states[name]), alpha), rows)
        table[(rng.random(table.shape) < zeros) & (table < table.max(-1, keepdims=True))] = 0
        tables[name] = table / table.sum(-1, keepdims=True)
    return {"states": states, "parents": parents, "tables": tables}


def joint(states, parents, tables):
    """Return the whole joint distribution, an axis per variable in the order of `states`."""
    axis = {name: i for i, name in enumerate(states)}
    operands = []
    for name in states:
        operands += [tables[name], [axis[v] for v in (*parents.get(name, ()), name)]]
    return np.einsum(*operands, list(range(len(states))))


def random_frame(seed, rows, **options):
    """Return cases drawn from a random network, as categorical columns."""
    spec = random_network(seed, **options)
    rng = np.random.default_rng([seed, rows])
    codes = {}
    for name, table in spec["tables"].items():
        row = table[tuple(codes[parent] for parent in spec["parents"][name])]
        codes[name] = (rng.random((rows, 1)) > row.cumsum(-1)[..., :-1]).sum(-1)
    return pd.DataFrame({v: pd.Categorical.from_codes(codes[v], spec["states"][v]) for v in codes})


@cache
def all_dags(names):
    """Return every DAG on a tuple of names, as sorted tuples of (parent, child) pairs."""
    found = set()
    for order in itertools.permutations(names):
        forward = list(itertools.combinations(order, 2))
        for mask in itertools.product([False, True], repeat=len(forward)):
            found.add(tuple(sorted(itertools.compress(forward, mask))))
    return sorted(found)


def sequential_evidence(frame, edges, ess=1.0):
    """Return log P(D | S) as a product of predictions. BDeu(ess), or K2 if `ess` is None."""
    total = 0.0
    for child in frame:
        parents = [parent for parent, each in edges if each == child]
        states = len(frame[child].cat.categories)
        rows = math.prod(len(frame[parent].cat.categories) for parent in parents)
        alpha = 1.0 if ess is None else ess / (rows * states)
        cells, margins = Counter(), Counter()
        for cell in zip(*(frame[v] for v in (*parents, child)), strict=True):
            total += math.log((cells[cell] + alpha) / (margins[cell[:-1]] + states * alpha))
            cells[cell] += 1
            margins[cell[:-1]] += 1
    return total
