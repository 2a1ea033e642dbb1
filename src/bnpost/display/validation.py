"""Figures for cross-validation and for the check of fit."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

_WORST = 12
_MOST_STATES = 8


def fit_figure(table: pd.DataFrame) -> Figure:
    """Draw the worst tables' discrepancies over the range that chance allows."""
    worst = table.head(_WORST)
    places = np.arange(len(worst))
    figure = Figure(figsize=(6.4, 1.5 + 0.28 * len(worst)), layout="constrained")
    axes = figure.subplots()
    axes.barh(places, worst["limit"], height=0.6, color="0.87", label="within chance")
    for flagged, colour, mark, label in ((False, "C0", "o", "fits"), (True, "C3", "X", "flagged")):
        if (chosen := worst["flagged"].to_numpy() == flagged).any():
            values = worst["discrepancy"][chosen]
            axes.plot(values, places[chosen], mark, color=colour, label=label, clip_on=False)
    names = zip(worst["first"], worst["second"], strict=True)
    axes.set_yticks(places, [" × ".join(filter(None, pair)) for pair in names], parse_math=False)
    axes.invert_yaxis()
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.set_xlim(0, 1.5 * max(worst["limit"].max(), worst["discrepancy"].max(), 1))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_xlabel("discrepancy between the real table and the model (G²)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    return figure


def calibration_figure(calibration: pd.DataFrame, target: str) -> Figure:
    """Draw how often each state came, against the probability that it was given."""
    figure = Figure(figsize=(5.6, 4.6), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.6", linestyle="--", linewidth=1)
    groups = list(calibration.groupby("state", sort=False))
    # Of two states, each one's curve is the other's turned around.
    shown = groups[1:] if len(groups) == 2 else groups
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
    if len(shown) <= _MOST_STATES:
        labels = [f"{target} = {state}" for state, _ in shown]
        for text in axes.legend(curves, labels, frameon=False, loc="upper left").get_texts():
            text.set_parse_math(False)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    axes.set_xlabel("probability given to a held-out case")
    axes.set_ylabel("share of such cases in that state")
    axes.spines[["top", "right"]].set_visible(False)
    return figure
