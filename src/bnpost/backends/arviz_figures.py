"""Draw samples with ArviZ, on axes that pyplot knows nothing of."""

from typing import TYPE_CHECKING

import numpy as np

from bnpost.core.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def histogram(axes: "Axes", draws: Floats, edges: Floats, colour: str) -> None:
    """Draw the density of draws (chain, draw), with their mean and 95% equal-tailed interval."""
    import xarray
    from arviz_base import from_dict
    from arviz_plots import PlotCollection, plot_dist

    tree = from_dict({"posterior": {"probability": draws}})
    targets = {"figure": np.array(axes.figure, dtype=object), "plot": np.array(axes, dtype=object)}
    canvas = xarray.DataTree(xarray.Dataset(targets))
    plot_dist(
        tree,
        plot_collection=PlotCollection(tree["posterior"].dataset, canvas, backend="matplotlib"),
        backend="matplotlib",
        kind="hist",
        # ArviZ's own defaults differ between its versions.
        point_estimate="mean",
        ci_kind="eti",
        ci_prob=0.95,
        stats={"dist": {"bins": edges, "density": True}},
        visuals={
            "dist": False,
            "face": {"color": colour, "alpha": 1},
            "title": False,
            "point_estimate_text": False,
        },
    )
