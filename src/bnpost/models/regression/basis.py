"""The functions of a variable that enter another variable's regression.

A number has a line and the sines that are the eigenfunctions of a cubic smoothing spline (Wahba,
1978). Labels have an indicator each. Every basis lists its plainest functions first.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from bnpost.core.arrays import Floats, Ints
from bnpost.core.support import heaps_of

Singles = NDArray[np.float32]
Kind = Literal[
    "line", "raw", "label", "heap", "curve", "wiggle", "parabola", "trend", "season", "harmonic"
]

FEW_LABELS = 12  # More than this are effects that a fit absorbs, and no columns.
_CURVES, _WIGGLES = 5, 13
_BEYOND = 5.0  # a curve's usual bend, π² / 2, goes on past the cases in an unknown direction


class Basis(Protocol):
    """A variable's functions."""

    @property
    def terms(self) -> tuple[tuple[Kind, float], ...]:
        """What each function is, and its prior scale among those of its kind."""

    @property
    def sizes(self) -> tuple[int, int]:
        """How many functions a weak link takes, and how many a family of a network does."""

    @property
    def levels(self) -> Floats:
        """The values that can have an effect of their own, rising."""

    def at(self, values: Floats, count: int) -> Singles:
        """Return the first functions at some values, along a new first axis."""


@dataclass(frozen=True, eq=False)
class Labels:
    """States with no order. Two share one function."""

    shares: Floats

    @property
    def terms(self) -> tuple[tuple[Kind, float], ...]:
        """What each function is, and its prior scale."""
        if len(self.shares) <= 2:
            return (("line", 1.0),) * (len(self.shares) - 1)
        return (("label", 1.0),) * (len(self.shares) if len(self.shares) <= FEW_LABELS else 0)

    @property
    def sizes(self) -> tuple[int, int]:
        """All of the functions, for any link."""
        return len(self.terms), len(self.terms)

    @property
    def levels(self) -> Floats:
        """The codes."""
        return np.arange(len(self.shares), dtype=np.float64)

    def at(self, values: Floats, count: int) -> Singles:
        """Return centred indicators."""
        if len(self.shares) == 2:
            return np.asarray(2 * (values[np.newaxis] - self.shares[1]), np.float32)[:count]
        codes = np.arange(count).reshape(-1, *[1] * values.ndim)
        return np.asarray(np.subtract(values == codes, self.shares[codes], dtype=np.float32))


@dataclass(frozen=True, eq=False)
class Levels:
    """An indicator for each of many values, where another variable's effects are absorbed."""

    levels: Floats

    @property
    def terms(self) -> tuple[tuple[Kind, float], ...]:
        """What each function is, and its prior scale."""
        return (("label", 1.0),) * len(self.levels)

    @property
    def sizes(self) -> tuple[int, int]:
        """All of the functions, for any link."""
        return len(self.levels), len(self.levels)

    def at(self, values: Floats, count: int) -> Singles:
        """Return the indicators."""
        return np.equal.outer(self.levels[:count], values).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Means:
    """Each level's mean of some other inputs (Mundlak, 1978).

    Pooling a label's effects leaves some of its confounding in those inputs' slopes. These take it.
    """

    levels: Floats
    table: Floats  # [input, level], and last zeros for any other value

    @property
    def terms(self) -> tuple[tuple[Kind, float], ...]:
        """What each function is, and its prior scale."""
        return (("line", 1.0),) * len(self.table)

    @property
    def sizes(self) -> tuple[int, int]:
        """All of the functions, for any link."""
        return len(self.table), len(self.table)

    def at(self, values: Floats, count: int) -> Singles:
        """Look the means up."""
        return self.table[:count, level_of(self.levels, values)].astype(np.float32)


