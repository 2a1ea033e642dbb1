"""The report's plots, as Matplotlib figures that pyplot knows nothing of.

Users' names are drawn with `parse_math=False`, or a dollar sign would start a formula.
"""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.ticker import PercentFormatter

from bnpost.core.arrays import Floats
from bnpost.display.drawing import FONT_SIZE, Curve, Drawing

INK, BLUE, PALE, ORANGE = "#1b2430", "#0b62a4", "#8fc1e6", "#a85400"
# Okabe and Ito's palette, which stays distinct under colour blindness.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")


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
        axes.add_patch(
            FancyBboxPatch(corner, node.width, node.height, shape, fc="#eef5fb", ec=BLUE)
        )
        _centred(axes, node.x, node.y, node.name, FONT_SIZE - 1, INK)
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
    side = min(2.8 + 0.17 * len(names), 12)
    figure = Figure(figsize=(side + 1, side), layout="compressed")
    axes = figure.subplots()
    image = axes.imshow(probabilities, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    size = min(9, 560 / len(names))
    axes.set_xticks(range(len(names)), names, rotation=90, size=size, parse_math=False)
    axes.set_yticks(range(len(names)), names, size=size, parse_math=False)
    axes.set(xlabel="to", ylabel="from")
    scale = PercentFormatter(1)
    figure.colorbar(image, label="probability of the arrow", format=scale, shrink=min(1, 4 / side))
    return figure


def intervals(labels: Sequence[str], values: Floats, title: str, *, change: bool = False) -> Figure:
    """Draw a bar and an interval for each label. `values` has the columns value, lower, upper."""
    figure = Figure(figsize=(6.4, 1.2 + 0.3 * len(labels)), layout="constrained")
    axes = figure.subplots()
    rows, (value, lower, upper) = np.arange(len(labels)), values.T * (100 if change else 1)
    axes.barh(rows, value, 0.62, color=np.where(value < 0, "#f0c28a", PALE).tolist())
    axes.hlines(rows, lower, upper, color=INK, lw=2)
    axes.set_yticks(rows, labels, parse_math=False)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.set_title(title, loc="left", size=11, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    if change:
        axes.axvline(0, color=INK, lw=0.8)
        axes.set_xlabel("change in probability, in percentage points")
    else:
        axes.set(xlim=(0, 1), xlabel="probability")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def sensitivity(edges: Sequence[str], sizes: Sequence[float], probabilities: Floats) -> Figure:
    """Draw each edge's probability against the prior's equivalent sample size."""
    figure = Figure(figsize=(7.5, 3.6), layout="constrained")
    axes = figure.subplots()
    styles = zip(probabilities, cycle(_COLOURS), cycle("os^Dv<>"))
    lines = [axes.plot(sizes, row, color=c, marker=m, clip_on=False)[0] for row, c, m in styles]
    axes.set(xscale="log", ylim=(0, 1), xlabel="equivalent sample size", ylabel="probability")
    axes.set_xticks(sizes, [f"{size:g}" for size in sizes])
    axes.minorticks_off()
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    if lines:
        legend = figure.legend(lines, [""] * len(lines), loc="outside right upper", frameon=False)
        for text, edge in zip(legend.get_texts(), edges, strict=True):
            text.set(text=edge, parse_math=False)  # a label that starts with _ would be skipped
    return figure


def chains(names: Sequence[str], traces: Floats) -> Figure:
    """Draw each quantity's path in each chain. `traces` has the axes (quantity, chain, draw)."""
    figure = Figure(figsize=(7.5, 0.6 + 1.4 * len(names)), layout="constrained")
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    shown = np.arange(0, traces.shape[2], max(traces.shape[2] // 400, 1))
    for axes, name, paths in zip(panels, names, traces, strict=True):
        axes.set_prop_cycle(color=_COLOURS)
        axes.plot(shown, paths[:, shown].T, lw=0.6, alpha=0.8)
        axes.set_title(name, loc="left", size=10, parse_math=False)
        axes.ticklabel_format(useOffset=False)
        axes.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel("draw")
    return figure
