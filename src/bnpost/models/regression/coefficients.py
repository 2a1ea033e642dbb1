"""Draws of a regression's coefficients, from the normal distribution around their mode.

Where that is too rough, as under separation, they are refined by split Hamiltonian Monte Carlo
(Shahbaba, Lan, Johnson and Neal, 2014). Completions of the missing cells move them by one Newton
step each, and their spread is added as Rubin's (1987) rules add it.

Coefficients have the axes (draw, block, place), as in `laplace.Normal`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bnpost.core.arrays import Bools, Floats, Ints
from bnpost.models.local import Sample
from bnpost.models.regression.basis import Singles

if TYPE_CHECKING:
    from bnpost.models.regression.laplace import Normal, Problem

_MOST_NUMBERS = 2**23  # in all the draws of one model, past which draws repeat
_CHUNK = 2**21  # features × rows at once
_MOVES, _LEAPS = 5, 3
_PROJECTIONS, _SHRINKINGS = 30, 20

# Given the predictors: the log likelihood, and its derivatives by them.
Likelihood = Callable[[Singles], tuple[Floats, Floats]]
# Given deviations from the mode: the log likelihood that each loses, and the gradient of that.
Misfit = Callable[[Floats], tuple[Floats, Floats]]


class Allowance(NamedTuple):
    """What the doubt about links is multiplied by."""

    number: float = 1.0  # in a number's mean, spread and heaps
    states: float = 1.0
    shape: float = 1.0  # in the tilt of a number's bands


EXACT = Allowance()


@dataclass(frozen=True, eq=False)
class Coefficients:
    """A fit at its mode."""

    problem: "Problem"
    normal: "Normal"
    sample: Sample

    def normals(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw standard normals in mirrored pairs. Few dimensions get exactly their covariance."""
        shape, size = self.normal.mode.shape, self.normal.mode.size
        half = rng.standard_normal(
            (-(-min(count, max(_MOST_NUMBERS // max(size, 1), 2)) // 2), size)
        )
        if len(half) >= 4 * size > 0:
            values, vectors = np.linalg.eigh(half.T @ half / len(half))
            half = half @ (vectors / np.sqrt(values)) @ vectors.T
        return np.stack([half, -half], axis=1).reshape(2 * len(half), *shape)[:count]

    def coloured(self, scores: Floats) -> Floats:
        """Turn standard normals into deviations from the mode."""
        normal, size, scores = self.normal, self.normal.root.shape[1], scores.swapaxes(0, 1)
        plain = scores[..., :size] @ normal.root
        rest = scores[..., size:] - plain @ normal.coupling.mT
        rest = np.einsum(
            "bdlj,bljk->bdlk",
            rest.reshape(*rest.shape[:2], *normal.own.shape[1:3]),
            normal.own_root,
        )
        return np.concatenate(
            [plain, rest.reshape(*plain.shape[:2], normal.coupling.shape[1])], axis=2
        ).swapaxes(0, 1)

    def whitened(self, gradients: Floats) -> Floats:
        """Turn gradients by the coefficients into gradients by the standard normals."""
        normal, size, gradients = self.normal, self.normal.root.shape[1], gradients.swapaxes(0, 1)
        rest = gradients[..., size:].reshape(*gradients.shape[:2], *normal.own.shape[1:3])
        rest = np.einsum("bdlk,bljk->bdlj", rest, normal.own_root).reshape(
            *rest.shape[:2], normal.coupling.shape[1]
        )
        plain = (gradients[..., :size] - rest @ normal.coupling) @ normal.root.mT
        return np.concatenate([plain, rest], axis=2).swapaxes(0, 1)

    def widened(self, gaps: Floats, times: float) -> Floats:
        """Widen deviations about their mean, but keep what each says of the cases on average.

        So the constants make up for the other terms, which need not be centred.
        """
        if times == 1 or not gaps.size:
            return gaps
        lower, widths, found = np.tril(self.normal.information), self.problem.widths, gaps.copy()
        size, starts = lower.shape[1], (widths.cumsum() - widths)[widths > 0]
        constants = starts[starts < size]
        rows = (lower + np.tril(lower, -1).mT)[:, constants]
        moves = (times - 1) * (gaps - gaps.mean(axis=0))[..., :size]
        pulls = np.linalg.pinv(rows[..., constants], hermitian=True) @ rows
        moves[..., constants] -= np.einsum("bcp,dbp->dbc", pulls, moves)
        found[..., :size] += moves
        return found

    def split(self, draws: Any) -> tuple[Any, Any]:
        """Return the terms' coefficients, and the effects indexed [draw, level, predictor]."""
        blocks, size = self.normal.root.shape[:2]
        levels, depth = self.normal.own.shape[1:3]
        effects = draws[..., size:].reshape(len(draws), blocks, levels, depth).swapaxes(1, 2)
        return draws[..., :size].reshape(len(draws), blocks * size), effects.reshape(
            len(draws), levels, blocks * depth
        )

    def rows(self, places: Ints | None = None) -> "Rows":
        """Multiply out the features of some rows, or of all."""
        inputs, left, right, widths, _, levels, _ = self.problem
        chosen = slice(None) if places is None else places
        inputs, present = (
            inputs[:, chosen],
            np.arange(widths.max(initial=0)) < widths[:, np.newaxis],
        )
        size = present.shape[1]
        return Rows(
            self,
            inputs[left[:size]] * inputs[right[:size]],
            levels[chosen] if len(levels) else levels,
            present,
        )

    def shifts(self, misses: Callable[[Ints, Singles], Floats], versions: Ints) -> Floats:
        """Return how far the completions move each draw, as standard normals.

        Given some rows and their predictors, `misses` returns the log likelihood's derivatives by
        those.
        """
        own, count, mode = self.sample.versions, self.sample.completions, self.normal.mode
        if own is None or count == 1:
            return np.zeros((1, *mode.shape))
        gradients, step = np.zeros((count, *mode.shape)), max(_CHUNK // len(self.problem.left), 1)
        for version in range(count):
            every = np.flatnonzero(own == version)
            for places in (every[start : start + step] for start in range(0, len(every), step)):
                rows = self.rows(places)
                gradients[version] += rows.backward(misses(places, rows.forward(mode[np.newaxis])))[
                    0
                ]
        moves = self.whitened(count * (gradients - gradients.mean(axis=0)))
        return np.asarray(np.sqrt((count + 1) / (count - 1)) * moves[versions % count])

    def refined(
        self,
        scores: Floats,
        likelihood: Likelihood,
        rng: np.random.Generator,
    ) -> Floats:
        """Move standard normals to draws of the true posterior, in the same units."""
        rows, normal = self.rows(), self.normal

        def excess(z: Floats) -> tuple[Floats, Floats]:
            """Return what the negative log posterior has beyond the normal's, and its gradient."""
            logs, misses = likelihood(rows.forward(theta := normal.mode + self.coloured(z)))
            height = (normal.precision * theta**2).sum(axis=(1, 2)) / 2 - logs
            slope = self.whitened(normal.precision * theta - rows.backward(misses))
            return height - (z**2).sum(axis=(1, 2)) / 2, slope - z

        z, usual = scores / 2, np.pi / 2 / _LEAPS
        height, slope = excess(z)
        for _ in range(_MOVES):
            push = np.resize(self.normals(len(z), rng), z.shape)
            steps = usual * np.exp(rng.uniform(-0.5, 0.2, (len(z) + 1) // 2)).repeat(2)[
                : len(z)
            ].reshape(-1, 1, 1)
            at, speed, there, pull = z, push, height, slope
            for _ in range(_LEAPS):
                speed = speed - steps / 2 * pull
                at, speed = (
                    at * np.cos(steps) + speed * np.sin(steps),
                    speed * np.cos(steps) - at * np.sin(steps),
                )
                there, pull = excess(at)
                speed = speed - steps / 2 * pull
            gain = height - there + (z**2 + push**2 - at**2 - speed**2).sum(axis=(1, 2)) / 2
            taken = np.log(rng.random(len(z))) < gain
            z[taken], height[taken], slope[taken] = at[taken], there[taken], pull[taken]
            usual *= min(0.4 + 0.8 * taken.mean(), 1.0)
        return z

    def cost(self, scores: Floats) -> Floats:
        """Return the log likelihood that standard normals lose, were the posterior normal."""
        kept = scores**2 - self.normal.precision * self.coloured(scores) ** 2
        return np.asarray(kept.sum(axis=(1, 2)) / 2)

    def tamed(self, gaps: Floats, limits: Floats, misfit: Misfit) -> tuple[Floats, Floats, Floats]:
        """Bring deviations back to where the cases allow them. Also return their misfit.

        One that costs more than its limit takes Polyak's (1969) steps, which leave the harmless
        directions alone.
        """
        gaps, (costs, slopes) = gaps.copy(), misfit(gaps)
        for turn in range(_PROJECTIONS + _SHRINKINGS):
            if not (far := costs > limits).any():
                break
            if turn < _PROJECTIONS:
                ways = self.whitened(slopes[far])
                steps = 1.5 * (costs - limits / 2)[far] / ((ways**2).sum(axis=(1, 2)) + 1e-300)
                gaps[far] -= self.coloured(steps.reshape(-1, 1, 1) * ways)
            else:
                gaps[far] *= 0.7
            costs[far], slopes[far] = misfit(gaps[far])
        return gaps, costs, slopes

    def centred(self, gaps: Floats, costs: Floats, slopes: Floats, misfit: Misfit) -> Floats:
        """Shift deviations together, until their mean gradient vanishes.

        So it does under the best normal approximation (Opper and Archambeau, 2009).
        """
        precision, reach = self.normal.precision, 1.0
        for _ in range(_MOVES):
            move = -reach * self.whitened((slopes + precision * gaps).mean(axis=0, keepdims=True))
            moved = gaps + self.coloured(move)
            if (move**2).sum() < 0.3 * reach**2:
                return moved
            tried = misfit(moved)
            gain = (costs - tried[0]).sum() + (precision * (gaps**2 - moved**2)).sum() / 2
            if gain < 0:
                reach /= 3
                continue
            gaps, (costs, slopes) = moved, tried
            if gain < len(gaps) * (0.15 + move.size / 200):
                break
        return gaps


@dataclass(frozen=True, eq=False)
class Rows:
    """The linear map from coefficients to the predictors of some rows, and its transpose."""

    fit: Coefficients
    features: Singles  # [feature, row]
    levels: Ints
    present: Bools  # [predictor, feature]

    def forward(self, draws: Floats) -> Singles:
        """Return the predictors, indexed [draw, predictor, row]."""
        terms, effects = self.fit.split(draws)
        matrices = np.zeros((len(draws), *self.present.shape), np.float32)
        matrices[:, self.present] = terms
        found = (matrices.reshape(-1, len(self.features)) @ self.features).reshape(
            *matrices.shape[:2], -1
        )
        if effects.size:
            found[:, : effects.shape[2]] += (
                effects.astype(np.float32).swapaxes(1, 2).take(self.levels, axis=2)
            )
        return found

    def backward(self, misses: Any) -> Floats:
        """Turn derivatives by the predictors into derivatives by the coefficients."""
        (blocks, size), (levels, depth) = (
            self.fit.normal.root.shape[:2],
            self.fit.normal.own.shape[1:3],
        )
        count, flat = (
            len(misses),
            misses.astype(np.float32, copy=False).reshape(-1, misses.shape[2]),
        )
        terms = (flat @ self.features.T).reshape(count, *self.present.shape)[:, self.present]
        found = np.zeros((count, blocks, size + levels * depth))
        found[..., :size] = terms.reshape(count, blocks, size)
        if levels:
            own = misses[:, : blocks * depth].reshape(-1, misses.shape[2])
            sums = (self._members @ own.T).T.reshape(count, blocks, depth, levels)
            found[..., size:] = sums.swapaxes(2, 3).reshape(count, blocks, -1)
        return found

    @cached_property
    def _members(self) -> Any:
        from scipy.sparse import csr_array

        count, size = len(self.levels), self.fit.normal.own.shape[1]
        return csr_array(
            (np.ones(count, np.float32), (self.levels, np.arange(count))), shape=(size, count)
        )
