"""The figures behind each `plot` method."""

from matplotlib.figure import Figure

from bnpost.api import highlights
from bnpost.api.network import Network
from bnpost.api.posterior import Posterior
from bnpost.api.sensitivity import Sensitivity
from bnpost.api.structure import Structure
from bnpost.core import arguments
from bnpost.core.errors import BnpostError, warn
from bnpost.report import answers, background, charts, drawing, links
from bnpost.report.page import Graph
from bnpost.results.answer import Answer, Effect

_MOST_LINES = 7


def plot(
    subject: Structure | Network | Posterior | Answer | Effect | Sensitivity, kind: str = "graph"
) -> Figure:
    """Draw a result. Only a posterior has several kinds of plot."""
    if isinstance(subject, Sensitivity):
        table = subject.table.head(_MOST_LINES)
        edges = [" → ".join(edge) for edge in answers.labels(table)]
        return charts.sensitivity(edges, list(map(float, table.columns)), table.to_numpy())
    if isinstance(subject, Answer | Effect):
        return _intervals(subject)
    if isinstance(subject, Posterior):
        return _posterior(subject, arguments.choice("kind", kind, ("graph", "edges", "chains")))
    structure = subject.structure if isinstance(subject, Network) else subject
    return _graph(links.plain_graph(structure.variables, structure.edges))


def _posterior(post: Posterior, kind: str) -> Figure:
    if kind == "graph":
        return _graph(highlights.graph(post, highlights.pairs(post)))
    if kind == "edges":
        return charts.edge_matrix(post.variables, post.edge_probabilities().to_numpy())
    if (diagnostics := post._state.learned.diagnostics) is None:
        raise BnpostError("This posterior was computed without a sampler, so it has no chains.")
    return background.traces(diagnostics).figure


def _graph(graph: Graph) -> Figure:
    if not links.drawable(graph):
        raise BnpostError(links.too_large(graph))
    return charts.graph(drawing.draw(graph.variables, graph.links))


def _intervals(result: Answer | Effect) -> Figure:
    table = result.table
    if len(shown := answers.largest(table)) < len(table):
        warn(f"The plot shows the largest {len(shown)} of {len(table):,} rows.")
    labels = [
        ", ".join(f"{name} = {state}" for name, state in zip(table.index.names, row, strict=True))
        for row in answers.labels(shown)
    ]
    values = shown.iloc[:, :3].to_numpy()
    return charts.intervals(labels, values, result.title, change=isinstance(result, Effect))
