"""Lay out what is known of the structure: the graph, its links, and the leading structures."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from bnpost.core import wording as numbers
from bnpost.display.drawing import Link
from bnpost.display.page import Bar, Block, Graph, Paragraph, Row, Section, Table

MAX_DRAWN_VARIABLES = 300
MAX_DRAWN_LINKS = 600
MAX_LISTED_LINKS = 2000
LEAST_LISTED = 0.05
_LEAST_DRAWN = 0.2
_FEW_LINKS = 25  # up to here a graph has room for unlikely links
_ALL_LABELLED = 8
_BESIDE = 14
_ALMOST_ONE = 1 - 1e-9  # rounding and draws reach 1, but data make nothing certain
_CLEAR_MAJORITY = 0.8

Edge = tuple[str, str]


@dataclass(frozen=True)
class Pair:
    """Two variables that may be linked, named in the more probable direction."""

    parent: str
    child: str
    forward: float
    backward: float
    oriented: bool  # False if an equivalent structure has the edge reversed

    @property
    def probability(self) -> float:
        """The probability of an edge in either direction."""
        return min(self.forward + self.backward, 1.0)

    @property
    def settled(self) -> bool:
        """Whether the data and the constraints tell the direction."""
        return self.oriented and self.forward >= _CLEAR_MAJORITY * self.probability

    @property
    def name(self) -> str:
        """The link as text."""
        return f"{self.parent} {'→' if self.settled else '—'} {self.child}"


def learned_graph(variables: Sequence[str], pairs: Sequence[Pair]) -> Graph:
    """Draw the probable links. A crowded graph leaves out those more likely absent than not."""
    least = _LEAST_DRAWN if sum(p.probability >= _LEAST_DRAWN for p in pairs) <= _FEW_LINKS else 0.5
    drawn = [pair for pair in pairs if pair.probability >= least]
    links = [_link(pair, labelled=len(drawn) <= _ALL_LABELLED) for pair in drawn]
    caption = f"Every direct link that is at least {least:.0%} probable, with its probability."
    if not all(link.label for link in links):
        caption += " A link with no number is above 99%."
    if any(link.doubtful for link in links):
        caption += " A dashed link is more likely absent than present."
    if not all(link.directed for link in links):
        caption += (
            " An orange line with no arrowhead is a link whose direction the data cannot tell."
        )
    return Graph(variables, links, caption)


def _link(pair: Pair, *, labelled: bool) -> Link:
    chance = numbers.chance(pair.probability)
    forward, backward = numbers.chance(pair.forward), numbers.chance(pair.backward)
    text = f"{pair.name}: {chance}. From {pair.parent} to {pair.child} {forward}, back {backward}."
    if not pair.settled:
        text += " The data cannot tell the direction."
    label = chance if labelled or pair.probability <= 0.99 else ""
    return Link(pair.parent, pair.child, pair.probability, pair.settled, label, text)


def fixed_graph(variables: Sequence[str], pairs: Sequence[Pair]) -> Graph:
    """Draw one structure, and mark the arrows that the data cannot vouch for."""
    doubt = ". The data cannot tell the direction."
    links = [
        Link(p.parent, p.child, 0.6)
        if p.oriented
        else Link(p.parent, p.child, 0.6, label="?", text=f"{p.parent} → {p.child}{doubt}")
        for p in pairs
    ]
    caption = "Each variable depends directly on those whose arrows point at it."
    if not all(pair.oriented for pair in pairs):
        caption += " The data cannot tell the direction of an arrow with a question mark."
    return Graph(variables, links, caption)


def plain_graph(variables: Sequence[str], edges: Sequence[Edge]) -> Graph:
    """Draw a structure about which there is no doubt to show."""
    return fixed_graph(variables, [Pair(*edge, 1.0, 0.0, oriented=True) for edge in edges])


def drawable(graph: Graph) -> bool:
    """Say whether a graph is small enough to lay out in seconds."""
    return len(graph.variables) <= MAX_DRAWN_VARIABLES and len(graph.links) <= MAX_DRAWN_LINKS


def picture(graph: Graph) -> Block:
    """Return the graph, or the reason why it is not drawn."""
    return graph if drawable(graph) else Paragraph(too_large(graph))


def too_large(graph: Graph) -> str:
    """Say why a graph is not drawn."""
    return (
        f"A graph of {len(graph.variables):,} variables and {len(graph.links):,} links is too "
        f"large to draw; the limits are {MAX_DRAWN_VARIABLES} and {MAX_DRAWN_LINKS}."
    )


def graph_with_pairs(graph: Graph, pairs: Sequence[Pair]) -> list[Block]:
    """Put a small graph beside the table of its links, and fold the table under a large one."""
    if not pairs:
        return [picture(graph)]
    if len(pairs) <= _BESIDE and len(graph.variables) <= _BESIDE:
        return [Row([graph, _pair_table(pairs)])]
    return [picture(graph), Section("Every link, as a table", [_pair_table(pairs)], folded=True)]


def _pair_table(pairs: Sequence[Pair]) -> Block:
    """List the links with their probabilities, which is the graph as text."""
    rows = [
        (
            pair.name,
            Bar(min(pair.probability, _ALMOST_ONE)),
            "clear" if pair.settled else "cannot tell",
            numbers.chance(pair.forward),
            numbers.chance(pair.backward),
        )
        for pair in pairs[:MAX_LISTED_LINKS]
    ]
    header = ["Link", "Probability", "Direction", "As written", "Reversed"]
    caption = f"The links with a probability of {LEAST_LISTED:.0%} or more."
    if len(rows) < len(pairs):
        caption += f" These are the first {len(rows):,} of {len(pairs):,}."
    return Table(header, rows, caption)


def parent_table(variables: Sequence[str], edges: Sequence[Edge]) -> Block:
    """List each variable's parents, which is one structure as text."""
    parents: dict[str, list[str]] = {name: [] for name in variables}
    for parent, child in edges:
        parents[child].append(parent)
    rows = [(name, ", ".join(each) or "nothing") for name, each in parents.items()]
    table = Table(["Variable", "Depends directly on"], rows)
    return Section("The graph as a table", [table], folded=True)


