"""The evidence of families and graphs on complete cases, under any prior over tables."""

import math
from collections.abc import Sequence

import numpy as np

from bnpost.counting import count
from bnpost.records.cases import Cases
from bnpost.records.graph import Dag, Family
from bnpost.records.limits import MAX_PARENTS, MAX_TABLE_CELLS
from bnpost.records.priors import K2, NetworkPrior, TablePrior
from bnpost.scores.dense import pseudo_counts, table_evidence
from bnpost.support import parallel
from bnpost.support.arrays import Floats, Ints

# Word operations in one job: long enough to be worth a thread, short enough for Ctrl-C.
_JOB = 2e7


def padded(families: Sequence[Family]) -> tuple[Ints, Ints]:
    """Lay families out as their children, and rows of parents padded with −1."""
    width = max((len(each) for _, each in families), default=0)
    rows = [(*each, *(-1,) * (width - len(each))) for _, each in families]
    children = np.array([child for child, _ in families], dtype=np.int64)
    return children, np.array(rows, dtype=np.int64).reshape(len(families), width)


class Scorer:
    """Scores families, and remembers those asked for by name.

    Batches are arrays: `children`, and a row of `parents` for each, padded with −1.
    """

    def __init__(self, cases: Cases, prior: TablePrior) -> None:
        from bnpost.counting.bitsets import pack

        self.cases, self.prior = cases, prior
        self._packed = pack(cases)
        self._known: dict[Family, float] = {}

    def family(self, child: int, parents: tuple[int, ...]) -> float:
        """Return log P(the child's column | its parents' columns)."""
        return self.families([(child, parents)])[0]

    def families(self, families: Sequence[Family]) -> list[float]:
        """Score several families."""
        if new := [each for each in dict.fromkeys(families) if each not in self._known]:
            self._known.update(zip(new, self.batch(*padded(new)).tolist(), strict=True))
        return [self._known[each] for each in families]

    def dag(self, dag: Dag) -> float:
        """Return log P(D | S)."""
        return math.fsum(self.families(list(enumerate(dag.parents))))

    def batch(self, children: Ints, parents: Ints) -> Floats:
        """Score a batch of families."""
        if isinstance(self.prior, NetworkPrior):
            return np.array([self._dense(*each) for each in zip(children, parents, strict=True)])
        return self._sparse(children, parents, np.zeros(0, np.int64))[:, 0]

    def additions(self, children: Ints, parents: Ints) -> Floats:
        """Score each family with each variable as one more parent, indexed [family, variable].

        The score is −∞ for a variable of the family, and where the table is too large to hold.
        """
        cards = self._packed.cards
        cells = np.append(cards, 1.0)[parents].prod(axis=1) * cards[children]
        possible = np.outer(cells, np.append(cards, 1.0)) <= MAX_TABLE_CELLS
        possible[(parents >= 0).sum(axis=1) >= MAX_PARENTS] = False
        jobs = np.arange(len(children))
        possible[jobs, children] = possible[jobs[:, np.newaxis], parents] = False
        possible = possible[:, :-1]
        if not isinstance(self.prior, NetworkPrior):
            by_card = np.argsort(cards, kind="stable")
            return np.where(possible, self._sparse(children, parents, by_card)[:, :-1], -np.inf)
        scores = np.full(possible.shape, -np.inf)
        job, extra = np.nonzero(possible)
        scores[job, extra] = self.batch(children[job], np.column_stack([parents[job], extra]))
        return scores

    def _dense(self, child: int, row: Ints) -> float:
        family = int(child), tuple(sorted(row[row >= 0].tolist()))
        if family not in self._known:
            alphas = pseudo_counts(self.prior, self.cases.domain, *family)
            self._known[family] = table_evidence(count(self.cases, *family), alphas)
        return self._known[family]

    def _sparse(self, children: Ints, parents: Ints, by_card: Ints) -> Floats:
        from bnpost.scores.sparse import score

        ess = 0.0 if isinstance(self.prior, K2) else self.prior.ess
        words, columns = self._packed.bits.shape
        step = max(1, int(_JOB / (16 * (words + 16) * (16 + (columns if len(by_card) else 0)))))
        children, parents = children.astype(np.int64), parents.astype(np.int64, order="C")
        jobs = [
            (self._packed, children[i : i + step], parents[i : i + step], ess, by_card)
            for i in range(0, max(len(children), 1), step)
        ]
        return np.concatenate(parallel.run_here(score, jobs))
