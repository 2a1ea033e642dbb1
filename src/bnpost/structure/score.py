"""Decomposable scores: a family's log marginal likelihood, and its share of the structure prior."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from bnpost.core import budgets
from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Cases
from bnpost.core.graph import Dag, Family, padded
from bnpost.core.knowledge import DagPrior

QUICK = (
    "Structures were weighed by a quick score in closed form, which full fits corrected for the "
    "likely links."
)


class Score(ABC):
    """The log evidence of families on complete cases. Those asked for by name are remembered.

    Batches are arrays: `children`, and a row of `parents` for each, padded with −1.
    """

    def __init__(self, cases: Cases) -> None:
        self.cases = cases
        self._known: dict[Family, float] = {}

    @property
    def cards(self) -> tuple[int, ...]:
        """What each variable multiplies a table's size by; 1 where no table is held."""
        return (1,) * len(self.cases.domain)

    @property
    def row_weights(self) -> Floats:
        """The weights of the rows that scoring a family goes over, for estimates of its work."""
        return self.cases.weights

    def quick(self, space: DagPrior | None) -> "Score":
        """Return the score to explore with: itself, or a cheap one that stands in for it.

        With no `space` to be fitted to, a rougher one will do.
        """
        return self

    def seconds(self, family: Family) -> float:
        """Estimate what scoring a family still takes, if that is worth counting."""
        return 0.0

    @property
    def patience(self) -> float:
        """The estimated seconds up to which the exact posterior is chosen over a sampler."""
        return budgets.EXACT_POSTERIOR

    @property
    def most_kicks(self) -> float:
        """The most times that a search over orders perturbs an order, in one round."""
        return np.inf

    @property
    def climbing_patience(self) -> float:
        """The estimated seconds that a search gives to one pass of its closing hill climb."""
        return budgets.HILL_CLIMB_PASS

    @abstractmethod
    def batch(self, children: Ints, parents: Ints) -> Floats:
        """Return log P(child's column | parents' columns) for a batch of families."""

    @abstractmethod
    def additions(self, children: Ints, parents: Ints) -> Floats:
        """Score each family with each variable as one more parent, indexed [family, variable].

        The score is −∞ for a variable of the family, and for one that cannot be a parent.
        """

    @abstractmethod
    def add_all(self, table: Floats, space: DagPrior) -> None:
        """Add every allowed family's score to a table indexed [child, parent set].

        A parent set is a bit mask with the child's own bit squeezed out.
        """

    @abstractmethod
    def seconds_for_all(self, space: DagPrior) -> float:
        """Estimate what `add_all` takes on two cores, from the size of the problem alone."""

    def surcharge(self, children: Ints, parents: Ints) -> float:
        """Estimate what the neighbours of some families cost beyond the usual, in seconds."""
        return 0.0

    def family(self, child: int, parents: tuple[int, ...]) -> float:
        """Score one family."""
        return self.families([(child, parents)])[0]

    def families(self, families: Sequence[Family]) -> list[float]:
        """Score several families."""
        if new := [each for each in dict.fromkeys(families) if each not in self._known]:
            self._known.update(zip(new, self.batch(*padded(new)).tolist(), strict=True))
        return [self._known[each] for each in families]

    def dag(self, dag: Dag) -> float:
        """Return log P(D | S)."""
        return math.fsum(self.families(list(enumerate(dag.parents))))


class LocalScore:
    """Scores families under a structure prior. What the constraints bar scores −∞."""

    def __init__(self, scorer: Score, space: DagPrior) -> None:
        self.scorer, self.space = scorer, space
        # A last line of zeros lets the −1 that pads a row of parents index these.
        weights = np.where(space.allowed, space.edge_weights, -np.inf)
        self._edges = np.pad(weights, ((0, 1), (0, 0)))
        self._required = np.pad(space.required, ((0, 1), (0, 0)))
        self._needed = space.required.sum(axis=0)
        self._sizes = np.append(space.size_weights, -np.inf)
        self._sizes[space.max_parents + 1 :] = -np.inf
        self._cards = np.append(scorer.cards, 1.0)
        self._toggles: dict[Family, Floats] = {}

    def weights(self, children: Ints, parents: Ints) -> Floats:
        """Return the structure prior's share for a batch of families."""
        edges = parents, children[:, np.newaxis]
        total = self._edges[edges].sum(axis=1) + self._sizes[(parents >= 0).sum(axis=1)]
        return np.where(self._required[edges].sum(axis=1) == self._needed[children], total, -np.inf)

    def rows(self, parents: Ints) -> Floats:
        """Return the number of rows in each family's table; 1 where no table is held."""
        return np.asarray(self._cards[parents].prod(axis=1))

    def batch(self, children: Ints, parents: Ints) -> Floats:
        """Score a batch of families."""
        scores = self.weights(children, parents)
        allowed = np.isfinite(scores)
        scores[allowed] += self.scorer.batch(children[allowed], parents[allowed])
        return scores

    def additions(self, children: Ints, parents: Ints) -> Floats:
        """Score allowed families with one more parent, indexed [family, that parent]."""
        shared = self._edges[parents, children[:, np.newaxis]].sum(axis=1)
        shared += self._sizes[(parents >= 0).sum(axis=1) + 1]
        scores: Floats = shared[:, np.newaxis] + self._edges[:-1, children].T
        scores[np.outer(self.rows(parents), self._cards[:-1]) > self.space.max_rows] = -np.inf
        room = np.isfinite(scores).any(axis=1)
        scores[room] += self.scorer.additions(children[room], parents[room])
        return scores

    def dag(self, dag: Dag) -> float:
        """Return log P(D | S) + log P(S), up to a constant."""
        weights = self.weights(*padded(list(enumerate(dag.parents))))
        return self.scorer.dag(dag) + math.fsum(weights)

    def gains(self, dag: Dag) -> Floats:
        """Return what adding or removing each edge gains, cycles aside, indexed [parent, child]."""
        families = list(enumerate(dag.parents))
        if new := [family for family in families if family not in self._toggles]:
            children, parents = padded(new)
            scores = self.additions(children, parents)
            job, place = np.nonzero(parents >= 0)
            fewer = parents[job]
            fewer[np.arange(len(job)), place] = -1
            scores[job, parents[job, place]] = self.batch(children[job], fewer)
            scores -= self.batch(children, parents)[:, np.newaxis]
            self._toggles.update(zip(new, scores, strict=True))
        return np.column_stack([self._toggles[family] for family in families])


class ScatterScore(Score):
    """A score that is worked out from sums of products, and so is cheap."""

    @property
    def row_weights(self) -> Floats:
        """One row's: scoring never goes back to the cases."""
        return np.ones(1)

    @property
    def most_kicks(self) -> float:
        """Few: on a wide table the scores are cheap, and kicks would take nearly all the time."""
        return budgets.GAUSSIAN_KICKS

    @property
    def climbing_patience(self) -> float:
        """Little, since the search before it takes little."""
        return budgets.GAUSSIAN_HILL_CLIMB_PASS
