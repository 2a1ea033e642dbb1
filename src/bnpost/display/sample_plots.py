"""Plots that hold a sampler's draws against what a posterior claims. ArviZ draws the samples."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bnpost.backends import arviz_figures
from bnpost.display import canvas
from bnpost.display.canvas import BLUE, COLOURS, ORANGE, PALE, TEXT
from bnpost.display.samples import Samples


def densities(panels: Sequence[Samples]) -> Figure:
    """Draw the histogram of each quantity's samples, with the claimed density over it."""
    figure = _grid(len(panels), 2.2, 0.6)
    for axes, panel in zip(figure.axes, panels, strict=True):
        arviz_figures.histogram(axes, panel.draws, panel.edges, PALE)
        axes.plot((panel.edges[1:] + panel.edges[:-1]) / 2, panel.density, color=ORANGE, lw=1.8)
        axes.set_title(canvas.fitted(panel.name), size=TEXT, parse_math=False)
        canvas.styled(axes).locator_params(axis="x", nbins=3)
    keys = [
        Patch(color=PALE),
        Line2D([], [], color="0.3", marker="o"),
        Line2D([], [], color=ORANGE),
    ]
    canvas.legend(figure, keys, ["PyMC's samples", "their mean and 95% interval", _claim(panels)])
    return figure


def forest(panels: Sequence[Samples]) -> Figure:
    """Draw each quantity's mean and 90% interval twice: as claimed, and as sampled.

    Each is measured from its claimed mean, in widths of its claimed interval, since on the scale
    of probability most intervals would be dots.
    """
    across = "distance from the claimed mean, in widths of the claimed 90% interval"
    figure, axes, places = canvas.rows([each.name for each in panels], across, keys=1)
    mean, low, high = np.array([each.claimed for each in panels]).T
    width = np.maximum(np.maximum(high, mean) - np.minimum(low, mean), 1e-12)
    draws = np.array([each.draws for each in panels])
    scaled = (draws - mean[:, None, None]) / width[:, None, None]
    arviz_figures.forest(axes, scaled, places + 0.25, BLUE)
    axes.hlines(places - 0.15, (low - mean) / width, (high - mean) / width, color=ORANGE, lw=1.5)
    axes.plot(np.zeros(len(places)), places - 0.15, "D", color=ORANGE, ms=4)
    keys = [Line2D([], [], color=ORANGE, marker="D", ms=4), Line2D([], [], color=BLUE, marker="o")]
    canvas.legend(figure, keys, [_claim(panels), "PyMC's samples"], columns=2)
    return figure


def ranks(panels: Sequence[Samples]) -> Figure:
    """Draw how each chain's ranks stray from an even spread (Säilynoja et al. 2022)."""
    figure = _grid(len(panels), 2.2, 0)
    for axes, panel in zip(figure.axes, panels, strict=True):
        arviz_figures.ranks(axes, panel.draws, COLOURS)
        axes.set_title(canvas.fitted(panel.name), size=TEXT, parse_math=False)
        canvas.styled(axes).set_xlabel("rank among all the draws, from 0 to 1")
    return figure


def _grid(count: int, height: float, below: float) -> Figure:
    columns = min(count, 2 if count == 4 else 3)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(canvas.WIDTH * columns, height * rows + below), layout="constrained")
    for place in range(count):
        figure.add_subplot(rows, columns, place + 1)
    return figure


def _claim(panels: Sequence[Samples]) -> str:
    return "closed form" if panels[0].closed else "bnpost's own draws"
