"""What a user says of one variable: a state, a value, a list of states, or an interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnpost.core.arrays import Bools, Floats
from bnpost.core.domain import Variable
from bnpost.core.errors import BnpostError
from bnpost.core.numbers import boundaries, nearest
from bnpost.core.support import Support

_Range = tuple[float, float, bool, bool]  # the ends, and whether each is closed


@dataclass(frozen=True, eq=False)
class Finding:
    """A variable's value, or else the states and ranges that it lies in."""

    variable: Variable
    stated: Any  # as it is shown
    value: float | None = None  # a number, where the model sees numbers
    codes: tuple[int, ...] = ()
    ranges: tuple[_Range, ...] = ()

    @classmethod
    def of(cls, variable: Variable, stated: object, *, measured: bool) -> "Finding":
        """Read a finding. Unless numbers are `measured`, a raw value stands for its bin."""
        is_state = (
            isinstance(stated, tuple | frozenset | pd.Interval)
            and variable.find(stated) is not None
        )
        if not is_state and isinstance(stated, list | tuple | set | frozenset | range | np.ndarray):
            items = sorted(stated, key=str) if isinstance(stated, set | frozenset) else list(stated)
            return cls._any_of(variable, items)
        if not is_state and isinstance(stated, pd.Interval):
            return cls(variable, stated, ranges=(_range(variable, stated),))
        if measured and variable.numeric and (number := variable.number(stated)) is not None:
            if not np.isfinite(number):
                raise BnpostError(f"The value of {variable.name!r} must be finite, not {stated!r}.")
            code = None if variable.bins else variable.find(stated)
            return cls(variable, stated if code is None else variable.states[code], number)
        return cls.of_code(variable, variable.code(stated))

    @classmethod
    def of_code(cls, variable: Variable, code: int) -> "Finding":
        """State that a variable has one state."""
        return cls(variable, variable.states[code], codes=(code,))

    @classmethod
    def _any_of(cls, variable: Variable, items: list[Any]) -> "Finding":
        if not items:
            raise BnpostError(f"The list for {variable.name!r} is empty. If unknown, leave it out.")
        for item in items:
            if variable.bins and variable.number(item) is not None:
                raise BnpostError(
                    f"A list for {variable.name!r} takes its bands or pandas Intervals, not the "
                    f"number {item!r}. For a range, give pd.Interval(low, high)."
                )
        parts = [cls.of(variable, item, measured=False) for item in items]
        codes = tuple(sorted({code for part in parts for code in part.codes}))
        ranges = tuple(each for part in parts for each in part.ranges)
        return cls(variable, [part.stated for part in parts], None, codes, ranges)

    @property
    def code(self) -> int | None:
        """The state, if the finding was given as one."""
        return self.codes[0] if self.codes and not isinstance(self.stated, list) else None

    def holds(self, values: Floats, codes: Any) -> Bools:
        """Mark the values, each with the code of its state, that meet the finding."""
        met = np.isin(codes, self.codes) | (values == self.value)
        for low, high, closed_low, closed_high in self.ranges:
            above = (values > low) | (closed_low & (values == low))
            met |= above & ((values < high) | (closed_high & (values == high)))
        return np.asarray(met)

    def knots(self, support: Support) -> Bools:
        """Mark the knots that meet the finding."""
        if support.measured:
            return self.holds(support.knots, support.state)
        return np.asarray(self.states()[support.state])

    def stretches(self) -> tuple[Floats, Bools]:
        """Cut the line at the ends of bands and ranges, and mark the stretches that meet it."""
        ends = [end for each in self.ranges for end in each[:2] if np.isfinite(end)]
        edges = np.union1d(boundaries(self.variable), ends)
        outer = 2 * np.abs(edges).max(initial=0.0) + 1
        inside = (np.append(-outer, edges) + np.append(edges, outer)) / 2
        return edges, self.holds(inside, nearest(self.variable, inside))

    def states(self) -> Bools:
        """Mark the states that meet the finding, or refuse a range that splits a bin."""
        variable, codes = self.variable, np.arange(len(self.variable.states))
        if not self.ranges:
            return np.isin(codes, self.codes)
        if not variable.bins:
            return self.holds(np.array(variable.states, dtype=np.float64), codes)
        edges = np.array([-np.inf, *variable.bins.cuts, np.inf])
        met = np.isin(codes, self.codes)
        for low, high, *_ in self.ranges:
            if split := [end for end in (low, high) if end not in edges]:
                at = int(np.searchsorted(edges, split[0]))
                near = " and ".join(f"{edge:g}" for edge in edges[at - 1 : at + 1])
                raise BnpostError(
                    f"The interval {self.stated} splits a bin of {variable.name!r}, and a prior "
                    f"over tables sees only bins. The nearest edges are {near}. Use one of those, "
                    "set the bins with bins=, or learn with prior=bp.Regression()."
                )
            met[: len(edges) - 1] |= (edges[:-1] >= low) & (edges[1:] <= high)
        return np.asarray(met)


def _range(variable: Variable, interval: "pd.Interval[Any]") -> _Range:
    low, high = (variable.number(end) for end in (interval.left, interval.right))
    if not (variable.numeric or variable.bins) or low is None or high is None:
        kind = f"{variable.bins.kind}s" if variable.bins else "numbers"
        if variable.numeric or variable.bins:
            raise BnpostError(f"An interval of {variable.name!r} needs {kind} for its ends.")
        raise BnpostError(
            f"The states of {variable.name!r} are not numbers, so it takes no interval. Give a "
            "list of states."
        )
    return low, high, interval.closed_left, interval.closed_right
