"""The likelihood of the cases under one structure, worked out afresh.

Nothing here is shared with the code that counts for learning, so a fault there shows up as a
disagreement.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Cases
from bnpost.core.domain import MISSING, Domain
from bnpost.core.graph import Dag
from bnpost.families.state import PosteriorState

MAX_TERMS = 30_000

Row = tuple[int, int]
"""A variable, and a row of its table."""


@dataclass(frozen=True, order=True)
class Gap:
    """Unseen cells of a case that are summed out together, and the tables that they touch."""

    unseen: tuple[int, ...]
    children: tuple[int, ...]
    seen: tuple[tuple[int, int], ...]  # the other variables in those tables, with their states


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The best structure's prior and data. Tables have the axes (row, state)."""

    domain: Domain
    dag: Dag
    alphas: tuple[Floats, ...]
    counts: tuple[Floats, ...]  # of the cases that show the whole family
    gaps: dict[Gap, float]  # how many cases have each
    hidden: frozenset[int]

    @classmethod
    def of(cls, belief: PosteriorState) -> "Likelihood | None":
        """Go through the cases. Return None if the sums over unseen cells are too long."""
        domain, dag, cases = belief.domain, belief.learned.ranking.dags[0], belief.cases
        families = list(enumerate(dag.parents))
        if cases is None:
            best = belief.learned.best
            assert best.counts is not None
            counts = [best.counts[family][0] for family in best.members[0]]
        else:
            counts = [_count(cases, *family) for family in families]
        gaps = {} if cases is None or cases.complete else _gaps(cases, dag)
        if gaps is None:
            return None
        alphas = [belief.setup.prior.pseudo_counts(domain, *family) for family in families]
        never = [] if cases is None or not gaps else (cases.codes == MISSING).all(axis=0)
        return cls(
            domain,
            dag,
            tuple(table.reshape(-1, k) for table, k in zip(alphas, domain.cards, strict=True)),
            tuple(table.reshape(-1, k) for table, k in zip(counts, domain.cards, strict=True)),
            gaps,
            frozenset(np.flatnonzero(never).tolist()),
        )

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum([0, *(table.size for table in self.alphas)])

    def shape(self, child: int) -> list[int]:
        """Return the shape of a table with an axis for each parent."""
        return [self.domain.cards[v] for v in (*self.dag.parents[child], child)]

    def cells(self, rows: list[Row]) -> Ints:
        """Number these rows' cells, counting through all the tables in turn."""
        cards = self.domain.cards
        return np.concatenate(
            [self._starts[v] + i * cards[v] + np.arange(cards[v]) for v, i in rows]
        )

    def rows(self, cells: Ints) -> set[Row]:
        """Return the rows that hold these cells."""
        children = np.searchsorted(self._starts, cells, side="right") - 1
        places = (cells - self._starts[children]) // np.take(self.domain.cards, children)
        return set(zip(children.tolist(), places.tolist(), strict=True))

    def terms(self, gap: Gap) -> Ints:
        """Return the cells that a gap's sum multiplies, with the axes (completion, table)."""
        grid = np.indices([self.domain.cards[v] for v in gap.unseen]).reshape(len(gap.unseen), -1)
        states = dict(zip(gap.unseen, grid, strict=True)) | dict(gap.seen)
        columns = []
        for child in gap.children:
            family = [states[v] for v in (*self.dag.parents[child], child)]
            columns.append(self._starts[child] + np.ravel_multi_index(family, self.shape(child)))
        return np.column_stack(columns)

    def given(self, row: Row) -> dict[int, int]:
        """Return the parents' states in a row."""
        child, place = row
        states = np.unravel_index(place, self.shape(child)[:-1])
        return dict(zip(self.dag.parents[child], map(int, states), strict=True))

    def spell(self, child: int, states: dict[int, int]) -> str:
        """Write a table's entry, such as ``P(CP=yes | PE=high)``. A state may be left open."""
        head, *given = (self.finding(v, states.get(v)) for v in (child, *self.dag.parents[child]))
        return f"P({head} | {', '.join(given)})" if given else f"P({head})"

    def finding(self, v: int, state: int | None) -> str:
        """Write a variable, with its state if it has one."""
        variable = self.domain.variables[v]
        return variable.name if state is None else f"{variable.name}={variable.states[state]}"


def _count(cases: Cases, child: int, parents: tuple[int, ...]) -> Floats:
    family = cases.codes[:, [*parents, child]]
    usable = (family != MISSING).all(axis=1)
    if cases.intervened is not None:
        usable &= ~cases.intervened[:, child]
    counts = np.zeros([cases.domain.cards[v] for v in (*parents, child)])
    np.add.at(counts, tuple(family[usable].T), cases.weights[usable])
    return counts


def _gaps(cases: Cases, dag: Dag) -> dict[Gap, float] | None:
    """Gather the sums that the incomplete cases need, or give up past MAX_TERMS."""
    blank = cases.codes == MISSING
    cut = np.zeros_like(blank) if cases.intervened is None else cases.intervened
    alike = defaultdict(list)
    for i in np.flatnonzero(blank.any(axis=1)):
        alike[blank[i].tobytes(), cut[i].tobytes()].append(i)

    gaps: dict[Gap, float] = {}
    longest = factors = 0
    for rows in alike.values():
        masks = (set(np.flatnonzero(mask[rows[0]]).tolist()) for mask in (blank, cut))
        for unseen, children in _groups(dag, cases.domain.cards, *masks):
            around = sorted({v for c in children for v in (c, *dag.parents[c])} - set(unseen))
            completions = math.prod(cases.domain.cards[v] for v in unseen)
            longest = max(longest, completions)
            states = cases.codes[rows][:, around].tolist()
            for case, weight in zip(states, cases.weights[rows].tolist(), strict=True):
                gap = Gap(unseen, children, tuple(zip(around, case, strict=True)))
                factors += 0 if gap in gaps else completions * len(children)
                gaps[gap] = gaps.get(gap, 0.0) + weight
                # The sampler pads every sum to the length of the longest.
                if max(factors, longest * len(gaps)) > MAX_TERMS:
                    return None
    return dict(sorted(gaps.items()))


def _groups(
    dag: Dag, cards: tuple[int, ...], blank: set[int], cut: set[int]
) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Split a case's blank variables into groups that share no table, each with its tables."""
    # A table counts unless an experiment set its variable, or it sums to one: nothing seen
    # depends on it, or it has one state.
    needed = set(range(len(dag))) - blank
    groups: list[tuple[set[int], set[int]]] = []
    for child in reversed(dag.order):
        if child not in needed or child in cut or cards[child] == 1:
            continue
        needed.update(dag.parents[child])
        if unseen := blank & {child, *dag.parents[child]}:
            joined = [group for group in groups if group[0] & unseen]
            groups = [group for group in groups if not group[0] & unseen]
            tables = {child, *itertools.chain.from_iterable(group[1] for group in joined)}
            groups.append((unseen.union(*(group[0] for group in joined)), tables))
    return ((tuple(sorted(unseen)), tuple(sorted(tables))) for unseen, tables in groups)
