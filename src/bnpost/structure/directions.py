"""Give each link of a drawn DAG only as much direction as the independences behind it have.

A score that is not score equivalent lets the shape of a curve choose between X → Y and Y → X, which
has no causal meaning. So the links of each drawn graph are turned at random. A turn that keeps the
graph in its I-equivalence class is free (Chickering, 1995). Any other makes or breaks a collider
a → b ← c, and so contradicts an independence of a and c.

In a real table that independence is only a small dependence (Uhler, Raskutti, Bühlmann and Yu,
2013). If the two links have the strengths r and s, the other reading needs a link of about r s
between a and c, to cancel them. Small links are taken to follow Student's t with two degrees of
freedom and a scale τ that grows with the table's density, so that coincidence has the odds

    (1 + (r s)² / (τ² + 1 / n)) ** −3/2.
"""

import math
from dataclasses import replace

import numpy as np

from bnpost.core.arrays import Bools, Floats, Ints
from bnpost.core.compiled import kernel, leaf
from bnpost.core.graph import Dag
from bnpost.core.knowledge import DagPrior
from bnpost.core.mixture import Mixture
from bnpost.structure.learned import Learned

_DRAWS, _FEWEST = 400, 64
_DENSE = 1e7  # draws × edges × variables, past which there are fewer draws
_STEPS = 3e7  # in all, counted as edges × variables
# τ for each neighbour that a variable has on average beyond those in a chain of three.
# `benchmarks/effects.py FOLDER --only arrows` shows what it gives.
_SMALL, _SPARSE = 0.08, 4 / 3


def spread(
    learned: Learned,
    space: DagPrior,
    fixed: Bools,
    strengths: Floats,
    cases: float,
    rng: np.random.Generator,
) -> Learned:
    """Add the mixture for causal questions, and divide each link's probability as it does.

    `strengths` are the partial correlations of the links, in a symmetric matrix.
    """
    size, dags, links = len(space), [], learned.edges + learned.edges.T
    shares, degree = np.zeros((size, size)), (links > 0.5).sum() / size
    small = (_SMALL * max(degree - _SPARSE, 0.2)) ** 2 + 1 / max(cases, 1)
    sizes = strengths**2 / small**0.5
    weights = np.nan_to_num(space.edge_weights).clip(-300, 300)
    odds = np.exp(weights - weights.T)
    draws = int(np.clip(_DENSE / max(size * links.sum() / 2, 1), _FEWEST, _DRAWS))
    for member in learned.mixture.evenly(draws).tolist():
        edges = np.array(learned.mixture.dag(member).edges, dtype=np.int64).reshape(-1, 2)
        sweeps = int(min(30 + 2 * size**2, 30 + _STEPS / _DRAWS / size / max(len(edges), 1)))
        _walk(edges, fixed, odds, sizes, sweeps, rng, shares)
        dags.append(Dag.of(size, ((a, b) for a, b in edges.tolist())))
    # A link that was never drawn is divided by the constraints alone.
    shares += 1e-9 * np.where(fixed, learned.edges, 0.5) * space.allowed
    direction = shares / np.maximum(shares + shares.T, 1e-300)
    return replace(
        learned, causal=Mixture.of(dags).merged(), edges=np.minimum(links * direction, 1.0)
    )


@leaf
def _is_above(matrix: Bools, top: int, bottom: int, seen: Bools, waiting: Ints) -> bool:
    """Whether a directed path leads down from one variable to another. Rows are children."""
    for v in range(len(seen)):
        seen[v] = False
    waiting[0], count = bottom, 1
    while count:
        count -= 1
        child = waiting[count]
        for v in range(len(seen)):
            if matrix[child, v] and not seen[v]:
                if v == top:
                    return True
                seen[v], waiting[count], count = True, v, count + 1
    return False


@leaf
def _surprise(now: Bools, drawn: Bools, sizes: Floats, end: int, middle: int) -> float:
    """Return the odds, to the power 2/3, against the colliders of an edge into `middle`."""
    total = 1.0
    for v in range(len(now)):
        if now[middle, v] and v != end and not (now[v, end] or now[end, v]):
            odds = 1 + sizes[middle, v] * sizes[middle, end]
            total *= 1 / odds if drawn[middle, v] and drawn[middle, end] else odds
    return total


@kernel
def _walk(
    edges: Ints,
    fixed: Bools,
    odds: Floats,
    sizes: Floats,
    sweeps: int,
    rng: np.random.Generator,
    time: Floats,
) -> None:
    """Turn edges in place by Gibbs sampling, and add the time that each spends each way."""
    size = len(fixed)
    now, seen, waiting = np.zeros((size, size), np.bool_), fixed[0].copy(), np.zeros(size, np.int64)
    for i in range(len(edges)):
        now[edges[i, 1], edges[i, 0]] = True
    drawn = now.copy()
    for sweep in range(sweeps):
        for i in range(len(edges)):
            parent, child = edges[i, 0], edges[i, 1]
            if not fixed[parent, child]:
                ratio = _surprise(now, drawn, sizes, child, parent)
                ratio /= _surprise(now, drawn, sizes, parent, child)
                if rng.random() * (1 + odds[parent, child] * ratio * math.sqrt(ratio)) < 1:
                    now[child, parent] = False
                    if not _is_above(now, parent, child, seen, waiting):
                        parent, child = child, parent
                    now[child, parent], edges[i, 0], edges[i, 1] = True, parent, child
            if 2 * sweep >= sweeps:
                time[parent, child] += 1 / (sweeps // 2)
