"""Graphs that state the same independences, and the edges that they agree on.

See Verma and Pearl (1990) for equivalence, and Meek (1995) for the rules that orient edges.
"""

import numpy as np

from bnpost.core.arrays import Bools
from bnpost.core.graph import Dag

_Pair = tuple[int, int]


def cpdag(dag: Dag, fixed: Bools | None = None) -> Bools:
    """Return the completed partly directed graph (CPDAG) of the graphs equivalent to `dag`.

    It is indexed [parent, child], and both directions are True for an edge that can point either
    way. Edges marked in `fixed` keep their direction, which may settle others.
    """
    matrix = dag.matrix()
    for first, second in _Pdag(dag, fixed).open_edges():
        matrix[first, second] = matrix[second, first] = True
    return matrix


def first_equivalent(dag: Dag, fixed: Bools | None = None) -> Dag:
    """Return the equivalent graph whose sorted edges come first."""
    graph = _Pdag(dag, fixed)
    for first, second in graph.open_edges():
        if second in graph.neighbours[first]:
            graph.orient(first, second)
            graph.close()
    return Dag(tuple(tuple(sorted(parents)) for parents in graph.parents))


class _Pdag:
    """A partly directed graph, closed under Meek's four rules."""

    def __init__(self, dag: Dag, fixed: Bools | None) -> None:
        self.adjacent = [set(parents) for parents in dag.parents]
        for parent, child in dag.edges:
            self.adjacent[parent].add(child)
        self.parents: list[set[int]] = [set() for _ in dag.parents]
        self.neighbours = [set(each) for each in self.adjacent]  # joined by an open edge
        kept = np.zeros((len(dag), len(dag)), dtype=bool) if fixed is None else fixed
        for parent, child in dag.edges:
            collider = set(dag.parents[child]) - self.adjacent[parent] - {parent}
            if collider or kept[parent, child]:
                self.orient(parent, child)
        self.close()

    def open_edges(self) -> list[_Pair]:
        return sorted((a, b) for a, each in enumerate(self.neighbours) for b in each if a < b)

    def orient(self, parent: int, child: int) -> None:
        self.neighbours[parent].remove(child)
        self.neighbours[child].remove(parent)
        self.parents[child].add(parent)

    def close(self) -> None:
        while forced := [
            edge for a, b in self.open_edges() for edge in ((a, b), (b, a)) if self._forced(*edge)
        ]:
            for edge in forced:
                self.orient(*edge)

    def _forced(self, a: int, b: int) -> bool:
        """Whether b → a would lead to a cycle or a new collider."""
        parents, adjacent = self.parents, self.adjacent
        between = self.neighbours[a] & parents[b]
        return bool(
            parents[a] - adjacent[b]
            or any(a in parents[c] for c in parents[b])
            or any(between - adjacent[c] - {c} for c in between)
            or any(
                (parents[c] & self.neighbours[a]) - adjacent[b] for c in parents[b] & adjacent[a]
            )
        )
