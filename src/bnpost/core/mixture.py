"""Many networks at once, with the families that they share stored once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bnpost.core.arrays import Codes, Floats, Ints, occurring
from bnpost.core.graph import Dag, Family
from bnpost.core.model import Model


@dataclass(frozen=True, eq=False)
class Mixture:
    """Weighted members, each a DAG with the counts that its tables were learned from.

    Member k gives variable i the family `families[members[k, i]]`. With missing cells a member
    is a DAG and one completion of the cases, so a family has several versions of its counts:
    `counts[f]` has the axes (version, *parents, child), and member k uses `versions[k, i]`.
    """

    families: tuple[Family, ...]
    members: Ints
    weights: Floats  # they sum to 1
    versions: Ints
    # None: each family has one version, which is counted from the complete cases when needed.
    counts: tuple[Floats, ...] | None = None

    @classmethod
    def of(cls, dags: Sequence[Dag], weights: Floats | None = None) -> "Mixture":
        """Gather DAGs, equally likely unless `weights` says otherwise."""
        ids: dict[Family, int] = {}
        members = np.array(
            [[ids.setdefault(each, len(ids)) for each in enumerate(dag.parents)] for dag in dags],
            dtype=np.int64,
        )
        shares = np.ones(len(dags)) if weights is None else weights
        return cls(tuple(ids), members, shares / shares.sum(), np.zeros_like(members))

    def __len__(self) -> int:
        return len(self.weights)

    def dag(self, member: int) -> Dag:
        """Return one member's graph."""
        return Dag(tuple(self.families[f][1] for f in self.members[member]))

    def evenly(self, count: int) -> Ints:
        """Pick members in proportion to their weights, at even steps and with no randomness."""
        return self.weights.cumsum()[:-1].searchsorted((np.arange(count) + 0.5) / count)

    def merged(self) -> "Mixture":
        """Gather the members that have the same graph. They must have no counts."""
        members, which = np.unique(self.members, axis=0, return_inverse=True)
        weights = np.bincount(which.ravel(), self.weights).astype(np.float64)
        return Mixture(self.families, members, weights, np.zeros_like(members))

    def edge_probabilities(self) -> Floats:
        """Return the weight of the members that have each edge, indexed [parent, child]."""
        size = self.members.shape[1]
        shares = np.bincount(
            self.members.ravel(), np.repeat(self.weights, size), len(self.families)
        )
        edges = np.zeros((size, size))
        for (child, parents), share in zip(self.families, shares, strict=True):
            edges[list(parents), child] += share
        return np.minimum(edges, 1.0)


class Parameters(Protocol):
    """The numbers behind the tables of a mixture's families."""

    def __call__(self, family: int) -> Floats:
        """Return a whole table, with the axes (version, *parents, child)."""

    def at(self, family: int, settings: Mapping[int, Ints]) -> Floats:
        """Return the rows of a table that `rows_at` would, at less cost if that can be done."""


def rows_at(table: Floats, parents: tuple[int, ...], settings: Mapping[int, Ints] | None) -> Floats:
    """Take any distinct settings of parents, as (version, setting, *other parents, child)."""
    if not settings:
        return table
    axes = [1 + parents.index(v) for v in settings]
    moved = table.transpose(*axes, *[axis for axis in range(table.ndim) if axis not in axes])
    return moved[tuple(settings.values())].swapaxes(0, 1)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """What a question is put to: a mixture, and the numbers behind each of its families.

    Those are the Dirichlet parameters of each row or, if `known`, the probabilities themselves.
    """

    cards: tuple[int, ...]
    mixture: Mixture
    parameters: Parameters
    known: bool

    @classmethod
    def of(cls, model: Model) -> "Ensemble":
        """Wrap one network whose tables are known."""
        return cls(model.domain.cards, Mixture.of([model.dag]), _Tables(model), known=True)

    def rows(self, family: int, states: Mapping[int, Ints | Codes]) -> tuple[Floats, Ints]:
        """Return the rows of a table that some cases read, and the setting that each case reads.

        `states` may hold some parents' states in each case, or one state for all. The rows have
        the axes (version, setting of those parents, *other parents, child).
        """
        given = [v for v in self.mixture.families[family][1] if v in states]
        flat = np.zeros(1, np.int64)
        if not given:
            return self.parameters(family)[:, np.newaxis], flat
        shape = [self.cards[v] for v in given]
        for v in given:
            flat = flat * self.cards[v] + states[v]
        used, places = occurring(flat, math.prod(shape))
        settings = dict(zip(given, np.unravel_index(used, shape), strict=True))
        return self.parameters.at(family, settings), places


@dataclass(frozen=True)
class _Tables:
    model: Model

    def __call__(self, family: int) -> Floats:
        return self.model.tables[family][np.newaxis]

    def at(self, family: int, settings: Mapping[int, Ints]) -> Floats:
        return rows_at(self(family), self.model.dag.parents[family], settings)
