"""Choose the cut points of bins."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.core.bins import Bins, Kind, position
from bnpost.core.errors import BnpostError

# The share of a bin's cases that may move to its neighbour for the sake of a rounder cut.
_SLACK = 0.04
_TIME_STEPS = (86_400, 3_600, 60, 1, 1e-3)


def by_quantiles(values: Floats, totals: Floats, count: int, kind: Kind) -> Bins:
    """Cut into at most `count` bins with about as many cases each. Ties can leave fewer."""
    values, picks = np.unique(values[totals > 0], return_inverse=True)
    if len(values) < 2:
        return Bins((), kind)
    below = np.concatenate([[0], np.cumsum(np.bincount(picks, totals[totals > 0]))])
    starts = np.arange(1, len(values))  # the first value of each bin but the lowest
    if len(values) > count:
        wanted = below[-1] * np.arange(1, count) / count
        nearest = np.ceil(np.interp(wanted, below, np.arange(len(below))) - 0.5)
        starts = np.unique(np.clip(nearest, 1, len(values) - 1).astype(np.intp))
    sizes = np.diff(below[[0, *starts, len(values)]])
    cuts = []
    for i, start in enumerate(starts):
        slack = _SLACK * min(sizes[i], sizes[i + 1])
        for cut in _roundings(float(values[start]), kind):
            if abs(below[np.searchsorted(values, cut)] - below[start]) <= slack:
                cuts.append(cut)
                break
    return Bins(tuple(cuts), kind)


def _roundings(value: float, kind: Kind) -> Iterator[float]:
    """Yield ever closer round numbers, and last the value itself."""
    if not math.isfinite(value):
        return
    if kind == "date":
        yield from (float(value // step * step) for step in _TIME_STEPS)
    else:
        yield from (float(f"{value:.{digits}g}") for digits in range(2, 16))
    yield value


def at_edges(name: str, edges: Sequence[object], measure: Callable[[Kind], Floats]) -> Bins:
    """Cut at the user's edges. If they enclose every value, the outer two only close the range."""
    kind: Kind = "number" if position(edges[0], "number") is not None else "date"
    places = [position(edge, kind) for edge in edges]
    cuts = [place for place in places if place is not None]
    if len(cuts) < len(places) or sorted(set(cuts)) != cuts:
        raise BnpostError(
            f"The bin edges of {name!r} must be rising numbers, or rising dates such as "
            f"'2024-12-31', not {list(edges)!r}."
        )
    values = measure(kind)
    values = values[~np.isnan(values)]
    if len(cuts) > 2 and len(values) and cuts[0] <= values.min() and values.max() <= cuts[-1]:
        cuts = cuts[1:-1]
    return Bins(tuple(cut for cut in cuts if math.isfinite(cut)), kind)
