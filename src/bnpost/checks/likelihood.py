"""The likelihood of the cases under one structure, worked out afresh.

Nothing here is shared with the code that counts for learning or sets its pseudo-counts, so a fault
there shows up as a disagreement. Only the rows that hold cases are counted.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Cases
from bnpost.core.domain import MISSING, Domain
from bnpost.core.graph import Dag
from bnpost.families.state import PosteriorState
from bnpost.families.tables.parameters import filled_rows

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
    """The best structure's prior and data."""

    domain: Domain
    dag: Dag
    alphas: tuple[Floats, ...]  # (*parents, child); most priors give a view that takes no memory
    borrowed: int  # how many of those are the posterior's own, for want of a second derivation
    # The rows in which some cases show the whole family, in order, and their counts (row, state).
    filled: tuple[Ints, ...]
    counts: tuple[Floats, ...]
    blank: frozenset[int]  # the variables that some case lacks
    hidden: frozenset[int]  # those that every case lacks
    gaps: dict[Gap, float]  # how many cases have each
    summed: bool  # False if the sums were too long, and `gaps` is empty for that reason

    @classmethod
    def of(cls, state: PosteriorState) -> "Likelihood":
        """Go through the cases."""
        domain, dag, cases = state.domain, state.learned.ranking.dags[0], state.cases
        prior, families = state.setup.prior, list(enumerate(dag.parents))
        if cases is None:
            rows = [filled_rows(state, child) for child, _ in families]
        else:
            rows = [_count(cases, *family) for family in families]
        derived = [prior.imagined_cases(domain, *family) for family in families]
        alphas = tuple(
            prior.pseudo_counts(domain, *family) if each is None else each
            for family, each in zip(families, derived, strict=True)
        )
        blank = np.zeros((1, len(domain)), bool) if cases is None else cases.codes == MISSING
        gaps = {} if cases is None or cases.complete else _gaps(cases, dag)
        return cls(
            domain,
            dag,
            alphas,
            borrowed=sum(each is None for each in derived),
            filled=tuple(filled for filled, _ in rows),
            counts=tuple(counts for _, counts in rows),
            blank=frozenset(np.flatnonzero(blank.any(axis=0)).tolist()),
            hidden=frozenset(np.flatnonzero(blank.all(axis=0) & blank.any(axis=0)).tolist()),
            gaps=gaps or {},
            summed=gaps is not None,
        )

    def unsummed(self) -> "Likelihood":
        """Drop the sums. What is left is right for the tables whose variables no case lacks."""
        return replace(self, gaps={}, summed=False)

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum([0, *(table.size for table in self.alphas)])

    def height(self, child: int) -> int:
        """Count the rows of a table."""
        return math.prod(self.shape(child)[:-1])

    def at(self, child: int, rows: Ints) -> tuple[Floats, Floats]:
        """Return the prior and the counts of some rows, each with the axes (row, state)."""
        alphas = self.alphas[child][np.newaxis]
        alphas = alphas[np.unravel_index(rows, alphas.shape[:-1])]
        counts, found = np.zeros_like(alphas), np.isin(rows, self.filled[child])
        counts[found] = self.counts[child][self.filled[child].searchsorted(rows[found])]
        return alphas, counts

    def row(self, row: Row) -> tuple[Floats, Floats]:
        """Return one row's prior and counts."""
        alphas, counts = self.at(row[0], np.array([row[1]]))
        return alphas[0], counts[0]

    def whole_counts(self, child: int) -> Floats:
        """Return a whole table of counts, with the axes (*parents, child)."""
        counts = np.zeros((self.height(child), self.domain.cards[child]))
        counts[self.filled[child]] = self.counts[child]
        return counts.reshape(self.shape(child))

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


def _count(cases: Cases, child: int, parents: tuple[int, ...]) -> tuple[Ints, Floats]:
    family = cases.codes[:, [*parents, child]]
    usable = (family != MISSING).all(axis=1)
    if cases.intervened is not None:
        usable &= ~cases.intervened[:, child]
    *shape, card = (cases.domain.cards[v] for v in (*parents, child))
    rows, states = np.divmod(np.ravel_multi_index(tuple(family[usable].T), (*shape, card)), card)
    filled, places = np.unique(rows, return_inverse=True)
    counts = np.zeros((len(filled), card))
    np.add.at(counts, (places, states), cases.weights[usable])
    return filled, counts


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
