"""Pool the weighted samples of the drawn networks into one answer.

The draws of a network share their random numbers, which shows how they differ. Their mean is taken
from a second pass in which they share none.

A draw's samples come in two independent halves. Their gap measures the spread that sampling alone
gives the draws, and that is taken out of the intervals.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.special import ndtri

from bnpost.core import parallel
from bnpost.core.arrays import Floats
from bnpost.core.evidence import Finding
from bnpost.core.notes import Note, Notes
from bnpost.core.support import Support
from bnpost.models.ancestral import fenced, stretches
from bnpost.models.distribution import Distribution, bounds
from bnpost.models.local import Local, Steps

_BISECTIONS = 32


@dataclass(frozen=True, eq=False)
class Points:
    """Sampled values, each as a distribution of its own."""

    values: Floats

    def between(self, limits: Floats) -> Floats:
        """Mark the stretch that each value is in."""
        places = (self.values[:, np.newaxis] > limits).sum(axis=1, keepdims=True)
        return np.asarray(places == np.arange(len(limits) + 1).reshape(-1, 1, 1), np.float32)

    def expected(self, function: Callable[[Floats], Floats] | None = None) -> Floats:
        """Return the values, or a function of them."""
        return self.values if function is None else function(self.values)

    def sample(self, scores: Floats, within: Steps | None = None) -> tuple[Floats, Any]:
        """Return the values."""
        return self.values, 0.0


class Part(NamedTuple):
    """One network's share of an answer."""

    local: Local | Points
    weights: Floats  # [draw, row, sample]; on average over the draws they sum to 1


