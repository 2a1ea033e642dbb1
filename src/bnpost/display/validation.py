"""Figures for cross-validation and for the check of fit."""

import pandas as pd
from matplotlib.figure import Figure

from bnpost.display import canvas
from bnpost.display.words import Words

_WORST = 8
_MOST_STATES = 8


def fit_figure(table: pd.DataFrame, words: Words) -> Figure:
    """Draw the worst tables' discrepancies over the range that chance allows."""
    worst = table.head(_WORST)
    pairs = zip(worst["first"], worst["second"], strict=True)
    names = [" × ".join(map(words.title, filter(None, pair))) for pair in pairs]
    figure, axes, places = canvas.rows(names, "distance from the real counts (G²)", keys=1)
    marks = {"within chance": axes.barh(places, worst["limit"], height=0.7, color="0.8")[0]}
    looks = ((False, canvas.BLUE, "o", "not flagged"), (True, "#a3211a", "X", "flagged"))
    dots = {
        label: axes.plot(worst["discrepancy"][chosen], places[chosen], mark, color=colour)[0]
        for flagged, colour, mark, label in looks
        if (chosen := worst["flagged"].to_numpy() == flagged).any()
    }
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.set_xlim(-0.1, 1.5 * max(worst["limit"].max(), worst["discrepancy"].max(), 1))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    canvas.legend(figure, [*marks.values(), *dots.values()], [*marks, *dots], columns=3)
    return figure


def calibration_figure(calibration: pd.DataFrame, target: str, words: Words) -> Figure:
    """Draw how often each state came, against the probability that it was given."""
    groups = list(calibration.groupby("state", sort=False))
    # Of two states, each one's curve is the other's turned around.
    shown = groups[1:] if len(groups) == 2 else groups
    named = len(shown) <= _MOST_STATES
    figure, axes = canvas.blank(3.4 + 0.2 * named * len(shown), words.title(target))
    axes.plot([0, 1], [0, 1], color="0.6", linestyle="--", linewidth=1)
    curves = [
        axes.errorbar(
            bands["predicted"],
            bands["observed"],
            [bands["observed"] - bands["lower"], bands["upper"] - bands["observed"]],
            marker="o",
            markersize=4,
            linewidth=1.2,
            elinewidth=0.7,
        )
        for _, bands in shown
    ]
    if named:
        lines = [curve.lines[0] for curve in curves]
        canvas.legend(figure, lines, [words.state(target, state) for state, _ in shown])
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.set_xlabel("probability given to a held-out case")
    axes.set_ylabel("share of such cases in that state")
    return figure


def means_figure(groups: pd.DataFrame, target: str, words: Words) -> Figure:
    """Draw the mean value in groups of cases, against the mean that was predicted for them."""
    figure, axes = canvas.blank(3.4, words.title(target))
    ends = [groups["predicted"].min(), groups["predicted"].max()]
    axes.plot(ends, ends, color="0.6", linestyle="--", linewidth=1)
    reach = groups["upper"] - groups["observed"]
    axes.errorbar(groups["predicted"], groups["observed"], reach, fmt="o", color=canvas.BLUE)
    axes.set_xlabel("mean predicted for held-out cases")
    axes.set_ylabel("mean of such cases")
    return figure
