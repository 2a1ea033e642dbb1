"""Draw a DAG given one completion of the cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnpost.learning import exact
from bnpost.learning.exact.table import masks_of, weigh
from bnpost.records.cases import Cases
from bnpost.records.graph import Dag
from bnpost.records.priors import TablePrior
from bnpost.records.space import Space
from bnpost.support.arrays import Floats


class Odds(NamedTuple):
    """The exact posterior over DAGs given one completion."""

    table: Floats  # as from `exact.family_table`
    log_total: float
    edges: Floats


def mean_probabilities(odds: Sequence[Odds], dags: Sequence[Dag]) -> Floats:
    """Return each DAG's probability given a completion, averaged over the completions."""
    masks = masks_of(dags)
    each = (np.exp(weigh(table, masks) - total) for table, total, _ in odds)
    return sum(each, np.zeros(len(dags))) / len(odds)


@dataclass(frozen=True, eq=False)
class Exactly:
    """Draws from all allowed DAGs, whatever the last one was."""

    prior: TablePrior
    space: Space
    seconds: float
    notes: tuple[str, ...] = ()

    def draw(self, filled: Cases, dag: Dag, rng: np.random.Generator) -> tuple[Dag, Odds | None]:
        """Return the next DAG, and the distribution that it came from."""
        table = exact.family_table(filled, self.prior, self.space)
        sums = exact.Sums(table)
        return sums.draw(1, rng)[0], Odds(table, sums.log_total, sums.edges())


Redraw = Exactly


def redraw_for(filled: Cases, prior: TablePrior, space: Space, start: Dag, seed: int) -> Redraw:
    """Choose how to draw DAGs, by the size of the problem."""
    return Exactly(prior, space, 1e-3)
