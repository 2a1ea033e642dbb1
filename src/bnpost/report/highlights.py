"""The statistics that a report shows and no public call returns as they are needed."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from bnpost.core.model import Model
from bnpost.display import links, tables
from bnpost.display.answers import FEW_CASES
from bnpost.display.page import Graph
from bnpost.display.words import Words
from bnpost.families.tables.parameters import TablePosterior, filled_rows
from bnpost.inference.marginal import marginal
from bnpost.inference.plan import TooLargeError
from bnpost.report import profiles, tallies
from bnpost.report.profiles import LEVEL, Profile
from bnpost.report.subject import Subject

_EXAMPLES = 3
_GRAPH_WORK, _FEWEST_GRAPHS = 640, 16  # graphs × variables, for a posterior that is sampled
_MOST_COMPARED_EDGES = 200

_Edge = tuple[int, int]


def is_learned(post: Subject) -> bool:
    """Say whether the posterior weighs several structures, or was given one."""
    candidates = post._state.setup.candidates
    return candidates is None or len(candidates) > 1


def pairs(post: Subject) -> list[links.Pair]:
    """Return each pair of variables that may be linked, the most probable first."""
    domain, fixed = post._state.domain, post._fixed_edges()
    edges = post.edges(threshold=links.LEAST_LISTED / 2)
    names = ["parent", "child", "probability", "reverse", "oriented", "strength", "sign"]
    found: dict[frozenset[str], links.Pair] = {}
    for pair in map(links.Pair, *(edges[name] for name in names)):
        if pair.probability >= links.LEAST_LISTED:
            known = bool(fixed[domain.id(pair.parent), domain.id(pair.child)])
            found.setdefault(frozenset((pair.parent, pair.child)), replace(pair, fixed=known))
    return sorted(found.values(), key=lambda pair: -round(pair.probability, 6))


def graph(words: Words, post: Subject, found: Sequence[links.Pair]) -> Graph:
    """Return the graph that stands for a posterior."""
    draw = links.learned_graph if is_learned(post) else links.fixed_graph
    return draw(words, post.variables, found)


def lightened(post: Subject) -> tuple[Subject, list[str]]:
    """Return the posterior that a page's own questions are put to, and a note if it is thinned."""
    graphs = max(_GRAPH_WORK // len(post.variables), _FEWEST_GRAPHS)
    if post._drawn is None or post._state.setup.prior.linear:
        return post, []
    if graphs >= (every := len(post._drawn.networks)):
        return post, []
    lighter = copy(post)
    lighter._drawn = post._drawn.first(graphs)
    return lighter, [
        f"To bound the work, the first screen and its charts average over {graphs} of the {every} "
        "graphs that bnpost's own answers use, so they may differ from those by a point or two."
    ]


def examples(post: Subject, found: Sequence[links.Pair]) -> list[Profile]:
    """Illustrate the probable links that carry the most information."""
    domain, cases = post._state.domain, post._state.cases
    likely = {(domain.id(p.parent), domain.id(p.child)): p for p in found if p.probability >= 0.5}
    sizes = {
        edge: tallies.information(tallies.two_way(cases, *edge)) if cases else pair.strength
        for edge, pair in likely.items()
    }
    return [profiles.of(post, *edge, None) for edge in _strongest(sizes)]


def network_examples(model: Model) -> list[Profile]:
    """Illustrate the strongest edges of a network, unless it is large."""
    if len(model.dag.edges) > _MOST_COMPARED_EDGES:
        return []
    try:
        joints = {edge: marginal(model, edge) for edge in model.dag.edges}
    except TooLargeError:
        return []
    chosen = _strongest({edge: tallies.information(joint) for edge, joint in joints.items()})
    variables = model.domain.variables
    return [profiles.of_joint(variables[a], variables[b], joints[a, b]) for a, b in chosen]


def _strongest(sizes: Mapping[_Edge, float]) -> list[_Edge]:
    """Choose a few edges, into different variables."""
    strongest: dict[int, _Edge] = {}
    for edge in sorted(sizes, key=lambda edge: -round(sizes[edge], 9)):
        if round(sizes[edge], 9) > 0:
            strongest.setdefault(edge[1], edge)
    return list(strongest.values())[:_EXAMPLES]


def learned_tables(post: Subject) -> tuple[list[tables.Excerpt], tuple[int, int]]:
    """Return each table's best-filled rows; and how many rows have few cases, out of how many."""
    belief, excerpts, thin, every = post._state, [], 0, 0
    domain = belief.domain
    for child in (v for v in domain.declared if not domain.variables[v].lag):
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
