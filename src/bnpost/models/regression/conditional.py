"""One variable's regression on its inputs, under each of several draws of the parameters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, cast

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.models.local import Inputs, Shares
from bnpost.models.regression.basis import FEW_LABELS, Basis, Singles, level_of
from bnpost.models.regression.noise import Noise, Spread
from bnpost.models.regression.response import Measure, States

_CHUNK = 2**17  # functions × points at once, so that they stay in the cache


@dataclass(frozen=True, eq=False)
class Surface:
    """Radial basis functions (1 + r) exp(−r), where r is a scaled distance from a centre."""

    rows: Ints  # the functions that are its coordinates, by their place among the inputs'
    scales: Floats
    centres: Floats  # [centre, coordinate]

    def __call__(self, inputs: Singles) -> Singles:
        """Return the functions, along the first axis."""
        points = (
            inputs[self.rows].reshape(len(self.rows), -1)
            * self.scales.astype(np.float32)[:, np.newaxis]
        )
        centres = np.column_stack(
            [-2 * self.centres, (self.centres**2).sum(1), np.ones(len(self.centres))]
        )
        squares = centres.astype(np.float32) @ np.vstack(
            [points, np.ones_like(points[0]), (points**2).sum(0)]
        )
        r = np.sqrt(squares.clip(0, 900, out=squares), out=squares)
        found = np.exp(-r)
        found *= np.add(r, 1, out=r)
        return np.asarray(found.reshape(-1, *inputs.shape[1:]))


def _places(inputs: Inputs, v: int, levels: Floats) -> Ints:
    """Return each value's place among some levels, and keep it for the next model."""
    if (key := levels.tobytes()) not in (kept := inputs.derived[v]):
        kept[key] = level_of(levels, inputs.values[v])
    return cast(Ints, kept[key])


class Source(NamedTuple):
    """The first functions of one variable."""

    variable: int
    basis: Basis
    size: int

    def at(self, inputs: Inputs) -> Singles:
        """Return them along a new first axis. They are kept for the next model that wants them."""
        kept = inputs.derived[self.variable]
        if len(found := kept.get(self.basis, ())) < self.size:
            values, levels = inputs.values[self.variable], self.basis.levels
            size = max(self.size, self.basis.sizes[1])
            few = 2 < len(levels) <= FEW_LABELS < values.size // 16
            if few and (places := _places(inputs, self.variable, levels)).max() < len(levels):
                found = kept[self.basis] = self.basis.at(levels, size).take(places, axis=1)
            else:
                found = kept[self.basis] = self.basis.at(values, size)
        return cast(Singles, found[: self.size])


@dataclass(frozen=True, eq=False)
class Features:
    """How a model's features are made of its inputs."""

    sources: tuple[Source, ...]
    surface: Surface | None
    left: Ints
    right: Ints
    widths: Ints
    factor: tuple[int, ...]  # the variables whose joint level has an absorbed effect
    levels: tuple[Floats, ...]  # of each of those

    @property
    def needs(self) -> set[int]:
        """All the variables that are read."""
        return {*(each.variable for each in self.sources), *self.factor}

    @property
    def lines(self) -> list[int]:
        """The place of each source's first function among the stacked ones."""
        return list(accumulate((each.size for each in self.sources), initial=1))[:-1]

    @cached_property
    def functions(self) -> int:
        """How many functions are stacked."""
        radial = len(self.surface.centres) if self.surface else 0
        return 1 + sum(each.size for each in self.sources) + radial

    def stack(self, parts: Sequence[Singles], shape: tuple[int, ...]) -> Singles:
        """Return 1, the sources' functions and the surface's, along the first axis."""
        found = np.empty((self.functions, *shape), np.float32)
        found[0], start = 1, 1
        for part in parts:
            found[start : start + len(part)], start = part, start + len(part)
        if self.surface:
            found[start:] = self.surface(found)
        return found

    def cells(self, at: Inputs) -> Ints:
        """Number the factor's joint levels. The last number is for any value that is no level."""
        cells, size, strange = np.zeros((1, 1, 1), np.int64), 1, np.zeros((1, 1, 1), bool)
        for v, levels in zip(self.factor, self.levels, strict=True):
            places = _places(at, v, levels)
            cells, size, strange = (
                cells * len(levels) + places,
                size * len(levels),
                strange | (places == len(levels)),
            )
        return np.where(strange, size, cells)

    def matrices(self, coefficients: Any) -> Any:
        """Turn coefficients into a row for each predictor, in which an absent term is zero."""
        present = np.arange(len(self.left)) < self.widths[:, np.newaxis]
        matrices = np.zeros((len(coefficients), *present.shape), coefficients.dtype)
        matrices[:, present] = coefficients
        return matrices


