"""The log weight of every family, as one array.

A table is indexed [child, parent set]. A parent set is a bit mask with the child's own bit squeezed
out, so a row has 2ⁿ⁻¹ entries. A family that is ruled out weighs −∞.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnpost.counting import count
from bnpost.learning.enumeration import no_structure
from bnpost.learning.exact import work
from bnpost.records.cases import Cases
from bnpost.records.graph import Dag
from bnpost.records.limits import MAX_TABLE_CELLS
from bnpost.records.priors import BDeu, NetworkPrior, TablePrior
from bnpost.records.space import Space
from bnpost.scores import pseudo_counts
from bnpost.support import progress
from bnpost.support.arrays import Floats, Ints

_LABEL = "Scoring every parent set"


def prior_table(space: Space, cards: Sequence[int]) -> Floats:
    """Return each family's share of log P(S). Tables too large to hold are ruled out."""
    size = len(space)
    table = np.empty((size, 2 ** (size - 1)))
    sizes = np.where(np.arange(size + 1) <= space.max_parents, space.size_weights, -np.inf)
    by_size = sizes[np.bitwise_count(np.arange(table.shape[1], dtype=np.uint32))]
    present = np.where(space.allowed, space.edge_weights, -np.inf)
    absent = np.where(space.required, -np.inf, 0.0)
    cells = np.empty(table.shape[1])
    for child, row in enumerate(table):
        row[0], cells[0] = 0.0, cards[child]
        for bit, parent in enumerate(v for v in range(size) if v != child):
            without, within = slice(1 << bit), slice(1 << bit, 2 << bit)
            np.add(row[without], present[parent, child], out=row[within])
            row[without] += absent[parent, child]
            np.multiply(cells[without], cards[parent], out=cells[within])
        row += by_size
        row[cells > MAX_TABLE_CELLS] = -np.inf
        if row.max() == -np.inf:
            raise no_structure()
    return table


def family_table(cases: Cases, prior: TablePrior, space: Space) -> Floats:
    """Return each family's log evidence on complete cases, plus its share of log P(S).

    The evidence is a term for the set of the parents and the child, less one for the parents.
    """
    table = prior_table(space, cases.domain.cards)
    for children in work.passes(cases):
        own = _cases_of(cases, children[0])
        if not len(own.weights):
            continue
        families = _widest_families(space, children)
        if isinstance(prior, NetworkPrior):
            terms, margins = _network_terms(own, prior, space, families), [0] * len(children)
        else:
            terms, margins = _even_terms(own, prior, space, families, children)
        for child, margin in zip(children, margins, strict=True):
            family = terms[0].reshape(-1, 2, 1 << child)[:, 1]
            parents = terms[margin].reshape(-1, 2, 1 << child)[:, 0]
            table[child] += (family - parents).ravel()
    return table


def masks_of(dags: Sequence[Dag]) -> Ints:
    """Return each variable's parents as a plain bit mask, indexed [graph, child]."""
    return np.array([[sum(1 << p for p in each) for each in dag.parents] for dag in dags], np.int64)


def dag_of(masks: Sequence[int]) -> Dag:
    """Return the graph whose parents are these plain bit masks."""
    return Dag(tuple(_members(mask) for mask in masks))


def weigh(table: Floats, masks: Ints) -> Floats:
    """Return the log weights of graphs, given as plain bit masks."""
    children = np.arange(len(table))
    below = (1 << children) - 1
    return np.asarray(table[children, masks & below | masks >> 1 & ~below].sum(axis=1))


def _members(mask: int) -> tuple[int, ...]:
    return tuple(v for v in range(mask.bit_length()) if mask >> v & 1)


def _cases_of(cases: Cases, child: int) -> Cases:
    """Return the cases in which no experiment set `child`."""
    if cases.intervened is None:
        return cases
    kept = ~cases.intervened[:, child]
    return replace(cases, codes=cases.codes[kept], weights=cases.weights[kept], intervened=None)


def _widest_families(space: Space, children: list[int]) -> Ints:
    """Return each child with all its possible parents, as distinct bit masks."""
    members = (space.allowed | np.eye(len(space), dtype=bool))[:, children]
    return np.unique((1 << np.arange(len(space), dtype=np.int64)) @ members)


def _even_terms(
    cases: Cases, prior: TablePrior, space: Space, families: Ints, children: list[int]
) -> tuple[Floats, list[int]]:
    """Return the terms under BDeu or K2, and which line of them each child's parents use."""
    from bnpost.learning.exact.cells import Rows, fill_terms

    cards = cases.domain.cards
    if isinstance(prior, BDeu):
        masses, margins = [prior.ess], [0] * len(children)
    else:
        masses = sorted({1.0, *(float(cards[child]) for child in children)})
        margins = [masses.index(cards[child]) for child in children]
    terms = np.zeros((len(masses), 2 ** len(space)))
    rows = Rows.of(cases.codes, cases.weights, cards)
    seconds = work.scoring_seconds(cases, prior, space)
    prefixes = 2 ** min(len(space), int(seconds / work.JOB_SECONDS).bit_length())
    shared = rows, np.array(masses), isinstance(prior, BDeu), families, space.max_parents + 1
    jobs = [(*shared, prefixes - 1, prefix, terms) for prefix in range(prefixes)]
    work.run(_LABEL, fill_terms, [jobs])
    return terms, margins


def _network_terms(cases: Cases, prior: NetworkPrior, space: Space, families: Ints) -> Floats:
    """Return the terms under BDe, whose pseudo-counts take an inference for each set."""
    from scipy.special import gammaln

    sets = np.arange(2 ** len(space))
    wanted = np.zeros(len(sets), dtype=bool)
    for family in families:
        wanted |= sets & ~family == 0
    sets = sets[wanted & (np.bitwise_count(sets) <= space.max_parents + 1)]
    terms = np.zeros((1, len(wanted)))
    terms[0, 0] = gammaln(prior.ess + cases.n) - gammaln(prior.ess)
    with progress.task(_LABEL, len(sets) - 1) as advance:
        for mask in sets[1:].tolist():
            members = _members(mask)
            if math.prod(cases.domain.cards[v] for v in members) <= MAX_TABLE_CELLS:
                counts = count(cases, members[-1], members[:-1])
                seen = counts > 0
                alphas = pseudo_counts(prior, cases.domain, members[-1], members[:-1])[seen]
                terms[0, mask] = (gammaln(alphas + counts[seen]) - gammaln(alphas)).sum()
            advance(1)
    return terms
