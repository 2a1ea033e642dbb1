"""What a sampler is told about some table rows: their priors and their likelihood.

A row of k probabilities is cut into k − 1 sticks: stick j is the chance of state j given that the
state is none of the earlier ones. A Dirichlet prior is then a Beta prior on each stick, and the
likelihood of a case is a product of sticks and their complements. So rows of any length, from any
tables, make one flat vector.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnpost.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Sums:
    """The likelihood of the unseen parts of cases, each a sum of products of table cells.

    Cells are numbered along the rows, laid end to end. `terms[s]` has the axes (completion,
    factor) and holds cell numbers; sum s occurs `weights[s]` times.
    """

    terms: tuple[Ints, ...]
    weights: Floats


@dataclass(frozen=True, eq=False)
class Sticks:
    """The sticks of some rows. Axis 0 of `prior` and `counts` is (this state, a later state)."""

    sizes: tuple[int, ...]  # each row's number of states
    prior: Floats
    counts: Floats
    sums: Sums | None = None
    cut_at: Ints | None = None  # each cell's place in the order of cutting, if that is not its own

    @classmethod
    def of(
        cls, alphas: Sequence[Floats], counts: Sequence[Floats], sums: Sums | None = None
    ) -> "Sticks":
        """Cut rows, given each one's Dirichlet prior and its counts."""
        sizes = tuple(len(row) for row in alphas)
        if sums is not None:
            return cls(sizes, _cut(alphas), _cut(counts), sums)
        # A stick with no cases on either side and a tiny prior has a cusp, on which NUTS is slow.
        # With the fullest state last, only rows that have no cases at all have such sticks.
        order = np.lexsort([np.concatenate(counts), np.repeat(np.arange(len(sizes)), sizes)])
        prior, seen = (
            _cut(np.split(np.concatenate(rows)[order], np.cumsum(sizes)[:-1]))
            for rows in (alphas, counts)
        )
        return cls(sizes, prior, seen, cut_at=order.argsort())

    def __len__(self) -> int:
        return int(self.prior.shape[1])

    def log_cells(self, log_odds: Floats) -> Floats:
        """Turn the sticks' log odds into the cells' log probabilities, along the last axis."""
        ends = np.cumsum([size - 1 for size in self.sizes])
        rows = []
        for odds in np.split(log_odds, ends[:-1], axis=-1):
            row = np.zeros((*odds.shape[:-1], odds.shape[-1] + 1))
            row[..., :-1] -= np.logaddexp(0, -odds)
            row[..., 1:] -= np.logaddexp(0, odds).cumsum(axis=-1)
            rows.append(row)
        cells = np.concatenate(rows, axis=-1)
        return cells if self.cut_at is None else cells[..., self.cut_at]


def _cut(rows: Sequence[Floats]) -> Floats:
    return np.hstack([[row[:-1], row[:0:-1].cumsum()[::-1]] for row in rows]).astype(np.float64)
