"""Plots of beliefs about a probability."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from bnpost.conjugate.bernoulli import BernoulliPrior
from bnpost.core.arrays import Floats
from bnpost.display import canvas
from bnpost.display.canvas import BLUE, INK, ORANGE

_LOOKS = ((BLUE, "-"), (ORANGE, "--"), (INK, ":"), ("#009e73", "-."))


def beliefs(curves: Mapping[str, BernoulliPrior], label: str = "θ") -> Figure:
    """Draw the density of each belief about a chance."""
    spans = [np.linspace(*belief.interval(0.9999), 200) for belief in curves.values()]
    theta = np.unique(np.clip([np.linspace(0, 1, 200), *spans], 1e-3, 1 - 1e-3))
    return lines(theta, {name: each.pdf(theta) for name, each in curves.items()}, label, "density")


def lines(x: Floats, curves: Mapping[str, Floats], across: str, up: str) -> Figure:
    """Draw up to four labelled curves."""
    figure, axes = canvas.blank(2.4 + 0.2 * len(curves))
    looks = zip(curves.values(), _LOOKS, strict=False)
    drawn = [axes.plot(x, y, color=colour, ls=dashes, lw=1.8)[0] for y, (colour, dashes) in looks]
    axes.set(xlabel=across, ylabel=up)
    axes.margins(x=0)
    canvas.legend(figure, drawn, list(curves))
    return figure
