"""Fit a regression for states: its evidence, and draws of its posterior."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from bnpost.core import budgets
from bnpost.core.arrays import Floats, Ints
from bnpost.models.local import Inputs, Sample
from bnpost.models.regression import kernels, laplace, sandwich
from bnpost.models.regression.basis import Singles
from bnpost.models.regression.coefficients import EXACT, Allowance, Coefficients, Misfit
from bnpost.models.regression.conditional import Categorical, Features, Predictor
from bnpost.models.regression.design import Design
from bnpost.models.regression.response import States
from bnpost.models.regression.terms import Child

# Of more rows than this, a sample gives the information.
_INFORMATION_ROWS, _TILT_INFORMATION_ROWS = 20_000, 2000
# A posterior is not normal if a state has fewer cases than this for each coefficient, or if a
# coefficient is this large.
_CROWDED, _STEEP = 10, 3.0
_SEPARATED = 0.02  # of the cases
_MANY_DRAWS, _FEW_CASES = 64, 100
_CENTRED, _CENTRING_ROWS = 16, 3000  # the fewest draws, and the most rows, that find the centre
_MISSING = 5.0  # the most that a completion may cost where states are rare, in usual draws
_WIDE = 1.1  # an allowance that would move the probabilities' mean
_SLACK = 1.5, 5.0  # A draw may cost so many times the normal's log likelihood, and so much more.


@dataclass(frozen=True, eq=False)
class StatesFit:
    """The posterior of a regression for states."""

    states: States
    features: Features
    fit: Coefficients
    cells: Ints
    evidence: float
    passes: int

    @classmethod
    def of(
        cls,
        design: Design,
        states: States,
        at: Inputs,
        sample: Sample,
        cells: Ints,
        strength: float,
        base: Singles | None = None,
    ) -> "StatesFit":
        """Climb to the mode. With `base`, the model is a tilt of those log shares."""
        form = Child("ordered" if states.ordered else "labels", states.functions, base is not None)
        features, scales = design.laid_out(form, strength)
        problem, apart = (
            problem_of(features, at, sample),
            not len(states.psi) and states.functions > 0,
        )
        problem = problem if base is None else problem._replace(base=base)
        depth = 1 if apart or states.ordered else states.functions
        normal = laplace.blank(
            states.functions if apart else 1,
            len(scales.groups),
            design.size * bool(states.functions),
            depth,
        )
        evidence, passes = 0.0, 0
        if states.functions:
            enough = _INFORMATION_ROWS if base is None else _TILT_INFORMATION_ROWS
            every = 1 + len(cells) // enough * (not features.factor)
            evidence, passes = laplace.fit_states(
                problem,
                cells,
                states.psi,
                states.offset,
                scales,
                scales.centres.copy(),
                normal,
                every,
            )
        return cls(states, features, Coefficients(problem, normal, sample), cells, evidence, passes)

    def draws(
        self, versions: Ints, rng: np.random.Generator, allowance: Allowance = EXACT
    ) -> Categorical:
        """Draw the coefficients."""
        fit, count, times = self.fit, len(versions), allowance.states
        if not self.states.functions:
            return self.assembled(fit.normals(count, rng), count)
        # A tilt starts from a fit that is about right, and so is near enough to normal.
        rarest = np.bincount(self.cells, self.problem.weights, len(self.states.values)).min()
        steep = not len(self.problem.base) and self._is_separated(rng)
        skewed = steep or (not len(self.problem.base) and rarest < _CROWDED * fit.normal.mode.size)
        designed, sizes = sandwich.is_needed(fit), (len(self.cells), int(fit.problem.widths[0]))
        # A few draws of one of many networks are not worth the moves, unless cases are few.
        worth = steep or count >= _MANY_DRAWS or self.problem.weights.sum() < _FEW_CASES
        cost = budgets.refining(count, *sizes, self.states.functions, len(self.states.values))
        refining = skewed and worth and not designed and cost <= budgets.REFINING * count
        settling = times > _WIDE or steep or (skewed and not refining)
        scores = fit.normals(max(count, _CENTRED * settling), rng)
        if designed:
            scores = sandwich.scores(fit, self._residuals(), len(scores), rng)
        usual = np.maximum(costs := fit.cost(scores), costs.mean()) * times**2
        if refining:
            scores = fit.refined(scores, partial(self._likelihood, slice(None)), rng)
        gaps, limits = fit.widened(fit.coloured(scores), times), _SLACK[0] * usual + _SLACK[1]
        misfit = cache(self._misfit)
        if settling:
            gaps = fit.centred(*fit.tamed(gaps, limits, misfit()), misfit())
        shifts = fit.shifts(
            lambda places, tilts: self._likelihood(places, tilts)[1], versions[: len(gaps)]
        )
        gaps, limits = gaps[:count] + fit.coloured(shifts), limits[:count]
        if skewed and shifts.any():
            more = np.minimum(2 * fit.cost(shifts), _MISSING * costs.mean())
            gaps = fit.tamed(gaps, limits + more, misfit())[0]
        return self.assembled(fit.normal.mode + gaps, count)

    def _misfit(self) -> Misfit:
        """Measure deviations by the divergence from the mode, which a part of the rows can tell."""
        weights, mode = self.problem.weights, self.fit.normal.mode[np.newaxis]
        places = np.arange(len(weights))
        if len(weights) > _CENTRING_ROWS > 50 * self.fit.normal.own.shape[1]:
            marks = (np.arange(_CENTRING_ROWS) + 0.5) * (each := weights.sum() / _CENTRING_ROWS)
            places, counts = np.unique(weights.cumsum().searchsorted(marks), return_counts=True)
            weights = each * counts
        rows = self.fit.rows(places)
        best, pulls = self._likelihood(places, usual := rows.forward(mode), weights)

        def misfit(gaps: Floats) -> tuple[Floats, Floats]:
            logs, misses = self._likelihood(places, usual + (moves := rows.forward(gaps)), weights)
            linear = moves.reshape(len(moves), -1) @ pulls.ravel()
            return best - logs + linear, rows.backward(pulls - misses)

        return misfit

    def _is_separated(self, rng: np.random.Generator) -> bool:
        """Whether a coefficient is huge, or some rows' odds are extreme and bounded on one side."""
        fit = self.fit
        if np.abs(fit.normal.mode).max() > _STEEP:
            return True
        some = np.arange(0, len(self.cells), 1 + len(self.cells) // _INFORMATION_ROWS)
        rows, weights = fit.rows(some), self.problem.weights[some]
        far = np.abs(rows.forward(fit.normal.mode[np.newaxis])[0]) > _STEEP
        loose = (rows.forward(fit.coloured(fit.normals(32, rng))) ** 2).mean(axis=0) > 0.5
        return bool(np.average((far & loose).any(axis=0), weights=weights) > _SEPARATED)

    def predictive(self) -> Categorical:
        """Return the mode."""
        return self.assembled(self.fit.normal.mode[np.newaxis], 1)

    @property
    def problem(self) -> laplace.Problem:
        """The cases."""
        return self.fit.problem

    @property
    def sample(self) -> Sample:
        """Which rows those are."""
        return self.fit.sample

    def assembled(self, draws: Floats, count: int) -> Categorical:
        """Make so many draws of the model from draws of its coefficients."""
        terms, effects = (each.astype(np.float32) for each in self.fit.split(draws))
        features = self.features if effects.size else replace(self.features, factor=(), levels=())
        return Categorical(
            self.states, Predictor(features, terms, effects, np.arange(count) % len(terms))
        )

    def residuals(self) -> Floats:
        """Return each row's miss in the first predictor."""
        places = np.arange(len(self.cells))
        tilts = self.fit.rows().forward(self.fit.normal.mode[np.newaxis])
        return np.asarray(self._likelihood(places, tilts)[1][0, 0] / self.fit.problem.weights)

    def _residuals(self) -> sandwich.Residuals:
        tilts = self.fit.rows().forward(self.fit.normal.mode[np.newaxis])
        base, psi = self.problem.base if len(self.problem.base) else None, self.states.psi
        shares = self.states.shares(tilts, base)[0].astype(np.float64)
        squares = psi**2 @ shares - (psi @ shares) ** 2 if len(psi) else shares * (1 - shares)

        def simulated(rows: Ints, count: int, rng: np.random.Generator) -> Floats:
            noise = np.sqrt(own := shares[:, rows]) * rng.standard_normal((count, *own.shape))
            noise -= own * noise.sum(axis=1, keepdims=True)
            return np.asarray(psi @ noise if len(psi) else noise)

        seen = self._likelihood(slice(None), tilts)[1][0] / self.problem.weights
        return sandwich.Residuals(seen, np.sqrt(squares.clip(0)), self.features.lines, simulated)

    def expected_fit(self) -> float:
        """Estimate the log likelihood of as many new cases, as Akaike (1974) does."""
        normal = self.fit.normal
        fitted = self._likelihood(slice(None), self.fit.rows().forward(normal.mode[np.newaxis]))[0]
        return float(fitted[0] - (1 - normal.variance * normal.precision).sum())

    def _likelihood(
        self, places: Any, tilts: Singles, weights: Floats | None = None
    ) -> tuple[Floats, Any]:
        base = self.problem.base[:, places] if len(self.problem.base) else None
        logs, misses = np.zeros(len(tilts)), np.zeros(tilts.shape, np.float32)
        cases = self.cells[places], self.problem.weights[places] if weights is None else weights
        kernels.likelihood(self.states.at(tilts, base), *cases, logs, misses)
        return logs, misses


def problem_of(features: Features, at: Inputs, sample: Sample) -> laplace.Problem:
    """Lay some rows out for the kernels."""
    rows = sample.rows
    whole = np.array_equal(rows, np.arange(next(iter(at.values.values())).shape[1]))
    parts = [each.at(at)[:, 0, :, 0] for each in features.sources]
    inputs = features.stack(
        parts if whole else [each.take(rows, axis=1) for each in parts], rows.shape
    )
    levels = features.cells(at)[0, :, 0].take(rows) if features.factor else rows[:0]
    return laplace.Problem(
        inputs,
        features.left,
        features.right,
        features.widths,
        sample.weights,
        levels,
        np.zeros((0, 0), np.float32),
    )
