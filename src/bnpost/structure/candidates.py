"""Candidate parent sets, scored, and widened by the neighbours of those that are in use.

As in the sparse candidate method of Friedman, Nachman and Pe'er (1999), the cases pick them.
"""

from typing import NamedTuple

import numpy as np

from bnpost.core import budgets
from bnpost.core.arrays import Codes, Floats, Ints, Words
from bnpost.core.graph import Dag, Family, padded
from bnpost.structure.score import LocalScore


class ParentSets(NamedTuple):
    """Candidates as kernels see them. Variable v has those from `start[v]` to `start[v + 1]`."""

    start: Ints
    scores: Floats  # `CandidateParentSets` keeps them falling, within each variable
    parents: Codes  # a row per set: falling ids, then at least one −1


class CandidateParentSets:
    """The families scored so far. Adding to it renumbers them; `keys` name them for good."""

    def __init__(self, local: LocalScore) -> None:
        self.local, self.size = local, len(local.space)
        # A family's key is the sum of a random number for its child and one for each parent.
        tags = np.random.default_rng(0).integers(2**64, size=(2, self.size + 1), dtype=np.uint64)
        tags[:, -1] = 0
        self._child_tags, self._parent_tags = tags
        self.keys: Words = np.zeros(0, np.uint64)
        self.children: Ints = np.zeros(0, np.int64)
        self.parents: Codes = np.full((0, 1), -1, np.int16)
        self.scores: Floats = np.zeros(0)
        self.widened = np.zeros(0, bool)
        self.usage: Floats = np.zeros(0)  # how much each is in use, or is likely to be
        self.work = 0.0  # seconds spent so far, by formula
        self._by_key: Ints = np.zeros(0, np.int64)
        self._sorted_keys = self.keys
        self.include(local.space.least())

    def __len__(self) -> int:
        return len(self.keys)

    def sets(self) -> ParentSets:
        """Return the arrays that kernels work on."""
        return ParentSets(
            np.searchsorted(self.children, np.arange(self.size + 1)), self.scores, self.parents
        )

    def family(self, index: int) -> Family:
        """Return one family, with its parents sorted."""
        row = self.parents[index].tolist()
        return int(self.children[index]), tuple(reversed(row[: row.index(-1)]))

    def dag(self, choice: Ints) -> Dag:
        """Return the graph that gives each variable the family chosen for it."""
        return Dag(tuple(self.family(index)[1] for index in choice))

    def locate(self, keys: Words) -> Ints:
        """Return the present numbers of families, or −1 for those that are not here."""
        if not len(self):
            return np.full(keys.shape, -1)
        places = np.searchsorted(self._sorted_keys, keys)
        found = self._by_key[np.minimum(places, len(self) - 1)]
        return np.where(self.keys[found] == keys, found, -1)

    def choice(self, dag: Dag) -> Ints:
        """Undo `dag`. A family that is not here gets −1."""
        return self.locate(self._keys(*padded(list(enumerate(dag.parents)))))

    def scoring_work(self, indices: Ints, columns: int) -> Floats:
        """Return the seconds to count each family's cells against so many states, by formula."""
        weights = self.local.scorer.row_weights
        cells = self.local.rows(np.column_stack([self.parents[indices], self.children[indices]]))
        words = len(weights) / 64 + len(np.unique(weights))
        members = 1 + (self.parents[indices] >= 0).sum(axis=1)
        return budgets.bitset_scoring(cells, members, len(weights), words, columns)

    def include(self, dag: Dag) -> Words:
        """Add the families of an allowed graph, and return their keys."""
        children, parents = padded(list(enumerate(dag.parents)))
        self._merge(children, parents, np.full(len(children), np.nan), np.full(len(children), -1))
        return self._keys(children, parents)

    def widen(self, indices: Ints, *, margin: float, most: int) -> None:
        """Add these families' neighbours: each parent less, and the `most` best parents more.

        An added parent may cost up to `margin` in score.
        """
        if not len(indices):
            return
        children, parents = self.children[indices], self.parents[indices].astype(np.int64)
        self.widened[indices] = True
        scores = self.local.additions(children, parents)
        self.work += self.scoring_work(indices, sum(self.local.scorer.cards)).sum()
        self.work += self.local.scorer.surcharge(children, parents)
        self.work += budgets.widening(scores.size, len(self))
        floor = self.scores[indices] - margin
        if most < self.size:
            floor = np.maximum(floor, np.partition(scores, -most - 1, axis=1)[:, -most - 1] - 1e-9)
        job, extra = np.nonzero(scores > floor[:, np.newaxis])
        more = parents[job]
        more[:, -1] = extra
        # A set that a subset beats by the margin is of no use, wherever it came from.
        rivals = self.locate(self._keys(children[job], more)[:, None] - self._parent_tags[more])
        best = np.where((rivals >= 0) & (more >= 0), self.scores[rivals], -np.inf).max(axis=1)
        useful = scores[job, extra] > best - margin + 1e-9
        job, extra, more = job[useful], extra[useful], more[useful]
        origin, fewer = self._subsets(indices)
        self._merge(
            np.concatenate([children[job], children[origin]]),
            np.concatenate([more, fewer]),
            np.concatenate([scores[job, extra], np.full(len(fewer), np.nan)]),
            indices[np.concatenate([job, origin])],
        )

    def subsets(self, indices: Ints) -> Ints:
        """Return the families here that have one parent less than one of these."""
        origin, fewer = self._subsets(indices)
        found = self.locate(self._keys(self.children[indices][origin], fewer))
        return found[found >= 0]

    def _subsets(self, indices: Ints) -> tuple[Ints, Ints]:
        origin, place = np.nonzero(self.parents[indices] >= 0)
        fewer = self.parents[indices[origin]].astype(np.int64)
        fewer[np.arange(len(origin)), place] = -1
        return origin, fewer

    def _keys(self, children: Ints, parents: Ints) -> Words:
        keys: Words = self._child_tags[children] + self._parent_tags[parents].sum(axis=1)
        return keys

    def _merge(self, children: Ints, parents: Ints, scores: Floats, origins: Ints) -> None:
        """Take in families, scoring those whose score is NaN. Each has a neighbour here, or −1."""
        keys, first = np.unique(self._keys(children, parents), return_index=True)
        new = self.locate(keys) < 0
        keys, children, scores = keys[new], children[first[new]], scores[first[new]]
        parents = -np.sort(-parents[first[new]], axis=1)
        unscored = np.isnan(scores)
        scores[unscored] = self.local.batch(children[unscored], parents[unscored])
        kept = np.isfinite(scores)
        origins = origins[first[new]][kept]
        odds = np.exp(np.minimum(scores[kept] - np.append(self.scores, -np.inf)[origins], 0))
        usage = np.concatenate([self.usage, np.append(self.usage, 1.0)[origins] * odds])
        used = int((parents[kept] >= 0).any(axis=0).sum())
        rows = np.full((len(self) + kept.sum(), max(self.parents.shape[1], used + 1)), -1, np.int16)
        rows[: len(self), : self.parents.shape[1]] = self.parents
        rows[len(self) :, :used] = parents[kept, :used]
        children = np.concatenate([self.children, children[kept]])
        scores = np.concatenate([self.scores, scores[kept]])
        # Both sorts are stable and meet long sorted runs, so they take about linear time.
        order = np.argsort(children - 1j * scores, kind="stable")
        keys = np.concatenate([self.keys, keys[kept]])
        by_key = np.concatenate([self._by_key, np.arange(len(self), len(keys))])
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        self._by_key = places[by_key[np.argsort(keys[by_key], kind="stable")]]
        self.widened = np.concatenate([self.widened, np.zeros(kept.sum(), bool)])[order]
        self.keys, self.children, self.usage = keys[order], children[order], usage[order]
        self.scores, self.parents = scores[order], rows[order]
        self._sorted_keys = self.keys[self._by_key]
