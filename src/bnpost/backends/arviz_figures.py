"""Draw samples with ArviZ, on axes that pyplot knows nothing of."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bnpost.core.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def histogram(axes: "Axes", draws: Floats, edges: Floats, colour: str) -> None:
    """Draw the density of draws (chain, draw), with their mean and 95% equal-tailed interval."""
    from arviz_plots import plot_dist

    tree = _tree(draws)
    plot_dist(
        tree,
        plot_collection=_collection(tree, axes),
        backend="matplotlib",
        kind="hist",
        # ArviZ's own defaults differ between its versions, and it rounds a mean to two figures.
        point_estimate="mean",
        ci_kind="eti",
        ci_prob=0.95,
        stats={"dist": {"bins": edges, "density": True}, "point_estimate": {"round_to": "none"}},
        visuals={
            "dist": False,
            "face": {"color": colour, "alpha": 1},
            "title": False,
            "point_estimate_text": False,
        },
    )


def forest(axes: "Axes", draws: Floats, heights: Floats, colour: str) -> None:
    """Draw the mean and the 90% interval of draws (quantity, chain, draw), each at its height."""
    import xarray
    from arviz_plots import plot_forest

    tree = _tree(np.moveaxis(draws, 0, -1), ["quantity"])
    both = xarray.DataArray(np.array([axes, axes], dtype=object), {"column": ["labels", "forest"]})
    along = {"y": ["quantity"], "overlay": ["quantity"]}
    plot_forest(
        tree,
        plot_collection=_collection(tree, axes, both, aes=along, y=heights.tolist()),
        backend="matplotlib",
        combined=True,
        point_estimate="mean",
        ci_kind="eti",
        ci_probs=(0.5, 0.9),
        labels=[],
        stats={"point_estimate": {"round_to": "none"}},
        visuals={
            "trunk": False,
            "twig": {"color": colour, "width": 1.5},
            "point_estimate": {"color": colour, "size": 16},
            "ticklabels": False,
            "remove_axis": False,
        },
    )


def ranks(axes: "Axes", draws: Floats, colours: Sequence[str]) -> None:
    """Draw the rank plot of draws (chain, draw), with its 99% envelope."""
    from arviz_plots import plot_rank

    # The envelope is for independent draws, and its cost grows with their number.
    tree = _tree(draws[:, :: max(draws.shape[1] // 200, 1)])
    along = {"color": ["chain"], "overlay": ["chain"]}
    plot_rank(
        tree,
        plot_collection=_collection(tree, axes, aes=along, color=list(colours)),
        backend="matplotlib",
        visuals={"title": False, "xlabel": False, "credible_interval": {"color": "0.4"}},
    )


def _tree(draws: Floats, dims: Sequence[str] = ()) -> Any:
    from arviz_base import from_dict

    return from_dict({"posterior": {"probability": draws}}, dims={"probability": list(dims)})


def _collection(tree: Any, axes: "Axes", plots: Any = None, **looks: Any) -> Any:
    import xarray
    from arviz_plots import PlotCollection

    plots = np.array(axes, dtype=object) if plots is None else plots
    targets = xarray.Dataset({"figure": np.array(axes.figure, dtype=object), "plot": plots})
    data = tree["posterior"].dataset
    return PlotCollection(data, xarray.DataTree(targets), backend="matplotlib", **looks)
