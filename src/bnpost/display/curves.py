"""Draw an answer across a variable."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from bnpost.core.arrays import Floats
from bnpost.display import canvas
from bnpost.display.canvas import BLUE, ORANGE, PALE


def curve(
    along: str,
    answer: str,
    x: Floats | Sequence[str],
    values: Floats,
    *,
    share: bool = False,
    counted: Floats | None = None,
) -> Figure:
    """Draw an answer with its band against numbers, or with its intervals by state.

    `values` has the columns value, lower and upper; they are probabilities if `share`. `counted`
    has a row for each point from the cases: its x, or its state's place, and its value.
    """
    value, lower, upper = values.T
    marks: list[Artist]
    scale: Axis
    if isinstance(x, np.ndarray):
        figure, axes = canvas.blank(2.5 + 0.2 * (counted is not None), answer)
        marks = [axes.fill_between(x, lower, upper, color=PALE, alpha=0.7, lw=0)]
        axes.plot(x, value, color=BLUE, lw=2)
        axes.set_xlabel(canvas.fitted(along, 38))
        scale, points = axes.yaxis, counted
        if share:
            axes.set_ylim(0, _top(upper, counted))
    else:
        figure, axes, places = canvas.rows(x, answer, along, keys=counted is not None)
        axes.hlines(places, 0, 1, color="0.8", lw=0.8, transform=axes.get_yaxis_transform())
        marks = [axes.hlines(places, lower, upper, color=PALE, lw=7)]
        axes.plot(value, places, "|", color=BLUE, ms=11, mew=2.5, clip_on=False)
        scale, points = axes.xaxis, None
        if counted is not None:
            points = np.column_stack([counted[:, 1], places[counted[:, 0].astype(int)]])
        if share:
            axes.set_xlim(0, _top(upper, counted))
    _ruled(scale, share)
    if points is not None:
        marks += axes.plot(*points.T, "o", color=ORANGE, ms=4.5, clip_on=False)
        canvas.legend(figure, marks, ["model's interval", "counted cases"], columns=2)
    return figure


def _top(upper: Floats, counted: Floats | None) -> float:
    """Show the whole scale of probability, unless all of the answer is rare."""
    most = max(upper.max(initial=0), 0 if counted is None else counted[:, 1].max(initial=0))
    return 1.0 if most > 0.4 or most == 0 else float(1.15 * most)


def _ruled(scale: Axis, share: bool) -> None:
    scale.grid(color="0.5", alpha=0.18, lw=0.6)
    if share:
        scale.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))
