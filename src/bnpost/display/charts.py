"""Plots of a graph, its edges, an answer and a sampler's chains."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.ticker import PercentFormatter

from bnpost.core.arrays import Floats
from bnpost.core.wording import plain, wrapped
from bnpost.display import canvas
from bnpost.display.canvas import BLUE, COLOURS, INK, ORANGE, PALE, TEXT
from bnpost.display.drawing import FONT_SIZE, Curve, Drawing


def graph(drawing: Drawing) -> Figure:
    """Draw a laid-out graph at its natural size."""
    width, height = max(drawing.width, 1), max(drawing.height, 1)
    figure = Figure(figsize=(width / 72, height / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    for curve in drawing.curves:
        _link(axes, curve)
    for node in drawing.nodes:
        corner = (node.x - node.width / 2, node.y - node.height / 2)
        shape = "round,pad=0,rounding_size=7"
        fill, line, dashes = ("white", "0.45", ":") if node.lag else ("#eef5fb", BLUE, "-")
        axes.add_patch(
            FancyBboxPatch(corner, node.width, node.height, shape, fc=fill, ec=line, ls=dashes)
        )
        _centred(axes, node.x, node.y, "\n".join(node.lines), FONT_SIZE - 1, INK)
    return figure


def _link(axes: Axes, curve: Curve) -> None:
    link = curve.link
    colour = INK if link.directed else ORANGE
    path = Path(curve.points, [Path.MOVETO, *[Path.CURVE4] * (len(curve.points) - 1)])
    dashes = "--" if link.doubtful else "-"
    axes.add_patch(PathPatch(path, fill=False, color=colour, lw=link.width, ls=dashes))
    if curve.head:
        axes.add_patch(Polygon(curve.head, color=colour))
    if curve.label_at:
        _centred(axes, *curve.label_at, link.label, 10, colour)


def _centred(axes: Axes, x: float, y: float, text: str, size: float, colour: str) -> None:
    axes.text(x, y, text, size=size, color=colour, ha="center", va="center", parse_math=False)


def edge_matrix(names: Sequence[str], probabilities: Floats) -> Figure:
    """Shade each edge's probability: the row is the parent and the column the child."""
    texts = [" ".join(wrapped(name, 14, most=2)) if len(name) > 28 else name for name in names]
    side = min(0.9 + 0.075 * max(map(len, texts)) + max(0.16 * len(names), 1.4), 14)
    figure = Figure(figsize=(side + 0.9, side), layout="compressed")
    axes = figure.subplots()
    image = axes.imshow(probabilities, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    size = min(TEXT, 720 / len(names))
    axes.set_xticks(range(len(names)), texts, rotation=90, size=size, parse_math=False)
    axes.set_yticks(range(len(names)), texts, size=size, parse_math=False)
    axes.set(xlabel="to", ylabel="from")
    scale = PercentFormatter(1)
    figure.colorbar(image, label="probability of the arrow", format=scale, shrink=min(1, 4 / side))
    return figure


def intervals(labels: Sequence[str], values: Floats, title: str, *, change: bool = False) -> Figure:
    """Draw a bar and an interval for each label. `values` has the columns value, lower, upper."""
    across = "change in probability, in percentage points" if change else "probability"
    figure, axes, places = canvas.rows(labels, across, title)
    value, lower, upper = values.T * (100 if change else 1)
    axes.barh(places, value, 0.7, color=np.where(value < 0, "#f0c28a", PALE).tolist())
    axes.hlines(places, lower, upper, color=INK, lw=2)
    if change:
        axes.vlines(np.zeros(len(places)), places - 0.4, places + 0.4, color=INK, lw=0.8)
    else:
        axes.set_xlim(0, 1)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def sensitivity(edges: Sequence[str], sizes: Sequence[float], probabilities: Floats) -> Figure:
    """Draw each edge's probability against the prior's equivalent sample size."""
    figure, axes = canvas.blank(2.4 + sum(0.35 if len(edge) > 38 else 0.2 for edge in edges))
    styles = zip(probabilities, cycle(COLOURS), cycle("os^Dv<>"))
    lines = [axes.plot(sizes, row, color=c, marker=m, clip_on=False)[0] for row, c, m in styles]
    axes.set(xscale="log", ylim=(0, 1), xlabel="equivalent sample size", ylabel="probability")
    axes.set_xticks(sizes, list(map(plain, sizes)))
    axes.minorticks_off()
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if lines:
        canvas.legend(figure, lines, edges)
    return figure


def chains(names: Sequence[str], traces: Floats) -> Figure:
    """Draw each quantity's path in each chain. `traces` has the axes (quantity, chain, draw)."""
    figure = Figure(figsize=(canvas.WIDTH, 0.5 + 1.5 * len(names)), layout="constrained")
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    shown = np.arange(0, traces.shape[2], max(traces.shape[2] // 300, 1))
    for axes, name, paths in zip(panels, names, traces, strict=True):
        canvas.styled(axes).set_prop_cycle(color=COLOURS)
        axes.plot(shown, paths[:, shown].T, lw=0.6, alpha=0.8)
        axes.set_title(canvas.fitted(name, 38), loc="left", size=TEXT, parse_math=False)
    panels[-1].set_xlabel("draw")
    return figure