@dataclass(frozen=True, eq=False)
class Pool:
    """All the networks' parts, and which of their draws are reported."""

    parts: Sequence[Part]
    draws: int  # in each part
    rows: int
    reported: int
    related: bool  # whether the rows are to be compared with each other
    centres: Sequence[Part] = ()  # the same parts again, with no random numbers shared
    halved: bool = True  # whether the samples' halves are independent, and so show their noise
    cases: float = np.inf  # that the model was learned from

    def distribution(self, support: Support) -> Distribution:
        """Sum the parts over each knot, or over each band of a number."""
        if support.continuous:
            limits, points = stretches(support, [])
            edges = np.diff(codes := support.codes(points)) != 0
            limits, places, size = (
                limits[edges],
                codes[np.append(edges, True)],
                len(support.variable.states),
            )
        else:
            limits, places, size = support.halfway, support.rising, support.size
        found = self._stacked(lambda part: _masses(part, limits), relative=True)
        values, gaps = np.zeros((2, size, *found[0].shape[1:]))
        values[places], gaps[places] = found
        values /= values.sum(axis=0)
        probability, draws = self.steadied(values, gaps)
        draws = np.maximum(self.blurred(probability, draws), 0)
        gaps = gaps if support.continuous else np.tensordot(support.bands.T, gaps, 1)
        by_graph = gaps.reshape(len(gaps), len(self.parts), -1, self.rows).mean(axis=2)
        error = np.sqrt((by_graph**2).mean(axis=1) / len(self.parts))
        shares = support, probability, draws / draws.sum(axis=0)
        return (
            Pooled(*shares, self, error=error)
            if support.continuous
            else Distribution(*shares, error=error)
        )

    def blurred(self, probability: Floats, draws: Floats) -> Floats:
        """Add a quarter of a case's doubt, since no model can tell less than that from none."""
        if self.reported == 1 or self.cases == np.inf:
            return draws
        cells = probability.shape[:1] if probability.ndim > 1 else ()
        half = np.random.default_rng(0).standard_normal((len(self.parts) * self.draws // 2, *cells))
        noise = np.resize(np.stack([half, -half], 1), (self.reported, *cells)).T
        noise = noise.reshape(*noise.shape, *[1] * (draws.ndim - noise.ndim))
        possible = np.expand_dims((probability > 0) & (probability < 1 - 1e-12), len(cells))
        return np.asarray(draws + possible * noise / (4 * max(self.cases, 1)))

    def averaged(self, function: Callable[[Local | Points], Floats]) -> tuple[Floats, Floats]:
        """Average something of each sample. Also return half the gap between the halves.

        Both have the axes (its own, draw, row).
        """
        return self._stacked(lambda part: _averaged(function(part.local), part.weights))

    def _stacked(
        self, summed: Callable[[Part], tuple[Floats, Floats]], relative: bool = False
    ) -> tuple[Floats, Floats]:
        """Sum each part, and move its draws to its centre's mean: by a factor, if `relative`."""

        def whole(part: Part) -> Floats:
            return np.array(
                [np.broadcast_to(a, (self.draws, a.shape[1], self.rows)) for a in summed(part)]
            )

        def moved(k: int) -> Floats:
            found = whole(self.parts[k])
            if not self.centres:
                return found
            own, centre = (
                each.mean(axis=1, keepdims=True) for each in (found, whole(self.centres[k]))
            )
            return np.asarray(
                centre
                + (found - own)
                * (np.minimum(centre[0] / np.maximum(own[0], 1e-300), 4) if relative else 1)
            )

        every = (
            parallel.run_here(moved, [(k,) for k in range(len(self.parts))])
            if self.centres
            else list(map(moved, range(len(self.parts))))
        )
        means, gaps = np.concatenate(every, axis=1).swapaxes(1, 2)
        return means, gaps * self.halved

    def steadied(self, values: Floats, gaps: Floats) -> tuple[Floats, Floats]:
        """Return the mean of the draws, and as many draws as were asked for."""
        mean, graphs = values.mean(axis=1), len(self.parts)
        if self.reported == 1:
            return mean, mean[:, np.newaxis]
        shape = len(values), graphs, self.draws, self.rows
        draws, noise = values.reshape(shape), gaps.reshape(shape)
        if self.related and self.rows > 1:
            # The rows share their random numbers, so their differences have far less noise.
            changes = draws - draws[..., :1]
            moved = changes.any(axis=(0, 2, 3))
            changes[:, moved] = _shrunk(
                changes[:, moved], (noise - noise[..., :1])[:, moved], (0, 1, 2, 3)
            )
            level = _shrunk(draws.mean(-1, keepdims=True), noise.mean(-1, keepdims=True), (0, 1, 2))
            draws = level + changes - changes.mean(-1, keepdims=True)
        else:
            draws = _shrunk(draws, noise, (0, 1, 2))
        # Each graph has its turn before any has a second, and mirrored draws stay together.
        turns = np.arange(values.shape[1]).reshape(graphs, -1, min(2, self.draws)).swapaxes(0, 1)
        return mean, draws.reshape(values.shape)[:, np.resize(turns, self.reported)]


def _signed(weights: Floats, size: int) -> Floats:
    """Pair each of so many samples' weight with itself, negated in the second half."""
    weights = np.broadcast_to(weights * (weights.shape[2] / size), (*weights.shape[:2], size))
    return np.stack([weights, weights * np.where(np.arange(size) < size // 2, 1, -1)], -1)


def _averaged(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    if values.shape[3] == 1:
        mean = values[..., 0] * weights.sum(-1)[:, np.newaxis]
        return mean, 0 * mean
    signed = _signed(weights, values.shape[3])
    mean, gap = np.moveaxis((values.swapaxes(1, 2) @ signed).swapaxes(1, 2), -1, 0)
    return mean, gap - mean * signed[..., 1].sum(-1)[:, np.newaxis]


def _masses(part: Part, limits: Floats) -> tuple[Floats, Floats]:
    """Average the probability of each stretch. Points are tallied, since stretches may be many."""
    local, weights = part
    if not isinstance(local, Points):
        return _averaged(local.between(limits.reshape(-1, 1, 1)), weights)
    places, size = limits.searchsorted(local.values), len(limits) + 1
    signed = _signed(weights, max(places.shape[2], weights.shape[2]))
    places, *both = np.broadcast_arrays(places, signed[..., 0], signed[..., 1])
    lines = np.arange(places[..., 0].size).reshape(*places.shape[:2], 1)
    slots = (lines * size + places).ravel()
    mean, gap = (
        np.bincount(slots, each.ravel(), lines.size * size).reshape(*lines.shape[:2], size)
        for each in both
    )
    return np.asarray(mean, np.float64).swapaxes(1, 2), (
        gap - mean * gap.sum(-1, keepdims=True)
    ).swapaxes(1, 2)


def _shrunk(draws: Floats, noise: Floats, axes: tuple[int, ...]) -> Floats:
    """Take the noise out of draws [cell, graph, draw, row], within the graphs and between them."""
    graphs, count = draws.shape[1:3]
    if graphs < 2 or count < 2 or not noise.any():
        return draws

    def variances(values: Floats) -> tuple[Floats, Floats]:
        means = values.mean(axis=2, keepdims=True)
        within = ((values - means) ** 2).mean(axes, keepdims=True)
        return within + 1e-300, means.var(axis=1, keepdims=True).mean(axes, keepdims=True) + 1e-300

    (within, between), (inner, outer) = variances(draws), variances(noise)
    kept = np.maximum(within - inner, within / 9)
    # What is left between graphs counts only beyond the doubt about the noise's own size.
    apart = np.maximum(between - (1 + 2 / graphs**0.5) * outer, 0) + outer / graphs
    means, centre = draws.mean(axis=2, keepdims=True), draws.mean(axis=(1, 2), keepdims=True)
    inside = np.sqrt(kept / within) * (draws - means)
    return np.asarray(centre + np.sqrt(np.minimum(apart / between, 1)) * (means - centre) + inside)


@dataclass(frozen=True, eq=False)
class Pooled(Distribution):
    """The distribution of a number, which keeps its parts so that any summary can be taken."""

    pool: Pool
    place: int | None = None  # the one row that it stands for

    def row(self, k: int) -> Distribution:
        """Return one row."""
        return replace(cast(Pooled, super().row(k)), place=k)

    def mean(self) -> tuple[Floats, Floats]:
        """Return the mean, and its draws."""
        return self._mean

    @cached_property
    def _mean(self) -> tuple[Floats, Floats]:
        return self._expected(None, self.support.knots)

    def expectation(self, function: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """Return the mean of a smooth function of the value, and its draws."""
        return self._expected(function, function(self.support.knots))

    def _expected(
        self, function: Callable[[Floats], Floats] | None, seen: Floats
    ) -> tuple[Floats, Floats]:
        """Fence the samples' means, as their values are on the way."""
        extremes = np.array([seen.min(), seen.max()])

        def tame(local: Local | Points) -> Floats:
            found = local.expected(function)
            return fenced(found, extremes) if found.shape[2] > 1 else found

        return self._summary(tame)

    def share(self, finding: Finding) -> tuple[Floats, Floats]:
        """Return the probability that the variable meets a finding, and its draws."""
        limits, points = stretches(self.support, [finding])
        edges = np.diff(met := finding.holds(points, self.support.codes(points)))
        limits, met = limits[edges].reshape(-1, 1, 1), met[np.append(edges, True)]
        value, draws = self._summary(lambda local: local.between(limits)[:, met].sum(axis=1))
        return value, self.pool.blurred(value, draws).clip(0, 1)

    def quantile(self, share: float) -> Floats:
        """Bisect between the parts' own quantiles."""
        pool, score, knots = self.pool, np.full((1, 1, 1), ndtri(share)), self.support.knots
        own = [
            np.broadcast_to(each, (len(each), pool.rows, each.shape[2]))
            for each in (part.local.sample(score)[0] for part in pool.parts)
        ]
        low = np.min([each.min(axis=(0, 2)) for each in own], axis=0)
        high = np.max([each.max(axis=(0, 2)) for each in own], axis=0)
        for _ in range(_BISECTIONS if (low < high).any() else 0):
            middle = (low / 2 + high / 2).reshape(1, -1, 1)
            below = pool.averaged(partial(_below, middle))[0][0].mean(axis=0) < share
            low, high = (
                np.where(below, middle[0, :, 0], low),
                np.where(below, high, middle[0, :, 0]),
            )
        # At a heap or a whole number the distribution jumps, and the bracket has closed on it.
        near = knots[self.support.place(high)] if (knots % 1).any() else np.rint(high)
        return np.asarray(np.where((low <= near) & (near <= high), near, high)[self._rows])

    @property
    def _rows(self) -> Any:
        return slice(None) if self.place is None else self.place

    def _summary(self, function: Callable[[Local | Points], Floats]) -> tuple[Floats, Floats]:
        found = self.pool.averaged(lambda local: function(local)[:, np.newaxis])
        value, draws = self.pool.steadied(*found)
        return np.asarray(value[0, self._rows]), draws[0, :, self._rows]


def _below(limits: Floats, local: Local | Points) -> Floats:
    return local.between(limits)[:, :1]


def roughness(answer: Distribution) -> Notes:
    """Say so if the Monte Carlo error is large beside the intervals."""
    width = np.ptp(bounds(answer.by_state()[1], 0.95), axis=0).max(axis=0)
    if (
        answer.error is None
        or answer.draws.shape[1] < 20
        or (answer.error <= width / 8 + 1e-3).all()
    ):
        return ()
    note = Note(
        f"The Monte Carlo error of this answer is up to {answer.error.max():.2g}, so its "
        "intervals are rough.",
        advice="In query, more samples= reduce it.",
    )
    return (note,)
