"""Plots of beliefs about a probability, and of samples under the density claimed for them."""

import math
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bnpost.backends import arviz_figures
from bnpost.conjugate.bernoulli import BernoulliPrior
from bnpost.core.arrays import Floats
from bnpost.display.charts import BLUE, INK, ORANGE, PALE
from bnpost.display.samples import Samples

_LOOKS = ((BLUE, "-"), (ORANGE, "--"), (INK, ":"), ("#009e73", "-."))


def overlays(panels: Sequence[Samples]) -> Figure:
    """Draw each panel's samples by ArviZ, with the claim over them."""
    columns = min(len(panels), 2 if len(panels) == 4 else 3)
    rows = math.ceil(len(panels) / columns)
    size = (3 * columns, 2.2 * rows + 0.4) if len(panels) > 2 else (6.4, 3)
    figure = Figure(figsize=size, layout="constrained")
    for place, panel in enumerate(panels):
        axes = figure.add_subplot(rows, columns, place + 1)
        arviz_figures.histogram(axes, panel.draws, panel.edges, PALE)
        axes.plot((panel.edges[1:] + panel.edges[:-1]) / 2, panel.density, color=ORANGE, lw=1.8)
        title = textwrap.fill(panel.name, 38, max_lines=3, placeholder=" …")
        axes.set_title(title, size=9, parse_math=False)
        axes.locator_params(axis="x", nbins=4)
        axes.tick_params(labelsize=8)
    keys = [
        Patch(color=PALE),
        Line2D([], [], color="0.3", marker="o"),
        Line2D([], [], color=ORANGE),
    ]
    claim = "closed form" if panels[0].closed else "Gibbs sampler"
    labels = ["PyMC's samples", "their mean and 95% interval", claim]
    figure.legend(keys, labels, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return figure


def beliefs(curves: Mapping[str, BernoulliPrior], label: str = "θ") -> Figure:
    """Draw the density of each belief about a chance."""
    spans = [np.linspace(*belief.interval(0.9999), 200) for belief in curves.values()]
    theta = np.unique(np.clip([np.linspace(0, 1, 200), *spans], 1e-3, 1 - 1e-3))
    return lines(theta, {name: each.pdf(theta) for name, each in curves.items()}, label, "density")


def lines(x: Floats, curves: Mapping[str, Floats], across: str, up: str) -> Figure:
    """Draw up to four labelled curves."""
    figure = Figure(figsize=(6.4, 3), layout="constrained")
    axes = figure.subplots()
    for (name, y), (colour, dashes) in zip(curves.items(), _LOOKS, strict=False):
        axes.plot(x, y, color=colour, ls=dashes, lw=1.8, label=name)
    axes.set(xlabel=across, ylabel=up)
    axes.margins(x=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure
