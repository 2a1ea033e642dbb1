"""The rows of a series, which a forecast and an update start from."""

from typing import Any

import numpy as np

from bnpost.core.domain import Domain
from bnpost.core.timeline import Timeline, lags_of, present
from bnpost.io.storage import graphs
from bnpost.io.storage.archive import Entry


def pack(line: Timeline) -> dict[str, Any]:
    """Return all but the variables and the number of lags, which the cases hold."""
    fields = ("values", "names", "series", "times", "dated", "steps", "intervened", "weights")
    return {name: getattr(line, name) for name in fields}


def unpack(entry: Entry, domain: Domain, lags: int) -> Timeline | None:
    """Undo `pack`."""
    entry.require(lags == lags_of(domain).max() < len(domain), "does not fit the lagged copies")
    if not lags:
        return None
    own = present(domain)
    values = entry["values"].array(np.float64, None, len(own))
    line = Timeline(
        own,
        lags,
        values,
        entry["names"].each(Entry.text),
        entry["series"].array(np.int64, len(values)),
        entry["times"].array(np.float64, len(values)),
        entry["dated"].of_type(bool),
        entry["steps"].array(np.int64, len(values)),
        entry["intervened"].maybe(lambda e: e.array(np.bool_, *values.shape).view(np.uint8) != 0),
        entry["weights"].maybe(lambda stored: graphs.amounts(stored, len(values))),
    )
    same = len(own) * (lags + 1) == len(domain) and line.extended.variables == domain.variables
    entry.require(same, "does not fit the lagged copies")
    named = np.array_equal(np.unique(line.series), np.arange(len(line.names)))
    moves = np.diff(line.series)
    rising = ((moves > 0) | ((moves == 0) & (np.diff(line.steps) > 0))).all()
    bounded = np.isfinite(line.times).all() and ((line.steps >= 0) & (line.steps <= 2**32)).all()
    entry.require(len(values) and named and rising and bounded, "is not in order")
    for column, variable in zip(values.T, own.variables, strict=True):
        known = np.isnan(column) | np.isin(column, np.arange(len(variable.states)))
        entry["values"].require(variable.numeric or known.all(), "has a state out of range")
    return line