@dataclass(frozen=True, eq=False)
class Predictor:
    """The linear predictors of a model."""

    features: Features
    coefficients: Singles  # [held draw, term]
    effects: Singles  # [held draw, level, predictor]
    picks: Ints  # for each draw, the one that is held

    def __call__(self, at: Inputs) -> Singles:
        """Return the predictors, indexed [draw, predictor, row, sample]."""
        features = self.features
        parts = [each.at(at) for each in features.sources]
        shape = np.broadcast_shapes((1, 1, 1), *(at.values[v].shape for v in features.needs))
        found = self._shared(parts, *shape[1:]) if shape[0] == 1 else self._apart(parts, shape)
        if features.factor:
            effects = self.effects[self.picks.reshape(-1, 1, 1), features.cells(at)]
            found[:, : effects.shape[3]] += np.moveaxis(effects, 3, 1)
        return found

    def take(self, draws: Ints) -> "Predictor":
        """Keep some of the draws."""
        return replace(self, picks=self.picks[draws])

    def averaged(self) -> "Predictor":
        """Return the mean of the draws, as a single draw."""
        terms, effects = (each[self.picks].mean(0) for each in (self.coefficients, self.effects))
        return Predictor(self.features, terms[None], effects[None], np.zeros(1, np.int64))

    def _apart(self, parts: list[Singles], shape: tuple[int, ...]) -> Singles:
        """Sum the terms where each draw has inputs of its own."""
        from bnpost.models.regression import kernels

        features, (draws, rows, samples) = self.features, shape
        found = np.empty((draws, len(features.widths), rows * samples), np.float32)
        coefficients = self.coefficients[np.resize(self.picks, draws)]
        step = max(_CHUNK // (rows * samples * features.functions), 1)
        for start in range(0, draws, step):
            some, size = slice(start, start + step), min(step, draws - start)
            own = [each[:, some] if each.shape[1] > 1 else each for each in parts]
            x = features.stack(own, (size, rows, samples)).reshape(-1, size, rows * samples)
            kernels.predictors(x, *self._layout, coefficients[some], found[some])
        return found.reshape(*found.shape[:2], rows, samples)

    def _shared(self, parts: list[Singles], rows: int, samples: int) -> Singles:
        """Sum the terms where all draws have the same inputs, so that BLAS can do the work."""
        features, (single, paired, left, right) = self.features, self._matrices
        found = np.empty((*single.shape[:2], rows, samples), np.float32)
        step = max(_CHUNK // (samples * len(features.left)), 1)
        for start in range(0, rows, step):
            some, size = slice(start, start + step), min(step, rows - start)
            own = [each[:, 0, some] if each.shape[2] > 1 else each[:, 0] for each in parts]
            x = features.stack(own, (size, samples)).reshape(-1, size * samples)
            total = single.reshape(-1, len(x)) @ x
            if len(left):
                total += paired.reshape(-1, len(left)) @ (x[left] * x[right])
            found[:, :, some] = total.reshape(*single.shape[:2], size, samples)
        return found

    @cached_property
    def _layout(self) -> tuple[Ints, Ints, Ints]:
        features = self.features  # Arrays from a file are read-only, and would be compiled for.
        return np.array(features.left), np.array(features.right), np.array(features.widths)

    @cached_property
    def _matrices(self) -> tuple[Singles, Singles, Ints, Ints]:
        """The coefficients of the stacked functions, those of their products, and the factors."""
        features = self.features
        matrices, pairs = features.matrices(self.coefficients[self.picks]), features.right > 0
        single = np.zeros((*matrices.shape[:2], features.functions), np.float32)
        single[..., features.left[~pairs]] = matrices[..., ~pairs]
        return (
            single,
            np.ascontiguousarray(matrices[..., pairs]),
            features.left[pairs],
            features.right[pairs],
        )


@dataclass(frozen=True, eq=False)
class Categorical:
    """The regression of a variable with a few values."""

    states: States
    predictor: Predictor

    @property
    def needs(self) -> set[int]:
        """The variables that it reads."""
        return self.predictor.features.needs

    @property
    def extremes(self) -> Floats:
        """The least and the greatest of its values."""
        return self.states.values[[0, -1]]

    def given(self, at: Inputs) -> Shares:
        """Return its distribution at some values of its inputs."""
        tilts = self.predictor(at)
        shares = self.states.shares(tilts.reshape(*tilts.shape[:2], math.prod(tilts.shape[2:])))
        return Shares(self.states.values, shares.reshape(*shares.shape[:2], *tilts.shape[2:]))

    def take(self, draws: Ints) -> "Categorical":
        """Keep some of the draws."""
        return Categorical(self.states, self.predictor.take(draws))

    def mapped(self, change: Callable[[Predictor], Predictor]) -> "Categorical":
        """Change its predictor."""
        return Categorical(self.states, change(self.predictor))


@dataclass(frozen=True, eq=False)
class Continuous:
    """The regression of a number. Its predictors are the mean of g(y), and the log of its sd."""

    measure: Measure
    choice: int  # of the transformation
    predictor: Predictor
    log_sds: Floats  # the least and the greatest that are allowed
    noise: Noise
    hurdle: Categorical | None
    tilt: Categorical | None = None  # what the probability of each band is multiplied by

    @property
    def needs(self) -> set[int]:
        """The variables that it reads."""
        return self.predictor.features.needs.union(
            *(each.needs for each in (self.hurdle, self.tilt) if each)
        )

    @property
    def extremes(self) -> Floats:
        """The range of the cases."""
        return self.measure.extremes

    def given(self, at: Inputs) -> Spread:
        """Return its distribution at some values of its inputs."""
        mean, log_sd = self.predictor(at).swapaxes(0, 1)
        shares = np.ones((1, 1, 1, 1)) if self.hurdle is None else self.hurdle.given(at).shares
        g, sd = (
            self.measure.transformations[self.choice],
            np.exp(log_sd.clip(*self.log_sds.astype(np.float32))),
        )
        heights = self.tilt.given(at).shares if self.tilt else None
        mean, sd, *_ = np.broadcast_arrays(
            mean, sd, *(each[:, 0] for each in (shares, heights) if each is not None)
        )
        return Spread(self.measure, g, self.noise, cast(Floats, mean), sd, shares, heights)

    def take(self, draws: Ints) -> "Continuous":
        """Keep some of the draws."""
        hurdle, tilt = (each and each.take(draws) for each in (self.hurdle, self.tilt))
        return replace(
            self,
            predictor=self.predictor.take(draws),
            noise=self.noise.take(draws),
            hurdle=hurdle,
            tilt=tilt,
        )

    def mapped(self, change: Callable[[Predictor], Predictor]) -> "Continuous":
        """Change each of its predictors."""
        hurdle, tilt = (each and each.mapped(change) for each in (self.hurdle, self.tilt))
        return replace(self, predictor=change(self.predictor), hurdle=hurdle, tilt=tilt)
