"""Place a graph's boxes and arrows with Graphviz.

Graphviz sees numbered boxes and no name, so no name can be mistaken for its markup and the
layout depends on no font. The page and Matplotlib then draw the same geometry.
"""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Point = tuple[float, float]

FONT_SIZE = 14
_BOX_HEIGHT = 30
_COLUMN = 760  # a graph wider than this is also tried from left to right
_MARGIN = 6
_POINTS_PER_INCH = 72
# An empty label of a fixed size makes Graphviz leave room for ours.
_ROOM = '<<TABLE FIXEDSIZE="TRUE" WIDTH="38" HEIGHT="14"><TR><TD></TD></TR></TABLE>>'


@dataclass(frozen=True)
class Link:
    """An edge, and how to show it."""

    parent: str
    child: str
    strength: float = 1.0  # from 0 to 1; it sets the line's weight
    directed: bool = True  # False draws no arrowhead
    label: str = ""
    text: str = ""  # shown on hover, and read out

    @property
    def width(self) -> float:
        """The weight of the line."""
        return round(0.7 + 1.5 * self.strength, 2)

    @property
    def doubtful(self) -> bool:
        """Whether the link is more likely absent than present."""
        return self.strength < 0.5


@dataclass(frozen=True)
class Node:
    """A variable's box, by its centre."""

    name: str
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Curve:
    """A link's path: a start, then three control points for each cubic piece."""

    link: Link
    points: tuple[Point, ...]
    head: tuple[Point, ...]  # the corners of the arrowhead, if any
    label_at: Point | None


@dataclass(frozen=True)
class Drawing:
    """A laid-out graph, in points, with y growing downwards."""

    width: float
    height: float
    nodes: tuple[Node, ...]
    curves: tuple[Curve, ...]


def draw(variables: Sequence[str], links: Sequence[Link | tuple[str, str]]) -> Drawing:
    """Lay a graph out downwards, or rightwards if that makes a wide one narrower."""
    every = [link if isinstance(link, Link) else Link(*link) for link in links]
    linked = {name for link in every for name in (link.parent, link.child)}
    joined = [name for name in variables if name in linked]
    drawing = _laid_out(joined, every, "TB") if every else Drawing(0, 0, (), ())
    if drawing.width > _COLUMN:
        drawing = min(drawing, _laid_out(joined, every, "LR"), key=lambda each: each.width)
    return _shelved(drawing, [name for name in variables if name not in linked])


def _shelved(drawing: Drawing, alone: Sequence[str]) -> Drawing:
    """Add the variables that no link touches in rows below: Graphviz would make one long row."""
    nodes, width, height = list(drawing.nodes), drawing.width, drawing.height
    x = math.inf
    for name in alone:
        box = _box_width(name)
        if x + box > max(drawing.width, _COLUMN / 2):
            x, height = _MARGIN, height + _BOX_HEIGHT + 2 * _MARGIN
        nodes.append(Node(name, x + box / 2, height - _MARGIN - _BOX_HEIGHT / 2, box, _BOX_HEIGHT))
        width = max(width, x + box + _MARGIN)
        x += box + 2 * _MARGIN
    return Drawing(width, height, tuple(nodes), drawing.curves)


def _laid_out(variables: Sequence[str], links: Sequence[Link], direction: str) -> Drawing:
    import pygraphviz

    ids = {name: str(i) for i, name in enumerate(variables)}
    graph = pygraphviz.AGraph(directed=True, strict=False, rankdir=direction)
    graph.graph_attr.update(nodesep=0.2, ranksep=0.4, nslimit=20)
    graph.node_attr.update(shape="box", label="", fixedsize=True)
    for name, node in ids.items():
        inches = (_box_width(name) / _POINTS_PER_INCH, _BOX_HEIGHT / _POINTS_PER_INCH)
        graph.add_node(node, width=inches[0], height=inches[1])
    for key, link in enumerate(links):
        graph.add_edge(
            ids[link.parent],
            ids[link.child],
            key=str(key),
            dir="forward" if link.directed else "none",
            weight=1 if link.doubtful else 4,
            label=_ROOM if link.label else "",
        )
    graph.layout("dot")
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))
    origin = (left - _MARGIN, top + _MARGIN)
    nodes = tuple(
        Node(name, *_point(graph.get_node(node).attr["pos"], origin), _box_width(name), _BOX_HEIGHT)
        for name, node in ids.items()
    )
    curves = tuple(
        _curve(link, graph.get_edge(ids[link.parent], ids[link.child], str(key)).attr, origin)
        for key, link in enumerate(links)
    )
    graph.close()
    return Drawing(right - left + 2 * _MARGIN, top - bottom + 2 * _MARGIN, nodes, curves)


def _box_width(name: str) -> float:
    """Guess generously how wide a name is: the reader's font is not known."""

    def ems(letter: str) -> float:
        if unicodedata.east_asian_width(letter) in "WF" or letter in "MWmw@%":
            return 1.0
        return 0.72 if letter.isupper() else 0.58

    return round(max(44, 18 + FONT_SIZE * sum(map(ems, name))))


def _point(text: str, origin: Point) -> Point:
    x, y = map(float, text.split(",")[-2:])
    return round(x - origin[0], 1), round(origin[1] - y, 1)


def _curve(link: Link, attributes: Any, origin: Point) -> Curve:
    """Read a spline. Graphviz puts the arrow's tip first, as ``e,x,y``."""
    points = tuple(_point(each, origin) for each in attributes["pos"].split())
    label_at = _point(attributes["lp"], origin) if link.label else None
    if not link.directed:
        return Curve(link, points, (), label_at)
    tip, (x, y) = points[0], points[-1]
    angle = math.atan2(tip[1] - y, tip[0] - x)
    dx, dy = -4.2 * math.sin(angle), 4.2 * math.cos(angle)
    corners = ((round(x + side * dx, 1), round(y + side * dy, 1)) for side in (1, -1))
    return Curve(link, points[1:], (tip, *corners), label_at)
