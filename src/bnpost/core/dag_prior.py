"""The graphs that may be learned and their prior weights, by id."""

from dataclasses import dataclass

import numpy as np

from bnpost.core.arrays import Bools, Floats
from bnpost.core.graph import Dag


@dataclass(frozen=True, eq=False)
class DagPrior:
    """Constraints and a structure prior as arrays. Matrices are indexed [parent, child].

    Up to a constant, log P(S) is the sum of `edge_weights` over the edges, plus the sum of
    `size_weights[number of parents]` over the variables.
    """

    allowed: Bools  # False on the diagonal; True wherever `required` is
    required: Bools
    max_parents: int
    edge_weights: Floats
    size_weights: Floats  # one for each of 0 to n parents
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # the notes that a learner also warns of
    # A search adds no parent that would give a table more rows than this.
    max_rows: float = np.inf

    @classmethod
    def free(cls, size: int) -> "DagPrior":
        """All DAGs on `size` variables, equally likely."""
        same = np.eye(size, dtype=bool)
        return cls(~same, same & False, size - 1, np.zeros((size, size)), np.zeros(size + 1))

    def __len__(self) -> int:
        return len(self.allowed)

    def least(self) -> Dag:
        """Return the graph of the required edges alone."""
        return Dag.of(len(self), ((a, b) for a, b in np.argwhere(self.required).tolist()))

    def family_weight(self, child: int, parents: tuple[int, ...]) -> float:
        """Return a family's share of log P(S), or −∞ if the constraints bar it."""
        chosen = list(parents)
        if (
            len(chosen) > self.max_parents
            or not self.allowed[chosen, child].all()
            or self.required[chosen, child].sum() < self.required[:, child].sum()
        ):
            return -np.inf
        return float(self.edge_weights[chosen, child].sum() + self.size_weights[len(chosen)])

    def weight(self, dag: Dag) -> float:
        """Return log P(S) up to a constant, or −∞ if the constraints bar it."""
        return sum(self.family_weight(*family) for family in enumerate(dag.parents))