@dataclass(frozen=True, eq=False)
class Axis:
    """The standardised value, or else a standardised arcsinh((x − origin) / width)."""

    origin: float
    width: float
    bent: bool
    mean: float = 0.0
    sd: float = 1.0

    @classmethod
    def of(cls, knots: Floats, mass: Floats, origin: float, width: float, bent: bool) -> "Axis":
        """Standardise over values with these shares."""
        values = cls(origin, width, bent)(knots)
        mean = float(mass @ values)
        return cls(origin, width, bent, mean, float(np.sqrt(mass @ (values - mean) ** 2)) or 1.0)

    @classmethod
    def straight(cls, knots: Floats, mass: Floats) -> "Axis":
        """Return the axis of the values themselves."""
        span = float(knots[-1] / 2 - knots[0] / 2) or 1.0
        return cls.of(knots, mass, float(knots[0]), span, False)

    @classmethod
    def logarithmic(cls, knots: Floats, mass: Floats) -> "Axis":
        """Return the axis of the logarithms of values above zero."""
        return cls.of(knots, mass, 0.0, float(knots[0]) / 20, True)

    @classmethod
    def straightening(cls, knots: Floats, mass: Floats) -> "Axis":
        """Return the axis on which the values look most normal. A straight one has a head start."""
        plain, ranks = cls.straight(knots, mass), mass.cumsum() - mass / 2
        sd, middle = plain.sd * plain.width, float(knots[ranks.searchsorted(0.5) % len(knots)])
        options = [plain, *([cls.logarithmic(knots, mass)] if knots[0] > 0 else [])]
        for step in (sd, 0.3 * sd, 0.1 * sd, 0.01 * sd):
            for origin in (knots[0] - step, knots[-1] + step):
                options.append(cls.of(knots, mass, float(origin), step / 2, True))
            options.append(cls.of(knots, mass, middle, step, True))
        scores = ndtri(ranks) / np.sqrt(mass @ ndtri(ranks) ** 2)
        fits = np.array([mass @ (each(knots) * scores) for each in options])
        fits[: 1 + (knots[0] > 0)] += [0.03, 0.01][: 1 + (knots[0] > 0)]
        return options[int(fits.round(9).argmax())]

    def __call__(self, values: Floats) -> Floats:
        """Place values on the axis."""
        scaled = (values - self.origin) / self.width
        return np.asarray(((np.arcsinh(scaled) if self.bent else scaled) - self.mean) / self.sd)


