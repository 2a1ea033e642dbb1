"""A model at a glance: what `plot` draws, and what a notebook shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bnpost.core import arguments
from bnpost.core.domain import Domain
from bnpost.core.errors import BnpostError
from bnpost.core.graph import Dag
from bnpost.core.model import Model
from bnpost.display import answers, drawing, links, page, tables
from bnpost.display.page import Block, Facts, Graph, Section
from bnpost.report import background, findings, highlights
from bnpost.report.subject import Subject

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def structure_plot(domain: Domain, dag: Dag) -> Figure:
    """Draw one structure."""
    return _drawn(links.plain_graph(*_named(domain, dag)))


def posterior_plot(post: Subject, kind: str) -> Figure:
    """Draw the likely edges, the matrix of all edges, or the chains."""
    from bnpost.display import charts

    if arguments.choice("kind", kind, ("graph", "edges", "chains")) == "graph":
        return _drawn(highlights.graph(post, highlights.pairs(post)))
    if kind == "edges":
        return charts.edge_matrix(post.variables, post.edge_probabilities().to_numpy())
    if (diagnostics := post._state.learned.diagnostics) is None:
        raise BnpostError("This posterior was computed without a sampler, so it has no chains.")
    return background.traces(diagnostics).figure


def _drawn(graph: Graph) -> Figure:
    from bnpost.display import charts

    if not links.drawable(graph):
        raise BnpostError(links.too_large(graph))
    return charts.graph(drawing.draw(graph.variables, graph.links))


def structure(domain: Domain, dag: Dag) -> list[Block]:
    """Lay out one structure as a picture and as a table."""
    graph = _named(domain, dag)
    return [links.picture(links.plain_graph(*graph)), links.parent_table(*graph)]


def _named(domain: Domain, dag: Dag) -> tuple[list[str], list[links.Edge]]:
    names = domain.names
    return [names[v] for v in domain.declared], [(names[p], names[c]) for p, c in dag.edges]


def structure_html(domain: Domain, dag: Dag, notes: Sequence[str]) -> str:
    """Show a structure in a notebook."""
    return page.fragment([*structure(domain, dag), *answers.notes(notes)])


def network_html(model: Model) -> str:
    """Show a network in a notebook."""
    listed = tables.section(highlights.known_tables(model), level=None)
    folded = Section(listed.title, listed.blocks, folded=True)
    return page.fragment([*structure(model.domain, model.dag), folded])


def posterior_html(post: Subject) -> str:
    """Show a posterior in a notebook."""
    state, pairs = post._state, highlights.pairs(post)
    listed = pairs if highlights.is_learned(post) else []
    return page.fragment(
        [
            *findings.alarms(state),
            Facts(background.settings(state)),
            *links.graph_with_pairs(highlights.graph(post, pairs), listed),
            *answers.notes(state.learned.notes),
        ]
    )
