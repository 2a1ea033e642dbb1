"""The statistics that a report shows and no public call returns as they are needed."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.core.domain import Domain
from bnpost.core.errors import BnpostError
from bnpost.core.model import Model
from bnpost.display import links, tables
from bnpost.display.page import Graph
from bnpost.families.tables.parameters import TablePosterior, filled_rows
from bnpost.inference.marginal import marginal
from bnpost.inference.plan import TooLargeError
from bnpost.report.findings import FEW_CASES, Contrast
from bnpost.report.panel import LEVEL
from bnpost.report.subject import Subject
from bnpost.results.answer import bounds

_CONTRASTS = 3
_DRAWS = 1000
_COMMON = 0.02  # a state that is rarer than this makes a poor example
_MOST_COMPARED_EDGES = 200

_Edge = tuple[int, int]


def is_learned(post: Subject) -> bool:
    """Say whether the posterior weighs several structures, or was given one."""
    candidates = post._state.setup.candidates
    return candidates is None or len(candidates) > 1


def pairs(post: Subject) -> list[links.Pair]:
    """Return each pair of variables that may be linked, the most probable first."""
    found: dict[frozenset[str], links.Pair] = {}
    edges = post.edges(threshold=links.LEAST_LISTED / 2)
    columns = (edges[name] for name in ("parent", "child", "probability", "reverse", "oriented"))
    for pair in map(links.Pair, *columns):
        if pair.probability >= links.LEAST_LISTED:
            found.setdefault(frozenset((pair.parent, pair.child)), pair)
    return sorted(found.values(), key=lambda pair: -round(pair.probability, 6))


def graph(post: Subject, found: Sequence[links.Pair]) -> Graph:
    """Return the graph that stands for a posterior."""
    draw = links.learned_graph if is_learned(post) else links.fixed_graph
    return draw(post.variables, found)


def posterior_contrasts(post: Subject, found: Sequence[links.Pair]) -> list[Contrast]:
    """Illustrate the strongest of the best structure's probable links."""
    belief = post._state
    domain, hidden = belief.domain, set(belief.cases.hidden if belief.cases else ())
    likely = {frozenset(map(domain.id, (p.parent, p.child))) for p in found if p.probability >= 0.5}
    counts = {}
    for child, parents in enumerate(belief.learned.ranking.dags[0].parents):
        rows, filled = filled_rows(belief, child)
        for axis, parent in enumerate(parents):
            if {parent, child} in likely and not {parent, child} & hidden:
                states = np.unravel_index(rows, [domain.cards[v] for v in parents])[axis]
                counts[parent, child] = np.zeros((domain.cards[parent], domain.cards[child]))
                np.add.at(counts[parent, child], states, filled)

    def joint(edge: _Edge) -> Floats:
        answer = post.query([domain.names[v] for v in edge], draws=_DRAWS)
        return np.vstack([answer.probability, answer.draws]).reshape(-1, *counts[edge].shape)

    return _contrasts(domain, counts, joint)


def network_contrasts(model: Model) -> list[Contrast]:
    """Illustrate the strongest edges of a network, unless it is large."""
    if len(model.dag.edges) > _MOST_COMPARED_EDGES:
        return []
    try:
        joints = {edge: marginal(model, edge) for edge in model.dag.edges}
    except TooLargeError:
        return []
    return _contrasts(model.domain, joints, lambda edge: np.stack([joints[edge]] * 2))


def _contrasts(
    domain: Domain, rough: Mapping[_Edge, Floats], joint: Callable[[_Edge], Floats]
) -> list[Contrast]:
    """Choose edges into different variables by their rough two-way tables, and quote `joint`.

    That gives an edge's joint distribution, followed by draws of it along the first axis.
    """
    information = {edge: round(_information(table), 9) for edge, table in rough.items()}
    strongest: dict[int, _Edge] = {}
    for edge in sorted(information, key=lambda edge: -information[edge]):
        if information[edge] > 0:
            strongest.setdefault(edge[1], edge)
    try:
        return [_contrast(domain, e, joint(e)) for e in list(strongest.values())[:_CONTRASTS]]
    except BnpostError:  # too large to answer
        return []


def _information(table: Floats) -> float:
    """Return the mutual information of a two-way table."""
    seen, total = table > 0, table.sum()
    apart = np.outer(table.sum(axis=1), table.sum(axis=0))[seen]
    return float((table[seen] / total * np.log(table[seen] * total / apart)).sum())


def _contrast(domain: Domain, edge: _Edge, joints: Floats) -> Contrast:
    joint = joints[0]
    given, target = (domain.variables[v] for v in edge)
    shares = joint.sum(axis=1)
    rows = np.flatnonzero(shares >= min(_COMMON, np.sort(shares)[-2]))
    conditional = joint[rows] / shares[rows, np.newaxis]
    # Of states that move equally far, as two states do, the rarer is the event to speak of.
    state = np.lexsort((joint.sum(axis=0), -np.ptp(conditional, axis=0).round(9)))[0]
    ends = rows[[conditional[:, state].argmax(), conditional[:, state].argmin()]]
    figures = joints[:, ends, state] / np.maximum(joints[:, ends].sum(axis=-1), 1e-300)
    margin = float(np.abs(bounds(figures[1:].T, LEVEL) - figures[0]).max())
    high, low = ((given.states[row], float(p)) for row, p in zip(ends, figures[0], strict=True))
    return Contrast(target.name, target.states[state], given.name, high, low, margin)


def learned_tables(post: Subject) -> tuple[list[tables.Excerpt], tuple[int, int]]:
    """Return each table's best-filled rows; and how many rows have few cases, out of how many."""
    belief, excerpts, thin, every = post._state, [], 0, 0
    domain = belief.domain
    for child in domain.declared:
        parents = tuple(domain.variables[v] for v in belief.learned.ranking.dags[0].parents[child])
        size, room = math.prod(len(each.states) for each in parents), tables.room(domain, child)
        filled, counts = filled_rows(belief, child)
        cases = counts.sum(axis=1)
        thin, every = thin + size - int((cases >= FEW_CASES).sum()), every + size
        empty = np.setdiff1d(np.arange(min(size, room)), filled)
        rows = np.sort(np.append(filled[np.argsort(-cases, kind="stable")], empty)[:room])
        shown = TablePosterior.of(belief, child, rows)
        figures = [shown.mean(), shown.quantile((1 - LEVEL) / 2), shown.quantile((1 + LEVEL) / 2)]
        values, cases = np.stack(figures, axis=-1), shown.counts.sum(axis=1)
        excerpts.append(tables.Excerpt(domain.variables[child], parents, rows, values, cases))
    return excerpts, (thin, every)


def known_tables(model: Model) -> list[tables.Excerpt]:
    """Return the first rows of each of a network's tables."""
    domain, excerpts = model.domain, []
    for child in domain.declared:
        values = model.tables[child].reshape(-1, domain.cards[child], 1)[
            : tables.room(domain, child)
        ]
        parents = tuple(domain.variables[v] for v in model.dag.parents[child])
        rows = np.arange(len(values))
        excerpts.append(tables.Excerpt(domain.variables[child], parents, rows, values))
    return excerpts