@dataclass(frozen=True, eq=False)
class Curve:
    """A number, or states in order. Past the cases each function goes on as a straight line.

    The functions are the line on `axis`; if that is bent, the line on `straight`; a step at each
    heap; the first sines; a parabola; two that are zero wherever there are cases, and so carry the
    curve's prior into the distance; and the other sines.
    """

    axis: Axis
    straight: Axis
    heaps: Floats
    stops: Floats  # places on the axis, and under them their shares of the way along the sines
    sines: int
    trends: Floats  # [function, (mean, slope on the line)]: what is taken out of each
    levels: Floats

    @classmethod
    def of(cls, knots: Floats, mass: Floats, count: float, axis: Axis | None = None) -> "Curve":
        """Make the basis for the distinct values of so many cases, and their shares."""
        few, straight = len(knots) <= FEW_LABELS, Axis.straight(knots, mass)
        heaps = knots[:0] if few else knots[heaps_of(knots, mass, count)]
        if axis is None:
            others = ~np.isin(knots, heaps)
            bulk = Axis.straightening(knots[others], mass[others] / mass[others].sum())
            bent = bulk.bent and not few and count >= 30
            axis = Axis.of(knots, mass, bulk.origin, bulk.width, True) if bent else straight
        places = axis(knots if few else knots[[0, -1]])
        way = (places - places[0]) / np.ptp(places) + np.linspace(0, 1, len(places))
        sines = min(len(knots) - 2, _CURVES)
        repeated = not (knots % 1).any() and len(knots) <= count / 2
        levels = knots if few or repeated else knots[:0]
        raw = cls(
            axis, straight, heaps, np.array([places, way / 2]), sines, np.zeros((0, 2)), levels
        )
        functions = raw.at(knots, len(raw.terms)).astype(np.float64)
        trends = np.column_stack([functions @ mass, functions @ (mass * functions[0])])
        trends[: 1 + axis.bent] = 0
        return replace(raw, trends=trends)

    @cached_property
    def terms(self) -> tuple[tuple[Kind, float], ...]:
        """What each function is, and its prior scale."""
        terms: list[tuple[Kind, float]] = [("line", 1.0)]
        if self.axis.bent:
            terms.append(("raw", 1.0))
        terms += [("heap", 1.0)] * len(self.heaps)
        terms += [("curve", k**-2.0) for k in range(1, self.sines + 1)]
        terms += [("parabola", 1.0), ("curve", _BEYOND), ("curve", _BEYOND)]
        if not self.sines:  # Two values: a line is all that the cases can show.
            return tuple(terms[:1])
        if self.stops.shape[1] == 2 and self.sines == _CURVES:
            return (*terms, *(("wiggle", (6 / k) ** 2) for k in range(6, 6 + _WIGGLES)))
        last = max(self.stops.shape[1], 3)
        return (*terms, *(("curve", k**-2.0) for k in range(self.sines + 1, last + 1)))

    @property
    def sizes(self) -> tuple[int, int]:
        """The lines; and those with the steps and the first sines."""
        lines = 1 + self.axis.bent
        return lines, lines + len(self.heaps) + self.sines

    def at(self, values: Floats, count: int) -> Singles:
        """Return the first functions."""
        found, line = np.empty((count, *values.shape), np.float32), self.axis(values)
        lines = self.sizes[0]
        for row, function in zip(range(count), self._functions(values, line), strict=False):
            found[row] = function
            if len(self.trends) and row >= lines:
                mean, slope = self.trends[row].tolist()
                found[row] -= mean + slope * found[0]
        return found

    def _functions(self, values: Floats, line: Floats) -> Iterator[Any]:
        yield line
        if self.axis.bent:
            yield self.straight(values)
        for heap in self.heaps:
            yield values == heap
        places, span = self.stops[0], self.stops[0, -1] - self.stops[0, 0]
        way = (line - places[0]) / span
        inside = np.interp(line, *self.stops) if len(places) > 2 else way.clip(0, 1)
        below, above = np.minimum(way, 0), np.maximum(way - 1, 0)
        beyond = [(np.pi * (below + side * above)).astype(np.float32) for side in (1, -1)]
        outside, angle = bool(beyond[1].any()), (np.pi * inside).astype(np.float32)
        twice, before, sine = 2 * np.cos(angle), np.zeros(1, np.float32), np.sin(angle)
        for k in itertools.count(1):
            if k == self.sines + 1:
                yield line**2 / 2
                yield from (each**2 / (1 + np.abs(each)) for each in (below, above))
            yield sine + k * beyond[k % 2] if outside else sine
            before, sine = sine, twice * sine - before


@dataclass(frozen=True, eq=False)
class Clock:
    """The time of a series: a line and a parabola in time, and the harmonics of its seasons."""

    axis: Axis
    trending: bool
    frequencies: Floats  # in cycles for each unit of time
    harmonics: Ints  # which harmonic of its season each is

    @cached_property
    def terms(self) -> tuple[tuple[Kind, float], ...]:
        """What each function is, and its prior scale."""
        terms: list[tuple[Kind, float]] = (
            [("trend", 1.0), ("parabola", 0.3)] if self.trending else []
        )
        for k in self.harmonics.tolist():
            terms += [("season", 1.0) if k == 1 else ("harmonic", 2 / k)] * 2
        return tuple(terms)

    @property
    def sizes(self) -> tuple[int, int]:
        """All of the functions, for any link."""
        return len(self.terms), len(self.terms)

    @property
    def levels(self) -> Floats:
        """No step has an effect of its own."""
        return np.zeros(0)

    def at(self, values: Floats, count: int) -> Singles:
        """Return the first functions."""
        line, angles = (
            self.axis(values),
            2 * np.pi * np.multiply.outer(self.frequencies, values - self.axis.origin),
        )
        waves = np.stack([np.sin(angles), np.cos(angles)], 1).reshape(-1, *values.shape)
        return np.concatenate([[line, (line**2 - 1) / 2], waves], dtype=np.float32)[
            0 if self.trending else 2 :
        ][:count]


def level_of(levels: Floats, values: Floats) -> Ints:
    """Return each value's place among the levels, or their number if it is none of them."""
    if len(levels) <= FEW_LABELS:  # Bisection spends its time on branches that cannot be foreseen.
        places = np.less.outer(levels, values).sum(axis=0, dtype=np.int8).astype(np.int64)
    else:
        places = levels.searchsorted(values)
    return np.where(levels.take(places, mode="clip") == values, places, len(levels))
