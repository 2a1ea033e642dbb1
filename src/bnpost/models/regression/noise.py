"""The shape of a number's noise, and the distribution that it gives the number.

The shape is a table of the residuals' quantiles, shrunk toward the normal's as far as the cases
allow. Its draws are those of the Bayesian bootstrap (Rubin, 1981).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr, ndtri

from bnpost.core.arrays import Floats, Ints
from bnpost.core.probability import log
from bnpost.models.local import Steps, pick
from bnpost.models.regression.response import Measure, Transformation

if TYPE_CHECKING:
    from bnpost.models.regression import kernels

_LOG_ROOT_TAU = math.log(2 * math.pi) / 2
_FAR = 1e6  # where a table ends, so that it goes on as a line
_SHAPES = 32  # draws, which take turns
_LEAST_SLOPE = 0.03
# Slices of the noise for taking means, finer in the tails, and normal scores inside each.
_CUTS = np.array([0, 0.003, 0.02, 0.08, 0.25, 0.5, 0.75, 0.92, 0.98, 0.997, 1])
_SLICES = np.diff(_CUTS)
_FINE = ndtri(_CUTS[:-1, np.newaxis] + np.outer(_SLICES, (np.arange(16) + 0.5) / 16))
# Variances of a mean, in units of g's own: past the first it may not leave the cases' range, and
# past the second it says little.
_SURE, _VAGUE = 0.1, 4.0


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise's quantiles at evenly spaced normal scores. Past the ends they go on as lines."""

    reach: float  # the scores run from minus this to this
    quantiles: Floats  # [draw, score]; fewer draws than the model's take turns

    @classmethod
    def normal(cls) -> "Noise":
        """Return standard normal noise."""
        return cls(1.0, np.array([[-1.0, 1.0]]))

    @classmethod
    def of(
        cls, residuals: Floats, weights: Floats, count: int, rng: np.random.Generator
    ) -> "Noise":
        """Draw shapes for residuals that have mean 0 and variance 1."""
        n = float(weights.sum())
        values, picks = np.unique(residuals.round(5), return_inverse=True)
        if n < 12 or len(values) < 4:
            return cls.normal()
        mass = np.bincount(picks, weights) / n
        ranks, reach = mass.cumsum() - mass / 2, float(-ndtri(max(1.5 / n, 3e-4)))
        scores = np.linspace(-reach, reach, 2 * int(np.clip(n**0.5 / 3, 2, 20)) + 1)
        shares = np.diff(ndtr(scores), prepend=0, append=1)
        seen = np.diff(np.interp(scores, values, ranks), prepend=0, append=1)
        # James and Stein's factor, by Pearson's statistic and by that of Jarque and Bera.
        pearson = n * ((seen - shares) ** 2 / np.maximum(shares, 3 / n)).sum()
        moments = n * ((mass @ values**3) ** 2 / 6 + (mass @ values**4 - 3) ** 2 / 24)
        trust = 1 - min((len(scores) - 2) / max(pearson, 1e-9), 3 / max(float(moments), 1e-9), 1)
        drawn = rng.dirichlet(n * shares, min(count, _SHAPES)).cumsum(axis=1)[:, :-1]
        own, others = (np.interp(each, ranks, values) for each in (ndtr(scores), drawn))
        mean = scores + trust * (own - scores)
        tables = mean + max(trust, 0.25) ** 0.5 * (others - others.mean(axis=0))
        # The outer slopes carry the tails, and rest on a few cases each.
        slopes = np.diff(np.vstack([mean, tables])) / (scores[1] - scores[0])
        slopes[:, [0, -1]] = np.maximum(slopes[:, [0, -1]], 0.5 * slopes[:1, [1, -2]])
        tables = np.pad(np.maximum(slopes, _LEAST_SLOPE).cumsum(axis=1), ((0, 0), (1, 0))) * (
            scores[1] - scores[0]
        )
        # The mean and the spread have draws of their own.
        centres, sds = cls(reach, tables)._moments()
        return cls(reach, ((tables - centres) * (sds[0] / sds))[1:])

    def __call__(self, scores: Floats, draws: int) -> Floats:
        """Turn normal scores into noise, for so many draws."""
        if self.quantiles.shape[1] == 2:
            return scores
        tables, last = (
            self.quantiles[np.arange(draws) % len(self.quantiles)],
            self.quantiles.shape[1] - 1,
        )
        places = (scores + self.reach) * (last / 2 / self.reach)
        low = places.clip(0, last - 1).astype(np.int64)
        at = low + (last + 1) * np.arange(draws).reshape(-1, *[1] * (scores.ndim - 1))
        return np.asarray(tables.take(at) + (places - low) * np.diff(tables, append=0).take(at))

    def scores(self, noise: Floats) -> tuple[Floats, Floats]:
        """Undo the call. Also return the log slope of the quantiles there."""
        if self.quantiles.shape[1] == 2:
            return noise, np.zeros(1)
        tables, size = (
            self.quantiles[np.arange(len(noise)) % len(self.quantiles)],
            self.quantiles.shape[1],
        )
        low, step = np.empty(noise.shape, np.int64), 2 * self.reach / (size - 1)
        for k, table in enumerate(tables[: len(self.quantiles)]):
            low[k :: len(self.quantiles)] = table[1:-1].searchsorted(
                noise[k :: len(self.quantiles)]
            )
        at = low + size * np.arange(len(noise)).reshape(-1, *[1] * (noise.ndim - 1))
        slopes = np.diff(tables, append=_FAR) / step
        return low * step - self.reach + (noise - tables.take(at)) / slopes.take(at), np.log(
            slopes
        ).take(at)

    @cached_property
    def hinges(self) -> tuple[Floats, Floats, Floats]:
        """The scores as `kernels.Located` has them: constants, and an even number of hinges."""
        quantiles = self.quantiles.astype(np.float64)
        knots = quantiles[:, :-1].copy()
        bends = np.diff(2 * self.reach / knots.shape[1] / np.diff(quantiles), prepend=0)
        constants, knots[:, 0] = -self.reach - (bends * knots).sum(axis=1), -_FAR
        odd = (0, 0), (0, knots.shape[1] % 2)
        return constants, np.pad(knots, odd), np.pad(bends, odd)

    def take(self, draws: Ints) -> "Noise":
        """Keep some of the draws."""
        return Noise(self.reach, self.quantiles[draws[: len(self.quantiles)] % len(self.quantiles)])

    def pooled(self) -> "Noise":
        """Return the mean of the draws."""
        return Noise(self.reach, self.quantiles.mean(axis=0, keepdims=True))

    @cached_property
    def nodes(self) -> Floats:
        """A value for each slice, indexed [draw, slice], with the noise's own mean and variance."""
        (centres, sds), nodes = self._moments(), self._fine.mean(axis=2)
        return np.asarray(
            (nodes - centres) * sds / np.sqrt((nodes - centres) ** 2 @ _SLICES)[:, np.newaxis]
        )

    @cached_property
    def _fine(self) -> Floats:
        return np.broadcast_to(
            self(_FINE[np.newaxis], len(self.quantiles)), (len(self.quantiles), *_FINE.shape)
        )

    def _moments(self) -> tuple[Floats, Floats]:
        first, second = ((self._fine**k).mean(axis=2) @ _SLICES for k in (1, 2))
        return first[:, np.newaxis], np.sqrt(second - first**2)[:, np.newaxis]