def leading(structures: pd.DataFrame) -> Table:
    """Tabulate `Posterior.structures`, each as its difference from the first."""
    best = structures["edges"].iloc[0]
    columns = (structures[name] for name in ("edges", "log_evidence", "probability"))
    rows = [
        (rank, _share(share), round(evidence, 2), _difference(edges, best))
        for rank, (edges, evidence, share) in enumerate(zip(*columns, strict=True), 1)
    ]
    caption = (
        "The log evidence says how well a structure foretold the cases: higher is better. "
        "Structures that state the same independences may tie."
    )
    return Table(
        ["Rank", "Probability", "Log evidence", "Difference from the first"], rows, caption
    )


def _share(probability: float) -> str:
    if probability == 0:  # too small for a float
        return "about 0"
    return (
        numbers.percent(min(probability, _ALMOST_ONE))
        if probability > 1e-6
        else f"{probability:.2e}"
    )


def _difference(edges: Sequence[Edge], best: Sequence[Edge]) -> str:
    ours, theirs = set(edges), set(best)
    changes = {
        "reverses": [(a, b) for a, b in best if (b, a) in ours],
        "adds": [(a, b) for a, b in edges if not {(a, b), (b, a)} & theirs],
        "drops": [(a, b) for a, b in best if not {(a, b), (b, a)} & ours],
    }
    parts = (
        f"{verb} {numbers.series([f'{a} → {b}' for a, b in changed], most=4)}"
        for verb, changed in changes.items()
        if changed
    )
    return "; ".join(parts) or "the most probable"
