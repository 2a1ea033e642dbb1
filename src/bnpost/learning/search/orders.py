"""Search over orders, scoring parent sets only where the search leans on them.

Rounds alternate. Walkers improve their orders on the pool as it is, and count which sets they
take on the way. Then the pool is widened around the sets taken most.
"""

import os
import time

import numpy as np

from bnpost.learning.pool import Pool
from bnpost.learning.ranking import tolerance
from bnpost.records.graph import Dag
from bnpost.support import parallel, progress
from bnpost.support.arrays import Floats, Ints

_KICKS = int(os.environ.get("KICKS", 4))  # per variable, walker and round
_WIDENED = float(os.environ.get("WID", 2))  # per variable and round
_ADDITIONS = int(os.environ.get("ADD", 12))
_PATIENCE = int(os.environ.get("PAT", 8))  # rounds without a better graph


def explore(pool: Pool, start: Dag, *, walkers: int, seed: int, deadline: float) -> list[Dag]:
    """Return each walker's graph, best first. The first walker sets out from `start`."""
    rng = np.random.default_rng(seed)
    pool.include(start)
    required = pool.local.space.least()
    orders = [shuffled(required if i else start, rng) for i in range(walkers)]
    best, idle, settled = -np.inf, 0, False
    with progress.task("Searching") as advance:
        while True:
            kicks = _KICKS * pool.size if settled else 0
            jobs = [(pool.sets(), order, kicks, int(rng.integers(2**63))) for order in orders]
            orders, choices, visits = map(
                list, zip(*parallel.run(_walk, jobs, brief=True), strict=True)
            )
            scores = np.array([pool.scores[choice].sum() for choice in choices])
            taken = np.unique(choices)
            grown = pool.widened[taken].all()
            settled |= pool.widened[taken].mean() > 0.8
            idle = idle + 1 if scores.max() <= best + tolerance(best) < np.inf else 0
            best = max(best, scores.max())
            if os.environ.get("V"):
                print(
                    round(time.process_time(), 3),
                    scores.round(1),
                    len(pool),
                    pool.widened.sum(),
                    (~pool.widened & (sum(visits) > 0)).sum(),
                )
            if (idle >= _PATIENCE and grown) or time.monotonic() >= deadline:
                return [pool.dag(choices[i]) for i in np.argsort(-scores, kind="stable")]
            wanted = _wanted(pool, taken, np.sum(visits, axis=0), settled)
            pool.widen(wanted, margin=0.0, most=_ADDITIONS)
            advance(1)


def shuffled(dag: Dag, rng: np.random.Generator) -> Ints:
    """Return a random order in which each variable follows its parents."""
    heights = rng.random(len(dag))
    for child in dag.order:
        for parent in dag.parents[child]:
            heights[child] = max(heights[child], heights[parent] + 1e-9)
    return np.argsort(heights)


def _walk(sets: object, order: Ints, kicks: int, seed: int) -> tuple[Ints, Ints, Floats]:
    from bnpost.learning.search.moves import improve

    return improve(sets, order, kicks, np.random.default_rng(seed))


def _wanted(pool: Pool, taken: Ints, visits: Floats, settled: bool) -> Ints:
    """Choose the sets to widen: those in the walkers' graphs, then those taken most on the way."""
    if settled:
        visits[pool.subsets(taken)] += 2
    visits[taken] = np.inf
    waiting = np.flatnonzero((visits > 0) & ~pool.widened)
    most = max(int(_WIDENED * pool.size) * settled, int((~pool.widened[taken]).sum()))
    return waiting[np.argsort(-visits[waiting], kind="stable")[:most]]
