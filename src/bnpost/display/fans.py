"""Draw a forecast as a fan chart."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from bnpost.core.arrays import Floats
from bnpost.display import canvas
from bnpost.display.canvas import BLUE, INK, PALE, TEXT, WIDTH


def fans(titles: Sequence[str], past: Floats, ahead: Floats, levels: Sequence[float]) -> Figure:
    """Draw a panel for each variable.

    `past` is indexed [step, variable]. `ahead` has a third axis: the mean, and then the two ends of
    the interval of each level, the widest first.
    """
    figure = Figure(figsize=(WIDTH, 1.0 + 1.4 * len(titles)), layout="constrained")
    panels = figure.subplots(len(titles), sharex=True, squeeze=False)[:, 0]
    before, after = np.arange(1 - len(past), 1), np.arange(len(ahead) + 1)
    for v, (axes, title) in enumerate(zip(panels, titles, strict=True)):
        canvas.styled(axes).locator_params(axis="x", integer=True)
        axes.set_title(canvas.fitted(title), loc="left", size=TEXT, weight="bold", parse_math=False)
        # The fan opens from the last value, or from the first step if that value is missing.
        start = ahead[0, v] if np.isnan(past[-1, v]) else np.full(ahead.shape[2], past[-1, v])
        mean, *ends = np.vstack([start, ahead[:, v]]).T
        bands = [
            axes.fill_between(after, ends[2 * k], ends[2 * k + 1], color=PALE, alpha=shade, lw=0)
            for k, shade in enumerate(np.linspace(0.4, 1, len(levels)))
        ]
        seen = axes.plot(before, past[:, v], ".-", color=INK, lw=1, ms=2.5)
        line = axes.plot(after, mean, color=BLUE, lw=2)
        axes.yaxis.grid(color="0.5", alpha=0.18, lw=0.6)
    panels[-1].set_xlabel("steps after the last row")
    names = ["seen", "mean", *(f"{100 * level:g}%" for level in levels)]
    canvas.legend(figure, [*seen, *line, *bands], names, columns=4)
    return figure