@dataclass(frozen=True, eq=False)
class Spread:
    """A number's distribution in each draw, row and sample: heaps, and g⁻¹(mean + sd · noise)."""

    measure: Measure
    g: Transformation
    noise: Noise
    mean: Floats
    sd: Floats
    shares: Any  # [draw, each heap and then the rest, row, sample]
    heights: Any = None  # [draw, band, row, sample]: proportional to the tilt, if there is one

    def _located(self, shape: tuple[int, ...], tilted: bool = True) -> "kernels.Located":
        from bnpost.models.regression import kernels

        heights = self.heights if tilted else None
        heights = np.zeros((1, 0, 1, 1)) if heights is None else heights
        mean, sd = (_points(each, shape, np.float64) for each in (self.mean, self.sd))
        return kernels.Located(
            *self.noise.hinges, mean, sd, _points(heights, shape, np.float32), shape[2]
        )

    def _stretches(self, limits: Floats, tilted: bool = True) -> "kernels.Stretches":
        """Cut at limits indexed [limit, row], and at those of the tilt's bands."""
        from bnpost.models.regression import kernels

        own = self.measure.limits[: None if tilted and self.heights is not None else 0]
        both = np.vstack([limits, np.broadcast_to(own[:, np.newaxis], (len(own), limits.shape[1]))])
        order = np.argsort(both, axis=0, kind="stable")
        places = np.zeros((len(both) + 1, both.shape[1]), np.int64)
        np.cumsum(order < len(limits), axis=0, out=places[1:])
        thresholds = self.g(self.measure.thresholds(np.sort(both, axis=0)))
        return kernels.Stretches(thresholds, np.arange(len(places))[:, np.newaxis] - places, places)

    def _masses(self, limits: Floats, tilted: bool = True) -> tuple[Floats, Floats]:
        """Return each stretch's share of what is in no heap, and what normalises the tilt."""
        from bnpost.models.regression import kernels

        draws, *rest = shape = np.broadcast_shapes(self.mean.shape, limits.shape[1:])
        scales = np.empty((draws, math.prod(rest)))
        found = np.zeros((draws, len(limits) + 1, scales.shape[1]))
        cuts = self._stretches(limits[..., 0], tilted)
        kernels.masses(self._located(shape, tilted), cuts, found, scales)
        return found.reshape(*found.shape[:2], *rest), scales.reshape(shape)

    def between(self, limits: Floats) -> Floats:
        """Return the probability of each stretch."""
        masses = self._masses(limits)[0]
        if len(self.measure.heaps):
            masses *= self.shares[:, -1:]
        for k, heap in enumerate(self.measure.heaps):
            inside = (limits < heap).sum(axis=0) == np.arange(len(limits) + 1).reshape(-1, 1, 1)
            masses += self.shares[:, k, np.newaxis] * inside
        return masses

    def expected(self, function: Callable[[Floats], Floats] | None = None) -> Floats:
        """Return the mean of the value, or of a function of it."""
        measure, nodes = self.measure, self.noise.nodes
        if function is None and self.g.linear:
            rest, (low, high) = self.g.inverse(self.mean), self.g(measure.bounds)
            near = (self.mean + nodes.min() * self.sd < low) | (
                self.mean + nodes.max() * self.sd > high
            )
            if near.any():
                rest = self._integrated(lambda values: values)
        else:
            rest = self._integrated(function or (lambda values: values))
        if self.heights is not None:
            masses = self._masses(measure.limits.reshape(-1, 1, 1), tilted=False)[0]
            factors = self.heights / (masses * self.heights).sum(axis=1, keepdims=True)
            gaps = self.g(measure.thresholds(measure.limits)).reshape(-1, 1, 1) - self.mean[:, None]
            edges = self.noise.scores(gaps / self.sd[:, np.newaxis])[0]
            peaks = np.pad(
                np.exp(-(edges**2) / 2 - _LOG_ROOT_TAU), ((0, 0), (1, 1), (0, 0), (0, 0))
            )
            middles = self.noise((-np.diff(peaks, axis=1) / masses).clip(-8, 8), len(self.mean))
            values = self.g.inverse(
                self.mean[:, np.newaxis] + self.sd[:, np.newaxis] * middles
            ).clip(*measure.bounds)
            rest = rest + (masses * (factors - 1) * (function(values) if function else values)).sum(
                axis=1
            )
        if not len(measure.heaps):
            return rest
        heaps = measure.heaps if function is None else function(measure.heaps)
        return np.asarray(
            rest * self.shares[:, -1] + np.tensordot(heaps, self.shares[:, :-1], (0, 1))
        )

    def _integrated(self, function: Callable[[Floats], Floats]) -> Floats:
        nodes, total = self.noise.nodes, np.zeros(self.mean.shape)
        for weight, each in zip(_SLICES, nodes[np.arange(len(total)) % len(nodes)].T, strict=True):
            values = self.g.inverse(self.mean + self.sd * each.reshape(-1, 1, 1))
            total += weight * function(values.clip(*self.measure.bounds))
        return total

    def log_density(self, values: Floats) -> Floats:
        """Return the log probability of a heap, or else the log density per standard deviation."""
        scores, slopes = self.noise.scores((self.g(values) - self.mean) / self.sd)
        constant = self.g.log_slope(values) + math.log(self.measure.unit) - _LOG_ROOT_TAU
        logs = constant - scores**2 / 2 - slopes - np.log(self.sd)
        if self.heights is not None:
            heights = pick(self.heights, self.measure.limits.searchsorted(values))
            logs = logs + np.log(heights * self._masses(np.zeros((0, 1, 1)))[1])
        if not len(self.measure.heaps):
            return np.asarray(logs)
        cells = self.measure.cell(values)
        return np.asarray(
            np.log(pick(self.shares, cells)) + np.where(cells == len(self.measure.heaps), logs, 0.0)
        )

    def pooled(self) -> "Spread":
        """Match the mixture's mean and variance, on the scale of g."""
        mean, shares = (
            each.mean(axis=0, keepdims=True, dtype=np.float64) for each in (self.mean, self.shares)
        )
        own, doubt = (
            (self.sd**2).mean(axis=0, keepdims=True),
            self.mean.var(axis=0, keepdims=True, dtype=np.float64),
        )
        if not self.g.linear:
            mean, doubt = _reined(mean, doubt, self.g(self.measure.extremes))
        heights = (
            None
            if self.heights is None
            else np.exp(np.log(self.heights).mean(axis=0, keepdims=True))
        )
        return Spread(
            self.measure, self.g, self.noise.pooled(), mean, np.sqrt(own + doubt), shares, heights
        )

    def residual(self, values: Floats) -> Floats:
        """Return standard scores on the scale of g. A heap has none."""
        return np.asarray(
            (self.g(values) - self.mean)
            / self.sd
            * (self.measure.cell(values) == len(self.measure.heaps))
        )

    def sample(self, scores: Floats, within: Steps | None = None) -> tuple[Floats, Any]:
        """Invert the distribution function. A heap is a stretch of its own."""
        from bnpost.models.regression import kernels

        heaps, measure, tilted = self.measure.heaps, self.measure, self.heights is not None
        if within is None and not len(heaps) and not tilted:
            return self._value(scores), 0.0
        limits = np.unique(
            np.r_[heaps, np.nextafter(heaps, -np.inf), within.limits if within else []]
        )
        cuts, edges = self._stretches(limits[:, np.newaxis]), np.r_[-np.inf, limits, np.inf]
        places = cuts.places[:, 0]
        likelihoods = within.at(edges[1:])[places, :, 0] if within else np.ones((len(places), 1))
        shape = np.broadcast_shapes(self.mean.shape, scores.shape, (likelihoods.shape[1], 1))
        marks = _points(ndtr(scores).clip(1e-15, 1 - 1e-15), shape, np.float64)
        cells, totals = np.empty(marks.shape, np.int64), np.empty(marks.shape)
        kernels.invert(
            self._located(shape),
            cuts,
            _points(self.shares, shape, np.float32),
            places.searchsorted(limits.searchsorted(heaps)),
            np.ascontiguousarray(likelihoods, np.float64),
            marks,
            cells,
            totals,
        )
        inside = np.sign(marks) * ndtri(np.abs(marks)).clip(-38, 38)
        values = self._value(inside.reshape(shape))
        if len(limits):
            least = np.floor(edges[:-1]) + 1 if measure.whole else np.nextafter(edges[:-1], np.inf)
            most, cells = (np.floor(edges) if measure.whole else edges)[1:], cells.reshape(shape)
            values = values.clip(least[places][cells], most[places][cells])
        return values, 0.0 if within is None else log(totals.reshape(shape))

    def _value(self, scores: Floats) -> Floats:
        noise = self.noise(scores, len(self.mean))
        return self.measure.settled(self.g.inverse(self.mean + self.sd * noise))


def _points(array: Any, shape: tuple[int, ...], kind: type) -> Any:
    """Copy an array out to (draws, rows, samples), and join its last two axes."""
    found: Any = np.empty((shape[0], *array.shape[1:-2], *shape[1:]), kind)
    found[...] = array
    return found.reshape(*found.shape[:-2], shape[1] * shape[2])


def _reined(mean: Floats, doubt: Floats, ends: Floats) -> tuple[Floats, Floats]:
    """Pull a doubtful mean back toward the cases' range, since undoing g can blow it up."""
    kept = 1 / (1 + (doubt / _VAGUE) ** 2)
    inside = (mean * kept).clip(*ends)
    return inside + (mean * kept - inside) / (1 + (doubt / _SURE) ** 2), doubt * kept**0.5
