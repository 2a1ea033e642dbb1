"""Directed acyclic graphs over variable ids."""

import graphlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnpost.core.arrays import Bools, Ints
from bnpost.core.errors import BnpostError

Family = tuple[int, tuple[int, ...]]
"""A child and its parents, in the order of its table's axes."""


@dataclass(frozen=True)
class Dag:
    """Each variable's parents. They are sorted, except that a Network keeps its author's order."""

    parents: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, size: int, edges: Iterable[tuple[int, int]]) -> "Dag":
        """Build the graph on `size` variables from (parent, child) pairs."""
        parents: list[set[int]] = [set() for _ in range(size)]
        for parent, child in edges:
            parents[child].add(int(parent))
        return cls(tuple(tuple(sorted(each)) for each in parents))

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def edges(self) -> tuple[tuple[int, int], ...]:
        """The (parent, child) pairs, sorted. Ids follow names, so this also breaks ties."""
        return tuple(sorted((p, child) for child, each in enumerate(self.parents) for p in each))

    @cached_property
    def order(self) -> tuple[int, ...]:
        """The variables, each after its parents."""
        sorter = graphlib.TopologicalSorter(dict.fromkeys(range(len(self)), ()))
        for parent, child in self.edges:
            sorter.add(child, parent)
        return tuple(sorter.static_order())

    def ancestors(self, variables: Iterable[int]) -> set[int]:
        """Return these variables and all that have a directed path to one of them."""
        found = set(variables)
        waiting = list(found)
        while waiting:
            fresh = set(self.parents[waiting.pop()]) - found
            found |= fresh
            waiting.extend(fresh)
        return found

    def matrix(self) -> Bools:
        """Return the adjacency matrix: the row is the parent, the column the child."""
        matrix = np.zeros((len(self), len(self)), dtype=bool)
        for child, parents in enumerate(self.parents):
            matrix[list(parents), child] = True
        return matrix


def paths(edges: Bools) -> Bools:
    """Mark the directed paths in adjacency matrices, indexed [..., from, to]."""
    # All pairs in thousands of graphs at once; `Dag.ancestors` is the walk from a few variables.
    while not np.array_equal(longer := edges | chained(edges, edges), edges):
        edges = longer
    return edges


def chained(first: Bools, second: Bools) -> Bools:
    """Multiply Boolean matrices. As floats, because NumPy would do it without BLAS."""
    return np.asarray(first.astype(np.float32) @ second.astype(np.float32) > 0)


def padded(families: Sequence[Family]) -> tuple[Ints, Ints]:
    """Lay families out as their children, and rows of parents padded with −1."""
    width = max((len(each) for _, each in families), default=0)
    rows = [(*each, *(-1,) * (width - len(each))) for _, each in families]
    children = np.array([child for child, _ in families], dtype=np.int64)
    return children, np.array(rows, dtype=np.int64).reshape(len(families), width)


def members_of(mask: int) -> tuple[int, ...]:
    """Return the variables in a bit mask."""
    return tuple(v for v in range(mask.bit_length()) if mask >> v & 1)


def refuse_cycle(dag: Dag, names: Sequence[str], what: str = "The structure") -> Dag:
    """Return the graph, or spell out a cycle in it."""
    try:
        _ = dag.order
    except graphlib.CycleError as error:
        cycle = " → ".join(names[i] for i in error.args[1])
        raise BnpostError(f"{what} has a cycle: {cycle}.") from None
    return dag
