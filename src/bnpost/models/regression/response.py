"""A variable as the child of a regression: its states, or its heaps and transformations.

The transformations are those of Box and Cox (1964) in spirit: a few rising functions, among which
the evidence chooses. Heaps are a hurdle (Cragg, 1971): a case is in one, or else is a number.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr, ndtri

from bnpost.core.arrays import Floats, Ints
from bnpost.core.support import heaps_of
from bnpost.models.regression.basis import Axis, Singles

if TYPE_CHECKING:
    from bnpost.models.regression import kernels

MOST_COUPLED = 8  # Of more labels than this, each has a block of the information to itself.
_MOST_CODES, _MOST_BANDS = 25, 12
_POINTS = 96
_FINEST = 3e-5  # of a standard deviation: what single precision can tell apart
_FAR = 1e6  # in standard deviations: where a table ends, so that it goes on as a line


@dataclass(frozen=True, eq=False)
class States:
    """A child with a few values: log p(y | x) = offset(y) + m(x) · ψ(y) + a constant."""

    values: Floats  # rising: numbers, or the codes of labels
    offset: Floats
    psi: Floats  # [function, value]; with no function, each value has a predictor of its own
    ordered: bool

    @classmethod
    def of(cls, values: Floats, counts: Floats, ordered: bool) -> "States":
        """Make orthonormal functions: polynomials and then cosines of levels, or contrasts."""
        size = len(values)
        shares = (counts + 1 / size) / (counts.sum() + 1)
        if size > MOST_COUPLED and not (ordered and size <= _MOST_CODES):
            return cls(values, np.log(shares), np.zeros((0, size)), False)
        raw, measure = np.eye(size), np.full(size, 1 / size)
        if ordered := ordered and size > 2:
            line = (values / 2 - values[0] / 2) / (values[-1] / 2 - values[0] / 2)
            way = (line + np.linspace(0, 1, size)) / 2
            waves = np.cos(np.pi * np.outer(np.arange(3, size + 3), np.linspace(0, 1, size)))
            raw, measure = np.vstack([way, way**2, waves, raw]), 0.8 * shares + 0.2 / size
        psi = _orthonormal(raw[::-1] if size == 2 else raw, measure)
        return cls(values, np.log(shares), psi - (psi @ shares)[:, np.newaxis], ordered)

    @property
    def functions(self) -> int:
        """The number of predictors."""
        return len(self.psi) or len(self.values) * (len(self.values) > 1)

    def shares(self, tilts: Singles, base: Singles | None = None) -> Singles:
        """Turn predictors, and any log shares that they tilt, into probabilities.

        Both lie along the second of three axes.
        """
        from bnpost.models.regression import kernels

        found = np.empty((len(tilts), len(self.values), tilts.shape[2]), np.float32)
        kernels.softmax(self.at(tilts, base), found)
        return found

    def at(self, tilts: Singles, base: Singles | None) -> "kernels.Tilted":
        """Return what the kernels take. Any other layout would be compiled anew."""
        from bnpost.models.regression import kernels

        base = np.zeros((0, 0), np.float32) if base is None else base
        parts: list[Any] = [tilts, self.psi, self.offset, base]
        return kernels.Tilted(*(np.require(each, requirements=["C", "W"]) for each in parts))

    def cell(self, values: Floats) -> Ints:
        """Return the place of the nearest value."""
        return (self.values[:-1] / 2 + self.values[1:] / 2).searchsorted(values)


@dataclass(frozen=True, eq=False)
class Transformation:
    """A rising function g, as a table that goes on as a straight line at both ends."""

    values: Floats
    scores: Floats

    @classmethod
    def through(cls, values: Floats, scores: Floats) -> "Transformation":
        """Join the points, and extend the outer stretches."""
        kept = np.append(True, (np.diff(values) > 0) & (np.diff(scores) > 1e-9))
        values, scores = values[kept], scores[kept]
        reach = np.array([-_FAR, _FAR])
        slopes = np.diff(values)[[0, -1]] / np.diff(scores)[[0, -1]]
        ends = values[[0, -1]] + reach * slopes, scores[[0, -1]] + reach
        return cls(
            *(np.r_[end[0], old, end[1]] for end, old in zip(ends, (values, scores), strict=True))
        )

    @classmethod
    def along(cls, axis: Axis, low: float, high: float) -> "Transformation":
        """Tabulate an axis between two values, and a little beyond."""
        ends = axis(np.array([low, high]))
        if not axis.bent:
            return cls.through(np.array([low, high]), ends)
        scores = np.linspace(ends[0] - 1.4 / axis.sd, ends[1] + 1.4 / axis.sd, _POINTS)
        return cls.through(axis.origin + axis.width * np.sinh(axis.mean + axis.sd * scores), scores)

    @property
    def linear(self) -> bool:
        """Whether it only changes the units."""
        return len(self.values) == 4

    def __call__(self, values: Floats) -> Floats:
        """Return g(y)."""
        return np.interp(values, self.values, self.scores)

    def inverse(self, scores: Floats) -> Floats:
        """Undo g."""
        if self.linear:
            (low, high), (start, end) = self.values[1:3], self.scores[1:3]
            return np.asarray(
                low + (scores.astype(np.float64) - start) * ((high - low) / (end - start))
            )
        return np.interp(scores, self.scores, self.values)

    def log_slope(self, values: Floats) -> Floats:
        """Return log g′(y)."""
        slopes = np.log(np.diff(self.scores) / np.diff(self.values))
        return np.asarray(slopes[self.values[1:-1].searchsorted(values)])


@dataclass(frozen=True, eq=False)
class Measure:
    """A child that is a number."""

    heaps: Floats
    hurdle: States  # over the heaps, and last "none of them"
    transformations: tuple[Transformation, ...]
    penalties: Floats  # what each costs in log evidence, for having been fitted to the cases
    bounds: Floats  # that no value passes
    extremes: Floats  # of the cases
    limits: Floats  # of the bands that a tilt corrects
    bands: States
    whole: bool
    lattice: Floats  # the only values that it takes inside their range, if they are few
    resolution: float  # the usual gap between values
    unit: float  # the standard deviation, per which a density is given

    @classmethod
    def of(cls, knots: Floats, mass: Floats, count: float, axis: Axis | None = None) -> "Measure":
        """Describe a column by its distinct values and their shares. `axis` fixes g."""
        places = heaps_of(knots, mass, count)
        plain, rest = Axis.straight(knots, mass), np.delete(np.arange(len(knots)), places)
        counts = count * np.append(mass[places], mass[rest].sum())
        hurdle = States.of(np.arange(len(counts), dtype=np.float64), counts, False)
        values, shares = knots[rest], mass[rest] / mass[rest].sum()
        options = _transformations(values, shares, counts[-1], axis)
        floor = 0.0 if knots[0] >= 0 else knots[0] if 0 in places else -np.inf
        share = knots[0] >= 0 and knots[-1] <= 1
        ceiling = 1.0 if share else knots[-1] if len(knots) - 1 in places else np.inf
        whole, tied = not (knots % 1).any(), len(knots) <= min(count / 5, 200)
        gaps = np.diff(knots)
        return cls(
            knots[places],
            hurdle,
            tuple(each for each, _ in options),
            np.array([penalty for _, penalty in options]),
            np.array([floor, ceiling]),
            knots[[0, -1]],
            *_bands(values, shares, counts[-1]),
            whole,
            knots if tied and not whole else knots[:0],
            max(
                1.0 if whole else float(np.median(gaps)) if tied else 0.0,
                _FINEST * plain.sd * plain.width,
            ),
            plain.sd * plain.width,
        )

    def cell(self, values: Floats) -> Ints:
        """Return the heap that each value is in, or the number of heaps."""
        found = np.full(values.shape, len(self.heaps))
        for place, heap in enumerate(self.heaps):
            found[values == heap] = place
        return found

    def settled(self, values: Floats) -> Floats:
        """Move values to the nearest that the column could hold."""
        if self.whole:
            values = np.rint(values)
        elif len(lattice := self.lattice):
            near = lattice[(lattice[:-1] / 2 + lattice[1:] / 2).searchsorted(values)]
            values = np.where((values > lattice[0]) & (values < lattice[-1]), near, values)
        return values.clip(*self.bounds)

    def thresholds(self, limits: Floats) -> Floats:
        """Return the values up to which `settled` gives these limits or less."""
        found = np.floor(limits) + 0.5 if self.whole else limits
        if len(lattice := self.lattice):
            halves = lattice[:-1] / 2 + lattice[1:] / 2
            inside = (limits >= lattice[0]) & (limits < lattice[-1])
            found = np.where(
                inside, halves.take(lattice.searchsorted(limits, "right") - 1, mode="clip"), found
            )
        return np.select(
            [limits < self.bounds[0], limits >= self.bounds[1]], [-np.inf, np.inf], found
        )


Response = States | Measure


def _transformations(
    values: Floats, shares: Floats, count: float, axis: Axis | None
) -> list[tuple[Transformation, float]]:
    """List the candidates for g, the identity first, each with its cost."""
    low, high = float(values[0]), float(values[-1])
    if axis is not None:
        return [(Transformation.along(axis, low, high), 0.0)]
    axes = [(Axis.straight(values, shares), 0.0)]
    if low > 0 and high > 1.5 * low:
        axes.append((Axis.logarithmic(values, shares), 2.0))
    if (best := Axis.straightening(values, shares)).bent and count >= 30:
        if best.origin:
            axes.append((best, 3.0))
        sd = axes[0][0].sd * axes[0][0].width
        origin = high + sd if best.origin > high else low - sd
        axes.append((Axis.of(values, shares, origin, sd / 2, True), 3.0))
    found = [(Transformation.along(each, low, high), cost) for each, cost in axes]
    if count >= 60:
        # Normal scores at a few quantiles. Each quantile costs what a parameter does.
        size = int(np.clip(count ** (1 / 3), 4, 14))
        scores = np.linspace(-1, 1, size + 1) * ndtri(1 - max(4 / count, 0.004))
        points = np.interp(ndtr(scores), shares.cumsum() - shares / 2, values)
        if (np.diff(points) > 0).all():
            found.append(
                (Transformation.through(points, scores), 2 + size / 2 * np.log(count / size))
            )
    return found


def _bands(values: Floats, shares: Floats, count: float) -> tuple[Floats, States]:
    """Cut a number into about equal bands, which are finer in the tails."""
    size, marks = int(min(1.2 * count ** (1 / 3), _MOST_BANDS)) * (count >= 60), shares.cumsum()
    even = np.arange(1, size) / max(size, 1)
    wanted = (even + (1 - np.cos(np.pi * even)) / 2) / 2
    places = np.unique(np.abs(marks[:-1, np.newaxis] - wanted).argmin(axis=0))
    counts = count * np.diff(marks[places], prepend=0, append=1)
    states = States.of(np.arange(len(counts), dtype=np.float64), counts, True)
    return values[places] / 2 + values[places + 1] / 2, replace(states, offset=0 * states.offset)


def _orthonormal(functions: Floats, measure: Floats) -> Floats:
    """Run Gram-Schmidt from the constant on, and drop what the earlier functions span."""
    kept = np.ones((1, len(measure)))
    for function in functions:
        rest = function
        for _ in range(2):
            rest = rest - (kept @ (measure * rest)) @ kept
        if (norm := np.sqrt(measure @ rest**2)) > 1e-5:
            kept = np.vstack([kept, rest / norm])
    return kept[1:]
