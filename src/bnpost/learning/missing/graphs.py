"""The graphs that are tried when cells are missing."""

import graphlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from bnpost.records.domain import Domain
from bnpost.records.graph import Dag
from bnpost.records.space import Space

# Every table is held whole and drawn again and again. This many cells are cheap, and this many
# are borne for the sake of three parents.
_CHEAP_CELLS, _MOST_CELLS = 2**16, 2**20

Pair = tuple[int, int]


def capped(space: Space, domain: Domain, start: Dag) -> Space:
    """Limit the number of parents so that no table can be large, but let `start` stand."""
    cells = np.cumprod(sorted(map(float, domain.cards), reverse=True)[:25])[1:]
    cap = max((cells <= _CHEAP_CELLS).sum(), (cells[:3] <= _MOST_CELLS).sum())
    return replace(space, max_parents=min(space.max_parents, max(int(cap), most_parents(start))))


def most_parents(dag: Dag) -> int:
    """Return the size of the largest set of parents."""
    return max(map(len, dag.parents))


def cap_note(cap: int) -> str:
    """Name a limit on parents that the user did not ask for."""
    return (
        f"With missing cells, the limit on parents was set to {cap}, to keep the tables and the "
        "sums over those cells small."
    )


def rejoined(dag: Dag, ways: Mapping[Pair, int], space: Space) -> Dag | None:
    """Join each pair (a, b) anew: 0 is not at all, 1 is a → b, 2 is b → a. None if not allowed."""
    parents = list(dag.parents)
    for (a, b), way in ways.items():
        for parent, child, joined in ((a, b, way == 1), (b, a, way == 2)):
            others = set(parents[child]) - {parent}
            parents[child] = tuple(sorted(others | {parent} if joined else others))
    changed = (v for pair in ways for v in pair if parents[v] != dag.parents[v])
    if any(space.family_weight(v, parents[v]) == -np.inf for v in changed):
        return None
    graph = Dag(tuple(parents))
    try:
        _ = graph.order
    except graphlib.CycleError:
        return None
    return graph


def neighbours(dag: Dag, space: Space) -> Iterator[Dag]:
    """Yield the allowed graphs that have one edge added, removed or reversed."""
    for pair, way in itertools.product(itertools.combinations(range(len(dag)), 2), range(3)):
        if (graph := rejoined(dag, {pair: way}, space)) and graph != dag:
            yield graph
