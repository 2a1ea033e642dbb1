"""Which tables a question needs, worked out for all members of a mixture at once."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnpost.core.arrays import Bools, Ints
from bnpost.core.graph import Family
from bnpost.inference.evidence import Evidence

LEFT_OUT = -1


class Graphs:
    """Members' graphs, as rows of family numbers in which LEFT_OUT marks a dropped table."""

    def __init__(self, families: Sequence[Family], size: int) -> None:
        self._size = size
        # Each family's variables, padded with a spare id. The spare last row serves LEFT_OUT.
        width = 1 + max(len(parents) for _, parents in families)
        padded = [(child, *parents, *[size] * width)[:width] for child, parents in families]
        self._scopes = np.array([*padded, [size] * width])

    def ancestors(self, members: Ints, variables: Iterable[int]) -> Bools:
        """Mark (member, variable) for these variables and all with a directed path to one."""
        return self._reach(members, variables, 1, ())[0]

    def pruned(self, members: Ints, targets: Iterable[int], evidence: Evidence) -> Ints:
        """Drop the tables that an intervention cuts, and the barren ones, which sum to one."""
        members = without(members, evidence.cut)
        needed = self.ancestors(members, [*targets, *evidence.seen, *evidence.soft])
        return np.where(needed, members, LEFT_OUT)

    def connected(self, members: Ints, targets: Iterable[int], seen: Collection[int]) -> Ints:
        """Keep the tables that unseen variables link to a target. The others are a constant."""
        return np.where(self._reach(members, targets, None, seen)[1], members, LEFT_OUT)

    def _reach(
        self, members: Ints, starts: Iterable[int], entries: int | None, blocked: Collection[int]
    ) -> tuple[Bools, Bools]:
        """Spread from some variables through tables. Mark the variables and the tables reached.

        A table is entered by its first `entries` variables, of which the child is the first, and
        leads to all of its variables that are not blocked.
        """
        reached = np.zeros((len(members), self._size + 1), dtype=bool)
        reached[:, list(starts)] = True
        linked = np.zeros(members.shape, dtype=bool)
        member, child = (members != LEFT_OUT).nonzero()
        scopes = self._scopes[members[member, child]]
        while (hit := reached[member[:, np.newaxis], scopes[:, :entries]].any(1)).any():
            linked[member[hit], child[hit]] = True
            reached[member[hit, np.newaxis], scopes[hit]] = True
            reached[:, [*blocked, -1]] = False
            member, child, scopes = member[~hit], child[~hit], scopes[~hit]
        return reached[:, :-1], linked

    def mention(self, members: Ints, variables: Iterable[int]) -> Bools:
        """Mark (member, child) for each table that has an axis for one of these variables."""
        marked = np.zeros(self._size + 1, dtype=bool)
        marked[list(variables)] = True
        found: Bools = marked[self._scopes].any(1)[members]
        return found


def without(members: Ints, variables: Iterable[int]) -> Ints:
    """Drop these variables' own tables."""
    members = members.copy()
    members[:, list(variables)] = LEFT_OUT
    return members


def classes(rows: NDArray[Any]) -> tuple[Ints, Ints]:
    """Return the place of one of each distinct row, and which of them each row equals."""
    order = np.lexsort(rows.T)
    ranked = rows[order]
    first = np.append(True, (ranked[1:] != ranked[:-1]).any(1))[: len(rows)]
    inverse = np.empty(len(rows), dtype=np.int64)
    inverse[order] = first.cumsum() - 1
    return order[first], inverse


def places(labels: Ints) -> list[tuple[int, Ints]]:
    """Return each distinct label, in order, with the places where it occurs."""
    if (labels == labels[0]).all():
        return [(int(labels[0]), np.arange(len(labels)))]
    order = labels.argsort(kind="stable")
    ranked = labels[order]
    starts = [0, *((ranked[1:] != ranked[:-1]).nonzero()[0] + 1).tolist()]
    ends = [*starts[1:], len(labels)]
    return [(int(ranked[a]), order[a:b]) for a, b in zip(starts, ends, strict=True)]
