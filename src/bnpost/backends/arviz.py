"""ArviZ's convergence diagnostics, its trees of draws, and its plots of a sampler's draws."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bnpost.backends.pymc_models import Names
from bnpost.backends.pymc_nuts import CHAINS
from bnpost.core.arrays import Floats
from bnpost.core.errors import BnpostError

if TYPE_CHECKING:
    from matplotlib.axes import Axes


MAX_DRAWN_CELLS = 2**27


def diagnose(traces: Floats) -> tuple[Floats, Floats]:
    """Return each quantity's rank-normalised split R-hat and its bulk effective sample size.

    `traces` has the axes (quantity, chain, draw). A quantity that never moves gets 1 and the
    number of draws. One that cannot be judged (a NaN, or under four draws) gets infinity and 0.
    """
    from arviz_stats.base import array_stats

    values = np.asarray(traces, dtype=np.float64)
    quantities, chains, draws = values.shape
    if chains == 1:  # ArviZ gives no R-hat for one chain, so its halves are compared.
        values = values[:, :, draws % 2 :].reshape(quantities, 2, draws // 2)
    r_hat, ess = np.ones(quantities), np.full(quantities, float(chains * draws))
    moving = (values != values[:, :1, :1]).any(axis=(1, 2))
    if moving.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            r_hat[moving] = array_stats.rhat(values[moving])
            ess[moving] = array_stats.ess(values[moving])
    return np.where(np.isnan(r_hat), np.inf, r_hat), np.nan_to_num(ess)


def ess_of_mean(traces: Floats) -> Floats:
    """Return how many independent draws would give each quantity's mean as well, at most all."""
    from arviz_stats.base import array_stats

    # ArviZ takes a trace whose values are all tiny for a constant one.
    span = np.ptp(traces, axis=(1, 2), keepdims=True)
    ess = array_stats.ess(traces / np.where(span > 0, span, 1), method="mean")
    return np.asarray(np.minimum(ess, traces[0].size), dtype=np.float64)


def datatree(draws: Mapping[Names, Floats], coords: Mapping[str, Sequence[Any]]) -> Any:
    """Gather each variable's draws, with the axes (chain, draw, *its own)."""
    from arviz_base import from_dict

    return from_dict(
        {"posterior": {names.parameters: each for names, each in draws.items()}},
        sample_dims=["chain", "draw"],
        coords=coords,
        dims={names.parameters: list(names.dims) for names in draws},
        check_conventions=False,
    )


def refuse_many_draws(draws: int, size: int, what: str) -> None:
    """Refuse a tree of draws that would not fit in memory."""
    if size * CHAINS * draws > MAX_DRAWN_CELLS:
        raise BnpostError(
            f"{CHAINS} chains of {draws:,} draws of {size:,} {what} pass the limit of "
            f"{MAX_DRAWN_CELLS:,} numbers. At most {MAX_DRAWN_CELLS // size // CHAINS:,} "
            "draws fit."
        )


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
    tree = _tree(draws[:, :: max(draws.shape[1] // 125, 1)])
    along = {"color": ["chain"], "overlay": ["chain"]}
    plot_rank(
        tree,
        plot_collection=_collection(tree, axes, aes=along, color=list(colours)),
        backend="matplotlib",
        stats={"ecdf_pit": {"n_simulations": 200}},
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
