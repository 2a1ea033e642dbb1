"""A variable's basis functions: orthonormal, and in order from smooth to rough."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from bnpost.core.arrays import Floats
from bnpost.core.support import Support

# The most functions of a number with many values, and of any other variable.
_CURVES = 10
_CONTRASTS = 24
_DECAY = 1.5
_LABEL_SCALE = 1.3
_HEAP = 0.1  # the share of the cases at which one value gets a function of its own


@dataclass(frozen=True, eq=False)
class Basis:
    """Functions of the knots, and the prior scale of a coefficient of each."""

    support: Support
    functions: Floats  # [function, knot]
    smooth: bool  # whether later functions are rougher, as for an ordered variable

    @classmethod
    def of(cls, support: Support) -> "Basis":
        """Make curves for an ordered variable, and contrasts for labels."""
        size, mass = len(support.knots), support.mass / support.mass.sum()
        smooth = support.ordered and size > 2
        count = min(size - 1, _CONTRASTS if support.discrete else _CURVES)
        if smooth:
            raw = _curves(support, count)
        else:
            raw = (np.argsort(-mass, kind="stable")[:count, np.newaxis] == np.arange(size)) * 1.0
        # Under the cases' own shares, a rare state's effect would have an enormous prior.
        functions = _orthonormal(raw, 0.8 * mass + 0.2 / size)[:count]
        return cls(support, functions - (functions @ mass)[:, np.newaxis], smooth)

    def __len__(self) -> int:
        return len(self.functions)

    @cached_property
    def scales(self) -> Floats:
        """The j-th curve has the scale j^−1.5, so a weak link costs about one parameter."""
        if self.smooth:
            return np.arange(1.0, len(self) + 1) ** -_DECAY
        return np.full(len(self), _LABEL_SCALE / np.sqrt(max(len(self), 1)))

    @cached_property
    def by_cell(self) -> Floats:
        """ψ: a row of ones, then each cell's mean of the functions that the cells tell apart."""
        kept = self.functions[: self.support.size - 1]
        return np.array([np.ones(self.support.size), *map(self.support.average, kept)])

    def at(self, positions: Floats, count: int | None = None) -> Floats:
        """Interpolate the first functions at some positions, along a new first axis."""
        functions = self.functions[:count]
        low = positions.astype(np.intp)
        values = functions.take(low, axis=1)
        if (part := positions - low).any():
            values += part * (functions.take(low + 1, axis=1, mode="clip") - values)
        return values


def _curves(support: Support, count: int) -> Floats:
    """Return a line, a parabola, a step for each heap, and cosines of rising frequency."""
    line, ranks = _straightened(support), support.ranks
    axis = (line - line[0]) / (line[-1] - line[0]) + (ranks - ranks[0]) / (ranks[-1] - ranks[0])
    heaps = np.flatnonzero(support.mass > _HEAP)[: 0 if support.discrete else 2]
    steps = [np.arange(len(line)) == heap for heap in heaps]
    waves = np.cos(np.pi * np.arange(3, 2 * count + 4)[:, np.newaxis] * axis / 2)
    return np.array([line, line**2, *steps, *waves])


def _straightened(support: Support) -> Floats:
    """Return the standardised values; or, if they are far from normal, a logarithm of them."""
    mass, scores = support.mass / support.mass.sum(), ndtri(support.ranks)

    def standardised(values: Floats) -> Floats:
        values = values - mass @ values
        values = values / np.abs(values).max()
        return np.asarray(values / np.sqrt(mass @ values**2))

    x = standardised(support.knots)
    middle = x[int(support.quantile(0.5))]
    options = [x]
    for width in (1.0, 0.3, 0.1, 0.01, 1e-4):
        options += [
            np.log(x - x[0] + width),
            -np.log(x[-1] - x + width),
            np.arcsinh((x - middle) / width),
        ]
    lines = np.array([standardised(each) for each in options])
    fits = lines @ (mass * standardised(scores))
    fits[0] += 0.01  # A straight line in the user's own units is worth a little misfit.
    return np.asarray(6 * np.tanh(lines[fits.round(9).argmax()] / 6))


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
